// Session storage. No event says that a document has changed its own, so it is compared.

import { send } from "./messages.ts";

const MAX_LENGTH = 2_000_000;

type Item = [key: string, value: string];

let reported: Item[] | undefined;

/** A frame within another site has storage apart from that of its own site's pages. */
function area(): string {
  const ancestors = [...location.ancestorOrigins];
  return ancestors.every((outer) => outer === origin) ? origin : `${origin} in ${ancestors.at(-1)}`;
}

function storage(): Storage | null {
  try {
    return "credentialless" in window && window.credentialless ? null : sessionStorage;
  } catch {
    // Sandboxed frames and `data:` pages have none.
    return null;
  }
}

/** Fills the storage before the page's first script runs, if this document is of the area that it was saved from. */
export function seed(savedArea: string, items: string): void {
  const store = savedArea === area() ? storage() : null;
  if (!store) return;
  if (store.length === 0)
    for (const [key, value] of JSON.parse(items) as Item[]) store.setItem(key, value);
  send("seeded", { area: savedArea });
}

export function reportStorage(): void {
  // The parent reports the storage that it shares with this frame.
  const store = location.ancestorOrigins[0] === origin ? null : storage();
  if (!store) return;
  const keys = Array.from({ length: store.length }, (_, index) => store.key(index)!).sort();
  const items = keys.map((key): Item => [key, store.getItem(key)!]);
  const isSame = ([key, value]: Item, index: number) =>
    key === items[index]![0] && value === items[index]![1];
  if (reported?.length === items.length && reported.every(isSame)) return;
  reported = items;
  const length = items.reduce((sum, [key, value]) => sum + key.length + value.length, 0);
  send("storage", { area: area(), items: length > MAX_LENGTH ? null : JSON.stringify(items) });
}
