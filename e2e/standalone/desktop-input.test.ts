import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { becomes, Desk, inspect, type XEvent } from "../lib/x-desktop.ts";

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const MODIFIERS = [
  [1, "shift+"],
  [4, "ctrl+"],
  [8, "alt+"],
] as const;

/** Presses as `ctrl+a` or `1@x,y`, leaving out those of modifiers. */
function presses(events: XEvent[]): string[] {
  const pressed = events.filter(
    ({ kind, detail }) => kind.endsWith("Press") && !detail.endsWith("_L"),
  );
  return pressed.map(({ kind, detail, root, state }) => {
    const held = MODIFIERS.filter(([bit]) => state & bit).map(([, name]) => name);
    return held.join("") + detail + (kind === "ButtonPress" ? `@${root.join()}` : "");
  });
}

const lastRelease = (events: XEvent[]) =>
  events.findLast(({ kind }) => kind === "ButtonRelease")?.root;

test("clicks, wheel turns, chords and drags reach the app as given", async () => {
  const agent = await desk.agent();
  const window = await agent.xev();
  await agent.call("desktop_click", {
    x: 100,
    y: 110,
    button: "right",
    count: 2,
    modifiers: "ctrl+shift",
  });
  await agent.call("desktop_scroll", { x: 200, y: 210, dx: -1, dy: 2 });
  await agent.call("desktop_key", { keys: "Ctrl+S alt+F4 PageDown ctrl++ é" });
  await agent.call("desktop_drag", { x: 300, y: 310, to_x: 500, to_y: 410 });
  await becomes("the drop", async () => lastRelease(await window.events()), [500, 410]);
  const events = await window.events();
  assert.deepEqual(presses(events), [
    ...["shift+ctrl+3@100,110", "shift+ctrl+3@100,110", "5@200,210", "5@200,210", "6@200,210"],
    ...["ctrl+s", "alt+F4", "Next", "shift+ctrl+plus", "eacute", "1@300,310"],
  ]);
  assert.ok(
    events.filter(({ kind, state }) => kind === "MotionNotify" && state & 0x100).length > 3,
  );
});

test("computer takes Anthropic's actions as they are", async () => {
  const agent = await desk.agent();
  const window = await agent.xev();
  const actions = [
    { action: "left_click", coordinate: [100, 110], text: "shift" },
    { action: "mouse_move", coordinate: [120, 130] },
    { action: "right_click" },
    { action: "middle_click", coordinate: [140, 150] },
    { action: "double_click", coordinate: [160, 170] },
    { action: "triple_click", coordinate: [180, 190] },
    { action: "scroll", coordinate: [200, 210], scroll_direction: "up", scroll_amount: 2 },
    { action: "type", text: "Hi" },
    { action: "key", text: "ctrl+Return" },
    { action: "hold_key", text: "Down", duration: 0.1 },
    { action: "left_mouse_down" },
    { action: "left_mouse_up" },
    { action: "wait", duration: 0 },
    { action: "left_click_drag", start_coordinate: [300, 310], coordinate: [400, 410] },
  ];
  for (const action of actions)
    assert.ok((await agent.call("computer", action)).image, action.action);
  await becomes("the drop", async () => lastRelease(await window.events()), [400, 410]);
  assert.deepEqual(presses(await window.events()), [
    ...[
      "shift+1@100,110",
      "3@120,130",
      "2@140,150",
      "1@160,170",
      "1@160,170",
      "1@180,190",
      "1@180,190",
      "1@180,190",
    ],
    ...["4@200,210", "4@200,210", "shift+H", "i", "ctrl+Return", "Down", "1@200,210", "1@300,310"],
  ]);
  assert.equal((await agent.call("computer", { action: "cursor_position" })).text, "X=400,Y=410");
  assert.equal(
    await inspect(await agent.call("computer", { action: "screenshot" }), "%m %wx%h"),
    "PNG 1280x800",
  );
  assert.equal(
    await inspect(
      await agent.call("computer", { action: "zoom", region: [10, 20, 310, 220] }),
      "%wx%h",
    ),
    "1200x800",
  );
});

test("computer takes Anthropic's whole tool_use block, whose name may be the action", async () => {
  const agent = await desk.agent();
  const window = await agent.xev();
  const block = { type: "tool_use", id: "toolu_1", caller: { type: "direct" } };
  await agent.call("computer", {
    ...block,
    toolset_name: "computer",
    name: "left_click",
    input: { coordinate: [100, 110], text: null },
  });
  await agent.call("computer", { ...block, name: "computer", input: { action: "key", text: "a" } });
  await agent.call("computer", { name: "type", text: "b" });
  await becomes("the presses", async () => presses(await window.events()), ["1@100,110", "a", "b"]);
});

test("a toolset's block does what its name says, and the browser toolset's is refused", async () => {
  const agent = await desk.agent();
  const window = await agent.xev();
  const block = (toolset_name: string, name: string, input: object) =>
    agent.call("computer", { type: "tool_use", id: "toolu_1", toolset_name, name, input });
  await assert.rejects(block("browser", "type", { text: "x" }), /of the "browser" toolset/);
  await block("computer", "screenshot", { action: "type", text: "y" });
  await block("computer", "key", { text: "z", repeat: 2 });
  await becomes("the presses", async () => presses(await window.events()), ["z", "z"]);
});

test("computer takes OpenAI's actions as they are, singly or in a batch", async () => {
  const agent = await desk.agent();
  const window = await agent.xev();
  await agent.call("computer", { type: "click", button: "wheel", x: 100, y: 110 });
  const actions = [
    { type: "double_click", x: 120, y: 130, keys: ["ALT"] },
    { type: "move", x: 1, y: 1, keys: null },
    { type: "scroll", x: 140, y: 150, scroll_x: 0, scroll_y: 240 },
    { type: "keypress", keys: ["CTRL", "A"] },
    { type: "keypress", keys: ["ARROWLEFT"] },
    { type: "type", text: "ok" },
    {
      type: "drag",
      path: [
        { x: 300, y: 310 },
        { x: 350, y: 500 },
        { x: 400, y: 410 },
      ],
    },
    { type: "screenshot" },
  ];
  assert.equal(await inspect(await agent.call("computer", { actions }), "%wx%h"), "1280x800");
  await becomes("the drop", async () => lastRelease(await window.events()), [400, 410]);
  const events = await window.events();
  assert.deepEqual(presses(events), [
    "2@100,110",
    "alt+1@120,130",
    "alt+1@120,130",
    "5@140,150",
    "5@140,150",
    "ctrl+a",
    "Left",
    "o",
    "k",
    "1@300,310",
  ]);
  assert.ok(events.some(({ root }) => root.join() === "350,500"));
});

test("the clipboard works both ways, for megabytes too", async () => {
  const agent = await desk.agent();
  const terminal = await agent.terminal();
  await agent.call("desktop_clipboard", { text: "pasted 日本語" });
  await agent.call("desktop_key", { keys: "shift+Insert" });
  await becomes("the paste", terminal.typed, "pasted 日本語");

  const large = "línea 語\n".repeat(400_000);
  await agent.call("desktop_clipboard", { text: large });
  assert.ok((await desk.x("xclip", "-selection", "clipboard", "-o")) === large);

  await agent.call("desktop_launch", {
    command: "sh",
    args: ["-c", "yes 'otra 語' | head -n 400000 | xclip -selection clipboard -quiet"],
    wait_ms: 0,
  });
  await soon(
    "xclip's text",
    async () =>
      (await agent.call("desktop_clipboard", { max_chars: 1e7 })).text ===
      "otra 語\n".repeat(400_000),
  );
  assert.equal(
    (await agent.call("desktop_clipboard", { max_chars: 6 })).text,
    "otra 語\n[2799994 more characters; raise max_chars to read them]",
  );
});

test("bad input is refused whole, with the cause named", async () => {
  const agent = await desk.agent();
  await assert.rejects(agent.call("desktop_type", { text: "a" }), /not_found: no window is open/);
  const window = await agent.xev();
  const refusals: [string, object, RegExp][] = [
    ["desktop_click", { x: 1280, y: 5 }, /1280,5 is off the screen or picture, which is 1280x800/],
    ["desktop_drag", { x: 5, y: 5, to_x: 5, to_y: -1 }, /5,-1 is off the screen/],
    ["desktop_click", { x: 5, y: 5, count: 0 }, /count must be 1 to 10/],
    ["desktop_click", { x: 5, y: 5, in_image: true }, /needs a window or region screenshot/],
    ["desktop_scroll", { x: 5, y: 5, dy: -2147483648 }, /at most 200 wheel notches/],
    ["desktop_key", { keys: "a ctrl+Entr" }, /unknown key "Entr"/],
    ["desktop_type", { text: "a\u0007" }, /control character U\+0007/],
    [
      "desktop_screenshot",
      { region: { x: 1200, y: 0, width: 81, height: 5 } },
      /not inside 1280x800/,
    ],
    ["desktop_screenshot", { scale: 2 }, /scale must be 0.05 to 1/],
    [
      "desktop_window",
      { window: window.id, action: "move", width: 0 },
      /size must be 1x1 to 1280x800/,
    ],
    [
      "computer",
      { actions: [{ type: "type", text: "a" }, { type: "move" }] },
      /needs coordinate, or x and y/,
    ],
    ["computer", { action: "wait", duration: 1e99 }, /between 0 and 40 seconds/],
    ["computer", { action: "key", text: "a", actions: [{ type: "wait" }] }, /not both/],
    ["computer", { action: "fly" }, /fly/],
  ];
  for (const [tool, args, cause] of refusals)
    await assert.rejects(agent.call(tool, args), new RegExp(`invalid_argument: .*${cause.source}`));
  await agent.call("desktop_type", { text: "z" });
  await becomes("the one good key", async () => presses(await window.events()), ["z"]);
});

test("keys meant for a window that has closed go nowhere else", async () => {
  const agent = await desk.agent();
  const [bystander, closed] = [await agent.terminal(), await agent.terminal()];
  assert.match(
    (await agent.call("desktop_window", { window: closed.id, action: "kill" })).text,
    /^Closed/,
  );
  await assert.rejects(
    agent.call("desktop_type", { text: "lost" }),
    new RegExp(`not_found: your window win:${closed.id} has closed`),
  );
  for (const [tool, args] of [
    ["desktop_type", { text: "lost" }],
    ["desktop_screenshot", {}],
    ["desktop_window", { action: "focus" }],
  ] as const) {
    await assert.rejects(
      agent.call(tool, { ...args, window: closed.id }),
      new RegExp(`not_found: window win:${closed.id} is not open`),
    );
  }
  await agent.call("desktop_type", { text: "kept", window: bystander.id });
  await becomes("the text", bystander.typed, "kept");
});
