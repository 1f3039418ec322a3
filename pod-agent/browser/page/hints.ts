// What only the debugger can see: event listeners and closed shadow roots.

import { adoptRoot } from "./dom.ts";

const MAX_HOSTS = 3000;
/** Built-in elements that can host a root. Those meant for text are asked about only when empty. */
const BOX_HOSTS = new Set(["article", "aside", "body", "div", "footer", "header", "main", "nav", "section"]);
const TEXT_HOSTS = new Set(["blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "p", "span"]);

const listening = new WeakSet<Element>();
/** Hosts that have been asked about, with how they looked then: gaining a root changes that. */
const asked = new WeakMap<Element, number>();
let likelyHosts: [Element, number][] = [];
let otherHosts: [Element, number][] = [];

export function hasListener(element: Element): boolean {
  return listening.has(element);
}

export function markListeners(...nodes: Node[]): void {
  for (const node of nodes) {
    if (node instanceof Element) listening.add(node);
    adoptRoot(node instanceof Node ? node.getRootNode() : node);
  }
}

export function adoptRoots(...roots: Node[]): void {
  roots.forEach(adoptRoot);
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
