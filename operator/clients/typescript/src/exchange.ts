// One HTTP request and its reply. It uses `node:http`, since `fetch` gives up on a reply after five
// minutes, which a large checkpoint or upload may need, and that limit cannot be lifted without a dependency.
import http from "node:http";
import https from "node:https";
import { pipeline } from "node:stream/promises";
import { TransportError } from "./errors.js";

export type Body = Uint8Array | AsyncIterable<Uint8Array | string>;

export interface Request {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: Body | undefined;
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

export interface Reply {
  status: number;
  header(name: string): string | undefined;
  /** It throws if the reply is cut short. */
  chunks: AsyncIterable<Uint8Array>;
  /** Hangs up on a reply that will not be read. */
  discard(): void;
}

export function exchange({ method, url, headers, body, timeoutMs, signal }: Request) {
  return new Promise<Reply>((resolve, reject) => {
    signal?.throwIfAborted();
    const transport = url.protocol === "https:" ? https : http;
    const request = transport.request(url, { method, headers, signal, timeout: timeoutMs });

    let silence: TransportError | undefined;
    request.on("timeout", () => {
      const message = `${url.origin} was silent for ${timeoutMs} ms, so the call may have run`;
      silence = new TransportError(message);
      request.destroy(silence);
    });
    const explain = (error: unknown): unknown =>
      signal?.aborted ? signal.reason : (silence ?? transportError(url, error));
    request.on("error", (error) => reject(explain(error)));

    request.on("response", (response) => {
      async function* chunks() {
        try {
          yield* response;
        } catch (error) {
          throw explain(error);
        } finally {
          // A refusal can arrive while the body is still being sent.
          if (!request.writableEnded) request.destroy();
        }
      }
      resolve({
        status: response.statusCode ?? 0,
        header: (name) => response.headers[name]?.toString(),
        chunks: chunks(),
        discard: () => request.destroy(),
      });
    });

    if (body === undefined || body instanceof Uint8Array) {
      request.end(body);
      return;
    }
    // A source that fails cuts the request off, so Agora never takes a part for the whole.
    async function* source(chunks: AsyncIterable<unknown>) {
      try {
        for await (const chunk of chunks) yield checked(chunk);
      } catch (error) {
        reject(error);
        throw error;
      }
    }
    request.flushHeaders();
    pipeline(source(body), request).catch((error: unknown) => reject(explain(error)));
  });
}

function checked(chunk: unknown): Uint8Array | string {
  if (chunk instanceof Uint8Array || typeof chunk === "string") return chunk;
  throw new TypeError("a stream must give bytes or strings");
}

function transportError(url: URL, cause: unknown): TransportError {
  const { code, message } = cause as NodeJS.ErrnoException;
  // The error itself is left out, since that of a reply which is not HTTP holds the raw bytes.
  return new TransportError(`the connection to ${url.origin} failed: ${message || code}`);
}
