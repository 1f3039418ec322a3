// What a deleted workspace leaves, and who gets it. The tests follow one volume, in order.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, Namespace, run } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";

const COMPLETE = `curl -sf -H "Authorization: Bearer $AGORA_TOKEN" -d '{"result":7}' $AGORA_URL/v1/workspaces/$AGORA_WORKSPACE/tools/cursor_complete`;

describe("a deleted workspace's data", () => {
  let ns: Namespace;
  const create = (body: object) =>
    api("POST", "/v1/workspaces", { body: { name: ns.id("left"), ...body } });
  const remove = async (name: string) =>
    assert.equal((await api("DELETE", `/v1/workspaces/${ns.id(name)}`)).body.problem, null);
  const runs = async (name: string) =>
    (await api("GET", `/v1/workspaces/${ns.id(name)}/files/runs`)).body;

  before(async () => {
    ns = await Namespace.create("retained");
    await ns.workspace("left", { start: true, modules: [] });
    await ns.cursor("payer", {
      workspace: "left",
      launch: { adapter: "command", command: ["sh", "-c", `echo paid >> ~/runs; ${COMPLETE}`] },
    });
    await ns.phase("cursor/payer", "done");
    await remove("left");
  });
  after(() => ns.delete());

  test("is not taken through the API by a caller who did not ask, by a sandbox or by a fork", async () => {
    const unasked = await create({});
    assert.deepEqual([unasked.status, unasked.body.code], [409, "data_retained"]);
    await assert.rejects(run("agora", ["create", ns.id("left")]), /--reuse-data/);
    const sandboxed = await create({ reuse_data: true, config: { sandbox: true } });
    assert.deepEqual([sandboxed.status, sandboxed.body.code], [409, "conflict"]);
    await ns.workspace("other");
    const fork = await api("POST", `/v1/workspaces/${ns.id("other")}/fork`, {
      body: { name: "left" },
    });
    assert.deepEqual([fork.status, fork.body.code], [409, "conflict"]);
    assert.equal(await ns.find("workspace/left"), undefined);
  });

  test("is neither opened nor purged by the manifest of a sandbox or a fork, and the purge says so", async () => {
    const manifests: [object, RegExp][] = [
      [{ sandbox: true, start: true }, /^Ready=False VolumeNotSandboxed/],
      [{ forkFrom: { workspace: "other" } }, /^Ready=False VolumeExists/],
    ];
    for (const [spec, refusal] of manifests) {
      await ns.workspace("left", spec);
      await ns.condition("workspace/left", refusal);
      await assert.rejects(
        run("agora", ["delete", ns.id("left"), "--purge"]),
        /is deleted, but its volume claim workspace-left stays/,
      );
      assert.equal(await ns.find("workspace/left"), undefined);
      assert.equal((await ns.find("pvc/workspace-left")).metadata.deletionTimestamp, undefined);
    }
  });

  test("goes to a caller who asks, with an Event, and its finished agent does not run again", async () => {
    await run("agora", ["create", ns.id("left"), "--reuse-data", "--start"]);
    await eventually("the Event", async () =>
      /DataReused.*workspace-left/.test(await ns.kubectl("events", "--for", "workspace/left")),
    );
    const payer = (await api("GET", `/v1/cursors/${ns.id("payer")}`)).body;
    assert.deepEqual([payer.status, payer.result], ["done", 7]);
    assert.equal(await runs("left"), "paid\n");
  });

  test("reaches a fork though its source is purged just after the fork is made", async () => {
    await using copy = new Desk(ns, "copy", "");
    const fork = await api("POST", `/v1/workspaces/${ns.id("left")}/fork?wake=0`, {
      body: { name: "copy" },
    });
    assert.equal(fork.status, 201);
    assert.equal((await api("DELETE", `/v1/workspaces/${ns.id("left")}?purge=1`)).status, 200);
    await copy.condition(/^Forked=True Copied/);
    assert.equal(await runs("copy"), "paid\n");
    await eventually(
      "the source to go",
      async () => !(await ns.find("workspace/left")) && !(await ns.find("pvc/workspace-left")),
    );
  });
});
