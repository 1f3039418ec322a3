// Whether a box can be seen: on screen, scrolled away, or put out of reach.

/** A box without area says little about where its content is, unless it is this far away. */
export const FAR_AWAY = 500;
/** Carousels and tab strips keep content beside a box that hides its overflow, but not this far. */
const FAR_BESIDE = 5000;
/** A taller box that hides its overflow may well be scrolled by a script. */
const MAX_TEASER_HEIGHT = 100;
const SLIDE_SHARE = 0.8;
const CLIPS_ALL =
  /^(inset\((50|[5-9]\d|100)%\)|inset\((0px )*100%|circle\(0(px|%)|polygon\((0(px|%)[ ,)]+)+$)/;

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/**
 * Why a box is not shown. A box inside one that is `away` may come back into reach. A `folded` one clips to no size,
 * which an absolute box escapes unless something in between is positioned. Only a fixed box escapes `shut`.
 */
type Hiding = "away" | "folded" | "shut" | "clipped";

/** What an element and its ancestors do to its visibility. */
export interface Sight {
  /** The part of the viewport that is left to it. */
  clip: Box;
  /** All that scrolling can bring into view. */
  reach: Box;
  /** The nearest box that hides what is beside it, and whether it hides absolute boxes too. */
  window: { box: Box; holdsAbsolute: boolean; isTeaser: boolean } | null;
  seen: "wholly" | "partly" | "not";
  hiding: Hiding | null;
  /** It stays put as the page scrolls, so it does not show how far the reader has got. */
  pinned: boolean;
  /** The box is itself a scroller with more to show. */
  scrolls: boolean;
}

export function viewport(): Box {
  return { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
}

export function boxOf(element: Element | Range): Box {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return { left, top, right, bottom };
}

/** All of the page that scrolling can bring into view. A page written from right to left grows to the left. */
export function pageReach(): Box {
  const root = document.scrollingElement ?? document.documentElement;
  const styles = [document.documentElement, document.body ?? root].map((element) =>
    getComputedStyle(element),
  );
  const growsLeft = styles.some(
    (style) => style.direction === "rtl" || style.writingMode === "vertical-rl",
  );
  const start = -scrollX - (growsLeft ? root.scrollWidth - root.clientWidth : 0);
  const isCut = styles.some((style) => /hidden|clip/.test(style.overflowX));
  const end = growsLeft ? innerWidth - scrollX : isCut ? innerWidth + FAR_BESIDE : Infinity;
  return { left: start, top: -scrollY, right: end, bottom: Infinity };
}

export function wholeScreen(): Sight {
  return {
    clip: viewport(),
    reach: pageReach(),
    window: null,
    seen: "partly",
    hiding: null,
    pinned: false,
    scrolls: false,
  };
}

export function overlap(a: Box, b: Box): Box {
  const [left, top] = [Math.max(a.left, b.left), Math.max(a.top, b.top)];
  return { left, top, right: Math.min(a.right, b.right), bottom: Math.min(a.bottom, b.bottom) };
}

export function hasArea(box: Box): boolean {
  return box.right > box.left && box.bottom > box.top;
}

/** Whether a box is too small to show anything, as one that is meant only for screen readers is. */
export function isSpeck(box: Box): boolean {
  return box.right - box.left < 1.5 || box.bottom - box.top < 1.5;
}

export function touches(box: Box, clip: Box): boolean {
  return (
    box.bottom > clip.top &&
    box.top < clip.bottom &&
    box.right > clip.left &&
    box.left < clip.right &&
    hasArea(clip)
  );
}

export function canScroll(element: Element, overflow: string): boolean {
  if (!/auto|scroll/.test(overflow) || element === document.documentElement) return false;
  if (
    element === document.body &&
    getComputedStyle(document.documentElement).overflow === "visible"
  )
    return false;
  return (
    element.scrollHeight > element.clientHeight + 1 || element.scrollWidth > element.clientWidth + 1
  );
}

export function isOutOfReach(box: Box, reach: Box): boolean {
  const margin = hasArea(box) ? 0 : FAR_AWAY;
  return (
    box.right + margin <= reach.left ||
    box.bottom + margin <= reach.top ||
    box.left - margin >= reach.right
  );
}

/** Whether the element clips all of itself away. */
export function isClipped(style: CSSStyleDeclaration, position = style.position): boolean {
  const { clipPath } = style;
  if (clipPath !== "none" && CLIPS_ALL.test(clipPath)) return true;
  if (position !== "absolute" && position !== "fixed") return false;
  const [top, right, bottom, left] = style.clip.match(/-?[\d.]+(?=px)|auto/g)?.map(Number) ?? [];
  return bottom! - top! < 1.5 || right! - left! < 1.5;
}

/** Whether a box that has no size owes that to a transform or a zoom. */
function isShrunk(element: Element): boolean {
  const { offsetWidth = 0, offsetHeight = 0 } = element as Partial<HTMLElement>;
  return (offsetWidth > 2 && offsetHeight > 2) || element.currentCSSZoom < 0.1;
}

export function isCutOff(box: Box, window: Sight["window"]): boolean {
  return !!window?.isTeaser && box.top >= window.box.bottom - 1;
}

/** Whether a box is the back of a card that can be turned over. */
function facesAway(element: Element, style: CSSStyleDeclaration): boolean {
  if (style.backfaceVisibility !== "hidden") return false;
  const transformOf = (turned: Element | null) =>
    new DOMMatrix(turned ? getComputedStyle(turned).transform : "none");
  return transformOf(element.parentElement).multiply(transformOf(element)).m33 < 0;
}

/** Whether a box waits where no wheel brings it into view: as the next slide, or below the end of a teaser. */
function isOutsideWindow(position: string, box: Box, { window, hiding }: Sight): boolean {
  if (!window || (position === "absolute" && !window.holdsAbsolute)) return false;
  const isBeside = box.right <= window.box.left + 1 || box.left >= window.box.right - 1;
  const fillsWindow = box.right - box.left >= SLIDE_SHARE * (window.box.right - window.box.left);
  return isCutOff(box, window) || (isBeside && (fillsWindow || hiding === "away"));
}

function hidingOf(element: Element, position: string, box: Box, outer: Sight): Hiding | null {
  let { hiding } = outer;
  if (hiding === "clipped" || (isSpeck(box) && isShrunk(element))) return "clipped";
  // A fixed box that has an offset parent is fixed to that, and scrolls with it.
  if (position === "fixed" && !(element as HTMLElement).offsetParent) {
    return isOutOfReach(box, viewport()) || box.top >= innerHeight ? "away" : null;
  }
  if (hiding === "folded" && position === "absolute") hiding = null;
  if (hiding === "folded" && position !== "static") return "shut";
  if (hiding === "folded" || hiding === "shut") return hiding;
  if (isOutOfReach(box, outer.reach) || isOutsideWindow(position, box, outer)) return "away";
  return hasArea(box) ? null : hiding;
}

/** The sight of a box and its content. */
export function sightOf(
  element: Element,
  style: CSSStyleDeclaration,
  position: string,
  box: Box,
  outer: Sight,
): Sight {
  const isFixed = position === "fixed" && !(element as HTMLElement).offsetParent;
  const clip = isFixed ? viewport() : outer.clip;
  const isInside = box.top >= clip.top && box.bottom <= clip.bottom;
  const sight: Sight = {
    clip,
    reach: isFixed ? clip : outer.reach,
    window:
      isFixed || (position === "absolute" && !outer.window?.holdsAbsolute) ? null : outer.window,
    // The content of a box without area spills out of it, so it must be measured itself.
    seen: touches(box, clip) ? (isInside ? "wholly" : "partly") : hasArea(box) ? "not" : "partly",
    hiding:
      isClipped(style, position) || (position === "absolute" && facesAway(element, style))
        ? "clipped"
        : hidingOf(element, position, box, outer),
    pinned: outer.pinned || position === "fixed" || position === "sticky",
    scrolls: false,
  };
  if (sight.window && position !== "static")
    sight.window = { ...sight.window, holdsAbsolute: true };
  const { overflow } = style;
  if (overflow === "visible" || element === document.documentElement) return sight;
  sight.scrolls = canScroll(element, overflow);
  if (element === document.body && !sight.scrolls) return sight;
  const isCutOneWay = overflow.includes("visible");
  if (isCutOneWay && (overflow.startsWith("clip") ? box.right > box.left : box.bottom > box.top))
    return sight;
  if (sight.hiding === "away") sight.hiding = "shut";
  if (isSpeck(box)) sight.hiding ??= position === "static" ? "folded" : "shut";
  sight.clip = overlap(clip, box);
  const isTeaser =
    !sight.scrolls &&
    box.bottom - box.top < MAX_TEASER_HEIGHT &&
    element.scrollHeight > element.clientHeight + 1;
  sight.window = /^(hidden|clip)/.test(overflow)
    ? { box, holdsAbsolute: position !== "static", isTeaser }
    : null;
  sight.reach = widen(sight.reach, element, box);
  if (sight.seen === "wholly") sight.seen = "partly";
  return sight;
}

/** Adds all that a box can be scrolled to, whichever end it starts from. */
function widen(reach: Box, scroller: Element, box: Box): Box {
  const across = scroller.scrollWidth - scroller.clientWidth;
  const down = scroller.scrollHeight - scroller.clientHeight;
  return {
    left: Math.min(reach.left, box.left - across),
    top: Math.min(reach.top, box.top - down),
    right: Math.max(reach.right, box.right + across),
    bottom: Math.max(reach.bottom, box.bottom + down),
  };
}
