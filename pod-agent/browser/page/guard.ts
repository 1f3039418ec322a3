// The page may change between aiming and pressing. If it does, the press is stopped before the page sees it.

import { closest, elementAt, isWithin, shadowOf } from "./dom.ts";
import { describe } from "./names.ts";
import { hasRef, resolve } from "./refs.ts";
import { roleOf } from "./roles.ts";
import { type Point, surfacesOf } from "./surfaces.ts";

/** A guard whose call was dropped must not go on to stop a person's clicks. */
const GUARD_MS = 15_000;
const PRESS_EVENTS = [
  "pointerdown",
  "mousedown",
  "pointerup",
  "mouseup",
  "click",
  "auxclick",
  "dblclick",
  "contextmenu",
];

type Landing = { state: "unseen" | "landed" | "slipped" } | { state: "missed"; cause: string };

let stop = new AbortController();
let outcome: Landing = { state: "landed" };

/** What an event was sent to. Its path hides the inside of a closed root. */
function receiverOf(event: MouseEvent): Element {
  const seen = event.composedPath()[0] as Element;
  return (shadowOf(seen) && elementAt(event.clientX, event.clientY)) ?? seen;
}

/** The other control that a press on `hit` would go to, on its way up to a surface of `target`. */
export function controlInside(
  target: Element,
  surface: Element,
  hit: Element | null,
): Element | null {
  const receiver = closest(
    hit,
    (inner) => inner === surface || hasRef(inner) || roleOf(inner) !== null,
  );
  return receiver === surface || receiver === target || !isWithin(receiver, surface)
    ? null
    : receiver;
}

export function guardPress(ref: number, label: string, target: Element, point: Point): void {
  const surfaces = surfacesOf(target);
  const insideAt = (hit: Element | null) =>
    surfaces.map((surface) => controlInside(target, surface, hit)).find(Boolean);
  // A row may show buttons of its own as the pointer arrives, and none of those was meant.
  const meant = insideAt(elementAt(point.x, point.y));
  const expiry = performance.now() + GUARD_MS;
  const isOnTarget = (event: MouseEvent) =>
    surfaces.some((surface) => isWithin(receiverOf(event), surface));
  const judge = (press: MouseEvent): Landing => {
    try {
      resolve(ref);
    } catch (error) {
      return { state: "missed", cause: (error as Error).message };
    }
    const inside = insideAt(receiverOf(press));
    if (inside && inside !== meant)
      return { state: "missed", cause: `${describe(inside)} appeared over ${label}.` };
    if (isOnTarget(press)) return { state: "landed" };
    return {
      state: "missed",
      cause: `${label} moved as the pointer arrived, leaving ${describe(receiverOf(press))} there.`,
    };
  };
  const check = (event: MouseEvent) => {
    if (!event.isTrusted || performance.now() > expiry) return;
    if (outcome.state === "unseen") outcome = judge(event);
    if (outcome.state === "missed") {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === "click") {
      // A click goes to what the press and the release have in common.
      if (!isOnTarget(event)) outcome = { state: "slipped" };
      stop.abort();
    }
  };
  stop = new AbortController();
  outcome = { state: "unseen" };
  for (const type of PRESS_EVENTS)
    addEventListener(type, check as EventListener, { capture: true, signal: stop.signal });
}

/** Ends the guard, and says what became of the press. */
export function landing(): Landing {
  const last = outcome;
  stop.abort();
  outcome = { state: "landed" };
  return last;
}
