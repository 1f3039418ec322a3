// Calls to Agora as one caller: its token, the reading of replies, and the rule for repeating a call.
import { setTimeout } from "node:timers/promises";
import { AgoraError, ApiError, hasCode, ProxyError } from "./errors.js";
import { type Body, exchange, type Reply } from "./exchange.js";
import {
  address,
  type Input,
  type Method,
  type Output,
  type Places,
  type Route,
} from "./routes.js";
import type { Settings } from "./settings.js";
import type { CallOptions, Schemas } from "./types.js";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 60_000;
const LARGEST_JSON_BYTES = 256 << 20;

export interface Sending extends Places, CallOptions {
  /** It is called for each attempt, and must give the whole body each time. */
  content?: () => Body;
  contentType?: string;
  /** Set for a body that can be read only once. */
  once?: boolean;
}

export class Connection {
  /** Being private to the class keeps the token out of `console.log` and `JSON.stringify`. */
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  get settings(): Settings {
    return this.#settings;
  }

  with(changes: Partial<Settings>): Connection {
    return new Connection({ ...this.#settings, ...changes });
  }

  /** Sends JSON and gets JSON. */
  async json<M extends Method, R extends Route<M>>(
    method: M,
    route: R,
    input: Input<M, R>,
  ): Promise<Output<M, R>> {
    const { body, ...sending } = input as Places & CallOptions & { body?: unknown };
    const json = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const content = json && { content: () => json, contentType: "application/json" };
    return readJson(await this.send(method, route, { ...sending, ...content }));
  }

  /** Gives a successful reply. Only `not_executed` proves that nothing was done, so only it is repeated. */
  async send(method: Method, route: string, sending: Sending): Promise<Reply> {
    const retries = sending.once ? 0 : this.#settings.retries;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#attempt(method, route, sending);
      } catch (error) {
        if (!hasCode(error, "not_executed") || attempt >= retries) throw error;
        const wait = error.retryAfterMs ?? backoff(attempt);
        if (wait > LONGEST_PAUSE_MS) throw error;
        await pause(wait, sending.signal);
      }
    }
  }

  async #attempt(method: Method, route: string, sending: Sending): Promise<Reply> {
    const { url, timeoutMs } = this.#settings;
    const token = this.#settings.token();
    const reply = await exchange({
      method,
      url: new URL(url + address(route, sending)),
      headers: {
        authorization: `Bearer ${token}`,
        ...(sending.contentType && { "content-type": sending.contentType }),
      },
      body: sending.content?.(),
      timeoutMs,
      signal: sending.signal,
    });
    if (reply.status >= 200 && reply.status < 300) return reply;

    const body = await readJson<Partial<Schemas["Error"]>>(reply);
    if (typeof body.error !== "string" || typeof body.code !== "string") throw notAgora(reply);
    const error = { ...body, code: body.code, error: body.error.replaceAll(token, "[token]") };
    throw new ApiError(error, reply.status, retryAfterMs(reply.header("retry-after")));
  }
}

export function isJson(reply: Reply): boolean {
  return reply.header("content-type")?.startsWith("application/json") ?? false;
}

/** Hangs up, and names whoever answered. Its page is left out, since it may echo the request's headers. */
export function notAgora(reply: Reply): ProxyError {
  reply.discard();
  return new ProxyError(reply.status, reply.header("server"));
}

/** Each of Agora's JSON replies is an object. */
export async function readJson<T>(reply: Reply): Promise<T> {
  if (!isJson(reply)) throw notAgora(reply);
  const text = new TextDecoder().decode(await readAll(reply.chunks, LARGEST_JSON_BYTES));
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw notAgora(reply);
  }
  if (typeof value !== "object" || value === null) throw notAgora(reply);
  return value as T;
}

export async function readAll(
  chunks: AsyncIterable<Uint8Array>,
  most: number,
): Promise<Uint8Array> {
  const parts = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > most) throw new AgoraError(`the reply is over ${most >> 20} MiB, too large to hold`);
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}

/** The header is a number of seconds or a date. */
function retryAfterMs(header: string | undefined): number | undefined {
  if (header === undefined) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

/** It doubles up to 8 s, and varies so that callers who were refused together do not return together. */
export function backoff(attempt: number): number {
  return FIRST_PAUSE_MS * 2 ** Math.min(attempt, 4) * (1 - Math.random() / 4);
}

/** An abort rejects with the signal's own reason, as it does during a request. */
export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
