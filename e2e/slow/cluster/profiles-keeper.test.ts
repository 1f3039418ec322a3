// A keeper that cannot start, or whose node is lost.
import assert from "node:assert/strict";
import { test } from "node:test";
import { keeperOf, Member, namespaceWithAccounts } from "../../lib/accounts.ts";
import { kubectl, Namespace } from "../../lib/cluster.ts";
import { joinSecondNode, NETWORK_VOLUME, onlyOn, secondNode } from "../../lib/nodes.ts";

test("a quota with no room for the keeper is named, and the member joins once it is lifted", async () => {
  await using ns = await Namespace.create("keeper-quota");
  await ns.kubectl("create", "quota", "pods", "--hard=pods=1");
  await ns.until("resourcequota/pods", "be counted", (status) => status.used);
  const member = await Member.of(ns, "work", "member", { start: true });
  await member.condition(/^ProfileShared=False KeeperNotReady: .*exceeded quota/);
  assert.match(await member.shell("echo it runs"), /it runs/);
  assert.match((await member.api("GET", "")).body.problem, /profile work.*exceeded quota/);
  await assert.rejects(
    member.tool("browser_navigate", { url: "http://localhost/" }),
    /exceeded quota/,
  );

  await ns.kubectl("delete", "quota", "pods");
  await member.condition(/^ProfileShared=True/);
});

test("members work on while the keeper's node is lost, and the taint moves the keeper", async (t) => {
  await using ns = await namespaceWithAccounts("keeper-lost");
  await joinSecondNode();
  t.after(async () => {
    await kubectl("uncordon", "node1");
    await secondNode("leave");
  });
  await kubectl("cordon", "node1");
  const first = await Member.of(ns, "work", "first", {
    start: true,
    ...NETWORK_VOLUME,
    ...onlyOn("node1"),
  });
  assert.equal((await keeperOf(ns, "work")).spec.nodeName, "node2");
  await kubectl("uncordon", "node1");
  await first.open();
  await first.ask("/sign-in?user=demo");
  const second = await Member.of(ns, "work", "second", onlyOn("node1"));
  await second.open();
  await second.comesToHave(/demo, turn 1/);

  await secondNode("kill");
  assert.match(await first.ask("/rotate"), /demo, turn 2/);
  const condition = await first.condition(/^ProfileShared=False KeeperAway: .*kubectl taint/);
  await kubectl(.../kubectl (taint .*)$/.exec(condition)![1]!.split(" "));
  await first.condition(/^ProfileShared=True/);
  assert.equal((await keeperOf(ns, "work")).spec.nodeName, "node1");
  await second.comesToHave(/demo, turn 2/);
});
