// On a small screen, keeps what the person types into in sight and large enough to read.
//
// Once the person has zoomed or scrolled, the picture stays as they left it until they next tap or type.
import type { Point } from "../protocol.ts";
import { type Area, type Camera, clamp } from "./camera.ts";

const SMALL_SCREEN = "(pointer: coarse), (width < 36rem), (height < 30rem)";
/** Makes the usual 13-pixel text of a field 16 CSS pixels tall. */
const READABLE_SCALE = 1.25;
/** A field that is flatter than usual has smaller text, so it is enlarged to this height, within reason. */
const READABLE_HEIGHT = 26;
const LARGEST_SCALE = 2;
/** In a field as tall as this, the caret is more likely at the last tap than at the start. */
const EDITOR_HEIGHT = 300;
const MARGIN = 8;

const covers = (outer: Area, inner: Area) =>
  inner.x >= outer.x &&
  inner.y >= outer.y &&
  inner.x + inner.width <= outer.x + outer.width &&
  inner.y + inner.height <= outer.y + outer.height;

export class AutoZoom {
  readonly #camera: Camera;
  #field: Area | undefined;
  #lastTap: Area | undefined;
  #isKeyboardUp = false;
  #isPaused = false;
  /** The picture never moves by itself under a finger or a held button. */
  #press: { isOverdue: boolean } | undefined;

  constructor(camera: Camera) {
    this.#camera = camera;
  }

  setField(field: Area | undefined): void {
    this.#field = field;
    if (field) this.apply();
  }

  setKeyboardUp(isUp: boolean): void {
    this.#isKeyboardUp = isUp;
    if (!isUp) return;
    this.resume();
    this.apply();
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
  }

  pressed(): void {
    this.#press ??= { isOverdue: false };
  }

  lifted(): void {
    const press = this.#press;
    this.#press = undefined;
    if (press?.isOverdue) this.apply();
  }

  tapped(pixel: Point): void {
    this.#lastTap = { ...pixel, width: 0, height: 0 };
    this.resume();
    // No news comes of a tap on the field that already has the focus.
    const isSmall = this.#camera.scale < READABLE_SCALE;
    if (isSmall && this.#field && covers(this.#field, this.#lastTap)) this.apply();
  }

  apply(): void {
    if (this.#press) {
      this.#press.isOverdue = true;
      return;
    }
    const target = this.#target();
    if (!target || this.#isPaused || !matchMedia(SMALL_SCREEN).matches) return;
    const camera = this.#camera;
    const readable = clamp(
      READABLE_HEIGHT / (target.height || Infinity),
      READABLE_SCALE,
      LARGEST_SCALE,
    );
    if (camera.scale >= readable && covers(camera.sight, target)) return;
    const scale = Math.max(camera.scale, readable);
    // What is too large for the stage is shown from its start, where its text begins.
    const middle = (start: number, length: number, seen: number) =>
      start + Math.min(length / 2, (seen * camera.scale) / scale / 2 - MARGIN);
    const x = middle(target.x, target.width, camera.sight.width);
    const y = middle(target.y, target.height, camera.sight.height);
    camera.lookAt({ x, y }, scale);
  }

  /** Only the browser reports its fields. In other apps, the last tap is the best guess. */
  #target(): Area | undefined {
    const field = this.#field;
    const tap = this.#lastTap;
    if (!field) return this.#isKeyboardUp ? tap : undefined;
    return field.height >= EDITOR_HEIGHT && tap && covers(field, tap) ? tap : field;
  }
}
