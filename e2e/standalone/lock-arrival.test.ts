// A lock is granted only once the input that others had already asked for can no longer reach its surface.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { tabOf } from "../lib/browser-agent.ts";
import { soon } from "../lib/poll.ts";
import { type Agent, becomes, Desk, middle, type XWindow } from "../lib/x-desktop.ts";

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const lock = (holder: Agent, surface: string, more: object = {}) =>
  holder.call<{ expires_at: string }>("control_surface", { op: "acquire", surface, ...more });

/** One call that presses "a", pauses and presses "b". */
const typeSlowly = (typist: Agent, seconds: number) =>
  typist.call("computer", {
    actions: [
      { action: "key", text: "a" },
      { action: "wait", duration: seconds },
      { action: "key", text: "b" },
    ],
  });

test("a window's lock lets another's typing finish first, and then lasts as long as was asked", async () => {
  const [holder, typist] = [await desk.agent(), await desk.agent()];
  const terminal = await typist.terminal();
  const started = Date.now();
  const typing = typeSlowly(typist, 2);
  await becomes("the start", terminal.typed, "a");

  const { data } = await lock(holder, `win:${terminal.id}`, { ttl_ms: 1500 });
  const expiry = Date.parse(data.expires_at);
  assert.ok(expiry >= started + 2000 + 1500, "the wait used up the lock's time");
  assert.ok(expiry <= Date.now() + 1500, "the lock lasts longer than was asked");
  await holder.call("desktop_type", { window: terminal.id, text: "mine" });
  await typing;
  await becomes("both texts", terminal.typed, "abmine");
});

test("a lock stops another's call that goes on for too long, and none in another window", async () => {
  const [holder, typist, neighbour] = [await desk.agent(), await desk.agent(), await desk.agent()];
  const [terminal, beside] = [await typist.terminal(), await neighbour.terminal()];
  const stopped = assert.rejects(typeSlowly(typist, 30), /locked: .*stopped partway.*win:/);
  const untouched = assert.rejects(typeSlowly(neighbour, 30), /cursor_ended/);
  await becomes("both starts", () => Promise.all([terminal.typed(), beside.typed()]), ["a", "a"]);

  await lock(holder, `win:${terminal.id}`);
  await stopped;
  await holder.call("desktop_type", { window: terminal.id, text: "mine" });
  await becomes("the holder's text", terminal.typed, "amine");
  await neighbour.end();
  await untouched;
});

test("a tab's lock waits for another's script, and for keys that are sent to its window", async () => {
  const [holder, other] = [await desk.agent(), await desk.agent()];
  const page = `<title>Idle</title><script>onmousedown = () => (clicks = 1)</script><body onkeydown="document.title += event.key; pressed = performance.timeOrigin + event.timeStamp">`;
  await other.call("browser_open", { url: `data:text/html,${page}` });
  const [{ id }] = (await desk.pod.admin.must("GET", "W/tabs")).items.filter(({ url }: any) =>
    url.startsWith("data:"),
  );
  const surface = `tab:${id}`;
  const titled = (start: string) =>
    soon(`the title ${start}`, async () =>
      (await holder.windows()).find(({ title }) => title.startsWith(start)),
    );
  const evaluate = async (agent: Agent, expression: string) =>
    Number((await agent.call("browser_eval", { tab: id, expression })).text);

  const script = evaluate(
    other,
    `document.title = "Busy", new Promise((done) => setTimeout(() => done(Date.now()), 1000))`,
  );
  const window = await titled("Busy");
  await lock(holder, surface);
  const first = Date.now();
  assert.ok((await script) <= first, "the script went on under the lock");
  await holder.call("control_surface", { op: "release", surface });

  // A page takes clicks only once it has been drawn.
  await soon("the page to take a click", async () => {
    await other.call("desktop_click", middle(window));
    return (await evaluate(other, "window.clicks ?? 0")) > 0;
  });
  const typing = typeSlowly(other, 1);
  await titled("Busya");
  await lock(holder, surface);
  const second = Date.now();
  await Promise.all([typing, titled("Busyab")]);
  assert.ok((await evaluate(holder, "pressed")) <= second, "a key arrived under the lock");
});

test("a tab's lock leaves a call in another tab of its window alone", async () => {
  const [holder, other] = [await desk.agent(), await desk.agent()];
  const tab = tabOf((await holder.call("browser_open")).text);
  await other.call("browser_open");
  // With a window locked, calls in tabs are checked against their own windows too.
  await lock(holder, `win:${(await holder.terminal()).id}`);
  const script = other.call("browser_eval", {
    expression: `document.title = "Elsewhere", new Promise(() => {})`,
  });
  const untouched = assert.rejects(script, /cursor_ended/);
  await soon("the script", async () =>
    (await holder.windows()).some(({ title }) => title.startsWith("Elsewhere")),
  );
  await lock(holder, `tab:${tab}`);
  await other.end();
  await untouched;
});

const interruptions: [string, RegExp, (window: XWindow) => Promise<unknown>][] = [
  [
    "its window closes",
    /not_found: win:\d+ is not open/,
    ({ pid }) => desk.pod.admin.tool("desktop_apps", { action: "stop", pid }),
  ],
  ["a person takes control", /locked: .*taken control/, () => desk.act("control-take")],
  [
    "the admin releases it",
    /conflict: the lock on .* was lost/,
    ({ id }) => desk.pod.admin.tool("control_surface", { op: "release", surface: `win:${id}` }),
  ],
];
const locked = async () =>
  (await desk.pod.admin.must("GET", "W/locks")).items.map(({ surface }: any) => surface);

for (const [what, refusal, interrupt] of interruptions) {
  test(`a cursor is refused and holds no lock if ${what} while it waits`, async () => {
    const [holder, typist] = [await desk.agent(), await desk.agent()];
    const terminal = await typist.terminal();
    const stopped = assert.rejects(typeSlowly(typist, 30));
    await becomes("the start", terminal.typed, "a");

    const refused = assert.rejects(lock(holder, `win:${terminal.id}`), refusal);
    await becomes("the lock", locked, [`win:${terminal.id}`]);
    await interrupt(terminal);
    await typist.end();
    await Promise.all([refused, stopped]);
    await desk.act("control-return");
    assert.deepEqual(await locked(), []);
  });
}

test("a cursor that hangs up while it waits holds no lock", async () => {
  const [holder, typist] = [await desk.pod.cursor(), await desk.agent()];
  const terminal = await typist.terminal();
  const ended = assert.rejects(typeSlowly(typist, 30), /cursor_ended/);
  await becomes("the start", terminal.typed, "a");
  const [surface, caller] = [`win:${terminal.id}`, new AbortController()];
  const asking = holder.fetch("W/tools/control_surface", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ op: "acquire", surface, ttl_ms: 600_000 }),
    signal: caller.signal,
  });
  await becomes("the lock", locked, [surface]);
  caller.abort();
  await assert.rejects(asking, /abort/i);
  await becomes("no lock", locked, []);
  await typist.end();
  await ended;
});
