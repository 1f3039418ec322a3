// An editor draws its lines, the lines that a diff removed, and their colours in separate layers. This joins them.

import { channelsOf } from "./ink.ts";
import type { Item } from "./lines.ts";
import { type Box, boxOf } from "./sight.ts";

const MAX_BOXES = 3000;
/** A colour counts as red or green if that channel leads the others by this much, of 255. */
const MIN_LEAD = 20;

interface Band {
  box: Box;
  colour: "red" | "green";
}

/** The red and green bands that run across an editor. */
function bandsOf(editor: Element): Band[] {
  const bands: Band[] = [];
  for (const element of [...editor.querySelectorAll("div")].slice(0, MAX_BOXES)) {
    const [red = 0, green = 0, blue = 0, alpha] = channelsOf(
      getComputedStyle(element).backgroundColor,
    );
    const colour =
      red - Math.max(green, blue) > MIN_LEAD
        ? "red"
        : green - Math.max(red, blue) > MIN_LEAD
          ? "green"
          : null;
    if (!colour || !alpha) continue;
    const box = boxOf(element);
    if (box.right - box.left >= editor.clientWidth / 2) bands.push({ box, colour });
  }
  return bands;
}

/** Puts the lines of an editor that shows a diff in the order in which they are drawn, and says what colour each is on. */
function joinLayersOf(editor: Element, items: Item[]): void {
  const bands = bandsOf(editor);
  if (bands.length === 0) return;
  const lines = items.flatMap((item, index) => {
    const isLine = !item.role && item.text && editor.contains(item.element);
    return isLine ? [{ item, index, box: boxOf(item.element) }] : [];
  });
  // Line numbers are a column of their own, and stay so.
  for (const column of Map.groupBy(lines, ({ box }) => Math.round(box.left)).values()) {
    const fromTop = column.toSorted((one, other) => one.box.top - other.box.top);
    fromTop.forEach(({ item, box }, place) => {
      const [x, y] = [box.left + 1, (box.top + box.bottom) / 2];
      const band = bands.find(
        ({ box }) => box.top <= y && y < box.bottom && box.left <= x && x < box.right,
      );
      items[column[place]!.index] =
        band && !/^\d+$/.test(item.text)
          ? { ...item, text: `${item.text}  (on ${band.colour})` }
          : item;
    });
  }
}

/** The two sides of a diff are editors of their own, and one may lie within the other's box. */
export function joinLayers(editors: Set<Element>, items: Item[]): void {
  for (const editor of editors) {
    if (![...editors].some((other) => other !== editor && other.contains(editor)))
      joinLayersOf(editor, items);
  }
}
