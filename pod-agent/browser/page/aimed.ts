// Names what a CDP client's input is about to reach, for the action log. It never reads a field's value.

import { elementAt, focusedElement } from "./dom.ts";
import { describe } from "./names.ts";
import { typedInto } from "./secrets.ts";
import type { Point } from "./surfaces.ts";

const CONTROLS = "a[href], button, input, select, textarea, summary, label, [role]";
/** A click on a button's icon is one on the button, but a click within a large region is not one on the region. */
const MAX_CLIMB = 3;

/** Without a point, it is about the element that has the focus. */
export function aimedAt(point: Point | null) {
  const element = point ? controlAround(elementAt(point.x, point.y)) : focusedElement();
  return element && { label: describe(element), typedInto: typedInto(element) };
}

function controlAround(hit: Element | null): Element | null {
  let element = hit;
  for (let climbed = 0; element && climbed <= MAX_CLIMB; climbed++) {
    if (element.matches(CONTROLS)) return element;
    element = element.parentElement;
  }
  return hit;
}
