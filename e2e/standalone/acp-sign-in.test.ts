// The login commands here print what Codex's and Claude's do. The real ones are in slow/vendors-launch.test.ts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, running, SCRIPTED, sessionIn, startWith, Transcript } from "../lib/agents.ts";
import { Caller, type Standalone } from "../lib/standalone.ts";

const TOKEN = "sk-test-oat-0123456789abcdef";
const DEVICE = String.raw`[ -z "$DISPLAY" ] || exit 9
printf '1. Open this link\n \033[94mhttps://example.test/device\033[0m\n2. Enter this one-time code\n \033[94mAB12-CD345\033[0m\n'
until [ -e approved ]; do sleep 0.1; done; echo {} >auth.json`;
const PASTED = String.raw`[ -t 0 ] || exit 9
printf 'https://example.test/authorize?state=1\nPaste code here if prompted > '; read code
case $code in right#code) printf 'Your token:\n\033[33m%s\033[0m\n' "$0$1";; silent) ;; *) echo "OAuth error: invalid code $code"; sleep 6004;; esac`;

const signedOut = (login?: object) =>
  startWith({ modules: [{ ...SCRIPTED, env: { ...SCRIPTED.env, NEEDS_SIGN_IN: "1" }, login }] });

async function authenticate(pod: Standalone, until: (shown: any) => unknown): Promise<any> {
  assert.equal((await pod.admin.api("POST", "W/agent/authenticate")).status, 202);
  return eventually("the link", async () =>
    [await pod.admin.must("GET", "W/agent/login")].find(until),
  );
}

test("a device code is shown until it is approved, and then the agent starts signed in", async () => {
  await using pod = await signedOut({ command: ["sh", "-c", DEVICE] });
  const { state, error } = await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  assert.deepEqual([state, error], ["waiting_for_sign_in", null]);
  assert.equal((await pod.admin.must("GET", "W")).needs_you[0].kind, "sign_in");
  assert.match(
    (await pod.admin.api("POST", "W/agent/messages", { text: "hello" })).body.error,
    /waiting for sign-in/,
  );

  await authenticate(pod, (shown) => shown.device_code);
  assert.equal((await pod.admin.must("POST", "W/agent/cancel")).state, "waiting_for_sign_in");
  assert.equal(running(pod, "one-time"), 0);
  assert.deepEqual(await authenticate(pod, (shown) => shown.device_code), {
    url: "https://example.test/device",
    device_code: "AB12-CD345",
    needs_code: false,
  });
  assert.equal((await pod.admin.api("POST", "W/agent/login/code", { code: "x" })).status, 409);

  writeFileSync(join(pod.stateDir, "modules/scripted/approved"), "");
  await sessionIn(pod, "ready");
  assert.deepEqual((await pod.admin.must("GET", "W")).needs_you, []);
  await new Transcript(pod).turn("@sign-out");
  assert.equal((await sessionIn(pod, "waiting_for_sign_in")).error, null);
});

/** A person with this role, as the gateway presents one to the pod. */
function person(pod: Standalone, role: string): Caller {
  const key = createHmac(
    "sha256",
    readFileSync(join(pod.stateDir, "state/root.key"), "utf8").trim(),
  )
    .update("workspace\0default")
    .digest();
  const claims = {
    subject: { kind: "user", name: role, role },
    expires_at: new Date(Date.now() + 60_000),
  };
  const body = Buffer.from(JSON.stringify(claims)).toString("base64url");
  return new Caller(
    pod,
    `aga_${body}.${createHmac("sha256", key).update(`aga_\0${body}`).digest("base64url")}`,
    role,
  );
}

test("only someone who may control the workspace learns a sign-in's link and device code", async () => {
  await using pod = await signedOut({ command: ["sh", "-c", DEVICE] });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  const shown = await authenticate(pod, (shown) => shown.device_code);
  assert.deepEqual(await person(pod, "operator").must("GET", "W/agent/login"), shown);

  const viewer = person(pod, "viewer");
  for (const caller of [viewer, await pod.cursor()])
    assert.equal((await caller.api("GET", "W/agent/login")).status, 403);
  const read = await Promise.all(
    ["W", "W/agent", "W/agent/loop", "/v1/cursors"].map((path) => viewer.must("GET", path)),
  );
  await pod.admin.must("POST", "W/agent/cancel");
  await transcript.until("the cancellation", ({ session }) => session?.error);
  assert.doesNotMatch(JSON.stringify([read, transcript.events, pod.log]), /AB12|example\.test/);
  assert.deepEqual(await pod.admin.must("GET", "W/agent/login"), {
    url: null,
    device_code: null,
    needs_code: false,
  });
});

test("a pasted code gives a token that only the pod-agent's state holds; without one it is back to sign-in", async () => {
  const token = { prefix: "sk-test-oat-", variable: "TEST_OAUTH_TOKEN" };
  await using pod = await signedOut({
    command: ["sh", "-c", PASTED, TOKEN.slice(0, 5), TOKEN.slice(5)],
    token,
  });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  const paste = async (code: string) => {
    assert.equal(
      (await authenticate(pod, (shown) => shown.needs_code)).url,
      "https://example.test/authorize?state=1",
    );
    assert.equal(
      (await pod.admin.api("POST", "W/agent/login/code", { code: "two\nlines" })).status,
      400,
    );
    await pod.admin.must("POST", "W/agent/login/code", { code });
  };

  await paste("wrong#code");
  assert.match(
    (await sessionIn(pod, "waiting_for_sign_in")).error.error,
    /OAuth error: invalid code \[hidden\]/,
  );
  await paste("silent");
  assert.match((await sessionIn(pod, "waiting_for_sign_in")).error.error, /printed no token/);
  await paste(" right#code\n");
  await sessionIn(pod, "ready");
  await transcript.turn("@env TEST_OAUTH_TOKEN");
  assert.deepEqual(transcript.said, ["TEST_OAUTH_TOKEN=[hidden]"]);
  assert.doesNotMatch(JSON.stringify(transcript.events) + pod.log, /#code|sk-test-oat/);

  await pod.restart();
  assert.equal((await pod.admin.must("POST", "W/agent", { agent: "scripted" })).state, "ready");
  // The agent keeps a record of what it said, and it was told to say the token.
  const holders = execFileSync("grep", ["-rl", "--exclude=session-*.jsonl", TOKEN, "."], {
    cwd: pod.stateDir,
    encoding: "utf8",
  });
  assert.equal(holders, "./state/agents/sign-ins.json\n");
});

test("a module without a login command says where its credentials go", async () => {
  await using pod = await signedOut();
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  assert.match(
    (await pod.admin.api("POST", "W/agent/authenticate")).body.error,
    /no login command; give its credentials in a Secret/,
  );
});
