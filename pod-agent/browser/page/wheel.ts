// Where to turn the wheel, and what came of it.

import { FRACTIONS, FRAMES, labelOf, pointsOn, reach } from "./aim.ts";
import { closest, elementAt } from "./dom.ts";
import { editedElements, hasScrolled } from "./edits.ts";
import { resolve } from "./refs.ts";
import { canScroll } from "./sight.ts";
import type { Point } from "./surfaces.ts";

function scrollerOf(start: Element | null): Element | null {
  return closest(start, (element) => canScroll(element, getComputedStyle(element).overflow));
}

let wheeled: { scroller: Element | null; from: [number, number]; isOpaque: boolean } | null = null;

function positionOf(scroller: Element | null): [number, number] {
  return scroller ? [scroller.scrollLeft, scroller.scrollTop] : [scrollX, scrollY];
}

/** Where to turn the wheel so that it moves the ref's box, or the page and not a box within it. */
export function aimWheel(ref: number | null) {
  const root = document.scrollingElement ?? document.documentElement;
  const pageScrolls = root.scrollHeight > innerHeight + 1 || root.scrollWidth > innerWidth + 1;
  const target = ref === null ? null : resolve(ref);
  const start = target
    ? reach(target, labelOf(ref!, target))
    : { x: innerWidth / 2, y: innerHeight / 2 };
  const scroller = target
    ? scrollerOf(target)
    : pageScrolls
      ? null
      : scrollerOf(elementAt(start.x, start.y));
  const across = FRACTIONS.flatMap((y) =>
    FRACTIONS.map((x) => ({ x: innerWidth * x, y: innerHeight * y })),
  );
  const movesIt = ({ x, y }: Point) => {
    const hit = elementAt(x, y);
    return !!hit && scrollerOf(hit) === scroller && (hit === target || !hit.matches(FRAMES));
  };
  const point = [start, ...(scroller ? pointsOn(scroller) : across)].find(movesIt) ?? start;
  return watchWheel(point, scroller);
}

/** The wheel turns at this very point, and moves whichever box is under it. */
export function aimWheelAt(point: Point) {
  return watchWheel(point, scrollerOf(elementAt(point.x, point.y)));
}

function watchWheel(point: Point, scroller: Element | null) {
  const isOpaque =
    !!elementAt(point.x, point.y)?.matches(`${FRAMES}, canvas`) ||
    document.contentType === "application/pdf";
  wheeled = { scroller, from: positionOf(scroller), isOpaque };
  return { ...point, screen: Math.round((scroller?.clientHeight ?? innerHeight) * 0.9) };
}

/**
 * How far the box that the wheel was aimed at has moved. It is null if that box stayed but something else may have
 * moved: another box, a frame, a canvas, or lines that the page places itself.
 */
export function wheelTravel(): [number, number] | null {
  if (!wheeled) return null;
  const [x, y] = positionOf(wheeled.scroller);
  const travel: [number, number] = [
    Math.round(x - wheeled.from[0]),
    Math.round(y - wheeled.from[1]),
  ];
  const mayHaveMoved = wheeled.isOpaque || hasScrolled() || editedElements().length > 0;
  return travel.every((pixels) => pixels === 0) && mayHaveMoved ? null : travel;
}
