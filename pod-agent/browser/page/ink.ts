// Whether text that is laid out in view is also painted so that a person can read it.

import { closest, parentOf } from "./dom.ts";
import { type Box, boxOf, hasArea, isSpeck, overlap } from "./sight.ts";

export const NO_COLOUR = "rgba(0, 0, 0, 0)";
const MIN_FONT_SIZE = 3;
const MIN_ALPHA = 0.05;
/** Colours whose channels all differ by less than this look the same. */
const MIN_CHANNEL_GAP = 8;
const MIN_HIDING_INDENT = 100;
const MAX_NEIGHBOURS = 60;
const MAX_LAYER_CLIMB = 6;
const MAX_COLOURS = 1000;

const channels = new Map<string, number[]>();
let brush: OffscreenCanvasRenderingContext2D | undefined;

/** Red, green, blue and alpha, from 0 to 255. Painting a colour reads it in every notation that CSS has. */
export function channelsOf(colour: string): number[] {
  let known = channels.get(colour);
  if (known) return known;
  brush ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
  brush.reset();
  brush.fillStyle = colour;
  brush.fillRect(0, 0, 1, 1);
  known = [...brush.getImageData(0, 0, 1, 1).data];
  if (channels.size >= MAX_COLOURS) channels.clear();
  channels.set(colour, known);
  return known;
}

function alphaOf(colour: string): number {
  return channelsOf(colour)[3]! / 255;
}

function lookAlike(colour: string, backdrop: string): boolean {
  if (backdrop === "unknown") return false;
  const [ink, paper] = [channelsOf(colour), channelsOf(backdrop)];
  return [0, 1, 2].every(
    (index) => Math.abs(ink[index]! - paper[index]!) * alphaOf(colour) < MIN_CHANNEL_GAP,
  );
}

/** The colour of a page that paints none. A frame's depends on the page around it, so it is unknown. */
export function paperColour(): string {
  const isDark = /dark/.test(getComputedStyle(document.documentElement).colorScheme);
  return window === top && !isDark ? "rgb(255, 255, 255)" : "unknown";
}

/** The colour behind an element's text, as far as its ancestors tell. */
export function backdropOf(style: CSSStyleDeclaration, outer: string): string {
  const colour = style.backgroundColor;
  return colour === NO_COLOUR ? outer : alphaOf(colour) === 1 ? colour : "unknown";
}

/**
 * Whether an element is transparent. Many pages fade their sections in as the reader scrolls to them, so one that is
 * off the screen and ready to fade counts as seen.
 */
export function isTransparent(
  element: Element,
  style: CSSStyleDeclaration,
  isOnScreen: boolean,
): boolean {
  const opacity = style.filter.includes("opacity(0)") ? "0" : style.opacity;
  if (opacity === "1" || Number(opacity) >= MIN_ALPHA) return false;
  if (element.getAnimations().some(({ playState }) => playState === "running")) return false;
  const fades =
    /opacity|all/.test(style.transitionProperty) && /[1-9]/.test(style.transitionDuration);
  const awaitsReader =
    !isOnScreen && !/absolute|fixed/.test(style.position) && (fades || style.transform !== "none");
  return !awaitsReader;
}

/** Judges the text of elements. Valid while the page stands still. */
export class Ink {
  #verdicts = new Map<string, Map<string, "clear" | "blends" | "shows">>();

  isLegible(parent: Element, style: CSSStyleDeclaration, backdrop: string): boolean {
    if (parent instanceof SVGElement)
      return style.stroke !== "none" || isPaint(style.fill, style.fillOpacity);
    if (parseFloat(style.fontSize) < MIN_FONT_SIZE) return false;
    const verdict = this.#judge(style.webkitTextFillColor, backdrop);
    if (verdict === "shows" || isOutlined(style)) return true;
    if (verdict === "blends") return mayHavePaintBehind(parent);
    return (
      closest(parent, (outer) => getComputedStyle(outer).backgroundClip === "text") !== null ||
      isTextLayer(parent)
    );
  }

  #judge(colour: string, backdrop: string) {
    let verdicts = this.#verdicts.get(backdrop);
    if (!verdicts) this.#verdicts.set(backdrop, (verdicts = new Map()));
    let verdict = verdicts.get(colour);
    if (!verdict) {
      verdict =
        alphaOf(colour) < MIN_ALPHA ? "clear" : lookAlike(colour, backdrop) ? "blends" : "shows";
      verdicts.set(colour, verdict);
    }
    return verdict;
  }
}

function isPaint(colour: string, opacity: string): boolean {
  return colour !== "none" && alphaOf(colour) * Number(opacity) >= MIN_ALPHA;
}

function isOutlined(style: CSSStyleDeclaration): boolean {
  return style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth) > 0;
}

export function isFarIndented({ textIndent }: CSSStyleDeclaration): boolean {
  return textIndent !== "0px" && Math.abs(parseFloat(textIndent)) >= MIN_HIDING_INDENT;
}

export function isIndentedAway(text: Text, parent: Element): boolean {
  const block = closest(parent, (outer) => getComputedStyle(outer).display !== "inline") ?? parent;
  const range = new Range();
  range.selectNodeContents(text);
  const [words, room] = [boxOf(range), boxOf(block)];
  const isCut = getComputedStyle(block).overflowX !== "visible";
  return words.right <= (isCut ? room.left : -scrollX) || (isCut && words.left >= room.right - 1);
}

function covers(element: Element, box: Box): boolean {
  return !isSpeck(overlap(boxOf(element), box));
}

/** A document viewer paints its pages on a canvas, and lays their words over it in clear text. */
function isTextLayer(element: Element): boolean {
  const box = boxOf(element);
  let outer = parentOf(element);
  for (let climbed = 0; outer && climbed < MAX_LAYER_CLIMB; climbed++, outer = parentOf(outer)) {
    const canvas = outer.querySelector("canvas");
    if (canvas) return covers(canvas, box);
  }
  return false;
}

function paintsPicture(style: CSSStyleDeclaration): boolean {
  return (
    style.backgroundImage !== "none" ||
    style.mixBlendMode !== "normal" ||
    /inset/.test(style.boxShadow)
  );
}

/** White text on a white page is readable after all if a picture or another box lies between the two. */
function mayHavePaintBehind(element: Element): boolean {
  const box = boxOf(element);
  const liesBehind = (other: Element): boolean => {
    const isPicture = other.matches("img, video, canvas, svg, picture, iframe");
    if (covers(other, box)) return isPicture || getComputedStyle(other).display !== "inline";
    return !hasArea(boxOf(other)) && [...other.children].slice(0, MAX_NEIGHBOURS).some(liesBehind);
  };
  for (
    let inner: Element | null = element, last = null;
    inner;
    last = inner, inner = parentOf(inner)
  ) {
    const style = getComputedStyle(inner);
    const parts = ["::before", "::after"].map((part) => getComputedStyle(inner!, part));
    const partPaints = parts.some(
      (part) =>
        part.content !== "none" && (paintsPicture(part) || part.backgroundColor !== NO_COLOUR),
    );
    if (paintsPicture(style) || partPaints) return true;
    for (let index = 0; index < Math.min(inner.childElementCount, MAX_NEIGHBOURS); index++) {
      const child = inner.children[index]!;
      if (child !== last && liesBehind(child)) return true;
    }
    if (style.backgroundColor !== NO_COLOUR) return false;
  }
  return false;
}
