// What ends a turn and what does not. The real programs are in slow/vendors-turns.test.ts.
import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SCRIPTED, shell, startWith, Transcript } from "../lib/agents.ts";
import type { Standalone } from "../lib/standalone.ts";

const RULES = [
  { id: "no-a", kind: "write", decision: "deny", scopes: ["a"] },
  { id: "no-rm", kind: "execute", decision: "deny", scopes: ["rm"] },
  { id: "read", kind: "read", decision: "allow", scopes: ["."] },
  { id: "edit", kind: "write", decision: "allow", scopes: ["b"] },
];

async function sessionUnder(pod: Standalone, rules: object[]): Promise<Transcript> {
  await pod.admin.must("PUT", "W/agent/policy", { rules });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  return new Transcript(pod);
}

test("an agent that cancels its turn at a denial is told to go on, within the same turn", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  const transcript = await sessionUnder(pod, RULES);
  const lines = ['Write "x" to a.', "Run `rm -r c`.", 'Write "x" to b.'];

  assert.equal(await transcript.turn("@rejection-cancels", ...lines), "end_turn");
  assert.match(transcript.said[0]!, /^Told: The rule "no-a" denies ".*\/a"\. .* without it\.$/);
  assert.match(transcript.said[1]!, /^Told: The rule "no-rm" denies "rm -r c"\./);
  assert.deepEqual(
    [transcript.of("user_message").length, transcript.of("turn_ended").length],
    [1, 1],
  );
  assert.deepEqual(
    [existsSync(join(pod.home, "a")), existsSync(join(pod.home, "b"))],
    [false, true],
  );

  const stubborn = Array(21).fill("Run `rm c`.");
  assert.equal(await transcript.turn("@rejection-cancels", ...stubborn), "cancelled");
  assert.match(transcript.of("error")[0].error, /denied more than 20 requests in one turn/);
});

test("a person's Cancel, and a request that no rule matches, end a turn that has had a denial", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  const transcript = await sessionUnder(pod, RULES);

  const cancelled = transcript.turn("Run `rm c`.", "@wait");
  await transcript.nth("permission_decision");
  await pod.admin.must("POST", "W/agent/cancel");
  assert.equal(await cancelled, "cancelled");
  assert.equal(
    await transcript.turn("@rejection-cancels", "Run `rm c`.", "Run `id`."),
    "cancelled",
  );
  assert.equal(transcript.said.length, 1);
});

test("a command that only reads is judged by where its paths lead", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  await shell(pod, "mkdir src keys; touch src/a keys/a; ln -s ../keys/a src/link");
  const transcript = await sessionUnder(pod, [
    { id: "src", kind: "read", decision: "allow", scopes: ["src"] },
    { id: "move", kind: "execute", decision: "allow", scopes: ["cd keys"] },
  ]);
  const expected = {
    "cat src/a | head -1": "src",
    [`cd ${pod.home} && ls src`]: "src",
    "cat src/link": "@no-match",
    "cat src/../keys/a": "@no-match",
    "cat src/*": "@no-match",
    "cd src && ls": "@no-match",
    "cd keys && cat src/a": "@no-match",
    "sed -i 1p src/a": "@no-match",
  };
  for (const command of Object.keys(expected)) await transcript.turn(`Run \`${command}\`.`);
  assert.deepEqual(
    transcript.of("permission_decision").map(({ rule_id }) => rule_id),
    Object.values(expected),
  );
});

test("a turn that fails for want of credit says that the model is unavailable", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  const transcript = await sessionUnder(pod, []);
  const outage = join(pod.stateDir, "modules/scripted/outage");
  writeFileSync(outage, "");

  assert.equal(await transcript.turn("@model-down outage"), "error");
  assert.equal(transcript.of("error")[0].code, "unavailable");
  rmSync(outage);
  assert.equal(await transcript.turn("Go on."), "end_turn");
});
