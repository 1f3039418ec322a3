// The whole web, as the browser under test sees it: every host name leads to this server on loopback.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { setTimeout } from "node:timers/promises";

const PAGES = join(import.meta.dirname, "../pages");
const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".pdf": "application/pdf",
  ".svg": "image/svg+xml",
};
const HTML = { "content-type": "text/html; charset=utf-8", "cache-control": "no-store" };

export class TestSite {
  /** The paths asked for so far. */
  readonly requests: string[] = [];
  #server = createServer((request, response) =>
    this.#answer(request, response).catch(() => response.writeHead(404).end()),
  );
  #pages: string[] = [];
  #folders: Record<string, string> = {};

  /** Serves `e2e/pages`, and each of `folders` under its name. */
  static async start(folders: Record<string, string> = {}): Promise<TestSite> {
    const site = new TestSite();
    site.#folders = folders;
    await once(site.#server.listen(0, "127.0.0.1"), "listening");
    return site;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get browserArgs(): string[] {
    return [`--host-resolver-rules=MAP * 127.0.0.1:${this.port}`, "--no-proxy-server"];
  }

  /** Publishes a page and returns its URL. Its scripts can record what happened in `log`. */
  page(html: string, host = "site.test"): string {
    const count = this.#pages.push(
      `<!doctype html><title>Test</title><script>window.log = [];</script>${html}`,
    );
    return `http://${host}/page/${count - 1}`;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://site.test");
    const [, route = "", ...rest] = pathname.split("/");
    this.requests.push(pathname);
    switch (route) {
      case "page":
        return response.writeHead(200, HTML).end(this.#pages[Number(rest[0])]);
      case "slow":
        await setTimeout(Number(searchParams.get("ms") ?? 1500));
        return response.writeHead(200, HTML).end("At last");
      case "never":
        return;
      case "status":
        return response.writeHead(Number(rest[0]), HTML).end(searchParams.get("body") ?? "");
      case "attachment":
        return response
          .writeHead(200, { "content-disposition": "attachment; filename=invoice.txt" })
          .end("Paid");
      case "cookie":
        return response
          .writeHead(200, { ...HTML, "set-cookie": searchParams.getAll("set") })
          .end("Done");
      case "clear":
        return response
          .writeHead(302, {
            "clear-site-data": '"storage"',
            location: searchParams.get("then") ?? "/",
          })
          .end();
      case "whoami":
        return response.writeHead(200, HTML).end(`Cookies: ${request.headers.cookie ?? "none"}`);
      default: {
        const folder = this.#folders[route];
        const body = await readFile(folder ? join(folder, ...rest) : join(PAGES, pathname));
        return response
          .writeHead(200, {
            "content-type": TYPES[extname(pathname)] ?? "application/octet-stream",
          })
          .end(body);
      }
    }
  }
}
