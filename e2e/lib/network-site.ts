// A server that notices everything which reaches it, for tests of what a workspace may reach.
import { createHash } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";

/** RFC 6455 has a server hash the client's key with this. */
const WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

export class NetworkSite {
  /** How many TCP connections and UDP datagrams have arrived. */
  contacts = 0;
  /** The path of each request so far. */
  readonly requests: string[] = [];
  /** The WebSockets and the endless replies that are still open. */
  readonly streams = new Set<Socket>();
  readonly #name: string;
  readonly #http = createServer((request, response) => this.#answer(request, response));
  readonly #udp = createSocket("udp4");

  private constructor(name: string) {
    this.#name = name;
  }

  /** Its pages say "This is `name`". It listens on the same port for TCP and UDP. */
  static async start(name: string, address: string, port = 0): Promise<NetworkSite> {
    const site = new NetworkSite(name);
    site.#http.on("connection", () => site.contacts++);
    site.#http.on("upgrade", (request, socket) => site.#accept(request, socket as Socket));
    site.#udp.on("message", () => site.contacts++);
    await once(site.#http.listen(port, address), "listening");
    await once(site.#udp.bind(site.port, address), "listening");
    return site;
  }

  get port(): number {
    return (this.#http.address() as AddressInfo).port;
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://site");
    this.requests.push(pathname);
    response.setHeader("access-control-allow-origin", "*");
    response.setHeader("cache-control", "no-store");
    response.setHeader("content-type", "text/html");
    if (pathname === "/redirect") {
      response.writeHead(302, { location: searchParams.get("to") ?? "/" }).end();
    } else if (pathname === "/endless") {
      this.#keep(request.socket);
      response.write("The start");
    } else {
      response.end(`<!doctype html><p>This is ${this.#name}</p>${searchParams.get("html") ?? ""}`);
    }
  }

  #accept(request: IncomingMessage, socket: Socket): void {
    const key = `${request.headers["sec-websocket-key"]}${WEBSOCKET_SALT}`;
    const accept = createHash("sha1").update(key).digest("base64");
    this.requests.push(request.url ?? "");
    this.#keep(socket);
    socket.resume().on("end", () => socket.destroy());
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
  }

  #keep(socket: Socket): void {
    this.streams.add(socket);
    socket.on("error", () => {}).on("close", () => this.streams.delete(socket));
  }

  [Symbol.dispose](): void {
    for (const socket of this.streams) socket.destroy();
    this.#http.close().closeAllConnections();
    this.#udp.close();
  }
}

/** Scripts with which a page tries to reach `host`. Each resolves to "reached" or "failed". */
export function waysOfAPage(host: string): Record<string, string> {
  const fetching = (path: string) =>
    `fetch("http://${host}/${path}").then(() => "reached", () => "failed")`;
  const script = (code: string) => `URL.createObjectURL(new Blob([${JSON.stringify(code)}]))`;
  return {
    fetch: fetching("fetch"),
    WebSocket: `new Promise((resolve) => Object.assign(window.socket = new WebSocket("ws://${host}/socket"),
      { onopen: () => resolve("reached"), onerror: () => resolve("failed") }))`,
    worker: `new Promise((resolve) => new Worker(${script(`${fetching("worker")}.then(postMessage)`)})
      .onmessage = (event) => resolve(event.data))`,
    "shared worker": `new Promise((resolve) => new SharedWorker(${script(
      `onconnect = ({ ports }) => ${fetching("shared")}.then((outcome) => ports[0].postMessage(outcome))`,
    )}).port.onmessage = (event) => resolve(event.data))`,
  };
}

/** A script with which a page tries STUN, TURN and a peer at `address`, over UDP and TCP, for two seconds. */
export function webRtcTo(address: string, port: number): string {
  const server = `${address}:${port}`;
  return `(async () => {
    const urls = ["stun:${server}", "turn:${server}?transport=udp", "turn:${server}?transport=tcp"];
    const caller = new RTCPeerConnection({ iceServers: [{ urls, username: "u", credential: "p" }] });
    const callee = new RTCPeerConnection();
    caller.createDataChannel("data");
    await caller.setLocalDescription();
    await callee.setRemoteDescription(caller.localDescription);
    await callee.setLocalDescription();
    await caller.setRemoteDescription(callee.localDescription);
    for (const way of ["udp 2 ${address} ${port} typ host", "tcp 1 ${address} ${port} typ host tcptype passive"])
      await caller.addIceCandidate({ candidate: "candidate:1 1 " + way, sdpMLineIndex: 0 });
    await new Promise((resolve) => setTimeout(resolve, 2000));
    caller.close();
    callee.close();
    return "tried";
  })()`;
}
