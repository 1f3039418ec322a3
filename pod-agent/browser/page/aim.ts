// Finds a point where real input will reach an element, and makes sure that it did.

import { Refusal, closest, elementAt, isWithin } from "./dom.ts";
import { controlInside, guardPress, landing } from "./guard.ts";
import { describe } from "./names.ts";
import { hasRef, resolve, use } from "./refs.ts";
import { isDisabled } from "./roles.ts";
import { hasArea, overlap, viewport } from "./sight.ts";
import { type Point, bearerOf, boxesOf, fromFrame, placeOf, surfacesOf } from "./surfaces.ts";

export const FRAMES = "iframe, frame, object, embed";
export const FRACTIONS = [0.5, 0.15, 0.85, 0.03, 0.97];
/** The ways to scroll to an element, until one leaves it clear of fixed bars and frozen columns. */
const ALIGNMENTS: [ScrollLogicalPosition, ScrollLogicalPosition][] = [
  ["nearest", "nearest"],
  ["center", "nearest"],
  ["start", "nearest"],
  ["end", "nearest"],
  ["center", "center"],
  ["center", "end"],
  ["center", "start"],
];

export function labelOf(ref: number, element: Element): string {
  return `[e${ref}] ${describe(element, "clickable")}`;
}

export function* pointsOn(surface: Element): Generator<Point, void> {
  for (const rect of boxesOf(surface).slice(0, 4)) {
    const box = overlap(rect, viewport());
    if (!hasArea(box)) continue;
    for (const down of FRACTIONS) {
      for (const across of FRACTIONS) {
        yield {
          x: box.left + (box.right - box.left) * across,
          y: box.top + (box.bottom - box.top) * down,
        };
      }
    }
  }
}

/** A point on the element that is not on another control inside it, unless such controls fill it. */
function openPoint(element: Element): Point | null {
  let shared: Point | null = null;
  let isPartlyCovered = false;
  for (const surface of surfacesOf(element)) {
    for (const point of pointsOn(surface)) {
      const hit = elementAt(point.x, point.y);
      if (!isWithin(hit, surface)) {
        isPartlyCovered ||= !!hit && !isWithin(surface, hit);
        continue;
      }
      if (!controlInside(element, surface, hit)) return point;
      shared ??= point;
    }
  }
  return isPartlyCovered ? null : shared;
}

/** Scrolls to the element if need be. Returns a point on it, or else whatever is in the way. */
export function approach(element: Element, label: string): Point | Element {
  const [surface] = surfacesOf(element);
  if (!surface) throw new Refusal(`${label} is hidden now. Take a new snapshot.`);
  const { top, bottom } = placeOf(element);
  let point = top >= 0 && bottom <= innerHeight ? openPoint(element) : null;
  for (const [block, inline] of ALIGNMENTS) {
    if (point) return point;
    const aimedAt = surfacesOf(element).at(block === "center" ? -1 : 0) ?? surface;
    bearerOf(aimedAt).scrollIntoView({ block, inline, behavior: "instant" });
    point = openPoint(element);
  }
  const [centre] = pointsOn(surface);
  const cover = centre && elementAt(centre.x, centre.y);
  if (!point && !cover)
    throw new Refusal(`${label} has no area on screen, even after scrolling to it.`);
  return point ?? cover!;
}

/** The dialog or banner that `hit` is part of, unless `element` is too. */
export function layerOver(element: Element, hit: Element): Element | null {
  return closest(
    hit,
    (outer) => /fixed|sticky/.test(getComputedStyle(outer).position) && !isWithin(element, outer),
  );
}

export function covered(label: string, element: Element, hit: Element): Refusal {
  if (isWithin(element, hit))
    return new Refusal(`${label} takes no pointer input now: ${describe(hit)} would get it.`);
  return new Refusal(
    `${label} is covered by ${describe(layerOver(element, hit) ?? hit)}. Deal with that first.`,
  );
}

export function reach(element: Element, label: string): Point {
  const found = approach(element, label);
  if (found instanceof Element) throw covered(label, element, found);
  return found;
}

export function refuseIfDisabled(element: Element, label: string): void {
  if (isDisabled(element)) throw new Refusal(`${label} is disabled.`);
}

let grabbed: Element | null = null;

/** What is about to be dragged is no obstacle to where it is dropped. */
function centreUnderGrabbed(element: Element): Point | null {
  const [centre] = pointsOn(element);
  return centre && grabbed && isWithin(elementAt(centre.x, centre.y), grabbed) ? centre : null;
}

export function aim({
  ref,
  purpose,
}: {
  ref: number;
  purpose: "click" | "grab" | "point" | "goal" | "drop";
}) {
  landing();
  const element = use(ref);
  const label = labelOf(ref, element);
  if (purpose === "click" || purpose === "grab") refuseIfDisabled(element, label);
  const before = element.getBoundingClientRect();
  if (purpose === "drop")
    element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  if (purpose === "grab") grabbed = element;
  const reached = (purpose === "drop" && pointsOn(element).next().value) || reach(element, label);
  const point = purpose === "goal" ? (centreUnderGrabbed(element) ?? reached) : reached;
  const { x, y } = element.getBoundingClientRect();
  if (purpose === "click" && !element.matches(FRAMES)) guardPress(ref, label, element, point);
  return { point, label, hasScrolled: x !== before.x || y !== before.y };
}

/** Carries a point out of a frame into this document, where it may be covered too. */
export function outOfFrame({ ref, x, y }: Point & { ref: number }): Point {
  const frame = resolve(ref);
  const locate = () => fromFrame(frame, { x, y });
  const hitAt = (point: Point) => elementAt(point.x, point.y);
  if (hitAt(locate()) !== frame)
    frame.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  if (!hitAt(locate())) scrollBy({ top: locate().y - innerHeight / 2, behavior: "instant" });
  const hit = hitAt(locate());
  if (hit === frame) return locate();
  throw hit
    ? covered("The target's frame", frame, hit)
    : new Refusal("The target's frame cannot be brought on screen.");
}

/** Says what is at a point that the agent chose. `scale` is how many of the agent's pixels one of the page's is. */
export function whatIsAt({ x, y, scale }: Point & { scale: number }): string {
  const hit = elementAt(x / scale, y / scale);
  const size = `${Math.round(innerWidth * scale)}x${Math.round(innerHeight * scale)}`;
  if (!hit)
    throw new Refusal(
      `${x},${y} is outside the viewport, which is ${size}. Scroll first, or use a ref.`,
    );
  const control = closest(hit, hasRef) ?? hit;
  return `${describe(control)}${isDisabled(control) ? " (disabled)" : ""} at ${x},${y}`;
}

export function middleOf(ref: number): Point {
  return middleOfElement(resolve(ref));
}

export function middleOfElement(element: Element): Point {
  const { left, top, right, bottom } = placeOf(element);
  return { x: (left + right) / 2, y: (top + bottom) / 2 };
}

export function boxOf(ref: number) {
  const element = resolve(ref);
  bearerOf(surfacesOf(element)[0] ?? element).scrollIntoView({
    block: "nearest",
    inline: "nearest",
    behavior: "instant",
  });
  const { left, top, right, bottom } = placeOf(element);
  const [width, height] = [right - left, bottom - top];
  if (!width || !height) throw new Refusal(`${labelOf(ref, element)} has no area to picture.`);
  return { x: left, y: top, width, height };
}

export function reveal(ref: number): string {
  const element = resolve(ref);
  bearerOf(surfacesOf(element)[0] ?? element).scrollIntoView({
    block: "center",
    inline: "nearest",
    behavior: "instant",
  });
  return labelOf(ref, element);
}
