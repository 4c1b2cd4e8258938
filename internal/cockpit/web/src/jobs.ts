// One machine's shells and jobs.

import { type Job, call, describeExit, explain, follow, stream } from "./api";
import { button, cancel, fill, h, link, sheet } from "./dom";

const endedShown = 3;

function address(device: string, job: string, name: string): string {
  return `#${new URLSearchParams({ device, job, name })}`;
}

function row(device: string, job: Job): HTMLElement {
  const state = job.failure?.code ?? (job.exit ? describeExit(job.exit) : job.driver ? `${job.driver} has control` : "running");
  const open = link("", address(device, job.id, job.name ?? job.command));
  fill(open, h("strong", "", job.name ?? job.command), h("span", "muted", [job.name && job.command, state].filter(Boolean).join(" · ")));
  const kill = (): void =>
    sheet(
      `Kill ${job.name ?? job.id}?`,
      [h("p", "action", job.command), h("p", "", `All its processes on ${device} will end.`)],
      cancel(),
      button("Kill it", "danger", () => call("kill", { job: job.id }, device)),
    );
  const interrupt = button("^C", "quiet", () => call("interrupt", { job: job.id }, device));
  interrupt.ariaLabel = "Interrupt";
  return h("li", job.ended ? "ended" : "", open, !job.ended && interrupt, !job.ended && button("Kill", "quiet danger", kill));
}

async function openShell(device: string, taken: Job[]): Promise<void> {
  let name = "phone";
  for (let n = 2; taken.some((job) => job.name === name && !job.ended); n++) name = `phone-${n}`;
  const request = { command: [], detach: true, name, ambient: ["TERM=xterm-256color"], terminal: { size: { columns: 80, rows: 24 } } };
  await stream<{ job: string }>("run", request, device, (event) => (location.hash = address(device, event.job, name)));
}

/** jobs returns an element that keeps itself current. */
export function jobs(device: string): HTMLElement {
  const list = h("ul", "jobs");
  let known: Job[] = [];
  const show = (all: Job[]): void => {
    known = all.sort((a, b) => Date.parse(b.started) - Date.parse(a.started));
    const shown = [...known.filter((job) => !job.ended), ...known.filter((job) => job.ended).slice(0, endedShown)];
    fill(list, ...shown.map((job) => row(device, job)), shown.length === 0 && h("li", "empty", "Nothing is running."));
  };
  follow("ps.follow", device, show, (error) => fill(list, h("li", "empty", explain(error))));
  const open = button("New shell", "quiet", async () => {
    // It may be waiting for a person there.
    open.disabled = true;
    await openShell(device, known).finally(() => (open.disabled = false));
  });
  return h("section", "", h("header", "", h("h2", "", device), open), list);
}
