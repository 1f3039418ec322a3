// What earlier readings found off the screen, so that the reply to an action reads again only what may have changed.
//
// The screen is always read anew. A block off the screen is taken from memory only if its markup is untouched, no
// ancestor's attributes have changed, it has the same size, and each box in it is as visible as it was. The last two
// catch what style sheets do without any change of markup, as with `:checked`.

import { parentOf } from "./dom.ts";
import type { Item } from "./lines.ts";
import type { Box } from "./sight.ts";

const VISIBLE = { opacityProperty: true, visibilityProperty: true };

/** An element with whether it was visible. */
export type Probe = [Element, boolean];

export interface Block {
  reading: number;
  width: number;
  height: number;
  items: Item[];
  probes: Probe[];
}

const blocks = new WeakMap<Element, Block>();
/** These hold the number of the last reading before the change. */
const changedWithin = new WeakMap<Node, number>();
const restyled = new WeakMap<Node, number>();
let forgotten = 0;
let reading = 0;
let circumstances = "";

/** Starts a reading, and returns the number of the last one that it must not trust. */
export function beginReading(isFresh: boolean): number {
  const now = `${innerWidth} ${innerHeight} ${devicePixelRatio} ${document.styleSheets.length}`;
  if (isFresh || now !== circumstances) forgetAll();
  circumstances = now;
  reading++;
  return forgotten;
}

export function currentReading(): number {
  return reading;
}

export function forgetAll(): void {
  forgotten = reading;
}

export function noteChange(node: Node): void {
  if (forgotten === reading) return;
  let outer: Node | null = node instanceof ShadowRoot ? node.host : node;
  while (outer && changedWithin.get(outer) !== reading) {
    changedWithin.set(outer, reading);
    outer = parentOf(outer);
  }
}

/** Notes a change that can alter how everything in an element reads. */
export function noteRestyle(node: Node): void {
  if (forgotten === reading) return;
  restyled.set(node instanceof ShadowRoot ? node.host : node, reading);
  noteChange(node);
}

export function isUnchangedSince(element: Element, earlier: number): boolean {
  return (changedWithin.get(element) ?? 0) < earlier;
}

/** The last reading that must not be trusted inside an element, given that of its parent. */
export function distrustedIn(element: Element, outer: number): number {
  // One item more in a list gives the others new numbers.
  const changes = element.localName === "ol" ? changedWithin : restyled;
  return Math.max(outer, changes.get(element) ?? 0);
}

/** What was read of a block, if its markup is still the same. */
export function candidate(element: Element, distrusted: number): Block | null {
  const block = blocks.get(element);
  return block && block.reading > distrusted && isUnchangedSince(element, block.reading)
    ? block
    : null;
}

export function looksTheSame(block: Block, box: Box): boolean {
  const isSameSize =
    Math.abs(box.right - box.left - block.width) + Math.abs(box.bottom - box.top - block.height) <
    1;
  return (
    isSameSize &&
    block.probes.every(([element, wasVisible]) => element.checkVisibility(VISIBLE) === wasVisible)
  );
}

export function remember(element: Element, box: Box, items: Item[], probes: Probe[]): void {
  blocks.set(element, {
    reading,
    width: box.right - box.left,
    height: box.bottom - box.top,
    items,
    probes,
  });
}
