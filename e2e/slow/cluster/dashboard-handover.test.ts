// A handover in the dashboard, as hurried people meet it: several requests, several people, and a workspace that sleeps.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import type { Page } from "playwright-core";
import { eventually, Namespace } from "../../lib/cluster.ts";
import { assertAccessible, button, grant, newPage, PHONE, signIn } from "../../lib/dashboard.ts";
import { Desk } from "../../lib/desk.ts";
import { FrontDoor } from "../../lib/front-door.ts";

const FORM = { url: "data:text/html,<input autofocus aria-label=Word>" };
const RETURNED = { types: ["control.returned"] };

let door: FrontDoor;
let ns: Namespace;
let first: Desk;
let second: Desk;
let link: string;

before(async () => {
  door = await FrontDoor.start({
    ana: { email: "ana@example.com" },
    bob: { email: "bob@example.com" },
  });
  ns = await Namespace.create("handover");
  link = `#/workspaces/${ns.id("desk")}`;
  await ns.workspace("desk", { start: true, modules: [] });
  await Promise.all([grant(ns, "operator", "ana"), grant(ns, "operator", "bob")]);
  first = new Desk(ns, "desk", await ns.cursor("first", { workspace: "desk" }));
  second = new Desk(ns, "desk", await ns.cursor("second", { workspace: "desk" }));
  await eventually("the browser", () => first.tool("browser_open", FORM));
  await second.tool("browser_open", FORM);
});
afterEach(async () => {
  await first.operate("control-return");
  await second.tool("browser_action", { action: "focus" });
});
after(() => Promise.all([door?.close(), ns?.delete()]));

const inControl = (page: Page) => page.getByText("You have control", { exact: true }).waitFor();
const waiting = async () =>
  (await first.api("GET", "")).body.needs_you.map(({ name }: any) => name);
const typedInto = (owner: Desk, text: string) =>
  eventually(`${text} to arrive`, async () =>
    (await owner.tool("browser_snapshot")).includes(text),
  );

test("a double click takes control once, and keys typed at once reach the asker's tab", async (t) => {
  const page = await newPage(t, door);
  const reply = await first.tool("human_request", { reason: "Type the word" });
  const [, path] = /answer it at https?:\/\/[^/]+\/(\S+)/.exec(reply) ?? assert.fail(reply);
  await signIn(page, door, "ana", path);
  await page.locator('.viewer[data-status="live"]').waitFor();
  await button(page, "Take control").dblclick();
  await page.keyboard.type("correct horse");
  await typedInto(first, "correct horse");
  await inControl(page);
  assert.deepEqual(await waiting(), ["first"]);
  await button(page, "Done").dblclick();
  assert.match(await first.tool("events_wait", RETURNED), /outcome="done"/);
  await page.getByText("Agents have control").waitFor();
});

test("on a phone, two requests can be read whole and are answered one by one", async (t) => {
  const long = `${"The supplier wants the code that it has sent by text message. ".repeat(4)}Then stop.`;
  await first.tool("human_request", { reason: long });
  await second.tool("human_request", { reason: "Solve the puzzle" });
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "ana", link);
  await button(page, "Take control").tap();
  await inControl(page);
  await button(page.getByRole("status"), "Show all").tap();
  const isWhole = (element: Element) => element.scrollHeight <= element.clientHeight + 1;
  assert.ok(await page.getByRole("status").getByText(long).evaluate(isWhole));
  await page.getByText("1 other request").tap();
  await assertAccessible(page);

  await button(page, "Help second").tap();
  await page.getByRole("status").getByText("Solve the puzzle").waitFor();
  await button(page, "Decline").tap();
  await page.getByLabel("Tell it why").fill("Too hard");
  await button(page.getByRole("dialog"), "Decline").tap();
  assert.match(
    await second.tool("events_wait", RETURNED),
    /"Too hard".*"declined"|"declined".*"Too hard"/,
  );
  await page.getByText("first needs you").waitFor();
  assert.deepEqual(await waiting(), ["first"]);
});

test("the queue's button wakes a workspace with the asker's tab in front", async (t) => {
  await first.tool("human_request", { reason: "Type another word" });
  await first.suspend();
  const page = await newPage(t, door);
  await signIn(page, door, "ana");
  const entry = page.getByRole("region", { name: "Needs you" }).getByRole("listitem");
  await entry.getByText(`first needs a person in desk of ${ns.name}`).waitFor();
  await button(entry, "Take control").click();
  await page.locator('.viewer[data-status="live"][data-interactive="true"]').waitFor();
  await inControl(page);
  await page.keyboard.type("after a nap");
  await typedInto(first, "after a nap");
  await button(page, "Later").click();
  await page.getByText("first needs you").waitFor();
});

test("taking control while following a cursor shows that one, and answers nobody", async (t) => {
  await second.tool("human_request", { reason: "Not now" });
  const page = await newPage(t, door);
  await signIn(page, door, "ana", link);
  await page.getByLabel("Follow a cursor").selectOption(ns.id("first"));
  await button(page, "Take control").click();
  await page.keyboard.type("followed");
  await typedInto(first, "followed");
  await button(page, "Return control").click();
  await page.getByText("second needs you").waitFor();
});

test("a second operator sees who has control, and can take over", async (t) => {
  const [ana, bob] = [await newPage(t, door), await newPage(t, door)];
  await signIn(ana, door, "ana", link);
  await signIn(bob, door, "bob", link);
  await button(ana, "Take control").click();
  await bob.getByText("ana@example.com has control").waitFor();
  await button(bob, "Take over").click();
  await button(bob.getByRole("dialog"), "Take over").click();
  await inControl(bob);
  await ana.getByText("bob@example.com has control").waitFor();
  await ana.locator('.viewer[data-interactive="false"]').waitFor();
});

test("only one browser with the admin token has control, and its countdown ignores a wrong clock", async (t) => {
  const [laptop, phone] = [await newPage(t, door), await newPage(t, door, PHONE)];
  await phone.clock.setSystemTime(Date.now() + 3_600_000);
  await first.tool("human_request", { reason: "The older request" });
  await second.tool("human_request", { reason: "The newer request" });
  await signIn(laptop, door, "admin", `${link}?request=${ns.id("second")}`);
  await signIn(phone, door, "admin", link);
  await button(laptop, "Take control").click();
  await phone.getByText("You have control in another browser").waitFor();
  await button(phone, "Continue here").tap();
  await inControl(phone);
  await phone.getByRole("status").getByText("The newer request").waitFor();
  await laptop.getByText("You have control in another browser").waitFor();
  assert.equal(await button(phone, "Keep control").count(), 0);
  await first.operate("control-take", { ttl_ms: 50_000 });
  await phone.getByText(/Control returns to the agents in [345]\d s/).waitFor();
});
