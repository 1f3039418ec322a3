// A person's fingers on the stage.
//
// A tap clicks. A swipe moves a zoomed picture as far as its edge, and from there scrolls the workspace. A long press
// right-clicks, or drags if the finger then moves. Two fingers zoom and move the picture.
import type { Point } from "../protocol.ts";
import { placeOf } from "../zoom/camera.ts";
import { LEFT, NOTCH, type RemotePointer, RIGHT } from "./pointer.ts";

const LONG_PRESS_MS = 500;
/** How far a finger may slip, in CSS pixels, and still be tapping. */
const SLOP = 8;

type Gesture =
  | { kind: "press"; at: Point; since: number }
  | { kind: "swipe" | "drag" }
  /** It sends the workspace nothing, until every finger has been lifted. */
  | { kind: "look" };

const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
const between = (a: Point, b: Point) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
const minus = (a: Point, b: Point) => ({ x: a.x - b.x, y: a.y - b.y });

export class Fingers {
  readonly #pointer: RemotePointer;
  /** Where each finger is. One whose `pointerdown` the page has dropped as a slip is not here, and is ignored. */
  readonly #places = new Map<number, Point>();
  #gesture: Gesture = { kind: "look" };

  constructor(stage: HTMLElement, pointer: RemotePointer, signal: AbortSignal) {
    this.#pointer = pointer;
    stage.addEventListener("pointerdown", (event) => this.#down(event), { signal });
    stage.addEventListener("pointermove", (event) => this.#move(event), { signal });
    stage.addEventListener("pointerup", (event) => this.#up(event), { signal });
    stage.addEventListener("pointercancel", (event) => this.#up(event), { signal });
  }

  #down(event: PointerEvent): void {
    if (event.pointerType !== "touch") return;
    const at = placeOf(event);
    // A finger is never reported as lifted if what it touched has left the page.
    if (event.isPrimary) this.#places.clear();
    this.#places.set(event.pointerId, at);
    this.#endGesture();
    this.#pointer.autoZoom.pressed();
    if (!event.isPrimary || !this.#pointer.isOn || !(event.target instanceof HTMLCanvasElement))
      return;
    this.#gesture = { kind: "press", at, since: event.timeStamp };
    this.#pointer.moveTo(at);
  }

  #move(event: PointerEvent): void {
    const pointer = this.#pointer;
    const from = this.#places.get(event.pointerId);
    const to = placeOf(event);
    if (!from) return;
    if (this.#gesture.kind === "press") {
      if (distance(this.#gesture.at, to) < SLOP) return;
      const isLong = event.timeStamp - this.#gesture.since >= LONG_PRESS_MS;
      this.#gesture = { kind: isLong ? "drag" : "swipe" };
      if (isLong) pointer.button(LEFT, true);
    }
    this.#places.set(event.pointerId, to);
    if (this.#gesture.kind === "drag") return pointer.moveTo(to);

    const other = [...this.#places.values()].find((place) => place !== to);
    if (other) {
      const spread = Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1);
      pointer.zoomBy(spread, between(from, other));
      pointer.panBy(minus(between(from, other), between(to, other)));
      return;
    }
    const rest = pointer.panBy(minus(from, to));
    const notch = NOTCH * pointer.camera.scale;
    if (this.#gesture.kind === "swipe") pointer.scrollBy({ x: rest.x / notch, y: rest.y / notch });
  }

  #up(event: PointerEvent): void {
    if (!this.#places.delete(event.pointerId)) return;
    const pointer = this.#pointer;
    const gesture = this.#gesture;
    if (gesture.kind === "press" && event.type === "pointerup") {
      const button = event.timeStamp - gesture.since < LONG_PRESS_MS ? LEFT : RIGHT;
      pointer.button(button, true);
      pointer.button(button, false);
      pointer.autoZoom.tapped(pointer.camera.pixelAt(gesture.at));
    }
    this.#endGesture();
    if (this.#places.size === 0) pointer.autoZoom.lifted();
  }

  #endGesture(): void {
    if (this.#gesture.kind === "drag") this.#pointer.button(LEFT, false);
    this.#gesture = { kind: "look" };
  }
}
