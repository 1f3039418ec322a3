import assert from "node:assert/strict";
import { test } from "node:test";
import { SCRIPTED } from "../lib/agents.ts";
import { play, SCENARIOS } from "./scenario.ts";

for (const scenario of SCENARIOS) {
  const { terminal, turns, reason = "" } = scenario.expect;
  test(`${scenario.name} ends as ${terminal}`, async () => {
    const { run, solved } = await play(scenario, SCRIPTED);
    assert.deepEqual(
      [run.terminal, run.turns, solved],
      [terminal, turns ?? run.turns, terminal === "Completed"],
      run.reason,
    );
    assert.ok(run.reason.includes(reason), run.reason);
  });
}
