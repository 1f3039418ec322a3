// The list of workspaces: what it offers to whom, what it remembers, and when it forgets.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { eventually, Namespace, run } from "../../lib/cluster.ts";
import {
  assertAccessible,
  button,
  choose,
  grant,
  newPage,
  PHONE,
  signIn,
} from "../../lib/dashboard.ts";
import { Desk } from "../../lib/desk.ts";
import { FrontDoor } from "../../lib/front-door.ts";

let door: FrontDoor;
let ns: Namespace;

before(async () => {
  const names = ["ada", "ana", "leo"];
  door = await FrontDoor.start(
    Object.fromEntries(names.map((name) => [name, { email: `${name}@example.com` }])),
  );
  ns = await Namespace.create("fleet");
  await Promise.all([grant(ns, "operator", "ana"), ns.workspace("first")]);
});
after(() => Promise.all([door?.close(), ns?.delete()]));

async function signOut(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Signed in as" }).click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in to Agora" }).waitFor();
}

test("only someone who may create a workspace is offered one, and only where they may", async (t) => {
  await using empty = await Namespace.create("fleet-empty");
  await Promise.all([grant(empty, "admin", "ada"), grant(ns, "viewer", "ada")]);
  const [operator, admin] = await Promise.all([newPage(t, door), newPage(t, door)]);
  const answered = operator.waitForResponse(/auth\/creatable/);
  await signIn(operator, door, "ana");
  await answered;

  await signIn(admin, door, "ada");
  await button(admin, "New workspace").click();
  const namespaces = admin.getByRole("dialog").getByLabel("Namespace");
  await namespaces.waitFor();
  assert.deepEqual(await namespaces.getByRole("option").allInnerTexts(), [empty.name]);
  await assertAccessible(admin);
  await admin.getByLabel("Name", { exact: true }).fill("fresh");
  await button(admin, "Create").click();
  await admin.getByText("Not started yet").waitFor();
  assert.ok(await empty.find("workspace/fresh"));

  await operator.getByRole("link", { name: "first" }).waitFor();
  assert.equal(await button(operator, "New workspace").count(), 0);
});

test("the list and a workspace's page clear when the role goes", async (t) => {
  await grant(ns, "viewer", "leo");
  const [list, page] = await Promise.all([newPage(t, door), newPage(t, door)]);
  await signIn(list, door, "leo");
  await signIn(page, door, "leo", `#/workspaces/${ns.id("first")}`);
  await list.getByRole("link", { name: "first" }).waitFor();
  await page.getByText("Not started yet").waitFor();
  await ns.kubectl("delete", "rolebinding", "leo");
  await Promise.all([
    list.getByText("No workspaces yet").waitFor({ timeout: 20_000 }),
    page.getByText("You may not see this workspace").waitFor({ timeout: 20_000 }),
  ]);
});

test("both ways back to the list keep its search and page, and times are by the server's clock", async (t) => {
  const items = Array.from({ length: 52 }, (_, index) => ({
    apiVersion: "agora.dev/v1alpha1",
    kind: "Workspace",
    metadata: { name: `row${index + 1}` },
    spec: {},
  }));
  await run(
    "kubectl",
    ["create", "--validate=false", "--namespace", ns.name, "--filename", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  const page = await newPage(t, door);
  await page.addInitScript(() => {
    const now = Date.now;
    Date.now = () => now() + 5 * 3_600_000;
  });
  await signIn(page, door, "ana");
  await page.getByLabel("Search workspaces").fill("row");
  await page.getByText("1–50 of 52").waitFor();
  await button(page, "Next page").click();
  assert.match(
    await page.getByRole("table").locator("time").last().innerText(),
    /just now|min ago/,
  );
  const arrow = page.getByRole("link", { name: "All workspaces" });
  const ways = [() => page.goBack(), () => page.reload().then(() => arrow.click())];
  for (const goBack of ways) {
    await page.getByRole("link", { name: "row52" }).click();
    await arrow.waitFor();
    await goBack();
    await page.getByText("51–52 of 52").waitFor();
    assert.equal(await page.getByLabel("Search workspaces").inputValue(), "row");
  }
});

test("Suspend warns of a waiting agent, and signing out returns control, answers nothing and clears other tabs", async (t) => {
  await using desk = await Desk.declare(ns, "desk", { start: true });
  await eventually("the request", () => desk.tool("human_request", { reason: "Sign in, please" }));
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "ana", "#/?q=desk");
  await page.getByText("Sign in, please").waitFor();
  await choose(page, "desk", "Suspend");
  await page.getByRole("dialog").getByText("will resume at once").waitFor();
  await assertAccessible(page);
  await button(page, "Cancel").click();

  await page.goto(`${door.url}/#/workspaces/${ns.id("desk")}`);
  await button(page, "Connect an agent").click();
  await page.getByLabel("Run any program").waitFor();
  await assertAccessible(page);
  await button(page, "Cancel").click();
  await button(page, "Take control").first().click();
  const state = async () => (await desk.api("GET", "")).body;
  await eventually("control", async () => (await state()).controlled_by);

  const opened = page.waitForEvent("popup");
  await page.evaluate(() => void open("/#/?q=desk"));
  const other = await opened;
  await other.getByText("You have control").first().waitFor();
  await signOut(other);
  await page.getByText("Your session has ended").waitFor({ timeout: 5000 });
  const { controlled_by, needs_you } = await state();
  assert.deepEqual([controlled_by, needs_you.length], [null, 1]);
});
