// Stands where the gateway would for a standalone workspace: serves the built viewer, and proxies the API.
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { extname, join } from "node:path";
import type { Duplex } from "node:stream";
import { build, type Rolldown } from "vite";

const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
};

/** The viewer's built files, by path. */
export async function buildViewer(): Promise<Map<string, string | Uint8Array>> {
  const root = join(import.meta.dirname, "../../operator/dashboard");
  const options = { write: false, rolldownOptions: { input: join(root, "view.html") } };
  const { output } = (await build({
    root,
    configFile: false,
    logLevel: "error",
    build: options,
  })) as Rolldown.RolldownOutput;
  return new Map(
    output.map((file) => [`/${file.fileName}`, file.type === "chunk" ? file.code : file.source]),
  );
}

export class ViewerSite {
  readonly #server = createServer((incoming, reply) => this.#serve(incoming, reply));
  readonly #sockets = new Set<Socket>();
  readonly #tunnels = new Map<Socket, Duplex>();
  readonly #api: URL;
  readonly #files: Map<string, string | Uint8Array>;
  /** The address of each WebSocket handshake so far. */
  readonly handshakes: string[] = [];
  /** The address of each other request to the API so far. */
  readonly requests: string[] = [];
  port = 0;

  constructor(api: string, files = new Map<string, string | Uint8Array>()) {
    this.#api = new URL(api);
    this.#files = files;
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
    if (url.startsWith("/v1/")) {
      this.requests.push(url);
      const forwarded = request(new URL(url, this.#api), { method, headers }, (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      incoming.pipe(forwarded).on("error", () => reply.destroy());
      reply.on("close", () => forwarded.destroy());
      return;
    }
    const name = extname(url) ? url : `${url}.html`;
    const file = this.#files.get(name);
    const policy = url === "/view" ? { "content-security-policy": "default-src 'self'" } : {};
    reply
      .writeHead(file ? 200 : 404, {
        "content-type": TYPES[extname(name)] ?? "text/plain",
        ...policy,
      })
      .end(file);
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
