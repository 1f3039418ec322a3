import assert from "node:assert/strict";
import { test } from "node:test";
import { loopEnds } from "../lib/agents.ts";
import { activate, host, look, startDelivering, task } from "../lib/loop.ts";
import { soak, TASKS } from "../loop-coverage/soak.ts";

test(`the loop drains ${TASKS} tasks through crashes, with one pull request for each`, async () => {
  await soak();
});

test("a pull request that gets a comment after each run is left alone after 20 of them", async (t) => {
  const github = await host(t, task(1));
  await using pod = await startDelivering(github);
  let report = await loopEnds(pod, "Idle");
  for (let comment = 0; comment < 21; comment++) {
    github.comment(github.pulls()[0]!.number, "The build is green.");
    report = await look(pod);
  }
  assert.equal(report.runs.length, 1 + 20);
  assert.match(report.reason, /#1 has had 20 runs for reviews/);
  assert.equal((await activate(pod)).runs.length, 1 + 21);
});
