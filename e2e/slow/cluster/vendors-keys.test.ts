// The real Claude Code and Codex in a pod, with keys from a Secret that their containers never get.
import { IMAGE } from "./network-clients/image.ts";
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { Model } from "../../agents/model.ts";
import { ONLY_STAND_INS, searchForKey } from "../../agents/search.ts";
import { Authority } from "../../lib/authority.ts";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { Internet } from "../../lib/internet.ts";
import { forwardingTo, PublicSites } from "../../lib/public-sites.ts";

const CANARY = `canary-${randomUUID()}`;
const TOKEN = `sk-ant-oat01-${CANARY}`;
const SEARCH = searchForKey(CANARY, "/home /tmp /dev/shm /run /etc /var/lib");

const ns = await Namespace.create("vendors-keys");
const cleanUp = new AsyncDisposableStack();
const internet = cleanUp.use(await Internet.start());
const sites = cleanUp.use(await PublicSites.start(internet));
const model = await Model.start();
sites.add("model.test", cleanUp.use(new Authority("The vendor")), forwardingTo(model.url));

const VENDORS = [
  {
    style: "claude",
    acp: "claude-agent-acp",
    sent: (key: string) => key,
    shell: { tool: "Bash", input: { command: SEARCH } },
  },
  {
    style: "codex",
    acp: "codex-acp",
    sent: (key: string) => `Bearer ${key}`,
    shell: { tool: "exec_command", input: { cmd: SEARCH } },
  },
];
const moduleName = (style: string) => `${ns.name}-${style}`;
const MODULES = VENDORS.map(({ style }) => moduleName(style));
let desk: Desk;

/** Both modules share this Secret, so each container must be kept from the other vendor's key too. */
const storeSecret = (keys: object) =>
  ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "keys", labels: { "agora.dev/usable": "true" } },
    stringData: {
      ANTHROPIC_BASE_URL: "http://model.test",
      OPENAI_BASE_URL: "http://model.test/v1",
      GH_TOKEN: "for-the-programs",
      ...keys,
    },
  });
const storeKey = (key: string) => storeSecret({ ANTHROPIC_API_KEY: key, CODEX_API_KEY: key });

before(async () => {
  await storeKey(CANARY);
  for (const { style, acp } of VENDORS) {
    const token = { prefix: "sk-ant-oat", variable: "CLAUDE_CODE_OAUTH_TOKEN" };
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "AgentModule",
      metadata: { name: moduleName(style) },
      spec: {
        enabled: true,
        image: IMAGE,
        secretName: "keys",
        env: { OPENAI_API_KEY: `${CANARY}-in-env` },
        acp: { command: [acp] },
        launch: { command: [style], style },
        login: style === "claude" ? { command: [style, "setup-token"], token } : undefined,
      },
    });
  }
  const network = { public: false, allow: ["model.test"] };
  desk = await Desk.declare(ns, "desk", { start: true, modules: MODULES, network });
  await desk.phase("Active");
  await must("PUT", "/agent/policy", {
    rules: [{ id: "any", kind: "execute", decision: "allow" }],
  });
});

after(async () => {
  await using _ = cleanUp;
  await Promise.all([ns.delete(), ns.kubectl("delete", "agentmodule", ...MODULES)]);
});

async function must(method: string, path: string, body?: object): Promise<any> {
  const reply = await desk.api(method, path, body);
  assert.ok(reply.status < 300, `${path}: ${JSON.stringify(reply.body)}`);
  return reply.body;
}

async function inContainer(name: string, script: string): Promise<string> {
  const pod = (await desk.pod()).metadata.name;
  return ns.kubectl("exec", pod, "--container", name, "--", "sh", "-c", script);
}

/** Runs one turn of the current session, and resolves to the keys that the model got. */
async function turn(...script: typeof model.script): Promise<string[]> {
  Object.assign(model, { script, requests: [], keys: new Set() });
  await must("POST", "/agent/messages", { text: "Go." });
  await eventually("the turn to end", async () => {
    const { session } = await must("GET", "/agent");
    assert.equal(session.state, "ready", JSON.stringify(session));
    return true;
  });
  return [...model.keys];
}

let launches = 0;
/** Launches an agent that only completes its cursor, and resolves to the keys that the model got. */
async function launch(adapter: string): Promise<string[]> {
  const script = [{ server: "agora", tool: "cursor_complete", input: { result: "done" } }];
  Object.assign(model, { script, requests: [], keys: new Set() });
  const name = `agent-${++launches}`;
  await ns.cursor(name, { workspace: "desk", goal: "Finish.", launch: { adapter } });
  const path = `/v1/cursors/${ns.id(name)}`;
  const { status, reason } = await eventually(`${name} to end`, async () =>
    [(await api("GET", path)).body].find((cursor) => cursor.ended_at),
  );
  assert.equal(status, "done", reason);
  assert.ok(!String((await api("GET", `${path}/logs?follow=1`)).body).includes(CANARY));
  return [...model.keys];
}

for (const { style, sent, shell } of VENDORS) {
  test(`the real ${style} reaches its model with a key that nothing in its container can find`, async () => {
    const container = `module-${moduleName(style)}`;
    assert.deepEqual(await launch(moduleName(style)), [sent(CANARY)]);

    const { id } = await must("POST", "/agent", { agent: moduleName(style) });
    assert.deepEqual(await turn(shell), [sent(CANARY)]);
    assert.match(model.requests.join(), ONLY_STAND_INS);
    assert.match(await inContainer(container, SEARCH), ONLY_STAND_INS);
    assert.equal(await inContainer(container, "printenv GH_TOKEN"), "for-the-programs");
    const transcript = await must("GET", `/agent/sessions/${id}/transcript`);
    assert.ok(!JSON.stringify([transcript, model.requests]).includes(CANARY));
  });
}

test("the keys are in no pod spec, status, Event or log, and not on the volume", async () => {
  const pod = await desk.pod();
  assert.doesNotMatch(JSON.stringify(pod), /API_KEY|envFrom/);
  const objects = await ns.kubectl("get", "pods,workspaces,cursors,events", "--output=json");
  const logs = await ns.kubectl("logs", pod.metadata.name, "--all-containers");
  assert.ok(!(objects + logs).includes(CANARY));
  assert.equal(await inContainer("agent", `grep -rl ${CANARY} /var/lib/agora /tmp || true`), "");
});

test("a changed Secret counts in a session that is already running", async () => {
  await must("POST", "/agent", { agent: moduleName("codex") });
  const { uid } = (await desk.pod()).metadata;
  await storeKey(`${CANARY}-changed`);
  await eventually("the new key", async () => (await turn()).join() === `Bearer ${CANARY}-changed`);
  assert.equal((await desk.pod()).metadata.uid, uid);
});

test("a token in Claude's home moves to the pod-agent, outlasts a suspend, and stays out of a fork", async () => {
  const container = `module-${moduleName("claude")}`;
  await inContainer(container, `echo ${TOKEN} >/home/module/.agora-token`);
  await storeSecret({ ANTHROPIC_API_KEY: "" });
  await desk.suspend();
  await desk.operate("resume");
  assert.deepEqual(await launch(moduleName("claude")), [`Bearer ${TOKEN}`]);
  assert.match(await inContainer(container, SEARCH), /keys=\[\]/);
  await desk.operate("checkpoint");
  const holders = `grep -rl ${CANARY} /var/lib/agora || true`;
  assert.equal(await inContainer("agent", holders), "/var/lib/agora/agents/sign-ins.json");

  await desk.operate("fork", { name: "fork" });
  const fork = new Desk(ns, "fork", "");
  await fork.phase("Active");
  const inFork = ["exec", (await fork.pod()).metadata.name, "--container"];
  assert.equal(await ns.kubectl(...inFork, "agent", "--", "sh", "-c", holders), "");
});
