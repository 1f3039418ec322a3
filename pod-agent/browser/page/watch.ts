// Notices when the page changes, and knows which parts of it change all the time by themselves.

import { markSecret } from "./secrets.ts";

/** A node that changed this shortly before an action is a clock or a ticker, not an effect. */
const RESTLESS_MS = 2000;

const observed = new WeakSet<Node>();
const changedUnprompted = new WeakMap<Node, number>();
const waiters = new Set<() => void>();
let actionStart: number | null = null;
let changes = 0;
let effects = 0;

function record(target: Node): void {
  changes++;
  if (actionStart === null) changedUnprompted.set(target, performance.now());
  else if ((changedUnprompted.get(target) ?? -Infinity) < actionStart - RESTLESS_MS) effects++;
}

const observer = new MutationObserver((mutations) => {
  for (const { target, attributeName, oldValue } of mutations) {
    if (attributeName === "type" && oldValue === "password") markSecret(target as Element);
    record(target);
  }
  waiters.forEach((wake) => wake());
});

export function observe(root: Document | ShadowRoot): void {
  if (observed.has(root)) return;
  observed.add(root);
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributeOldValue: true });
}

// On the window, because the search for the page's listeners must meet none of ours (see `world.rs`).
for (const type of ["scroll", "input", "focusin"]) {
  addEventListener(type, (event) => record(event.target as Node), { capture: true, passive: true });
}

export function setActing(isActing: boolean): void {
  actionStart = isActing ? performance.now() : null;
}

/** Rises with each change that an action may have caused. */
export function effectCount(): number {
  return effects;
}

/** Stays the same for as long as the content does. Scripts set fields' values without any event. */
export function stamp(): string {
  let hash = 0;
  for (const field of document.querySelectorAll<HTMLInputElement>("input, textarea, select")) {
    for (const char of `${field.checked}${field.value.slice(0, 300)}`) hash = (hash * 31 + char.charCodeAt(0)) | 0;
  }
  return `${changes} ${hash} ${innerWidth}`;
}

/** Resolves at the next change, or when `limit` does. */
export async function nextChange(limit: Promise<void>): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  waiters.add(resolve);
  await Promise.race([promise, limit]);
  waiters.delete(resolve);
}
