// The daemon's operations, over plain HTTPS.

export interface Session {
  phone: string;
  machine: string;
  now: string;
}

export interface Device {
  name: string;
  hosting?: object;
}

export type Choice = "once" | "always" | "space" | "for" | "deny";

export interface Approval {
  id: string;
  who: string;
  action: string;
  capabilities: string[];
  details: { label: string; text: string }[];
  diff?: string[];
  risks: string[];
  choices: Choice[];
  expires: string;
}

export interface Job {
  id: string;
  name?: string;
  who: string;
  command: string;
  terminal: boolean;
  started: string;
  driver?: string;
  ended?: string;
  exit?: Exit;
  failure?: Problem;
}

export interface Exit {
  status: number;
  signal?: string;
}

export interface Problem {
  code: string;
  message: string;
  hint: string;
  cut?: boolean;
}

/** Failure is one that the daemon has reported. Any other error means that it was not reached. */
export class Failure extends Error {
  constructor(readonly problem: Problem) {
    super(`${problem.message}; ${problem.hint}`);
  }
}

export function explain(error: unknown): string {
  return error instanceof Failure ? error.message : "The computer cannot be reached.";
}

export function isUnpaired(error: unknown): boolean {
  return error instanceof Failure && error.problem.code === "not_paired";
}

export function describeExit(exit: Exit): string {
  return exit.signal ? `signal ${exit.signal}` : `exit ${exit.status}`;
}

async function post(op: string, request: object, device: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(`/v1/${op}?device=${encodeURIComponent(device)}`, { method: "POST", body: JSON.stringify(request), signal });
  if (!response.ok) {
    throw new Failure(((await response.json()) as { error: Problem }).error);
  }
  return response;
}

export async function call<Reply>(op: string, request: object = {}, device = ""): Promise<Reply> {
  return (await (await post(op, request, device)).json()) as Reply;
}

/** stream hands over each event of a call, and returns at its end. */
export async function stream<Event>(op: string, request: object, device: string, take: (event: Event) => void, signal?: AbortSignal): Promise<void> {
  const reader = (await post(op, request, device, signal)).body!.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop() ?? "";
    for (const line of lines) {
      const message = JSON.parse(line) as { event?: Event; error?: Problem };
      if (message.error) throw new Failure(message.error);
      if (message.event) take(message.event);
    }
  }
}

/** onWake calls back when connections may have died unnoticed: after sleep, or a change of network. */
export function onWake(woken: () => void, signal?: AbortSignal): void {
  document.addEventListener("visibilitychange", () => document.hidden || woken(), { signal });
  window.addEventListener("online", woken, { signal });
}

const retryMs = 1500;
const slowestRetryMs = 15_000;

/** follow keeps a list current, across lost connections and changes of access. */
export function follow<List>(op: string, device: string, take: (list: List) => void, lost: (error: unknown) => void): void {
  let current = new AbortController();
  let refusals = 0;
  const taken = (list: List): void => {
    refusals = 0;
    take(list);
  };
  const connect = (): void => {
    current.abort();
    const own = (current = new AbortController());
    stream(op, {}, device, taken, own.signal)
      .then(() => Promise.reject(new Error("it ended")))
      .catch((error: unknown) => {
        if (own.signal.aborted) return;
        lost(error);
        const code = error instanceof Failure ? error.problem.code : "unreachable";
        // A person was asked, and is asked again only after a wake.
        if (code === "declined" || code === "timed_out") return;
        // Refusals are tried ever more slowly, since the trace may note each.
        const wait = code === "unreachable" || code === "busy" ? retryMs : Math.min(retryMs * ++refusals, slowestRetryMs);
        setTimeout(() => own.signal.aborted || connect(), wait);
      });
  };
  onWake(connect);
  connect();
}
