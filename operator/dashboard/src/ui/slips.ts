// Keeps a hurried hand from acting twice, or on something that it has not seen.
import { useEffect, useState } from "preact/hooks";

/** What acts when it is pressed. One that is meant to be pressed again and again has `data-repeats`. */
const CONTROL = "button:not([data-repeats]), a[href], summary";
/** The usual limits of a double click or a double tap. */
const SECOND_PRESS_MS = 500;
const SECOND_PRESS_PIXELS = 24;
/** How long something is on the screen before a press counts as an answer to it. */
const READING_MS = 700;

/**
 * The first click of a double click may put something else under the pointer: the opposite button, the next request, a
 * dialog or the remote screen. So once a control has been clicked, the second click does nothing, wherever it lands.
 * Nor does a key that is held down on a control.
 */
export function guardAgainstSlips(): void {
  let first: MouseEvent | undefined;
  let isTouch = false;
  /** Decided as a pointer goes down, so that all the events of one press get the same treatment. */
  let followsClosely = false;

  // A mouse event carries the system's own count of clicks. A tap need not.
  const isSecondClick = (event: MouseEvent) =>
    first !== undefined && event.detail > 0 && (event.detail > 1 || (isTouch && followsClosely));

  listen("pointerdown", (event) => {
    isTouch = event.pointerType === "touch";
    followsClosely = first !== undefined && isClose(first, event);
    if (followsClosely) event.stopPropagation();
  });
  listen("mousedown", (event) => {
    if (isSecondClick(event)) discard(event);
    else first = undefined;
  });
  listen("click", (event) => {
    if (isSecondClick(event)) discard(event);
    else if (event.detail > 0 && isOnControl(event)) first = event;
  });
  listen("keydown", (event) => {
    const presses = event.key === "Enter" || event.key === " ";
    if (event.repeat && presses && isOnControl(event)) discard(event);
  });
}

/** Whether `subject` has been shown for long enough to have been seen. Until then, a button that answers it is disabled. */
export function useHasBeenSeen(subject: unknown): boolean {
  const [seen, setSeen] = useState<{ subject: unknown }>();
  useEffect(() => {
    const timer = setTimeout(() => setSeen({ subject }), READING_MS);
    return () => clearTimeout(timer);
  }, [subject]);
  return seen !== undefined && seen.subject === subject;
}

function listen<Type extends keyof WindowEventMap>(
  type: Type,
  listener: (event: WindowEventMap[Type]) => void,
): void {
  addEventListener(type, listener, { capture: true });
}

function isOnControl({ target }: Event): boolean {
  return target instanceof Element && target.closest(CONTROL) !== null;
}

function isClose(first: MouseEvent, second: MouseEvent): boolean {
  const distance = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  return second.timeStamp - first.timeStamp < SECOND_PRESS_MS && distance < SECOND_PRESS_PIXELS;
}

function discard(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
