// One attempt at WebRTC. It counts as working only while frames arrive, since a blocked path shows no error.

const GATHERING_MS = 1000;
const FIRST_FRAME_MS = 30_000;
/** The server repeats a still screen every 1.5 s. */
const NEXT_FRAME_MS = 4000;

export interface PeerListener {
  offer(sdp: string): void;
  show(picture: HTMLVideoElement): void;
  failed(): void;
}

/** Turns `turn://user:password@host:port` into the form that browsers take. */
function iceServer(address: string): RTCIceServer {
  const { protocol, host, search, username, password } = new URL(
    address.replace(/^(\w+):\/\//, "x-$1://"),
  );
  const urls = `${protocol.slice("x-".length)}${host}${search}`;
  return username
    ? { urls, username: decodeURIComponent(username), credential: decodeURIComponent(password) }
    : { urls };
}

export class Peer {
  static readonly available =
    "RTCPeerConnection" in globalThis && "requestVideoFrameCallback" in HTMLVideoElement.prototype;

  readonly #listener: PeerListener;
  readonly #video = Object.assign(document.createElement("video"), {
    muted: true,
    playsInline: true,
  });
  #connection: RTCPeerConnection | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  constructor(iceServers: string[], listener: PeerListener) {
    this.#listener = listener;
    this.#expectFrameWithin(FIRST_FRAME_MS);
    this.#offer(iceServers).catch(() => this.#fail());
  }

  accept(sdp: string): void {
    this.#connection?.setRemoteDescription({ type: "answer", sdp }).catch(() => this.#fail());
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#connection?.close();
    this.#video.srcObject = null;
  }

  async #offer(iceServers: string[]): Promise<void> {
    // A video that waits for its first frame keeps its page loading, and on a blocked path no frame ever comes.
    if (document.readyState !== "complete")
      await new Promise((loaded) => addEventListener("load", loaded, { once: true }));
    if (this.#closed) return;
    const connection = new RTCPeerConnection({
      iceServers: iceServers.map(iceServer),
      bundlePolicy: "max-bundle",
    });
    this.#connection = connection;
    const { receiver } = connection.addTransceiver("video", { direction: "recvonly" });
    receiver.jitterBufferTarget = 0;
    this.#video.srcObject = new MediaStream([receiver.track]);
    this.#video.play().catch(() => this.#fail());
    this.#awaitFrame();
    const gathered = new Promise<void>((resolve) => {
      connection.onicecandidate = ({ candidate }) => candidate ?? resolve();
      setTimeout(resolve, GATHERING_MS);
    });
    await connection.setLocalDescription();
    await gathered;
    if (!this.#closed && connection.localDescription)
      this.#listener.offer(connection.localDescription.sdp);
  }

  #awaitFrame(): void {
    this.#video.requestVideoFrameCallback(() => {
      if (this.#closed) return;
      this.#expectFrameWithin(NEXT_FRAME_MS);
      this.#awaitFrame();
      this.#listener.show(this.#video);
    });
  }

  #expectFrameWithin(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#fail(), ms);
  }

  #fail(): void {
    if (this.#closed) return;
    this.close();
    this.#listener.failed();
  }
}
