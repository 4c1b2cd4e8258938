// The prompts that wait, as cards.

import { type Approval, type Choice, type Session, call, follow } from "./api";
import { button, fill, h } from "./dom";

/** A card that has just come or moved takes no tap for this long, since that was meant for something else. */
const settleMs = 700;

function label(choice: Choice, approval: Approval): string {
  return { once: "Allow once", deny: "Deny", always: "Always", space: "Any command in this space", for: `Any ${approval.capabilities.join(" and ")} for 1 h` }[choice];
}

function diffLine(line: string): HTMLElement {
  return h("div", { "+": "added", "-": "removed", "@": "muted" }[line[0] ?? ""], line || " ");
}

/** lines undoes the daemon's spelling of line breaks. A frame keeps what follows one from passing for the card's own words. */
function lines(tag: "p" | "dd", className: string, text: string): HTMLElement {
  const element = h(tag, className, text.replaceAll("␊", "\n"));
  element.classList.toggle("framed", text.includes("␊"));
  return element;
}

/** capped gives a part its own scroll, and says when some is out of sight, since a phone shows no scroll bar. */
function capped(part: HTMLElement): HTMLElement[] {
  const more = Object.assign(h("p", "more", "That is not all of it: scroll it to read the rest."), { hidden: true });
  part.classList.add("capped");
  new ResizeObserver(() => (more.hidden = part.scrollHeight <= part.clientHeight + 1)).observe(part);
  return [part, more];
}

/** A phone can only deny a request that is its own. */
function card(approval: Approval, own: boolean): HTMLElement {
  const answer = (choice: Choice, className: string): HTMLButtonElement =>
    button(label(choice, approval), className, () => call("answer", { id: approval.id, choice, for: choice === "for" ? "1h" : undefined }));
  const lasting = approval.choices.filter((choice) => !own && choice !== "once" && choice !== "deny");
  const left = h("time", "");
  left.dateTime = approval.expires;
  return h(
    "article",
    "card",
    h("header", "", h("span", "", h("strong", "", approval.who), " wants to"), left),
    ...capped(lines("p", "action", approval.action)),
    // Early, since the answers stay in sight while the rest may not.
    ...approval.risks.map((risk) => h("p", "risk", `Risk: ${risk}`)),
    ...capped(h("dl", "", ...approval.details.flatMap((detail) => [h("dt", "", detail.label), lines("dd", "", detail.text)]))),
    ...(approval.diff ? capped(h("div", "diff", ...approval.diff.map(diffLine))) : []),
    own && h("p", "muted", "This phone asked, so it cannot allow it. Do that at the computer."),
    h("div", "actions answers", answer("deny", "danger"), !own && answer("once", "primary")),
    lasting.length > 0 && h("div", "actions minor", ...lasting.map((choice) => answer(choice, "quiet"))),
  );
}

/** approvals returns an element that keeps itself current. */
export function approvals(session: Session, connected: (error?: unknown) => void): HTMLElement {
  const skewMs = Date.parse(session.now) - Date.now();
  const all = h("fieldset", "approvals");
  let cards = new Map<string, HTMLElement>();
  let settling = 0;
  const countDown = (): void => {
    for (const left of all.querySelectorAll("time")) {
      const seconds = Math.max(Math.round((Date.parse(left.dateTime) - Date.now() - skewMs) / 1000), 0);
      left.textContent = seconds > 120 ? `${Math.round(seconds / 60)} min` : `${seconds} s`;
    }
  };
  // Over a terminal, the cards can be put aside until another comes.
  const fold = button("", "fold", () => arrange(!all.classList.contains("aside")));
  const arrange = (aside: boolean): void => {
    all.classList.toggle("aside", aside);
    fold.textContent = aside ? `${cards.size} waiting` : "Put aside";
    all.disabled = true;
    clearTimeout(settling);
    settling = setTimeout(() => (all.disabled = false), settleMs);
  };
  const show = (waiting: Approval[]): void => {
    const aside = all.classList.contains("aside") && waiting.every((each) => cards.has(each.id));
    cards = new Map(waiting.map((each) => [each.id, cards.get(each.id) ?? card(each, each.who === session.phone)]));
    fill(all, cards.size > 0 && fold, ...cards.values());
    document.title = waiting.length > 0 ? `(${waiting.length}) ibeji` : "ibeji";
    arrange(aside);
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
