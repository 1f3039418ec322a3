// What one more agent costs in a shared workspace, beside giving each agent a browser stack of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { interleave, processTree, pssMib, report, timed } from "../lib/bench.ts";
import { Mcp } from "../lib/peers.ts";
import { Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 5);
const AGENTS = 5;

const site = await TestSite.start();
const url = site.page(
  "<h1>Sign in</h1><input aria-label=User><input type=password aria-label=Password><button>Go</button>",
);
const workspace = () =>
  Standalone.start({ args: site.browserArgs.map((flag) => `--browser-arg=${flag}`) });

/** Spawns a child over MCP, connects its client, and opens the page. */
async function join(pod: Standalone, parent: Mcp): Promise<void> {
  const token = /agc_\S+/.exec(await parent.call("cursor_spawn", { permissions: ["browser"] }))![0];
  await using child = await Mcp.agora(pod.url, token);
  await child.call("browser_open", { url });
}

async function firstResult() {
  await using pod = await workspace();
  await using parent = await Mcp.agora(pod.url, (await pod.cursor()).token);
  await parent.call("browser_open", { url });
  await (await Mcp.playwright(site.browserArgs))[Symbol.asyncDispose]();
  return await interleave(ROUNDS, {
    ours: () => timed(() => join(pod, parent)),
    async baseline() {
      const start = performance.now();
      await using peer = await Mcp.playwright(site.browserArgs);
      await peer.call("browser_navigate", { url });
      return performance.now() - start;
    },
  });
}

async function sharedMemory(): Promise<number> {
  await using pod = await workspace();
  await using parent = await Mcp.agora(pod.url, (await pod.cursor()).token);
  for (let agent = 0; agent < AGENTS; agent++) await join(pod, parent);
  return pssMib(processTree(pod.pid));
}

async function separateMemory(): Promise<number> {
  await using stacks = new AsyncDisposableStack();
  const roots = [];
  for (let agent = 0; agent < AGENTS; agent++) {
    const xvfb = spawn("Xvfb", [
      "-displayfd",
      "1",
      "-screen",
      "0",
      "1280x800x24",
      "-nolisten",
      "tcp",
      "-extension",
      "GLX",
    ]);
    stacks.defer(() => void xvfb.kill());
    const display = `:${String((await once(xvfb.stdout, "data"))[0]).trim()}`;
    const peer = stacks.use(await Mcp.playwright(site.browserArgs, display));
    await peer.call("browser_navigate", { url });
    roots.push(xvfb.pid!, peer.pid!);
  }
  return pssMib(roots.flatMap(processTree));
}

async function thousandCursors(): Promise<number> {
  await using pod = await Standalone.start();
  await (await pod.cursor()).tool("cursor_status");
  const before = pssMib([pod.pid]);
  for (let n = 0; n < 1000; n++) {
    await (
      await pod.cursor({ name: `agent ${n}`, goal: "Compare the prices of these flights" })
    ).tool("cursor_report", { text: "Searching" });
  }
  return pssMib([pod.pid]) - before;
}

report("Cursors", [
  {
    name: "Spawn to first page",
    unit: "ms",
    ...(await firstResult()),
    against: "a new Playwright MCP server",
    atMost: 0.2,
  },
  {
    name: "PSS of five agents",
    unit: "MiB",
    ours: await sharedMemory(),
    baseline: await separateMemory(),
    against: "five stacks",
    atMost: 0.25,
  },
  {
    name: "PSS that 1,000 cursors add",
    unit: "MiB",
    ours: await thousandCursors(),
    baseline: 10e6 / 2 ** 20,
    against: "10 MB",
    atMost: 1,
  },
]);
site.stop();
