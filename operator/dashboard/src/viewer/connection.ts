// A stream's WebSocket, reopened until it is closed on purpose or refused for good.
import {
  CLOSE_TOKEN_EXPIRED,
  STREAM_PROTOCOL,
  type StreamEvent,
  type StreamRequest,
} from "./protocol.ts";

/** Three missed heartbeats. */
const SILENCE_MS = 15_000;
/** The gateway holds the handshake while a workspace wakes. */
const HANDSHAKE_MS = 120_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
const LOSS_BY_CODE: Record<string, Loss["kind"]> = {
  unauthorized: "denied",
  forbidden: "denied",
  not_found: "missing",
  suspended: "asleep",
};

export interface Loss {
  /** The WebSocket's close code, if the server gave one. */
  code?: number;
  reason: string;
  /** No more attempts follow if the credential is `denied` or the workspace is `missing`. */
  kind: "dropped" | "asleep" | "denied" | "missing";
}

export interface Listener {
  event(event: StreamEvent): void;
  picture(data: ArrayBuffer): void;
  lost(loss: Loss): void;
}

export class Connection {
  readonly #address: () => URL;
  readonly #token: string | undefined;
  readonly #listener: Listener;
  #socket: WebSocket | undefined;
  #attempt = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;
  /** When the server was last heard from, by `performance.now()`. */
  heardAt = 0;

  /** `address` is asked again at each attempt. The token travels only in headers, since proxies log addresses. */
  constructor(address: () => URL, token: string | undefined, listener: Listener) {
    this.#address = address;
    this.#token = token;
    this.#listener = listener;
  }

  /** Only this first attempt may wake the workspace: a forgotten tab must not keep doing so. */
  open(wake: boolean): void {
    this.close();
    const url = wake ? this.#address() : this.#quietAddress();
    url.protocol = url.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(
      url,
      this.#token ? [STREAM_PROTOCOL, this.#token] : [],
    ));
    const { signal } = this.#attempt;
    let opened = false;
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => (opened = true), { signal });
    socket.addEventListener("message", ({ data }) => this.#receive(data), { signal });
    socket.addEventListener(
      "close",
      (event) => (opened ? this.#closed(event) : void this.#refused(signal)),
      { signal },
    );
    this.#expectWithin(HANDSHAKE_MS);
  }

  /** Gives false, and sends nothing, while the socket is not open. */
  send(request: StreamRequest): boolean {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(request));
    return true;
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
    this.heardAt = performance.now();
    this.#expectWithin(SILENCE_MS);
    if (typeof data === "string") return this.#listener.event(JSON.parse(data) as StreamEvent);
    this.#failures = 0;
    this.#listener.picture(data);
  }

  #expectWithin(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () => this.#lose({ reason: "the server stopped answering", kind: "dropped" }),
      ms,
    );
  }

  #closed({ code, reason }: CloseEvent): void {
    this.#lose({
      code,
      reason: reason || "the connection dropped",
      kind: code === CLOSE_TOKEN_EXPIRED ? "denied" : "dropped",
    });
  }

  /** A page cannot read a failed handshake, so a plain request asks what is wrong. */
  async #refused(signal: AbortSignal): Promise<void> {
    let loss: Loss = { reason: "the server cannot be reached", kind: "dropped" };
    const headers: HeadersInit = this.#token ? { authorization: `Bearer ${this.#token}` } : {};
    try {
      const reply = await fetch(this.#quietAddress(), {
        headers,
        signal: AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]),
      });
      if (reply.status <= 400) {
        // Success and 400 both mean that the route is there, and that only the handshake failed.
        loss = { reason: "the WebSocket could not be opened", kind: "dropped" };
      } else {
        const { error, code } = await reply.json();
        if (typeof error === "string")
          loss = { reason: error, kind: LOSS_BY_CODE[code] ?? "dropped" };
      }
    } catch {
      // A proxy answered in the server's place, or nothing did.
    }
    if (!signal.aborted) this.#lose(loss);
  }

  #lose(loss: Loss): void {
    this.close();
    if (loss.kind === "dropped" || loss.kind === "asleep") {
      const delay = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
      this.#timer = setTimeout(() => this.open(false), delay * (0.5 + Math.random() / 2));
    }
    this.#listener.lost(loss);
  }
}
