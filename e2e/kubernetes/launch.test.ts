// Agents in modules' containers: launched ones and an ACP session.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ADMIN_TOKEN, api, eventually, GATEWAY_URL, kubectl } from "../lib/cluster.ts";
import { base, coder, must, ns } from "../lib/coders.ts";
import { serviceAccount } from "../lib/gateway.ts";
import { serverSentEvents } from "../lib/sse.ts";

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
