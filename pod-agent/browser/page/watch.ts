// Notices when the page changes, and knows which parts of it change all the time by themselves.

import { shadowOf } from "./dom.ts";
import { noteGrowth } from "./hints.ts";
import { forgetAll, noteChange, noteRestyle } from "./memory.ts";
import { hasRoom, noteArrival } from "./passing.ts";
import { markSecret } from "./secrets.ts";

/** A node that changed this shortly before an action is a clock or a ticker, not an effect. */
const RESTLESS_MS = 2000;
const MAX_EDITS = 200;
/** Of one batch of changes, only so many are looked at for a message. */
const MAX_ARRIVALS = 50;

const observed = new WeakSet<Node>();
const changedUnprompted = new WeakMap<Node, number>();
const waiters = new Set<() => void>();
/** The elements that the action changed, with the first old value of each attribute. A change of content has the name "". */
const edits = new Map<Element, Map<string, string | null>>();
const scrolled = new Set<Node>();
let actionStart: number | null = null;
let changes = 0;
let effects = 0;

/** Counts a change, and returns whether the running action may have caused it. */
function record(target: Node): boolean {
  changes++;
  if (actionStart === null) changedUnprompted.set(target, performance.now());
  const isEffect = actionStart !== null && (changedUnprompted.get(target) ?? -Infinity) < actionStart - RESTLESS_MS;
  if (isEffect) effects++;
  return isEffect;
}

function recordEdit(element: Element, name: string, oldValue: string | null): void {
  if (!edits.has(element) && edits.size < MAX_EDITS) edits.set(element, new Map());
  if (!edits.get(element)?.has(name)) edits.get(element)?.set(name, oldValue);
}

function isStyleSheet(node: Node | null): boolean {
  return node instanceof HTMLStyleElement || (node instanceof HTMLLinkElement && node.rel.includes("stylesheet"));
}

function handle(mutations: MutationRecord[]): void {
  let arrivals = 0;
  for (const { type, target, attributeName, oldValue, addedNodes } of mutations) {
    const element = target instanceof Element ? target : target.parentElement;
    if (attributeName === "type" && oldValue === "password") markSecret(element!);
    // Scripts often set an attribute to what it already is.
    if (attributeName && element!.getAttribute(attributeName) === oldValue) continue;
    if (record(target) && element) recordEdit(element, attributeName ?? "", oldValue);
    if (isStyleSheet(element)) forgetAll();
    if (type === "attributes" || (element && shadowOf(element))) noteRestyle(target);
    else noteChange(target);
    let arrival = element;
    for (const node of addedNodes) {
      if (!(node instanceof Element)) continue;
      if (isStyleSheet(node)) forgetAll();
      noteRestyle(node);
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
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributeOldValue: true });
}

/** Takes in the changes that have not been delivered yet. */
export function catchUp(): void {
  const mutations = observer.takeRecords();
  if (mutations.length > 0) handle(mutations);
}

// On the window, because the search for the page's listeners must meet none of ours (see `world.rs`).
for (const type of ["scroll", "input", "focusin"]) {
  const note = ({ target }: Event) => {
    if (record(target as Node) && type === "scroll") scrolled.add(target as Node);
  };
  addEventListener(type, note, { capture: true, passive: true });
}

export function beginAction(): void {
  catchUp();
  edits.clear();
  scrolled.clear();
  setActing(true);
}

export function setActing(isActing: boolean): void {
  actionStart = isActing ? performance.now() : null;
}

/** Rises with each change that an action may have caused. */
export function effectCount(): number {
  return effects;
}

/** The elements that the last action left different from how it found them. */
export function editedElements(): Element[] {
  const isDifferent = ([element, olds]: [Element, Map<string, string | null>]) =>
    [...olds].some(([name, old]) => name === "" || element.getAttribute(name) !== old);
  return [...edits].filter(isDifferent).map(([element]) => element);
}

export function scrolledBoxes(): Node[] {
  return [...scrolled];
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
export async function nextChange(limit: Promise<unknown>): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  waiters.add(resolve);
  await Promise.race([promise, limit]);
  waiters.delete(resolve);
}
