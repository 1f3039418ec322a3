// Stands where a gateway would before a standalone workspace, so that a test can restart it or stall it.
// It forwards everything but the test's own pages.
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import type { Duplex } from "node:stream";

export class ViewerSite {
  readonly #server = createServer((incoming, reply) => this.#serve(incoming, reply));
  readonly #sockets = new Set<Socket>();
  readonly #tunnels = new Map<Socket, Duplex>();
  readonly #api: URL;
  readonly #pages: Map<string, string>;
  /** The address of each WebSocket handshake so far. */
  readonly handshakes: string[] = [];
  /** The address of each other request to the API so far. */
  readonly requests: string[] = [];
  port = 0;

  constructor(api: string, pages = new Map<string, string>()) {
    this.#api = new URL(api);
    this.#pages = pages;
    this.#server.on("upgrade", (incoming, socket) => this.#tunnel(incoming, socket));
    this.#server.on("connection", (socket) =>
      this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket))),
    );
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  /** After a `stop`, listens on the same port again. */
  async start(): Promise<this> {
    await once(this.#server.listen(this.port, "127.0.0.1"), "listening");
    this.port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  /** Cuts every connection, as a killed gateway does. */
  stop(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Stops passing on what the open WebSockets receive, until the returned function is called. */
  stall(): () => void {
    const tunnels = [...this.#tunnels];
    for (const [upstream, viewer] of tunnels) upstream.unpipe(viewer);
    return () => tunnels.forEach(([upstream, viewer]) => upstream.pipe(viewer));
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  #serve(incoming: IncomingMessage, reply: ServerResponse): void {
    const { url = "", method, headers } = incoming;
    const page = this.#pages.get(url);
    if (page) return void reply.writeHead(200, { "content-type": "text/html" }).end(page);
    if (url.startsWith("/v1/")) this.requests.push(url);
    const forwarded = request(new URL(url, this.#api), { method, headers }, (answer) =>
      answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(forwarded).on("error", () => reply.destroy());
    reply.on("close", () => forwarded.destroy());
  }

  #tunnel({ url = "", headers }: IncomingMessage, viewer: Duplex): void {
    this.handshakes.push(url);
    const upstream = connect({
      host: this.#api.hostname,
      port: Number(this.#api.port),
      noDelay: true,
    });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    this.#tunnels.set(upstream, viewer);
    upstream.on("error", () => viewer.destroy()).on("close", () => this.#tunnels.delete(upstream));
    viewer.on("error", () => upstream.destroy()).on("close", () => upstream.destroy());
    viewer.pipe(upstream).pipe(viewer);
  }
}
