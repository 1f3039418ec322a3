// Debian's nginx with a page of 100 resources and large files, over HTTP/1.1 in the clear and HTTP/2 with TLS.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Authority } from "./authority.ts";
import { soon } from "./poll.ts";

export const RESOURCES = 100;
/** The server closes a connection that has been idle for this long. */
export const KEEP_ALIVE_MS = 200;
/** The files' sizes in bytes, by name. */
export const FILES = { small: 100e6, large: 1e9 };

const RESOURCE_BYTES = 20_000;
/** How a page names each kind of resource, and what such a file holds around its filler. */
const KINDS = [
  { ending: "js", tag: `<script src="@"></script>`, body: `void "@";` },
  { ending: "css", tag: `<link rel="stylesheet" href="@">`, body: `/* @ */` },
  {
    ending: "svg",
    tag: `<img src="@">`,
    body: `<svg xmlns="http://www.w3.org/2000/svg"><!-- @ --></svg>`,
  },
];

export class HeavySite {
  readonly origins: { plain: string; secure: string };
  readonly #folder = mkdtempSync(join(tmpdir(), "heavy-site-"));
  readonly #nginx: ChildProcess;

  private constructor(address: string) {
    this.origins = { plain: `http://${address}:8080`, secure: `https://${address}:8443` };
    this.#writeContent();
    this.#writeSettings(address);
    const args = ["-p", this.#folder, "-c", "nginx.conf", "-e", "stderr"];
    this.#nginx = spawn("/usr/sbin/nginx", args, { stdio: "inherit" });
  }

  /** Its ports are fixed, so `address` must be in a network namespace of the caller's own. */
  static async start(address: string): Promise<HeavySite> {
    const site = new HeavySite(address);
    await soon("nginx to answer", async () => (await fetch(site.origins.plain)).text());
    return site;
  }

  #write(name: string, content: string): void {
    writeFileSync(join(this.#folder, name), content);
  }

  #writeContent(): void {
    let page = `<!doctype html><title>Heavy</title><link rel="icon" href="data:,">`;
    for (let number = 0; number < RESOURCES; number++) {
      const { ending, tag, body } = KINDS[number % KINDS.length]!;
      const name = `${number}.${ending}`;
      this.#write(name, body.replace("@", randomBytes(RESOURCE_BYTES / 2).toString("hex")));
      page += tag.replace("@", name);
    }
    this.#write("index.html", page);
    for (const [name, bytes] of Object.entries(FILES)) {
      this.#write(name, "");
      truncateSync(join(this.#folder, name), bytes);
    }
  }

  #writeSettings(address: string): void {
    using authority = new Authority("The heavy site");
    const { key, cert } = authority.issue("heavy.test");
    this.#write("site.pem", key + cert);
    const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    this.#write(
      "nginx.conf",
      `daemon off; master_process off; pid nginx.pid; events {}
      http {
        ${scratch.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
        include /etc/nginx/mime.types;
        access_log off;
        sendfile on;
        keepalive_timeout ${KEEP_ALIVE_MS}ms;
        server {
          listen ${address}:8080;
          listen ${address}:8443 ssl http2;
          ssl_certificate site.pem;
          ssl_certificate_key site.pem;
          root .;
          add_header Cache-Control no-store;
        }
      }`,
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#nginx.kill()) await once(this.#nginx, "exit");
    rmSync(this.#folder, { recursive: true });
  }
}
