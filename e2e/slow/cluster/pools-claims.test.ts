// What a claim gets from a pool, and for how long.
import "../../lib/on-node.ts";
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { api, eventually, kubectl, type Namespace } from "../../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../../lib/desk.ts";
import {
  assertEachHasItsOwn,
  gatewayReplicas,
  isClaimed,
  MemberHistory,
  names,
  Pool,
} from "../../lib/pool.ts";
import { killContainer, leader, SYSTEM } from "../../lib/servers.ts";

/** A script that opens a database, and resolves to the result of `request` on its one store. */
const inDatabase = (request: string) => `new Promise((resolve, reject) => {
  const opening = indexedDB.open("account");
  opening.onerror = () => reject(opening.error);
  opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
  opening.onsuccess = () => {
    const transaction = opening.result.transaction("keys", "readwrite");
    const request = transaction.objectStore("keys").${request};
    transaction.oncomplete = () => resolve(request.result ?? "nothing");
  };
})`;

let ns: Namespace;
before(async () => void (ns = await namespaceWithShop("pool-claims")));
after(() => ns.delete());

test("racing claims each get their own member, across gateways and changes of leader", async () => {
  await using pool = await Pool.declare(ns, "raced", { replicas: 2, max: 8 });
  await pool.filled(2);
  using history = await MemberHistory.begin(pool);
  const replicas = await gatewayReplicas();
  assert.equal(replicas.length, 2);
  const first = await leader();

  // The first leader is deposed as the claims arrive, and the second is killed while they wait for members to start.
  async function changeLeaders(): Promise<void> {
    await kubectl("delete", "pod", first.metadata.name, ...SYSTEM, "--wait=false");
    const second = await leader();
    assert.notEqual(second.metadata.name, first.metadata.name);
    await eventually("more members", () => history.versions().length > 2, { intervalMs: 20 });
    await killContainer(second, "controller");
  }
  const [, ...claims] = await Promise.all([
    changeLeaders(),
    ...[...replicas, ...replicas].map((url) => pool.claim({ url })),
    ...["one", "two", "three"].map((name) => pool.claimByCursor(name)),
  ]);

  await assertEachHasItsOwn(claims);
  await pool.shows({ claims: 7, claimedReplicas: 7, readyReplicas: 1 });
  const claimed = (await pool.members()).filter(isClaimed);
  assert.deepEqual(names(claimed), claims.map((claim) => claim.name).sort());
  assert.ok(Math.max(...history.counts()) <= 8, "the pool never passed its max");
  for (const versions of history.versions()) {
    const holders = versions.flatMap((it) => it.metadata.annotations["agora.dev/claim"] ?? []);
    assert.ok(new Set(holders).size <= 1, `one member was claimed by ${holders.join(", ")}`);
  }
});

test("nothing of one claim reaches the next but the profile's logins", async () => {
  const spec = { replicas: 1, max: 1, keepAfter: "1s", template: { profile: "handed-on" } };
  await using pool = await Pool.declare(ns, "single", spec);
  const first = await pool.claim({ fields: { goal: "A private errand" } });
  await first.tool("browser_open", { url: `${SHOP}?private` });
  await first.signIn();
  await first.tool("browser_eval", { expression: `sessionStorage.draft = "private"` });
  await first.shell("echo private | tee left.txt /tmp/left.txt /dev/shm/left.txt");
  await first.tool("desktop_launch", { command: "sleep", args: ["4321"], wait_ms: 0 });
  await first.tool("board_post", { kind: "note", topic: "private", text: "private" });
  const traces = async (desk: Desk) => ({
    tabs: await desk.tool("browser_tabs"),
    files: await desk.shell("cat left.txt /tmp/left.txt /dev/shm/left.txt; true"),
    programs: await desk.shell("grep -qs '432[1]' /proc/[0-9]*/cmdline && echo private; true"),
    board: await desk.tool("board_read"),
    events: JSON.stringify((await api("GET", `/v1/events?workspace=${ns.id(desk.name)}`)).body),
  });
  for (const [place, text] of Object.entries(await traces(first)))
    assert.match(text, /private/, `the first claim's ${place}`);
  await first.finish();
  await first.gone();

  const second = await pool.claim();
  assert.notEqual(second.name, first.name);
  for (const [place, text] of Object.entries(await traces(second)))
    assert.doesNotMatch(text, /private/, `the second claim's ${place}`);
  assert.match(await second.tool("browser_open", { url: SHOP }), /Signed in as demo/);
  assert.match(await second.login(), /three pears/);
  assert.equal(await second.tool("browser_eval", { expression: "sessionStorage.length" }), "0");
  await assert.rejects(ns.tool(second.name, first.token, "browser_tabs"), /unauthorized|forbidden/);
});

test("a sign-in that is made while members wait is on the first page of a claim", async () => {
  const template = { profile: "later" };
  await using pool = await Pool.declare(ns, "early", { replicas: 2, max: 2, template });
  const waiting = names(await pool.filled(2));
  await using person = await Desk.signedIn(ns, "person", template);
  await eventually("the profile to hold the login", async () => {
    const { items } = (await api("GET", `/v1/profiles?namespace=${ns.name}`)).body;
    return items.find((profile: any) => profile.name === "later").sites.includes("shop");
  });

  const first = await pool.claim();
  assert.match(await first.tool("browser_open", { url: SHOP }), /Signed in as demo/);
  assert.match(await first.login(), /three pears/);

  // IndexedDB travels only when the browser that wrote it stops.
  await person.tool("browser_eval", { expression: inDatabase(`put("a refresh token", "key")`) });
  await person.suspend();
  const second = await pool.claim();
  assert.match(await second.tool("browser_open", { url: SHOP }), /Signed in as demo/);
  const stored = await second.tool("browser_eval", { expression: inDatabase(`get("key")`) });
  assert.match(stored, /a refresh token/);
  assert.deepEqual([first.name, second.name].sort(), waiting);
});

test("a member stays while any cursor works in it, and for keepAfter beyond that", async () => {
  await using pool = await Pool.declare(ns, "kept", { replicas: 0, keepAfter: "5s" });
  using history = await MemberHistory.begin(pool);
  const [brief, parent] = await Promise.all([pool.claim(), pool.claimByCursor("parent")]);
  const child = await api("POST", "/v1/cursors", { token: parent.token, body: { name: "child" } });
  await parent.finish();
  await brief.finish();
  const endedAt = (await api("GET", `/v1/cursors/${brief.cursor}`)).body.ended_at;
  await brief.gone();

  const deleted = history.states.flat().find((it) => it.metadata.deletionTimestamp);
  assert.equal(deleted.metadata.name, brief.name);
  // Kubernetes rounds its times down to a second.
  assert.ok(Date.parse(deleted.metadata.deletionTimestamp) + 1000 >= Date.parse(endedAt) + 5000);

  await ns.tool(parent.name, child.body.token, "cursor_complete", { result: "done" });
  await parent.gone();
  await ns.condition("cursor/parent", /^Ready=False WorkspaceNotFound/);
  assert.equal((await ns.find("cursor/parent")).status.result, "done");
  assert.deepEqual(await pool.members(), [], "an ended Cursor claims no second member");
});

test("the template's ttl ends a claim whose agent has vanished, and no member that waits", async () => {
  await using pool = await Pool.declare(ns, "abandoned", { replicas: 2, template: { ttl: "6s" } });
  const waiting = names(await pool.filled(2));
  const claim = await pool.claim();
  await claim.tool("cursor_status");
  await claim.gone();
  const left = names(await pool.filled(2));
  assert.equal(waiting.filter((name) => left.includes(name)).length, 1);
});

test("a waiting member that someone uses by name is never handed out", async () => {
  await using pool = await Pool.declare(ns, "touched", { replicas: 1 });
  const [touched] = names(await pool.filled(1));
  const write = { command: "touch", args: ["left.txt"] };
  await new Desk(ns, touched!, "").operate("tools/desktop_exec", write);
  const claim = await pool.claim();
  assert.notEqual(claim.name, touched);
  await pool.shows({ claims: 1, claimedReplicas: 2 });
});

test("a double click gives no member twice, and strands none", async () => {
  await using pool = await Pool.declare(ns, "clicked", { replicas: 1, max: 3, keepAfter: "1s" });
  await pool.filled(1);
  const twice = <T>(action: () => Promise<T>) => Promise.all([action(), action()]);

  const posted = await twice(() => pool.claim({ fields: { name: "same" } }));
  // Of two creations at once, the API server refuses one.
  await twice(() =>
    pool.declareCursor("twin").catch((error) => assert.match(`${error}`, /exists/)),
  );
  const claims = [...posted, await pool.claimOf("twin")];
  await assertEachHasItsOwn(claims);
  await pool.shows({ claims: 3, claimedReplicas: 3 });

  for (const claim of posted) {
    const replies = await twice(() => api("DELETE", `/v1/cursors/${claim.cursor}`));
    const statuses = replies.map((reply) => reply.status);
    assert.ok(Math.min(...statuses) < 300 && Math.max(...statuses) < 500, statuses.join());
  }
  await twice(() => ns.kubectl("delete", "cursor", "twin", "--ignore-not-found"));
  await Promise.all(claims.map((claim) => claim.gone()));
  await pool.shows({ claims: 3, claimedReplicas: 0, readyReplicas: 1 });
});
