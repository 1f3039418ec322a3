import type { Connection } from "./connection.js";
import { type AgoraEvent, type EventOptions, followEvents, type Gap } from "./events.js";
import { Files } from "./files.js";
import {
  pathInHome,
  type PlaywrightDownload,
  type PlaywrightLocator,
  setInputFiles,
} from "./playwright.js";
import { address } from "./routes.js";
import type { CallOptions, ToolArguments, ToolName } from "./types.js";

export interface ToolResult {
  /** Short text for a model. */
  text: string;
  /** Something that the caller must know, when `text` is a value that cannot hold it. */
  note: string | undefined;
  /** For many tools, the same facts as JSON. */
  data: unknown;
  image: { mimeType: string; data: Uint8Array } | undefined;
}

/** The arguments may be left out if the tool requires none. */
type ToolCall<Name extends ToolName> =
  Record<string, never> extends ToolArguments[Name]
    ? [args?: ToolArguments[Name], options?: CallOptions]
    : [args: ToolArguments[Name], options?: CallOptions];

/** Connecting waits while a person has control, and the workspace gives up after this long. */
const LONGEST_TAKEOVER_MS = 3_600_000;

/** Playwright's `chromium`. */
export interface PlaywrightChromium<Browser> {
  // This is `launch` because TypeScript cannot infer from the overloads of `connectOverCDP`.
  launch(): Promise<Browser>;
  connectOverCDP(
    url: string,
    options: { headers: Record<string, string>; timeout: number },
  ): Promise<unknown>;
}

/** What one caller can do in one workspace. The caller has tabs and a seat of its own there. */
export abstract class Desktop {
  readonly workspaceId: string;
  readonly files: Files;
  readonly #connection: Connection;
  readonly #path: { id: string };

  /** @internal */
  constructor(connection: Connection, workspace: string) {
    this.#connection = connection;
    this.#path = { id: workspace };
    this.workspaceId = workspace;
    this.files = new Files(connection, workspace);
  }

  /** Calls a tool. A refusal is an `ApiError`. */
  async call<Name extends ToolName>(name: Name, ...call: ToolCall<Name>): Promise<ToolResult> {
    const [args = {}, options] = call;
    const { text, note, data, image } = await this.#connection.json(
      "POST",
      "/v1/workspaces/{id}/tools/{tool}",
      { path: { ...this.#path, tool: name }, body: args as never, signal: options?.signal },
    );
    return {
      text,
      note: note ?? undefined,
      data,
      image: image
        ? { mimeType: image.mime_type, data: Buffer.from(image.data, "base64") }
        : undefined,
    };
  }

  /** The workspace's events, in order and once each, through suspends and broken connections. */
  events(options: EventOptions = {}): AsyncGenerator<AgoraEvent | Gap, void> {
    return followEvents(this.#connection, this.#path.id, options);
  }

  /** Connects Playwright. The signed-in context is the browser's `contexts()[0]`. */
  async connect<Browser>(
    chromium: PlaywrightChromium<Browser>,
    options: CallOptions = {},
  ): Promise<Browser> {
    if (typeof chromium?.connectOverCDP !== "function") {
      throw new TypeError("connect takes Playwright's chromium; give other clients cdpUrl()");
    }
    const url = await this.#readyCdpAddress(options);
    const headers = { authorization: `Bearer ${this.#connection.settings.token()}` };
    return (await chromium.connectOverCDP(url, {
      headers,
      timeout: LONGEST_TAKEOVER_MS,
    })) as Browser;
  }

  /** The address for any CDP client, once the browser is ready for one. It holds the token. */
  async cdpUrl(options: CallOptions = {}): Promise<string> {
    const url = await this.#readyCdpAddress(options);
    return `${url}?token=${encodeURIComponent(this.#connection.settings.token())}`;
  }

  /** In place of Playwright's `saveAs`. It gives the file's path in the workspace, where that stays. */
  async saveDownload(
    download: PlaywrightDownload,
    localPath: string,
    options: CallOptions = {},
  ): Promise<string> {
    const path = await unlessAborted(pathInHome(download), options.signal);
    await this.files.download(path, localPath, options);
    return path;
  }

  /** Playwright's `setInputFiles`, for local files of up to 4 GiB each. It gives their paths in the workspace. */
  setInputFiles(
    input: PlaywrightLocator,
    localPaths: string | readonly string[],
    options: CallOptions = {},
  ): Promise<string[]> {
    return setInputFiles(this.files, input, [localPaths].flat(), options);
  }

  /**
   * CDP clients give up sooner than a wake may take, and lose the reason for a refusal. Asking for the
   * version first waits out the one and reports the other.
   */
  async #readyCdpAddress({ signal }: CallOptions): Promise<string> {
    const path = this.#path;
    await this.#connection.json("GET", "/v1/workspaces/{id}/cdp/json/version", { path, signal });
    const base = this.#connection.settings.url.replace(/^http/, "ws");
    return base + address("/v1/workspaces/{id}/cdp", { path });
  }
}

/** Playwright's waits take no signal, so an abort leaves them behind. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
    signal?.throwIfAborted();
  });
}
