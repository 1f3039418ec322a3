// What the proxy costs a page and a download, beside the last build without one. The server is on the same machine,
// so no network's delay hides any of that cost.
import "../lib/own-network.ts";
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { interleave, procFile, report, type Row } from "../lib/bench.ts";
import { builtAt, LAST_WITHOUT_PROXY } from "../lib/earlier-build.ts";
import { FILES, HeavySite, KEEP_ALIVE_MS, RESOURCES } from "../lib/heavy-site.ts";
import { OWN_ADDRESS } from "../lib/own-network.ts";
import { type Caller, POD_AGENT, Standalone } from "../lib/standalone.ts";

const PAGE_ROUNDS = Number(process.env.ROUNDS ?? 30);
const DOWNLOAD_ROUNDS = Math.min(PAGE_ROUNDS, 5);
/** Two browsers differ by about as much as the target, so each build has several. */
const BROWSERS = 3;
const LOADED = `[
  performance.getEntriesByType("resource").filter((entry) => entry.responseStatus === 200).length,
  performance.getEntriesByType("navigation")[0].loadEventEnd,
].join(" resources in ")`;

await using site = await HeavySite.start(OWN_ADDRESS);
await using pods = new AsyncDisposableStack();

/** Starts several workspaces, and gives a function that names each one's cursor in turn. */
async function startBuild(program: string): Promise<() => Caller> {
  const cursors: Caller[] = [];
  while (cursors.length < BROWSERS) {
    const args = [
      "--allow-browser-arg=ignore-certificate-errors",
      "--browser-arg=--ignore-certificate-errors",
    ];
    const pod = pods.use(await Standalone.start({ program, args }));
    const cursor = await pod.cursor({ permissions: ["browser", "process"] });
    for (const origin of Object.values(site.origins)) await loadPage(cursor, origin);
    cursors.push(cursor);
  }
  let turn = 0;
  return () => cursors[turn++ % BROWSERS]!;
}

/** Milliseconds until the page's load event, with new connections and nothing in the cache. */
async function loadPage(cursor: Caller, origin: string): Promise<number> {
  await cursor.tool("browser_navigate", { url: "about:blank" });
  await setTimeout(KEEP_ALIVE_MS * 1.5);
  await cursor.tool("browser_navigate", { url: origin });
  const reply = await cursor.tool("browser_eval", { expression: LOADED });
  const [, resources, ms] = /(\d+) resources in ([\d.]+)/.exec(reply) ?? [];
  assert.equal(Number(resources), RESOURCES, reply);
  return Number(ms);
}

/** Megabytes a second at which curl saves a file. */
async function download(cursor: Caller, origin: string, name: keyof typeof FILES): Promise<number> {
  const script = `curl --silent --show-error --insecure --output saved \
    --write-out '%{size_download} bytes at %{speed_download}' ${origin}/${name}; rm saved`;
  const reply = await cursor.tool("desktop_exec", { command: "sh", args: ["-c", script] });
  const [, bytes, speed] = /(\d+) bytes at (\d+)/.exec(reply) ?? [];
  assert.equal(Number(bytes), FILES[name], reply);
  return Number(speed) / 1e6;
}

function peakMib(pod: Standalone): number {
  return Number(/VmHWM:\s+(\d+)/.exec(procFile(pod.pid, "status"))![1]) / 1024;
}

const before = await startBuild(join(await builtAt(LAST_WITHOUT_PROXY), "agora-pod-agent"));
const now = await startBuild(POD_AGENT);
const compare = (rounds: number, measure: (cursor: Caller) => Promise<number>) =>
  interleave(rounds, { ours: () => measure(now()), baseline: () => measure(before()) });

const watched = now();
await download(watched, site.origins.plain, "small");
const peakAfterSmall = peakMib(watched.pod);
await download(watched, site.origins.plain, "large");
const peakAfterLarge = peakMib(watched.pod);

const rows: Row[] = [];
const against = "no proxy";
for (const [protocol, origin] of [
  ["HTTPS", site.origins.secure],
  ["plain HTTP", site.origins.plain],
] as const) {
  const page = await compare(PAGE_ROUNDS, (cursor) => loadPage(cursor, origin));
  rows.push({
    name: `Page of ${RESOURCES} resources, ${protocol}`,
    unit: "ms",
    ...page,
    against,
    atMost: 1.05,
  });
  const speed = await compare(DOWNLOAD_ROUNDS, (cursor) => download(cursor, origin, "large"));
  rows.push({
    name: `Download of 1 GB, ${protocol}`,
    unit: "MB/s",
    ...speed,
    against,
    atLeast: 0.8,
  });
}
rows.push({
  name: "The pod-agent's peak memory after 1 GB",
  unit: "MiB",
  ours: peakAfterLarge,
  baseline: peakAfterSmall,
  against: "after 100 MB",
  atMost: 1.05,
});
report("Traffic through the proxy", rows);
