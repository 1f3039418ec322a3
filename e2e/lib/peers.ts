// Other people's pages and tools that tests and benchmarks use. They are installed into the cache on
// first use, and never committed.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";

const MINIWOB = "miniwob==1.1.0";
const PEERS = ["@playwright/mcp@0.0.86", "agent-browser@0.41.2"];
export const CHROMIUM = "/usr/bin/chromium";
export const CACHE = process.env.AGORA_CACHE ?? join(homedir(), ".cache/agora");

export const run = async (program: string, args: string[], env = process.env) =>
  (await promisify(execFile)(program, args, { env, maxBuffer: 64 << 20 })).stdout;

/** A folder in the cache. It appears only once `install` has filled it. */
export async function cached(
  name: string,
  install: (folder: string) => Promise<unknown>,
): Promise<string> {
  const folder = join(CACHE, "outside", name.replace(/[^\w.]+/g, "-"));
  if (!existsSync(folder)) {
    console.error(`installing ${name} into ${folder}`);
    await mkdir(dirname(folder), { recursive: true });
    const partial = await mkdtemp(`${folder}.`);
    try {
      await install(partial);
      await rename(partial, folder);
    } catch (error) {
      await rm(partial, { recursive: true, force: true });
      // Another test file may have installed the same thing meanwhile.
      if (!existsSync(folder)) throw error;
    }
  }
  return folder;
}

/** The folder of MiniWoB++'s pages. */
export async function miniwobPages(): Promise<string> {
  const install = (folder: string) =>
    run("python3", ["-m", "pip", "install", "--no-deps", "--target", folder, MINIWOB]);
  return join(await cached(MINIWOB, install), "miniwob/html");
}

/** The folders of Python's and Rust's documentation, which have very large pages. */
export async function documentation(): Promise<{ python: string; rust: string }> {
  const folders = {
    python: "/usr/share/doc/python3.11/html",
    rust: dirname((await run("rustup", ["doc", "--path"])).trim()),
  };
  assert.ok(
    existsSync(folders.python),
    "Python's documentation is missing: apt-get install python3.11-doc",
  );
  assert.ok(
    existsSync(folders.rust),
    "Rust's documentation is missing: rustup component add rust-docs",
  );
  return folders;
}

export const installPeers = () =>
  cached(PEERS.join(), (folder) =>
    run("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", ...PEERS]),
  );

/** The official MCP client, connected to a server. */
export class Mcp {
  readonly client = new Client({ name: "agora-bench", version: "1" });
  /** The server's process, if this started it. */
  pid: number | undefined;
  #scratch: string | undefined;

  static async #connect(transport: Transport): Promise<Mcp> {
    const mcp = new Mcp();
    await mcp.client.connect(transport);
    return mcp;
  }

  static agora(url: string, token: string): Promise<Mcp> {
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    return Mcp.#connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }));
  }

  /** Playwright MCP with its defaults, on Debian's Chromium: headless, or in a window on `display`. */
  static async playwright(browserArgs: string[], display?: string): Promise<Mcp> {
    const cwd = await mkdtemp(join(tmpdir(), "playwright-mcp-"));
    await writeFile(
      join(cwd, "config.json"),
      JSON.stringify({ browser: { launchOptions: { args: browserArgs } } }),
    );
    const flags = [
      ...(display ? [] : ["--headless"]),
      "--isolated",
      "--no-sandbox",
      "--executable-path",
      CHROMIUM,
      "--config",
      "config.json",
    ];
    return Mcp.#startPlaywright(flags, cwd, display ? { DISPLAY: display } : {});
  }

  /** Playwright MCP with its defaults, on the browser at a CDP address. */
  static async playwrightOver(address: string): Promise<Mcp> {
    const cwd = await mkdtemp(join(tmpdir(), "playwright-mcp-"));
    return Mcp.#startPlaywright(["--cdp-endpoint", address], cwd, {});
  }

  static async #startPlaywright(
    flags: string[],
    cwd: string,
    env: Record<string, string>,
  ): Promise<Mcp> {
    const cli = join(await installPeers(), "node_modules/@playwright/mcp/cli.js");
    const transport = new StdioClientTransport({
      command: process.execPath,
      args: [cli, ...flags],
      cwd,
      env,
    });
    const mcp = await Mcp.#connect(transport);
    mcp.pid = transport.pid!;
    mcp.#scratch = cwd;
    return mcp;
  }

  /** The text of a call that must succeed. */
  async call(name: string, input: object = {}): Promise<string> {
    const { content, isError } = await this.client.callTool({ name, arguments: { ...input } });
    const text = (content as { text?: string }[]).map((part) => part.text ?? "").join("\n");
    assert.ok(!isError, `${name} failed: ${text.slice(0, 500)}`);
    return text;
  }

  async toolListBytes(): Promise<number> {
    const { tools } = await this.client.listTools();
    return Buffer.byteLength(JSON.stringify(tools));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.client.close();
    if (this.#scratch) await rm(this.#scratch, { recursive: true, force: true });
  }
}

/** agent-browser's native command, with its daemon and Debian's Chromium. */
export async function agentBrowser(browserArgs: string[]) {
  const binary = join(
    await installPeers(),
    `node_modules/agent-browser/bin/agent-browser-linux-${process.arch}`,
  );
  const home = await mkdtemp(join(tmpdir(), "agent-browser-"));
  await run("chmod", ["+x", binary]);
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    DO_NOT_TRACK: "1",
    AGENT_BROWSER_EXECUTABLE_PATH: CHROMIUM,
    AGENT_BROWSER_ARGS: ["--no-sandbox", ...browserArgs].join("\n"),
  };
  return {
    call: (...args: string[]) => run(binary, args, env),
    async [Symbol.asyncDispose]() {
      await run(binary, ["close"], env);
      await rm(home, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
