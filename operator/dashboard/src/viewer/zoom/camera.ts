// Which part of the picture is in sight, and how large. It sizes and places the picture on the stage itself, so that
// the next event of a gesture already meets the new layout.
import type { Point, Size } from "../protocol.ts";

export type Area = Point & Size;

/** CSS pixels for each of the picture's. */
const MAX_SCALE = 4;

export const clamp = (value: number, least: number, most: number) =>
  Math.min(Math.max(value, least), most);

/** Where an event happened, in the window. */
export const placeOf = ({ clientX, clientY }: MouseEvent): Point => ({ x: clientX, y: clientY });

export class Camera {
  readonly #stage: HTMLElement;
  readonly #screen: HTMLElement;
  readonly #zoomed: (isZoomed: boolean) => void;
  #picture: Size = { width: 1280, height: 800 };
  /** Nothing while the whole picture is shown, so that it stays whole when the stage is resized. */
  #scale: number | undefined;
  /** The picture's pixel that is in the middle of the stage. */
  #centre: Point = { x: 0, y: 0 };

  constructor(stage: HTMLElement, screen: HTMLElement, zoomed: (isZoomed: boolean) => void) {
    this.#stage = stage;
    this.#screen = screen;
    this.#zoomed = zoomed;
  }

  get scale(): number {
    return Math.max(this.#scale ?? 0, this.#wholeScale());
  }

  /** The part of the picture that the stage has room for. */
  get sight(): Area {
    const width = this.#stage.clientWidth / this.scale;
    const height = this.#stage.clientHeight / this.scale;
    return { x: this.#centre.x - width / 2, y: this.#centre.y - height / 2, width, height };
  }

  setPicture(size: Size): void {
    if (size.width !== this.#picture.width || size.height !== this.#picture.height)
      this.#scale = undefined;
    this.#picture = size;
    this.layOut();
  }

  /** The picture's pixel that is at a place in the window, or else the nearest. */
  pixelAt(place: Point): Point {
    const { x, y } = this.#pointAt(place);
    return {
      x: clamp(Math.floor(x), 0, this.#picture.width - 1),
      y: clamp(Math.floor(y), 0, this.#picture.height - 1),
    };
  }

  showWhole(): void {
    this.#scale = undefined;
    this.layOut();
  }

  lookAt(centre: Point, scale: number): void {
    this.#scale = scale > this.#wholeScale() ? scale : undefined;
    this.#centre = centre;
    this.layOut();
  }

  /** What is at `place` in the window stays there. Without one, the middle does. */
  zoomBy(factor: number, place?: Point): void {
    const fixed = place ? this.#pointAt(place) : this.#centre;
    const scale = clamp(this.scale * factor, this.#wholeScale(), MAX_SCALE);
    const shrink = this.scale / scale;
    const x = fixed.x + (this.#centre.x - fixed.x) * shrink;
    const y = fixed.y + (this.#centre.y - fixed.y) * shrink;
    this.lookAt({ x, y }, scale);
  }

  /** Looks further right and down by CSS pixels, and returns how many of them lay beyond the picture's edge. */
  panBy({ x, y }: Point): Point {
    if (this.#scale === undefined) return { x, y };
    const { scale } = this;
    const wanted = { x: this.#centre.x + x / scale, y: this.#centre.y + y / scale };
    this.lookAt(wanted, scale);
    return { x: (wanted.x - this.#centre.x) * scale, y: (wanted.y - this.#centre.y) * scale };
  }

  layOut(): void {
    const { scale, sight } = this;
    if (scale === 0) return;
    const { width, height } = this.#picture;
    const within = (centre: number, seen: number, length: number) =>
      seen >= length ? length / 2 : clamp(centre, seen / 2, length - seen / 2);
    this.#centre = {
      x: within(this.#centre.x, sight.width, width),
      y: within(this.#centre.y, sight.height, height),
    };
    // A picture that starts between two pixels would be blurred.
    Object.assign(this.#screen.style, {
      left: `${Math.round(-this.sight.x * scale)}px`,
      top: `${Math.round(-this.sight.y * scale)}px`,
      width: `${width * scale}px`,
      height: `${height * scale}px`,
    });
    this.#zoomed(scale > this.#wholeScale());
  }

  /** As large as fits, but never enlarged, which would blur text. */
  #wholeScale(): number {
    const { clientWidth, clientHeight } = this.#stage;
    return Math.min(clientWidth / this.#picture.width, clientHeight / this.#picture.height, 1);
  }

  #pointAt({ x, y }: Point): Point {
    const box = this.#screen.getBoundingClientRect();
    return {
      x: ((x - box.left) / box.width) * this.#picture.width,
      y: ((y - box.top) / box.height) * this.#picture.height,
    };
  }
}
