// What only the debugger can see: event listeners and closed shadow roots.

import { adoptRoot } from "./dom.ts";
import { forgetAll, noteRestyle } from "./memory.ts";
import { boxOf, hasArea, touches, viewport } from "./sight.ts";

export const INLINE_HANDLERS = "[onclick], [ondblclick], [onmousedown], [onmouseup]";
/** In elements. */
const [LARGE_PAGE, HUGE_PAGE] = [8000, 30_000];
const MAX_HANDLERS = 1000;
const MAX_PART_ELEMENTS = 1000;
const MAX_PARTS = 200;
const MAX_ADDED = 50;
const MAX_HOSTS = 3000;
/** Built-in elements that can host a root. Those meant for text are asked about only when empty. */
const BOX_HOSTS = new Set([
  "article",
  "aside",
  "body",
  "div",
  "footer",
  "header",
  "main",
  "nav",
  "section",
]);
const TEXT_HOSTS = new Set(["blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "p", "span"]);

const listening = new WeakSet<Element>();
/** Hosts that have been asked about, with how they looked then: gaining a root changes that. */
const asked = new WeakMap<Element, number>();
let hasGrown = true;
let wasSearched = false;
let isSearchedInParts = false;
/** The elements that have been added since the last search for listeners. */
let added: Element[] = [];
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

export function noteAddition(element: Element): void {
  if (added.length <= MAX_ADDED) added.push(element);
}

function hasMoreThan(count: number, root: Document | Element): boolean {
  return root.getElementsByTagName("*").item(count) !== null;
}

/**
 * Where the debugger should look for listeners before the next reading. It takes long over each. So on a huge page it
 * looks only at parts, and it does the same for a small change of a large page.
 */
export function whereToListen(isFresh: boolean): "nowhere" | "document" | "parts" {
  if (isFresh || hasGrown) {
    const isHuge =
      hasMoreThan(HUGE_PAGE, document) ||
      document.querySelectorAll(INLINE_HANDLERS).length > MAX_HANDLERS;
    const isSmallChange =
      !isFresh && wasSearched && added.length <= MAX_ADDED && !added.some(isLargePart);
    isSearchedInParts = isHuge || (isSmallChange && hasMoreThan(LARGE_PAGE, document));
    if (!isSearchedInParts) added = [];
  }
  const region = isSearchedInParts ? "parts" : isFresh || hasGrown ? "document" : "nowhere";
  wasSearched = true;
  hasGrown = false;
  return region;
}

function isLargePart(element: Element): boolean {
  return hasMoreThan(MAX_PART_ELEMENTS, element);
}

/** Elements of modest size that together hold what is on the screen, and what has been added. */
export function partsToSearch(): Element[] {
  const [parts, screen] = [[] as Element[], viewport()];
  const search = (element: Element) => {
    const box = boxOf(element);
    if (touches(box, screen) && !isLargePart(element)) parts.push(element);
    else if (
      touches(box, screen) ||
      (!hasArea(box) && element.childElementCount > 0) ||
      element === document.body
    ) {
      for (let child = element.firstElementChild; child; child = child.nextElementSibling)
        search(child);
    }
  };
  search(document.body ?? document.documentElement);
  const additions = added
    .splice(0)
    .filter((element) => element.isConnected && !isLargePart(element));
  return [...parts.slice(0, MAX_PARTS), ...additions];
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
