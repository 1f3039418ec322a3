// Messages that come and go between two readings, as a toast does.

import { shorten, squeeze } from "./dom.ts";
import { sleep } from "./time.ts";
import { Walk } from "./walk.ts";

/** Something that shows for less than this was not there to be read. */
const GLANCE_MS = 120;
const MAX_ENTRANCE_MS = 10_000;
const MAX_WAITING = 24;
const MAX_KEPT = 20;
const MAX_MARKUP = 2000;
const MAX_ELEMENTS = 40;
const MAX_MESSAGE = 300;
const MAX_TOLD = 5;
const GRAPHIC = /\((image|region|progress|meter): .*\)/g;
const LIVE =
  "[role=alert], [role=status], [role=alertdialog], [aria-live]:not([aria-live=off]), output";

interface Message {
  element: Element;
  lines: string[];
  /** The page announces what it puts there, so a message also counts once another has taken its place. */
  isLive: boolean;
}

const waiting = new Set<Element>();
let shown: Message[] = [];
/** While a page first loads, much comes and goes that is no message. */
let hasBeenRead = false;

function isLarge(element: Element): boolean {
  return (
    element.getElementsByTagName("*").item(MAX_ELEMENTS) !== null ||
    element.textContent.length > MAX_MARKUP
  );
}

function visibleLines(element: Element): string[] {
  if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return [];
  if (isLarge(element)) return [];
  const items = new Walk(element, Infinity).items.filter(
    ({ isArea, onScreen }) => onScreen && !isArea,
  );
  // A list of choices that closes is no message.
  if (items.some(({ role }) => role === "option" || role?.startsWith("menuitem"))) return [];
  // The names of icons and the like are not words that the page showed.
  const written = items.filter(
    ({ role, text, element }) => !role || squeeze(element.textContent).includes(text),
  );
  return written.map(({ text }) => squeeze(text.replace(GRAPHIC, ""))).filter(Boolean);
}

/** Notes an element that may just have begun to show a message. */
export function noteArrival(element: Element): void {
  const liveInside = element.closest(LIVE) ? null : element.querySelector(LIVE);
  if (liveInside) noteArrival(liveInside);
  if (!element.closest(LIVE) && (!hasBeenRead || waiting.size >= MAX_WAITING / 2)) return;
  if (waiting.size === 0) void sleep(GLANCE_MS).then(glance);
  if (waiting.size < MAX_WAITING) waiting.add(element);
}

/** Whether more arrivals would be noted, so that a busy page is not searched for them in vain. */
export function hasRoom(): boolean {
  return waiting.size < MAX_WAITING;
}

function glance(): void {
  const elements = [...waiting];
  waiting.clear();
  for (const element of elements) {
    // What is in a field is its value, and may be a secret.
    if ((element as HTMLElement).isContentEditable || element.closest("textarea, select")) continue;
    const lines = visibleLines(element);
    if (lines.length === 0) afterEntrance(element);
    const isKnown = shown.some(
      (message) => message.element === element && `${message.lines}` === `${lines}`,
    );
    if (isKnown || !lines.some((line) => /\p{L}/u.test(line))) continue;
    const isLive = element.closest(LIVE) !== null;
    shown = shown.filter((message) => isLive || message.element !== element);
    shown.push({ element, lines, isLive });
    if (shown.length > MAX_KEPT)
      shown.splice(
        Math.max(
          0,
          shown.findIndex((message) => !message.isLive),
        ),
        1,
      );
  }
}

/** A message may still be sliding or fading in. */
function afterEntrance(element: Element): void {
  if (isLarge(element)) return;
  const entrance = element
    .getAnimations({ subtree: true })
    .find(({ playState }) => playState === "running");
  const { endTime = Infinity, localTime } = entrance?.effect?.getComputedTiming() ?? {};
  if (Number(endTime) - Number(localTime) <= MAX_ENTRANCE_MS) noteArrival(element);
}

/** The messages that have gone since the last reading, each as its lines. */
export function takePassed(): string[][] {
  hasBeenRead = true;
  const passed: Message[] = [];
  shown = shown.filter((message) => {
    const now = visibleLines(message.element);
    // A message's own button, such as Close, may stay for the next one.
    const longest = message.lines.reduce((one, other) => (other.length > one.length ? other : one));
    const hasGone = message.isLive ? !now.some((line) => line.includes(longest)) : now.length === 0;
    if (hasGone && !isLarge(message.element)) passed.push(message);
    return !hasGone;
  });
  // A message and the box around it are often both noted.
  const isPartOf = (part: Message, whole: Message) =>
    part.lines.every((line) => whole.lines.includes(line));
  const distinct = passed.filter((message, index) =>
    passed.every(
      (other, at) => !isPartOf(message, other) || (isPartOf(other, message) && at >= index),
    ),
  );
  const told = distinct
    .sort((one, other) => Number(one.isLive) - Number(other.isLive))
    .slice(-MAX_TOLD);
  return told.map(({ lines }) => lines.map((line) => shorten(line, MAX_MESSAGE).toWellFormed()));
}
