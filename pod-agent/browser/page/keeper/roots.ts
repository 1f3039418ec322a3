// Shadow roots. The pod-agent opens a closed one when it is asked to.

import { send } from "./messages.ts";

const MAX_ASKED = 200;

const closedRoots = new WeakMap<Element, ShadowRoot>();
const asked = new WeakMap<Element, (root: ShadowRoot) => void>();
const unanswered: Element[] = [];
let askedCount = 0;

export function knownRoot(host: Element): ShadowRoot | null {
  return host.shadowRoot ?? closedRoots.get(host) ?? null;
}

/** Calls `then` later if the element has a closed root. An element is asked about once. */
export function askForRoot(host: Element, then: (root: ShadowRoot) => void = () => {}): void {
  if (asked.has(host) || askedCount++ >= MAX_ASKED) return;
  asked.set(host, then);
  unanswered.push(host);
  send("closed");
}

export function takeHost(): Element | undefined {
  return unanswered.shift();
}

export function adoptRoot(root: ShadowRoot): void {
  closedRoots.set(root.host, root);
  asked.get(root.host)?.(root);
}
