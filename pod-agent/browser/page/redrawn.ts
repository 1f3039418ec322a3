// Pages often draw a control again as a new element. If it is plainly the same control, it takes over the old one's ref,
// so that a reply has no change to tell and the ref that the agent holds still works.

import type { Item } from "./lines.ts";
import { handOver, identityOf, refOf } from "./refs.ts";

/** The items of the last reading of the whole page. */
let earlier: Item[] = [];

const MAX_CONTEXT_LINES = 5;
const SMALL_COUNT = /(?<![\d#.,-])\d{1,3}(?![\d.,-]\d|\d)/g;

/** A control that has neither a row nor an address is about the words before it. A count among them may change, but not in a question. */
function contextOf({ row, element }: Item, words: string[]): string {
  if (row || /^(?!#?$|javascript:)/.test(element.getAttribute("href") ?? "")) return "";
  const text = words.slice(-MAX_CONTEXT_LINES).join("\n");
  return text.includes("?") ? text : text.replace(SMALL_COUNT, "0");
}

/** Groups some controls by all that a person could tell them apart by. */
function byLooks(items: Item[], identity: (item: Item) => string | null): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  let words: string[] = [];
  let isAfterControl = false;
  for (const item of items) {
    if (!item.role && isAfterControl) words = [];
    if (!item.role) words.push(item.text);
    isAfterControl = !!item.role;
    const own = item.role && identity(item);
    if (!own) continue;
    const key = [item.role, item.text, own, contextOf(item, words)].join("\n");
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `identityNow` gives for a control what `identityOf` will once it has a ref. */
export function keepRefsOfRedrawn(items: Item[], identityNow: (item: Item) => string): void {
  const before = earlier;
  earlier = items;
  const isNew = (item: Item) => !!item.role && refOf(item.element) === undefined;
  if (before.length === 0 || !items.some(isNew)) return;
  const gone = byLooks(before, ({ element }) => (element.isConnected ? null : identityOf(element)));
  if (gone.size === 0) return;
  for (const [key, fresh] of byLooks(items, (item) => (isNew(item) ? identityNow(item) : null))) {
    const old = gone.get(key);
    if (old?.length === 1 && fresh.length === 1) handOver(old[0]!.element, fresh[0]!.element);
  }
}
