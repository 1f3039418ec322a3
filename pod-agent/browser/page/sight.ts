// Whether a box can be seen: on screen, scrolled away, or put out of reach.

const SCROLLBAR = 20;

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** What an element's ancestors do to its visibility. */
export interface Sight {
  /** The part of the viewport that is left to it. */
  clip: Box;
  /** `far` also holds for the boxes inside it, which then need no measuring. */
  seen: "wholly" | "partly" | "not" | "far";
  /** Inside a clipping box of no size. Some positioned boxes get out of one. */
  folded: "no" | "unless-absolute" | "unless-fixed";
  /** It stays put as the page scrolls, so it does not show how far the reader has got. */
  pinned: boolean;
  inScroller: boolean;
  /** The box is itself a scroller with more to show. */
  scrolls: boolean;
  screenHeight: number;
}

export function viewport(): Box {
  return { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
}

export function wholeScreen(): Sight {
  return {
    clip: viewport(),
    seen: "partly",
    folded: "no",
    pinned: false,
    inScroller: false,
    scrolls: false,
    screenHeight: innerHeight,
  };
}

export function overlap(a: Box, b: Box): Box {
  const [left, top] = [Math.max(a.left, b.left), Math.max(a.top, b.top)];
  return { left, top, right: Math.min(a.right, b.right), bottom: Math.min(a.bottom, b.bottom) };
}

export function hasArea(box: Box): boolean {
  return box.right > box.left && box.bottom > box.top;
}

export function touches(box: Box, clip: Box): boolean {
  return (
    box.bottom > clip.top && box.top < clip.bottom && box.right > clip.left && box.left < clip.right && hasArea(clip)
  );
}

export function canScroll(element: Element, overflow: string): boolean {
  if (!/auto|scroll/.test(overflow) || element === document.documentElement) return false;
  if (element === document.body && getComputedStyle(document.documentElement).overflow === "visible") return false;
  return element.scrollHeight > element.clientHeight + 1 || element.scrollWidth > element.clientWidth + 1;
}

/** Whether no scrolling can bring the box into view, as with a closed drawer. */
function isPutAway(element: Element, box: Box, position: string, outer: Sight): boolean {
  if (!hasArea(box)) return false;
  if (position === "fixed") return !touches(box, viewport()) && !(element as HTMLElement).offsetParent;
  if (position !== "absolute" || outer.inScroller) return false;
  const isLeftOfPage = box.right + scrollX <= 0 && document.dir !== "rtl";
  return isLeftOfPage || box.bottom + scrollY <= 0;
}

/** The sight of a box and its content, or null if a person could not get to see it. */
export function sightOf(element: Element, style: CSSStyleDeclaration, outer: Sight): Sight | null {
  const { position, overflowY } = style;
  if (outer.seen === "far" && position === "static" && overflowY === "visible") return outer;
  const box = element.getBoundingClientRect();
  const sight = { ...outer, scrolls: false };
  if (position !== "static") {
    if (isPutAway(element, box, position, outer)) return null;
    if (style.opacity === "0" && style.pointerEvents === "none" && element.localName !== "input") return null;
    if (position === "fixed") Object.assign(sight, { clip: viewport(), folded: "no" });
    if (position === "absolute" && sight.folded === "unless-absolute") sight.folded = "no";
    if (position === "relative" && sight.folded !== "no") sight.folded = "unless-fixed";
    sight.pinned ||= position === "fixed" || position === "sticky";
  }
  const isInside = box.top >= sight.clip.top && box.bottom <= sight.clip.bottom;
  // A box of no height, or of exactly the screen's, usually has content that spills out of it.
  const holdsContent = hasArea(box) && Math.abs(box.height - outer.screenHeight) > SCROLLBAR;
  sight.seen = touches(box, sight.clip) ? (isInside ? "wholly" : "partly") : holdsContent ? "far" : "not";
  if (overflowY === "visible" || element === document.documentElement) return sight;
  sight.scrolls = canScroll(element, style.overflowX + overflowY);
  if (element === document.body && !sight.scrolls) return sight;
  if (!hasArea(box)) sight.folded = position === "static" ? "unless-absolute" : "unless-fixed";
  sight.clip = overlap(sight.clip, box);
  sight.inScroller = true;
  if (sight.scrolls && sight.seen === "wholly") sight.seen = "partly";
  return sight;
}
