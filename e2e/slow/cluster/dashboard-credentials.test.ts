// Credentials in the dashboard: their panel, granting them, and their use in the timeline. The tests run in order.
import assert from "node:assert/strict";
import { after, before, test, type TestContext } from "node:test";
import type { Page } from "playwright-core";
import { api, eventually, kubectl, Namespace } from "../../lib/cluster.ts";
import { credential, storeLogin } from "../../lib/credential-secrets.ts";
import {
  assertAccessible,
  button,
  DESKTOP,
  grant,
  newPage,
  openTab,
  PHONE,
  signIn,
} from "../../lib/dashboard.ts";
import { Desk, SHOP } from "../../lib/desk.ts";
import { FrontDoor } from "../../lib/front-door.ts";
import { serve } from "../../lib/pod-server.ts";
import { addScriptedModule } from "../../lib/scripted-module.ts";

const CANARY = "canary-51d0e7b2";
const LONG_ORIGIN = `https://*.${"vault".repeat(12)}.example`;

const ns = await Namespace.create("dash-credentials");
const desk = new Desk(ns, "desk", "");
let door: FrontDoor;

before(async () => {
  await Promise.all([
    addScriptedModule(ns, "Writer"),
    serve(ns, "sign-in-server.ts", ["shop"]),
    storeLogin(ns, "shop", { username: "ann", password: CANARY }),
    grant(ns, "operator", "ana"),
    grant(ns, "viewer", "vic"),
  ]);
  await ns.workspace("desk", { modules: [ns.name], network: { allow: ["shop"] } });
  door = await FrontDoor.start({
    ana: { email: "ana@example.com" },
    vic: { email: "vic@example.com" },
  });
});
after(() => Promise.all([door?.close(), ns.delete(), kubectl("delete", "agentmodule", ns.name)]));

async function open(t: TestContext, account: string, tab: string, device = DESKTOP): Promise<Page> {
  const page = await newPage(t, door, device);
  await signIn(page, door, account, `#/workspaces/${ns.id("desk")}?tab=${tab}`);
  return page;
}

const row = (page: Page, name: string) => page.getByRole("listitem", { name });
const cursors = async (): Promise<any[]> =>
  (await api("GET", `/v1/cursors?workspace=${ns.id("desk")}`)).body.items;

test("a viewer sees how to add a credential, and then each one, while no pod runs", async (t) => {
  const page = await open(t, "vic", "credentials", PHONE);
  await page.getByText("agora.dev/usable=true").waitFor();
  await assertAccessible(page);

  const vault = { ...credential("vault"), origins: [LONG_ORIGIN], typed: true };
  await desk.change({ credentials: [credential("shop"), vault] });
  await row(page, "shop").getByText("password, username").waitFor();
  await row(page, "shop").getByText("http://shop").waitFor();
  await row(page, "vault").getByText("Typed", { exact: true }).waitFor();
  await row(page, "vault").getByText("The Secret vault-login").waitFor();
  await assertAccessible(page);
  assert.deepEqual(await ns.pods("desk"), []);
});

test("connecting an agent grants only what is ticked, once, and its use is in the timeline", async (t) => {
  const page = await open(t, "ana", "cursors");
  const connect = async (name: string) => {
    await button(page, "Connect an agent").first().click();
    await page.getByLabel("Name", { exact: true }).fill(name);
    await page.getByRole("checkbox", { name: /^vault / }).waitFor();
  };
  await connect("shopper");
  await page.getByRole("checkbox", { name: /^shop / }).check();
  await assertAccessible(page);
  await button(page, "Create token").dblclick();
  const configuration = await page.getByRole("group", { name: "MCP configuration" }).innerText();
  await button(page, "Close").click();
  await connect("plain");
  await button(page, "Create token").click();
  await page.getByRole("dialog", { name: "Connect plain" }).waitFor();
  await button(page, "Close").click();
  assert.deepEqual(
    (await cursors()).map(({ name, credentials }) => [name, credentials]).toSorted(),
    [
      ["plain", undefined],
      ["shopper", ["shop"]],
    ],
  );
  await page.getByRole("article", { name: "shopper" }).getByText("Credentials: shop").waitFor();
  await openTab(page, "Credentials");
  await row(page, "shop").getByText("shopper").waitFor();

  const shopper = new Desk(ns, "desk", /Bearer ([\w.-]+)/.exec(configuration)![1]!);
  const ref = await eventually("the form", async () => {
    const form = await shopper.tool("browser_navigate", { url: SHOP });
    return /\[(\w+)\] \w+ "Password"/.exec(form)?.[1];
  });
  await shopper.tool("browser_fill", { ref, secret: "shop.password", submit: true });
  const events = await openTab(page, "Events");
  const line = events.getByRole("listitem").filter({ hasText: "shopper used shop.password" });
  await line.getByText("Sent to http://shop").waitFor();
  assert.ok(!(await page.content()).includes(CANARY));
});

test("a session gets what is ticked as it starts, and the history says so", async (t) => {
  const page = await open(t, "ana", "agent");
  await page.getByRole("checkbox", { name: /^shop / }).check();
  await assertAccessible(page);
  const started = page.waitForResponse((reply) => reply.url().endsWith("/agent"));
  await button(page, "Start").click();
  await (await started).finished();
  const session = (await cursors()).find(({ adapter }) => adapter === ns.name);
  assert.deepEqual(session.credentials, ["shop"]);
  await button(page, "New session and history").click();
  await page.getByRole("list", { name: "History" }).getByText("Credentials: shop").waitFor();
});

test("the dialog fits a phone, and the grants are still shown after a suspend", async (t) => {
  await desk.suspend();
  const page = await open(t, "ana", "credentials", PHONE);
  await row(page, "shop").getByText("shopper").waitFor();
  const last = (await page.getByRole("tab", { name: "Credentials" }).boundingBox())!;
  assert.ok(last.x + last.width <= PHONE.viewport.width, "the tab is out of sight");
  await openTab(page, "Cursors");
  await page.getByRole("article", { name: "shopper" }).getByText("Credentials: shop").waitFor();
  await button(page, "Connect an agent").first().click();
  await page.getByRole("checkbox", { name: /^vault / }).check();
  await assertAccessible(page);
  assert.deepEqual(await ns.pods("desk"), []);
});
