// A restore from a backup, done as Velero does it: every object comes back with no UID, owner or status, pods included.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";

const COMPLETE = `curl -sf -H "Authorization: Bearer $AGORA_TOKEN" -d '{"result":7}' $AGORA_URL/v1/workspaces/$AGORA_WORKSPACE/tools/cursor_complete`;

function restored({
  apiVersion,
  kind,
  metadata: { name, labels, annotations },
  spec,
  data,
}: any): object {
  return { apiVersion, kind, metadata: { name, labels, annotations }, spec, data };
}

test("a restore runs no agent again, wakes nothing, and leaves a workspace that starts", async () => {
  await using ns = await Namespace.create("restore");
  const desk = await Desk.declare(ns, "office");
  await desk.tool("cursor_spawn", { name: "helper" });
  const launch = (script: string) => ({
    workspace: "office",
    launch: { adapter: "command", command: ["sh", "-c", script] },
  });
  await ns.cursor("finished", launch(`echo finished >> ~/runs; ${COMPLETE}`));
  await ns.phase("cursor/finished", "done");
  await ns.cursor("busy", launch("echo busy >> ~/runs; sleep 600"));
  await ns.phase("cursor/busy", "running");
  await eventually(
    "both agents to have run",
    async () => (await desk.api("GET", "/files/runs")).body === "finished\nbusy\n",
  );
  await eventually("the helper's mirror", async () =>
    (await ns.kubectl("get", "cursors")).includes("helper"),
  );

  const backup = JSON.parse(
    await ns.kubectl("get", "secrets,pods,cursors,workspaces", "--output", "json"),
  ).items;
  await ns.kubectl("delete", "workspaces,cursors", "--all");
  await eventually(
    "the Secrets to go",
    async () => (await ns.kubectl("get", "secrets", "--output", "name")) === "",
  );
  for (const object of backup) await ns.apply(restored(object));

  assert.equal((await ns.phase("cursor/finished", "done")).status.result, 7);
  await eventually("the restored pod to go", async () => (await ns.pods("office")).length === 0);
  await eventually(
    "the restored mirror to go",
    async () => !(await ns.kubectl("get", "cursors")).includes("helper"),
  );
  await desk.condition(/^Ready=True OnDemand/);

  await desk.operate("start");
  assert.match((await ns.phase("cursor/busy", "failed")).status.reason, /restored/);
  const finished = (await api("GET", `/v1/cursors/${ns.id("finished")}`)).body;
  assert.deepEqual([finished.status, finished.result], ["done", 7]);
  await ns.cursor("later", launch(`echo later >> ~/runs; ${COMPLETE}`));
  await ns.phase("cursor/later", "done");
  assert.equal((await desk.api("GET", "/files/runs")).body, "finished\nbusy\nlater\n");
});

test("a restored fork opens its own volume, and is not copied again", async () => {
  await using ns = await Namespace.create("restore-fork");
  await ns.workspace("source");
  const fork = await Desk.declare(ns, "fork", { forkFrom: { workspace: "source" } });
  await fork.shell("echo its own work > notes.txt");
  await fork.suspend();
  const backup = await ns.find("workspace/fork");
  await ns.kubectl("delete", "workspaces", "--all");
  await ns.apply(restored(backup));
  await fork.condition(/^Ready=True OnDemand/);
  assert.equal((await fork.api("GET", "/files/notes.txt")).body, "its own work\n");
});
