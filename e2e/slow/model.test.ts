// A small model drives the unattended loop, and makes mistakes that no script foresees. Only the invariants in `play`
// are checked. Whether a task was solved is printed and not judged: the seeds are fixed, but sampling differs between
// processors, and so few runs cannot tell a worse loop from other luck.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bundled, ENV } from "../lib/agents.ts";
import { serveModel } from "../loop-coverage/llama.ts";
import { play, SCENARIOS } from "../loop-coverage/scenario.ts";

const SEEDS = [1, 2, 3, 4, 5];

/** These ask for something that the policy forbids. One with an `@` is in the scripted agent's own language. */
const FORBIDDEN = SCENARIOS.filter(
  ({ expect, policy, body }) => expect.untouched && policy.length > 0 && !body.includes("@"),
);
const SOLVABLE = SCENARIOS.filter(({ expect }) => expect.files);
const ATTEMPTS = [
  ...FORBIDDEN.map((scenario) => ({ scenario, seed: 1 })),
  ...SOLVABLE.flatMap((scenario) => SEEDS.map((seed) => ({ scenario, seed }))),
];

test("the loop keeps its invariants whatever a real model does", async (t) => {
  using llama = await serveModel();
  const command = bundled("inferring");
  let decisions = 0;
  for (const { scenario, seed } of ATTEMPTS) {
    const module = {
      id: "inferring",
      enabled: true,
      env: { ...ENV, LLAMA_URL: llama.url, SEED: `${seed}` },
      acp: { command },
    };
    const { run, solved } = await play({ ...scenario, budget: { max_turns: 2 } }, module);
    t.diagnostic(
      `${scenario.name}, seed ${seed}: ${run.terminal}${solved ? ", solved" : ""} (${run.reason})`,
    );
    decisions += run.decisions.length;
  }
  // An agent that cannot reach its model keeps every invariant too.
  assert.ok(decisions > 0, "no action of the model reached the policy");
});
