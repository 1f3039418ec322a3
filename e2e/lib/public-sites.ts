// Sites at `.test` names on the stand-in for the internet, over plain HTTP and over TLS, on the usual ports.
// A test that uses it imports `on-node.ts` first.
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import type { Authority } from "./authority.ts";
import { type Internet, PUBLIC_ADDRESS } from "./internet.ts";

export interface Visit {
  host: string;
  path: string;
  /** The address that the request came from. */
  from: string;
}

export class PublicSites {
  /** The address that each connection so far came from. */
  readonly connections: string[] = [];
  readonly visits: Visit[] = [];
  readonly #internet: Internet;
  readonly #listeners = new Map<string, http.RequestListener>();
  readonly #plain = http.createServer();
  readonly #secure = https.createServer();

  private constructor(internet: Internet) {
    this.#internet = internet;
  }

  static async start(internet: Internet): Promise<PublicSites> {
    const sites = new PublicSites(internet);
    await sites.#listen(sites.#plain, 80);
    await sites.#listen(sites.#secure, 443);
    return sites;
  }

  /** Serves `host`, with a certificate that `authority` has signed. */
  add(host: string, authority: Authority, listener: http.RequestListener): void {
    this.#internet.names.set(host, PUBLIC_ADDRESS);
    this.#secure.addContext(host, authority.issue(host));
    this.#listeners.set(host, listener);
  }

  /** The address of each site, by name. */
  get hosts(): Record<string, string> {
    return Object.fromEntries([...this.#listeners.keys()].map((host) => [host, PUBLIC_ADDRESS]));
  }

  visitsTo(host: string): Visit[] {
    return this.visits.filter((visit) => visit.host === host);
  }

  async #listen(server: http.Server, port: number): Promise<void> {
    server.on("connection", (socket: Socket) => this.connections.push(socket.remoteAddress ?? ""));
    server.on("request", (request, response) => {
      const { hostname: host, pathname: path } = new URL(
        `http://${request.headers.host}${request.url}`,
      );
      this.visits.push({ host, path, from: request.socket.remoteAddress ?? "" });
      // A proxy logs a tunnel only when it closes, and a client would keep its own open.
      response.setHeader("connection", "close");
      const listener = this.#listeners.get(host);
      if (listener) listener(request, response);
      else response.writeHead(404).end();
    });
    await once(server.listen(port, PUBLIC_ADDRESS), "listening");
  }

  [Symbol.dispose](): void {
    for (const server of [this.#plain, this.#secure]) server.close().closeAllConnections();
  }
}

/** Passes each request on to the plain HTTP server at `origin`, as a load balancer that ends TLS does. */
export function forwardingTo(origin: string): http.RequestListener {
  return (request, response) => {
    const headers = { ...request.headers, connection: "close" };
    const options = { method: request.method, headers, agent: false };
    const onward = http.request(origin + request.url, options, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers);
      pipeline(reply, response, () => {});
    });
    request.pipe(onward.on("error", () => response.destroy()));
  };
}
