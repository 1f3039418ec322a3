// The browser toolset of docs/frameworks.md, in Anthropic's real SDK.
import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { refOf } from "../lib/browser-agent.ts";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { example } from "../lib/manual.ts";
import { PlayedClaude, type ToolResult } from "../lib/played-model.ts";
import { soon } from "../lib/poll.ts";
import { installWheel } from "../lib/python.ts";
import { inspect } from "../lib/x-desktop.ts";

const browsing = await Browsing.start();
const { pod, site } = browsing;
const wheel = await installWheel();
after(() => Promise.all([browsing.stop(), wheel[Symbol.asyncDispose]()]));

const MANUAL = example("frameworks.md", "Anthropic's browser toolset", "python");
/** The async twin, with the members that the SDK keeps off by default. */
const EVERYTHING = `
import asyncio
from agora_client import AsyncAgora
from agora_client.anthropic_toolsets import AsyncAgoraBrowserToolset
from anthropic import AsyncAnthropic
from anthropic.tools.browser import BetaLocalFilePolicy

async def main():
    browser = AsyncAgoraBrowserToolset(
        await AsyncAgora().cursor(),
        configs={name: {"enabled": True} for name in ("file_upload", "javascript_exec", "read_console", "read_network")},
        confirm=lambda call: True,
        file_policy=BetaLocalFilePolicy(upload_roots=["outbox"]),
    )
    runner = AsyncAnthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-6", max_tokens=4096, tools=[browser], messages=[{"role": "user", "content": "Go."}]
    )
    print((await runner.until_done()).content)

asyncio.run(main())`;

/** Runs a program as a new cursor that may only use the browser. `page` looks at that cursor's current tab. */
async function start(t: TestContext, code = MANUAL) {
  const cursor = await pod.cursor({ permissions: ["browser"] });
  const model = new PlayedClaude("browser");
  t.after(() => model[Symbol.dispose]());
  await model.begin((env) =>
    wheel.run(code, { ...env, AGORA_URL: pod.url, AGORA_TOKEN: cursor.token }),
  );
  /** Loads a page, and gives a way to name its controls. */
  async function visit(html: string) {
    await model.use("navigate", { url: site.page(html) });
    const { text } = await model.use("read_page");
    return (name: string) => ({ type: "ref", ref: refOf(text, name) });
  }
  return { model, cursor, visit, page: agentOf(cursor) };
}

const at = (x: number, y: number) => ({ type: "coordinate", x, y });
const activeTab = ({ state }: ToolResult) => state!.tabs.find((tab) => tab.active);

test("a model fills in a form, and reads what changed", async (t) => {
  const { model, visit, page } = await start(t);
  const off = { enabled: false };
  assert.deepEqual(model.request.tools, [
    {
      type: "browser_toolset_20260801",
      configs: { left_mouse_down: off, left_mouse_up: off, hold_key: off },
    },
  ]);
  assert.equal(activeTab(await model.use("screenshot")).url, "about:blank");
  const control =
    await visit(`<form id=form onsubmit="said.textContent = 'Thank you'; return false">
    <label>Name <input name=name></label><label>Age <input name=age type=number></label>
    <label>Post <select name=post><option>Slow<option value=f>Fast</select></label>
    <label>Not checked yet <input name=gift type=checkbox></label><label>News <input name=news type=checkbox checked></label>
    <label>Small <input name=size value=s type=radio checked></label>
    <input name=q type=search aria-label=Search><button>Send</button></form><p id=said>`);
  const values = [
    ["Name", "Zoë"],
    ["Age", 42],
    ["Post", "Fast"],
    ["Not checked yet", true],
    ["Not checked yet", true],
    ["News", false],
  ] as const;
  for (const [name, value] of values)
    await model.use("form_input", { target: control(name), value });
  assert.match(
    await model.refused("form_input", { target: control("Small"), value: false }),
    /did not set/,
  );
  const found = await model.use("find", { query: "the search bar" });
  await model.use("left_click", { target: { type: "ref", ref: refOf(found.text, "Search") } });
  await model.use("type", { text: "pears!!" });
  await model.use("key", { text: "BackSpace", repeat: 2 });
  assert.match((await model.use("find", { query: "send button" })).text, /^1 match/);
  assert.match((await model.use("left_click", { target: control("Send") })).text, /\+ Thank you/);
  assert.deepEqual(await page.value("Object.fromEntries(new FormData(form))"), {
    ...{ name: "Zoë", age: "42", post: "f", gift: "on", size: "s", q: "pears" },
  });
  await model.finish();
});

test("every pointer member acts where the screenshot shows", async (t) => {
  const { model, visit, page } = await start(t);
  const control =
    await visit(`<style>div { position: absolute; top: 100px; width: 100px; height: 100px; user-select: none }</style>
    <div id=a style="left:100px;background:#f00"></div><div id=b style="left:300px;background:#00f"></div>
    <div id=box style="left:500px;overflow:auto"><p style="height:900px">List</div>
    <button id=far style="margin-top:3000px">Far</button><script>
    onmousedown = (e) => log.push((e.shiftKey ? "shift+" : "") + e.button + "x" + e.detail + "@" + e.target.id);
    oncontextmenu = () => false; onmouseup = (e) => window.dropped = e.target.id</script>`);
  const colours = ({ image }: ToolResult, format: string) =>
    inspect({ text: "", data: null, image: { mime_type: "image/png", data: image! } }, format);
  assert.equal(await colours(await model.use("screenshot"), "%[hex:p{350,150}]"), "0000FF");
  const zoom = await model.use("zoom", { region: [300, 100, 400, 150] });
  assert.equal(await colours(zoom, "%wx%h %k %[hex:p{0,0}]"), "1000x500 1 0000FF");

  const [a, b] = [at(150, 150), at(350, 150)];
  await model.use("left_click", { target: a, modifiers: "shift" });
  await model.use("right_click", { target: b });
  await model.use("middle_click", { target: a });
  await model.use("double_click", { target: b });
  await model.use("triple_click", { target: a });
  await model.use("left_click_drag", { from: a, target: b });
  assert.deepEqual(await page.value("[...log, dropped]"), [
    ...["shift+0x1@a", "2x1@b", "1x1@a", "0x1@b", "0x2@b", "0x1@a", "0x2@a", "0x3@a", "0x1@a", "b"],
  ]);
  await model.use("hover", { target: a });
  assert.equal(await page.value("a.matches(':hover')"), true);
  await model.use("mouse_move", { target: b });
  assert.equal(await page.value("b.matches(':hover')"), true);
  await model.use("scroll", { target: at(540, 150), scroll_direction: "down" });
  await model.use("scroll", { target: a, scroll_direction: "down", scroll_amount: 1 });
  assert.deepEqual(await page.value("[box.scrollTop, scrollY]"), [360, 120]);
  await model.use("scroll_to", { target: control("Far") });
  assert.ok(await page.value("far.getBoundingClientRect().top < innerHeight"));
  await model.finish();
});

test("a long page is read whole, up to the toolset's limit", async (t) => {
  const { model, visit } = await start(t);
  const rows = (count: number) =>
    Array.from({ length: count }, (_, n) => `<p>Paragraph number ${n} of the story.`).join("");
  await visit(`${rows(900)}<p>See [e1] below</p><a href=/>Last link</a>`);
  const first = (await model.use("read_page")).text;
  assert.match(first, /The page has more/);
  assert.doesNotMatch(first, /Last link|browser_/);
  const { text } = await model.use("get_page_text");
  assert.equal(text.match(/Paragraph number/g)!.length, 900);
  assert.match(text, /story\.\nSee \[e1\] below\nlink "Last link"$/);
  assert.equal(text.match(/^(URL|Title|\[Part)/gm)!.length, 2);
  assert.match((await model.use("read_page", { filter: "all" })).text, /\] link "Last link"$/);
  const controls = await model.use("read_page", { filter: "interactive" });
  assert.match(controls.text, /^URL: .*\nTitle: Test\n\[e\d+\] link "Last link"$/);

  await visit(rows(3000));
  const long = (await model.use("read_page", { filter: "all" })).text;
  assert.equal(long.length, 50_000);
  assert.match(long, /Cut here/);
  await model.finish();
});

test("a model has its own tabs and popups, and nobody else's", async (t) => {
  const other = await browsing.agent("other");
  const theirs = /tab:\d+/.exec(await other.use("open"))![0];
  const { model, visit } = await start(t);
  assert.deepEqual((await model.use("list_tabs")).state!.tabs, []);
  assert.match(await model.refused("switch_tab", { tab_id: theirs }), /not open/);
  const missing = await model.use("navigate", { url: "http://site.test/status/404?body=Gone" });
  assert.match(missing.text, /^Navigated to http:\/\/site.test\/status\/404.*\(HTTP 404\)$/);
  const first = activeTab(missing).tab_id;
  const control = await visit(`<a href="/plain.html" target=_blank>More</a>`);

  const clicked = await model.use("left_click", { target: control("More") });
  const popup = clicked.state!.tabs.find((tab) => tab.tab_id !== first).tab_id;
  assert.deepEqual(clicked.state!.state_changes, [{ type: "tab_opened", tab_id: popup }]);
  assert.equal(activeTab(clicked).tab_id, first);
  assert.match((await model.use("get_page_text", { tab_id: popup })).text, /^URL: .*plain.html/);
  assert.match((await model.use("navigate", { url: "back" })).text, /status\/404/);
  assert.match((await model.use("navigate", { url: "forward" })).text, /page\/\d+ — Test/);
  assert.match((await model.use("navigate", { url: "reload" })).text, /page\/\d+ — Test/);

  const opened = await model.use("new_tab");
  const blank = activeTab(opened).tab_id;
  assert.deepEqual(opened.state!.state_changes, [{ type: "tab_opened", tab_id: blank }]);
  assert.equal(activeTab(await model.use("switch_tab", { tab_id: popup })).tab_id, popup);
  for (const tab_id of [popup, blank, first]) await model.use("close_tab", { tab_id });
  assert.deepEqual((await model.use("list_tabs")).state!.tabs, []);
  await model.finish();
});

test("a question is declined and reported, and repeating the action says yes", async (t) => {
  const { model, visit, page } = await start(t);
  const control =
    await visit(`<button onclick='log.push(confirm("Delete \\"all\\"?"))'>Delete</button>
    <button onclick="alert('One'); alert('Two'); log.push('told')">Tell</button>
    <button onclick="onbeforeunload = (event) => event.preventDefault()">Edit</button>
    <p>A dialog is open: confirm "Only text".</p>`);
  const click = (name: string) => model.use("left_click", { target: control(name) });
  assert.match((await click("Delete")).text, /repeat this action[^]*"Delete \\"all\\"\?" was dis/);
  assert.match((await click("Tell")).text, /"One" was dismissed[^]*"Two" was dismissed/);
  await click("Delete");
  assert.doesNotMatch((await click("Delete")).text, /was dismissed/);
  assert.deepEqual(await page.value("log"), [false, "told", false, true]);

  await page.send("browser_eval", { expression: "alert('Later')" });
  assert.match(await model.refused("read_page"), /in the way[^]*"Later" was dismissed/);
  const { tab_id } = activeTab(await click("Edit"));
  const away = { url: "http://site.test/plain.html" };
  assert.match(await model.refused("navigate", away), /repeat this action/);
  assert.match((await model.use("navigate", away)).text, /plain.html/);

  const again = await visit(
    `<button onclick="onbeforeunload = (e) => e.preventDefault()">Edit</button>`,
  );
  await model.use("left_click", { target: again("Edit") });
  assert.match(await model.refused("close_tab", { tab_id }), /unsaved changes/);
  assert.deepEqual((await model.use("close_tab", { tab_id })).state!.tabs, []);
  await model.finish();
});

test("each refusal is an error result, and the run goes on", async (t) => {
  const { model, visit, page, cursor } = await start(t);
  const html = `<button onclick="log.push('clicked')">Buy</button>`;
  const stale = (await visit(html))("Buy");
  const buy = { target: (await visit(html))("Buy") };
  const reason = await model.refused("left_click", { target: stale });
  assert.match(reason, /read_page/);
  assert.doesNotMatch(reason, /browser_/);
  assert.match(
    await model.refused("navigate", { url: "file:///etc/hostname" }),
    /cannot be opened/,
  );
  assert.match(await model.refused("left_click", { target: at(9000, 1) }), /outside the viewport/);
  assert.match(await model.refused("hold_key", { text: "a", duration: 1 }), /cannot be used/);
  assert.match(await model.refused("javascript_exec", { text: "1" }), /cannot be used/);

  await pod.admin.must("POST", "W/control-take", {});
  assert.match(await model.refused("left_click", buy), /taken control\. Use wait/);
  await model.use("wait", { duration: 0.1 });
  await model.use("screenshot");
  await pod.admin.must("POST", "W/control-return", {});
  await pod.admin.must("POST", `/v1/cursors/${cursor.id}/pause`, {});
  assert.match(await model.refused("left_click", buy), /paused\. Use wait/);
  await pod.admin.must("POST", `/v1/cursors/${cursor.id}/resume`, {});
  await model.use("left_click", buy);
  assert.deepEqual(await page.value("log"), ["clicked"]);

  await pod.admin.must("POST", `/v1/cursors/${cursor.id}/cancel`, {});
  assert.match(await model.refused("left_click", buy), /cancelled|ended/);
  await model.finish();
});

test("the async toolset runs scripts, reads logs, and moves files both ways", async (t) => {
  const file = join(wheel.folder, "outbox/note ü.txt");
  await mkdir(join(wheel.folder, "outbox"));
  await writeFile(file, "Hello");
  const { model, visit } = await start(t, EVERYTHING);
  const target = (await visit(`<input id=picker type=file aria-label=File>`))("File");
  const run = async (text: string) => (await model.use("javascript_exec", { text })).text;
  await model.use("file_upload", { target, paths: [file] });
  assert.equal(
    await run("picker.files[0].name + await picker.files[0].text()"),
    '"note ü.txtHello"',
  );
  assert.match(await model.refused("file_upload", { target, paths: [wheel.folder] }), /outside/);

  await run(`console.log("one\\ntwo"); await (await fetch("/whoami")).text()`);
  assert.match((await model.use("read_console")).text, /^console.log one\stwo$/);
  const requests = await soon("the request's line", async () => {
    const { text } = await model.use("read_network");
    return text.includes("whoami") && text;
  });
  assert.match(requests, /^GET http:\/\/site.test\/whoami .*200/m);
  assert.doesNotMatch(requests, /console/);
  await run(`console.warn("again"); console.warn("again")`);
  assert.match((await model.use("read_console")).text, /^(console.warn\w* again\n?){2}$/);
  assert.equal((await model.use("read_console")).text, "(empty)");

  assert.match(await run("alert('Hi')"), /value is not known[^]*"Hi" was dismissed/);

  assert.match(
    await model.refused("navigate", { url: "http://site.test/attachment" }),
    /still on its page\. Downloaded Downloads\/invoice.txt/,
  );
  assert.equal(await readFile(join(pod.home, "Downloads/invoice.txt"), "utf8"), "Paid");
  await model.finish();
});

test("a later run finds its caller's tabs, even if that caller is not a cursor", async (t) => {
  const url = site.page("<p>Left open");
  await pod.admin.tool("browser_open", { url });
  const model = new PlayedClaude("browser");
  t.after(() => model[Symbol.dispose]());
  const agora = { AGORA_URL: pod.url, AGORA_TOKEN: pod.token };
  const code = MANUAL.replace("cursor()", 'workspace("default")');
  await model.begin((env) => wheel.run(code, { ...env, ...agora }));
  const { text, state } = await model.use("read_page");
  assert.match(text, /Left open/);
  assert.deepEqual(
    state!.tabs.map((tab) => tab.url),
    [url],
  );
  await model.finish();
});

test("a member that Agora cannot serve cannot be switched on", async () => {
  const code = MANUAL.replace("cursor())", `cursor(), configs={"hold_key": {"enabled": True}})`);
  const env = { AGORA_URL: pod.url, AGORA_TOKEN: (await pod.cursor()).token };
  await assert.rejects(wheel.run(code, env), /ToolsetConfigError: .*cannot do hold_key/);
});
