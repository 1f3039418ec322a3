// Workspaces that share logins through a keeper, in steps that build on each other.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { tabOf } from "../lib/browser-agent.ts";
import { soon } from "../lib/poll.ts";
import { type Member, StandaloneProfile } from "../lib/standalone-profile.ts";
import { TestSite } from "../lib/test-site.ts";

const site = await TestSite.start();
const profile = await StandaloneProfile.make(site.browserArgs);
after(async () => {
  await profile[Symbol.asyncDispose]();
  site.stop();
});
await profile.startKeeper();
const [ann, bob] = [await profile.member(), await profile.member()];

const SHOP = "http://shop.test/logins.html";
const cookies = async ({ agent }: Member) =>
  (await agent.value("fetch('/whoami').then((reply) => reply.text())")).replace("Cookies: ", "");
const setCookie = ({ agent }: Member, cookie: string) =>
  agent.value(`fetch('/cookie?set=${encodeURIComponent(cookie)}').then((reply) => reply.ok)`);
const token = ({ agent }: Member) => agent.value("localStorage.getItem('token')");
const has = (member: Member, cookie: string, item: string | null) =>
  soon(`${cookie} and ${item}`, async () => {
    assert.deepEqual([await cookies(member), await token(member)], [cookie, item]);
    return true;
  });

async function signIn(member: Member, value: string): Promise<void> {
  await setCookie(member, `session=${value}; HttpOnly`);
  await member.agent.value(`localStorage.token = "${value}"`);
}

async function signOut(member: Member): Promise<void> {
  await setCookie(member, "session=; Max-Age=0");
  await member.agent.value("localStorage.clear()");
}

test("a sign-in, a new token and a sign-out reach an open page, and none comes back to its maker", async () => {
  await Promise.all([ann.agent.visit(SHOP), bob.agent.visit(SHOP)]);
  await signIn(ann, "one");
  await has(bob, "session=one", "one");
  await signIn(bob, "two");
  await has(ann, "session=two", "two");
  await signOut(ann);
  await has(bob, "none", null);
  assert.deepEqual(await ann.agent.value("events"), [["token", "two"]]);
  assert.deepEqual(await bob.agent.value("events"), [
    ["token", "one"],
    ["token", null],
  ]);
  assert.deepEqual(
    site.requests.filter((path) => path.includes("agora")),
    [],
  );
});

test("what a page stores as it leaves is in another member's first page of that site", async () => {
  const odd = String.raw`"\ud800 \ufffd0041 \u0000 €"`;
  const script = `localStorage[${odd}] = ${odd}; onpagehide = () => localStorage.last = "words"; location = "${SHOP}"`;
  await ann.agent.visit(
    site.page(`<meta charset=utf-8><script>${script}</script>`, "callback.test"),
  );
  await soon("the shop", async () => (await ann.agent.value("location.href")) === SHOP);
  // A checkpoint with a snapshot records all that the browser holds, and the sign-in is sent after that.
  await ann.pod.admin.must("POST", "W/checkpoint", { label: "signed out", snapshot: true });
  await signIn(ann, "three");
  await has(bob, "session=three", "three");
  await bob.agent.visit("http://callback.test/logins.html");
  assert.deepEqual(await bob.agent.value(`[first.items[${odd}] === ${odd}, first.items.last]`), [
    true,
    "words",
  ]);
  await bob.agent.visit(SHOP);
});

test("an isolated tab neither has the logins nor adds to them, and closing the last tab loses nothing", async () => {
  const shop = tabOf(await bob.agent.use("tabs"));
  const isolated = tabOf(await bob.agent.use("open", { url: SHOP, isolated: true }));
  assert.deepEqual([await cookies(bob), await token(bob)], ["none", null]);
  await signIn(bob, "private");
  await bob.agent.use("action", { action: "close", tab: isolated });
  await bob.agent.use("action", { action: "focus", tab: shop });
  await setCookie(bob, "last=moment");
  await bob.agent.use("action", { action: "close", tab: shop });
  await has(ann, "session=three; last=moment", "three");
  await bob.agent.visit(SHOP);
  assert.match(await cookies(bob), /session=three/);
  await setCookie(bob, "last=; Max-Age=0");
  await has(ann, "session=three", "three");
});

test("a change waits on a member's volume while the keeper is away, even through a kill", async () => {
  await profile.killKeeper();
  await signIn(bob, "four");
  await bob.pod.admin.must("POST", "W/checkpoint", { snapshot: true });
  await bob.pod.restart("SIGKILL");
  const waking = cookies(bob);
  await profile.startKeeper();
  assert.equal(await waking, "session=four");
  await has(ann, "session=four", "four");
});

test("restoring an older snapshot leaves the shared logins as they are", async () => {
  await ann.pod.admin.must("POST", "W/restore", { checkpoint: "signed out" });
  await ann.agent.visit(SHOP);
  assert.deepEqual(
    [await cookies(ann), await ann.agent.value("first.items.token")],
    ["session=four", "four"],
  );
});

test("IndexedDB travels from a stop to a start, and a stopped member has a sign-out before its page loads", async () => {
  await bob.pod.end("SIGTERM");
  await ann.agent.value("put(new Blob(['refresh token']))");
  await signOut(ann);
  await ann.pod.end("SIGTERM");
  await bob.pod.restart();
  assert.equal(await bob.agent.value("get().then((blob) => blob.text())"), "refresh token");
  assert.deepEqual([await cookies(bob), await bob.agent.value("first.items")], ["none", {}]);
});
