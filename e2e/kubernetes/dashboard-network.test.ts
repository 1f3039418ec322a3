// The dashboard's Network panel, on one workspace. Each test starts from the rules that the one before it left.
import assert from "node:assert/strict";
import { after, before, test, type TestContext } from "node:test";
import type { Locator } from "playwright-core";
import { eventually, type Namespace } from "../lib/cluster.ts";
import {
  assertAccessible,
  assertInert,
  button,
  DESKTOP,
  doubleClickOnto,
  grant,
  HOSTILE,
  newPage,
  openTab,
  PHONE,
  signIn,
} from "../lib/dashboard.ts";
import { Desk, namespaceWithShop, SHOP } from "../lib/desk.ts";
import { FrontDoor } from "../lib/front-door.ts";

const ALLOW_SHOP = "Allow shop on every port";
const ALLOW_OTHER_PORT = "Allow shop on port 81 only";

let door: FrontDoor;
let ns: Namespace;
let desk: Desk;
/** The shop's other name, which an entry for `shop` does not stand for. */
let longName: string;

before(async () => {
  door = await FrontDoor.start({
    ada: { email: "ada@example.com" },
    vic: { email: "vic@example.com" },
  });
  ns = await namespaceWithShop("dashboard-network");
  longName = `shop.${ns.name}`;
  desk = await Desk.declare(ns, "desk", { network: { deny: ["ads.test"] } });
  await Promise.all([grant(ns, "admin", "ada"), grant(ns, "viewer", "vic")]);
  await request("ads.test", `${longName}:81`, "shop", "shop", "shop");
});

after(() => Promise.all([door?.close(), ns?.delete()]));

/** A program in the workspace asks for each host in turn. */
const request = (...hosts: string[]) =>
  desk.shell(hosts.map((host) => `curl --silent --max-time 10 http://${host}/`).join("; "));

const storedRules = async () => (await ns.find("workspace/desk")).spec.network;

const row = (within: Locator, text: string) =>
  within.getByRole("listitem").filter({ has: within.page().getByText(text, { exact: true }) });

async function openPanel(t: TestContext, account: string, device: object = DESKTOP) {
  const page = await newPage(t, door, device);
  await signIn(page, door, account, `#/workspaces/${ns.id("desk")}?tab=network`);
  return { page, panel: page.getByRole("tabpanel", { name: "Network" }) };
}

test("a viewer sees each refused host once, and the rules, with no button that changes them", async (t) => {
  const { page, panel } = await openPanel(t, "vic", PHONE);
  await row(panel, "shop:80").getByText("3 times").waitFor();
  assert.match(await row(panel, "shop:80").innerText(), /private host.*last (just now|.* ago)/s);
  await panel.getByText("Enforced", { exact: true }).waitFor();
  const views = ["Refused hosts", "Rules"];
  assert.deepEqual(await panel.getByRole("button").allInnerTexts(), views);
  await assertAccessible(page);

  await button(panel, "Rules").tap();
  await row(panel, "ads.test").waitFor();
  assert.deepEqual(await panel.getByRole("button").allInnerTexts(), views);
  assert.equal(await panel.getByRole("textbox").count(), 0);

  const events = await openTab(page, "Events");
  await events.getByText("shop:80 was refused").first().waitFor();
});

test("a double click on Allow allows that host alone, and its page then opens", async (t) => {
  const { page, panel } = await openPanel(t, "ada");
  const other = button(panel, `Allow ${longName} on port 81 only`);
  await row(panel, "shop:80").getByText("Allowing opens shop on every port.").waitFor();
  assert.equal(await row(panel, "ads.test:80").getByRole("button").count(), 0);
  await assertAccessible(page);

  // The API now lists this host first, and soon will not list the shop at all.
  const place = await other.boundingBox();
  await request("shop:81");
  await button(panel, ALLOW_OTHER_PORT).waitFor();
  await button(panel, ALLOW_SHOP).dblclick();
  await row(panel, "shop:80").getByText("Allowed").waitFor();
  await row(panel, "shop:81").getByText("Cleared").waitFor();
  assert.deepEqual(await other.boundingBox(), place);
  assert.deepEqual((await storedRules()).allow, ["shop"]);
  await desk.visit();
  await assert.rejects(desk.tool("browser_navigate", { url: `http://${longName}/` }), /private/);
});

test("a bad entry is explained and kept, and the keyboard alone corrects it", async (t) => {
  const { page, panel } = await openPanel(t, "ada", PHONE);
  await button(panel, "Rules").tap();
  const tab = (await page.getByRole("tab", { name: "Network" }).boundingBox())!;
  assert.ok(tab.x + tab.width <= PHONE.viewport.width, "the tab is off the screen");
  for (const list of ["allow", "deny"]) {
    const section = panel.getByRole("region", { name: `${list} list` });
    const field = section.getByLabel(`Host to ${list}`);
    await field.fill(`https://${list}.test/`);
    await field.press("Enter");
    await section.getByRole("alert").getByText(`"https://${list}.test/"`).waitFor();
    assert.equal(await field.inputValue(), `https://${list}.test/`);
    await assertAccessible(page);

    await field.fill(`${list}.test`);
    await field.press("Enter");
    await row(section, `${list}.test`).waitFor();
    await eventually("the field to empty", async () => (await field.inputValue()) === "");
    assert.equal(await section.getByRole("alert").count(), 0);
  }
  const { allow, deny } = await storedRules();
  assert.deepEqual(allow, ["shop", "allow.test"]);
  assert.deepEqual(deny, ["ads.test", "deny.test"]);
});

test("removing an entry closes its host, and keeps one that the page has not seen yet", async (t) => {
  const { page, panel } = await openPanel(t, "ada");
  await button(panel, "Rules").click();
  await button(panel, "Remove shop").waitFor();

  // The panel shows nothing new until both of its reads are answered, so this keeps it out of date.
  const released = Promise.withResolvers<void>();
  await page.route("**/network/status*", (route) => released.promise.then(() => route.continue()));
  await desk.api("POST", "/network/allow", { host: "theirs.test" });
  await doubleClickOnto(button(panel, "Remove shop"), button(panel, "Remove allow.test"));
  await page.getByText("Removed shop from the allow list.").waitFor();
  released.resolve();

  await row(panel, "shop").getByText("Removed").waitFor();
  await row(panel, "theirs.test").waitFor();
  assert.deepEqual((await storedRules()).allow, ["allow.test", "theirs.test"]);
  await assert.rejects(desk.tool("browser_navigate", { url: SHOP }), /private host/);
});

test("it says when the rules are not enforced, and shows a pod's words as text", async (t) => {
  const page = await newPage(t, door, PHONE);
  const refusal = { host: HOSTILE, port: 80, rule: "private", message: HOSTILE, entry: HOSTILE };
  const refused = [{ ...refusal, count: 1, last_at: new Date().toISOString() }];
  await page.route("**/network/status*", (route) =>
    route.fulfill({ json: { enforced: false, enforcement: "nothing holds programs", refused } }),
  );
  await signIn(page, door, "ada", `#/workspaces/${ns.id("desk")}?tab=network`);
  const panel = page.getByRole("tabpanel", { name: "Network" });
  await panel
    .getByRole("alert")
    .filter({ hasText: /not enforced.*Nothing holds programs/ })
    .waitFor();
  await assertInert(panel);
  await assertAccessible(page);
});

test("it does not say that nothing was refused when the pod has not answered", async (t) => {
  const page = await newPage(t, door);
  await page.route("**/network/status*", (route) => route.fulfill({ json: { refused: [] } }));
  await signIn(page, door, "ada", `#/workspaces/${ns.id("desk")}?tab=network`);
  await page.getByText("Waiting for the workspace").waitFor();
});

test("the rules of a suspended workspace are shown and changed without waking it", async (t) => {
  await desk.suspend();
  const { page, panel } = await openPanel(t, "ada");
  await button(panel, "Rules").click();
  await button(panel, "Remove ads.test").focus();
  await page.keyboard.press("Enter");
  await row(panel, "ads.test").getByText("Removed").waitFor();
  await page.keyboard.press("Tab");
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Remove deny.test");
  await button(panel, "Refused hosts").click();
  await panel.getByText("Shown while it runs").waitFor();

  const { spec, status } = await ns.find("workspace/desk");
  assert.deepEqual([spec.network.deny, status.phase], [["deny.test"], "Suspended"]);
  assert.deepEqual(await ns.pods("desk"), []);
});
