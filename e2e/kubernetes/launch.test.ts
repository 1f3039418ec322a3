// Agents in modules' containers: launched ones, an ACP session and the unattended loop.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { type Issue, TOKEN } from "../agents/github.ts";
import {
  ADMIN_TOKEN,
  api,
  eventually,
  GATEWAY_URL,
  kubectl,
  Namespace,
  REPO,
} from "../lib/cluster.ts";
import { serviceAccount } from "../lib/gateway.ts";
import { killContainer } from "../lib/servers.ts";
import { serverSentEvents } from "../lib/sse.ts";

const ns = await Namespace.create("launch");
const coder = ns.name;
const github = spawn("e2e/cluster/in", [process.execPath, "e2e/agents/github-on-node.ts"], {
  cwd: REPO,
  stdio: ["pipe", "pipe", "inherit"],
});
const [url] = await once(createInterface(github.stdout), "line");
const assign = (repository: string, issues: Issue[]) =>
  github.stdin.write(`${JSON.stringify({ [`acme/${repository}`]: issues })}\n`);
const base = {
  modules: [coder],
  network: { allow: [new URL(url).host] },
  repository: { url: `${url}/acme/shop.git`, secretName: "github" },
};

async function must(method: string, workspace: string, path: string, body?: object): Promise<any> {
  const reply = await api(method, `/v1/workspaces/${ns.id(workspace)}${path}`, { body });
  assert.ok(reply.status < 300, JSON.stringify(reply.body));
  return reply.body;
}

before(async () => {
  await ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "github", labels: { "agora.dev/usable": "true" } },
    stringData: { token: `${TOKEN}\n` },
  });
  const commands = {
    acp: { command: ["node", "/app/scripted.mjs"] },
    launch: { command: ["node", "/app/team.mjs"] },
  };
  const spec = {
    enabled: true,
    image: "localhost/agora-example:latest",
    env: { MODULE: coder },
    ...commands,
  };
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "AgentModule",
    metadata: { name: coder },
    spec,
  });
});
after(() =>
  Promise.all([
    github.stdin.end(),
    ns.delete(),
    kubectl("delete", "agentmodule", coder),
    api("PUT", "/v1/autonomy", { body: { enabled: false } }),
  ]),
);

test("the chart's modules are installed, switched off", async () => {
  assert.equal(
    await kubectl(
      "get",
      "agentmodules",
      "claude",
      "codex",
      "cursor",
      "--output",
      "jsonpath={.items[*].spec.image}",
    ),
    "agora-claude agora-codex agora-cursor",
  );
  const { items } = (await api("GET", "/v1/modules")).body;
  assert.deepEqual(
    ["claude", "codex", "cursor"].map(
      (id) => items.find((module: any) => module.id === id)?.enabled,
    ),
    [false, false, false],
  );
});

test("a declared parent launches three children in three worktrees, each with its own server in the shared browser", async () => {
  await ns.workspace("team", { ...base, start: true });
  await ns.cursor("lead", { workspace: "team", goal: "lead", launch: { adapter: coder } });
  await ns.cursor("stray", { workspace: "team", launch: { adapter: "claude" } });
  const { status } = await ns.until("cursor/lead", "end", ({ phase }) =>
    /done|failed/i.test(phase),
  );
  const pages: string[][] =
    (await api("GET", `/v1/cursors/${ns.id("lead")}`)).body.result?.map((page: string) =>
      page.split(" "),
    ) ?? assert.fail(status.reason);

  assert.deepEqual(
    pages.map(([goal, readme]) => `${goal} ${readme}`),
    ["red first", "green first", "blue first"],
    pages.join("\n"),
  );
  assert.equal(new Set(pages.flatMap(([, , port, folder]) => [port, folder])).size, 6);
  await ns.until("cursor/stray", "fail", ({ reason }) => /claude is not enabled/.test(reason));
});

test("a session streams through the gateway, and is resumed after a suspend with each event once", async () => {
  const said = async (last: string) => {
    await must("POST", "team", "/agent/messages", { text: `Say "${last}".` });
    const response = await fetch(`${GATEWAY_URL}/api/workspaces/${ns.id("team")}/agent/events`, {
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    const texts: string[] = [];
    for await (const { data } of serverSentEvents(response)) {
      const event = JSON.parse(data);
      if (event.type === "session_update") texts.push(event.payload.update.content.text);
      if (event.type === "turn_ended" && texts.includes(last)) return texts;
    }
  };
  const { id, branch } = await must("POST", "team", "/agent", { agent: coder });
  assert.deepEqual([branch, await said("one")], ["main", ["one"]]);
  await must("POST", "team", "/suspend");
  await ns.phase("workspace/team", "Suspended");
  await must("POST", "team", `/agent/sessions/${id}/resume`);
  assert.deepEqual(await said("two"), ["one", "two"]);
  await ns.kubectl("delete", "workspace", "team", "--wait=false");
});

test("a cursor with a worktree outlives a fork of its suspended workspace", async () => {
  await ns.workspace("origin", { repository: base.repository, network: base.network, start: true });
  await ns.cursor("branched", { workspace: "origin", worktree: {} });
  await eventually(
    "its worktree",
    async () => (await must("GET", "origin", "/files/worktrees")).items.length === 1,
  );
  await must("POST", "origin", "/suspend");
  await ns.workspace("offshoot", { forkFrom: { workspace: "origin" }, start: true });
  await ns.phase("workspace/offshoot", "Active");
  await must("POST", "origin", "/resume");
  assert.equal((await api("GET", `/v1/cursors/${ns.id("branched")}`)).body.status, "pending");
  await ns.kubectl("delete", "workspace", "origin", "offshoot", "--wait=false");
});

test("a followed log is cut off when its reader loses access", async () => {
  await ns.workspace("logging", { start: true });
  await ns.cursor("talker", {
    workspace: "logging",
    launch: { adapter: "command", command: ["sh", "-c", "echo hello; sleep 600"] },
  });
  const headers = { authorization: `Bearer ${await serviceAccount(ns, "reader", "viewer")}` };
  const log = await eventually("the log", async () => {
    const response = await fetch(`${GATEWAY_URL}/v1/cursors/${ns.id("talker")}/logs?follow=1`, {
      headers,
    });
    return response.ok && response;
  });
  const cut = assert.rejects(log.text());
  await ns.kubectl("delete", "rolebinding", "reader");
  await cut;
  await ns.kubectl("delete", "workspace", "logging", "--wait=false");
});

test("three autonomous workspaces finish their queues through a restart, then sleep and wake to look again", async () => {
  const names = ["deleted", "crashed", "untouched"];
  const task = (number: number, first = "") => ({
    number,
    body: `${first}\nRun \`echo ${number} >>../worked\`.`,
  });
  const issues = [task(1), task(2, "@wait-for go"), task(3)];
  const pod = async (name: string) => (await ns.pods(name))[0];
  const loop = (name: string) => must("GET", name, "/agent/loop");
  const worked = async (name: string) => String(await must("GET", name, "/files/worked"));
  await api("PUT", "/v1/autonomy", { body: { enabled: true } });
  for (const name of names) {
    assign(name, issues);
    const hostConnection = { url, repository: `acme/${name}`, secretName: "github" };
    const autonomy = {
      active: true,
      agent: coder,
      hostConnection,
      policy: [{ id: "all", kind: "execute", decision: "allow" }],
      pollEvery: "20s",
    };
    await ns.workspace(name, { ...base, autonomy });
  }
  for (const name of names)
    await ns.until(
      `workspace/${name}`,
      "complete a task",
      ({ autonomy }) => autonomy?.completed === 1,
    );
  for (const name of names)
    await eventually("the second task", async () => (await loop(name)).task?.number === 2);
  await Promise.all([
    ns.kubectl("delete", "pod", (await pod("deleted")).metadata.name),
    killContainer(await pod("crashed"), "agent"),
  ]);

  for (const name of names) {
    await eventually("its module", async () =>
      ns.kubectl(
        "exec",
        (await pod(name)).metadata.name,
        "--container",
        `module-${coder}`,
        "--",
        "touch",
        "/home/module/go",
      ),
    );
  }
  for (const name of names) {
    await ns.until(
      `workspace/${name}`,
      "run out of tasks",
      ({ autonomy }) => autonomy.terminal === "Idle",
    );
    assert.equal(await worked(name), "1\n2\n3\n");
  }
  assert.ok((await api("GET", "/v1/autonomy")).body.items.every((item: any) => item.satisfied));

  await ns.kubectl("delete", "workspace", "deleted", "crashed", "--wait=false");
  await must("POST", "untouched", "/tools/browser_open", { url: "data:text/html,kept" });
  const since = (await api("GET", `/v1/events?workspace=${ns.id("untouched")}&last=1`)).body.next;
  await must("POST", "untouched", "/suspend");
  const asleep = () => ns.phase("workspace/untouched", "Suspended");
  await asleep();
  await eventually("a wake", () => pod("untouched"));
  await asleep();
  assign("untouched", [...issues, task(4)]);
  const assignedAt = Date.now();
  await ns.until(
    "workspace/untouched",
    "do the new task",
    ({ autonomy }) => autonomy.completed === 4,
  );
  const { items } = (
    await api(
      "GET",
      `/v1/events?workspace=${ns.id("untouched")}&since=${since}&types=browser.started,workspace.started`,
    )
  ).body;
  assert.deepEqual(
    items.filter(({ time }: any) => Date.parse(time) < assignedAt),
    [],
  );
});
