// A workspace's life on the cluster: waking, idling, forking, sharing a profile and being deleted.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, kubectl, Namespace } from "../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../lib/desk.ts";
import { FIXTURES } from "../lib/fixtures.ts";
import { example } from "../lib/manual.ts";

describe("a workspace", { concurrency: 2 }, () => {
  let ns: Namespace;
  before(async () => void (ns = await namespaceWithShop("lifecycle")));
  after(() => ns.delete());

  test("is woken once by fifty calls, and a call during a suspend runs once, in the next pod", async () => {
    await using desk = await Desk.declare(ns, "woken");
    await Promise.all(Array.from({ length: 50 }, () => desk.tool("cursor_status")));
    const first = await desk.pod();
    const scheduled = await ns.kubectl(
      "get",
      "events",
      "--field-selector",
      `involvedObject.name=${first.metadata.name},reason=Scheduled`,
      "--output",
      "name",
    );
    assert.equal(scheduled.split("\n").length, 1);

    await desk.change({ replicas: 0 });
    await ns.until("workspace/woken", "stop", (status) => status.phase.startsWith("Suspend"));
    await desk.change({ replicas: 1 });
    await desk.shell("echo ran >> calls");
    await desk.operate("suspend");
    await desk.shell("echo ran >> calls");
    assert.match(await desk.shell("wc -l calls"), /\b2 calls/);
    assert.notEqual((await desk.pod()).metadata.uid, first.metadata.uid);
  });

  test("idles, freezes and suspends by itself, and takes changes to its spec without a restart", async () => {
    await ns.workspace("unused", {
      start: true,
      modules: [],
      idleAfter: "1s",
      suspendAfter: "never",
    });
    await using desk = new Desk(ns, "unused", "");
    await desk.phase("Idle");
    const pod = await desk.pod();
    await desk.operate("resize", { width: 800, height: 600 });
    await desk.change({
      layout: "max",
      freezeOnIdle: true,
      budget: { memoryMb: 1024, cpuPercent: 50 },
    });
    assert.deepEqual((await desk.phase("Frozen")).status.screen, {
      width: 800,
      height: 600,
      layout: "max",
    });
    await desk.condition(/^RestartRequired=True/);
    assert.equal((await desk.pod()).metadata.uid, pod.metadata.uid);

    await desk.change({ suspendAfter: "1s" });
    await desk.phase("Suspended");
    assert.deepEqual(await ns.pods("unused"), []);
    await desk.change({ suspendAfter: "never" });
    await desk.operate("resume");
    const desktop = (await desk.pod()).spec.containers.find(
      (container: any) => container.name === "desktop",
    );
    const { cpu, memory } = desktop.resources.limits;
    assert.deepEqual({ cpu, memory }, { cpu: "500m", memory: "1Gi" });
    assert.match(await ns.kubectl("events", "--for", "workspace/unused"), /Suspended/);
  });

  test("is forked with its logins and files, whether it runs or not, and is left untouched", async () => {
    await using source = await Desk.signedIn(ns, "source");
    const forked = await source.tool("workspace_op", { op: "fork", name: "live-copy" });
    await using live = new Desk(ns, "live-copy", /agc_[\w.-]+[\w-]/.exec(forked)![0]);
    await live.visit();
    await live.assertIntact();
    await assert.rejects(new Desk(ns, "live-copy", source.token).tool("browser_tabs"), /40[13]/);
    await live.shell("echo buy plums > notes.txt");
    await source.assertIntact();
    assert.match(await source.tool("workspace_list"), /live-copy/);
    await live[Symbol.asyncDispose]();

    await source.change({ replicas: 0 });
    await source.phase("Suspended");
    await using cold = await Desk.declare(ns, "cold-copy", { forkFrom: { workspace: "source" } });
    await cold.condition(/^Forked=True Copied/);
    await cold.visit();
    await cold.assertIntact();
    await eventually(
      "the source's pod to go again",
      async () => (await ns.pods("source")).length === 0,
    );
    await source.phase("Suspended");
  });

  test("shares logins both ways through a named profile, which no purge touches", async () => {
    await using first = await Desk.signedIn(ns, "first", { profile: "work" });
    await using second = await Desk.declare(ns, "second", { profile: "work" });
    await second.visit();
    assert.match(await second.login(), /Signed in as demo, three pears/);
    await second.tool("browser_eval", { expression: 'localStorage.basket = "one fig"' });
    await eventually("the change to arrive", async () => /one fig/.test(await first.login()));

    await first.api("DELETE", "?purge=1");
    await eventually("its volume to go", async () => !(await ns.find("pvc/workspace-first")));
    assert.equal((await ns.find("pvc/profile-work")).metadata.deletionTimestamp, undefined);
    await second.condition(/^ProfileShared=True/);
  });

  test("that is made again under its name finds its data, and honours none of the old tokens", async () => {
    const old = await Desk.signedIn(ns, "again");
    await ns.kubectl("delete", "workspace", "again");
    await ns.condition("cursor/again", /^Ready=False WorkspaceNotFound/);
    await ns.workspace("again", {
      modules: [],
      network: { allow: ["shop"] },
      storage: { onDelete: "Delete" },
    });
    const token = await eventually("a new token", () =>
      ns.token("again").then((now) => now !== old.token && now),
    );
    await assert.rejects(old.tool("cursor_status"), /401/);
    const desk = new Desk(ns, "again", token);
    await desk.visit();
    await desk.assertIntact();

    await desk.change({ ttl: "1s" });
    await eventually(
      "it to expire with its volume",
      async () => !(await ns.find("workspace/again")) && !(await ns.find("pvc/workspace-again")),
    );
  });

  test("tells a caller why it cannot start, and starts once that is put right", async () => {
    await using desk = await Desk.declare(ns, "mistaken", {
      storage: { className: "missing" },
      image: "localhost/missing:1",
    });
    await assert.rejects(desk.tool("cursor_status"), /no StorageClass missing/);
    await desk.change({ storage: { className: null } });
    await desk.condition(/^Ready=False ImageUnavailable/);
    await desk.change({ image: null });
    await desk.phase("Active");
  });

  test("does not hold up the deletion of its namespace", async () => {
    const doomed = await Namespace.create("doomed");
    await (await Desk.declare(doomed, "busy")).tool("cursor_spawn", { name: "child" });
    await kubectl("delete", "namespace", doomed.name, "--timeout", "4m");
    assert.equal((await api("GET", `/v1/workspaces/${doomed.id("busy")}`)).status, 404);
  });
});

describe("a manifest", () => {
  let ns: Namespace;
  before(async () => void (ns = await Namespace.create("manifests")));
  after(() => ns.delete());

  test("from the examples or the manual is accepted", async () => {
    await using manual = await Namespace.create("manual");
    await manual.apply(
      `${example("workspaces.md", "A first workspace", "yaml")}---\n${example("workspaces.md", "Forks", "yaml")}`,
    );
    await manual.condition("workspace/experiment", /^Forked=True SourceEmpty/);
    assert.match(
      await ns.kubectl("apply", "--dry-run=server", "--filename", "crds/examples"),
      /workspace.agora.dev\/research created/,
    );
  });

  for (const { version, folder } of FIXTURES) {
    test(`written for ${version} is accepted, with no field unknown`, async () => {
      assert.match(
        await ns.kubectl(
          "apply",
          "--dry-run=server",
          "--validate=strict",
          "--filename",
          `${folder}/manifests`,
        ),
        /cursor.agora.dev\/shopper created/,
      );
    });
  }

  test("with a bad value is refused, with the field named", async () => {
    const mistakes: [object, RegExp][] = [
      [{ ttl: 300 }, /spec\.ttl/],
      [{ suspendAfter: "300" }, /spec\.suspendAfter.*90s, 1h30m or 2d/],
      [{ height: 2161 }, /spec\.height/],
      [{ storage: { size: "lots" } }, /spec\.storage\.size/],
      [
        { browserArgs: ["--lang=de", "--remote-debugging-port=9222"] },
        /spec\.browserArgs\[1\].*debugging port/,
      ],
      [{ browserArgs: ["-user-data-dir=/tmp"] }, /spec\.browserArgs\[0\]/],
      [{ repository: { url: "https://user:password@git/a" } }, /spec\.repository\.url/],
    ];
    await Promise.all(
      mistakes.map(([spec, message]) => assert.rejects(ns.workspace("demo", spec), message)),
    );
    await assert.rejects(ns.workspace("with.dot"), /metadata\.name/);
    await assert.rejects(
      ns.cursor("agent", { workspace: "demo", launch: { adapter: "command" } }),
      /spec\.launch\.command/,
    );
    await assert.rejects(
      ns.cursor("agent", { workspace: "demo", parent: "agent" }),
      /spec\.parent/,
    );
  });

  test("cannot change what the pod reads only once", async () => {
    await ns.workspace("demo");
    await assert.rejects(
      ns.workspace("demo", { forkFrom: { workspace: "other" } }),
      /spec\.forkFrom/,
    );
    await ns.cursor("agent", { workspace: "demo", permissions: ["browser"] });
    await assert.rejects(
      ns.cursor("agent", { workspace: "demo" }),
      /spec\.permissions.*cannot change/,
    );
  });
});
