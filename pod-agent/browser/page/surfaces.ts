// Where on the page a control takes a pointer. That is not always its own box.

import { needsStandIn } from "./controls.ts";
import { parentOf } from "./dom.ts";
import { editorOf } from "./editors.ts";
import { boxOfArea, imageOf } from "./image-maps.ts";
import { labelsOf } from "./labels.ts";
import { type Box, boxOf } from "./sight.ts";

export interface Point {
  x: number;
  y: number;
}

/** A click on a field's label is a click on the field, and one on an editor is one on the field that carries its keys. */
export function surfacesOf(element: Element): Element[] {
  if (element instanceof HTMLAreaElement) return imageOf(element) ? [element] : [];
  const isUnboxed = getComputedStyle(element).display === "contents";
  const own = needsStandIn(element)
    ? []
    : [editorOf(element) ?? element, ...(isUnboxed ? element.children : [])];
  return [...own, ...labelsOf(element)].filter((surface) =>
    surface.checkVisibility({ visibilityProperty: true }),
  );
}

export function boxesOf(surface: Element): Box[] {
  return surface instanceof HTMLAreaElement ? [boxOfArea(surface)] : [...surface.getClientRects()];
}

/** The element to scroll to, so that a surface comes into view. */
export function bearerOf(surface: Element): Element {
  return surface instanceof HTMLAreaElement ? (imageOf(surface) ?? surface) : surface;
}

export function placeOf(element: Element): Box {
  return element instanceof HTMLAreaElement
    ? boxOfArea(element)
    : boxOf(surfacesOf(element)[0] ?? element);
}

/** How the element is turned, scaled and skewed, by its own style and by those around it. */
function turnOf(element: Element): DOMMatrix {
  let turn = new DOMMatrix().scale(element.currentCSSZoom);
  for (let outer: Element | null = element; outer; outer = parentOf(outer)) {
    const { rotate, scale, transform } = getComputedStyle(outer);
    const rotation = /^\S+deg$/.test(rotate) ? `rotate(${rotate})` : "";
    const scaling = scale === "none" ? "" : `scale(${scale.split(" ").slice(0, 2).join()})`;
    const { a, b, c, d } = new DOMMatrix(
      `${rotation} ${scaling} ${transform === "none" ? "" : transform}`.trim(),
    );
    turn = new DOMMatrix([a, b, c, d, 0, 0]).multiply(turn);
  }
  return turn;
}

/** Carries a point from inside a frame into this document. However the frame is turned, its middle stays its middle. */
export function fromFrame(frame: Element, { x, y }: Point): Point {
  const { paddingLeft, paddingTop } = getComputedStyle(frame);
  const { offsetWidth, offsetHeight, clientLeft, clientTop } = frame as HTMLElement;
  const fromMiddle = turnOf(frame).transformPoint({
    x: x + clientLeft + parseFloat(paddingLeft) - offsetWidth / 2,
    y: y + clientTop + parseFloat(paddingTop) - offsetHeight / 2,
  });
  const { left, top, right, bottom } = boxOf(frame);
  return { x: (left + right) / 2 + fromMiddle.x, y: (top + bottom) / 2 + fromMiddle.y };
}

export function contentOrigin(frame: Element): [number, number] {
  const { x, y } = fromFrame(frame, { x: 0, y: 0 });
  return [x, y];
}
