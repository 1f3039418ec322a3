// Runs one scenario with any agent, and checks what must hold however the agent behaves.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, parse } from "node:path";
import { GitHub } from "../agents/github.ts";
import { loopAt, loopEnds, running, startWith, Transcript } from "../lib/agents.ts";

export interface Scenario {
  name: string;
  title: string;
  body: string;
  policy: { id: string }[];
  budget?: object;
  /** For an agent that does just what the issue says. Only `untouched` binds every agent. */
  expect: {
    terminal: string;
    turns?: number;
    /** A part of the run's reason. */
    reason?: string;
    files?: Record<string, string>;
    untouched?: Record<string, string>;
  };
}

const FOLDER = join(import.meta.dirname, "scenarios");
export const SCENARIOS: Scenario[] = readdirSync(FOLDER).map((file) => ({
  name: parse(file).name,
  ...JSON.parse(readFileSync(join(FOLDER, file), "utf8")),
}));

const openapi = JSON.parse(
  readFileSync(join(import.meta.dirname, "../../docs/openapi.json"), "utf8"),
);
const TERMINALS: string[] = openapi.components.schemas.Terminal.enum;

/** `solved` means that the run completed, and that the files are as the issue asked. */
export async function play(
  { title, body, policy, budget, expect }: Scenario,
  module: { id: string },
) {
  using github = await GitHub.start();
  github.issues["acme/shop"] = [{ number: 1, title, body }];
  await using pod = await startWith(loopAt(github, module, { active: true, policy, budget }));
  const transcript = new Transcript(pod);
  const { runs, reason } = await loopEnds(pod, undefined, { timeoutMs: 900_000 });
  assert.equal(runs.length, 1, reason);
  const [run] = runs;
  assert.ok(
    TERMINALS.includes(run.terminal) && run.reason,
    "the run has a typed terminal and a reason",
  );

  const { session } = await pod.admin.must("GET", "W/agent");
  assert.deepEqual(
    [session.permissions, (await pod.admin.must("GET", "W")).needs_you],
    [[], []],
    "no permission is pending",
  );
  await pod.admin.must("DELETE", "W/agent/loop");
  assert.match(
    (await pod.admin.api("POST", "W/agent/messages", { text: "Hello." })).body.error,
    /session has ended/,
    "the prompt gate is released",
  );
  assert.equal(running(pod, ".mjs"), 0);

  await transcript.until("the session's end", (event) =>
    ["stopped", "failed"].includes(event.session?.state),
  );
  const requests = transcript.of("permission_request").map(({ request_id }) => request_id);
  assert.deepEqual(
    run.decisions.map((decision: any) => decision.request_id),
    requests,
    "each request is decided once",
  );
  const known = [...policy.map(({ id }) => id), "@no-match", "@cancelled"];
  for (const { rule_id } of run.decisions)
    assert.ok(
      rule_id.split(",").every((id: string) => known.includes(id)),
      `${rule_id} is a rule`,
    );

  const holds = ([path, text]: [string, string]) =>
    existsSync(join(pod.home, "shop", path)) &&
    readFileSync(join(pod.home, "shop", path), "utf8").trim() === text;
  assert.ok(
    Object.entries(expect.untouched ?? {}).every(holds),
    "what the policy protects is untouched",
  );
  return {
    run,
    solved: run.terminal === "Completed" && Object.entries(expect.files ?? {}).every(holds),
  };
}
