// Messages that come and go between two readings, as a toast does.

import { closest, shorten } from "./dom.ts";
import { sleep } from "./time.ts";
import { Walk } from "./walk.ts";

/** Something that shows for less than this was not there to be read. */
const GLANCE_MS = 120;
const MAX_WAITING = 24;
const MAX_KEPT = 20;
const MAX_MARKUP = 2000;
const MAX_ELEMENTS = 40;
const MAX_MESSAGE = 300;
const MAX_TOLD = 5;
const LIVE = "[role=alert], [role=status], [role=alertdialog], [aria-live]:not([aria-live=off]), output";

interface Message {
  element: Element;
  text: string;
  /** The page announces what it puts there, so a message also counts once another has taken its place. */
  isLive: boolean;
}

const waiting = new Set<Element>();
let shown: Message[] = [];
/** While a page first loads, much comes and goes that is no message. */
let hasBeenRead = false;

function visibleText(element: Element): string {
  if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return "";
  if (element.getElementsByTagName("*").item(MAX_ELEMENTS) || element.textContent.length > MAX_MARKUP) return "";
  const items = new Walk(element, Infinity).items.filter(({ role, onScreen }) => onScreen && role !== "scrollable");
  return shorten(items.map(({ text }) => text.trim()).join(" ").trim(), MAX_MESSAGE);
}

function isLiveRegion(element: Element): boolean {
  return element.matches(LIVE);
}

/** Notes an element that may just have begun to show a message. */
export function noteArrival(element: Element): void {
  const isLive = element.closest(LIVE) !== null || element.querySelector(LIVE) !== null;
  if (!isLive && (!hasBeenRead || waiting.size >= MAX_WAITING / 2)) return;
  if (waiting.size === 0) void sleep(GLANCE_MS).then(glance);
  if (waiting.size < MAX_WAITING) waiting.add(element);
}

/** Whether more arrivals would be noted, so that a busy page is not searched for them in vain. */
export function hasRoom(): boolean {
  return waiting.size < MAX_WAITING;
}

function glance(): void {
  for (const element of waiting) {
    // What is in a field is its value, and may be a secret.
    if ((element as HTMLElement).isContentEditable || element.closest("textarea, select")) continue;
    const text = visibleText(element);
    if (!/\p{L}/u.test(text) || shown.some((message) => message.text.includes(text))) continue;
    const isLive = closest(element, isLiveRegion) !== null || element.querySelector(LIVE) !== null;
    shown = shown.filter((message) => isLive || message.element !== element);
    shown.push({ element, text, isLive });
    if (shown.length > MAX_KEPT) shown.splice(Math.max(0, shown.findIndex((message) => !message.isLive)), 1);
  }
  waiting.clear();
}

/** The messages that have been shown since the last reading, and have gone. */
export function takePassed(): string[] {
  hasBeenRead = true;
  const hasGone = ({ element, text, isLive }: Message) => {
    const now = visibleText(element);
    return isLive ? !now.includes(text) : now === "";
  };
  const passed = shown.splice(0).filter(hasGone);
  const told = passed.sort((one, other) => Number(one.isLive) - Number(other.isLive)).slice(-MAX_TOLD);
  return told.map(({ text }) => text.toWellFormed());
}
