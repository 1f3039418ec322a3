// Editors and long lists place their lines by position and reuse them, so the order in the markup is not the one seen.

import { boxOf } from "./sight.ts";

const MAX_LINES = 1000;

function isPlaced(element: Element): boolean {
  const { style } = element as Partial<HTMLElement>;
  return (
    element.hasAttribute("style") &&
    !!(style?.top || style?.transform) &&
    getComputedStyle(element).position === "absolute"
  );
}

/** An element's children from top to bottom, if it has nothing but lines that are placed one under another. */
export function stackedChildren(element: Element): Element[] | null {
  const first = element.firstElementChild;
  if (!first?.nextElementSibling || !isPlaced(first) || element.childNodes.length > MAX_LINES)
    return null;
  const hasOwnText = [...element.childNodes].some(
    (child) => child instanceof Text && child.data.trim(),
  );
  const lines = [...element.children].map((line) => ({ line, ...boxOf(line) }));
  if (hasOwnText || !lines.every(({ line, left }) => left === lines[0]!.left && isPlaced(line)))
    return null;
  return lines.sort((one, other) => one.top - other.top).map(({ line }) => line);
}
