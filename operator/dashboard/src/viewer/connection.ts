// A stream's WebSocket, reopened until it is closed on purpose or refused for good.
import { CLOSE_TOKEN_EXPIRED, type StreamEvent, type StreamRequest } from "./protocol.ts";

/** Three missed heartbeats. */
const SILENCE_MS = 15_000;
/** The gateway holds the handshake while a workspace wakes. */
const HANDSHAKE_MS = 120_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
const FINAL_STATUSES = [401, 403, 404];

export interface Loss {
  /** The WebSocket's close code, if the server gave one. */
  code?: number;
  reason: string;
  /** Whether no more attempts follow. */
  final: boolean;
}

export interface Listener {
  event(event: StreamEvent): void;
  picture(data: ArrayBuffer): void;
  lost(loss: Loss): void;
}

export class Connection {
  readonly #address: () => URL;
  readonly #listener: Listener;
  #socket: WebSocket | undefined;
  #attempt = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;

  /** `address` is asked again at each attempt. */
  constructor(address: () => URL, listener: Listener) {
    this.#address = address;
    this.#listener = listener;
  }

  /** Only this first attempt may wake the workspace: a forgotten tab must not keep doing so. */
  open(wake: boolean): void {
    this.close();
    const url = wake ? this.#address() : this.#quietAddress();
    url.protocol = url.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(url));
    const { signal } = this.#attempt;
    let opened = false;
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => (opened = true), { signal });
    socket.addEventListener("message", ({ data }) => this.#receive(data), { signal });
    socket.addEventListener("close", (event) => (opened ? this.#closed(event) : void this.#refused(signal)), { signal });
    this.#expectWithin(HANDSHAKE_MS);
  }

  send(request: StreamRequest): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#attempt.abort();
    this.#attempt = new AbortController();
    this.#socket?.close();
  }

  #quietAddress(): URL {
    const url = this.#address();
    url.searchParams.set("wake", "0");
    return url;
  }

  #receive(data: string | ArrayBuffer): void {
    this.#expectWithin(SILENCE_MS);
    if (typeof data === "string") return this.#listener.event(JSON.parse(data) as StreamEvent);
    this.#failures = 0;
    this.#listener.picture(data);
  }

  #expectWithin(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose({ reason: "the server stopped answering", final: false }), ms);
  }

  #closed({ code, reason }: CloseEvent): void {
    this.#lose({ code, reason: reason || "the connection dropped", final: code === CLOSE_TOKEN_EXPIRED });
  }

  /** A page cannot read a failed handshake, so a plain request asks what is wrong. */
  async #refused(signal: AbortSignal): Promise<void> {
    const loss = { reason: "the server cannot be reached", final: false };
    try {
      const reply = await fetch(this.#quietAddress(), { signal: AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]) });
      loss.final = FINAL_STATUSES.includes(reply.status) && reply.headers.get("content-type") === "application/json";
      // Success and 400 both mean that the route is there, and that only the handshake failed.
      loss.reason = reply.status <= 400 ? "the WebSocket could not be opened" : String((await reply.json()).error);
    } catch {
      // A proxy answered in the server's place, or nothing did.
    }
    if (!signal.aborted) this.#lose(loss);
  }

  #lose(loss: Loss): void {
    this.close();
    if (!loss.final) {
      const delay = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
      this.#timer = setTimeout(() => this.open(false), delay * (0.5 + Math.random() / 2));
    }
    this.#listener.lost(loss);
  }
}
