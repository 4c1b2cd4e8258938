// One call in both directions, as the daemon's frames on a WebSocket: a kind, a 32-bit length and a payload.

import type { Exit, Problem } from "./api";

export interface JobEvent {
  offset?: number;
  terminal?: boolean;
  size?: Size;
  driver?: string;
  yielded?: boolean;
}

export interface Size {
  columns: number;
  rows: number;
}

export interface Listener {
  output(data: Uint8Array): void;
  event(event: JobEvent): void;
  /** With neither, the connection was lost. */
  ended(exit?: Exit, problem?: Problem): void;
}

const prefixSize = 5;
const chunkSize = 16 << 10;
const encoder = new TextEncoder();

function joined(first: Uint8Array, second: Uint8Array): Uint8Array<ArrayBuffer> {
  const all = new Uint8Array(first.length + second.length);
  all.set(first);
  all.set(second, first.length);
  return all;
}

export class Call {
  private readonly socket: WebSocket;
  private received = new Uint8Array();
  private typed = new Uint8Array();
  private credit = 0;
  private over = false;

  constructor(
    route: string,
    header: object,
    private readonly listener: Listener,
  ) {
    this.socket = new WebSocket(`wss://${location.host}/v1/${route}`);
    this.socket.binaryType = "arraybuffer";
    this.socket.addEventListener("open", () => this.send("H", encoder.encode(JSON.stringify(header))));
    this.socket.addEventListener("message", (message: MessageEvent<ArrayBuffer>) => this.receive(new Uint8Array(message.data)));
    this.socket.addEventListener("close", () => this.end());
  }

  type(keys: string): void {
    this.typed = joined(this.typed, encoder.encode(keys));
    this.flush();
  }

  control(control: { resize?: Size; hand_back?: boolean }): void {
    this.send("C", encoder.encode(JSON.stringify(control)));
  }

  /** close tells the listener nothing. */
  close(): void {
    this.over = true;
    this.socket.close();
  }

  private end(exit?: Exit, problem?: Problem): void {
    if (this.over) return;
    this.close();
    this.listener.ended(exit, problem);
  }

  private flush(): void {
    while (this.credit > 0 && this.typed.length > 0) {
      const size = Math.min(this.credit, this.typed.length, chunkSize);
      this.send("I", this.typed.subarray(0, size));
      this.typed = this.typed.subarray(size);
      this.credit -= size;
    }
  }

  private send(kind: string, payload: Uint8Array): void {
    const frame = joined(new Uint8Array([kind.charCodeAt(0), 0, 0, 0, 0]), payload);
    new DataView(frame.buffer).setUint32(1, payload.length);
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(frame);
  }

  private receive(data: Uint8Array): void {
    let rest = joined(this.received, data);
    while (rest.length >= prefixSize && !this.over) {
      const end = prefixSize + new DataView(rest.buffer, rest.byteOffset).getUint32(1);
      if (rest.length < end) break;
      this.take(String.fromCharCode(rest[0]!), rest.subarray(prefixSize, end));
      rest = rest.subarray(end);
    }
    this.received = rest;
  }

  private take(kind: string, payload: Uint8Array): void {
    const parsed = <Value>(): Value => JSON.parse(new TextDecoder().decode(payload)) as Value;
    switch (kind) {
      case "1":
      case "2":
        return this.listener.output(payload);
      case "E":
        return this.listener.event(parsed());
      case "R":
        return this.end(parsed<Exit>());
      case "X":
        return this.end(undefined, parsed<Problem>());
      case "W":
        this.credit += new DataView(payload.buffer, payload.byteOffset).getUint32(0);
        return this.flush();
    }
  }
}
