// Joins the stage's elements to a live view: the keyboard, the mouse, fingers and the zoom.
import type { Copy, Input } from "../protocol.ts";
import { AutoZoom } from "../zoom/auto-zoom.ts";
import { Camera } from "../zoom/camera.ts";
import { readClipboard, writeWhenCopied } from "./clipboard.ts";
import { Fingers } from "./fingers.ts";
import { Keyboard } from "./keyboard.ts";
import { Mouse } from "./mouse.ts";
import type { Outbox } from "./outbox.ts";
import { RemotePointer } from "./pointer.ts";

export interface Elements {
  stage: HTMLElement;
  screen: HTMLElement;
  canvas: HTMLCanvasElement;
  /** The hidden text field that catches keys. */
  field: HTMLTextAreaElement;
}

export interface ControlsListener {
  problem(error: string): void;
  unlatched(): void;
  zoomed(isZoomed: boolean): void;
}

const isTouchDevice = () => matchMedia("(pointer: coarse)").matches;

export class Controls {
  readonly keyboard: Keyboard;
  readonly pointer: RemotePointer;
  readonly #field: HTMLTextAreaElement;
  readonly #outbox: Outbox;
  readonly #listener: ControlsListener;
  #mayType = false;

  constructor(
    { stage, screen, canvas, field }: Elements,
    outbox: Outbox,
    listener: ControlsListener,
    signal: AbortSignal,
  ) {
    this.#field = field;
    this.#outbox = outbox;
    this.#listener = listener;
    const camera = new Camera(stage, screen, listener.zoomed);
    const autoZoom = new AutoZoom(camera);
    this.pointer = new RemotePointer(camera, autoZoom, (input) => outbox.put(input));
    this.keyboard = new Keyboard(
      field,
      { ...listener, input: (input) => this.#type(input), copy: (action) => this.copy(action) },
      signal,
    );
    new Mouse(canvas, this.pointer, (event) => this.#prepareForMouse(event), signal);
    new Fingers(stage, this.pointer, signal);

    field.addEventListener("blur", () => autoZoom.setKeyboardUp(false), { signal });
    field.addEventListener(
      "focus",
      () => autoZoom.setKeyboardUp(isTouchDevice() && field.inputMode === "text"),
      { signal },
    );
    const resizes = new ResizeObserver(() => {
      camera.layOut();
      autoZoom.apply();
    });
    resizes.observe(stage);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  set mayType(mayType: boolean) {
    if (!mayType) this.keyboard.release();
    this.#mayType = mayType;
  }

  /** Takes the keyboard's focus, without opening an on-screen keyboard. */
  focus(): void {
    if (document.activeElement !== this.#field) this.#focusFor(isTouchDevice() ? "none" : "text");
  }

  /** Takes the focus where a keyboard is at hand, unless the person is typing somewhere else. */
  offerFocus(): void {
    const isTyping = document.activeElement?.matches("input, textarea, :read-write");
    if (!isTyping && !isTouchDevice()) this.focus();
  }

  toggleOnScreenKeyboard(): void {
    const isUp = document.activeElement === this.#field && this.#field.inputMode === "text";
    this.#field.blur();
    if (!isUp) this.#focusFor("text");
  }

  /** Must be called during a key press or click. */
  copy(action: Copy): void {
    const copied = this.#outbox.copy(action);
    writeWhenCopied(copied).catch(() => this.#listener.problem("the browser refused to copy"));
  }

  async paste(): Promise<void> {
    const text = await readClipboard();
    if (text) this.keyboard.paste(text);
  }

  #focusFor(inputMode: "none" | "text"): void {
    this.#field.inputMode = inputMode;
    this.#field.focus({ preventScroll: true });
  }

  #type(input: Input): void {
    if (!this.#mayType) return;
    if (input.action !== "release") this.pointer.autoZoom.resume();
    this.#outbox.put(input);
  }

  #prepareForMouse(event: MouseEvent): void {
    if (event.type === "pointerdown") this.focus();
    this.keyboard.match(event);
  }
}
