// Cursors as Kubernetes objects: declared ones, mirrors of spawned ones, and what changing them does.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, Namespace } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";

describe("cursors", () => {
  let ns: Namespace;
  let boss: Desk;

  before(async () => {
    ns = await Namespace.create("cursors");
    boss = await Desk.declare(ns, "team");
  });
  after(() => ns.delete());

  async function spawn(
    parent: string,
    name: string,
  ): Promise<{ object: string; id: string; token: string }> {
    const { status, body } = await api("POST", "/v1/cursors", {
      token: parent,
      body: { name, goal: `Be ${name}` },
    });
    assert.equal(status, 201, JSON.stringify(body));
    return { object: `cursor/${body.id.split(".")[1]}`, id: body.id, token: body.token };
  }

  const pause = (object: string, paused: boolean) =>
    ns.kubectl("patch", object, "--type", "merge", "--patch", JSON.stringify({ spec: { paused } }));

  test("that are declared get a Secret and narrowed permissions, and wake nothing", async () => {
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "Cursor",
      metadata: { name: "junior" },
      spec: { workspace: "team", parent: "senior", goal: "Help" },
    });
    await ns.condition("cursor/junior", /^Ready=False ParentNotFound/);
    await ns.cursor("senior", {
      workspace: "team",
      permissions: ["browser", "spawn", "workspace"],
    });
    await ns.until(
      "cursor/junior",
      "be narrowed",
      (status) => status.permissions.join() === "browser,spawn",
    );
    const token = await ns.token("junior");
    const variables = Object.entries<string>((await ns.find("secret/junior-token")).data).map(
      ([name, value]) => [name, atob(value)],
    );
    assert.deepEqual(Object.fromEntries(variables), {
      AGORA_URL: "http://agora.agora-system.svc",
      AGORA_TOKEN: token,
      AGORA_CURSOR: ns.id("junior"),
      AGORA_WORKSPACE: ns.id("team"),
      AGORA_GOAL: "Help",
    });
    assert.deepEqual(await ns.pods("team"), []);
    await assert.rejects(ns.tool("team", token, "desktop_exec", { command: "true" }), /process/);
  });

  test("never replace a Secret that Agora did not make", async () => {
    await ns.kubectl(
      "create",
      "secret",
      "generic",
      "taken-token",
      "--from-literal",
      "password=mine",
    );
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "Cursor",
      metadata: { name: "taken" },
      spec: { workspace: "team" },
    });
    await ns.condition("cursor/taken", /^Ready=False NameTaken/);
    assert.deepEqual((await ns.find("secret/taken-token")).data, { password: btoa("mine") });
    await ns.kubectl("delete", "cursor", "taken");
  });

  test("that are spawned show as a tree, with progress in few writes and then their result", async () => {
    const child = await spawn(boss.token, "child");
    const grandchild = await spawn(child.token, "grandchild");
    await ns.until(
      grandchild.object,
      "name its parent",
      (status) => `cursor/${status.parent}` === child.object,
    );
    assert.match(await ns.kubectl("get", "cursors"), /^grandchild-\w+ +team +child-\w+ /m);
    assert.doesNotMatch(await ns.kubectl("get", "secrets"), /child/);

    const [version, began] = [
      (await ns.find(grandchild.object)).metadata.resourceVersion,
      performance.now(),
    ];
    for (let step = 1; step <= 100; step++)
      await ns.tool("team", grandchild.token, "cursor_report", { text: `step ${step}` });
    await ns.until(
      grandchild.object,
      "show the last report",
      (status) => status.progress?.message === "step 100",
    );
    const seconds = (performance.now() - began) / 1000;
    const query = `watch=1&resourceVersion=${version}&timeoutSeconds=1&fieldSelector=metadata.name=${grandchild.object.split("/")[1]}`;
    const writes = (
      await ns.kubectl(
        "get",
        "--raw",
        `/apis/agora.dev/v1alpha1/namespaces/${ns.name}/cursors?${query}`,
      )
    ).split("\n").length;
    assert.ok(writes <= 3 + 2 * seconds, `${writes} writes in ${seconds} s`);

    const result = { price: 12.5, stops: [null, "Lima"] };
    await ns.tool("team", grandchild.token, "cursor_complete", { result });
    assert.deepEqual((await ns.phase(grandchild.object, "done")).status.result, result);
  });

  test("are paused and resumed by spec.paused", async () => {
    const child = await spawn(boss.token, "pausable");
    const click = () => ns.tool("team", child.token, "desktop_move", { x: 1, y: 1 });
    await eventually("its mirror", () => pause(child.object, true));
    await ns.phase(child.object, "paused");
    await assert.rejects(click(), /paused/);
    await pause(child.object, false);
    await eventually("its calls to work again", click);
  });

  test("take their subtree with them when they are deleted", async () => {
    const child = await spawn(boss.token, "doomed");
    const grandchild = await spawn(child.token, "heir");
    await ns.until(grandchild.object, "be shown", (status) => status.color);
    await ns.kubectl("delete", child.object);
    await ns.phase(grandchild.object, "cancelled");
    await assert.rejects(ns.tool("team", child.token, "cursor_report", { text: "still here" }));
    assert.ok(!(await ns.find(child.object)), "its mirror came back");
  });

  test("that need a person show in the workspace's status until control returns", async () => {
    await boss.tool("human_request", { reason: "Solve the <b>puzzle</b>" });
    const { status } = await ns.until(
      "workspace/team",
      "need a person",
      (status) => status.needsHuman.length > 0,
    );
    assert.deepEqual(
      [status.needsHuman[0].cursor, status.needsHuman[0].reason],
      ["team", "Solve the <b>puzzle</b>"],
    );
    await boss.operate("control-take");
    await ns.until("workspace/team", "name who has control", (status) => status.controlledBy);
    await boss.operate("control-return");
    await ns.until(
      "workspace/team",
      "need nobody",
      (status) => status.needsHuman.length === 0 && !status.controlledBy,
    );
  });

  test("enter a workspace that their tree did not make only with a person, who can also bring them back", async () => {
    await using finance = await Desk.declare(ns, "finance");
    const transfer = (id: string, workspace: string, token?: string) =>
      api("POST", `/v1/cursors/${id}/transfer`, { token, body: { workspace } });
    const spy = await spawn(boss.token, "spy");
    await assert.rejects(
      boss.tool("cursor_control", { cursor: spy.id, op: "transfer", workspace: "finance" }),
      /own tree/,
    );
    assert.equal((await transfer(spy.id, "finance", boss.token)).status, 403);
    const inPod = `curl -s -H "Authorization: Bearer ${boss.token}" -d '{"workspace":"finance"}' http://127.0.0.1:7788/v1/cursors/${spy.id}/transfer`;
    assert.match(await boss.shell(inPod), /own tree/);
    assert.deepEqual(await ns.pods(finance.name), []);

    for (const workspace of ["finance", "team"]) {
      const moved = await transfer(spy.id, workspace);
      assert.equal(moved.status, 200, JSON.stringify(moved.body));
      await ns.tool(workspace, spy.token, "cursor_report", { text: `in ${workspace}` });
    }
  });

  test("move with their subtree to a workspace that an agent created, and keep their tokens", async () => {
    assert.match(
      await boss.tool("workspace_create", { name: "annex", config: { idle_after: "1h30m" } }),
      /agc_/,
    );
    assert.equal((await ns.phase("workspace/annex", "Created")).spec.idleAfter, "1h30m");
    await assert.rejects(boss.tool("workspace_create", { name: "annex" }), /exists already/);
    await assert.rejects(
      boss.tool("workspace_create", { name: "nosy", config: { profile: "finance" } }),
      /profile/,
    );

    const child = await spawn(boss.token, "mover");
    const grandchild = await spawn(child.token, "follower");
    await assert.rejects(
      boss.tool("cursor_control", { cursor: child.id, op: "transfer", workspace: "default.annex" }),
      /namespace/,
    );
    await boss.tool("cursor_control", { cursor: child.id, op: "transfer", workspace: "annex" });
    await ns.until(grandchild.object, "have moved", (status) => status.workspace === "annex");

    const hasty = await spawn(boss.token, "hasty");
    await boss.tool("cursor_control", { cursor: hasty.id, op: "transfer", workspace: "annex" });
    await ns.tool("annex", hasty.token, "cursor_report", {
      text: "moved as soon as it was spawned",
    });

    const stranger = await ns.cursor("stranger", {
      workspace: "team",
      permissions: ["spawn", "workspace"],
    });
    const strangersChild = {
      cursor: (await spawn(stranger, "intruder")).id,
      op: "transfer",
      workspace: "annex",
    };
    await assert.rejects(ns.tool("team", stranger, "cursor_control", strangersChild), /own tree/);

    await ns.kubectl("delete", "workspace", "team");
    await ns.tool("annex", grandchild.token, "cursor_complete", { result: "arrived" });
    assert.equal((await ns.phase(grandchild.object, "done")).status.result, "arrived");
    await eventually(
      "the mirrors left behind to go",
      async () => !(await ns.kubectl("get", "cursors")).includes("pausable"),
    );
    assert.equal((await ns.find(child.object)).status.workspace, "annex");
  });
});
