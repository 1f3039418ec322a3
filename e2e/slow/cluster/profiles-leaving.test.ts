// The ways in which logins and members part: a fork, a sandbox, and a claim that is deleted while it is in use.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { HOSTS, keeperToGo, Member, namespaceWithAccounts } from "../../lib/accounts.ts";
import type { Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { soon } from "../../lib/poll.ts";

let ns: Namespace;
before(async () => void (ns = await namespaceWithAccounts("profiles-leaving")));
after(() => ns.delete());

async function signedIn(profile: string, name: string): Promise<Member> {
  const member = await Member.of(ns, profile, name);
  await member.open();
  await member.ask("/sign-in?user=demo");
  return member;
}

test("a fork of a suspended member gets the profile's current login, and the keeper goes again", async () => {
  await using source = await signedIn("forked", "source");
  await source.suspend();
  await using other = await Member.of(ns, "forked", "other");
  await other.open();
  assert.match(await other.ask("/rotate"), /demo, turn 2/);
  await other.suspend();

  const spec = { forkFrom: { workspace: "source" }, network: { allow: HOSTS } };
  await using fork = new Member(ns, "fork", (await Desk.declare(ns, "fork", spec)).token);
  assert.match(await fork.open(), /demo, turn 2/);
  await keeperToGo(ns, "forked");
});

test("a member that is made a sandbox gets no later login", async () => {
  await using leaving = await signedIn("left", "leaving");
  await using staying = await Member.of(ns, "left", "staying");
  await staying.open();
  await staying.comesToHave(/demo, turn 1/);
  await leaving.change({ profile: null, sandbox: true });
  await leaving.condition(/^ProfileShared=False Sandboxed/);

  // The sandbox can reach no private site any more, so the tab that it has open shows what it holds.
  await staying.run('localStorage.basket = "pears"');
  await staying.suspend();
  await staying.comesToHave(/Basket: pears/);
  assert.match(await leaving.run('localStorage.basket ?? "empty"'), /empty/);
});

test("a claim that is deleted under a running member makes way for an empty profile", async () => {
  await using running = await signedIn("erased", "running");
  await running.condition(/^ProfileShared=True/);
  const { uid } = (await ns.find("pvc/profile-erased")).metadata;
  await ns.kubectl("delete", "pvc/profile-erased", "--wait=false");
  await soon("a new claim", async () => (await ns.find("pvc/profile-erased")).metadata.uid !== uid);
  await running.condition(/^ProfileShared=True/);

  await using later = await Member.of(ns, "erased", "later");
  assert.match(await later.open(), /nobody/);
});
