// Finds a point where real input will reach an element, and makes sure that it did.

import { Refusal, closest, elementAt, isWithin } from "./dom.ts";
import { guardPress, landing } from "./guard.ts";
import { labelsOf } from "./labels.ts";
import { describe } from "./names.ts";
import { contentOrigin } from "./read.ts";
import { hasRef, resolve, use } from "./refs.ts";
import { isDisabled } from "./roles.ts";
import { canScroll, hasArea, overlap, viewport } from "./sight.ts";

export interface Point {
  x: number;
  y: number;
}

const FRACTIONS = [0.5, 0.15, 0.85, 0.03, 0.97];

export function labelOf(ref: number, element: Element): string {
  return `[e${ref}] ${describe(element, "clickable")}`;
}

/** A click on a field's label is a click on the field. */
function surfacesOf(element: Element): Element[] {
  const isUnboxed = getComputedStyle(element).display === "contents";
  return [element, ...(isUnboxed ? element.children : []), ...labelsOf(element)].filter((surface) =>
    surface.checkVisibility({ visibilityProperty: true }),
  );
}

function* pointsOn(surface: Element): Generator<Point, void> {
  for (const rect of [...surface.getClientRects()].slice(0, 4)) {
    const box = overlap(rect, viewport());
    if (!hasArea(box)) continue;
    for (const down of FRACTIONS) {
      for (const across of FRACTIONS) {
        yield { x: box.left + (box.right - box.left) * across, y: box.top + (box.bottom - box.top) * down };
      }
    }
  }
}

/** A point on the element, if possible one that is not on another control inside it. */
function openPoint(element: Element): Point | null {
  let shared: Point | null = null;
  for (const surface of surfacesOf(element)) {
    for (const point of pointsOn(surface)) {
      const hit = elementAt(point.x, point.y);
      if (!isWithin(hit, surface)) continue;
      const receiver = closest(hit, (inner) => inner === surface || hasRef(inner));
      if (receiver === surface || receiver === element) return point;
      shared ??= point;
    }
  }
  return shared;
}

/** Scrolls to the element if need be. Returns a point on it, or else whatever is in the way. */
export function approach(element: Element, label: string): Point | Element {
  const [surface] = surfacesOf(element);
  if (!surface) throw new Refusal(`${label} is hidden now. Take a new snapshot.`);
  const isInView = surface.getBoundingClientRect().top >= 0 && surface.getBoundingClientRect().bottom <= innerHeight;
  let point = isInView ? openPoint(element) : null;
  for (const block of ["nearest", "center", "start", "end"] as const) {
    if (point) return point;
    (surfacesOf(element).at(block === "center" ? -1 : 0) ?? surface).scrollIntoView({
      block,
      inline: "nearest",
      behavior: "instant",
    });
    point = openPoint(element);
  }
  const [centre] = pointsOn(surface);
  const cover = centre && elementAt(centre.x, centre.y);
  if (!point && !cover) throw new Refusal(`${label} has no area on screen, even after scrolling to it.`);
  return point ?? cover!;
}

/** The dialog or banner that `hit` is part of, unless `element` is too. */
export function layerOver(element: Element, hit: Element): Element | null {
  return closest(hit, (outer) => /fixed|sticky/.test(getComputedStyle(outer).position) && !isWithin(element, outer));
}

export function covered(label: string, element: Element, hit: Element): Refusal {
  if (isWithin(element, hit)) return new Refusal(`${label} takes no pointer input now: ${describe(hit)} would get it.`);
  return new Refusal(`${label} is covered by ${describe(layerOver(element, hit) ?? hit)}. Deal with that first.`);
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

export function aim({ ref, purpose }: { ref: number; purpose: "click" | "grab" | "point" | "goal" | "drop" }) {
  landing();
  const element = use(ref);
  const label = labelOf(ref, element);
  if (purpose === "click" || purpose === "grab") refuseIfDisabled(element, label);
  const before = element.getBoundingClientRect();
  if (purpose === "drop") element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  if (purpose === "grab") grabbed = element;
  const reached = (purpose === "drop" && pointsOn(element).next().value) || reach(element, label);
  const point = purpose === "goal" ? (centreUnderGrabbed(element) ?? reached) : reached;
  const { x, y } = element.getBoundingClientRect();
  if (purpose === "click" && !element.matches("iframe, frame")) guardPress(ref, label, surfacesOf(element));
  return { point, label, hasScrolled: x !== before.x || y !== before.y };
}

/** Carries a point out of a frame into this document, where it may be covered too. */
export function outOfFrame({ ref, x, y }: Point & { ref: number }): Point {
  const frame = resolve(ref);
  const scale = frame.getBoundingClientRect().width / (frame as HTMLElement).offsetWidth || 1;
  const locate = () => {
    const [left, top] = contentOrigin(frame);
    return { x: left + x * scale, y: top + y * scale };
  };
  const hitAt = (point: Point) => elementAt(point.x, point.y);
  if (hitAt(locate()) !== frame) frame.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  if (!hitAt(locate())) scrollBy({ top: locate().y - innerHeight / 2, behavior: "instant" });
  const hit = hitAt(locate());
  if (hit === frame) return locate();
  throw hit
    ? covered("The target's frame", frame, hit)
    : new Refusal("The target's frame cannot be brought on screen.");
}

/** Says what is at a point that the agent chose. */
export function whatIsAt({ x, y }: Point): string {
  const hit = elementAt(x, y);
  if (!hit)
    throw new Refusal(
      `${x},${y} is outside the viewport, which is ${innerWidth}x${innerHeight}. Scroll first, or use a ref.`,
    );
  const control = closest(hit, hasRef) ?? hit;
  return `${describe(control)}${isDisabled(control) ? " (disabled)" : ""} at ${x},${y}`;
}

export function boxOf(ref: number) {
  const element = resolve(ref);
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const { left, top, width, height } = element.getBoundingClientRect();
  if (!width || !height) throw new Refusal(`${labelOf(ref, element)} has no area to picture.`);
  return { x: left, y: top, width, height };
}

export function reveal(ref: number): string {
  const element = resolve(ref);
  element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  return labelOf(ref, element);
}

function scrollerOf(start: Element | null): Element | null {
  return closest(start, (element) => canScroll(element, getComputedStyle(element).overflow));
}

let wheeled: { scroller: Element | null; from: [number, number] } | null = null;

function positionOf(scroller: Element | null): [number, number] {
  return scroller ? [scroller.scrollLeft, scroller.scrollTop] : [scrollX, scrollY];
}

/** Where to turn the wheel so that it moves the ref's box, or the page and not a box within it. */
export function aimWheel(ref: number | null) {
  const root = document.scrollingElement ?? document.documentElement;
  const pageScrolls = root.scrollHeight > innerHeight + 1 || root.scrollWidth > innerWidth + 1;
  const target = ref === null ? null : resolve(ref);
  const start = target ? reach(target, labelOf(ref!, target)) : { x: innerWidth / 2, y: innerHeight / 2 };
  const scroller = target ? scrollerOf(target) : pageScrolls ? null : scrollerOf(elementAt(start.x, start.y));
  const across = FRACTIONS.flatMap((y) => FRACTIONS.map((x) => ({ x: innerWidth * x, y: innerHeight * y })));
  const movesIt = ({ x, y }: Point) => {
    const hit = elementAt(x, y);
    return !!hit && scrollerOf(hit) === scroller && (hit === target || !hit.matches("iframe"));
  };
  wheeled = { scroller, from: positionOf(scroller) };
  const point = [start, ...(scroller ? pointsOn(scroller) : across)].find(movesIt) ?? start;
  return { ...point, screen: Math.round((scroller?.clientHeight ?? innerHeight) * 0.9) };
}

/** How far the box that the wheel was aimed at has moved. */
export function wheelTravel(): [number, number] {
  if (!wheeled) return [0, 0];
  const [x, y] = positionOf(wheeled.scroller);
  return [Math.round(x - wheeled.from[0]), Math.round(y - wheeled.from[1])];
}
