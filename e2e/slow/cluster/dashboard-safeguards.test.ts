// What the dashboard does to keep a person from leaking or losing something: share links, checkpoints and left data.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import type { Page } from "playwright-core";
import { api, eventually, Namespace, run } from "../../lib/cluster.ts";
import {
  assertAccessible,
  assertInert,
  button,
  choose,
  doubleClickOnto,
  grant,
  HOSTILE,
  newPage,
  PHONE,
  signIn,
} from "../../lib/dashboard.ts";
import { Desk } from "../../lib/desk.ts";
import { FrontDoor } from "../../lib/front-door.ts";

const LIVE = '.viewer[data-status="live"]';

let door: FrontDoor;
let ns: Namespace;
let desk: Desk;
let address: string;

before(async () => {
  door = await FrontDoor.start(
    Object.fromEntries(
      ["ana", "vic", "ada"].map((name) => [name, { email: `${name}@example.com` }]),
    ),
  );
  ns = await Namespace.create("safeguards");
  address = `#/workspaces/${ns.id("desk")}`;
  desk = await Desk.declare(ns, "desk", { start: true });
  await Promise.all([
    grant(ns, "operator", "ana"),
    grant(ns, "viewer", "vic"),
    grant(ns, "admin", "ada"),
  ]);
  await eventually("the browser to start", () =>
    desk.tool("browser_navigate", { url: "data:text/html,<h1>Private" }),
  );
});

after(() => Promise.all([door?.close(), ns?.delete()]));

describe("share links", () => {
  const live = async (): Promise<any[]> =>
    (await api("GET", `/v1/viewer-tokens?workspace=${ns.id("desk")}`)).body.items;
  const make = async (options: object = {}) =>
    (await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("desk"), ...options } }))
      .body;
  const visit = (page: Page, { url }: { url: string }) =>
    page.goto(`${door.url}/view${new URL(url).hash}`);
  const rows = (page: Page) =>
    page.getByRole("region", { name: "Live links" }).getByRole("listitem");
  const revokeAll = async () =>
    Promise.all((await live()).map(({ id }) => api("DELETE", `/v1/viewer-tokens/${id}`)));

  test("a viewer makes one link by a double click, sees its true end, and can revoke no other", async (t) => {
    t.after(revokeAll);
    await make({ control: true });
    const [page, guest] = await Promise.all([newPage(t, door), newPage(t, door, PHONE)]);
    await signIn(page, door, "vic", address);
    await button(page, "Share").click();
    await rows(page).filter({ hasText: "Can control" }).getByText("the admin").waitFor();
    assert.equal(await button(page, "Revoke").count(), 0);
    await assertAccessible(page);

    await page.getByLabel("Lasts for").selectOption("24 hours");
    await button(page, "Create link").dblclick();
    await page.getByText("sooner than you asked").waitFor();
    const own = rows(page).filter({ hasText: "vic@example.com" });
    await own.getByText("Can watch").waitFor();
    const links = await live();
    assert.deepEqual(
      links.map((link) => link.created_by),
      ["admin", "oidc:vic@example.com"],
    );
    assert.equal(await own.locator("time").last().getAttribute("datetime"), links[1].expires_at);
    await assertAccessible(page);

    const asked: string[] = [];
    guest.on("request", (request) => asked.push(request.url().replace(/#.*/, "")));
    guest.on("websocket", (socket) => asked.push(socket.url()));
    await guest.goto(await page.getByRole("group", { name: "Share link" }).innerText());
    await guest.locator(LIVE).waitFor();
    await button(own, "Revoke").click();
    await own.getByText("Ended").waitFor();
    assert.equal(await page.getByRole("group", { name: "Share link" }).count(), 0);
    await guest.getByRole("alert").getByText("This link has ended").waitFor();
    assert.equal(await guest.locator("canvas").isVisible(), false);
    assert.match(asked.join(), /wss:/);
    assert.doesNotMatch(asked.join(), /agv_/);
    await assertAccessible(guest);
  });

  test("an operator revokes anyone's link, and a double click revokes only one", async (t) => {
    t.after(revokeAll);
    const links = [await make(), await make({ control: true }), await make()];
    const page = await newPage(t, door, PHONE);
    await signIn(page, door, "ana", address);
    await button(page, "Share").click();
    await doubleClickOnto(button(rows(page).nth(0), "Revoke"), button(rows(page).nth(1), "Revoke"));
    await rows(page).nth(0).getByText("Ended").waitFor();
    await assertAccessible(page);
    assert.deepEqual(
      (await live()).map(({ id }) => id),
      [links[1].id, links[2].id],
    );
  });

  test("the agora command lists links and revokes one", async (t) => {
    t.after(revokeAll);
    const agora = (...args: string[]) => run("agora", ["--namespace", ns.name, ...args]);
    const { id, url } = JSON.parse(await agora("--json", "open", "desk", "--control"));
    assert.match(
      await agora("links", "desk"),
      new RegExp(`^LINK +ALLOWS +ENDS +MADE BY\n${id} +control +\\S+Z +admin$`),
    );
    await assert.rejects(agora("revoke", url), /not the id of a link/);
    assert.equal(await agora("revoke", id.slice(`${ns.name}.`.length)), `revoked ${id}`);
    assert.deepEqual(JSON.parse(await agora("--json", "links", "desk")).items, []);
    await assert.rejects(agora("revoke", id), /no live link .*`agora links /);
  });

  test("a link that expires while open says so", async (t) => {
    const guest = await newPage(t, door);
    await visit(guest, await make({ ttl_seconds: 20 }));
    await guest.locator(LIVE).waitFor();
    await guest.getByRole("alert").getByText("This link has ended").waitFor();
    await assertAccessible(guest);
  });

  test("a watch-only link wakes nothing, and shows the screen once a link with control has", async (t) => {
    t.after(revokeAll);
    const [watcher, driver] = await Promise.all([newPage(t, door, PHONE), newPage(t, door)]);
    await visit(driver, await make({ control: true }));
    await driver.locator(LIVE).waitFor();
    await desk.suspend();
    await visit(watcher, await make());
    await watcher.getByText("This workspace is asleep").waitFor();
    assert.equal(await watcher.getByRole("button").count(), 0);
    await button(driver, "Wake it").waitFor();
    await assertAccessible(watcher);
    await assertAccessible(driver);
    assert.equal((await ns.find("workspace/desk")).status.phase, "Suspended");

    await button(driver, "Wake it").click();
    await watcher.locator(LIVE).waitFor({ timeout: 180_000 });
  });
});

test("a checkpoint for which there is no room is refused, and taken once the person has deleted another", async (t) => {
  const labels = async () =>
    (await desk.api("GET", "/checkpoints")).body.items
      .filter(({ id }: any) => id !== "suspend")
      .map(({ label }: any) => label);
  for (const label of [HOSTILE, "Signed in", "Basket filled"])
    await desk.operate("checkpoint", { label, snapshot: true });
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "ana", `${address}?tab=checkpoints`);
  const dialog = page.getByRole("dialog");
  const take = async () => {
    await button(page, "Take checkpoint").click();
    await page.getByLabel("Label").fill("Paid");
    await page.getByLabel("Also copy the browser profile").check();
    await button(dialog, "Take").click();
  };
  await take();
  await dialog.getByRole("alert").getByText("Delete one with a profile from the list").waitFor();
  await assertAccessible(page);
  await button(dialog, "Cancel").click();

  const oldest = page.getByRole("tabpanel").getByRole("listitem").filter({ hasText: HOSTILE });
  await doubleClickOnto(button(oldest, "Delete"), button(dialog, "Delete"));
  await assertInert(dialog);
  await assertAccessible(page);
  assert.deepEqual(await labels(), ["Basket filled", "Signed in", HOSTILE]);
  await button(dialog, "Delete").click();
  await oldest.waitFor({ state: "detached" });
  await take();
  await dialog.waitFor({ state: "detached" });
  assert.deepEqual(await labels(), ["Paid", "Basket filled", "Signed in"]);
  await assertAccessible(page);
});

test("a new workspace gets a deleted one's data only if the person ticks that, under that name", async (t) => {
  await desk.shell("echo buy pears > notes.txt");
  await api("DELETE", `/v1/workspaces/${ns.id("desk")}`);
  await eventually("the workspace to go", async () => !(await ns.find("workspace/desk")));
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  await button(page, "New workspace").first().click();
  const name = page.getByLabel("Name", { exact: true });
  const reuse = page.getByLabel("Take the old files and logins");
  await page.getByRole("dialog").getByLabel("Namespace").selectOption(ns.name);
  await name.fill("desk");
  await doubleClickOnto(button(page, "Create"), reuse);
  await page
    .getByRole("alert")
    .getByText("A deleted workspace named desk left its files and logins")
    .waitFor();
  assert.equal(await reuse.isChecked(), false);
  await assertAccessible(page);
  await button(page, "Create").click();
  await page.getByRole("alert").getByText("Choose another name, or tick the box").waitFor();
  assert.equal(await ns.find("workspace/desk"), undefined);

  await reuse.check();
  await name.fill("other");
  await reuse.waitFor({ state: "detached" });
  await name.fill("desk");
  await button(page, "Create").click();
  assert.equal(await reuse.isChecked(), false);
  await reuse.check();
  await button(page, "Create").click();
  await page.getByRole("heading", { name: "desk", level: 1 }).waitFor();
  await eventually(
    "the old file",
    async () => (await desk.api("GET", "/files/notes.txt")).body === "buy pears\n",
  );
});

describe("Delete", () => {
  async function askToDelete(page: Page, name: string): Promise<void> {
    await signIn(page, door, "ada");
    await choose(page, name, "Delete…");
  }

  test("says what a source still waits for, and not that it is deleted", async (t) => {
    await ns.workspace("stuck", { forkFrom: { workspace: "desk" }, runtimeClassName: "unlisted" });
    const page = await newPage(t, door);
    await askToDelete(page, "desk");
    await button(page, "Delete").click();
    await page.getByText(/Still deleting desk: .*waits for stuck/).waitFor({ timeout: 60_000 });
    assert.equal(await page.getByText("Deleted desk.").count(), 0);
    const row = page.getByRole("row").filter({ has: page.getByRole("link", { name: "desk" }) });
    await row.getByText("Deleting", { exact: true }).waitFor();
    assert.equal(
      await row.getByText("Cannot start", { exact: true }).or(row.getByRole("button")).count(),
      0,
    );
    await ns.kubectl("delete", "workspace", "stuck");
    await eventually("the source to go", async () => !(await ns.find("workspace/desk")));
  });

  test("says that a volume stays which the workspace was refused, and offers only to close", async (t) => {
    await ns.workspace("desk", { sandbox: true });
    await ns.condition("workspace/desk", /^Ready=False VolumeNotSandboxed/);
    const page = await newPage(t, door);
    await askToDelete(page, "desk");
    await page.getByLabel("Also delete its volume").check();
    await button(page, "Delete").click();
    await page.getByRole("alert").getByText("they are an earlier workspace's").waitFor();
    const dialog = page.getByRole("dialog");
    const offered = dialog.locator(".buttons").getByRole("button");
    assert.deepEqual(await offered.allInnerTexts(), ["Close"]);
    await assertAccessible(page);
    await offered.click();
    await dialog.waitFor({ state: "detached" });
  });
});
