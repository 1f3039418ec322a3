// Turns a socket's binary messages into pictures. Neither decoder lets work pile up behind a slow device.

export interface Decoder {
  decode(data: ArrayBuffer): void;
  close(): void;
}

/** Decodes one JPEG at a time, and of those that arrive meanwhile, only the newest. */
export class JpegDecoder implements Decoder {
  readonly #show: (picture: ImageBitmap) => void;
  #waiting: ArrayBuffer | undefined;
  #busy = false;
  #closed = false;

  constructor(show: (picture: ImageBitmap) => void) {
    this.#show = show;
  }

  decode(data: ArrayBuffer): void {
    this.#waiting = data;
    if (!this.#busy) void this.#drain();
  }

  close(): void {
    this.#closed = true;
  }

  async #drain(): Promise<void> {
    this.#busy = true;
    while (this.#waiting) {
      const file = new Blob([this.#waiting], { type: "image/jpeg" });
      this.#waiting = undefined;
      const picture = await createImageBitmap(file).catch(() => undefined);
      if (picture && !this.#closed) this.#show(picture);
      picture?.close();
    }
    this.#busy = false;
  }
}

const SEQUENCE_PARAMETERS = 7;
const MAX_QUEUED_FRAMES = 30;
const MAX_ERRORS_IN_A_ROW = 3;
/** Some decoders accept a stream and then show nothing. */
const FIRST_PICTURE_MS = 10_000;

export interface H264Listener {
  show(picture: VideoFrame): void;
  needsKeyframe(): void;
  unusable(): void;
}

/** The codec's name, if the access unit is a keyframe: those, and no others, start with the stream's parameters. */
function keyframeCodec(unit: Uint8Array): string | undefined {
  const [header = 0, ...profile] = unit.subarray(4, 8);
  if ((header & 0x1f) !== SEQUENCE_PARAMETERS) return undefined;
  return `avc1.${profile.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export class H264Decoder implements Decoder {
  /** WebCodecs exists only in a secure context. */
  static readonly available = "VideoDecoder" in globalThis;

  readonly #listener: H264Listener;
  #decoder: VideoDecoder | undefined;
  #frames = 0;
  #errors = 0;
  #patience: ReturnType<typeof setTimeout> | undefined;

  constructor(listener: H264Listener) {
    this.#listener = listener;
  }

  decode(data: ArrayBuffer): void {
    const codec = keyframeCodec(new Uint8Array(data));
    if (codec) this.#configure(codec);
    if (!this.#decoder) return;
    if (this.#decoder.decodeQueueSize > MAX_QUEUED_FRAMES) return this.#skipToKeyframe();
    this.#decoder.decode(
      new EncodedVideoChunk({ type: codec ? "key" : "delta", timestamp: this.#frames++, data }),
    );
  }

  close(): void {
    clearTimeout(this.#patience);
    if (this.#decoder?.state === "configured") this.#decoder.close();
    this.#decoder = undefined;
  }

  #configure(codec: string): void {
    if (!this.#decoder) {
      this.#decoder = new VideoDecoder({
        output: (frame) => this.#output(frame),
        error: () => this.#failed(),
      });
      this.#patience = setTimeout(() => this.#listener.unusable(), FIRST_PICTURE_MS);
    }
    this.#decoder.configure({ codec, optimizeForLatency: true });
  }

  #output(frame: VideoFrame): void {
    clearTimeout(this.#patience);
    this.#errors = 0;
    this.#listener.show(frame);
    frame.close();
  }

  #failed(): void {
    if (++this.#errors < MAX_ERRORS_IN_A_ROW) this.#skipToKeyframe();
    else this.#listener.unusable();
  }

  #skipToKeyframe(): void {
    this.close();
    this.#listener.needsKeyframe();
  }
}
