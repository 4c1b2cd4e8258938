// The keys that a phone's keyboard lacks.

import type { Terminal } from "@xterm/xterm";
import { button, cancel, h, sheet } from "./dom";

/** Modifiers apply to the next key only. */
export class SoftKeys {
  readonly element: HTMLElement;
  private readonly ctrl = this.modifier("Ctrl");
  private readonly alt = this.modifier("Alt");

  constructor(private readonly terminal: Terminal) {
    const key = (label: string, keys: string): HTMLElement => button(label, "", () => terminal.input(keys));
    const arrow = (label: string, letter: string): HTMLElement =>
      button(label, "", () => terminal.input(`\x1b${terminal.modes.applicationCursorKeysMode ? "O" : "["}${letter}`));
    const first = [key("Esc", "\x1b"), key("Tab", "\t"), key("^C", "\x03"), key("^D", "\x04"), arrow("↑", "A"), key("^Z", "\x1a")];
    const second = [this.ctrl, this.alt, button("Paste", "", () => this.paste()), arrow("←", "D"), arrow("↓", "B"), arrow("→", "C")];
    this.element = h("div", "keys", ...first, ...second);
    // Or the terminal would lose the focus, and the phone's own keyboard would close.
    this.element.addEventListener("mousedown", (press) => press.preventDefault());
  }

  /** modify returns what was typed, with the modifiers that were held. */
  modify(keys: string): string {
    const held = (modifier: HTMLElement): boolean => modifier.ariaPressed === "true";
    const [ctrl, alt] = [held(this.ctrl), held(this.alt)];
    this.ctrl.ariaPressed = this.alt.ariaPressed = "false";
    // An arrow carries its modifiers as a number, as in xterm.
    const arrow = keys.startsWith("\x1b") && /^[[O][A-D]$/.test(keys.slice(1));
    if (arrow && (ctrl || alt)) return `\x1b[1;${1 + (alt ? 2 : 0) + (ctrl ? 4 : 0)}${keys.slice(2)}`;
    if (ctrl && /^[ @-_a-z]$/.test(keys)) keys = String.fromCharCode(keys.charCodeAt(0) & 0x1f);
    return alt ? `\x1b${keys}` : keys;
  }

  private modifier(label: string): HTMLElement {
    const element: HTMLElement = button(label, "", () => (element.ariaPressed = String(element.ariaPressed !== "true")));
    return element;
  }

  private async paste(): Promise<void> {
    try {
      this.terminal.paste(await navigator.clipboard.readText());
    } catch {
      const field = h("textarea");
      sheet("Paste here", [field], cancel(), button("Type it", "primary", () => this.terminal.paste(field.value)));
    }
  }
}
