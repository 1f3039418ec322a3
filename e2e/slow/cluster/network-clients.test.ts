// The real pip, npm, Claude Code and Codex in a workspace, with no setting of their own for a proxy or an authority.
// The workspace's proxy is their only way out, so each one that reaches its server has followed Agora's variables.
import { IMAGE } from "./network-clients/image.ts";
import assert from "node:assert/strict";
import { after, before, beforeEach, describe, test } from "node:test";
import { Model } from "../../agents/model.ts";
import { Authority } from "../../lib/authority.ts";
import { changeChart, createBesideChart, removeBesideChart } from "../../lib/chart.ts";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { Internet } from "../../lib/internet.ts";
import { restoreChart } from "../../lib/leftovers.ts";
import { forwardingTo, PublicSites } from "../../lib/public-sites.ts";
import { GREETING, npmRegistry, pythonIndex } from "./network-clients/registries.ts";

const INSTALLERS = {
  pip: `pip install --no-cache-dir --target . --index-url https://pip.test/simple greeting
    python3 -m greeting`,
  npm: `npm install --cache cache --no-audit --registry https://npm.test greeting
    node --require greeting --eval ""`,
};
const VENDORS = ["claude", "codex"];
/** Claude has a key, so its requests go through the relay. Codex has none, and finds its server by itself. */
const CODEX_SETTINGS = `model_provider = "company"
model_providers.company = { name = "company", base_url = "https://codex.test/v1" }`;

const ns = await Namespace.create("network-clients");
const cleanUp = new AsyncDisposableStack();
const internet = cleanUp.use(await Internet.start());
const sites = cleanUp.use(await PublicSites.start(internet));
const authority = cleanUp.use(new Authority("The company"));
const model = await Model.start();
sites.add("pip.test", authority, pythonIndex());
sites.add("npm.test", authority, npmRegistry("https://npm.test"));
for (const id of VENDORS) sites.add(`${id}.test`, authority, forwardingTo(model.url));

/** The vendors' programs also look for their makers' services, which these rules keep them from. */
const RULES = { public: false, allow: ["*.test"] };
/** This module's agent runs its goal as a shell script, in a new folder. */
const shell = ns.name;
let desk: Desk;

before(async () => {
  await createBesideChart("ConfigMap", "corp-ca", { "ca.crt": authority.certificate });
  const env = { ANTHROPIC_BASE_URL: "https://claude.test", ANTHROPIC_API_KEY: "made-up-api-key" };
  await changeChart({
    workspaces: { network: { caConfigMap: "corp-ca" } },
    modules: {
      claude: { image: IMAGE, env, enabled: true },
      codex: { image: IMAGE, enabled: true },
    },
  });
  const command = ["sh", "-ec", 'cd "$(mktemp --directory)"; eval "$AGORA_GOAL"'];
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "AgentModule",
    metadata: { name: shell },
    spec: { enabled: true, image: IMAGE, launch: { command } },
  });
  desk = await Desk.declare(ns, "desk", {
    start: true,
    modules: [shell, ...VENDORS],
    network: RULES,
  });
  await desk.phase("Active");
  const write = 'mkdir -p /home/module/.codex; echo "$0" >/home/module/.codex/config.toml';
  const container = [(await desk.pod()).metadata.name, "--container", "module-codex"];
  await eventually("Codex's container", () =>
    ns.kubectl("exec", ...container, "--", "sh", "-ec", write, CODEX_SETTINGS),
  );
});

beforeEach(() => must("PUT", "/network", RULES));

after(async () => {
  await using _ = cleanUp;
  await Promise.all([ns.delete(), ns.kubectl("delete", "agentmodule", shell), restoreChart()]);
  await removeBesideChart();
});

async function must(method: string, path: string, body?: object): Promise<any> {
  const reply = await desk.api(method, path, body);
  assert.ok(reply.status < 300, `${path}: ${JSON.stringify(reply.body)}`);
  return reply.body;
}

let launches = 0;
/** Resolves to the new cursor's name. */
async function launch(adapter: string, goal: string): Promise<string> {
  const name = `agent-${++launches}`;
  await ns.cursor(name, { workspace: "desk", goal, launch: { adapter } });
  return name;
}

/** Waits for a cursor to end, and resolves to it with its log. */
async function ended(name: string): Promise<any> {
  const path = `/v1/cursors/${ns.id(name)}`;
  const cursor = await eventually(`${name} to end`, async () => {
    const { body } = await api("GET", path);
    assert.ok(body.ended_at, String((await api("GET", `${path}/logs`)).body));
    return body;
  });
  return { ...cursor, log: (await api("GET", `${path}/logs?follow=1`)).body };
}

/** Approves whatever the session's agent is asking leave for, as the person who watches it would. */
async function approveRequests(): Promise<void> {
  const { session } = await must("GET", "/agent");
  for (const { request_id, payload } of session.permissions) {
    const { optionId } = payload.options.find((option: any) => option.kind === "allow_once");
    await must("POST", "/agent/permissions", { request_id, option_id: optionId });
  }
}

/** How often the workspace has been refused `host`. */
async function refusals(host: string): Promise<number> {
  const { refused } = await must("GET", "/network/status");
  return refused.find((row: any) => row.host === host)?.count ?? 0;
}

/** Denies `host`, and checks that what `attempt` starts is refused it and gets no request through. */
async function assertStopped(host: string, attempt: () => Promise<unknown>): Promise<void> {
  await must("PUT", "/network", { ...RULES, deny: [host] });
  const refusedBefore = await refusals(host);
  const visitsBefore = sites.visitsTo(host).length;
  await attempt();
  await eventually(`${host} to be refused`, async () => (await refusals(host)) > refusedBefore);
  assert.deepEqual(sites.visitsTo(host).slice(visitsBefore), []);
}

for (const [name, script] of Object.entries(INSTALLERS)) {
  describe(`the real ${name}`, () => {
    test("installs a package from a server that the private authority has signed", async () => {
      const { log } = await ended(await launch(shell, script));
      assert.ok(log.includes(GREETING), log);
    });

    test("fails when that server is denied", () =>
      assertStopped(`${name}.test`, async () => {
        const { status, log } = await ended(await launch(shell, script));
        assert.equal(status, "failed", log);
        assert.match(log, /403/);
      }));
  });
}

for (const id of VENDORS) {
  const host = `${id}.test`;

  /** Opens a session and sends it a prompt. Disposing of the result ends the session. */
  async function prompt(): Promise<AsyncDisposable> {
    await must("POST", "/agent", { agent: id });
    await must("POST", "/agent/messages", { text: "Go." });
    return { [Symbol.asyncDispose]: () => must("DELETE", "/agent") };
  }

  describe(`the real ${id}`, () => {
    test("reaches its model and Agora's tools as a launched agent", async () => {
      model.script = [{ server: "agora", tool: "cursor_complete", input: { result: { by: id } } }];
      const { status, result, log } = await ended(await launch(id, "Finish."));
      assert.deepEqual({ status, result }, { status: "done", result: { by: id } }, log);
    });

    test("reaches its model and Agora's tools in a session", async () => {
      const topic = `posted-by-${id}`;
      model.script = [{ server: "agora", tool: "board_post", input: { kind: "claim", topic } }];
      await using _ = await prompt();
      await eventually("its post", async () => {
        await approveRequests();
        return (await desk.tool("board_read")).includes(topic);
      });
    });

    test("does not reach a denied model as a launched agent", async () => {
      await assertStopped(host, () => launch(id, "Finish."));
      // It would try again for minutes.
      await ns.kubectl("delete", "cursor", `agent-${launches}`);
    });

    test("does not reach a denied model in a session", async () => {
      await using session = new AsyncDisposableStack();
      await assertStopped(host, async () => session.use(await prompt()));
    });
  });
}
