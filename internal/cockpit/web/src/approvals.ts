// The prompts that wait, as cards.

import { type Approval, type Choice, call, follow } from "./api";
import { button, fill, h } from "./dom";

/** A card that has just come or moved takes no tap for this long, since that was meant for something else. */
const settleMs = 700;

function label(choice: Choice, approval: Approval): string {
  return { once: "Allow once", deny: "Deny", always: "Always", space: "Any command in this space", for: `Any ${approval.capabilities.join(" and ")} for 1 h` }[choice];
}

function diffLine(line: string): HTMLElement {
  return h("div", { "+": "added", "-": "removed", "@": "muted" }[line[0] ?? ""], line || " ");
}

function card(approval: Approval): HTMLElement {
  const answer = (choice: Choice, className: string): HTMLButtonElement =>
    button(label(choice, approval), className, () => call("answer", { id: approval.id, choice, for: choice === "for" ? "1h" : undefined }));
  const lasting = approval.choices.filter((choice) => choice !== "once" && choice !== "deny");
  const left = h("time", "");
  left.dateTime = approval.expires;
  return h(
    "article",
    "card",
    h("header", "", h("span", "", h("strong", "", approval.who), " wants to"), left),
    h("p", "action", approval.action),
    h("dl", "", ...approval.details.flatMap((detail) => [h("dt", "", detail.label), h("dd", "", detail.text)])),
    approval.diff && h("div", "diff", ...approval.diff.map(diffLine)),
    ...approval.risks.map((risk) => h("p", "risk", `Risk: ${risk}`)),
    h("div", "actions", answer("deny", "danger"), answer("once", "primary")),
    lasting.length > 0 && h("div", "actions minor", ...lasting.map((choice) => answer(choice, "quiet"))),
  );
}

/** approvals returns an element that keeps itself current. skewMs is how far the computer's clock is ahead. */
export function approvals(skewMs: number, connected: (error?: unknown) => void): HTMLElement {
  const all = h("fieldset", "approvals");
  let cards = new Map<string, HTMLElement>();
  let settling = 0;
  const countDown = (): void => {
    for (const left of all.querySelectorAll("time")) {
      const seconds = Math.max(Math.round((Date.parse(left.dateTime) - Date.now() - skewMs) / 1000), 0);
      left.textContent = seconds > 120 ? `${Math.round(seconds / 60)} min` : `${seconds} s`;
    }
  };
  const show = (waiting: Approval[]): void => {
    cards = new Map(waiting.map((each) => [each.id, cards.get(each.id) ?? card(each)]));
    fill(all, ...cards.values());
    document.title = waiting.length > 0 ? `(${waiting.length}) ibeji` : "ibeji";
    all.disabled = true;
    clearTimeout(settling);
    settling = setTimeout(() => (all.disabled = false), settleMs);
    countDown();
  };
  setInterval(countDown, 1000);
  follow<Approval[]>(
    "approvals.follow",
    "",
    (waiting) => {
      connected();
      show(waiting);
    },
    (error) => {
      connected(error);
      show([]);
    },
  );
  return all;
}
