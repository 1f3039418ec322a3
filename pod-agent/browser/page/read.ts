// Turns a walk into the lines of a snapshot.

import { findChallenges } from "./challenges.ts";
import { focusedElement, quote, shorten } from "./dom.ts";
import { forgetSuspects, hasSuspects } from "./hints.ts";
import { labelsOf } from "./labels.ts";
import { MAX_NAME } from "./names.ts";
import { type Place, anyRefFor, nextNumber, numberFrom, refFor, resolve } from "./refs.ts";
import { holdsValue, statesOf } from "./roles.ts";
import { RowKeys, separate } from "./rows.ts";
import { observe, stamp } from "./watch.ts";
import { type Item, Walk } from "./walk.ts";

const MAX_LINE = 1000;

export interface Options {
  first: number;
  known: number;
  root: number | null;
  /** Where this frame is in the tab's viewport, if lines are to have positions. */
  boxes: [number, number] | null;
  /** Text that has all of these lower-case words gets a ref, so that it can be acted on. */
  words: string[];
}

/** Each line starts with a mark: `s` on screen, `p` on screen and pinned there, `-` neither. */
function markOf(item: Item): string {
  return !item.onScreen ? "-" : item.pinned ? "p" : "s";
}

function destinationOf({ role, element }: Item): string | null {
  const href = role === "link" ? element.getAttribute("href") : null;
  return href && href !== "#" && !href.startsWith("javascript:") ? href : null;
}

/** The items that look the same as another one but do something else, each with the row that sets it apart. */
function findRepeated(items: Item[]): Map<Item, Element | null> {
  const candidates = items.filter((item) => item.role && !item.isArea && (item.row || !destinationOf(item)));
  const repeated = new Map<Item, Element | null>();
  for (const twins of Map.groupBy(candidates, (item) => `${item.role} ${item.text}`).values()) {
    const destination = destinationOf(twins[0]!);
    if (twins.length === 1 || (destination && twins.every((twin) => destinationOf(twin) === destination))) continue;
    const haveOwnRows = twins.every(({ row }, index) => row && row !== twins[index - 1]?.row);
    if (destination && !haveOwnRows) continue;
    const boxes = haveOwnRows ? twins.map(({ row }) => row) : separate(twins.map(({ element }) => element));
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

export function contentOrigin(frame: Element): [number, number] {
  const { left, top } = frame.getBoundingClientRect();
  const { paddingLeft, paddingTop } = getComputedStyle(frame);
  return [left + frame.clientLeft + parseFloat(paddingLeft), top + frame.clientTop + parseFloat(paddingTop)];
}

class Writer {
  readonly lines: string[] = [];
  readonly frames: { line: number; ref: number; origin: [number, number]; focused: boolean }[] = [];
  #options: Options;
  #repeated: Map<Item, Element | null>;
  #keys = new RowKeys();
  #lastHeading: Element | undefined;
  #focused = focusedElement();

  constructor(items: Item[], options: Options) {
    this.#options = options;
    this.#repeated = findRepeated(items);
    for (const item of items) {
      if (item.role) this.#control(item, item.role);
      else this.#text(item);
    }
  }

  #push(item: Item, line: string): void {
    for (const piece of wrap(line)) {
      // Text from the page must not pass for a control.
      const isPosing = !(item.role && line.startsWith(piece)) && !this.#isWanted(item) && /^\[e\d/.test(piece);
      this.lines.push(markOf(item) + (isPosing ? "\\" : "") + piece);
    }
  }

  #isWanted(item: Item): boolean {
    const { words } = this.#options;
    return words.length > 0 && words.every((word) => item.text.toLowerCase().includes(word));
  }

  #text(item: Item): void {
    const prefix = this.#isWanted(item)
      ? `[e${anyRefFor(item.element)}] text `
      : item.heading && item.element !== this.#lastHeading
        ? `${"#".repeat(item.heading)} `
        : "";
    if (item.heading) this.#lastHeading = item.element;
    this.#push(item, prefix + item.text + this.#box(item.element));
  }

  #control(item: Item, role: string): void {
    const { element, text } = item;
    const place = this.#placeOf(item);
    const ref = refFor(element, !item.isArea && place?.row !== element, place);
    const isCloseLook = this.#options.root !== null || this.#options.words.length > 0;
    const words = [`[e${ref}]`, role];
    if (text || !item.isArea) words.push(quote(shorten(text, MAX_NAME)));
    words.push(...statesOf(element, role, this.#options.root === ref));
    if (item.scrolls) words.push(scrollState(element, role));
    if (element === this.#focused && holdsValue(element)) words.push("focused");
    const row = this.#repeated.get(item) ? place?.key.filter((piece) => piece !== text).join(" ") : "";
    if (row && /[\p{L}\p{N}]/u.test(row)) words.push(`in ${quote(shorten(row, 50))}`);
    if (isCloseLook && destinationOf(item))
      words.push(`href=${quote(shorten((element as HTMLAnchorElement).href + "", 300))}`);
    this.#push(item, words.join(" ") + this.#box(element));
    if (role === "iframe") {
      this.frames.push({
        line: this.lines.length - 1,
        ref,
        origin: contentOrigin(element),
        focused: element === this.#focused,
      });
    }
  }

  /** A link is identified by where it leads; other controls by their row. */
  #placeOf(item: Item): Place | null {
    const row = this.#repeated.get(item) ?? (item.isArea || destinationOf(item) ? null : item.row);
    return row && { row, key: this.#keys.of(row) };
  }

  #box(element: Element): string {
    if (!this.#options.boxes) return "";
    const [x, y] = this.#options.boxes;
    const box = (element.checkVisibility() ? element : (labelsOf(element)[0] ?? element)).getBoundingClientRect();
    return ` @${[box.left + x, box.top + y, box.width, box.height].map(Math.round).join()}`;
  }
}

function scrollState(element: Element, role: string): string {
  const { scrollTop, scrollLeft, scrollHeight, scrollWidth, clientHeight, clientWidth } = element;
  const isTall = scrollHeight > clientHeight + 1;
  const [axis, at, end] = isTall
    ? ["y", scrollTop, scrollHeight - clientHeight]
    : ["x", scrollLeft, scrollWidth - clientWidth];
  return `${role === "scrollable" ? "" : "scrollable "}${axis}=${Math.round(at)}/${end}`;
}

export function read(options: Options) {
  numberFrom(options.first, options.known);
  forgetSuspects();
  const root = options.root === null ? document.documentElement : resolve(options.root);
  const walk = root && new Walk(root);
  const { lines, frames } = new Writer(walk?.items ?? [], options);
  walk?.roots.forEach(observe);
  return {
    url: shorten(location.href, 16_384),
    title: shorten(document.title, 200).toWellFormed(),
    lines: lines.join("\n").toWellFormed(),
    frames,
    next: nextNumber(),
    isCut: !!walk?.isCut,
    hasSuspects: hasSuspects(),
    challenges: findChallenges(walk?.frames ?? []),
    scroll: [Math.round(scrollY), Math.max(0, (document.scrollingElement?.scrollHeight ?? 0) - innerHeight)],
    stamp: stamp(),
  };
}
