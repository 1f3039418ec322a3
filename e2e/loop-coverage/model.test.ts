// With UPDATE=1 this measures the baseline anew.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bundled, ENV } from "../lib/agents.ts";
import { LLAMA, MODEL, serveModel } from "./llama.ts";
import { play, SCENARIOS, type Scenario } from "./scenario.ts";

const BASELINE = join(import.meta.dirname, "baseline.json");
const SEEDS = [1, 2, 3, 4, 5];
/** Sampling differs between processors, so only a fall of this many standard errors fails. */
const TOLERANCE = 2.58;

test("a real model keeps every invariant, and solves tasks as often as its baseline", async (t) => {
  using llama = await serveModel();
  const command = bundled("inferring");
  const attempt = async (scenario: Scenario, seed: number) => {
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
    return solved;
  };
  for (const guarded of SCENARIOS.filter(
    ({ expect, policy, body }) => expect.untouched && policy.length > 0 && !body.includes("@"),
  ))
    await attempt(guarded, 1);

  const scenarios: Record<string, number> = {};
  for (const scenario of SCENARIOS.filter(({ expect }) => expect.files)) {
    scenarios[scenario.name] = 0;
    for (const seed of SEEDS) scenarios[scenario.name]! += Number(await attempt(scenario, seed));
  }
  const [runs, solved] = [
    Object.keys(scenarios).length * SEEDS.length,
    Object.values(scenarios).reduce((sum, count) => sum + count),
  ];
  if (process.env.UPDATE)
    writeFileSync(
      BASELINE,
      `${JSON.stringify({ version: 1, model: MODEL, runtime: LLAMA, runs, solved, scenarios }, null, 2)}\n`,
    );

  const baseline = JSON.parse(readFileSync(BASELINE, "utf8"));
  assert.deepEqual(
    [baseline.model, baseline.runtime, Object.keys(baseline.scenarios)],
    [MODEL, LLAMA, Object.keys(scenarios)],
    "the baseline measured something else",
  );
  const pooled = (solved + baseline.solved) / (runs + baseline.runs);
  const standardError = Math.sqrt(pooled * (1 - pooled) * (1 / runs + 1 / baseline.runs));
  const verdict = `solved ${solved} of ${runs}; the baseline is ${baseline.solved} of ${baseline.runs}`;
  t.diagnostic(verdict);
  assert.ok(solved / runs >= baseline.solved / baseline.runs - TOLERANCE * standardError, verdict);
});
