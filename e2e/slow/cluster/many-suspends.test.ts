// Nothing is lost or piles up over many suspends.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api } from "../../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../../lib/desk.ts";

test("a signed-in workspace survives twenty suspends without multiplying its tabs", async (context) => {
  const ns = await namespaceWithShop("many-suspends");
  context.after(() => ns.delete());
  await using desk = await Desk.signedIn(ns, "cycled");
  for (let cycle = 0; cycle < 20; cycle++) {
    await desk.operate("suspend");
    assert.match(await desk.login(), /Signed in as demo/, `cycle ${cycle}`);
  }
  await desk.assertIntact();
  assert.equal((await desk.api("GET", "/tabs")).body.items.length, 1);
  const starts = `/v1/events?workspace=${ns.id(desk.name)}&since=0&types=workspace.started`;
  assert.equal((await api("GET", starts)).body.items.length, 21);
});
