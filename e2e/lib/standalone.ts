// A standalone pod-agent on a free port, with a state folder of its own.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const POD_AGENT = join(process.env.AGORA_BIN_DIR ?? "dist/bin", "agora-pod-agent");

export interface Options {
  /** Default: the pod-agent in AGORA_BIN_DIR. */
  program?: string;
  /** Flags after `standalone`. */
  args?: string[];
  env?: Record<string, string>;
  /** Default: a new folder. Either way, `stop` removes it. */
  stateDir?: string;
}

export interface Reply {
  status: number;
  body: any;
}

/** Someone with a token. */
export class Caller {
  readonly pod: Standalone;
  readonly token: string;
  /** The cursor's id, or "admin". */
  readonly id: string;

  constructor(pod: Standalone, token: string, id: string) {
    this.pod = pod;
    this.token = token;
    this.id = id;
  }

  /** `W` at the start of `path` stands for the workspace. */
  fetch(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { authorization: `Bearer ${this.token}`, ...init.headers };
    return fetch(this.pod.url + path.replace(/^W/, "/v1/workspaces/default"), { ...init, headers });
  }

  async api(method: string, path: string, body?: unknown): Promise<Reply> {
    const response = await this.fetch(path, { method, body: JSON.stringify(body) });
    return { status: response.status, body: await response.json() };
  }

  /** The body of a request that must succeed. */
  async must(method: string, path: string, body?: unknown): Promise<any> {
    const reply = await this.api(method, path, body);
    assert.ok(
      reply.status < 300,
      `${method} ${path} gave ${reply.status}: ${JSON.stringify(reply.body)}`,
    );
    return reply.body;
  }

  /** A tool's reply, whether it succeeds or not. */
  attempt(tool: string, input: object = {}): Promise<Reply> {
    return this.api("POST", `W/tools/${tool}`, input);
  }

  /** The text of a tool call that must succeed. */
  async tool(tool: string, input: object = {}): Promise<string> {
    return (await this.must("POST", `W/tools/${tool}`, input)).text;
  }

  /** The JSON of a tool call that must succeed. */
  async data(tool: string, input: object = {}): Promise<any> {
    return (await this.must("POST", `W/tools/${tool}`, input)).data;
  }

  /** A new cursor: this caller's child, if it is a cursor itself. */
  async cursor(fields: object = {}): Promise<Caller> {
    const { token, id } = await this.must("POST", "/v1/cursors", fields);
    return new Caller(this.pod, token, id);
  }
}

export class Standalone {
  url = "";
  token = "";
  /** What it has written to standard error. */
  log = "";
  readonly stateDir: string;
  readonly #options: Options;
  #child!: ChildProcess;

  private constructor(stateDir: string, options: Options) {
    this.stateDir = stateDir;
    this.#options = options;
  }

  static async start(options: Options = {}): Promise<Standalone> {
    const pod = new Standalone(
      options.stateDir ?? (await mkdtemp(join(tmpdir(), "agora-"))),
      options,
    );
    await pod.#launch("127.0.0.1:0");
    return pod;
  }

  get pid(): number {
    return this.#child.pid!;
  }

  get home(): string {
    return join(this.stateDir, "home");
  }

  get admin(): Caller {
    return new Caller(this, this.token, "admin");
  }

  cursor(fields: object = {}): Promise<Caller> {
    return this.admin.cursor(fields);
  }

  /** Ends it with `signal`, and starts it again at the same address with the same state. */
  async restart(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    await this.end(signal);
    await this.#launch(new URL(this.url).host);
  }

  /** Returns once it and its runner, which shares its output, have gone. */
  async end(signal: NodeJS.Signals): Promise<void> {
    if (this.#child.stderr!.closed) return;
    const closed = once(this.#child, "close");
    this.#child.kill(signal);
    await closed;
  }

  async stop(): Promise<void> {
    await this.end("SIGKILL");
    await rm(this.stateDir, { recursive: true, force: true });
    assert.doesNotMatch(this.log, /panicked/);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #launch(address: string): Promise<void> {
    const args = [
      "standalone",
      "--listen",
      address,
      "--state-dir",
      this.stateDir,
      ...(this.#options.args ?? []),
    ];
    const child = spawn(this.#options.program ?? POD_AGENT, args, {
      env: { ...process.env, ...this.#options.env },
      stdio: "pipe",
    });
    this.#child = child;
    child.stderr.on("data", (chunk) => {
      this.log += chunk;
      if (process.env.AGORA_TEST_LOG) process.stderr.write(chunk);
    });
    const ended = once(child, "close").then(() => []);
    const [line] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
    assert.ok(line, `the pod-agent did not start:\n${this.log}`);
    this.url = line.replace("listening on ", "");
    this.token = (await readFile(join(this.stateDir, "admin.token"), "utf8")).trim();
  }
}
