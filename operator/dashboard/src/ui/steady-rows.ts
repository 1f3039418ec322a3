// The rows of a list that changes by itself, kept in place so that no button moves under the pointer.
import { useState } from "preact/hooks";

/** This bounds a page that stays open while new items keep coming. */
const MOST_ROWS = 512;

export interface SteadyRow<T> {
  key: string;
  /** As it was last listed. */
  item: T;
  isListed: boolean;
}

interface SteadyRows<T> {
  rows: SteadyRow<T>[];
  /** Whether some items have no row for want of room. */
  isFull: boolean;
  /** Drops the rows that are no longer listed, and takes the order of the items again. */
  startAgain(): void;
}

/** A new item gets a row at the end, and one that goes keeps its row for as long as the component is shown. */
export function useSteadyRows<T>(items: T[], keyOf: (item: T) => string): SteadyRows<T> {
  const [seen, setSeen] = useState(() => new Map<string, T>());
  const listed = new Map(items.map((item) => [keyOf(item), item]));
  let isFull = false;
  for (const [key, item] of listed) {
    if (seen.has(key) || seen.size < MOST_ROWS) seen.set(key, item);
    else isFull = true;
  }
  return {
    rows: [...seen].map(([key, item]) => ({ key, item, isListed: listed.has(key) })),
    isFull,
    startAgain: () => setSeen(new Map()),
  };
}
