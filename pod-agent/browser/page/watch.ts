// Notices when the page changes, and knows which parts of it change all the time by themselves.

import { shadowOf } from "./dom.ts";
import { noteEdit, noteScroll } from "./edits.ts";
import { noteAddition, noteGrowth } from "./hints.ts";
import { forgetAll, noteChange, noteRestyle } from "./memory.ts";
import { hasRoom, noteArrival } from "./passing.ts";
import { markSecret } from "./secrets.ts";

/** A node that changed this shortly before an action is a clock or a ticker, not an effect. */
const RESTLESS_MS = 2000;
/** Of one batch of changes, only so many are looked at for a message. */
const MAX_ARRIVALS = 50;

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

function isStyleSheet(node: Node | null): boolean {
  return (
    node instanceof HTMLStyleElement ||
    (node instanceof HTMLLinkElement && node.rel.includes("stylesheet"))
  );
}

function handle(mutations: MutationRecord[]): void {
  let arrivals = 0;
  for (const { type, target, attributeName, oldValue, addedNodes } of mutations) {
    const element = target instanceof Element ? target : target.parentElement;
    if (attributeName === "type" && oldValue === "password") markSecret(element!);
    // Scripts often set an attribute to what it already is.
    if (attributeName && element!.getAttribute(attributeName) === oldValue) continue;
    record(target);
    if (element) noteEdit(element, attributeName, oldValue);
    if (isStyleSheet(element)) forgetAll();
    if (type === "attributes" || (element && shadowOf(element))) noteRestyle(target);
    else noteChange(target);
    let arrival = type === "childList" && addedNodes.length === 0 ? null : element;
    for (const node of addedNodes) {
      if (!(node instanceof Element)) continue;
      if (isStyleSheet(node)) forgetAll();
      noteRestyle(node);
      noteAddition(node);
      arrival = node;
    }
    noteGrowth();
    if (arrival && arrivals++ < MAX_ARRIVALS && hasRoom()) noteArrival(arrival);
  }
  waiters.forEach((wake) => wake());
}

const observer = new MutationObserver(handle);

export function observe(root: Document | ShadowRoot): void {
  if (observed.has(root)) return;
  observed.add(root);
  observer.observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeOldValue: true,
  });
}

/** Takes in the changes that have not been delivered yet. */
export function catchUp(): void {
  const mutations = observer.takeRecords();
  if (mutations.length > 0) handle(mutations);
}

// On the window, because the search for the page's listeners must meet none of ours (see `world.rs`).
for (const type of ["scroll", "input", "focusin"]) {
  const note = ({ target }: Event) => {
    record(target as Node);
    if (type === "scroll") noteScroll();
  };
  addEventListener(type, note, { capture: true, passive: true });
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
    for (const char of `${field.checked}${field.value.slice(0, 300)}`)
      hash = (hash * 31 + char.charCodeAt(0)) | 0;
  }
  return `${changes} ${hash} ${innerWidth}`;
}

/** Resolves at the next change, or when `limit` does. */
export async function nextChange(limit: Promise<unknown>): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  waiters.add(resolve);
  await Promise.race([promise, limit]);
  waiters.delete(resolve);
}
