// Profiles that the released version wrote, with its holders and copies, across an upgrade.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { HOSTS, keeperOf, Member, namespaceWithAccounts } from "../../lib/accounts.ts";
import { kubectl, type Namespace } from "../../lib/cluster.ts";
import { joinSecondNode, NETWORK_VOLUME, onlyOn, secondNode } from "../../lib/nodes.ts";
import { identity, installReleased, leaveReleased, upgrade } from "../../lib/released.ts";

let ns: Namespace;
let resting: Member;
let holder: Member;
let copy: Member;
let pods: unknown[];

/** The released Workspace has no network rules. */
const old = (profile: string, name: string, spec = {}) =>
  Member.of(ns, profile, name, { network: undefined, ...spec });

async function fill(member: Member, user: string): Promise<void> {
  await member.ask(`/sign-in?user=${user}`);
  await member.run(`localStorage.basket = "pears for ${user}"`);
  await member.storeInDatabase(`a note of ${user}`);
}

async function assertHas(member: Member, host: string, user: string): Promise<void> {
  const login = new RegExp(`${user}, turn 1\\. Basket: pears for ${user}`);
  assert.match(await member.open(host), login);
  assert.match(await member.readDatabase(), new RegExp(`a note of ${user}`));
}

before(async () => {
  ns = await namespaceWithAccounts("profiles-upgrade");
  await installReleased();

  resting = await old("quiet", "resting");
  await resting.open();
  await fill(resting, "rita");
  await resting.suspend();

  holder = await old("busy", "holder", NETWORK_VOLUME);
  await holder.open();
  await fill(holder, "hugo");
  copy = await old("busy", "copy");
  await copy.open("mail");
  await fill(copy, "cora");
  assert.equal((await holder.pod()).metadata.name, "profile-busy");
  await copy.condition(/^ProfileShared=False OneWayCopy/);
  pods = [await identity(holder), await identity(copy)];

  await upgrade(HOSTS);
});

after(async () => {
  await ns.delete();
  await secondNode("leave");
  await leaveReleased();
});

test("the old holder and the old copy run on, and say that they share at their next start", async () => {
  for (const member of [holder, copy]) {
    await member.condition(/^ProfileShared=False SharesAtNextStart/);
    await member.condition(/^RestartRequired=True/);
  }
  assert.match(await holder.ask(), /hugo, turn 1/);
  assert.match(await copy.ask(), /cora, turn 1/);
  // Only the new controller is left to declare this cursor to the old copy.
  await ns.tool("copy", await ns.cursor("later", { workspace: "copy" }), "cursor_list");
  assert.deepEqual([await identity(holder), await identity(copy)], pods);
});

test("a suspended holder's logins are all there, for a new member and for itself", async () => {
  await using fresh = await Member.of(ns, "quiet", "fresh");
  await assertHas(fresh, "accounts", "rita");
  await assertHas(resting, "accounts", "rita");
  assert.equal((await resting.pod()).metadata.name, "workspace-resting-0");
  await resting[Symbol.asyncDispose]();
});

test("a member on another node gets the logins of a holder that still runs", async (t) => {
  await joinSecondNode();
  // Without the holder, the keeper would now go to the second node, and wait there for the volume.
  await kubectl("cordon", "node1");
  t.after(() => kubectl("uncordon", "node1"));
  await using far = await Member.of(ns, "busy", "far", onlyOn("node2"));
  await assertHas(far, "accounts", "hugo");
  assert.equal((await keeperOf(ns, "busy")).spec.nodeName, "node1");

  await holder.ask("/rotate");
  await far.comesToHave(/hugo, turn 2/);
  assert.deepEqual(await identity(holder), pods[0]);
});

test("a copy's own login joins the profile at its next start, and the holder keeps the newer one", async () => {
  await copy.suspend();
  await assertHas(copy, "mail", "cora");
  assert.match(await copy.open(), /hugo, turn 2/);
  await copy.suspend();

  await holder.suspend();
  await assertHas(holder, "mail", "cora");
  assert.match(await holder.open(), /hugo, turn 2\. Basket: pears for hugo/);
  assert.match(await holder.readDatabase(), /a note of hugo/);
  await holder.condition(/^ProfileShared=True/);
});
