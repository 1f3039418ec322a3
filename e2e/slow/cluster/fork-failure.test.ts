// A copy that fails every time, which takes a minute and a half to be given up.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { processesIn } from "../../lib/servers.ts";

test("a fork names the file that it cannot read, stops trying, and tries again when its spec changes", async () => {
  await using ns = await Namespace.create("fork-failure");
  await using source = await Desk.declare(ns, "source");
  await source.shell("echo kept > notes.txt");
  // Only root can make a file that the workspace's user neither owns nor may read.
  const [runner] = processesIn(await source.pod(), "agora-runner");
  const foreign = `/proc/${runner}/root/home/agora/foreign`;
  writeFileSync(foreign, "x", { mode: 0o600 });

  await ns.workspace("fork", { modules: [], forkFrom: { workspace: "source" } });
  await using fork = new Desk(ns, "fork", "");
  const status = async () => (await ns.find("workspace/fork")).status?.fork;
  const cause = /could not read foreign: Permission denied/;
  assert.match(await fork.condition(/^Running=False CopyFailed/), cause);
  assert.equal((await status()).phase, "Retrying");

  await eventually("it to give up", async () => (await status()).phase === "Failed", {
    timeoutMs: 180_000,
  });
  assert.equal((await status()).failures, 6);
  assert.match(await fork.condition(/^Ready=False CopyFailed/), cause);
  await eventually("its pod to go", async () => (await ns.pods("fork")).length === 0);

  rmSync(foreign);
  await fork.change({ replicas: 0 });
  await fork.change({ replicas: 1 });
  await fork.condition(/^Forked=True Copied/);
  assert.equal((await fork.api("GET", "/files/notes.txt")).body, "kept\n");
});
