// Clients of a standalone workspace's CDP endpoint: the real ones, and a bare one that records all that it is sent.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import type { Duplex } from "node:stream";
import { chromium } from "playwright-core";
import { connect } from "puppeteer-core";
import { soon } from "./poll.ts";
import type { Caller, Standalone } from "./standalone.ts";

export const scripter = (pod: Standalone, name: string, more = ["browser"]) =>
  pod.cursor({ name, permissions: ["cdp", ...more] });

export const cdpUrl = ({ pod, token }: Caller) =>
  `${pod.url.replace("http", "ws")}/v1/workspaces/default/cdp?token=${token}`;

export async function playwright(cursor: Caller) {
  const browser = await chromium.connectOverCDP(cdpUrl(cursor));
  const context = browser.contexts()[0]!;
  context.setDefaultTimeout(20_000);
  return { browser, context, [Symbol.asyncDispose]: () => browser.close() };
}

export const puppeteer = (cursor: Caller) => connect({ browserWSEndpoint: cdpUrl(cursor) });

export class BareClient {
  /** Every message, as it came. */
  readonly heard: string[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;
  readonly socket: WebSocket;
  #lastId = 0;
  #waiting = new Map<number, (reply: any) => void>();

  private constructor(cursor: Caller) {
    this.socket = new WebSocket(cdpUrl(cursor));
    this.socket.onmessage = ({ data }) => {
      this.heard.push(data);
      const message = JSON.parse(data);
      this.#waiting.get(message.id)?.(message);
    };
    this.closed = once(this.socket, "close").then(([{ code, reason }]) => ({ code, reason }));
  }

  static async open(cursor: Caller): Promise<BareClient> {
    const client = new BareClient(cursor);
    await once(client.socket, "open");
    return client;
  }

  /** The whole reply. */
  attempt(method: string, params: object = {}, sessionId?: string): Promise<any> {
    const id = ++this.#lastId;
    this.socket.send(JSON.stringify({ id, method, params, sessionId }));
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  async send(method: string, params: object = {}, sessionId?: string): Promise<any> {
    const { result, error } = await this.attempt(method, params, sessionId);
    assert.ok(result, `${method}: ${error?.message}`);
    return result;
  }

  async refusal(method: string, params: object = {}, sessionId?: string): Promise<string> {
    const { error } = await this.attempt(method, params, sessionId);
    assert.ok(error, `${method} ${JSON.stringify(params)} was allowed`);
    return error.message;
  }

  /** Opens a tab, and waits until it has loaded. */
  async page(url: string, browserContextId?: string) {
    const { targetId } = await this.send("Target.createTarget", { url, browserContextId });
    const { sessionId } = await this.send("Target.attachToTarget", { targetId, flatten: true });
    const evaluate = async (expression: string) => {
      const params = { expression, returnByValue: true, awaitPromise: true, userGesture: true };
      return (await this.send("Runtime.evaluate", params, sessionId)).result.value;
    };
    const loaded = `location.href === ${JSON.stringify(url)} && document.readyState === "complete"`;
    await soon(`${url} to load`, () => evaluate(loaded));
    return { targetId, sessionId, evaluate };
  }

  events(method: string): any[] {
    const messages = this.heard.map((text) => JSON.parse(text));
    return messages.filter((message) => message.method === method).map(({ params }) => params);
  }

  [Symbol.dispose](): void {
    this.socket.close();
  }
}

/** The upgraded TCP connection, for a client that breaks the rules. */
export async function rawSocket(cursor: Caller): Promise<Duplex> {
  const headers = {
    connection: "upgrade",
    upgrade: "websocket",
    "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "sec-websocket-version": "13",
  };
  const upgrading = request(cdpUrl(cursor).replace("ws", "http"), { headers }).end();
  const [, socket] = await once(upgrading, "upgrade");
  return socket.on("error", () => {});
}

/** A frame whose mask changes nothing. Its first byte is `kind`, and it claims to have `length` bytes. */
export function frame(text: string, kind = 0x81, length = Buffer.byteLength(text)): Buffer {
  const header = Buffer.alloc(14);
  header.set([kind, 0xff]);
  header.writeBigUInt64BE(BigInt(length), 2);
  return Buffer.concat([header, Buffer.from(text)]);
}
