// Refs. A ref names an element *as it was read*: once a page reuses the element for something
// else, the old ref is refused for good and the next reading gives a new one.

import { Refusal, isWithin, quote, shorten } from "./dom.ts";
import { describe } from "./names.ts";
import { holdsValue } from "./roles.ts";
import { type Piece, seenWords, stillHasKey } from "./rows.ts";

/** A row, with the words that identified it. */
export interface Place {
  row: Element;
  key: Piece[];
}

interface Entry {
  id: number;
  /** False for an area whose text may change without changing what it is. */
  byText: boolean;
  signature: string;
  place: Place | null;
  /** The agent has been told that this control renames itself, as a countdown does. */
  warned: boolean;
}

const entries = new WeakMap<Element, Entry>();
const elements = new Map<number, WeakRef<Element>>();
const forgetter = new FinalizationRegistry<number>((id) => elements.delete(id));
let next = 1;
let lastUsed: WeakRef<Element> | undefined;

/**
 * Numbers are unique across a tab's frames, so the caller says where to go on from. Those above
 * `known` were given out by a reading that never arrived, and may since belong to another frame.
 */
export function numberFrom(first: number, known: number): void {
  for (let id = known + 1; id < next; id++) {
    const element = elements.get(id)?.deref();
    if (element) entries.delete(element);
    elements.delete(id);
  }
  next = first;
}

export function nextNumber(): number {
  return next;
}

export function refOf(element: Element): number | undefined {
  return entries.get(element)?.id;
}

export function hasRef(element: Element): boolean {
  return entries.get(element)?.byText === true;
}

function signatureOf(element: Element, byText: boolean): string {
  if (!byText) return "";
  const label = element.getAttribute("aria-label") ?? "";
  if (holdsValue(element)) return `${label}\n${element.getAttribute("name")}`;
  return `${label}\n${element.getAttribute("href")}\n${element.textContent.slice(0, 200)}`;
}

function isInList(element: Element, entry: Entry): boolean {
  const isTwin = (other: Element | null) =>
    other?.localName === element.localName &&
    other.getAttribute("class") === element.getAttribute("class");
  if (entry.place) return true;
  return (
    !element.matches("button") &&
    (isTwin(element.previousElementSibling) || isTwin(element.nextElementSibling))
  );
}

function hasMoved(element: Element, { place }: Entry): boolean {
  return place !== null && !(isWithin(element, place.row) && stillHasKey(place.row, place.key));
}

/** "Play" may become "Pause" and stay the same control, unless it is one of a list's. */
function mayRename(element: Element, entry: Entry): boolean {
  return !isInList(element, entry) || (element === lastUsed?.deref() && !!entry.place?.key.length);
}

export function refFor(element: Element, byText: boolean, place: Place | null): number {
  const signature = signatureOf(element, byText);
  const entry = entries.get(element);
  if (
    entry &&
    !hasMoved(element, entry) &&
    (entry.signature === signature || mayRename(element, entry))
  ) {
    Object.assign(entry, { byText, signature, place: place ?? entry.place });
    return entry.id;
  }
  const id = next++;
  entries.set(element, { id, byText, signature, place, warned: false });
  elements.set(id, new WeakRef(element));
  forgetter.register(element, id, element);
  return id;
}

/** What a control is known by, whichever element draws it. */
export function identity(element: Element, byText: boolean, place: Place | null): string {
  return identityFrom(element, signatureOf(element, byText), place);
}

/** The identity that an element had when it was last read. */
export function identityOf(element: Element): string | null {
  const entry = entries.get(element);
  return entry ? identityFrom(element, entry.signature, entry.place) : null;
}

/** A page's own data in a control, such as the key of a record, says which one it acts on. */
function identityFrom(element: Element, signature: string, place: Place | null): string {
  const data = [...element.attributes].filter(({ name }) =>
    /^(data-|on|value$|formaction$)/.test(name),
  );
  const isOfRecord = holdsValue(element) ? data.filter(({ name }) => name !== "value") : data;
  const words = place?.key.map(({ text }) => text);
  return JSON.stringify([signature, words, isOfRecord.map(({ value }) => value)]);
}

/** Gives the ref of an element that has gone to the one that is drawn in its place. */
export function handOver(old: Element, heir: Element): void {
  const entry = entries.get(old)!;
  entries.delete(old);
  entries.set(heir, { ...entry, place: null });
  elements.set(entry.id, new WeakRef(heir));
  forgetter.unregister(old);
  forgetter.register(heir, entry.id, heir);
  if (lastUsed?.deref() === old) lastUsed = new WeakRef(heir);
}

/** The ref that an element already has, or else a new one. */
export function anyRefFor(element: Element): number {
  return entries.get(element)?.id ?? refFor(element, true, null);
}

/** The element that a ref names, if it still is what the agent read. */
export function resolve(id: number): Element {
  const stale = (cause: string, wayOut = "Take a new snapshot.") =>
    new Refusal(`e${id} is stale: ${cause}. ${wayOut}`);
  const element = elements.get(id)?.deref();
  const entry = element && entries.get(element);
  if (!element?.isConnected || !entry) throw stale("its element has left the page");
  if (entry.id !== id) throw stale("the page has reused its element for something else");
  if (entry.place && hasMoved(element, entry)) {
    throw stale(
      `the page has reused its row, which no longer reads ${quote(shorten(seenWords(entry.place.key).join(" "), 60))}`,
    );
  }
  if (!entry.warned && entry.signature !== signatureOf(element, entry.byText)) {
    entry.warned = !isInList(element, entry);
    throw stale(
      `it is now ${describe(element)}`,
      entry.warned ? "Repeat the call if you still mean it." : undefined,
    );
  }
  return element;
}

/** Resolves the target of an action. */
export function use(id: number): Element {
  const element = resolve(id);
  lastUsed = new WeakRef(element);
  return element;
}
