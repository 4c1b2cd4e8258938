// The page: pairing, and then the prompts above either the list of jobs or one terminal.

import "@xterm/xterm/css/xterm.css";
import "./style.css";
import { type Device, type Session, call, explain, isUnpaired } from "./api";
import { approvals } from "./approvals";
import { type Child, button, fill, h, link } from "./dom";
import { jobs } from "./jobs";
import { type Target, TerminalScreen } from "./terminal";

const page = document.querySelector("main")!;
const given = (name: string): string | null => new URLSearchParams(location.hash.slice(1)).get(name);

function notice(title: string, ...body: Child[]): void {
  fill(page, h("div", "notice", Object.assign(h("img"), { src: "icon.png", alt: "" }), h("h1", "", title), ...body));
}

function showUnpaired(why?: string): void {
  // An app on the home screen has no address bar, and may have cookies of its own.
  const field = Object.assign(h("input"), { placeholder: "Or paste its link here", autocapitalize: "none" });
  const pair = button("Pair", "primary", () => (location.hash = field.value.trim().split("#")[1] ?? ""));
  notice(
    "Pair this phone",
    why && h("p", "risk", why),
    h("p", "", "Run ", h("code", "", "ibeji phone"), " on the computer, and scan the code that it shows."),
    h("div", "actions", field, pair),
  );
}

function certificateHelp(): HTMLElement {
  return h(
    "details",
    "",
    h("summary", "", "Trust this computer's certificate"),
    h("p", "", "That ends the warnings, and iOS needs it for terminals. It is good for local addresses only."),
    h("p", "", link("iOS profile", "ibeji.mobileconfig"), ": install it in Settings, then turn it on under General, About, Certificate Trust Settings."),
    h("p", "", link("Certificate", "ibeji.crt"), ": for Android and others, install it as a CA certificate."),
  );
}

function showTerminal(holder: Element, target: Target): TerminalScreen {
  const screen = new TerminalScreen(target);
  fill(holder, screen.element);
  screen.open();
  return screen;
}

async function showCockpit(session: Session): Promise<void> {
  const state = h("span", "status");
  const calm = Object.assign(h("p", "calm", "Nothing is waiting for you."), { hidden: true });
  const waiting = approvals(session, (error) => {
    if (isUnpaired(error)) location.reload();
    calm.hidden = Boolean(error);
    state.textContent = error ? explain(error) : `${session.phone}, connected`;
  });
  const twins = await call<Device[]>("devices").catch(() => []);
  const machines = [session.machine, ...twins.filter((device) => !device.hosting).map((twin) => twin.name)];
  const home = h("div", "home", h("header", "bar", h("div", "title", h("strong", "", `ibeji on ${session.machine}`), state)), calm, ...machines.map(jobs), certificateHelp());
  let screen: TerminalScreen | undefined;
  // Within the tap, or a phone would not bring its keyboard back.
  waiting.addEventListener("click", (tap) => tap.target instanceof HTMLButtonElement && screen?.focus());
  const route = (): void => {
    const [device, job] = [given("device"), given("job")];
    screen?.close();
    screen = device && job ? showTerminal(page, { device, job, name: given("name") ?? job }) : undefined;
    if (screen) {
      page.append(waiting);
    } else {
      calm.before(waiting);
      fill(page, home);
    }
  };
  window.addEventListener("hashchange", route);
  route();
}

async function start(): Promise<void> {
  const [watch, token] = [given("watch"), given("pair")];
  if (watch) return void showTerminal(page, { token: watch });
  let refusal: string | undefined;
  if (token) {
    history.replaceState(null, "", "/");
    await call("enrol", { token }).catch((error: unknown) => (refusal = explain(error)));
  }
  try {
    await showCockpit(await call<Session>("session"));
  } catch (error) {
    if (isUnpaired(error)) return showUnpaired(refusal);
    notice("No connection", h("p", "", explain(error)), button("Try again", "primary", () => location.reload()));
  }
}

// The phone's own keyboard covers the page without resizing it.
const followKeyboard = (): void => document.documentElement.style.setProperty("--height", `${visualViewport?.height ?? innerHeight}px`);
visualViewport?.addEventListener("resize", followKeyboard);
followKeyboard();
window.addEventListener("hashchange", () => (given("pair") ?? given("watch")) && location.reload());
void start();
