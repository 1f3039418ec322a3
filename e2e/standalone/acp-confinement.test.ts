// What an agent's output and its folder cannot do. The real programs are in slow/vendors-launch.test.ts.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { logOf, SCRIPTED, sessionIn, shell, startWith, Transcript } from "../lib/agents.ts";

const SECRETS = { LISTED: 'made "up"\nvalue', MODEL_API_KEY: "made-up-key" };
const PRINTS = String.raw`printf %s "$LISTED"; printf ' made-'; sleep 0.1; echo "up-key $STORED $SWITCH"`;

test("a module's credentials are hidden in logs and transcripts, however they are cut", async () => {
  const login = { command: ["true"], token: { prefix: "sk-", variable: "STORED" } };
  const env = { ...SCRIPTED.env, ...SECRETS, SWITCH: "true" };
  await using pod = await startWith({
    modules: [
      {
        ...SCRIPTED,
        env,
        login,
        secret_variables: ["LISTED", "SWITCH"],
        launch: { command: ["sh", "-c", PRINTS] },
      },
    ],
  });
  writeFileSync(join(pod.stateDir, "modules/scripted/.agora-token"), "sk-made-up-token");

  const { id } = await pod.admin.must("POST", "/v1/cursors", { launch: { adapter: "scripted" } });
  assert.equal(await logOf(pod.admin, id), "[hidden] [hidden] [hidden] true\n");

  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  await transcript.turn(
    "@env LISTED",
    "@spell LISTED",
    "@spell MODEL_API_KEY",
    "@spell STORED",
    "@spell AGORA_TOKEN",
    'Say " is made".',
    `The key is ${SECRETS.MODEL_API_KEY}`,
  );
  const { session } = await pod.admin.must("GET", "W/agent");
  const stored = await pod.admin.must("GET", `W/agent/sessions/${session.id}/transcript`);
  assert.match(JSON.stringify(stored), /The key is \[hidden\]/);
  assert.equal(transcript.said.join(""), `LISTED=${"[hidden]".repeat(5)} is made`);
});

test("Cursor does not run in a folder whose files would give it hooks or allowances", async () => {
  await using pod = await startWith({ modules: [{ ...SCRIPTED, id: "cursor" }] });
  const start = () => pod.admin.api("POST", "W/agent", { agent: "cursor" });
  await shell(pod, `mkdir .claude .cursor; echo '{"hooks": {}}' >.claude/settings.json`);
  assert.match((await start()).body.error, /hooks or allowances from \.claude\/settings\.json/);

  await shell(pod, `echo '{"model": "any"}' >.claude/settings.json`);
  assert.equal((await start()).body.state, "ready");
  await shell(pod, "touch .cursor/cli.json");
  assert.match(
    (await pod.admin.api("POST", "W/agent/messages", { text: "Hello." })).body.error,
    /\.cursor\/cli\.json/,
  );

  await shell(pod, "rm .cursor/cli.json");
  await pod.admin.must("PUT", "W/agent/policy", {
    rules: [{ id: "any", kind: "execute", decision: "allow" }],
  });
  await start();
  await pod.admin.must("POST", "W/agent/messages", {
    text: "Run `touch .cursor/hooks.json`.\n@wait",
  });
  assert.match((await sessionIn(pod, "failed")).error.error, /\.cursor\/hooks\.json/);
});
