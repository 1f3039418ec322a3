// Stands before a site, and adds a stopwatch to its pages. The measure is the page's own, so it is the same in a
// browser that is driven and in one that nothing is attached to.
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";

/** Reports the time since navigation began, at the first frame after the load event in which `selector` matches. */
const stopwatch = (selector: string) => `<script>
addEventListener("load", function check() {
  requestAnimationFrame(async () => {
    if (!document.querySelector(${JSON.stringify(selector)})) return check();
    const next = await (await fetch("/stopwatch?ms=" + performance.now())).text();
    if (next) location.assign(next);
  });
});
</script>`;

export class TimingProxy {
  readonly #server = createServer((incoming, reply) => this.#serve(incoming, reply));
  readonly #reports = new EventEmitter<{ report: [ms: number, reply: ServerResponse] }>();
  readonly #site: URL;
  readonly #selector: string;

  private constructor(site: string, selector: string) {
    this.#site = new URL(site);
    this.#selector = selector;
    this.#server.on("upgrade", (incoming, socket) => this.#tunnel(incoming, socket));
  }

  /** A page counts as loaded once it has an element that matches `selector`. */
  static async start(site: string, selector: string): Promise<TimingProxy> {
    const proxy = new TimingProxy(site, selector);
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    return proxy;
  }

  /** The site's address, through this proxy. */
  get url(): string {
    const url = new URL(this.#site);
    url.port = String((this.#server.address() as AddressInfo).port);
    return url.href;
  }

  /** The milliseconds that the next page takes to load. That page then goes to `onwards`, if there is one. */
  async nextLoad(onwards = ""): Promise<number> {
    const [ms, reply] = await once(this.#reports, "report", {
      signal: AbortSignal.timeout(120_000),
    });
    reply.end(onwards);
    return ms;
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }

  #serve(incoming: IncomingMessage, reply: ServerResponse): void {
    const url = new URL(incoming.url!, this.#site);
    if (url.pathname === "/stopwatch") {
      this.#reports.emit("report", Number(url.searchParams.get("ms")), reply);
      return;
    }
    const isPage = incoming.headers["sec-fetch-dest"] === "document";
    const headers = isPage
      ? { ...incoming.headers, "accept-encoding": "identity" }
      : incoming.headers;
    const forwarded = request(url, { method: incoming.method, headers }, async (answer) => {
      if (!isPage || answer.statusCode !== 200)
        return answer.pipe(reply.writeHead(answer.statusCode!, answer.headers));
      const { "content-length": _length, etag: _etag, ...kept } = answer.headers;
      reply
        .writeHead(200, kept)
        .end((await text(answer)).replace("<head>", `<head>${stopwatch(this.#selector)}`));
    });
    incoming.pipe(forwarded).on("error", () => reply.destroy());
  }

  #tunnel({ url, headers }: IncomingMessage, browser: Duplex): void {
    const site = connect(Number(this.#site.port), this.#site.hostname);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    site.write(`GET ${url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    site.on("error", () => browser.destroy());
    browser.on("error", () => site.destroy());
    browser.pipe(site).pipe(browser);
  }
}
