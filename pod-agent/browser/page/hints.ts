// What only the debugger can see: event listeners and closed shadow roots.

import { adoptRoot } from "./dom.ts";
import { forgetAll, noteRestyle } from "./memory.ts";
import { boxOf, hasArea, touches, viewport } from "./sight.ts";

export const INLINE_HANDLERS = "[onclick], [ondblclick], [onmousedown], [onmouseup]";
const MAX_ELEMENTS = 30_000;
const MAX_HANDLERS = 1000;
const MAX_REGION_ELEMENTS = 1000;
const MAX_REGIONS = 200;
const MAX_HOSTS = 3000;
/** Built-in elements that can host a root. Those meant for text are asked about only when empty. */
const BOX_HOSTS = new Set(["article", "aside", "body", "div", "footer", "header", "main", "nav", "section"]);
const TEXT_HOSTS = new Set(["blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "p", "span"]);

const listening = new WeakSet<Element>();
/** Hosts that have been asked about, with how they looked then: gaining a root changes that. */
const asked = new WeakMap<Element, number>();
let hasGrown = true;
let isHuge = false;
let likelyHosts: [Element, number][] = [];
let otherHosts: [Element, number][] = [];

export function hasListener(element: Element, mayHaveHandler: boolean): boolean {
  return listening.has(element) || (mayHaveHandler && element.matches(INLINE_HANDLERS));
}

export function markListeners(...nodes: Node[]): void {
  for (const node of nodes) {
    if (!(node instanceof Node)) continue;
    if (node instanceof Element && !listening.has(node)) noteRestyle(node);
    if (node instanceof Element) listening.add(node);
    adoptRoots(node.getRootNode());
  }
}

/** Notes that the markup has changed, and with it perhaps the listeners. */
export function noteGrowth(): void {
  hasGrown = true;
}

/**
 * Where the debugger should look for listeners before the next reading. It takes long over each, so on a huge page it
 * looks only at the screen.
 */
export function whereToListen(isFresh: boolean): "nowhere" | "document" | "screen" {
  const isNeeded = isFresh || hasGrown;
  hasGrown = false;
  if (isNeeded) {
    const hasManyElements = document.getElementsByTagName("*").item(MAX_ELEMENTS) !== null;
    isHuge = hasManyElements || document.querySelectorAll(INLINE_HANDLERS).length > MAX_HANDLERS;
  }
  return isHuge ? "screen" : isNeeded ? "document" : "nowhere";
}

/** Elements of modest size that together hold what is on the screen. */
export function screenRegions(): Element[] {
  const [regions, screen] = [[] as Element[], viewport()];
  const search = (element: Element) => {
    const box = boxOf(element);
    const isLarge = () => element.getElementsByTagName("*").item(MAX_REGION_ELEMENTS) !== null;
    if (touches(box, screen) && !isLarge()) regions.push(element);
    else if (touches(box, screen) || (!hasArea(box) && element.childElementCount > 0) || element === document.body) {
      for (let child = element.firstElementChild; child; child = child.nextElementSibling) search(child);
    }
  };
  search(document.body ?? document.documentElement);
  return regions.slice(0, MAX_REGIONS);
}

export function adoptRoots(...roots: Node[]): void {
  if (roots.filter(adoptRoot).length > 0) forgetAll();
}

/** Notes an element without a known root, in case it has a closed one. */
export function suspectHost(element: Element, tag: string): void {
  const isCustom = tag.includes("-");
  if (!isCustom && !BOX_HOSTS.has(tag) && !TEXT_HOSTS.has(tag)) return;
  const isLikely = isCustom || !element.hasChildNodes();
  if (!isLikely && !BOX_HOSTS.has(tag)) return;
  const look = isLikely ? element.getBoundingClientRect().height : 0;
  if (asked.get(element) !== look) (isLikely ? likelyHosts : otherHosts).push([element, look]);
}

export function forgetSuspects(): void {
  likelyHosts = [];
  otherHosts = [];
}

export function hasSuspects(): boolean {
  return likelyHosts.length + otherHosts.length > 0;
}

export function takeSuspects(): Element[] {
  const hosts = [...likelyHosts, ...otherHosts].slice(0, MAX_HOSTS);
  forgetSuspects();
  for (const [host, look] of hosts) asked.set(host, look);
  return hosts.map(([host]) => host);
}
