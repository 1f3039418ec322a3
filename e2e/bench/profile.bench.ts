// What a named profile of 3,000 cookies costs a wake, what its keeper holds, and how soon a sign-in is shared.
// ROUNDS=1 makes a quick run.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { interleave, median, pssMib, report, timed } from "../lib/bench.ts";
import { eventually } from "../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../lib/desk.ts";
import { processesIn } from "../lib/servers.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 9);
/** Chromium keeps at most 180 cookies for a site, so they are spread over other names for the shop. */
const SITES = Array.from({ length: 30 }, (_, index) => `site${index}`);
const COOKIES_EACH = 100;
const COOKIES = SITES.length * COOKIES_EACH;
const IDLE_MS = 3000;

const SET_COOKIES = `for (let index = 0; index < ${COOKIES_EACH}; index++) {
  const value = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  document.cookie = "cookie" + index + "=" + value + "; max-age=86400";
}`;
const COUNT_COOKIES = `document.cookie.split("; ").filter(Boolean).length`;
/** The redirect is not followed, so the new session has had no visit. Both scripts resolve to the time. */
const SIGN_IN_AFRESH = `fetch("/", { method: "POST", redirect: "manual", body: new URLSearchParams({ user: "demo", password: "correct horse" }) })
  .then(() => Date.now())`;
const AWAIT_NEW_SESSION = `(async () => {
  while (!(await (await fetch("/")).text()).includes("Visit 1 of")) await new Promise((resolve) => setTimeout(resolve, 10));
  return Date.now();
})()`;

await using ns = await namespaceWithShop("bench");
await ns.apply({
  apiVersion: "v1",
  kind: "List",
  items: SITES.map((name) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector: { app: "shop" }, ports: [{ port: 80, targetPort: 8080 }] },
  })),
});
const plainSpec = { network: { allow: ["shop", ...SITES] }, storage: { onDelete: "Delete" } };
const memberSpec = { ...plainSpec, profile: "large" };

/** Runs a script at each site in the workspace's one tab, and goes back to the shop. */
async function atEachSite(desk: Desk, expression: string): Promise<string[]> {
  const results = [];
  for (const site of SITES) {
    await eventually(site, () => desk.tool("browser_navigate", { url: `http://${site}/` }));
    results.push(await desk.tool("browser_eval", { expression }));
  }
  await desk.tool("browser_navigate", { url: SHOP });
  return results;
}

async function keepers(): Promise<any[]> {
  const selector = "--selector=agora.dev/keeper";
  return JSON.parse(await ns.kubectl("get", "pods", selector, "--output=json")).items;
}

const keeperSizes: number[] = [];

async function weighIdleKeeper(): Promise<void> {
  await setTimeout(IDLE_MS);
  const processes = processesIn((await keepers())[0]);
  assert.ok(processes.length > 0, "the keeper has no process");
  keeperSizes.push(pssMib(processes) * 1.048576);
}

/** So every wake of the member has to start the keeper too. */
async function suspendWithKeeper(desk: Desk): Promise<void> {
  await desk.suspend();
  await eventually("the keeper to stop", async () => (await keepers()).length === 0);
}

/** A suspended workspace that is signed in, and has run `script` at each site. */
async function prepare(name: string, spec: object, script: string): Promise<Desk> {
  const desk = await Desk.signedIn(ns, name, spec);
  await atEachSite(desk, script);
  if (spec === memberSpec) await weighIdleKeeper();
  await suspendWithKeeper(desk);
  return desk;
}

const plain = await prepare("plain", plainSpec, "0");
const ownCookies = await prepare("own-cookies", plainSpec, SET_COOKIES);
const member = await prepare("member", memberSpec, SET_COOKIES);

async function wake(desk: Desk): Promise<number> {
  const read = async () => assert.match(await desk.tool("browser_snapshot"), /Signed in as demo/);
  const time = await timed(read);
  if (desk === member) await weighIdleKeeper();
  await suspendWithKeeper(desk);
  return time;
}

const wakes = await interleave(ROUNDS, {
  plain: () => wake(plain),
  ownCookies: () => wake(ownCookies),
  member: () => wake(member),
});

// A new member can have the cookies only from the keeper, which shows that the profile that was measured holds them all.
const second = await Desk.declare(ns, "second", memberSpec);
const counts = (await atEachSite(second, COUNT_COOKIES)).map(Number);
assert.deepEqual(counts, Array(SITES.length).fill(COOKIES_EACH));

await member.visit();
const delays = [];
for (let round = 0; round < ROUNDS; round++) {
  // An uneven pause keeps the rounds from falling into step with a timer in the members.
  await setTimeout(IDLE_MS * Math.random());
  const [arrived, signedIn] = await Promise.all([
    second.tool("browser_eval", { expression: AWAIT_NEW_SESSION }),
    member.tool("browser_eval", { expression: SIGN_IN_AFRESH }),
  ]);
  delays.push(Number(arrived) - Number(signedIn));
}

const memberWake = {
  name: `Wake with a profile of ${COOKIES.toLocaleString("en")} cookies`,
  unit: "ms",
  ours: wakes.member,
};
report("Profiles", [
  { ...memberWake, baseline: wakes.plain, against: "no profile and one cookie", atMost: 1.2 },
  { ...memberWake, baseline: wakes.ownCookies, against: "no profile and the same cookies" },
  {
    name: "PSS of its idle keeper",
    unit: "MB",
    ours: Math.max(...keeperSizes),
    baseline: 15,
    against: "its budget",
    atMost: 1,
  },
  {
    name: "From a sign-in until another member sends its cookie",
    unit: "ms",
    ours: median(delays),
    baseline: 2000,
    against: "the manual's bound",
  },
]);
