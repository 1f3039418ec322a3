// Whatever happens to a workspace's pod, its login, its files and its cursors survive.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, type Namespace } from "../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../lib/desk.ts";
import { killContainer } from "../lib/servers.ts";

describe("a signed-in workspace survives", { concurrency: 2 }, () => {
  let ns: Namespace;
  before(async () => void (ns = await namespaceWithShop("durability")));
  after(() => ns.delete());

  async function deletePod(desk: Desk, ...options: string[]): Promise<void> {
    await ns.kubectl(
      "delete",
      "pod",
      (await desk.pod()).metadata.name,
      "--ignore-not-found",
      ...options,
    );
  }

  async function events(desk: Desk, types: string): Promise<any[]> {
    return (await api("GET", `/v1/events?workspace=${ns.id(desk.name)}&since=0&types=${types}`))
      .body.items;
  }

  test("three suspends, the first while frozen, without multiplying its tabs", async () => {
    await using desk = await Desk.signedIn(ns, "cycled");
    await desk.operate("freeze");
    for (let cycle = 0; cycle < 3; cycle++) {
      await desk.operate("suspend");
      assert.match(await desk.login(), /Signed in as demo/, `cycle ${cycle}`);
    }
    await desk.assertIntact();
    assert.equal((await desk.api("GET", "/tabs")).body.items.length, 1);
    assert.equal((await events(desk, "workspace.started")).length, 4);
  });

  test("the deletion of its pod in every phase", async () => {
    await using desk = await Desk.signedIn(ns, "deleted");
    await deletePod(desk);
    await deletePod(desk); // Its replacement, which is starting.
    await desk.assertIntact();

    await desk.operate("freeze");
    await desk.phase("Frozen");
    await deletePod(desk);
    await desk.assertIntact();

    const { name } = (await desk.pod()).metadata;
    await desk.change({ replicas: 0 });
    await ns.kubectl("delete", "pod", name, "--ignore-not-found");
    await desk.phase("Suspended");
    await desk.change({ replicas: 1 });
    await desk.assertIntact();

    // An active agent puts off idleness, and a paused one does not.
    await api("POST", `/v1/cursors/${ns.id("deleted")}/pause`);
    await desk.change({ idleAfter: "1s" });
    await desk.phase("Idle");
    await deletePod(desk);
    await eventually(
      "the cursor to resume",
      async () => (await api("POST", `/v1/cursors/${ns.id("deleted")}/resume`)).status === 200,
    );
    await desk.assertIntact();
  });

  test("a kill of each container, and a tab that eats all its memory", async () => {
    await using desk = await Desk.signedIn(ns, "killed", { budget: { memoryMb: 700 } });
    const pod = await desk.pod();
    // A login is promised to survive a kill once it is 2 s old.
    await desk.shell("sleep 2");
    for (const container of ["agent", "desktop"]) {
      await killContainer(pod, container);
      await desk.assertIntact();
    }

    const crashes = async () =>
      (await events(desk, "browser.crashed,browser.tab.crashed,desktop.restarted")).length;
    const before = await crashes();
    const glutton = new Desk(ns, "killed", await ns.cursor("glutton", { workspace: "killed" }));
    await glutton.tool("browser_open", { url: "about:blank" });
    const expression = "for (const meals = []; ; ) meals.push(new Uint8Array(1 << 26).fill(1))";
    await assert.rejects(glutton.tool("browser_eval", { expression }));
    await eventually("an event about it", async () => (await crashes()) > before);
    await desk.assertIntact();
    assert.equal((await desk.pod()).metadata.uid, pod.metadata.uid);
  });

  test("a full disk and a damaged snapshot, each refused clearly", async () => {
    await using desk = await Desk.signedIn(ns, "cramped", {
      storage: { className: "bounded", size: "96Mi", onDelete: "Delete" },
    });
    const good = await desk.operate("checkpoint", { snapshot: true });
    await desk.shell("cat /dev/zero > filler; true");
    const refused = await desk.api("POST", "/checkpoint", { snapshot: true });
    assert.deepEqual([refused.status, refused.body.code], [507, "disk_full"]);
    await desk.suspend();
    await desk.shell("rm filler");
    await desk.operate("restore", { checkpoint: good.id });
    await desk.assertIntact();

    const damage = "find /var/lib/agora/snapshots -type f -exec truncate --size=-4096 {} +";
    await ns.kubectl(
      "exec",
      (await desk.pod()).metadata.name,
      "--container",
      "agent",
      "--",
      "sh",
      "-c",
      damage,
    );
    assert.match(
      (await desk.api("POST", "/restore", { checkpoint: good.id })).body.error,
      /damaged/,
    );
    await desk.assertIntact();
  });
});
