// What a mouse and fingers have in common: they work the workspace's pointer, and move the picture.
import type { Input, Point } from "../protocol.ts";
import type { AutoZoom } from "../zoom/auto-zoom.ts";
import { type Camera, clamp } from "../zoom/camera.ts";

export const LEFT = 1;
export const RIGHT = 3;
/** How many of the picture's pixels one notch of the wheel scrolls. */
export const NOTCH = 100;
const MAX_NOTCHES = 20;

export class RemotePointer {
  /** While it is off, gestures only move the picture. */
  isOn = false;
  readonly camera: Camera;
  readonly autoZoom: AutoZoom;
  readonly #send: (input: Input) => void;
  readonly #partialNotches = { x: 0, y: 0 };

  constructor(camera: Camera, autoZoom: AutoZoom, send: (input: Input) => void) {
    this.camera = camera;
    this.autoZoom = autoZoom;
    this.#send = (input) => this.isOn && send(input);
  }

  moveTo(place: Point): void {
    this.#send({ action: "move", ...this.camera.pixelAt(place) });
  }

  button(button: number, down: boolean): void {
    this.#send({ action: "button", button, down });
  }

  zoomBy(factor: number, place?: Point): void {
    this.autoZoom.pause();
    this.camera.zoomBy(factor, place);
  }

  showWhole(): void {
    this.autoZoom.pause();
    this.camera.showWhole();
  }

  /** Returns what is left over at the picture's edge. */
  panBy(distance: Point): Point {
    this.autoZoom.pause();
    return this.camera.panBy(distance);
  }

  /** X scrolls by whole notches, so fractions add up until they make one. */
  scrollBy(notches: Point): void {
    const partial = this.#partialNotches;
    const whole = (axis: "x" | "y") => {
      const total = partial[axis] + notches[axis];
      partial[axis] = total % 1;
      return clamp(Math.trunc(total), -MAX_NOTCHES, MAX_NOTCHES);
    };
    const dx = whole("x");
    const dy = whole("y");
    if (dx || dy) this.#send({ action: "wheel", dx, dy });
  }
}
