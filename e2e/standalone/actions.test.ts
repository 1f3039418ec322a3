// The action log: what it has of each kind of call, what it never has, who reads it, and what it outlasts.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { BareClient, playwright, puppeteer, scripter } from "../lib/cdp.ts";
import { assertNoCanary, assertNoCanaryUnder, CANARY } from "../lib/credentials.ts";
import { connect, GENERATIONS } from "../lib/mcp-clients.ts";
import { soon } from "../lib/poll.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { StreamClient } from "../lib/stream-client.ts";

const browsing = await Browsing.start();
const { pod, site } = browsing;
const { admin } = pod;
after(() => browsing.stop());

const FORM = site.page(`<input id=city aria-label=City><input id=key type=password aria-label=Key>
  <button id=save onclick="document.querySelector('p').textContent = 'Saved ' + key.value"><b>Save</b></button>
  <button disabled>Delete</button><p></p>`);

const page = (reader: Caller, query = "") => reader.must("GET", `W/actions?${query}`);
const logOf = async (cursor: Caller): Promise<any[]> =>
  (await page(cursor.pod.admin, `cursor=${cursor.id}`)).items;
const brief = ({ tool, outcome, target }: any) => [tool, outcome, target].filter(Boolean).join(" ");

test("a cursor that fails leaves each of its calls, refused ones too, with target, page and reply", async () => {
  const ann = await pod.cursor({ name: "ann", permissions: ["browser"] });
  const agent = agentOf(ann);
  const form = await agent.use("open", { url: FORM });
  await agent.fill(form, "City", "Oslo");
  await agent.refused("click", { ref: refOf(form, "Delete") });
  await agent.refused("steps", {
    steps: [
      { tool: "click", target: 'button "Save"' },
      { tool: "click", target: 'button "Send"' },
      { tool: "snapshot" },
    ],
  });
  await ann.attempt("desktop_exec", { command: "id" });
  await ann.attempt("browser_dance");
  await ann.fetch("W/tools/browser_click", { method: "POST", body: "{" });
  await ann.api("POST", "/v1/workspaces/another/tools/browser_tabs", {});
  await ann.fetch("W/files/Downloads/a.txt", { method: "PUT", body: "a" });
  await admin.must("POST", `/v1/cursors/${ann.id}/pause`);
  await agent.refused("click", { ref: refOf(form, "Save") });
  await admin.must("POST", `/v1/cursors/${ann.id}/resume`);
  await ann.tool("cursor_fail", { reason: "Nothing sends it" });

  const log = await logOf(ann);
  assert.deepEqual(log.map(brief), [
    "browser_open ok",
    'browser_fill ok textbox "City"',
    'browser_click refused button "Delete"',
    'browser_click ok button "Save"',
    "browser_click refused",
    "browser_steps refused",
    "desktop_exec forbidden",
    "browser_dance not_found",
    "browser_click invalid_argument",
    "browser_tabs not_found",
    "uploadFile ok",
    'browser_click paused button "Save"',
    "cursor_fail ok",
  ]);
  const [opened, filled, refused, first, second] = log;
  assert.ok(form.startsWith(opened.summary.split("\n[cut")[0]));
  assert.deepEqual(filled.arguments, { ref: refOf(form, "City"), text: "Oslo" });
  assert.deepEqual([filled.cursor, filled.name, filled.tab], [ann.id, "ann", tabOf(form)]);
  assert.match(refused.summary, /is disabled/);
  assert.deepEqual([first.step, second.step, second.arguments.target], [1, 2, 'button "Send"']);
  for (const action of [opened, filled, refused, second, log[11]]) assert.equal(action.url, FORM);

  await admin.must("DELETE", `/v1/cursors/${ann.id}`);
  assert.deepEqual(await logOf(ann), log);
  assert.equal((await admin.api("GET", "W/actions?cursor=nobody")).status, 404);
});

for (const generation of GENERATIONS) {
  test(`the ${generation} MCP client's calls are logged: done, unknown and given up`, async () => {
    const cursor = await pod.cursor();
    await using client = await connect(generation, pod.url, cursor.token);
    const waiting = client.begin("cursor_inbox", { wait_ms: 40_000 });
    await soon("the wait to begin", async () => {
      return (await admin.must("GET", `/v1/cursors/${cursor.id}`)).status !== "pending";
    });
    await waiting.cancel();
    await client.call("cursor_report", { progress: "Halfway" });
    await assert.rejects(client.call("browser_fill_form", { fields: [{ value: CANARY }] }));
    const log = await soon("the wait's end", async () => {
      const log = (await logOf(cursor)).filter(({ tool }) => tool !== "cursor_status");
      return log.length === 3 && log;
    });
    assert.deepEqual(log.map(brief).sort(), [
      "browser_fill_form not_found",
      "cursor_inbox cancelled",
      "cursor_report ok",
    ]);
    assertNoCanary("the log", log);
  });
}

test("Playwright's and Puppeteer's actions are logged with their targets, and refusals too", async () => {
  const acts = async (cursor: Caller) => {
    const log = await logOf(cursor);
    return log.filter(({ tool }) => /^Input|navigate|Browser/.test(tool));
  };
  const [first, second] = await Promise.all([scripter(pod, "pat"), scripter(pod, "pia")]);
  await using script = await playwright(first);
  const tab = await script.context.newPage();
  await tab.goto(FORM);
  await tab.fill("#city", "Paris");
  await tab.fill("#key", `${CANARY}-playwright`);
  await tab.evaluate((value) => value.length, `${CANARY}-argument`);
  await assert.rejects(tab.evaluate("missing.field"));
  await tab.click("#save");
  const done = await acts(first);
  assert.deepEqual(done.map(brief), [
    "Page.navigate ok",
    'Input.insertText ok textbox "City"',
    'Input.insertText ok textbox "Key"',
    'Input.dispatchMouseEvent ok button "Save"',
  ]);
  assert.deepEqual(done[1].arguments, { text: "Paris" });
  for (const action of done) assert.equal(action.url, FORM);
  const scripts = (await logOf(first)).filter((it) => it.tool.startsWith("Runtime") && !it.helper);
  assert.deepEqual(
    scripts.map((it) => it.arguments.expression),
    ["(value) => value.length", "missing.field"],
  );
  const thrown = (await logOf(first)).find(({ outcome }) => outcome !== "ok");
  assert.deepEqual(thrown.arguments, { expression: "missing.field" });
  assert.match(thrown.summary, /ReferenceError/);
  await tab.route("**/*", (route) => route.fulfill({ body: CANARY }));
  await tab.reload();
  assert.ok((await logOf(first)).some(({ tool }) => tool === "Fetch.fulfillRequest"));
  await tab.close();

  const browser = await puppeteer(second);
  const other = await browser.newPage();
  await other.goto(FORM);
  await other.type("#key", `${CANARY}-puppeteer`);
  await other.click("#save");
  await other.setCookie({ name: "session", value: `${CANARY}-cookie`, expires: 1 });
  await other.close();
  await browser.disconnect();
  using bare = await BareClient.open(second);
  await bare.refusal("Browser.crash");
  const typed = await acts(second);
  assert.deepEqual(
    [...new Set(typed.map(brief))],
    [
      "Page.navigate ok",
      "Input.dispatchKeyEvent ok",
      'Input.dispatchMouseEvent ok button "Save"',
      "Browser.crash forbidden",
    ],
  );
  assert.deepEqual(typed[1].arguments, { key: "[hidden]" });
  assertNoCanary("the log", [await logOf(first), await logOf(second)]);
});

test("no secret is stored: not what is typed, nor a page's echo of it, a token or an address's", async () => {
  const ann = await pod.cursor();
  const agent = agentOf(ann);
  const secret = `${CANARY}-typed`;
  const form = await agent.use("open", { url: `${FORM}?access_token=${CANARY}-in-address` });
  await agent.fill(form, "Key", secret);
  assert.match(await agent.click(form, "Save"), new RegExp(`Saved ${secret}`));
  await ann.tool("cursor_report", { progress: `Signed in with ${secret}` });
  await agent.use("navigate", { url: FORM });
  await agent.use("steps", {
    steps: [{ tool: "type", target: 'textbox "City"', arguments: { text: `a\t${CANARY}-tabbed` } }],
  });
  assert.match(await agent.value("key.value"), /-tabbed/);
  await agent.use("steps", { steps: [{ tool: "eval", arguments: { expression: "key.value" } }] });
  await agent.value(`sessionStorage.setItem("id", "${CANARY}-stored")`);
  await agent.refused("fill", { ref: "e9999", text: `${CANARY}-refused` });
  await ann.tool("desktop_clipboard", { text: `${CANARY}-copied` });
  await ann.tool("desktop_clipboard");
  await ann.tool("desktop_exec", { command: "true", args: ["--password", `${CANARY}-flag`] });
  const [, token] = /(agc_\S+)/.exec(await ann.tool("cursor_spawn", { goal: "Help" }))!;

  const log = await logOf(ann);
  assert.match(log[2].summary, /Saved \[hidden\]/);
  assertNoCanary("the log", log);
  assert.ok(!JSON.stringify(log).includes(token!.slice(-20)));
  await agent.use("action", { action: "close" });
  await assertNoCanaryUnder(`${pod.stateDir}/state`, /^actions/);
});

test("a takeover is logged with who made it, and none of their keys are", async () => {
  const ann = await pod.cursor();
  const agent = agentOf(ann);
  const form = await agent.use("open", { url: FORM });
  await agent.click(form, "Key");
  const { next: since } = await page(admin, "last=1");
  await admin.must("POST", "W/control-take", { cursor: ann.id, client: "live-view" });
  using person = await StreamClient.open(
    `${pod.url}/v1/workspaces/default/stream/jpeg?token=${pod.token}`,
  );
  person.input({ action: "text", text: CANARY });
  await agent.refused("click", { ref: refOf(form, "Save") });
  const city = { tab: tabOf(form), ref: refOf(form, "City"), text: `${CANARY}-by-tool` };
  await admin.tool("browser_fill", city);
  await admin.must("POST", "W/control-return", { note: `The code is ${CANARY}` });

  const { items } = await page(admin, `since=${since}`);
  assert.deepEqual(
    items.map((action: any) => `${action.person ?? "agent"} ${action.tool} ${action.outcome}`),
    [
      "admin control_take ok",
      "agent browser_click locked",
      "admin browser_fill ok",
      "admin control_return ok",
    ],
  );
  const returned = await ann.tool("events_wait", { types: "control.returned", since: 0 });
  assert.match(returned, new RegExp(CANARY));
  await admin.must("POST", `/v1/cursors/${ann.id}/message`, { text: `Use ${CANARY}` });
  assert.match(await ann.tool("cursor_inbox"), new RegExp(CANARY));
  assertNoCanary("the log", await page(admin, `since=${since}`));
  await agent.use("action", { action: "close" });
});

test("a cursor reads its own subtree and nothing else, and no route changes the log", async () => {
  const [parent, stranger] = await Promise.all([pod.cursor(), pod.cursor()]);
  const child = await parent.cursor();
  for (const cursor of [parent, child, stranger, admin]) await cursor.tool("cursor_list");
  const authors = async (reader: Caller) => [
    ...new Set((await page(reader)).items.map((action: any) => action.cursor)),
  ];
  assert.deepEqual(await authors(parent), [parent.id, child.id]);
  assert.deepEqual(await authors(child), [child.id]);
  for (const other of [parent, stranger])
    assert.equal((await child.api("GET", `W/actions?cursor=${other.id}`)).status, 403);
  assert.equal((await parent.api("GET", "W/recordings")).status, 403);
  assert.equal((await parent.fetch("W/actions", { method: "DELETE" })).status, 405);
  const erase = { command: "rm", args: [`${pod.stateDir}/state/actions.db`] };
  if (process.getuid!() === 0) assert.match(await parent.tool("desktop_exec", erase), /denied/);

  await admin.must("POST", `/v1/cursors/${child.id}/transfer`, { parent: stranger.id });
  assert.deepEqual(await authors(parent), [parent.id]);
});

test("huge arguments are cut with a mark, and pages follow each other without a hole", async () => {
  const cursor = await pod.cursor();
  await cursor.tool("file_write", { path: "large.txt", text: "é".repeat(400_000) });
  for (let count = 0; count < 4; count++) await cursor.tool("cursor_list");
  const first = await page(cursor, "limit=3");
  assert.match(first.items[0].arguments.text, /^é{500}\[cut: 799000 more bytes\]$/);
  const rest = await page(cursor, `since=${first.next}`);
  assert.deepEqual([first.more, rest.more, rest.items.length], [true, false, 2]);
  assert.deepEqual((await page(cursor, "last=2")).items, rest.items);

  const waiting = page(cursor, `since=${rest.next}&wait_ms=30000`);
  await cursor.tool("cursor_status");
  assert.deepEqual((await waiting).items.map(brief), ["cursor_status ok"]);
  for (const query of ["limit=0", "last=1001", "since=yesterday", "limit=1&last=1"])
    assert.equal((await cursor.api("GET", `W/actions?${query}`)).status, 400, query);
});

test("a reply's id is in the server's log and in its action, and a caller's own is kept", async () => {
  const cursor = await pod.cursor();
  const idOf = async (given?: string) => {
    const headers = given ? { "x-request-id": given } : {};
    const reply = await cursor.fetch("W/tools/cursor_list", { method: "POST", headers });
    return reply.headers.get("x-request-id")!;
  };
  const ids = [await idOf(), await idOf("job-7"), await idOf('" forged="1')];
  assert.match(ids.join(" "), /^[0-9a-f]{32} job-7 [0-9a-f]{32}$/);
  assert.deepEqual(
    (await logOf(cursor)).map(({ request_id }) => request_id),
    ids,
  );
  await soon("the lines", () => ids.every((id) => pod.log.includes(id)));
  assert.ok((await fetch(`${pod.url}/v1/nothing`)).headers.has("x-request-id"));
});

test("the log outlasts a suspend with no gap, and a kill with one and with the call that it cut", async () => {
  await using own = await Standalone.start();
  const cursor = await own.cursor();
  await cursor.tool("desktop_windows");
  await own.admin.must("POST", "W/suspend");
  assert.equal((await logOf(cursor)).length, 1);
  assert.equal((await own.admin.must("GET", "W")).status, "suspended");
  await own.restart("SIGKILL");
  assert.deepEqual((await page(own.admin)).gaps, []);

  const script = { command: "sh", args: ["-c", "sleep 1; touch begun; sleep 40"] };
  const cutShort = assert.rejects(cursor.tool("desktop_exec", script));
  await soon("the long call", async () => (await own.admin.fetch("W/files/begun")).ok);
  await cursor.tool("cursor_list");
  await own.restart("SIGKILL");
  await cutShort;
  await cursor.tool("cursor_status");
  const { items, gaps } = await page(cursor);
  assert.deepEqual(items.map(brief), [
    "desktop_windows ok",
    "cursor_list ok",
    "desktop_exec interrupted",
    "cursor_status ok",
  ]);
  assert.deepEqual(
    gaps.map(({ reason }: any) => reason),
    ["killed"],
  );
  assert.ok(items[2].id < gaps[0].id && gaps[0].id < items[3].id);
  assert.deepEqual((await page(await own.cursor())).gaps, []);
});

test("actions expire, and leave a gap", async () => {
  await using own = await Standalone.start({ args: ["--keep-recordings", "1s"] });
  await own.admin.tool("cursor_list");
  const { gaps } = await soon("the action to expire", async () => {
    const log = await page(own.admin);
    return log.items.length === 0 && log;
  });
  assert.deepEqual(
    gaps.map(({ reason }: any) => reason),
    ["expired"],
  );
});
