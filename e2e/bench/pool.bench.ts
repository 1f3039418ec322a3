// From a claim to a signed-in page, beside making the same workspace from nothing and using one that already runs.
// ROUNDS=1 makes a quick run.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { interleave, report, timed } from "../lib/bench.ts";
import { api } from "../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../lib/desk.ts";
import { Claim, Pool, TEMPLATE } from "../lib/pool.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 9);
/** A browser goes on working for a moment after it has started, which would slow the next contender. */
const SETTLE_MS = 2000;
const template = { ...TEMPLATE, profile: "shop" };

await using ns = await namespaceWithShop("bench");
const running = await Desk.signedIn(ns, "running", template);
await using pool = await Pool.declare(ns, "measured", { replicas: 1, keepAfter: "1s", template });
let created = 0;

async function post(path: string, body: object): Promise<any> {
  const reply = await api("POST", path, { body });
  assert.equal(reply.status, 201, JSON.stringify(reply.body));
  return reply.body;
}

async function cursorIn(workspace: string): Promise<Claim> {
  const { token, id } = await post("/v1/cursors", { workspace: ns.id(workspace) });
  return new Claim(ns, workspace, token, id);
}

/** The time to get a desktop and open the shop in it. The reply of `browser_open` is the page's snapshot. */
async function toSignedInPage<Got extends Desk>(
  get: () => Promise<Got>,
  clearUp: (desk: Got) => Promise<unknown>,
): Promise<number> {
  await pool.filled(1);
  await setTimeout(SETTLE_MS);
  let desk: Got;
  const time = await timed(async () => {
    desk = await get();
    assert.match(await desk.tool("browser_open", { url: SHOP }), /Signed in as demo/);
  });
  await clearUp(desk!);
  return time;
}

const closeTab = (desk: Desk) => desk.tool("browser_action", { action: "close" });

const times = await interleave(ROUNDS, {
  claim: () =>
    toSignedInPage(
      () => pool.claim(),
      (claim) => claim.finish().then(() => claim.gone()),
    ),
  cold: () =>
    toSignedInPage(
      async () => {
        const name = `cold${created++}`;
        await post("/v1/workspaces", { name: ns.id(name), start: true, config: template });
        return cursorIn(name);
      },
      (cold) => cold.api("DELETE", "?purge=1").then(() => cold.gone()),
    ),
  open: () => toSignedInPage(async () => running, closeTab),
  newCursor: () =>
    toSignedInPage(
      () => cursorIn(running.name),
      (cursor) => closeTab(cursor).then(() => cursor.finish()),
    ),
});
await pool.shows({ claims: ROUNDS, missed: 0 });

const claim = { name: "Claim to a signed-in page's snapshot", unit: "ms", ours: times.claim };
report("Pools", [
  { ...claim, baseline: times.cold, against: "a cold create of the same", atMost: 0.15 },
  { ...claim, baseline: times.open, against: "`browser_open` in a running workspace", atMost: 2 },
  { ...claim, baseline: times.newCursor, against: "a new cursor and its `browser_open` there" },
]);
