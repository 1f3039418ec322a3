// Deleting a workspace with kubectl while forks are still to copy it.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";

describe("a deleted source", () => {
  let ns: Namespace;
  before(async () => void (ns = await Namespace.create("fork-deletion")));
  after(() => ns.delete());

  const PURGED = { modules: [], storage: { onDelete: "Delete" } };
  const gone = (name: string) =>
    eventually(
      `${name} to go`,
      async () =>
        !(await ns.find(`workspace/${name}`)) && !(await ns.find(`pvc/workspace-${name}`)),
    );

  test("passes its data down a chain of forks, even in a foreground deletion", async () => {
    await (await Desk.declare(ns, "first", PURGED)).shell("echo buy pears > notes.txt");
    await ns.workspace("second", { ...PURGED, forkFrom: { workspace: "first" } });
    await ns.workspace("third", { ...PURGED, forkFrom: { workspace: "second" } });
    await ns.kubectl(
      "delete",
      "workspace",
      "first",
      "second",
      "--cascade=foreground",
      "--wait=false",
    );
    await using third = new Desk(ns, "third", "");
    await third.condition(/^Forked=True Copied/);
    assert.equal((await third.api("GET", "/files/notes.txt")).body, "buy pears\n");
    await gone("first");
    await gone("second");
  });

  test("waits with no pod for forks that cannot start, until each is put right or deleted", async () => {
    const source = await Desk.declare(ns, "source", PURGED);
    await source.shell("echo buy plums > notes.txt");
    const stuck = { ...PURGED, forkFrom: { workspace: "source" }, runtimeClassName: "unlisted" };
    await using mended = await Desk.declare(ns, "mended", stuck);
    await ns.workspace("hopeless", stuck);
    await ns.kubectl("delete", "workspace", "source", "--wait=false");
    await source.condition(/^Ready=False ForkPending.*hopeless, mended/);
    await eventually("its pod to go", async () => (await ns.pods("source")).length === 0);

    await mended.change({ runtimeClassName: null });
    await mended.condition(/^Forked=True Copied/);
    assert.match(await mended.shell("cat notes.txt"), /buy plums/);
    await source.condition(/^Ready=False ForkPending.*waits for hopeless;/);
    await ns.kubectl("delete", "workspace", "hopeless");
    await gone("source");
  });
});
