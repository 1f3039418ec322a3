// A person's mouse, wheel and finger on the canvas.
//
// A tap clicks and a swipe scrolls. A long press right-clicks, or drags if the finger then moves. Two fingers are
// left to the browser, which zooms with them.
import type { Input } from "../protocol.ts";

const LEFT = 1;
const RIGHT = 3;
/** X's number for each bit of `MouseEvent.buttons`. */
const BUTTONS = [LEFT, RIGHT, 2, 8, 9];
/** How much of each `WheelEvent.deltaMode` makes one notch: pixels, lines, pages. */
const NOTCH = [100, 3, 1] as const;
const MAX_NOTCHES = 20;
const LONG_PRESS_MS = 500;
/** How far a finger may slip, in CSS pixels, and still be tapping. */
const SLOP = 8;

export interface PointingListener {
  input(input: Input): void;
  /** Called before the input that a mouse event causes. */
  mouse(event: MouseEvent): void;
}

interface Touch {
  start: PointerEvent;
  last: PointerEvent;
  gesture: "press" | "scroll" | "drag";
}

const clamp = (value: number, least: number, most: number) =>
  Math.min(Math.max(value, least), most);

export class Pointing {
  readonly #canvas: HTMLCanvasElement;
  readonly #listener: PointingListener;
  readonly #partialNotches = { x: 0, y: 0 };
  #buttons = 0;
  #touch: Touch | undefined;

  constructor(canvas: HTMLCanvasElement, listener: PointingListener, signal: AbortSignal) {
    this.#canvas = canvas;
    this.#listener = listener;
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const) {
      canvas.addEventListener(
        type,
        (event) => (event.pointerType === "touch" ? this.#finger(event) : this.#mouse(event)),
        { signal },
      );
    }
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { signal, passive: false });
    // These would open a menu, move the focus, or go back a page.
    for (const type of ["contextmenu", "mousedown", "mouseup"]) {
      canvas.addEventListener(type, (event) => event.preventDefault(), { signal });
    }
  }

  /** A second button causes no `pointerdown`, so every event is compared with the last. */
  #mouse(event: PointerEvent): void {
    if (event.type === "pointerdown") this.#canvas.setPointerCapture(event.pointerId);
    const buttons = this.#canvas.hasPointerCapture(event.pointerId) ? event.buttons : 0;
    if (buttons !== this.#buttons) this.#listener.mouse(event);
    if (event.type !== "pointercancel") this.#move(event);
    BUTTONS.forEach((button, bit) => {
      if ((buttons ^ this.#buttons) & (1 << bit))
        this.#button(button, Boolean(buttons & (1 << bit)));
    });
    this.#buttons = buttons;
  }

  #wheel(event: WheelEvent): void {
    event.preventDefault();
    this.#listener.mouse(event);
    this.#move(event);
    const notch = NOTCH[event.deltaMode] ?? 1;
    this.#scroll(event.deltaX / notch, event.deltaY / notch);
  }

  #finger(event: PointerEvent): void {
    if (event.type === "pointerdown" && event.isPrimary) {
      this.#touch = { start: event, last: event, gesture: "press" };
      return this.#move(event);
    }
    if (!this.#touch) return;
    if (event.type === "pointermove" && event.isPrimary) return this.#slide(this.#touch, event);
    const { start, gesture } = this.#touch;
    this.#touch = undefined;
    if (gesture === "drag") this.#button(LEFT, false);
    if (gesture === "press" && event.type === "pointerup") {
      const button = event.timeStamp - start.timeStamp < LONG_PRESS_MS ? LEFT : RIGHT;
      this.#button(button, true);
      this.#button(button, false);
    }
  }

  #slide(touch: Touch, event: PointerEvent): void {
    const { start, last } = touch;
    if (touch.gesture === "press") {
      if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < SLOP) return;
      touch.gesture = event.timeStamp - start.timeStamp < LONG_PRESS_MS ? "scroll" : "drag";
      if (touch.gesture === "drag") this.#button(LEFT, true);
    }
    touch.last = event;
    if (touch.gesture === "drag") return this.#move(event);
    const notch = (NOTCH[0] * this.#canvas.clientWidth) / this.#canvas.width;
    this.#scroll((last.clientX - event.clientX) / notch, (last.clientY - event.clientY) / notch);
  }

  /** X scrolls by whole notches, so fractions add up until they make one. */
  #scroll(x: number, y: number): void {
    const partial = this.#partialNotches;
    const whole = (axis: "x" | "y", amount: number) => {
      const total = partial[axis] + amount;
      partial[axis] = total % 1;
      return clamp(Math.trunc(total), -MAX_NOTCHES, MAX_NOTCHES);
    };
    const [dx, dy] = [whole("x", x), whole("y", y)];
    if (dx || dy) this.#listener.input({ action: "wheel", dx, dy });
  }

  #move({ clientX, clientY }: MouseEvent): void {
    const box = this.#canvas.getBoundingClientRect();
    const pixel = (fraction: number, length: number) =>
      clamp(Math.floor(fraction * length), 0, length - 1);
    const x = pixel((clientX - box.left) / box.width, this.#canvas.width);
    const y = pixel((clientY - box.top) / box.height, this.#canvas.height);
    this.#listener.input({ action: "move", x, y });
  }

  #button(button: number, down: boolean): void {
    this.#listener.input({ action: "button", button, down });
  }
}
