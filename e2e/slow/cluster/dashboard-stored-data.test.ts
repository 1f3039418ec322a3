// Deleting does what its dialog says, and the data that it leaves can be seen and deleted.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { hasClaim, makeClaim } from "../../lib/claims.ts";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import {
  assertAccessible,
  button,
  choose,
  grant,
  newPage,
  PHONE,
  signIn,
} from "../../lib/dashboard.ts";
import { FrontDoor } from "../../lib/front-door.ts";
import { serviceAccount } from "../../lib/gateway.ts";

const LONG = "quarterly-report-for-the-northern-and-western-regions-draft";

let door: FrontDoor;
let ns: Namespace;

before(async () => {
  door = await FrontDoor.start({
    ada: { email: "ada@example.com" },
    vic: { email: "vic@example.com" },
  });
  ns = await Namespace.create("stored");
  await Promise.all([grant(ns, "admin", "ada"), grant(ns, "viewer", "vic")]);
});
after(() => Promise.all([door?.close(), ns?.delete()]));

async function withVolume(name: string, spec: object = {}): Promise<void> {
  await makeClaim(ns, `workspace-${name}`);
  await ns.workspace(name, spec);
  await eventually("the controller to see the volume", async () =>
    (await ns.find(`workspace/${name}`)).metadata.finalizers?.includes("agora.dev/volume"),
  );
}

test("the box decides whether the volume goes, whatever the manifest says", async (t) => {
  const [kept, purged] = [`${LONG}-1`, `${LONG}-2`];
  await withVolume(kept, { storage: { onDelete: "Delete" } });
  await ns.kubectl("annotate", `workspace/${kept}`, "agora.dev/purge=true");
  await withVolume(purged, { storage: { onDelete: "Retain" } });
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "ada");
  const dialog = page.getByRole("dialog");
  const isWhole = (part: Element) => part.scrollWidth <= part.clientWidth;
  assert.ok(await page.getByRole("link", { name: kept }).evaluate(isWhole));
  await assertAccessible(page);

  await choose(page, kept, "Delete…");
  assert.ok(await dialog.getByRole("heading", { name: kept }).evaluate(isWhole));
  await dialog.getByText(ns.name).waitFor();
  await dialog.getByRole("region", { name: "Kept" }).getByText("files and logins").waitFor();
  await button(dialog, "Delete").click();
  await page.getByText(`Deleted ${kept}.`).waitFor();

  await choose(page, purged, "Delete…");
  await page.getByLabel("Also delete its volume").check();
  await dialog.getByRole("region", { name: "Lost" }).getByText("files and logins").waitFor();
  await assertAccessible(page);
  await button(dialog, "Delete").click();
  await page.getByText(`Deleted ${purged}.`).waitFor();
  assert.equal(await hasClaim(ns, `workspace-${kept}`), true);
  assert.equal(await hasClaim(ns, `workspace-${purged}`), false);
});

test("through the API, the manifest decides unless the caller says keep or purge", async () => {
  await withVolume("plain", { storage: { onDelete: "Delete" } });
  const path = `/v1/workspaces/${ns.id("plain")}`;
  assert.equal((await api("DELETE", `${path}?keep=1&purge=1`)).status, 400);
  assert.equal((await api("DELETE", `${path}?purge=0`)).status, 200);
  assert.equal(await hasClaim(ns, "workspace-plain"), false);
});

test("Enter deletes nothing, and nothing pretends to stop a deletion that is under way", async (t) => {
  await ns.workspace("slow");
  const page = await newPage(t, door);
  const release = Promise.withResolvers<void>();
  let deletions = 0;
  await page.route(/\/v1\/workspaces\/.*keep=/, async (route) => {
    deletions++;
    await release.promise;
    await route.continue();
  });
  await signIn(page, door, "ada");
  await choose(page, "slow", "Delete…");
  const dialog = page.getByRole("dialog");
  const box = page.getByLabel("Also delete its volume");
  await box.press("Enter");
  await assertAccessible(page);
  assert.equal(deletions, 0);

  await button(dialog, "Delete").click();
  await eventually("the request", () => deletions === 1);
  assert.ok(await button(dialog, "Keep it").isDisabled());
  assert.ok(await button(dialog, "Close").isDisabled());
  for (let press = 0; press < 3; press++) await page.keyboard.press("Escape");
  await box.click();
  assert.equal(await box.isChecked(), false);
  release.resolve();
  await page.getByText("Deleted slow.").waitFor();
  await dialog.waitFor({ state: "detached" });
});

test("a profile's logins are said to stay, and can be erased once nobody uses them", async (t) => {
  await makeClaim(ns, "profile-shop");
  await Promise.all(["buyer", "seller"].map((name) => ns.workspace(name, { profile: "shop" })));
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  await page.getByRole("link", { name: "seller" }).waitFor();
  await choose(page, "buyer", "Delete…");
  await page.getByLabel("Also delete its volume").check();
  await page
    .getByRole("region", { name: "Kept" })
    .getByText(/profile shop.*used by seller/)
    .waitFor();
  await assertAccessible(page);
  await button(page, "Delete").click();
  await page.getByText("Deleted buyer.").waitFor();

  await page.getByRole("link", { name: "Stored data" }).click();
  const profiles = page.getByRole("region", { name: "Browser profiles" });
  await profiles.getByText("Used by seller").waitFor();
  await profiles.getByText("No sites recorded").waitFor();
  assert.equal(await profiles.getByRole("button").count(), 0);
  await assertAccessible(page);
  const refused = await api("DELETE", `/v1/profiles/${ns.id("shop")}`);
  assert.equal(refused.status, 409);
  assert.match(refused.body.error, /seller/);

  await api("DELETE", `/v1/workspaces/${ns.id("seller")}`);
  await button(profiles, "Erase shop").click();
  await button(page.getByRole("dialog"), "Erase").click();
  await profiles.getByText("None.").waitFor();
  assert.equal(await hasClaim(ns, "profile-shop"), false);
});

test("a name that comes with data leads to that data, which only an admin can delete", async (t) => {
  await makeClaim(ns, "workspace-old");
  await ns.workspace("source");
  const [page, viewer] = await Promise.all([newPage(t, door, PHONE), newPage(t, door)]);
  await signIn(viewer, door, "vic", "#/data");
  await viewer.getByText("old", { exact: true }).waitFor();
  assert.equal(await viewer.getByRole("main").getByRole("button").count(), 0);

  await signIn(page, door, "ada");
  await choose(page, "source", "Fork…");
  await page.getByLabel("Name", { exact: true }).fill("old");
  await button(page, "Fork").click();
  await page.getByRole("alert").getByText("A fork would overwrite them").waitFor();
  await assertAccessible(page);
  await page.getByRole("link", { name: "See or delete that data" }).click();
  await button(page, "Delete old").waitFor();
  await assertAccessible(page);
  await button(page, "Delete old").click();
  await page.getByRole("dialog").getByText(ns.name).waitFor();
  await assertAccessible(page);
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("Deleted the data that old left.").waitFor();
  assert.equal(await hasClaim(ns, "workspace-old"), false);
});

test("a claim that is in use, needed by a fork, not Agora's or in another namespace is out of reach", async () => {
  await using elsewhere = await Namespace.create("stored-elsewhere");
  const token = await serviceAccount(elsewhere, "admin", "admin");
  await Promise.all([
    withVolume("used"),
    makeClaim(ns, "workspace-needed"),
    makeClaim(ns, "workspace-foreign", {}),
    makeClaim(ns, "profile-foreign", {}),
    ns.workspace("copy", { forkFrom: { workspace: "needed" } }),
  ]);
  const attempts: [string, string, number][] = [
    ["retained-volumes", "workspace-used", 409],
    ["retained-volumes", "workspace-needed", 409],
    ["retained-volumes", "workspace-foreign", 404],
    ["profiles", "profile-foreign", 404],
  ];
  for (const [kind, claim, status] of attempts) {
    const path = `/v1/${kind}/${ns.id(claim.replace(/^\w+-/, ""))}`;
    assert.equal((await api("DELETE", path)).status, status, claim);
    assert.equal((await api("DELETE", path, { token })).status, 403, claim);
    assert.equal(await hasClaim(ns, claim), true, claim);
  }
  const { items } = (await api("GET", `/v1/retained-volumes?namespace=${ns.name}`)).body;
  const neededBy = Object.fromEntries(items.map((item: any) => [item.name, item.needed_by]));
  assert.deepEqual(
    [neededBy.needed, neededBy.used, neededBy.foreign],
    [[ns.id("copy")], undefined, undefined],
  );
  assert.deepEqual((await api("GET", "/v1/retained-volumes", { token })).body.items, []);
  assert.equal((await api("GET", `/v1/profiles?namespace=${ns.name}`, { token })).status, 403);
});

test("the gateway's own account cannot delete a claim that is not Agora's", async () => {
  await makeClaim(ns, "database", {});
  const asGateway = "--as=system:serviceaccount:agora-system:agora-gateway";
  await assert.rejects(
    ns.kubectl("delete", "pvc", "database", "--wait=false", asGateway),
    /only the claims that Agora made/,
  );
  await ns.kubectl("delete", "pvc", "database", "--wait=false");
});
