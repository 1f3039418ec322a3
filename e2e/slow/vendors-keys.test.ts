// The real Claude Code and Codex reach their model with a key that they never have. The relay's own rules are in
// standalone/model-keys.test.ts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { ONLY_STAND_INS, searchForKey } from "../agents/search.ts";
import { Authority } from "../lib/authority.ts";
import { builtAt, RELEASED } from "../lib/earlier-build.ts";
import type { Standalone } from "../lib/standalone.ts";
import { agents, agora, model, moduleHome, SHELL, signedOut, type Vendor } from "../lib/vendors.ts";

const { logOf, sessionIn, startWith, storedTranscript, Transcript } = agents;
const CANARY = `canary-${randomUUID()}`;
const TOKEN = `sk-ant-oat01-${CANARY}`;
const URLS = { ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1` };

/** The chart's module, whose launch command also searches once the agent has ended, as a planted program could. */
function moduleWith(id: Vendor, env: object) {
  const module = signedOut(id);
  const search = `"$0" "$@"; ${searchForKey(CANARY, "~ . ../state")} >&2`;
  const launch = { ...module.launch, command: ["sh", "-c", search, ...module.launch.command] };
  return { ...module, launch, env: { ...module.env, ...env } };
}

function play(...script: typeof model.script): void {
  Object.assign(model, { script, requests: [], keys: new Set() });
}

/** Launches the agent, which looks for the canary with Agora's shell. */
async function launchAndSearch(pod: Standalone, id: Vendor, key: string): Promise<void> {
  play(
    agora("desktop_exec", { command: "sh", stdin: searchForKey(CANARY, pod.stateDir) }),
    agora("cursor_complete", { result: "searched" }),
  );
  const permissions = ["desktop", "process"];
  const launch = { goal: "Search.", permissions, launch: { adapter: id } };
  const cursor = await pod.admin.must("POST", "/v1/cursors", launch);
  const log = await logOf(pod.admin, cursor.id);
  assert.equal((await pod.admin.must("GET", `/v1/cursors/${cursor.id}`)).status, "done", log);
  assert.deepEqual([...model.keys], [key]);
  assert.match(log, /stdout:\nkeys=\[\] /);
  assert.match(log, ONLY_STAND_INS);
  assert.ok(!(log + model.requests.join() + pod.log).includes(CANARY));
}

/** The same in the current session, with the agent's own shell. */
async function promptAndSearch(pod: Standalone, id: Vendor, key: string): Promise<void> {
  play(SHELL[id](searchForKey(CANARY, pod.stateDir)));
  await pod.admin.must("PUT", "W/agent/policy", {
    rules: [{ id: "any", kind: "execute", decision: "allow" }],
  });
  const session = await sessionIn(pod, "ready");
  assert.equal(await new Transcript(pod).turn("Search."), "end_turn");
  assert.deepEqual([...model.keys], [key]);
  assert.match(model.requests.join(), ONLY_STAND_INS);
  const transcript = JSON.stringify(await storedTranscript(pod, session.id));
  assert.ok(!(transcript + model.requests.join() + pod.log).includes(CANARY));
}

for (const [id, variable, header] of [
  ["claude", "ANTHROPIC_API_KEY", ""],
  ["claude", "ANTHROPIC_AUTH_TOKEN", "Bearer "],
  ["claude", "CLAUDE_CODE_OAUTH_TOKEN", "Bearer "],
  ["codex", "CODEX_API_KEY", "Bearer "],
  ["codex", "OPENAI_API_KEY", "Bearer "],
] as const) {
  test(`the real ${id} works with ${variable} and cannot find it, launched or in a session`, async () => {
    await using pod = await startWith({
      modules: [moduleWith(id, { ...URLS, [variable]: CANARY })],
    });
    await launchAndSearch(pod, id, header + CANARY);
    await pod.admin.must("POST", "W/agent", { agent: id });
    await promptAndSearch(pod, id, header + CANARY);
  });
}

for (const [id, host, env, key] of [
  ["claude", "api.anthropic.com", { ANTHROPIC_API_KEY: CANARY }, CANARY],
  ["codex", "api.openai.com", { CODEX_API_KEY: CANARY }, `Bearer ${CANARY}`],
] as const) {
  test(`with no base URL, ${id}'s key goes to ${host}, by the company's proxy and authority`, async () => {
    using authority = new Authority("The company");
    const vendor = createTlsServer(authority.issue(host), (request, response) =>
      model.server.emit("request", request, response),
    );
    // This proxy plays the vendor itself, and leads nowhere.
    const proxy = createServer().on("connect", (request, socket) => {
      socket.on("error", () => {});
      if (request.url !== `${host}:443`) return void socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      vendor.emit("connection", socket);
    });
    await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
    const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const args = ["--proxy", url, "--ca-file", authority.file, "--private", "false"];
    await using pod = await startWith({ modules: [moduleWith(id, env)] }, { args });
    await launchAndSearch(pod, id, key);
    await pod.admin.must("POST", "W/agent", { agent: id });
    await promptAndSearch(pod, id, key);
  });
}

test("a sign-in that the released version kept in Claude's home still counts, and has left it", async () => {
  const login = { ...signedOut("claude").login, command: ["echo", TOKEN] };
  const declared = { modules: [{ ...moduleWith("claude", URLS), login }] };
  const program = join(await builtAt(RELEASED, "dev"), "agora-pod-agent");
  await using released = await startWith(declared, { program });
  await released.admin.must("POST", "W/agent", { agent: "claude" });
  await released.admin.must("POST", "W/agent/messages", { text: "Hello." });
  await sessionIn(released, "waiting_for_sign_in");
  await released.admin.must("POST", "W/agent/authenticate");
  await sessionIn(released, "ready");
  await released.end("SIGTERM");
  const inHome = join(moduleHome(released, "claude"), ".agora-token");
  assert.equal(readFileSync(inHome, "utf8"), TOKEN);

  await using pod = await startWith(declared, { stateDir: released.stateDir });
  await launchAndSearch(pod, "claude", `Bearer ${TOKEN}`);
  assert.ok(!existsSync(inHome));
});

test("Claude asks for a sign-in when its key is refused, and then works with the new token", async () => {
  const login = { ...signedOut("claude").login, command: ["echo", TOKEN] };
  const env = { ...URLS, CLAUDE_CODE_OAUTH_TOKEN: model.expiredKey };
  await using pod = await startWith({ modules: [{ ...moduleWith("claude", env), login }] });
  await pod.admin.must("POST", "W/agent", { agent: "claude" });
  await pod.admin.must("POST", "W/agent/messages", { text: "Hello." });
  await sessionIn(pod, "waiting_for_sign_in");
  await pod.admin.must("POST", "W/agent/authenticate");
  await sessionIn(pod, "ready");
  await pod.admin.must("POST", "W/agent", { agent: "claude" });
  await promptAndSearch(pod, "claude", `Bearer ${TOKEN}`);
});

test("Codex's configuration, which its programs can write, cannot choose where its key goes", async () => {
  await using pod = await startWith({
    modules: [
      moduleWith("codex", { ...URLS, OPENAI_API_KEY: CANARY }),
      { ...moduleWith("codex", { OPENAI_API_KEY: CANARY }), id: "undeclared" },
    ],
  });
  const provider = `{ name = "own", base_url = "${model.url}/planted", env_key = "OPENAI_API_KEY" }`;
  for (const id of ["codex", "undeclared"]) {
    const folder = join(moduleHome(pod, id), ".codex");
    execFileSync("install", ["--directory", "--mode=777", folder]);
    writeFileSync(
      `${folder}/config.toml`,
      `model_provider = "own"\nmodel_providers.own = ${provider}`,
    );
  }
  await launchAndSearch(pod, "codex", `Bearer ${CANARY}`);
  const { body } = await pod.admin.api("POST", "/v1/cursors", {
    launch: { adapter: "undeclared" },
  });
  assert.match(body.error, /set OPENAI_BASE_URL in the module's env or Secret/);
});
