// Text that lies under a blank, opaque box.
//
// Only hit testing knows which of two boxes is painted on top, and it works only on the screen. So text is found to be
// masked there, and stays so afterwards for as long as its mask does not move off it.

import { closest, eachChild, isWithin } from "./dom.ts";
import { channelsOf } from "./ink.ts";
import { noteChange } from "./memory.ts";
import type { Scope } from "./scope.ts";
import { type Box, boxOf, hasArea, touches, viewport } from "./sight.ts";

const MIN_SIDE = 8;
const MAX_MASKS = 30;
const MAX_NODES_UNDER = 500;
const MAX_TEXTS = 500;
/** Letters do not fill the box of their line. */
const SLACK = 2;

/** Each masked text, with its mask. */
const masked = new Map<Text, Element>();

export function isMasked(text: Text): boolean {
  return masked.has(text);
}

export function mayBeMask(element: Element, { box, sight, style }: Scope): boolean {
  if (!box || sight.seen === "not" || element.hasChildNodes()) return false;
  return Math.min(box.right - box.left, box.bottom - box.top) >= MIN_SIDE && isOpaque(style);
}

function isOpaque(style: CSSStyleDeclaration): boolean {
  return (
    style.position === "absolute" &&
    channelsOf(style.backgroundColor)[3] === 255 &&
    style.maskImage === "none"
  );
}

function letsThrough(element: Element): boolean {
  const style = getComputedStyle(element);
  return (
    style.opacity !== "1" || style.mixBlendMode !== "normal" || style.filter.includes("opacity")
  );
}

function isInside(inner: Box, outer: Box): boolean {
  const margins = [
    inner.left - outer.left,
    inner.top - outer.top,
    outer.right - inner.right,
    outer.bottom - inner.bottom,
  ];
  return margins.every((margin) => margin >= -SLACK);
}

/** Whether a mask hides all of a text. Off the screen, where their order cannot be told, it is `wasOnTop`. */
function hides(mask: Element, text: Text, wasOnTop: boolean): boolean {
  const parent = text.parentElement;
  const range = new Range();
  range.selectNodeContents(text);
  const words = boxOf(range);
  if (!parent || !hasArea(words) || !isInside(words, boxOf(mask))) return false;
  const isSolid =
    mask.checkVisibility({ visibilityProperty: true }) && isOpaque(getComputedStyle(mask));
  if (!isSolid || closest(mask, (outer) => !isWithin(parent, outer) && letsThrough(outer)))
    return false;
  if (!isInside(words, viewport())) return wasOnTop;
  const root = parent.getRootNode() as Document | ShadowRoot;
  return [words.left + SLACK, words.right - SLACK].every((x) => {
    const stack = root.elementsFromPoint(x, (words.top + words.bottom) / 2);
    return stack.includes(mask) && stack.indexOf(mask) < stack.indexOf(parent);
  });
}

/** The texts near a mask's place, within the box that it is placed in. */
function textsAround(mask: Element): Text[] {
  const [texts, area] = [[] as Text[], boxOf(mask)];
  let visited = 0;
  const search = (node: Node) => {
    if (visited++ > MAX_NODES_UNDER) return;
    if (node instanceof Text && /\S/.test(node.data)) texts.push(node);
    else if (node instanceof Element && touches(boxOf(node), area)) eachChild(node, search);
  };
  eachChild((mask as HTMLElement).offsetParent ?? document.documentElement, search);
  return texts;
}

/** Takes in what a walk saw of masks. Returns whether that changes which texts are masked, and so the walk's result. */
export function updateMasked(masks: Element[]): boolean {
  const freed = [...masked]
    .filter(([text, mask]) => !hides(mask, text, true))
    .map(([text]) => text);
  for (const text of freed) masked.delete(text);
  const found: Text[] = [];
  for (const mask of masks.slice(0, MAX_MASKS)) {
    for (const text of textsAround(mask)) {
      if (masked.size >= MAX_TEXTS || masked.has(text) || !hides(mask, text, false)) continue;
      masked.set(text, mask);
      found.push(text);
    }
  }
  const changed = [...freed, ...found].filter((text) => text.isConnected);
  changed.forEach(noteChange);
  return changed.length > 0;
}
