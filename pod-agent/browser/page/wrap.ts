// Stands in for some of a page's functions while agents drive its tab, and tells the pod-agent what the page asked for.

/** These names are also in `src/page/asked.rs` and `src/page/driving.rs`. */
const MARK = "agora-asked";
const HAND_OVER = "agora-hand-over";

export type Asked =
  | "app"
  | "camera"
  | "clipboard"
  | "colour"
  | "device"
  | "file_access"
  | "fonts"
  | "idleness"
  | "links"
  | "location"
  | "menu"
  | "notifications"
  | "passkey"
  | "payment"
  | "pop_up"
  | "print"
  | "screen"
  | "screens"
  | "sign_in"
  | "storage";

/** Gets a call's arguments, and a way to make the call after all. */
type StandIn = (args: never, proceed: () => unknown, receiver: never) => unknown;

// The page may replace these later.
const { debug } = console;
const { apply } = Reflect;

const driving = new AbortController();
/** Aborts when the tab is handed over to whoever is at the screen. */
export const { signal } = driving;

/** `performance` carries the event because, unlike the window, it keeps its listeners through `document.open`. */
export function awaitHandOver(): void {
  // A frame's first document leaves its window to the next, with the stand-ins still on it.
  performance.dispatchEvent(new Event(HAND_OVER));
  performance.addEventListener(HAND_OVER, () => driving.abort(), { signal });
}

export function tell(asked: Asked, detail = ""): void {
  debug(MARK, asked, detail);
}

/** Replaces a function such as `Clipboard.prototype.read` until the hand-over, if this document has it. */
export function wrap(path: string, standIn: StandIn): void {
  type Holder = Record<string, unknown> | undefined;
  const steps = path.split(".");
  const name = steps.pop()!;
  const owner = steps.reduce((holder, step) => holder?.[step] as Holder, globalThis as Holder);
  const original = owner?.[name];
  if (!owner || typeof original !== "function") return;
  const wrapped = new Proxy(original, {
    apply(_, receiver, args) {
      const proceed = () => apply(original, receiver, args);
      return signal.aborted ? proceed() : standIn(args as never, proceed, receiver as never);
    },
  });
  owner[name] = wrapped;
  signal.addEventListener("abort", () => {
    if (owner[name] === wrapped) owner[name] = original;
  });
}
