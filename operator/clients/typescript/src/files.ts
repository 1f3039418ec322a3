import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { access, constants, mkdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import {
  type Connection,
  isJson,
  notAgora,
  readAll,
  readJson,
  type Sending,
} from "./connection.js";
import { AgoraError } from "./errors.js";
import { namesIn } from "./routes.js";
import type { CallOptions, Schemas } from "./types.js";

type FileEntry = Schemas["FileEntry"];

export type FileContent = string | Uint8Array | Blob | AsyncIterable<Uint8Array | string>;

export interface WriteOptions extends CallOptions {
  /** Fail with `conflict` rather than replace a file. */
  onlyNew?: boolean | undefined;
}

const HOME = "/v1/workspaces/{id}/files";
const FILE = "/v1/workspaces/{id}/files/{path}";
const LARGEST_READ_BYTES = 1 << 30;

/** What is left of a stream that has been sent once would pass for the whole file. */
const sentStreams = new WeakSet<object>();

/** The files in a workspace's home folder. Paths are relative to it. */
export class Files {
  readonly #connection: Connection;
  readonly #id: string;

  /** @internal */
  constructor(connection: Connection, workspace: string) {
    this.#connection = connection;
    this.#id = workspace;
  }

  /** Every entry of a folder, however many pages they take. */
  async list(folder = "", options: CallOptions = {}): Promise<FileEntry[]> {
    const route = namesIn(folder).length === 0 ? HOME : FILE;
    const entries: FileEntry[] = [];
    let after: string | null | undefined;
    do {
      const reply = await this.#send("GET", route, folder, { query: { after }, ...options });
      if (isFile(reply.header("content-type"))) {
        reply.discard();
        throw new AgoraError(`${JSON.stringify(folder)} is a file, not a folder`);
      }
      const page = await readJson<Schemas["FilePage"]>(reply);
      entries.push(...page.items);
      after = page.next;
    } while (after);
    return entries;
  }

  async stat(path: string, options: CallOptions = {}): Promise<FileEntry> {
    return readJson(await this.#send("GET", FILE, path, { query: { describe: true }, ...options }));
  }

  /** A file's bytes as they arrive. It throws if they are cut short. */
  async *stream(path: string, options: CallOptions = {}): AsyncGenerator<Uint8Array, void> {
    const reply = await this.#send("GET", FILE, path, options);
    if (isJson(reply)) {
      reply.discard();
      throw new AgoraError(`${JSON.stringify(path)} is a folder, not a file`);
    }
    if (!isFile(reply.header("content-type"))) throw notAgora(reply);
    yield* reply.chunks;
  }

  /** A whole file of up to 1 GiB. */
  read(path: string, options: CallOptions = {}): Promise<Uint8Array> {
    return readAll(this.stream(path, options), LARGEST_READ_BYTES);
  }

  async readText(path: string, options: CallOptions = {}): Promise<string> {
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await this.read(path, options));
  }

  /** Streams a file to this machine. A local file is replaced only once all of the new one has arrived. */
  async download(path: string, localPath: string, options: CallOptions = {}): Promise<void> {
    await mkdir(dirname(localPath), { recursive: true });
    const partial = join(dirname(localPath), `.agora-${randomUUID()}.part`);
    const output = createWriteStream(partial);
    const closed = new Promise<void>((resolve) => output.once("close", resolve));
    try {
      await pipeline(this.stream(path, options), output);
      await rename(partial, localPath);
    } finally {
      await closed;
      await rm(partial, { force: true });
    }
  }

  /** Streams a file from this machine. */
  async upload(localPath: string, path: string, options: WriteOptions = {}): Promise<FileEntry> {
    await checkLocalFile(localPath);
    await this.#wake(options);
    return this.#put(path, { content: () => readLocalFile(localPath) }, options);
  }

  /** Makes folders as needed, and replaces a file only once all of the new one has arrived. */
  async write(path: string, content: FileContent, options: WriteOptions = {}): Promise<FileEntry> {
    if (typeof content === "string" || content instanceof Uint8Array) {
      const bytes = typeof content === "string" ? Buffer.from(content) : content;
      return this.#put(path, { content: () => bytes }, options);
    }
    if (content instanceof Blob) {
      await this.#wake(options);
      return this.#put(path, { content: () => content.stream() }, options);
    }
    checkUnread(content);
    // An error before the stream is read would otherwise end the process. Reading it throws that error.
    if (content instanceof Readable) content.on("error", () => {});
    await this.#wake(options);
    const take = () => {
      checkUnread(content);
      sentStreams.add(content);
      return content;
    };
    return this.#put(path, { content: take, once: true }, options);
  }

  /** A small call waits out a wake, and can be repeated, so that a large body is sent only once. */
  async #wake({ signal }: CallOptions): Promise<void> {
    const path = { id: this.#id };
    await this.#connection.json("GET", HOME, { path, query: { limit: 1 }, signal });
  }

  async #put(path: string, body: Sending, { onlyNew, signal }: WriteOptions): Promise<FileEntry> {
    const query = { only_new: onlyNew };
    const contentType = "application/octet-stream";
    return readJson(await this.#send("PUT", FILE, path, { ...body, contentType, query, signal }));
  }

  #send(method: "GET" | "PUT", route: string, path: string, sending: Sending) {
    return this.#connection.send(method, route, { ...sending, path: { id: this.#id, path } });
  }
}

function isFile(contentType: string | undefined): boolean {
  return contentType === "application/octet-stream";
}

/** The file is opened only once the request reads it, so one that is never sent leaves nothing open. */
async function* readLocalFile(path: string): AsyncGenerator<Uint8Array> {
  yield* createReadStream(path, { highWaterMark: 1 << 20 });
}

/** @internal */
export async function checkLocalFile(path: string): Promise<void> {
  // A pipe could not be read again from its start.
  if (!(await stat(path)).isFile()) throw new TypeError(`${path} is not a regular file`);
  await access(path, constants.R_OK);
}

function checkUnread(stream: AsyncIterable<unknown>): void {
  if (typeof stream?.[Symbol.asyncIterator] !== "function") {
    throw new TypeError("a file's content must be a string, a Uint8Array, a Blob or a stream");
  }
  if (stream instanceof Readable && stream.errored) throw stream.errored;
  if (sentStreams.has(stream) || Readable.isDisturbed(stream as Readable)) {
    throw new TypeError("this stream has been read from already; open a new one");
  }
}
