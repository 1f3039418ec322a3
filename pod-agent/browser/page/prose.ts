// Turns text nodes into the words that a person sees: with their white space, and with what is struck or raised.

import { Ink, isIndentedAway } from "./ink.ts";
import { type Lines, keepSpaces, struck } from "./lines.ts";
import { isMasked } from "./masks.ts";
import { type Scope, isInPlace, showsText } from "./scope.ts";
import { type Box, boxOf, isCutOff, touches } from "./sight.ts";

const MAX_TEXT = 3_000_000;
const MIN_GAP = 2;
const WORD_START = /^[\p{L}\p{N}]/u;
const WORD_END = /[\p{L}\p{N}]$/u;
/** Characters that draw nothing, and those that `lines.ts` and `transcript.ts` use as marks. */
const UNDRAWN = /[\u200b\u00ad\ufeff\ufdd0-\ufdd4\r]/g;

/** Text that was laid out at its last reading, but could not be seen. */
const unseenTexts = new WeakSet<Node>();

export function wasSeen(text: Node): boolean {
  const parent = text.parentElement;
  return (
    !unseenTexts.has(text) &&
    (!parent || parent.checkVisibility() || getComputedStyle(parent).display === "contents")
  );
}

export class Prose {
  /** How much text was there but could not be seen. */
  unseen = 0;
  #lines: Lines;
  #ink = new Ink();
  #range = new Range();
  /** The last text, if it ended within a word. */
  #unfinished: Text | null = null;
  #lastPlaced: Box | null = null;

  constructor(lines: Lines) {
    this.#lines = lines;
  }

  add(node: Text, parent: Element, scope: Scope): void {
    const data = node.data.slice(0, MAX_TEXT);
    const isBlank = !/\S/.test(data);
    const isSpacing = isBlank && data.includes("\u00a0");
    // A label's text is muted only because its field says it.
    if (scope.isMuted && scope.inControl && isInPlace(scope)) return;
    if (!showsText(scope)) return isBlank ? undefined : this.#leaveOut(node);
    const collapse = (scope.collapse ??= scope.style.whiteSpaceCollapse);
    if (isBlank && !isSpacing && (collapse === "collapse" || !laysOutText(scope.display))) {
      this.#unfinished = null;
      return this.#lines.space();
    }
    if (!isBlank && !this.#isLegible(node, parent, scope)) return this.#leaveOut(node);
    unseenTexts.delete(node);
    const text = data.replace(UNDRAWN, "");
    if (this.#standsApart(node, text)) this.#lines.space();
    this.#unfinished = WORD_END.test(text.slice(-2)) ? node : null;
    if (collapse !== "collapse") return this.#addVerbatim(node, text, collapse, scope);
    const { seen, clip } = scope.sight;
    const flowing = text.replace(/[ \t\n\f]+/g, " ");
    const onScreen = seen === "partly" ? touches(this.#boxOf(node), clip) : seen === "wholly";
    // A bar in a cell must not pass for the border between two.
    this.addWords(scope.inRow ? flowing.replaceAll("|", "\\|") : flowing, scope, onScreen);
  }

  /** Adds text whose white space is already as it should be. */
  addWords(text: string, scope: Scope, onScreen: boolean, isVerbatim = false): void {
    this.#lines.add(scope.isStruck ? struck(text) : text, scope, onScreen, isVerbatim);
  }

  /** Adds a sign that is no part of the word before it. */
  addSign(text: string, scope: Scope, onScreen: boolean): void {
    this.#unfinished = null;
    if (showsText(scope)) this.addWords(text, scope, onScreen);
  }

  /** Goes on with a line if a span that is placed by position follows the last one, as a document's words do. */
  place(box: Box, scope: Scope): void {
    const last = this.#lastPlaced;
    const height = box.bottom - box.top;
    this.#lastPlaced = box;
    if (!last || box.left < last.left || Math.abs(box.bottom - last.bottom) > height / 2)
      this.#lines.endLine();
    else if (box.left - last.right > height) this.#lines.add(keepSpaces("  "), scope, false);
  }

  #isLegible(node: Text, parent: Element, scope: Scope): boolean {
    scope.isLegible ??= this.#ink.isLegible(parent, scope.style, scope.backdrop);
    const { window } = scope.sight;
    if (window?.isTeaser && isCutOff(this.#boxOf(node), window)) return false;
    return (
      scope.isLegible && !isMasked(node) && !(scope.isFarIndented && isIndentedAway(node, parent))
    );
  }

  #leaveOut(node: Text): void {
    unseenTexts.add(node);
    this.unseen++;
  }

  #addVerbatim(node: Text, text: string, collapse: string, scope: Scope): void {
    const { seen, clip } = scope.sight;
    const box = seen === "partly" ? this.#boxOf(node) : null;
    // The break that ends a cell's text does not end its row.
    const pieces = (scope.inRow ? text.replace(/\n$/, " ") : text).split("\n");
    const height = box ? (box.bottom - box.top) / pieces.length : 0;
    pieces.forEach((piece, index) => {
      if (index > 0) this.#lines.breakLine();
      const top = (box?.top ?? 0) + index * height;
      const onScreen = box
        ? touches({ ...box, top, bottom: top + height }, clip)
        : seen === "wholly";
      const spaced =
        collapse === "preserve-breaks" ? piece.replace(/[ \t]+/g, " ") : keepSpaces(piece);
      this.addWords(spaced, scope, onScreen, true);
    });
  }

  #boxOf(node: Text, start = 0, end = node.length): Box {
    this.#range.setStart(node, start);
    this.#range.setEnd(node, end);
    return boxOf(this.#range);
  }

  /** Whether the page draws this text apart from the last, although no space is written between them. */
  #standsApart(node: Text, text: string): boolean {
    const last = this.#unfinished;
    if (!last || !this.#lines.hasOpenText || !WORD_START.test(text)) return false;
    if (last.nextSibling === node) return false;
    const before = this.#boxOf(last, last.length - 1);
    const after = this.#boxOf(node, 0, 1);
    const gap = Math.max(after.left - before.right, before.left - after.right);
    const [height, otherHeight] = [before.bottom - before.top, after.bottom - after.top];
    const isSameLine = after.top < before.bottom && before.top < after.bottom;
    const areDigits = /\d/.test(last.data.at(-1)!) && /\d/.test(text[0]!);
    const isSetOff =
      Math.abs(height - otherHeight) > 2 || Math.abs(before.bottom - after.bottom) > 2;
    return (isSameLine && gap > MIN_GAP) || (areDigits && isSameLine && isSetOff);
  }
}

/** White space between the children of a table, a grid or a flexible box is not drawn, even where it is kept. */
function laysOutText(display: string): boolean {
  return !/flex|grid|table$|table-(row|head|foot)/.test(display);
}

const FORMULA_SIGNS: Record<string, string[]> = {
  msup: ["", "^("],
  msub: ["", "_("],
  msubsup: ["", "_(", "^("],
  mfrac: ["(", "/("],
};

/** The sign that opens text which is set above or below its line, as in `10^(3)`, `H_(2)O` and `(1)/(3)`. */
export function shiftSign(
  element: Element,
  tag: string,
  { display, style }: Scope,
): string | undefined {
  if (display.endsWith("math")) {
    const formula = element.parentElement;
    return tag === "msqrt"
      ? "√("
      : FORMULA_SIGNS[formula?.localName ?? ""]?.[[...formula!.children].indexOf(element)];
  }
  if (tag === "rt") return "(";
  if (!display.startsWith("inline")) return;
  const align = tag === "sup" || tag === "sub" ? tag : style.verticalAlign;
  return align === "sup" || align === "super" ? "^(" : align === "sub" ? "_(" : undefined;
}
