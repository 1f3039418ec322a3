// A site with a login, a download and file inputs. It records each file that its pages send.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export const INVOICE = "%PDF-1.4 order 1042";

export const digest = (bytes: string | Uint8Array) =>
  createHash("sha256").update(bytes).digest("hex");

const SENDER = `<script>
  async function send(input) {
    for (const file of input.files) {
      await fetch("/sent?" + new URLSearchParams({ name: file.name }), { method: "POST", body: file });
    }
  }
</script>`;

export class AttachmentSite {
  url = "";
  /** The name and digest of each file, in the order of arrival. */
  readonly received: [string, string][] = [];
  readonly #server = createServer((request, response) => this.#serve(request, response));

  static async start(): Promise<AttachmentSite> {
    const site = new AttachmentSite();
    await once(site.#server.listen(0, "127.0.0.1"), "listening");
    site.url = `http://127.0.0.1:${(site.#server.address() as AddressInfo).port}`;
    return site;
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url!, this.url);
    const page = (body: string) =>
      void response.writeHead(200, { "content-type": "text/html" }).end(SENDER + body);
    switch (pathname) {
      case "/sign-in":
        response.writeHead(303, { "set-cookie": "user=demo", location: "/" }).end();
        return;
      case "/invoice":
        response.writeHead(200, { "content-disposition": 'attachment; filename="No #1 50%.bin"' });
        response.end(INVOICE);
        return;
      case "/sent": {
        const hash = createHash("sha256");
        request.on("data", (chunk) => hash.update(chunk));
        request.on("end", () => {
          this.received.push([searchParams.get("name")!, hash.digest("hex")]);
          response.end();
        });
        return;
      }
      case "/inputs":
        // `localhost` is another site than 127.0.0.1, so Chromium gives its frame another process.
        return page(`<label>Pick <input id="hidden" type="file" hidden onchange="send(this)"></label>
          <input id="many" type="file" multiple onchange="send(this)"><input id="text">
          <div><template shadowrootmode="open"><input id="shadow" type="file" onchange="send(this)"></template></div>
          <iframe id="near" src="/"></iframe>
          <iframe id="far" src="${this.url.replace("127.0.0.1", "localhost")}/nested"></iframe>`);
      case "/nested":
        return page(`<input type="file" onchange="send(this)"><iframe src="/"></iframe>`);
      default:
        return page(`<title>Shop</title>
          <h1>${request.headers.cookie?.includes("user=demo") ? "Signed in as demo" : "Sign in"}</h1>
          <a href="/invoice">Invoice</a> <label>Attachment <input type="file" onchange="send(this)"></label>`);
    }
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }
}
