// Takeovers, locks, pauses, cancels and suspends bind a script as they bind tools.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { Browsing } from "../lib/browsing.ts";
import { BareClient, playwright, scripter } from "../lib/cdp.ts";
import { soon } from "../lib/poll.ts";
import type { Caller } from "../lib/standalone.ts";
import { StreamClient } from "../lib/stream-client.ts";

const browsing = await Browsing.start();
const { pod, site } = browsing;
const { admin } = pod;
after(() => browsing.stop());
afterEach(() => admin.api("POST", "W/control-return"));

const COUNTER =
  site.page(`<button id=add style="position:fixed;left:100px;top:50px;width:200px;height:100px"
  onclick="log.push('add')">Add</button><button style="position:fixed;left:400px;top:50px;width:200px;height:100px"
  onclick="log.push('person')">Other</button>`);

const tabOf = async (cursor: Caller): Promise<number> =>
  (await admin.must("GET", "W/tabs")).items.find(
    (tab: any) => tab.owner === cursor.id && tab.current,
  ).id;

const evaluate = async (tab: number, expression: string) =>
  JSON.parse((await admin.tool("browser_eval", { tab, expression })).split("\n")[0]!);

const live = () =>
  StreamClient.open(`${pod.url}/v1/workspaces/default/stream/jpeg?token=${pod.token}`);

test("no click of a busy script lands under a takeover, the person's do, and the script carries on", async () => {
  const ann = await scripter(pod, "ann");
  await using script = await playwright(ann);
  const page = await script.context.newPage();
  await page.goto(COUNTER);
  const tab = await tabOf(ann);
  using person = await live();
  let [clicks, goesOn] = [0, true];
  const clicking = (async () => {
    for (; goesOn; clicks++) await page.click("#add");
  })();
  const count = (name: string) =>
    evaluate(tab, `log.filter((entry) => entry === "${name}").length`);
  for (let round = 1; round <= 8; round++) {
    const earlier = clicks;
    await soon("more clicks", () => clicks > earlier + 1);
    await admin.must("POST", "W/control-take", { cursor: ann.id, client: "live-view" });
    const landed = await count("add");
    person.click(500, 190);
    await soon("the person's click", async () => (await count("person")) === round);
    assert.equal(await count("add"), landed);
    await admin.must("POST", "W/control-return");
  }
  goesOn = false;
  await clicking;
  assert.equal(await count("add"), clicks);

  const pointers: any = person.events.findLast(({ type }) => type === "pointers");
  const { x, y } = pointers.items.find(({ cursor }: any) => cursor === ann.id);
  const origin = await page.evaluate<number[]>("[screenX, screenY + outerHeight - innerHeight]");
  assert.ok(Math.hypot(x - origin[0]! - 200, y - origin[1]! - 100) < 3, `${x}, ${y}`);
  await page.close();
});

test("under a takeover a routed tab still loads, and its dialogs and files are the person's", async () => {
  const ann = await scripter(pod, "ann");
  await using script = await playwright(ann);
  await script.context.route("**/*", (route) => route.continue());
  await script.context.route("**/forbidden", (route) => route.abort());
  await script.context.addInitScript("window.early = true");
  const page = await script.context.newPage();
  let choosers = 0;
  page.on("filechooser", () => choosers++);
  await page.goto(COUNTER);
  const tab = await tabOf(ann);
  await admin.must("POST", "W/control-take");
  const large = Promise.all(
    [1, 2, 3].map(() =>
      script.context.addCookies(
        Array(300).fill({ name: "a", value: "x".repeat(4000), url: "http://a.test" }),
      ),
    ),
  );
  const html = `<input type=file><button onclick="log.push(confirm('Sure?'))">Ask</button>
    <iframe src="${site.page("In a frame", "other.test")}"></iframe>`;
  const shown = await admin.tool("browser_navigate", { tab, url: site.page(html) });
  assert.match(shown, /In a frame/);
  await admin.tool("browser_click", { tab, ref: /\[(e\d+)\] button "Ask"/.exec(shown)![1] });
  await admin.tool("browser_dialog", { tab, accept: true });
  const popup = site.page(
    "<script>fetch('/forbidden').catch(() => (document.title = `Early ${window.early}`))</script>",
  );
  await admin.tool("browser_eval", { tab, expression: `void open("${popup}")` });
  await soon("the popup's rules", async () => /Early true/.test(await admin.tool("browser_tabs")));
  await admin.must("POST", "W/control-return");
  await large;
  assert.deepEqual(await page.evaluate("log"), [true]);
  await page.click("input");
  await soon("the script to be asked for files", () => choosers === 1);
  await page.close();
});

test("a lock holds back the commands for one tab, and a pause all, in their order", async () => {
  const [ann, holder] = [await scripter(pod, "ann"), await pod.cursor({ name: "holder" })];
  using client = await BareClient.open(ann);
  const locked = await client.page(COUNTER);
  const tab = await tabOf(ann);
  const free = await client.page(COUNTER);
  await holder.tool("control_surface", { op: "acquire", surface: `tab:${tab}` });
  const held = [locked.evaluate("log.push(1)"), locked.evaluate("log.push(2)")];
  assert.equal(await free.evaluate("log.push(1)"), 1);
  assert.deepEqual(await evaluate(tab, "log"), []);
  await holder.tool("control_surface", { op: "release", surface: `tab:${tab}` });
  assert.deepEqual(await Promise.all(held), [1, 2]);

  await admin.must("POST", `/v1/cursors/${ann.id}/pause`);
  const paused = locked.evaluate("log.push(3)");
  // This one passes, and so shows that the one before it has been read.
  await client.send("Runtime.runIfWaitingForDebugger", {}, locked.sessionId);
  assert.deepEqual(await evaluate(tab, "log"), [1, 2]);
  await admin.must("POST", `/v1/cursors/${ann.id}/resume`);
  assert.equal(await paused, 3);

  await admin.must("POST", "W/control-take");
  void locked.evaluate("log.push(4)");
  await admin.must("POST", `/v1/cursors/${ann.id}/cancel`);
  assert.match((await client.closed).reason, /has ended as cancelled/);
  await admin.must("POST", "W/control-return");
  assert.deepEqual(await evaluate(tab, "log"), [1, 2, 3]);
});

test("a script that leaves during a takeover closes no tab until control is returned", async () => {
  const ann = await scripter(pod, "ann");
  const client = await BareClient.open(ann);
  const { browserContextId } = await client.send("Target.createBrowserContext", {
    disposeOnDetach: true,
  });
  await client.page(COUNTER, browserContextId);
  const tab = await tabOf(ann);
  await admin.must("POST", "W/control-take");
  client.socket.close();
  await client.closed;
  for (const count of [1, 2, 3]) assert.equal(await evaluate(tab, "log.push(0)"), count);
  await admin.must("POST", "W/control-return");
  await soon("the tab to go", async () =>
    (await admin.must("GET", "W/tabs")).items.every(({ id }: any) => id !== tab),
  );
});

test("a tab takes its cursor's tools in the background after a script has left it", async () => {
  const ann = await scripter(pod, "ann");
  const shown = await ann.tool("browser_open", { url: COUNTER });
  await (await playwright(ann)).browser.close();
  await admin.tool("browser_open", { url: COUNTER });
  await ann.tool("browser_click", { ref: /\[(e\d+)\] button "Add"/.exec(shown)![1] });
  assert.deepEqual(await evaluate(await tabOf(ann), "[log, document.hasFocus()]"), [["add"], true]);
});

test("a command thaws the workspace, a suspend says why it closes, and connecting brings the tabs back", async () => {
  const ann = await scripter(pod, "ann");
  using client = await BareClient.open(ann);
  const first = await client.page("http://shop.test/cookie?set=who=ann");
  await client.page("http://shop.test/whoami");
  await first.evaluate("history.replaceState(null, '', '/plain.html')");
  const { browserContextId } = await client.send("Target.createBrowserContext", {
    disposeOnDetach: true,
  });
  await client.page("http://other.test/whoami", browserContextId);
  await admin.must("POST", "W/freeze");
  assert.equal(await first.evaluate("1 + 1"), 2);

  await admin.must("POST", "W/suspend");
  const closed = await client.closed;
  assert.equal(closed.code, 1001);
  assert.match(closed.reason, /suspending.*connect again/);
  await using script = await playwright(ann);
  const pages = script.context.pages().sort((a, b) => a.url().localeCompare(b.url()));
  assert.deepEqual(
    pages.map((page) => page.url()),
    ["http://other.test/whoami", "http://shop.test/plain.html", "http://shop.test/whoami"],
  );
  assert.equal(await pages[2]!.textContent("body"), "Cookies: who=ann");
});
