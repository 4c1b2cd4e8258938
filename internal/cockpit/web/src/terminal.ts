// A job's live terminal, which finds its way back after the connection is lost.

import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal } from "@xterm/xterm";
import { type Exit, Failure, type Problem, call, describeExit, onWake } from "./api";
import { button, cancel, h, link, sheet } from "./dom";
import { Call, type JobEvent, type Size } from "./frames";
import { SoftKeys } from "./keys";

/** What is shown: a job, for a phone, or whatever a link's token stands for. */
export type Target = { device: string; job: string; name: string } | { token: string };

const fontSize = 13;
const retryMs = 1000;
/** A WebSocket cannot be told to wait. Past this much that is not drawn yet, it is closed and opened again. */
const maxUndrawn = 2 << 20;

const lightTheme: ITheme = { background: "#ffffff", foreground: "#1b1f24", cursor: "#1b1f24", selectionBackground: "#b6d6ff" };
const darkTheme: ITheme = { background: "#0f1115", foreground: "#dfe4ea", selectionBackground: "#2f4a6d" };

export class TerminalScreen {
  readonly element: HTMLElement;
  private readonly terminal = new Terminal({ fontSize, fontFamily: "ui-monospace, Menlo, monospace", minimumContrastRatio: 3, scrollback: 2000 });
  private readonly fitter = new FitAddon();
  private readonly keys = new SoftKeys(this.terminal);
  private readonly holder = h("div", "screen");
  private readonly status = h("span", "status", "Connecting…");
  private readonly control = button("", "quiet", () => (this.driving ? this.call?.control({ hand_back: true }) : this.connect(true)));
  private readonly closing = new AbortController();

  private call?: Call;
  private last?: JobEvent;
  private driving = false;
  private offset = 0;
  private undrawn = 0;
  private retry = 0;
  private failures = 0;
  private finished = false;

  constructor(private readonly target: Target) {
    const own = "job" in target;
    const title = h("div", "title", h("strong", "", own ? target.name : "A shared shell"), this.status);
    const back = link("‹", "#");
    back.ariaLabel = "Back";
    const bar = h("header", "bar", own && back, title, this.control, own && button("Share", "quiet", () => this.share()));
    this.element = h("div", "terminal-screen", bar, this.holder, this.keys.element);
    this.setDriving(false);
  }

  /** open is called once the element is in the page. */
  open(): void {
    const { signal } = this.closing;
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const paint = (): void => void (this.terminal.options.theme = dark.matches ? darkTheme : lightTheme);
    dark.addEventListener("change", paint, { signal });
    paint();
    this.terminal.loadAddon(this.fitter);
    this.terminal.open(this.holder);
    this.terminal.onData((keys) => this.driving && this.call?.type(this.keys.modify(keys)));
    const observer = new ResizeObserver(() => this.fit());
    observer.observe(this.holder);
    signal.addEventListener("abort", () => observer.disconnect());
    onWake(() => this.connect(), signal);
    this.connect();
  }

  close(): void {
    this.finished = true;
    this.closing.abort();
    this.call?.close();
    this.terminal.dispose();
  }

  focus(): void {
    if (this.driving) this.terminal.focus();
  }

  /** room is the size that the holder has at the usual size of type. */
  private room(): Size {
    this.terminal.options.fontSize = fontSize;
    const fitting = this.fitter.proposeDimensions();
    return { columns: fitting?.cols || 80, rows: fitting?.rows || 24 };
  }

  /** fit gives the job this screen's size or, while another drives it, shrinks the type until theirs fits. */
  private fit(): void {
    const room = this.room();
    const size = this.driving ? room : (this.last?.size ?? room);
    this.terminal.options.fontSize = Math.max(fontSize * Math.min(1, room.columns / size.columns, room.rows / size.rows), 5);
    this.terminal.resize(size.columns, size.rows);
    this.call?.control({ resize: room });
  }

  private connect(takeControl = false): void {
    clearTimeout(this.retry);
    this.call?.close();
    if (this.finished) return;
    const listener = {
      output: (data: Uint8Array) => this.draw(data),
      event: (event: JobEvent) => this.hear(event),
      ended: (exit?: Exit, problem?: Problem) => this.ended(exit, problem),
    };
    if ("token" in this.target) {
      this.call = new Call("watch", { request: this.target.token }, listener);
      return;
    }
    // Coming back takes control from nobody who has got it since.
    const again = Boolean(this.last) && !takeControl;
    const request = { job: this.target.job, size: this.room(), from: this.offset, again, watch: again && this.last?.yielded };
    this.call = new Call(`call?device=${encodeURIComponent(this.target.device)}`, { op: "attach", request }, listener);
  }

  private draw(data: Uint8Array): void {
    this.offset += data.length;
    this.undrawn += data.length;
    this.terminal.write(data, () => (this.undrawn -= data.length));
    if (this.undrawn > maxUndrawn) {
      this.call?.close();
      this.terminal.write("", () => this.connect());
    }
  }

  private hear(event: JobEvent): void {
    this.last = event;
    this.offset = event.offset ?? 0;
    this.failures = 0;
    this.terminal.options.convertEol = !event.terminal;
    this.setDriving("job" in this.target && Boolean(event.terminal && event.driver) && !event.yielded);
    this.control.hidden = !("job" in this.target && (this.driving || event.yielded));
    const others = event.driver ? `${event.driver} has control` : "nobody has control";
    this.status.textContent = this.driving ? "You have control" : event.yielded ? others : "Watching";
    this.fit();
  }

  private setDriving(driving: boolean): void {
    if (driving && !this.driving) this.terminal.focus();
    this.driving = driving;
    this.control.textContent = driving ? "Let go" : "Take control";
    this.control.hidden = this.keys.element.hidden = !driving;
  }

  private ended(exit?: Exit, problem?: Problem): void {
    this.call = undefined;
    this.control.hidden = true;
    if (exit || (problem && problem.code !== "unreachable")) {
      this.finished = true;
      this.setDriving(false);
      this.status.textContent = exit ? `Ended: ${describeExit(exit)}` : new Failure(problem!).message;
      return;
    }
    const untrusted = !this.last && ++this.failures > 2;
    this.status.textContent = untrusted ? "No connection. On iOS, a terminal needs the certificate to be trusted." : "Reconnecting…";
    this.retry = setTimeout(() => this.connect(), retryMs);
  }

  private async share(): Promise<void> {
    if (!("job" in this.target)) return;
    const made = await call<{ url: string; viewers: number }>("phone.share", { device: this.target.device, job: this.target.job });
    const about = `For an hour, up to ${made.viewers} people on this network can see this shell through it. None can type.`;
    const copy = button("Copy", "primary", () => navigator.clipboard.writeText(made.url));
    sheet("A link to watch", [h("p", "", about), h("p", "action", made.url)], cancel("Close"), copy);
  }
}
