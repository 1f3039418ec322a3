// The dashboard with pools and named profiles. The tests follow one pool and its profile, in order.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { hasClaim, makeClaim } from "../../lib/claims.ts";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { cookieTrail } from "../../lib/cookie-trail.ts";
import {
  assertAccessible,
  button,
  choose,
  doubleClickOnto,
  grant,
  newPage,
  openTab,
  PHONE,
  signIn,
} from "../../lib/dashboard.ts";
import { FrontDoor } from "../../lib/front-door.ts";

const LONG_SITE = `${["a", "b", "c"].map((letter) => letter.repeat(63)).join(".")}.test`;
const SITES = [LONG_SITE, ...Array.from({ length: 204 }, (_, index) => `site-${100 + index}.test`)];

const ns = await Namespace.create("dashboard-pools");
const pool = (name: string, spec: object) =>
  ns.apply({ apiVersion: "agora.dev/v1alpha1", kind: "WorkspacePool", metadata: { name }, spec });
await Promise.all([
  grant(ns, "admin", "ada"),
  grant(ns, "viewer", "vic"),
  ns.workspace("plain"),
  pool("browsers", { replicas: 1, max: 1, template: { profile: "work" } }),
  pool("with-a-forbidden-image", { template: { image: "forbidden.test/desktop" } }),
]);
const door = await FrontDoor.start({
  ada: { email: "ada@example.com" },
  vic: { email: "vic@example.com" },
});
const trail = await cookieTrail(SITES);
after(async () => {
  trail[Symbol.dispose]();
  await Promise.all([door.close(), ns.delete()]);
});

const pools = (page: Page) => page.getByRole("region", { name: "Pools" }).getByRole("listitem");
const browsers = (page: Page) => pools(page).filter({ hasText: "browsers" });
const figures = (row: Locator) => row.getByRole("definition").allInnerTexts();

async function member(): Promise<{ id: string; name: string; claimed: boolean }> {
  const { items } = (await api("GET", `/v1/workspaces?namespace=${ns.name}`)).body;
  return items.find((workspace: any) => workspace.pool === "browsers");
}

test("the first screen shows each pool's figures, and first of all why one cannot start", async (t) => {
  const page = await newPage(t, door, PHONE);
  await ns.until("workspacepool/browsers", "fill", (status) => status.readyReplicas === 1);
  await signIn(page, door, "vic");
  await pools(page).first().getByText("Cannot start", { exact: true }).waitFor();
  await pools(page).first().getByText("forbidden.test/desktop").waitFor();
  await browsers(page).getByText("Ready").waitFor();
  assert.deepEqual(await figures(browsers(page)), ["1 of 1", "0", "0", "0"]);
  await assertAccessible(page);
});

test("an unclaimed member is listed only when asked for, and its page leaves it in the pool", async (t) => {
  const { name } = await member();
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  const link = page.getByRole("link", { name });
  await page.getByText("Not listed: 1 unclaimed pool member.").waitFor();
  assert.equal(await link.count(), 0);
  await page.getByLabel("Search workspaces").fill(name);
  await link.waitFor();

  await browsers(page).getByRole("link", { name: "browsers" }).click();
  await page.getByText("Members of the pool browsers").waitFor();
  await page.getByRole("row").getByText("Unclaimed in the pool browsers").waitFor();
  assert.equal(await page.getByRole("link", { name: "plain" }).count(), 0);
  await assertAccessible(page);
  await button(page, `Actions for ${name}`).click();
  assert.deepEqual(await page.getByRole("menuitem").allInnerTexts(), ["Delete…"]);
  await page.keyboard.press("Escape");

  await link.click();
  await page.getByText("Waiting in its pool").waitFor();
  await button(page, `Actions for ${name}`).waitFor();
  await assertAccessible(page);
  for (const tab of await page.getByRole("tab").allInnerTexts()) {
    const panel = await openTab(page, tab.trim());
    await panel.getByRole("status", { name: "Loading" }).waitFor({ state: "detached" });
  }
  const uses = /Share|Connect an agent|Take control|Take checkpoint/;
  assert.equal(await page.getByRole("button", { name: uses }).count(), 0);
  assert.equal((await member()).claimed, false);
});

test("a claimed member joins the list, and its page leads to its pool and its profile", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  const body = { pool: ns.id("browsers"), goal: "Sign in everywhere" };
  const { token } = (await api("POST", "/v1/cursors", { body })).body;
  const { name } = await member();
  await ns.tool(name, token, "browser_open", { url: trail.start });
  await page.getByRole("row").getByText("Claimed from the pool browsers").waitFor();
  await browsers(page).getByText("Full", { exact: true }).waitFor();
  assert.deepEqual(await figures(browsers(page)), ["0 of 1", "0", "1", "0"]);
  await assertAccessible(page);

  await page.getByRole("link", { name }).click();
  await button(page, "Take control").waitFor();
  await page.getByRole("link", { name: "pool browsers" }).waitFor();
  await page.getByRole("link", { name: "profile work" }).click();
  const profiles = page.getByRole("region", { name: "Browser profiles" });
  await profiles.getByText("Used by the pool browsers").waitFor();
  await profiles.getByText("It can be erased once").waitFor();
  assert.equal(await button(profiles, "Erase work").count(), 0);
  await profiles.getByText("205 sites").waitFor();
});

test("a profile's sites fit a phone however many and long they are, and can be searched", async (t) => {
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "vic", "#/data");
  await page.getByText("205 sites").click();
  const sites = page.getByRole("list", { name: "Sites of work" });
  await page.getByText("the first 200 of 205").waitFor();
  assert.deepEqual(await sites.getByRole("listitem").allInnerTexts(), SITES.slice(0, 200));
  assert.ok(await sites.evaluate((list) => list.scrollWidth <= list.clientWidth));
  await assertAccessible(page);
  await page.getByLabel("Search stored data").fill("elsewhere.test");
  await page.getByText("None matches.").waitFor();
  await page.getByLabel("Search stored data").fill("site-123");
  await page.getByText("205 sites").waitFor();
});

test("a checkpoint does not promise to bring a named profile's logins back", async (t) => {
  const { id } = await member();
  const page = await newPage(t, door);
  await signIn(page, door, "ada", `#/workspaces/${id}?tab=checkpoints`);
  const dialog = page.getByRole("dialog");
  await button(page, "Take checkpoint").click();
  await dialog.getByText("no checkpoint brings those back").waitFor();
  await dialog.getByLabel("Also copy the browser profile").check();
  await button(dialog, "Take").click();
  await button(page, "Restore").click();
  await dialog.getByText("the profile work are not rolled back").waitFor();
  await assertAccessible(page);
});

test("a pool with no members still keeps its profile from being erased", async (t) => {
  await makeClaim(ns, "profile-spare");
  await pool("occasional", { replicas: 0, template: { profile: "spare" } });
  const page = await newPage(t, door);
  await signIn(page, door, "ada", "#/data?q=spare");
  await page.getByText("It can be erased once").waitFor();
  assert.equal(await button(page, "Erase spare").count(), 0);
  await page.getByRole("link", { name: "the pool occasional" }).click();
  await pools(page).getByText("On demand").waitFor();
  assert.equal(await pools(page).count(), 1);
});

test("a member goes with its volume, and then a double click does not erase its profile", async (t) => {
  const { name } = await member();
  await ns.kubectl("delete", "workspacepool/browsers");
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  const dialog = page.getByRole("dialog");
  await choose(page, name, "Delete…");
  await dialog.getByRole("region", { name: "Lost" }).getByText("Its files").waitFor();
  await button(dialog, "Delete").click();
  await page.getByText(`Deleted ${name}.`).waitFor();
  await eventually("its volume to go", async () => !(await hasClaim(ns, `workspace-${name}`)));

  let erasures = 0;
  page.on("request", (request) => (erasures += Number(request.method() === "DELETE")));
  await page.getByRole("link", { name: "Stored data" }).click();
  await doubleClickOnto(button(page, "Erase work"), button(dialog, "Erase"));
  await dialog.getByText("It holds data for 205 sites").waitFor();
  await assertAccessible(page);
  assert.equal(erasures, 0);
  await button(dialog, "Erase").dblclick();
  await page.getByText("Erased the profile work.").waitFor();
  assert.equal(erasures, 1);
  assert.equal(await hasClaim(ns, "profile-work"), false);
});

test("a workspace whose logins are not shared says why, and counts as a problem", async (t) => {
  // This class does not exist, so the profile's volume never comes and its keeper cannot start.
  await ns.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: {
      name: "profile-stuck",
      labels: { "app.kubernetes.io/managed-by": "agora-operator" },
    },
    spec: {
      accessModes: ["ReadWriteOnce"],
      storageClassName: "missing",
      resources: { requests: { storage: "1Gi" } },
    },
  });
  await ns.workspace("alone", { profile: "stuck", start: true });
  await ns.condition("workspace/alone", /^ProfileShared=False (?!Joining)/);
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "vic", "#/?show=problems");
  await page.getByRole("link", { name: "alone" }).click();
  await page
    .getByRole("region", { name: "Screen" })
    .getByText(/profile.*stuck/)
    .waitFor();
  await page.getByRole("link", { name: "profile stuck" }).waitFor();
  await assertAccessible(page);
});
