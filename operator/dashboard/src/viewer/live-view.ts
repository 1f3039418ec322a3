// Shows a workspace on a canvas, by the best transport that works. It needs no framework.
//
// Pictures start on the WebSocket, as H.264 if this page can decode it and otherwise as JPEG. WebRTC is tried
// alongside, and takes over only once it delivers a frame, so a blocked network costs the viewer no wait.
import type { Api } from "../api/types.ts";
import { CLIENT_ID } from "./client-id.ts";
import { Connection, type Loss } from "./connection.ts";
import { type Decoder, H264Decoder, JpegDecoder } from "./decoders.ts";
import { Outbox } from "./input/outbox.ts";
import { Peer } from "./peer.ts";
import {
  CLOSE_SERVER_ERROR,
  type Field,
  type Handover,
  type Pointer,
  type Size,
  type StreamEvent,
} from "./protocol.ts";
import { onlyWatches } from "./token.ts";

export const TRANSPORTS = ["webrtc", "websocket", "jpeg"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** An encoder that fails this often without a picture is not just meeting a display restart. */
const MAX_SERVER_ERRORS = 2;
/** A WebRTC connection that worked and then broke is tried once more, after this long. */
const WEBRTC_RETRY_MS = 10_000;
const STATUS_AFTER = {
  dropped: "reconnecting",
  asleep: "asleep",
  denied: "ended",
  missing: "ended",
} as const;

export interface Options {
  workspace: string;
  /** Without one, the page's cookies are the credential. */
  token?: string | undefined;
  /** Asks for 8 frames a second. */
  observe?: boolean | undefined;
  /** The best transport to try. Those after it in `TRANSPORTS` remain as fallbacks. */
  transport?: Transport | undefined;
  /** Whether opening the view starts a suspended workspace. The default is true. */
  wake?: boolean | undefined;
}

export interface State {
  status: "connecting" | "live" | "reconnecting" | "asleep" | "ended";
  /** Why the view is not live. */
  loss?: Loss | undefined;
  /** While the workspace is asleep, whether `reconnect` would wake it. */
  mayWake?: boolean;
  /** What carried the latest picture. */
  transport?: Transport;
  /** The size of the picture on the canvas. */
  size?: Size | undefined;
  /** Whether the server accepts this viewer's input. */
  control: boolean;
  /** The latest that the server has said, which outlives a dropped connection. */
  handover?: Handover | undefined;
  field?: Field | undefined;
  pointers: Pointer[];
  /** Set while the canvas shows the followed cursor's tab in place of the screen. */
  tab?: { pointer: [number, number] | null; unavailable?: string } | undefined;
}

export const INITIAL_STATE: State = { status: "connecting", control: false, pointers: [] };

export interface Listener {
  changed(state: State): void;
  /** A request failed, and the view goes on. */
  problem(error: string): void;
}

export class LiveView {
  /** Where the person's input goes. */
  readonly outbox: Outbox;
  readonly #canvas: HTMLCanvasElement;
  readonly #options: Options;
  readonly #listener: Listener;
  readonly #connection: Connection;
  readonly #lifetime = new AbortController();
  #state = INITIAL_STATE;
  #h264: boolean;
  #serverErrors = 0;
  /** Set from a request to wake the workspace until it answers. One that is still asleep then has refused, as a held one does. */
  #wakeUnanswered = false;
  #screen: Size | undefined;
  #iceServers: string[] = [];
  #followed: string | null = null;
  #decoder: Decoder | undefined;
  #peer: Peer | undefined;
  /** Set while WebRTC carries the screen. */
  #video: HTMLVideoElement | undefined;
  #webRtcRetry: ReturnType<typeof setTimeout> | undefined;

  constructor(canvas: HTMLCanvasElement, options: Options, listener: Listener) {
    this.#canvas = canvas;
    this.#options = options;
    this.#listener = listener;
    this.#h264 = H264Decoder.available && options.transport !== "jpeg";
    this.#connection = new Connection(() => this.#address(), options.token, {
      event: (event) => this.#handle(event),
      picture: (data) => (this.#decoder ??= this.#newDecoder()).decode(data),
      lost: (loss) => this.#lost(loss),
    });
    this.outbox = new Outbox(this.#connection, (error) => listener.problem(error));
    document.addEventListener("visibilitychange", () => this.#matchVisibility(), {
      signal: this.#lifetime.signal,
    });
    this.#wakeUnanswered = options.wake ?? true;
    this.#connection.open(this.#wakeUnanswered);
  }

  /** Connects again now, waking the workspace if need be. */
  reconnect(): void {
    this.#stopPictures();
    this.#update({ status: "connecting", loss: undefined });
    this.#wakeUnanswered = true;
    this.#connection.open(true);
  }

  /** Shows this cursor's tab whenever the screen does not. */
  follow(cursor: string | null): void {
    this.#followed = cursor;
    this.#connection.send({ type: "follow", cursor });
  }

  /** Takes control, and shows this cursor's tab or window. Input that follows lands after that. */
  takeControl(cursor: string | null): void {
    this.#connection.send({ type: "take_control", cursor });
  }

  returnControl(answer: Api["ReturnControl"]): void {
    this.#connection.send({ type: "return_control", ...answer });
  }

  close(): void {
    this.#lifetime.abort();
    this.#connection.close();
    this.#stopPictures();
  }

  #address(): URL {
    const { workspace, observe } = this.#options;
    const url = new URL(
      `/v1/workspaces/${encodeURIComponent(workspace)}/stream/${this.#h264 ? "ws" : "jpeg"}`,
      location.href,
    );
    url.searchParams.set("client", CLIENT_ID);
    if (observe) url.searchParams.set("mode", "observation");
    return url;
  }

  #handle(event: StreamEvent): void {
    switch (event.type) {
      case "hello":
        this.#wakeUnanswered = false;
        this.#iceServers = event.ice_servers;
        this.outbox.interrupt();
        this.#update({ control: event.control, tab: undefined, field: undefined });
        return this.#matchVisibility();
      case "screen":
        this.#screen = { width: event.width, height: event.height };
        return;
      case "pointers":
        return this.#update({ pointers: event.items });
      case "showing_tab":
        return this.#setTab({ pointer: event.pointer });
      case "tab_unavailable":
        this.#closeDecoder();
        this.#erasePicture();
        return this.#update({ status: "live", tab: { pointer: null, unavailable: event.reason } });
      case "handover":
        this.outbox.learnControl(event);
        return this.#update({ handover: event });
      case "field":
        return this.#update({ field: event.field ?? undefined });
      case "showing_screen":
        this.#setTab(undefined);
        // WebRTC would not repeat a still screen for over a second.
        return this.#showVideo();
      case "answer":
        return this.#peer?.accept(event.sdp);
      case "clipboard":
        return this.outbox.answerCopy(event.text);
      case "problem":
        this.outbox.abandonCopies();
        return this.#listener.problem(event.error);
      case "heartbeat":
    }
  }

  /** A hidden page asks for no pictures, so that the workspace encodes none for it. */
  #matchVisibility(): void {
    const visible = !document.hidden;
    if (!visible) this.#stopPictures();
    this.#connection.send({ type: "pictures", enabled: visible });
    this.#connection.send({ type: "follow", cursor: visible ? this.#followed : null });
    if (visible && Peer.available && (this.#options.transport ?? "webrtc") === "webrtc")
      this.#tryWebRtc();
  }

  #tryWebRtc(): void {
    this.#peer ??= new Peer(this.#iceServers, {
      offer: (sdp) => this.#connection.send({ type: "offer", sdp }),
      show: (video) => {
        this.#useWebRtc(video);
        this.#showVideo();
      },
      failed: () => {
        this.#peer = undefined;
        if (this.#video) this.#webRtcRetry = setTimeout(() => this.#tryWebRtc(), WEBRTC_RETRY_MS);
        this.#useWebRtc(undefined);
      },
    });
  }

  #useWebRtc(video: HTMLVideoElement | undefined): void {
    if (video === this.#video) return;
    this.#video = video;
    this.#connection.send({ type: "pictures", enabled: !video });
  }

  #showVideo(): void {
    const video = this.#video;
    if (video)
      this.#showScreen(video, { width: video.videoWidth, height: video.videoHeight }, "webrtc");
  }

  #newDecoder(): Decoder {
    if (this.#state.tab) return new JpegDecoder((picture) => this.#draw(picture, picture, "jpeg"));
    if (!this.#h264)
      return new JpegDecoder((picture) => this.#showScreen(picture, picture, "jpeg"));
    return new H264Decoder({
      show: (frame) =>
        this.#showScreen(
          frame,
          { width: frame.displayWidth, height: frame.displayHeight },
          "websocket",
        ),
      needsKeyframe: () => this.#connection.send({ type: "keyframe" }),
      unusable: () => {
        this.#h264 = false;
        this.#stopPictures();
        this.#connection.open(false);
      },
    });
  }

  #setTab(tab: State["tab"]): void {
    if (!tab !== !this.#state.tab) this.#closeDecoder();
    this.#update({ tab });
  }

  #showScreen(picture: CanvasImageSource, size: Size, transport: Transport): void {
    if (this.#state.tab || Boolean(this.#video) !== (transport === "webrtc")) return;
    // H.264 pads an odd screen by one pixel.
    const crop = (padded: number, real = padded) => (padded - real === 1 ? real : padded);
    this.#draw(
      picture,
      {
        width: crop(size.width, this.#screen?.width),
        height: crop(size.height, this.#screen?.height),
      },
      transport,
    );
  }

  #draw(picture: CanvasImageSource, { width, height }: Size, transport: Transport): void {
    const resized = width !== this.#state.size?.width || height !== this.#state.size.height;
    if (resized) Object.assign(this.#canvas, { width, height });
    this.#canvas.getContext("2d", { alpha: false })?.drawImage(picture, 0, 0);
    this.#serverErrors = 0;
    if (resized || transport !== this.#state.transport || this.#state.status !== "live") {
      this.#update({ status: "live", loss: undefined, transport, size: { width, height } });
    }
  }

  #lost(loss: Loss): void {
    if (loss.code === CLOSE_SERVER_ERROR && ++this.#serverErrors >= MAX_SERVER_ERRORS)
      this.#h264 = false;
    this.#stopPictures();
    this.outbox.lose(loss);
    if (loss.kind === "dropped") {
      // The request to wake may never have arrived.
      this.#wakeUnanswered = false;
    } else {
      this.#erasePicture();
    }
    const { token } = this.#options;
    const mayWake = !this.#wakeUnanswered && !(token && onlyWatches(token));
    this.#update({ status: STATUS_AFTER[loss.kind], loss, mayWake, pointers: [] });
  }

  #erasePicture(): void {
    this.#canvas
      .getContext("2d", { alpha: false })
      ?.clearRect(0, 0, this.#canvas.width, this.#canvas.height);
    this.#update({ size: undefined });
  }

  #stopPictures(): void {
    this.#closeDecoder();
    clearTimeout(this.#webRtcRetry);
    this.#peer?.close();
    this.#peer = undefined;
    this.#video = undefined;
  }

  #closeDecoder(): void {
    this.#decoder?.close();
    this.#decoder = undefined;
  }

  #update(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    this.#listener.changed(this.#state);
  }
}
