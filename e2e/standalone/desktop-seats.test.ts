import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { clickInto, editor, recycleSeats } from "../lib/seats.ts";
import { Agent, becomes, Desk, middle } from "../lib/x-desktop.ts";
import { StreamClient } from "../lib/stream-client.ts";

const AGENT_SEATS = 28;
const SCRIPTS = [
  "Привет, Мир",
  "Γειά σου Κόσμε",
  "こんにちは世界",
  "مرحبا بالعالم",
  "안녕하세요",
  "Ñandú ÉÈ ß €",
  "नमस्ते",
  "😀🚀",
];

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const agents = (count: number) => Promise.all(Array.from({ length: count }, () => desk.agent()));

/** `count` different Chinese characters, from a range that `block` has to itself. */
const hanzi = (block: number, count: number) =>
  String.fromCodePoint(
    ...Array.from({ length: count }, (_, index) => 0x4e00 + block * 500 + index),
  );

async function person(): Promise<StreamClient> {
  const { token } = await desk.pod.admin.must("POST", "/v1/viewer-tokens", {
    workspace: "default",
    control: true,
  });
  return StreamClient.open(`${desk.pod.url}/v1/workspaces/default/stream/jpeg?token=${token}`);
}

/** Both type at once, a word a call, while the first holds Shift. Returns what each should have typed. */
async function typeTogether(shouter: Agent, other: Agent): Promise<[string, string]> {
  const words = {
    shouter: ["quiet ", "words ", "日本語 ", "123"],
    other: ["Mixed Case ", "<a@b> ", "Привет ", hanzi(0, 60)],
  };
  const type = async (agent: Agent, texts: string[]) => {
    for (const text of texts) await agent.call("desktop_type", { text });
  };
  await shouter.call("desktop_key", { keys: "shift", action: "down" });
  await Promise.all([type(shouter, words.shouter), type(other, words.other)]);
  await shouter.call("desktop_key", { keys: "shift", action: "up" });
  await shouter.call("desktop_type", { text: " done" });
  return ["QUIET WORDS 日本語 !@# done", words.other.join("")];
}

test("24 cursors type into 24 terminals at once, and every byte arrives in the right one", async () => {
  const typists = await Promise.all(
    (await agents(24)).map(async (agent, index) => {
      const line = `Agent ${index} <sAyS> @{~}| ${SCRIPTS[index % SCRIPTS.length] ?? ""} ${hanzi(index, 8)}\tend\n`;
      return { agent, terminal: await agent.terminal(), text: line.repeat(5) };
    }),
  );
  await Promise.all(typists.map(({ agent, text }) => agent.call("desktop_type", { text })));
  for (const { terminal, text } of typists) await becomes("the text", terminal.typed, text);
});

test("two cursors type into GTK at once, and one's Shift is not the other's", async () => {
  const [shouter, other] = [await desk.agent(), await desk.agent()];
  await shouter.launch("sh", "-c", "exec zenity --entry >shouted");
  await other.launch("sh", "-c", "exec zenity --entry >spoken");
  const expected = await typeTogether(shouter, other);
  for (const agent of [shouter, other]) await agent.call("desktop_key", { keys: "Enter" });
  await becomes("both texts", () => Promise.all([desk.file("shouted"), desk.file("spoken")]), [
    `${expected[0]}\n`,
    `${expected[1]}\n`,
  ]);
});

test("text with more different characters than there are spare keys arrives whole", async () => {
  const [agent, text] = [await desk.agent(), hanzi(30, 150)];
  const terminal = await agent.terminal();
  await agent.call("desktop_key", { keys: "Caps_Lock" });
  await agent.call("desktop_type", { text: `aB${text}` });
  await becomes("the text", terminal.typed, `aB${text}`);
});

test("past the last seat a cursor is told to retry, a person still has one, and a freed seat is clean", async () => {
  const [late, first] = [await desk.agent(), await desk.agent()];
  const window = await first.xev();
  await first.call("desktop_key", { keys: "shift+x", action: "down" });
  await first.call("computer", { action: "left_mouse_down", coordinate: [300, 300] });
  for (const agent of await agents(AGENT_SEATS - 1))
    await agent.call("desktop_move", { x: 1, y: 1 });
  await assert.rejects(
    late.call("desktop_type", { text: "a" }),
    /seats_busy: all 28 input seats are in use; try again/,
  );

  const keys = async () =>
    (await window.events())
      .filter(({ kind }) => kind !== "MotionNotify")
      .map(({ kind, detail }) => `${kind} ${detail}`);
  await first.end();
  await soon("a seat", () => late.call("desktop_type", { text: "a" }));
  const released = [
    "KeyRelease X",
    "KeyRelease Shift_L",
    "ButtonRelease 1",
    "KeyPress a",
    "KeyRelease a",
  ];
  await becomes("the releases", async () => (await keys()).slice(-5), released);

  const viewer = await person();
  viewer.input({ action: "text", text: "p" });
  await soon("the person's key", async () => (await keys()).includes("KeyRelease p"));
  viewer.socket.close();
  await desk.act("control-return");
});

test("going idle releases the keys that were held", async () => {
  const sleepy = await Desk.start("--idle-after", "2s");
  await using pod = sleepy.pod;
  const admin = new Agent(sleepy, pod.admin);
  const window = await admin.xev();
  await admin.call("desktop_key", { keys: "ctrl", action: "down", window: window.id });
  await soon("the release", async () =>
    (await window.events()).some(
      ({ kind, detail }) => kind === "KeyRelease" && detail === "Control_L",
    ),
  );
});

test("a takeover in the middle of typing lets no later key of the agent through", async () => {
  const agent = await desk.agent();
  const terminal = await agent.terminal();
  // So many different characters that typing them has to wait for spare keys, and cannot end early.
  const text = "a".repeat(500) + hanzi(0, 5000);
  const typing = assert.rejects(agent.call("desktop_type", { text }), /locked/);
  await soon("typing to start", async () => (await terminal.typed()) !== "");
  await desk.act("control-take");
  const viewer = await person();
  viewer.input({ action: "text", text: "[person]" });
  await typing;
  await soon("the person's text", async () => (await terminal.typed()).includes("[person]"));
  await assert.rejects(agent.call("desktop_click", { x: 5, y: 5 }), /locked/);
  viewer.socket.close();
  await desk.act("control-return");

  await agent.call("desktop_type", { text: `${hanzi(20, 100)}[agent]` });
  const typed = await soon("the agent's new text", async () =>
    terminal.typed().then((all) => all.endsWith("[agent]") && all),
  );
  const [before = "", since] = typed.split("[person]");
  assert.ok(text.startsWith(before));
  assert.equal(since, `${hanzi(20, 100)}[agent]`);
});

test("a locked window refuses every kind of input from others, and its neighbour does not", async () => {
  const [holder, other] = [await desk.agent(), await desk.agent()];
  const [locked, free] = [await holder.terminal(), await other.terminal()];
  await other.call("desktop_window", { window: locked.id, action: "focus" });
  await holder.call("control_surface", { op: "acquire", surface: `win:${locked.id}` });
  const [inside, outside] = [
    middle(await holder.box(locked.id)),
    middle(await holder.box(free.id)),
  ];
  const attempts: [string, object][] = [
    ["desktop_type", { text: "x" }],
    ["desktop_key", { keys: "x", window: locked.id }],
    ["desktop_click", inside],
    ["desktop_scroll", { ...inside, dy: 1 }],
    ["desktop_drag", { ...outside, to_x: inside.x, to_y: inside.y }],
    ["desktop_window", { window: locked.id, action: "close" }],
    ["desktop_apps", { action: "stop", pid: locked.pid }],
    [
      "computer",
      {
        actions: [
          { type: "click", ...outside },
          { type: "click", ...inside },
        ],
      },
    ],
  ];
  for (const [tool, args] of attempts) await assert.rejects(other.call(tool, args), /locked/, tool);
  await other.call("computer", {
    actions: [
      { type: "click", ...outside },
      { type: "type", text: "free" },
    ],
  });
  await holder.call("desktop_type", { text: "mine" });
  await becomes("both texts", () => Promise.all([locked.typed(), free.typed()]), ["mine", "free"]);
});

test("two cursors type into two Chromium windows at once, and one's Shift is not the other's", async () => {
  const [shouter, other] = [await desk.agent(), await desk.agent()];
  const [shouted, spoken] = [await editor(shouter), await editor(other)];
  await clickInto(shouter, shouted);
  await clickInto(other, spoken);
  const expected = await typeTogether(shouter, other);
  await becomes("both texts", () => Promise.all([shouted.value(), spoken.value()]), expected);
});

test("Chromium counts each press of a double or triple click", async () => {
  const agent = await desk.agent();
  const window = await editor(agent);
  await clickInto(agent, window);
  const evaluate = async (expression: string) =>
    JSON.parse((await agent.call("browser_eval", { expression })).text);
  await evaluate("onmousedown = (event) => counts.push(event.detail); window.counts = []");
  const { x, y } = middle(await agent.box(window.id));
  const counts = [2, 3, 2, 3, 2, 3];
  for (const [index, count] of counts.entries())
    await agent.call("desktop_click", { x: x + 20 * (index + 1), y, count });
  const expected = counts.flatMap((count) => [1, 2, 3].slice(0, count));
  await becomes("the counts", () => evaluate("counts"), expected);
});

test("every seat can type into Chromium's address bar", async () => {
  const [owner, ...others] = await agents(AGENT_SEATS);
  assert.ok(owner);
  const { id: window } = await editor(owner);
  await owner.call("desktop_key", { keys: "ctrl+l", window });
  await owner.call("desktop_type", { text: "data:text/html;charset=utf-8,<title>Ж" });
  for (const [index, agent] of others.entries())
    await agent.call("desktop_type", { text: `s${index}`, window });
  await owner.call("desktop_type", { text: "</title>\n" });
  const title = `Ж${others.map((_, index) => `s${index}`).join("")} - `;
  await soon("the page that they spelt", async () =>
    (await owner.windows()).some((other) => other.title.startsWith(title)),
  );
});

test("twice as many cursors as seats, one after another, crash neither Chromium nor GTK", () =>
  recycleSeats(desk, 2 * AGENT_SEATS));
