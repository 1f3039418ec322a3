// A person's mouse, pen and wheel on the canvas.
import { placeOf } from "../zoom/camera.ts";
import { LEFT, NOTCH, type RemotePointer, RIGHT } from "./pointer.ts";

/** X's number for each bit of `MouseEvent.buttons`. */
const BUTTONS = [LEFT, RIGHT, 2, 8, 9];
/** Pixels for each unit of a `WheelEvent.deltaMode`: a pixel, a line, a page. */
const WHEEL_PIXELS = [1, NOTCH / 3, NOTCH] as const;
/** How far the wheel turns, in pixels, to double or halve the picture. */
const DOUBLING = 200;

export class Mouse {
  readonly #canvas: HTMLCanvasElement;
  readonly #pointer: RemotePointer;
  readonly #willAct: (event: MouseEvent) => void;
  #buttons = 0;

  /** `willAct` is called before the input that a button or the wheel causes. */
  constructor(
    canvas: HTMLCanvasElement,
    pointer: RemotePointer,
    willAct: (event: MouseEvent) => void,
    signal: AbortSignal,
  ) {
    this.#canvas = canvas;
    this.#pointer = pointer;
    this.#willAct = willAct;
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const) {
      canvas.addEventListener(type, (event) => this.#handle(event), { signal });
    }
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { signal, passive: false });
    // These would open a menu, move the focus, or go back a page.
    for (const type of ["contextmenu", "mousedown", "mouseup"]) {
      canvas.addEventListener(type, (event) => event.preventDefault(), { signal });
    }
  }

  /**
   * A second button causes no `pointerdown`, so every event is compared with the last. A press that did not begin
   * here, or that the page has dropped as a slip, is not captured and so counts for nothing.
   */
  #handle(event: PointerEvent): void {
    if (event.pointerType === "touch") return;
    const pointer = this.#pointer;
    if (event.type === "pointerdown") this.#canvas.setPointerCapture(event.pointerId);
    const buttons = this.#canvas.hasPointerCapture(event.pointerId) ? event.buttons : 0;
    const changed = buttons ^ this.#buttons;
    this.#buttons = buttons;
    if (changed && pointer.isOn) this.#willAct(event);
    if (buttons && !pointer.isOn) pointer.panBy({ x: -event.movementX, y: -event.movementY });
    if (event.type !== "pointercancel") pointer.moveTo(placeOf(event));
    BUTTONS.forEach((button, bit) => {
      if (changed & (1 << bit)) pointer.button(button, Boolean(buttons & (1 << bit)));
    });
    if (!changed) return;
    if (!buttons) return pointer.autoZoom.lifted();
    pointer.autoZoom.pressed();
    if (pointer.isOn) pointer.autoZoom.tapped(pointer.camera.pixelAt(placeOf(event)));
  }

  #wheel(event: WheelEvent): void {
    const pointer = this.#pointer;
    const unit = WHEEL_PIXELS[event.deltaMode] ?? 1;
    const distance = { x: event.deltaX * unit, y: event.deltaY * unit };
    // This is also how a browser reports a pinch on a touchpad.
    if (event.ctrlKey) {
      event.preventDefault();
      return pointer.zoomBy(2 ** (-distance.y / DOUBLING), placeOf(event));
    }
    const rest = pointer.panBy(distance);
    const hasPanned = Math.hypot(distance.x - rest.x, distance.y - rest.y) >= 1;
    if (hasPanned || pointer.isOn) event.preventDefault();
    if (!pointer.isOn) return;
    this.#willAct(event);
    pointer.moveTo(placeOf(event));
    pointer.scrollBy({ x: rest.x / NOTCH, y: rest.y / NOTCH });
  }
}
