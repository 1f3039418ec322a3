// The upgrade from the released chart and binaries, by the changelog's steps.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cdpCursor, quietConnection } from "../../lib/cdp-cluster.ts";
import { api } from "../../lib/cluster.ts";
import { comesToList, credential, storeLogin } from "../../lib/credential-secrets.ts";
import { Desk, namespaceWithShop } from "../../lib/desk.ts";
import { deployed, identity, installReleased, leaveReleased, upgrade } from "../../lib/released.ts";

async function imagesOf(desk: Desk): Promise<string[]> {
  return (await desk.pod()).spec.containers.map((container: any) => container.image);
}

async function tabsOf(desk: Desk): Promise<string[][]> {
  return (await desk.api("GET", "/tabs")).body.items.map((tab: any) => [tab.id, tab.url]);
}

test("an upgrade from the released version keeps a running workspace and a suspended one", async (t) => {
  await using ns = await namespaceWithShop("upgrade");
  t.after(leaveReleased);
  await installReleased();

  // The released Workspace has no network rules.
  const suspended = await Desk.signedIn(ns, "suspended", { network: undefined });
  const suspendedTabs = await tabsOf(suspended);
  await suspended.suspend();
  const running = await Desk.signedIn(ns, "running", { network: undefined });
  const spawned = await api("POST", "/v1/cursors", {
    token: running.token,
    body: { name: "spawned" },
  });
  assert.ok(spawned.body.token, JSON.stringify(spawned.body));
  await running.phase("Active");
  const runningTabs = await tabsOf(running);
  const before = await identity(running);
  for (const image of await imagesOf(running)) assert.match(image, /^localhost\/released\//);

  await upgrade(["shop"]);

  // The old pod cannot read this permission, which must hold up nothing else.
  const address = await cdpCursor(ns, "script", "running");
  await ns.condition("cursor/script", /^Ready=False PodOutdated: .*cdp: suspend the workspace/);
  assert.match((await running.api("GET", "/cdp/json/version")).body.error, /suspend the workspace/);

  // Nor does it know credentials. A cursor that it has already lives on when it is given one.
  await storeLogin(ns, "shop", { password: "open sesame" });
  await running.change({ credentials: [credential("shop")] });
  await ns.cursor("buyer", { workspace: "running", credentials: ["shop"] });
  const grant = JSON.stringify({ spec: { credentials: ["shop"] } });
  await ns.kubectl("patch", "cursor", "running", "--type=merge", "--patch", grant);
  await running.condition(/^CredentialsUsable=False PodOutdated/);
  await ns.condition("cursor/buyer", /^Ready=False PodOutdated: .*without credentials/);
  await ns.condition("cursor/running", /^CredentialsGranted=False PodOutdated/);
  await comesToList(running, /suspend the workspace/);
  const body = { workspace: ns.id("running"), credentials: ["shop"] };
  assert.match((await api("POST", "/v1/cursors", { body })).body.error, /suspend the workspace/);

  // Only the new controller is left to declare this cursor to the old pod.
  const later = await ns.cursor("later", { workspace: "running" });
  await ns.tool("running", later, "cursor_list");
  await ns.tool("running", spawned.body.token, "cursor_list");
  await running.assertIntact();
  assert.deepEqual(await tabsOf(running), runningTabs);
  assert.deepEqual(await identity(running), before);
  await suspended.phase("Suspended");
  assert.deepEqual(await ns.pods("suspended"), []);

  await running.suspend();
  const current = [deployed.images.podAgent, deployed.images.desktop];
  for (const [desk, tabs] of [
    [suspended, suspendedTabs],
    [running, runningTabs],
  ] as const) {
    await desk.assertIntact();
    assert.deepEqual(await tabsOf(desk), tabs);
    assert.deepEqual(
      await imagesOf(desk),
      current.map(({ repository, tag }) => `${repository}:${tag}`),
    );
  }
  await ns.tool("running", spawned.body.token, "cursor_list");
  using _ = await quietConnection(address);
  await ns.condition("cursor/script", /^Ready=True/);
  for (const name of ["buyer", "running"]) {
    const { body } = await api("GET", `/v1/cursors/${ns.id(name)}`);
    assert.deepEqual(body.credentials, ["shop"]);
  }
});
