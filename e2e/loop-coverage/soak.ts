// Drains TASKS (500) scripted tasks through two crashes, and checks that none is lost or repeated and that memory is flat.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GitHub } from "../agents/github.ts";
import { eventually, loopAt, loopEnds, SCRIPTED, startWith } from "../lib/agents.ts";
import { pssMib, report } from "../lib/bench.ts";

const TASKS = Number(process.env.TASKS ?? 500);
const CRASHES = 2;
const patience = { timeoutMs: TASKS * 20_000, intervalMs: 250 };

using github = await GitHub.start();
const numbers = Array.from({ length: TASKS }, (_, index) => index + 1);
github.issues["acme/shop"] = numbers.map((number) => ({
  number,
  body: `Run \`echo ${number} >>../worked\`.`,
}));
await using pod = await startWith(
  loopAt(github, SCRIPTED, {
    active: true,
    policy: [{ id: "all", kind: "execute", decision: "allow" }],
  }),
);
const reach = (share: number) =>
  eventually(
    "progress",
    async () => (await pod.admin.must("GET", "W/agent/loop")).completed >= TASKS * share,
    patience,
  );

const cutShort = new Set<number>();
for (let crash = 1; crash <= CRASHES; crash++) {
  await reach(crash * 0.05);
  await pod.end("SIGKILL");
  const { current } = JSON.parse(
    readFileSync(join(pod.stateDir, "state/agents/loop.json"), "utf8"),
  ).value;
  if (current && current.summary === null) cutShort.add(current.task.number);
  await pod.restart();
}
await reach(0.4);
const earlyMib = pssMib([pod.pid]);
assert.equal((await loopEnds(pod, "Idle", patience)).completed, TASKS);

const worked = readFileSync(join(pod.home, "worked"), "utf8").trim().split("\n").map(Number);
assert.deepEqual(
  worked.filter((number, index) => number !== worked[index - 1] || !cutShort.has(number)),
  numbers,
);
report(`${TASKS} tasks, none lost or repeated`, [
  {
    name: "Pod-agent at the end",
    unit: "MiB",
    ours: pssMib([pod.pid]),
    baseline: earlyMib,
    against: "after 40% of them",
    atMost: 1.25,
  },
]);
