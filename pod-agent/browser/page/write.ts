// Writes the items of a walk as the lines of a snapshot.

import { focusedElement, quote, shorten, squeeze } from "./dom.ts";
import { editorOf } from "./editors.ts";
import type { Item } from "./lines.ts";
import { currentReading, isUnchangedSince } from "./memory.ts";
import { Modal } from "./modal.ts";
import { MAX_NAME, fieldName } from "./names.ts";
import { keepRefsOfRedrawn } from "./redrawn.ts";
import { type Place, anyRefFor, identity, refFor, refOf } from "./refs.ts";
import { holdsValue, statesOf } from "./roles.ts";
import { RowKeys, seenWords, separate } from "./rows.ts";
import { laterInSentences } from "./sentences.ts";
import { contentOrigin, placeOf } from "./surfaces.ts";

const MAX_LINE = 1000;
/** A table's row may be longer than other lines, so that it stays whole. */
const MAX_ROW = 3000;

export interface Options {
  root: number | null;
  /** Where this frame is in the tab's viewport, and how many of the reader's pixels one of the page's is. */
  boxes: { origin: [number, number]; scale: number } | null;
  /** Text that has all of these lower-case words gets a ref, so that it can be acted on. */
  words: string[];
}

/** How a control was last written, to be used again while its item is. */
export interface Written {
  reading: number;
  ref: number;
  words: string;
  row: Element | null;
  isRepeated: boolean;
}

export interface Slot {
  line: number;
  ref: number;
  origin: [number, number];
  focused: boolean;
}

export function slotOf(frame: Element, line: number, ref: number): Slot {
  return { line, ref, origin: contentOrigin(frame), focused: frame === focusedElement() };
}

const destinations = new WeakMap<Item, string | null>();

function destinationOf(item: Item): string | null {
  if (item.role !== "link") return null;
  let destination = destinations.get(item);
  if (destination === undefined) {
    const href = item.element.getAttribute("href");
    destination = href && href !== "#" && !href.startsWith("javascript:") ? href : null;
    destinations.set(item, destination);
  }
  return destination;
}

/** The items that look the same as another one but do something else, each with the row that sets it apart. */
function findRepeated(items: Item[]): Map<Item, Element | null> {
  const candidates = items.filter(
    (item) => item.role && !item.isArea && (item.row || !destinationOf(item)),
  );
  const repeated = new Map<Item, Element | null>();
  for (const twins of Map.groupBy(candidates, (item) => `${item.role} ${item.text}`).values()) {
    const destination = destinationOf(twins[0]!);
    if (
      twins.length === 1 ||
      (destination && twins.every((twin) => destinationOf(twin) === destination))
    )
      continue;
    const haveOwnRows = twins.every(({ row }, index) => row && row !== twins[index - 1]?.row);
    if (destination && !haveOwnRows) continue;
    const boxes = haveOwnRows
      ? twins.map(({ row }) => row)
      : separate(twins.map(({ element }) => element));
    twins.forEach((twin, index) => repeated.set(twin, boxes[index] ?? null));
  }
  return repeated;
}

function* wrap(text: string): Generator<string> {
  let start = 0;
  while (text.length - start > MAX_LINE) {
    const space = text.slice(start, start + MAX_LINE).lastIndexOf(" ");
    const splitsPair = text.codePointAt(start + MAX_LINE - 1)! > 0xffff;
    const length = space > MAX_LINE / 2 ? space + 1 : MAX_LINE - Number(splitsPair);
    yield text.slice(start, (start += length)).trimEnd();
  }
  yield text.slice(start);
}

/** Text from the page must not pass for a control. */
function escapeRefs(text: string): string {
  return text.includes("[e") ? text.replace(/\[e(?=\d+\])/g, "\\[e") : text;
}

/** The smallest element in `block` that has all the words. */
function holderOf(block: Element, words: string[]): Element {
  const hasAll = (element: Element) => {
    const text = element.textContent.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return block.localName === "td" && !hasAll(block)
    ? ([...block.parentElement!.children].find(hasAll) ?? block)
    : block;
}

export class Writer {
  /** Each line starts with a mark: `s` on screen, `p` on screen and pinned there, `-` neither. */
  readonly lines: string[] = [];
  readonly frames: Slot[] = [];
  #options: Options;
  #isPlain: boolean;
  #repeated: Map<Item, Element | null>;
  #inSentences: Set<Item>;
  #modal: Modal | null;
  #keys = new RowKeys();
  #last: Item | undefined;
  #lastHeading: Element | undefined;
  #focused = focusedElement();

  constructor(items: Item[], options: Options) {
    this.#options = options;
    this.#isPlain = options.root === null && options.words.length === 0;
    this.#repeated = findRepeated(items);
    this.#inSentences = laterInSentences(items);
    this.#modal = Modal.among(items);
    if (options.root === null) keepRefsOfRedrawn(items, (item) => this.#identify(item));
    for (const item of items) {
      if (item.role) this.#control(item, item.role);
      else this.#text(item);
      this.#last = item;
    }
  }

  #push(item: Item, words: string): void {
    const mark = !item.onScreen ? "-" : item.pinned ? "p" : "s";
    const line = item.continues || this.#inSentences.has(item) ? this.lines.at(-1) : undefined;
    if (line !== undefined && line.length + words.length <= MAX_ROW) {
      const isIndent = !/\S/.test(line.slice(1));
      // A dot ends a control's states, so that the words after it are not taken for more of them.
      const joint = isIndent
        ? ""
        : this.#last?.role && !item.role && !words.startsWith("|")
          ? " · "
          : " ";
      this.lines[this.lines.length - 1] =
        (mark === "-" ? line : mark + line.slice(1)) + joint + words;
    } else if (words.length <= MAX_LINE) {
      this.lines.push(mark + words);
    } else {
      const [first, ...rest] = wrap(words);
      this.lines.push(mark + first);
      // The rest of a long value is no longer between quotes on its line.
      for (const piece of rest) this.lines.push(mark + (item.role ? escapeRefs(piece) : piece));
    }
  }

  #hasAllWords(text: string): boolean {
    const { words } = this.#options;
    return words.length > 0 && words.every((word) => text.toLowerCase().includes(word));
  }

  #text(item: Item): void {
    const { words } = this.#options;
    const isWanted = this.#hasAllWords(item.text);
    const startsHeading = item.heading && item.element !== this.#lastHeading && item.text.trim();
    const heading = startsHeading ? `${"#".repeat(item.heading)} ` : "";
    const prefix = isWanted ? `[e${anyRefFor(holderOf(item.element, words))}] text ` : heading;
    if (item.heading) this.#lastHeading = item.element;
    this.#push(
      item,
      prefix + escapeRefs(item.text) + (item.text.trim() ? this.#box(item.element) : ""),
    );
  }

  #control(item: Item, role: string): void {
    const { element } = item;
    const { ref, words } = this.#stillTrue(item) ?? this.#describe(item, role);
    const barred = this.#modal?.bars(item) && !item.isArea ? " disabled by dialog" : "";
    this.#push(item, words + barred + this.#box(element));
    if (role === "iframe") this.frames.push(slotOf(element, this.lines.length - 1, ref));
  }

  #stillTrue(item: Item): Written | null {
    const { written } = item;
    if (!written || !this.#isPlain || written.ref !== refOf(item.element)) return null;
    const row = this.#repeated.get(item);
    const isSameRow = written.isRepeated ? row === written.row : !row;
    return isSameRow && (!written.row || isUnchangedSince(written.row, written.reading))
      ? written
      : null;
  }

  #describe(item: Item, role: string): Written {
    const { element } = item;
    const isField = holdsValue(element);
    // A field from an earlier reading may have a label elsewhere that has changed since.
    if (isField && item.written) item.text = fieldName(element);
    const { text } = item;
    const place = this.#placeOf(item);
    const ref = refFor(element, isKnownByText(item, place), place);
    const words = [`[e${ref}]`, role];
    if (text || !item.isArea) words.push(quote(shorten(text, MAX_NAME)));
    words.push(
      ...statesOf(element, role, (value) => this.#options.root === ref || this.#hasAllWords(value)),
    );
    const hint =
      isField && element.matches(":placeholder-shown")
        ? squeeze(element.getAttribute("placeholder")!)
        : "";
    if (hint && hint !== text) words.push(`placeholder=${quote(shorten(hint, MAX_NAME))}`);
    if (item.isStruck) words.push("struck");
    if (item.scrolls) words.push(scrollState(element, role));
    if (element === this.#focused && isField) words.push("focused");
    const isRepeated = !!this.#repeated.get(item);
    const row =
      isRepeated && place
        ? seenWords(place.key)
            .filter((piece) => piece !== text)
            .join(" ")
        : "";
    if (row && /[\p{L}\p{N}]/u.test(row)) words.push(`in ${quote(shorten(row, 50))}`);
    if (!this.#isPlain && destinationOf(item))
      words.push(`href=${quote(shorten((element as HTMLAnchorElement).href + "", 300))}`);

    const written = {
      reading: currentReading(),
      ref,
      words: words.join(" "),
      row: place?.row ?? null,
      isRepeated,
    };
    // Values, positions and playback change without a trace in the markup.
    const isLasting = this.#isPlain && !isField && !item.scrolls && !item.isArea;
    item.written = isLasting ? written : { ...written, ref: 0 };
    return written;
  }

  #identify(item: Item): string {
    const place = this.#placeOf(item);
    return identity(item.element, isKnownByText(item, place), place);
  }

  /** A link is identified by where it leads; other controls by their row. */
  #placeOf(item: Item): Place | null {
    // The words around an editor's field are the editor's own text, which changes.
    if (item.role === "textbox" && editorOf(item.element)) return null;
    const row = this.#repeated.get(item) ?? (item.isArea || destinationOf(item) ? null : item.row);
    return row && { row, key: this.#keys.of(row) };
  }

  #box(element: Element): string {
    if (!this.#options.boxes) return "";
    const { origin, scale } = this.#options.boxes;
    const { left, top, right, bottom } = placeOf(element);
    const numbers = [left + origin[0], top + origin[1], right - left, bottom - top];
    return ` @${numbers.map((number) => Math.round(number * scale)).join()}`;
  }
}

function isKnownByText(item: Item, place: Place | null): boolean {
  return !item.isArea && place?.row !== item.element;
}

function scrollState(element: Element, role: string): string {
  const { scrollTop, scrollLeft, scrollHeight, scrollWidth, clientHeight, clientWidth } = element;
  const isTall = scrollHeight > clientHeight + 1;
  const [axis, at, end] = isTall
    ? ["y", scrollTop, scrollHeight - clientHeight]
    : ["x", scrollLeft, scrollWidth - clientWidth];
  return `${role === "scrollable" ? "" : "scrollable "}${axis}=${Math.round(at)}/${end}`;
}
