// The soak, shared by its test in e2e/slow and its benchmark in e2e/bench.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GitHub } from "../agents/github.ts";
import { eventually, loopAt, loopEnds, SCRIPTED, startWith } from "../lib/agents.ts";
import { pssMib } from "../lib/bench.ts";

export const TASKS = Number(process.env.TASKS ?? 500);
const PUSH = /^POST .*git-receive-pack$/;
const OPEN = "POST /repos/acme/shop/pulls";
const patience = { timeoutMs: TASKS * 20_000, intervalMs: 250 };

/**
 * Drains scripted tasks through four crashes, and checks that none is lost or repeated, and that each has one pull request.
 * Returns the pod-agent's memory after 40% of the tasks and after all of them.
 */
export async function soak(): Promise<{ earlyMib: number; finalMib: number }> {
  using github = await GitHub.start();
  const numbers = Array.from({ length: TASKS }, (_, index) => index + 1);
  github.issues["acme/shop"] = numbers.map((number) => ({
    number,
    body: `Run \`echo ${number} >>../worked && echo done >${number}.txt && git add . && git commit -qm Work\`.`,
  }));
  await using pod = await startWith(
    loopAt(github, SCRIPTED, {
      active: true,
      delivery: "pullRequest",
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
  // Two crashes come wherever the loop happens to be, and two once the host has acted and before it replies.
  for (const [index, request] of [undefined, PUSH, OPEN, undefined].entries()) {
    await reach((index + 1) * 0.05);
    const held = request && github.hold(request, "after");
    await held?.reached;
    await pod.end("SIGKILL");
    held?.release("drop");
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
  assert.deepEqual(
    github.pulls().map(({ head }) => head),
    numbers.map((number) => `agora/issue-${number}`),
  );
  return { earlyMib, finalMib: pssMib([pod.pid]) };
}
