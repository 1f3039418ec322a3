// A site with sign-in pages of the test's own making, under every host name. It records each body that it is sent.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

const HTML = { "content-type": "text/html; charset=utf-8", "cache-control": "no-store" };
const WORKER = `oninstall = () => skipWaiting();
onactivate = (event) => event.waitUntil(clients.claim());
onfetch = (event) => event.respondWith(fetch(event.request));`;

export interface Post {
  host: string;
  path: string;
  raw: string;
  /** As Node's own parsers read them. */
  fields: Record<string, unknown>;
}

const escapeHtml = (text: string) => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

async function fieldsOf(body: Buffer, type = ""): Promise<Record<string, unknown>> {
  const response = new Response(new Uint8Array(body), { headers: { "content-type": type } });
  if (type.includes("json")) return (await response.json()) as Record<string, unknown>;
  return type.includes("form") ? Object.fromEntries(await response.formData()) : {};
}

export class SignInSite {
  readonly posts: Post[] = [];
  /** What `/private` demands by HTTP authentication, and how often it has been given something else. */
  login = "";
  wrongLogins = 0;
  #pages: string[] = [];
  #server = createServer((request, response) => void this.#answer(request, response));

  static async start(): Promise<SignInSite> {
    const site = new SignInSite();
    await once(site.#server.listen(0, "127.0.0.1"), "listening");
    return site;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** The latest request with a body. */
  get last(): Post {
    return this.posts.at(-1)!;
  }

  page(html: string, origin = "http://shop.test"): string {
    const count = this.#pages.push(`<!doctype html><title>Sign in</title>${html}`);
    return `${origin}/page/${count - 1}`;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { host = "", authorization } = request.headers;
    const { pathname: path, searchParams: query } = new URL(request.url!, "http://shop.test");
    const body = await buffer(request);
    if (body.length > 0) {
      const fields = await fieldsOf(body, request.headers["content-type"]);
      this.posts.push({ host, path, raw: body.toString(), fields });
    }
    const [, route, index] = path.split("/");
    const password = () => String(this.posts.findLast((it) => it.fields.password)?.fields.password);
    switch (route) {
      case "page":
        return response.writeHead(200, HTML).end(this.#pages[Number(index)]);
      // After a bad certificate, Chromium asks for this to see whether it is behind a captive portal.
      case "generate_204":
        return response.writeHead(204).end();
      case "worker.js":
        return response.writeHead(200, { "content-type": "text/javascript" }).end(WORKER);
      case "redirect": {
        const location = query.get("to")!.replace("VALUE", encodeURIComponent(password()));
        return response.writeHead(Number(index), { location }).end();
      }
      // These repeat the latest password, as careless sites do.
      case "wrong": {
        const shown = escapeHtml(password());
        const page = `<title>${shown}</title><p>Not ${shown}<form method=post action=/wrong>
          <input type=password name=password aria-label=Password value="${shown}"><button>Again</button></form>
          <script>console.log(${JSON.stringify(password())})</script>`;
        return response.writeHead(200, { ...HTML, "content-encoding": "gzip" }).end(gzipSync(page));
      }
      case "wrong.json":
        return response
          .writeHead(422, { "content-type": "application/json", "x-given": encodeURI(password()) })
          .end(JSON.stringify({ given: password() }));
      case "private":
        if (authorization === `Basic ${Buffer.from(this.login).toString("base64")}`)
          return response.writeHead(200, HTML).end("Members only");
        if (authorization) this.wrongLogins++;
        return response.writeHead(401, { ...HTML, "www-authenticate": "Basic" }).end("Denied");
      default:
        return response.writeHead(200, { "content-type": "text/html" }).end("Welcome");
    }
  }
}
