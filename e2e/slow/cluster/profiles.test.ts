// Three members of one profile on two nodes. Each test goes on from the state in which the one before left them.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  keeperOf,
  keeperPod,
  keeperToGo,
  listed,
  Member,
  namespaceWithAccounts,
} from "../../lib/accounts.ts";
import { api, type Namespace } from "../../lib/cluster.ts";
import { joinSecondNode, nodeOf, onlyOn, secondNode } from "../../lib/nodes.ts";
import { soon } from "../../lib/poll.ts";
import { killContainer, leader, signalContainer } from "../../lib/servers.ts";

/** A change is promised to survive a crash once it is this old. */
const SAFE_MS = 2000;

let ns: Namespace;
let ana: Member;
let ben: Member;
let cy: Member;

before(async () => {
  ns = await namespaceWithAccounts("profiles");
  // There is one node so far, so the profile's volume is tied to that.
  ana = await Member.of(ns, "work", "ana", onlyOn("node1"));
  await ana.open();
  await joinSecondNode();
  ben = await Member.of(ns, "work", "ben", onlyOn("node2"));
  cy = await Member.of(ns, "work", "cy", onlyOn("node1"));
  await Promise.all([ben.open(), cy.open()]);
});

after(async () => {
  await ns.delete();
  await secondNode("leave");
});

async function allHave(login: RegExp): Promise<void> {
  for (const member of [ana, ben, cy]) await member.comesToHave(login);
}

test("a sign-in, a rotation, local storage and a sign-out in any member reach the others", async () => {
  assert.deepEqual([await nodeOf(ana), await nodeOf(ben)], ["node1", "node2"]);
  await ben.ask("/sign-in?user=demo");
  await allHave(/demo, turn 1/);
  await cy.ask("/rotate");
  await allHave(/demo, turn 2/);
  await ana.run('localStorage.basket = "pears"');
  await allHave(/Basket: pears/);
  await ana.ask("/sign-out");
  await ben.run("localStorage.clear()");
  await allHave(/nobody\. Basket: empty/);
  for (const member of [ana, ben, cy]) await member.condition(/^ProfileShared=True/);
});

test("a suspended member's first page has what changed meanwhile, and it revives nothing", async () => {
  await ana.ask("/sign-in?user=demo");
  await allHave(/demo, turn 1/);
  await ben.suspend();
  await ana.ask("/rotate");
  await ana.run('localStorage.basket = "figs"');
  await cy.comesToHave(/turn 2\. Basket: figs/);
  assert.match(await ben.page(), /demo, turn 2\. Basket: figs/);

  await ben.suspend();
  await ana.ask("/sign-out");
  await cy.comesToHave(/nobody/);
  assert.match(await ben.page(), /nobody/);
  await ben.run('localStorage.basket = "plums"');
  await allHave(/nobody\. Basket: plums/);
});

test("nothing is lost when a member, the keeper or the controller is killed", async () => {
  await cy.ask("/sign-in?user=demo");
  await setTimeout(SAFE_MS);
  await killContainer(await cy.pod(), "agent");
  await allHave(/demo, turn 1/);

  await ben.ask("/rotate");
  await setTimeout(SAFE_MS);
  const first = await keeperOf(ns, "work");
  await killContainer(first, "keeper");
  await allHave(/demo, turn 2/);

  await signalContainer(await leader(), "controller", "SIGKILL");
  await ana.ask("/rotate");
  await allHave(/demo, turn 3/);

  // The next keeper has another address, which only the next leader can tell the members.
  await ns.kubectl("delete", keeperPod("work"));
  await ben.ask("/rotate");
  await allHave(/demo, turn 4/);
  assert.notEqual((await keeperOf(ns, "work")).metadata.uid, first.metadata.uid);
});

test("a member of another profile has none of these logins, and no way to their keeper", async () => {
  await using teller = await Member.of(ns, "bank", "teller");
  assert.match(await teller.open(), /nobody\. Basket: empty/);
  await teller.ask("/sign-in?user=teller");
  const address = (await keeperOf(ns, "work")).status.podIP;
  await assert.rejects(
    teller.tool("browser_navigate", { url: `https://${address}:7789/` }),
    /network_denied/,
  );
  await allHave(/demo, turn 4/);

  // This cluster enforces no policy, so the API server is asked which pods each rule selects.
  const selected = async (peers: any[]) => {
    const local = peers.filter((peer) => peer.podSelector && !peer.namespaceSelector);
    assert.equal(local.length, 1);
    const labels = Object.entries(local[0].podSelector.matchLabels).map((pair) => pair.join("="));
    return (await ns.kubectl("get", "pods", `--selector=${labels}`, "--output=name")).split("\n");
  };
  const { egress } = (await ns.find("networkpolicy/workspace-teller")).spec;
  assert.deepEqual(await selected(egress.flatMap((rule: any) => rule.to ?? [])), [
    keeperPod("bank"),
  ]);
  const { ingress } = (await ns.find("networkpolicy/keeper-work")).spec;
  assert.deepEqual(
    await selected(ingress.flatMap((rule: any) => rule.from)),
    ["ana", "ben", "cy"].map((name) => `pod/workspace-${name}-0`),
  );
});

test("the keeper goes with the last member, whose last change and the sites stay", async () => {
  await Promise.all([ben.suspend(), cy.suspend()]);
  await ana.ask("/rotate");
  await ana.open("mail");
  await ana.ask("/sign-in?user=reader");
  await ana.suspend();
  await keeperToGo(ns, "work");
  const { sites, site_count, members } = await listed(ns, "work");
  assert.deepEqual([sites, site_count, members.length], [["accounts", "mail"], 2, 3]);
});

test("a member whose volume is on another node than the profile's can be the first to wake", async () => {
  assert.match(await ben.page(), /demo, turn 5/);
  assert.match(await ben.open("mail"), /reader, turn 1/);
  const keeper = await keeperOf(ns, "work");
  assert.deepEqual([await nodeOf(ben), keeper.spec.nodeName], ["node2", "node1"]);
  assert.match(await cy.page(), /demo, turn 5/);
});

test("a profile is erased only when nothing uses it, and naming it again finds nothing", async () => {
  const erase = () => api("DELETE", `/v1/profiles/${ns.id("work")}`);
  await ana.change({ profile: null });
  await ben.change({ profile: null });
  await cy[Symbol.asyncDispose]();
  await soon("only the pod that was made for it to use it", async () => {
    const { status, body } = await erase();
    assert.equal(status, 409);
    return body.error.endsWith(": ben");
  });
  const parts = ["get", "secrets,networkpolicies", "--selector=agora.dev/keeper=work"];
  const uids = () => ns.kubectl(...parts, "--output=jsonpath={.items[*].metadata.uid}");
  const old = (await uids()).split(" ");
  assert.equal(old.length, 2);

  await ben.suspend();
  assert.equal((await erase()).status, 200);
  await ben.change({ profile: "work" });
  assert.match(await ben.open(), /nobody\. Basket: empty/);
  assert.deepEqual((await listed(ns, "work")).sites, []);
  const now = await uids();
  assert.ok(!old.some((uid) => now.includes(uid)));

  await ns.kubectl("delete", "workspace", "ben");
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "WorkspacePool",
    metadata: { name: "spare" },
    spec: { replicas: 0, template: { profile: "work" } },
  });
  assert.match((await erase()).body.error, /the pool spare still names/);
  await ns.kubectl("delete", "workspacepool", "spare");
  assert.equal((await erase()).status, 200);
  await keeperToGo(ns, "work");
  await soon("nothing to be left", async () => !(await ns.find("pvc/profile-work")));
  await soon("its key and policy to go", async () => (await uids()) === "");
});
