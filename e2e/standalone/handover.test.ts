// A request for a person, from the asking to the answer, through the API and the live view's protocol.
import assert from "node:assert/strict";
import { after, afterEach, before, describe, test } from "node:test";
import type { StreamEvent } from "../../operator/dashboard/src/viewer/protocol.ts";
import { refOf } from "../lib/browser-agent.ts";
import { soon } from "../lib/poll.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { StreamClient } from "../lib/stream-client.ts";
import { TestSite } from "../lib/test-site.ts";

const FORM = `<input aria-label="Word" autofocus style="margin: 100px; width: 300px">`;
const RETURNED = { types: ["control.returned"] };

let site: TestSite;
let pod: Standalone;
let agents: Caller[] = [];
before(async () => {
  site = await TestSite.start();
  pod = await Standalone.start({ args: site.browserArgs.map((flag) => `--browser-arg=${flag}`) });
});
afterEach(async () => {
  await pod.admin.must("POST", "W/control-return");
  for (const { id } of agents) await pod.admin.must("DELETE", `/v1/cursors/${id}`);
  agents = [];
});
after(async () => {
  await pod.stop();
  site.stop();
});

async function agent(name: string, url?: string): Promise<Caller> {
  const caller = await pod.cursor({ name });
  agents.push(caller);
  if (url) await caller.tool("browser_open", { url });
  return caller;
}

async function guest(client?: string): Promise<StreamClient> {
  const link = { workspace: "default", control: true };
  const { token } = await pod.admin.must("POST", "/v1/viewer-tokens", link);
  const query = new URLSearchParams({ token, ...(client && { client }) });
  return StreamClient.open(`${pod.url}/v1/workspaces/default/stream/jpeg?${query}`);
}

function latest<Type extends StreamEvent["type"]>(viewer: StreamClient, type: Type) {
  return viewer.events.findLast(
    (event): event is Extract<StreamEvent, { type: Type }> => event.type === type,
  );
}

const workspace = () => pod.admin.must("GET", "W");
const queue = async () => (await workspace()).needs_you.map(({ name }: any) => name);
const ask = (asker: Caller) => asker.tool("human_request", { reason: "Log in" });
const typedInto = (owner: Caller, text: string) =>
  soon(`${text} to arrive`, async () => (await owner.tool("browser_snapshot")).includes(text));

describe("a request", () => {
  test("is answered alone, and the other asker is told nothing until its own answer", async () => {
    const [first, second] = [await agent("first"), await agent("second")];
    await ask(first);
    await ask(second);
    await pod.admin.must("POST", "W/control-take", { cursor: "first" });
    await pod.admin.must("POST", "W/control-return", { cursor: "first" });
    assert.match(await first.tool("events_wait", RETURNED), /outcome="done"/);
    assert.deepEqual(await queue(), ["second"]);
    assert.deepEqual((await second.data("events_wait", { ...RETURNED, wait_ms: 0 })).items, []);

    const refusal = { cursor: second.id, outcome: "declined", note: "Not our account" };
    await pod.admin.must("POST", "W/control-return", refusal);
    const { items } = await second.data("events_wait", RETURNED);
    assert.deepEqual(
      items.map(({ cursor, outcome, note }: any) => ({ cursor, outcome, note })),
      [refusal],
    );
    assert.deepEqual(await queue(), []);
  });

  test("outlives a takeover that expires, and its asker hears only of the answer", async () => {
    const [asker, bystander] = [await agent("asker"), await agent("bystander")];
    const { since } = await asker.data("human_request", { reason: "Log in" });
    await pod.admin.must("POST", "W/control-take", { ttl_ms: 100 });
    assert.match(await bystander.tool("events_wait", RETURNED), /expired=true/);
    assert.deepEqual(await queue(), ["asker"]);
    await asker.tool("human_request", { reason: "Log in, please" });
    await pod.admin.must("POST", "W/control-return");
    const { items } = await asker.data("events_wait", { ...RETURNED, since });
    assert.deepEqual(
      items.map(({ outcome }: any) => outcome),
      ["done"],
    );
  });

  test("outlives its cursor's change of status, until the cursor withdraws it", async () => {
    const asker = await agent("asker");
    await ask(asker);
    for (const status of ["waiting", "running"])
      assert.match(await asker.tool("cursor_status", { status }), /stays needs_human/);
    assert.deepEqual(await queue(), ["asker"]);
    await asker.tool("cursor_status", { withdraw_request: true });
    assert.deepEqual(await queue(), []);
  });

  test("is left open by an answer that cannot be read", async () => {
    await ask(await agent("asker"));
    const unknown = await pod.admin.api("POST", "W/control-return", { cursor: "nobody" });
    assert.match(unknown.body.error, /no cursor nobody/);
    const vague = await pod.admin.api("POST", "W/control-return", { outcome: "maybe" });
    assert.match(vague.body.error, /done.*declined.*later/);
    assert.deepEqual(await queue(), ["asker"]);
  });
});

describe("taking control", () => {
  /** The class of the window that X has on top. */
  async function foremost(): Promise<string> {
    const script = `xprop -id $(xprop -root _NET_CLIENT_LIST_STACKING | grep -o '0x[0-9a-f]*$') WM_CLASS`;
    const { stdout } = await pod.admin.data("desktop_exec", {
      command: "sh",
      args: ["-c", script],
    });
    return stdout;
  }

  async function floatingTerminal(owner: Caller, more: object = {}): Promise<number> {
    const args = ["-T", "Notes", "-e", "sh", "-c", "cat > notes.txt"];
    await owner.tool("desktop_launch", { command: "xterm", args, ...more });
    const windows = await owner.data("desktop_windows");
    const { id } = windows.find(({ title }: any) => title === "Notes");
    const place = { x: 0, y: 0, width: 1200, height: 700 };
    await owner.tool("desktop_window", { window: id, action: "move", ...place });
    return id;
  }

  afterEach(async () => {
    await pod.admin.must("POST", "W/control-return");
    for (const { pid } of await pod.admin.data("desktop_apps", { action: "list" }))
      await pod.admin.tool("desktop_apps", { action: "stop", pid });
  });

  test("lifts the asker's tab over another's tab and over an app, and sends keys to it", async () => {
    const asker = await agent("asker", site.page(FORM));
    const other = await agent("other", site.page(FORM));
    await floatingTerminal(other);
    await ask(asker);
    using person = await guest();
    const { shown } = await pod.admin.must("POST", "W/control-take");
    const { items: tabs } = await pod.admin.must("GET", "W/tabs");
    assert.equal(shown, `tab:${tabs.find(({ owner }: any) => owner === asker.id).id}`);
    assert.match(await foremost(), /chromium/i);
    person.input({ action: "text", text: "sesame" });
    await typedInto(asker, "sesame");

    await pod.admin.tool("desktop_launch", { command: "xterm" });
    assert.match(await foremost(), /chromium/i);
    await pod.admin.must("POST", "W/control-return");
    assert.match(await foremost(), /xterm/i);
  });

  test("is not needed to see a tab or a tile, since focusing it raises it", async () => {
    const owner = await agent("owner", site.page(FORM));
    const terminal = await floatingTerminal(owner);
    await owner.tool("browser_action", { action: "focus" });
    assert.match(await foremost(), /chromium/i);
    await owner.tool("desktop_window", { window: terminal, action: "focus" });
    assert.match(await foremost(), /xterm/i);
    const { id } = (await owner.data("desktop_windows")).find(({ browser }: any) => browser);
    await owner.tool("desktop_window", { window: id, action: "focus" });
    assert.match(await foremost(), /chromium/i);
  });

  test("shows each asker's own tab or window after a resume", async () => {
    const slowly = `<script src="/slow?ms=700"></script>${FORM}`;
    const surfer = await agent("surfer", site.page(slowly));
    const typist = await agent("typist", site.page(FORM));
    await floatingTerminal(typist, { restore: true });
    await typist.tool("desktop_type", { text: "a" });
    await ask(surfer);
    await ask(typist);
    await pod.admin.must("POST", "W/suspend");
    await soon("the suspend", async () => (await workspace()).status === "suspended");

    await pod.admin.must("POST", "W/control-take", { cursor: "surfer" });
    using person = await guest();
    person.input({ action: "text", text: "sesame" });
    await typedInto(surfer, "sesame");

    const { shown } = await pod.admin.must("POST", "W/control-take", { cursor: "typist" });
    assert.match(shown, /^win:/);
    person.input({ action: "text", text: "by hand\n" });
    await soon("the terminal to get it", async () =>
      (await (await pod.admin.fetch("W/files/notes.txt")).text()).includes("by hand"),
    );
  });

  test("says when there is nothing of the asker's to show, and takes no key before a click", async () => {
    const wholePage = `<textarea aria-label="Word" style="position: fixed; inset: 0"></textarea>`;
    const other = await agent("other", site.page(wholePage));
    const asker = await agent("asker");
    await asker.tool("desktop_click", { x: 600, y: 600 });
    await ask(asker);
    const { shown } = await pod.admin.must("POST", "W/control-take", { cursor: "asker" });
    assert.equal(shown, null);
    using person = await guest();
    person.input({ action: "text", text: "secret" });
    const { error } = await soon("the refusal", () => latest(person, "problem"));
    assert.match(error, /click where you want to type/);
    person.click(250, 200);
    person.input({ action: "text", text: "meant" });
    await typedInto(other, "meant");
    assert.doesNotMatch(await other.tool("browser_snapshot"), /secret/);
  });

  test("does not show another's window in place of the asker's, which has closed", async () => {
    const asker = await agent("asker");
    const window = await floatingTerminal(asker);
    await ask(asker);
    await (await agent("other")).tool("desktop_launch", { command: "xterm" });
    await pod.admin.tool("desktop_window", { window, action: "kill" });
    assert.equal((await pod.admin.must("POST", "W/control-take")).shown, null);
  });
});

describe("a guest", () => {
  test("takes control with a key but not with a passing pointer, and gives it up by leaving", async () => {
    const worker = await agent("worker", site.page(FORM));
    await worker.tool("browser_action", { action: "focus" });
    using person = await guest();
    person.input({ action: "move", x: 5, y: 5 }, { action: "key", keysym: 0xffe9, down: true });
    person.input({ action: "release" });
    await worker.tool("browser_press", { keys: "x" });
    assert.equal((await workspace()).controlled_by, null);

    person.input({ action: "text", text: "mine" });
    await typedInto(worker, "mine");
    const refusal = await worker.attempt("browser_open", { url: "about:blank" });
    assert.match(refusal.body.error, /guest:\w+ has taken control/);
    person.socket.close();
    await soon("the takeover to be cut short", async () => {
      const [{ expires_at }] = (await pod.admin.must("GET", "W/locks")).items;
      return Date.parse(expires_at) < Date.now() + 11_000;
    });
  });

  test("neither types, reads the clipboard nor takes over while someone else has control", async () => {
    const asker = await agent("asker", site.page(FORM));
    await ask(asker);
    using first = await guest("laptop");
    using second = await guest("phone");
    first.send({ type: "take_control", cursor: asker.id });
    first.input({ action: "text", text: "first" });
    await typedInto(asker, "first");

    second.input({ action: "text", text: "second" }, { action: "copy" });
    second.send({ type: "take_control", cursor: null });
    second.send({ type: "return_control" });
    await soon("four refusals", () => second.count("problem") === 4);
    assert.doesNotMatch(await asker.tool("browser_snapshot"), /second/);
    await soon("the second to be told", () => Boolean(latest(second, "handover")?.holder));
    assert.equal(latest(second, "handover")?.yours, false);

    first.send({ type: "return_control", cursor: asker.id, outcome: "done" });
    assert.match(await asker.tool("events_wait", RETURNED), /outcome="done"/);
  });

  test("is told where the focused field is, inside another site's frame too", async () => {
    const secret = `<body style="margin: 0"><input type="password" aria-label="Secret" style="margin: 20px; width: 200px; border: 0; padding: 0">`;
    const frame = `<iframe src="${site.page(secret, "bank.test")}" style="margin: 80px; border: 0"></iframe>`;
    const asker = await agent("asker", site.page(frame));
    await asker.tool("browser_click", {
      ref: refOf(await asker.tool("browser_snapshot"), "Secret"),
    });
    using person = await guest();
    person.send({ type: "take_control", cursor: asker.id });
    const field = await soon("the field", () => latest(person, "field")?.field ?? undefined);
    assert.deepEqual(
      [field.kind, field.origin, field.width],
      ["password", "http://bank.test", 200],
    );
    const pointer = latest(person, "pointers")?.items.find(({ cursor }) => cursor === asker.id);
    assert.ok(pointer, "the click left no pointer");
    assert.ok(Math.abs(field.x + field.width / 2 - pointer.x) <= 2, JSON.stringify(field));
    assert.ok(Math.abs(field.y + field.height / 2 - pointer.y) <= 2, JSON.stringify(field));
  });
});

describe("following a cursor", () => {
  test("gives a notice while its background tab has a dialog open", async () => {
    const followed = await agent("followed", site.page(`<button onclick="alert(1)">Go</button>`));
    await agent("other", site.page(FORM));
    await followed.tool("browser_click", {
      ref: refOf(await followed.tool("browser_snapshot"), "Go"),
    });
    await agent("newest", site.page(FORM));
    using viewer = await guest();
    viewer.send({ type: "follow", cursor: followed.id });
    const { reason } = await soon("the notice", () => latest(viewer, "tab_unavailable"));
    assert.match(reason, /dialog/);
  });

  test("shows its own tab after a switch to another at the same address", async () => {
    const url = site.page(FORM);
    const other = await agent("other", url);
    const followed = await agent("followed", url);
    await other.tool("desktop_click", { x: 600, y: 600 });
    await other.tool("desktop_key", { keys: "ctrl+shift+Tab" });
    using viewer = await guest();
    viewer.send({ type: "follow", cursor: followed.id });
    await soon("its tab", () => latest(viewer, "showing_tab"));
  });

  test("shows the pointer of one that has only filled a field", async () => {
    const filler = await agent("filler", site.page(FORM));
    const ref = refOf(await filler.tool("browser_snapshot"), "Word");
    await filler.tool("browser_fill", { ref, text: "pears" });
    using viewer = await guest();
    await soon("its pointer", () =>
      latest(viewer, "pointers")?.items.some(({ cursor, x }) => cursor === filler.id && x > 100),
    );
  });
});
