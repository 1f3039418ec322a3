// Waits for what an action set in motion inside the page, and for nothing else.
//
// The page's own functions are never wrapped. Timer ids count up across all of a document's
// worlds, so a gap between two of ours shows that the page has set a timer. A timer of ours set
// after it is then sure to fire after it, however busy the machine is.

import { listenForComplaints, takeComplaints } from "./complaints.ts";
import { rememberLooks } from "./looks.ts";
import { RUNS_SCRIPTS, sleep } from "./time.ts";
import { catchUp, effectCount, nextChange, setActing } from "./watch.ts";

/** The longest delay, such as a debounce, that counts as part of an action. */
const TIMER_HORIZON_MS = 500;
const MAX_TIMER_ROUNDS = 3;
const MAX_MOTION_MS = 1000;
/** Frames stop in a document that is not drawn. */
const MAX_FRAME_MS = 100;
const FRAME_MS = 20;
const ONLY_PAINT = /color|shadow|background|outline|border|fill|stroke|filter|decoration/;

/** Counts the ids that the page has taken from one sequence. */
class Sequence {
  #ours = 0;
  #seen = 0;
  #take: () => number;
  /** The page was taking ids before the action, so later ones say nothing about the action. */
  isRestless = false;

  constructor(take: () => number, cancel: (id: number) => void) {
    this.#take = () => {
      const id = take();
      cancel(id);
      return id;
    };
  }

  countOurs(): void {
    this.#ours++;
  }

  /** Whether the page has taken any since the last time that this was asked. */
  advanced(): boolean {
    if (!RUNS_SCRIPTS) return false;
    const before = this.#seen;
    this.#seen = this.#take() - ++this.#ours;
    return this.#seen !== before;
  }
}

const ignore = () => {};
const timers = new Sequence(
  () => window.setTimeout(ignore),
  (id) => clearTimeout(id),
);
const frames = new Sequence(
  () => requestAnimationFrame(ignore),
  (id) => cancelAnimationFrame(id),
);

let timerRounds = 0;
let motionLeft = MAX_MOTION_MS;
let earlierAnimations = new WeakSet<Animation>();
let isDownloading = false;

function after(ms: number): Promise<unknown> {
  if (!RUNS_SCRIPTS) return sleep(ms);
  timers.countOurs();
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function nextFrame(): Promise<void> {
  if (!RUNS_SCRIPTS) return void (await sleep(FRAME_MS));
  frames.countOurs();
  await Promise.race([new Promise(requestAnimationFrame), after(MAX_FRAME_MS)]);
  await after(0);
}

/** Resolves once what the page looks like now has reached the screen. */
export async function drawn(): Promise<void> {
  await nextFrame();
  await nextFrame();
}

export function changed(limitMs: number): Promise<void> {
  return nextChange(after(limitMs));
}

function noteDownload(event: NavigateEvent): void {
  isDownloading ||= event.downloadRequest !== null;
}

/** Call just before an action's input. Returns where the viewport is on the screen. */
export function begin(): [number, number] {
  timers.isRestless = timers.advanced();
  frames.isRestless = frames.advanced();
  timerRounds = 0;
  motionLeft = MAX_MOTION_MS;
  earlierAnimations = new WeakSet(document.getAnimations());
  isDownloading = false;
  catchUp();
  listenForComplaints();
  rememberLooks();
  navigation.addEventListener("navigate", noteDownload);
  setActing(true);
  const border = Math.max(0, outerWidth - innerWidth) / 2;
  return [screenX + border, screenY + outerHeight - innerHeight - border];
}

function isMoving(animation: Animation): boolean {
  if (animation.playState !== "running" || earlierAnimations.has(animation)) return false;
  if (animation instanceof CSSTransition && ONLY_PAINT.test(animation.transitionProperty))
    return false;
  return Number(animation.effect?.getComputedTiming().endTime) <= MAX_MOTION_MS;
}

/** Waits for a frame in which nothing happens. */
async function stillness(): Promise<void> {
  let isStill: boolean;
  do {
    const [start, effects] = [performance.now(), effectCount()];
    frames.advanced();
    await nextFrame();
    const wantsFrame = frames.advanced() && !frames.isRestless;
    isStill = effects === effectCount() && !wantsFrame && !document.getAnimations().some(isMoving);
    if (!isStill) motionLeft -= performance.now() - start;
  } while (!isStill && motionLeft > 0);
}

/** Resolves once the page is at rest, with the validation messages that it showed. */
export async function settle() {
  setActing(true);
  for (;;) {
    await stillness();
    const hasTimer = timers.advanced() && timerRounds < (timers.isRestless ? 1 : MAX_TIMER_ROUNDS);
    if (!hasTimer) break;
    timerRounds++;
    await after(TIMER_HORIZON_MS);
  }
  setActing(false);
  const result = { complaints: takeComplaints(), isDownloading };
  isDownloading = false;
  return result;
}

// A new document sets timers for many reasons, so its loading gets one round of them.
timers.isRestless = frames.isRestless = true;
