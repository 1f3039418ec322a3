// What an element hands down to its content, as the walk descends.

import { closest, shadowOf } from "./dom.ts";
import { INLINE_HANDLERS } from "./hints.ts";
import { backdropOf, isFarIndented, isTransparent, paperColour } from "./ink.ts";
import { Kin } from "./kin.ts";
import { isRow } from "./rows.ts";
import { type Box, type Sight, boxOf, isClipped, sightOf, touches, wholeScreen } from "./sight.ts";
import type { Columns } from "./tables.ts";

const MEANINGFUL = `[role], [hidden], [contenteditable], [draggable], [tabindex], [aria-hidden], [aria-label], [title], ${INLINE_HANDLERS}`;

/** What an element's attributes say. Most elements have few, and need far fewer questions. */
type Marks = "none" | "some" | "meaning";

export function marksOf(element: Element): Marks {
  return !element.hasAttributes() ? "none" : element.matches(MEANINGFUL) ? "meaning" : "some";
}

export interface Scope {
  marks: Marks;
  kin: Kin;
  /** It may be another element's, so sizes, margins and places must not be read from it. */
  style: CSSStyleDeclaration;
  display: string;
  /** The element's own box, unless it only flows within a line. */
  box: Box | null;
  isFixed: boolean;
  /** A span that a script has put in its place, as viewers do with the words of a document. */
  isPlacedWord: boolean;
  sight: Sight;
  /** The nearest element that lays out lines. */
  block: Element;
  row: Element | null;
  cursor: string;
  backdrop: string;
  isVisible: boolean;
  isTransparent: boolean;
  isStruck: boolean;
  /** The block's first line is indented so far that it may be out of sight. */
  isFarIndented: boolean;
  /** How the element's own text is drawn, once that has been asked. */
  collapse: string | undefined;
  isLegible: boolean | undefined;
  heading: number;
  depth: number;
  inControl: boolean;
  /** The text here is given elsewhere, as a label's is by its field, or must not be given at all. */
  isMuted: boolean;
  /** Inside a table's row that reads as one line, whatever its cells hold. */
  inRow: boolean;
  /** Those of the row whose next cell this may be. */
  columns: Columns | null;
  /** Whether the borders between cells are written. */
  hasBorders: boolean;
  /** The last reading that must not be trusted here. Infinity if nothing here may be remembered. */
  distrusted: number;
}

export function outermost(root: Element, distrusted: number): Scope {
  const isWholePage = root === document.documentElement;
  const kin = new Kin(root, closest(root, (outer) => shadowOf(outer) !== null) !== null);
  return {
    marks: "none",
    kin,
    style: kin.style,
    display: "block",
    box: null,
    isFixed: false,
    isPlacedWord: false,
    // An element that is read by itself was within reach, perhaps through a box around it that scrolls.
    sight: isWholePage
      ? wholeScreen()
      : {
          ...wholeScreen(),
          reach: { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity },
        },
    block: root,
    row: null,
    cursor: "auto",
    backdrop: isWholePage ? paperColour() : "unknown",
    isVisible: true,
    isTransparent: false,
    isStruck: false,
    isFarIndented: false,
    collapse: undefined,
    isLegible: undefined,
    heading: 0,
    depth: 0,
    inControl: false,
    isMuted: false,
    inRow: false,
    columns: null,
    hasBorders: true,
    distrusted,
  };
}

export function enter(
  element: Element,
  tag: string,
  role: string | null,
  marks: Marks,
  kin: Kin,
  display: string,
  outer: Scope,
): Scope {
  const { style } = kin;
  const { position } = style;
  const hasBox = display !== "inline" && display !== "contents";
  const box = hasBox || (position === "relative" && display === "inline") ? boxOf(element) : null;
  let { sight } = outer;
  if (box) sight = sightOf(element, style, position, box, sight);
  else if (marks !== "none" && isClipped(style, position))
    sight = { ...sight, hiding: "clipped", scrolls: false };
  const isPlacedWord =
    tag === "span" && position === "absolute" && (element as HTMLElement).style.left !== "";
  // A line through a box does not reach the boxes that float in it or stand apart from its lines.
  const inheritsStrike = outer.isStruck && display !== "inline-block" && position !== "absolute";
  return {
    marks,
    kin,
    style,
    display,
    box,
    isFixed: position === "fixed",
    sight,
    isPlacedWord,
    block: hasBox && !isPlacedWord && !flowsInLine(tag, display) ? element : outer.block,
    row: hasBox && isRow(tag, role) ? element : outer.row,
    cursor: style.cursor,
    backdrop: backdropOf(style, outer.backdrop),
    isVisible: style.visibility === "visible",
    isTransparent: outer.isTransparent || isTransparent(element, style, sight.seen !== "not"),
    isStruck: inheritsStrike || style.textDecorationLine.includes("line-through"),
    isFarIndented: hasBox ? isFarIndented(style) : outer.isFarIndented,
    collapse: undefined,
    isLegible: undefined,
    heading: hasBox ? headingLevel(element, tag, role) || outer.heading : outer.heading,
    depth: outer.depth + 1,
    inControl: outer.inControl,
    isMuted: outer.isMuted,
    inRow: outer.inRow,
    columns: outer.columns,
    hasBorders: outer.hasBorders,
    distrusted: outer.distrusted,
  };
}

function flowsInLine(tag: string, display: string): boolean {
  return /^(inline|ruby|math)/.test(display) || (display === "block math" && tag !== "math");
}

/** Whether a box within a line has words of its own. Editors make a box of each token, and those follow each other closely. */
export function isSetApart(element: Element, { display, style, isPlacedWord }: Scope): boolean {
  if (isPlacedWord || /^(inline$|ruby|math|block math)/.test(display)) return false;
  if (display !== "inline-block" || !/mono/i.test(style.fontFamily)) return true;
  const { padding, margin } = getComputedStyle(element);
  return padding !== "0px" || margin !== "0px";
}

/** Whether the element takes up its place in view, even if it is transparent. */
export function isInPlace(scope: Scope): boolean {
  return scope.isVisible && scope.sight.hiding === null;
}

export function showsText(scope: Scope): boolean {
  return isInPlace(scope) && !scope.isTransparent && !scope.isMuted;
}

export function isOnScreen(element: Element, { sight }: Scope): boolean {
  return sight.seen === "partly" ? touches(boxOf(element), sight.clip) : sight.seen === "wholly";
}

function headingLevel(element: Element, tag: string, role: string | null): number {
  if (/^h[1-6]$/.test(tag)) return Number(tag[1]);
  if (role !== "heading") return 0;
  return Math.min(6, Math.max(1, Number(element.getAttribute("aria-level")) || 2));
}
