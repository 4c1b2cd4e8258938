// Elements are only ever built from text, and the page's policy forbids making them from markup.

import { explain } from "./api";

export type Child = Node | string | false | undefined;

export function h<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = "", ...children: Child[]): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** button tells of its action's failure. */
export function button(label: string, className: string, act: () => unknown): HTMLButtonElement {
  const element = h("button", className, label);
  element.addEventListener("click", () => void (async () => act())().catch((error: unknown) => toast(explain(error))));
  return element;
}

export function link(label: string, href: string): HTMLAnchorElement {
  return Object.assign(h("a", "", label), { href });
}

export function toast(text: string): void {
  const shown = h("p", "toast", text);
  shown.role = "alert";
  document.querySelector(".toast")?.remove();
  document.body.append(shown);
  setTimeout(() => shown.remove(), 6000);
}

/** sheet shows a dialog, which any of its buttons closes. */
export function sheet(title: string, body: Child[], ...buttons: HTMLButtonElement[]): void {
  const actions = h("div", "actions", ...buttons);
  const dialog = h("dialog", "", h("h2", "", title), ...body, actions);
  actions.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

export function cancel(label = "Cancel"): HTMLButtonElement {
  return button(label, "", () => {});
}
