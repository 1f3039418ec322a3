// What the programs' namespace and the proxy add to a wake, beside the last build without them.
// One controller starts every pod, so the two builds are installed in turn, and each wakes the same workspace.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { median, report, timed } from "../lib/bench.ts";
import { changeChart } from "../lib/chart.ts";
import { run } from "../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../lib/desk.ts";
import { builtAt, LAST_WITHOUT_PROXY } from "../lib/earlier-build.ts";

const WAKES_IN_A_TURN = Number(process.env.ROUNDS ?? 8);

async function deploy(binaries: string): Promise<{ images: object; wakes: number[] }> {
  await run("e2e/deploy", [binaries]);
  const { images } = JSON.parse(readFileSync("dist/values.json", "utf8"));
  return { images, wakes: [] };
}

await using ns = await namespaceWithShop("bench-network");
const before = await deploy(await builtAt(LAST_WITHOUT_PROXY));
const now = await deploy(process.env.AGORA_BIN_DIR!);
const desk = await Desk.signedIn(ns, "measured", { storage: { onDelete: "Delete" } });
await desk.suspend();

async function wake(): Promise<number> {
  const time = await timed(async () => assert.match(await desk.tool("browser_snapshot"), /Sign/));
  await desk.suspend();
  return time;
}

for (const build of [before, now, before, now]) {
  await changeChart({ images: build.images });
  // The first wake also waits for the new controller to lead.
  await wake();
  for (let round = 0; round < WAKES_IN_A_TURN; round++) build.wakes.push(await wake());
}

report("A wake with the proxy", [
  {
    name: "Wake to first browser result",
    unit: "ms",
    ours: median(now.wakes),
    baseline: median(before.wakes),
    against: "no proxy",
    atMost: 1.05,
  },
]);
