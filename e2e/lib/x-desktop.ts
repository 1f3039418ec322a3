// What the desktop's tests share: a workspace, agents that call its tools, and real X programs to check it with.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { soon } from "./poll.ts";
import { type Caller, type Reply, Standalone } from "./standalone.ts";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface XWindow extends Box {
  id: number;
  title: string;
  pid: number;
  browser: boolean;
}

export interface Output<Data = unknown> {
  text: string;
  data: Data;
  image?: { mime_type: string; data: string };
}

/** One block of xev's log. */
export interface XEvent {
  kind: string;
  /** A button's number or a keysym's name. */
  detail: string;
  root: [number, number];
  state: number;
}

/** The address bar would otherwise ask a search engine for suggestions. */
const OFFLINE_BROWSER = [
  "--browser-arg=--host-resolver-rules=MAP * ~NOTFOUND",
  "--browser-arg=--no-proxy-server",
];
const XEV_BLOCK =
  /^(Button\w+|Key\w+|Motion\w+) event.*root:\((\d+),(\d+)\).*state (\w+)(?:, button (\d+)|.*keysym \w+, (\w+))?/s;

/** Waits until `read` gives `expected`. */
export const becomes = <T>(what: string, read: () => T | Promise<T>, expected: T) =>
  soon(what, async () => {
    assert.deepEqual(await read(), expected);
    return true;
  });

export const box = ({ x, y, width, height }: Box): Box => ({ x, y, width, height });
export const middle = ({ x, y, width, height }: Box) => ({
  x: x + (width >> 1),
  y: y + (height >> 1),
});

/** Runs ImageMagick on a screenshot, and returns what it prints for `format`. */
export async function inspect({ image }: Output, format: string): Promise<string> {
  assert.ok(image);
  const running = promisify(execFile)("convert", ["-", "-depth", "8", "-format", format, "info:"]);
  running.child.stdin?.end(Buffer.from(image.data, "base64"));
  return (await running).stdout;
}

/** Throws a refusal as `code: sentence`. */
function accepted({ status, body }: Reply): any {
  if (status >= 300) throw new Error(`${body.code}: ${body.error}`);
  return body;
}

export class Desk {
  readonly pod: Standalone;
  display = "";
  #agents: Agent[] = [];
  #names = 0;

  private constructor(pod: Standalone) {
    this.pod = pod;
  }

  static async start(...args: string[]): Promise<Desk> {
    const desk = new Desk(await Standalone.start({ args: [...OFFLINE_BROWSER, ...args] }));
    desk.display = (await new Agent(desk, desk.pod.admin).sh("echo $DISPLAY")).trim();
    return desk;
  }

  /** A name that no other file or window has. */
  name(): string {
    return `n${this.#names++}`;
  }

  async act(operation: string, body: object = {}): Promise<void> {
    accepted(await this.pod.admin.api("POST", `W/${operation}`, body));
  }

  file(name: string): Promise<string> {
    return readFile(join(this.pod.home, name), "utf8");
  }

  async events(types: string): Promise<Record<string, unknown>[]> {
    return (await this.pod.admin.must("GET", `/v1/events?workspace=default&since=0&types=${types}`))
      .items;
  }

  async agent(permissions?: string[]): Promise<Agent> {
    const agent = new Agent(this, await this.pod.cursor({ permissions }));
    this.#agents.push(agent);
    return agent;
  }

  /** Runs an X client outside the workspace. */
  async x(command: string, ...args: string[]): Promise<string> {
    const env = { PATH: process.env.PATH, DISPLAY: this.display, LC_ALL: "C.UTF-8" };
    return (await promisify(execFile)(command, args, { env, maxBuffer: 32 << 20 })).stdout;
  }

  /** Ends every agent and app, and restores the default screen. */
  async clear(): Promise<void> {
    await Promise.all(this.#agents.splice(0).map((agent) => agent.end()));
    const janitor = await this.agent();
    const { data } = await janitor.call<{ pid: number }[]>("desktop_apps");
    await Promise.all(data.map(({ pid }) => janitor.call("desktop_apps", { action: "stop", pid })));
    await becomes(
      "the apps' windows to close",
      async () => (await janitor.windows()).filter((window) => !window.browser),
      [],
    );
    await this.act("layout", { layout: "tile" });
    await this.act("resize", { width: 1280, height: 800 });
  }
}

export class Agent {
  readonly desk: Desk;
  readonly #caller: Caller;
  #ended = false;

  constructor(desk: Desk, caller: Caller) {
    this.desk = desk;
    this.#caller = caller;
  }

  async call<Data = unknown>(tool: string, args: object = {}): Promise<Output<Data>> {
    return accepted(await this.#caller.attempt(tool, args));
  }

  async end(): Promise<void> {
    if (!this.#ended)
      await this.desk.pod.admin.must("POST", `/v1/cursors/${this.#caller.id}/cancel`, {});
    this.#ended = true;
  }

  async sh(script: string): Promise<string> {
    return (
      await this.call<{ stdout: string }>("desktop_exec", { command: "sh", args: ["-c", script] })
    ).data.stdout;
  }

  async windows(): Promise<XWindow[]> {
    return (await this.call<XWindow[]>("desktop_windows")).data;
  }

  async box(id: number): Promise<Box> {
    const window = (await this.windows()).find((other) => other.id === id);
    assert.ok(window, `window ${id} is not open`);
    return box(window);
  }

  async launch(command: string, ...args: string[]): Promise<XWindow> {
    const { data, text } = await this.call<{ window: XWindow | null }>("desktop_launch", {
      command,
      args,
      wait_ms: 50_000,
    });
    assert.ok(data.window, text);
    return data.window;
  }

  /** An xterm that writes whatever is typed into it to a file. */
  async terminal(...options: string[]): Promise<XWindow & { typed: () => Promise<string> }> {
    const file = this.desk.name();
    const window = await this.launch(
      "xterm",
      ...options,
      "-e",
      "sh",
      "-c",
      `stty -icanon -echo; exec cat >${file}`,
    );
    await soon("the terminal to read", () => this.desk.file(file));
    return { ...window, typed: () => this.desk.file(file) };
  }

  /** A window that logs its pointer and key events. */
  async xev(): Promise<XWindow & { events: () => Promise<XEvent[]> }> {
    const file = this.desk.name();
    const window = await this.launch("sh", "-c", `exec xev -event mouse -event keyboard >${file}`);
    const parse = (block: string): XEvent[] => {
      const [, kind, x, y, state, button, keysym] = XEV_BLOCK.exec(block.trim()) ?? [];
      return kind
        ? [
            {
              kind,
              detail: button ?? keysym ?? "",
              root: [Number(x), Number(y)],
              state: Number(state),
            },
          ]
        : [];
    };
    return {
      ...window,
      events: async () => (await this.desk.file(file)).split("\n\n").flatMap(parse),
    };
  }
}
