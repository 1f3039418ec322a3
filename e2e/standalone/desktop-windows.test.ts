import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { type Agent, becomes, box, Desk, inspect, middle } from "../lib/x-desktop.ts";

const SCREEN = { x: 0, y: 0, width: 1280, height: 800 };
const LEFT = { ...SCREEN, width: 639 };
const RIGHT = { ...LEFT, x: 641 };

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const hex = (id: number) => `0x${id.toString(16)}`;
const boxes = (agent: Agent, ...windows: { id: number }[]) =>
  Promise.all(windows.map(({ id }) => agent.box(id)));
const colourAt = (x: number, y: number) => `%[hex:p{${x},${y}}]`;

async function rootWindows(property: string): Promise<number[]> {
  return [...(await desk.x("xprop", "-root", property)).matchAll(/0x\w+/g)].map(([id]) =>
    Number(id),
  );
}

/** Our list against what wmctrl and xprop read from the X server. */
async function agreed(agent: Agent): Promise<void> {
  await soon("wmctrl and xprop to agree with us", async () => {
    const ours = await agent.windows();
    const theirs = (await desk.x("wmctrl", "-lGp"))
      .trim()
      .split("\n")
      .map((line) => {
        const [id, , pid, x, y, width, height] = line.split(/ +/).map(Number);
        return { id, pid, title: line.split(/ +/).slice(8).join(" "), x, y, width, height };
      });
    const listed = ours.map((window) => ({
      id: window.id,
      pid: window.pid,
      title: window.title,
      ...box(window),
    }));
    assert.deepEqual(new Set(theirs), new Set(listed));
    assert.deepEqual(
      (await rootWindows("_NET_CLIENT_LIST_STACKING")).reverse(),
      ours.map(({ id }) => id),
    );
    return true;
  });
}

test("each layout places windows as documented, and wmctrl and xprop agree", async () => {
  const agent = await desk.agent();
  const windows = [
    await agent.terminal("-T", "one"),
    await agent.terminal("-T", "two"),
    await agent.terminal("-T", "three"),
  ];
  await desk.x("wmctrl", "-F", "-r", "two", "-N", "café 二");
  await soon("the new title", async () =>
    (await agent.windows()).some(({ title }) => title === "café 二"),
  );
  assert.match(await desk.x("wmctrl", "-m"), /^Name: Agora$/m);
  assert.match(
    (await agent.call("desktop_windows")).text,
    /^\[win:\d+\] "three" 1280x399 at 0,401 XTerm \(your focus\)\n/,
  );
  assert.deepEqual(await boxes(agent, ...windows), [
    { ...LEFT, height: 399 },
    { ...RIGHT, height: 399 },
    { ...SCREEN, y: 401, height: 399 },
  ]);
  await agreed(agent);

  await desk.act("layout", { layout: "max" });
  assert.deepEqual(await boxes(agent, ...windows), [SCREEN, SCREEN, SCREEN]);
  await agreed(agent);

  await desk.act("layout", { layout: "float" });
  const floating = await boxes(agent, ...windows);
  assert.equal(new Set(floating.map(({ x }) => x)).size, 3);
  assert.ok(floating.every(({ width }) => width < SCREEN.width));
  await agreed(agent);
});

test("wmctrl can activate, move, full-screen and close a window", async () => {
  const agent = await desk.agent();
  const [first, second] = [await agent.terminal(), await agent.terminal()];
  const wmctrl = (...args: string[]) => desk.x("wmctrl", "-i", "-r", hex(first.id), ...args);
  await desk.x("wmctrl", "-i", "-a", hex(first.id));
  await becomes("the active window", () => rootWindows("_NET_ACTIVE_WINDOW"), [first.id]);

  await wmctrl("-b", "add,fullscreen");
  await becomes("full screen", () => boxes(agent, first, second), [SCREEN, RIGHT]);
  assert.match(
    await desk.x("xprop", "-id", hex(first.id), "_NET_WM_STATE"),
    /_NET_WM_STATE_FULLSCREEN/,
  );
  await wmctrl("-b", "toggle,fullscreen");
  await becomes("its tile", () => boxes(agent, first, second), [LEFT, RIGHT]);

  await wmctrl("-e", "0,40,50,300,200");
  await becomes("the move", () => boxes(agent, first, second), [
    { x: 40, y: 50, width: 300, height: 200 },
    SCREEN,
  ]);
  await agreed(agent);
  await desk.x("wmctrl", "-i", "-c", hex(first.id));
  await becomes("the close", () => rootWindows("_NET_CLIENT_LIST"), [second.id]);
});

test("a moved window floats until it is restored, and a hidden one comes back", async () => {
  const agent = await desk.agent();
  const [first, second] = [await agent.terminal(), await agent.terminal()];
  await agent.call("desktop_window", {
    window: first.id,
    action: "move",
    x: 10,
    y: 20,
    width: 400,
    height: 300,
  });
  await agent.call("desktop_click", { x: 900, y: 600 });
  assert.deepEqual((await agent.windows()).map(box), [
    { x: 10, y: 20, width: 400, height: 300 },
    SCREEN,
  ]);
  await agent.call("desktop_window", { window: `win:${first.id}`, action: "restore" });
  assert.deepEqual(await boxes(agent, first, second), [LEFT, RIGHT]);

  await desk.x("xdotool", "windowunmap", String(first.id));
  await becomes("one window", async () => (await agent.windows()).map(box), [SCREEN]);
  await desk.x("xdotool", "windowmap", String(first.id));
  await becomes("two windows", () => boxes(agent, second, first), [LEFT, RIGHT]);
});

test("a dialog floats over its parent, takes its keys, and gives them back", async () => {
  const [agent, other] = [await desk.agent(), await desk.agent()];
  await other.terminal();
  const parent = await agent.terminal();
  const dialog = await other.launch(
    "sh",
    "-c",
    `exec zenity --entry --attach=${parent.id} >answer`,
  );
  await becomes(
    "the dialog's place",
    async () => Math.abs(middle(await agent.box(dialog.id)).x - middle(RIGHT).x) <= 1,
    true,
  );
  assert.deepEqual(await agent.box(parent.id), RIGHT);
  await desk.x("wmctrl", "-i", "-a", hex(parent.id));
  assert.equal((await agent.windows())[0]?.id, dialog.id);

  await agent.call("desktop_type", { text: "for the dialog\n" });
  await becomes("the answer", () => desk.file("answer"), "for the dialog\n");
  await soon("the dialog to close", async () => (await agent.windows()).length === 2);
  await agent.call("desktop_type", { text: "for the parent" });
  await becomes("the parent's text", parent.typed, "for the parent");
});

test("a fixed-size window keeps its size in every layout", async () => {
  const agent = await desk.agent();
  const { id } = await agent.launch(
    "xmessage",
    "-geometry",
    "300x200",
    ...["minWidth: 300", "maxWidth: 300", "minHeight: 200", "maxHeight: 200"].flatMap((hint) => [
      "-xrm",
      `Xmessage.${hint}`,
    ]),
    "fixed",
  );
  for (const layout of ["tile", "max", "float"]) {
    await desk.act("layout", { layout });
    assert.deepEqual(await agent.box(id), { x: 490, y: 300, width: 300, height: 200 });
  }
});

test("a menu is not managed, and takes a click", async () => {
  const agent = await desk.agent();
  const dialog = await agent.launch("sh", "-c", "exec zenity --entry --entry-text=copied");
  await agent.call("desktop_click", { ...middle(dialog), button: "right" });
  const shown = async () =>
    (await desk.x("xdotool", "search", "--onlyvisible", "--class", "zenity")).trim().split("\n");
  const menu = await soon("the context menu", async () =>
    (await shown()).find((id) => Number(id) !== dialog.id),
  );
  assert.deepEqual(
    (await agent.windows()).map(({ id }) => id),
    [dialog.id],
  );
  const [, x, y] =
    /X=(\d+)\nY=(\d+)/.exec(await desk.x("xdotool", "getwindowgeometry", "--shell", menu)) ?? [];
  const cut = { x: Number(x) + 30, y: Number(y) + 18 };
  await agent.call("computer", {
    actions: [{ type: "move", ...cut }, { type: "wait" }, { type: "click", ...cut }],
  });
  await becomes(
    "the clipboard",
    async () => (await agent.call("desktop_clipboard")).text,
    "copied",
  );
});

test("the screen resizes between its limits without losing an app", async () => {
  const agent = await desk.agent();
  const terminal = await agent.terminal("-bg", "#00ff00");
  for (const [width, height] of [
    [3840, 2160],
    [320, 240],
    [1001, 777],
  ] as const) {
    await desk.act("resize", { width, height });
    assert.match(await desk.x("xdpyinfo"), new RegExp(`dimensions: +${width}x${height} `));
    assert.deepEqual(await agent.box(terminal.id), { x: 0, y: 0, width, height });
    const corner = { x: width - 9, y: height - 9, width: 9, height: 9 };
    await becomes(
      "the far corner",
      async () =>
        inspect(await agent.call("desktop_screenshot", { region: corner }), colourAt(8, 8)),
      "00FF00",
    );
    await agent.call("desktop_click", { x: width - 1, y: height - 1 });
    await agent.call("desktop_type", { text: `${width} ` });
  }
  await becomes("the text", terminal.typed, "3840 320 1001 ");
  await assert.rejects(
    desk.act("resize", { width: 319, height: 240 }),
    /invalid_argument: width must be 320 to 3840/,
  );
});

test("a covered window can be pictured, and clicked in that picture", async () => {
  const agent = await desk.agent();
  const covered = await agent.terminal("-bg", "#ff0000");
  await desk.act("layout", { layout: "max" });
  await agent.terminal("-bg", "#0000ff");
  const seen = async (args: object) =>
    inspect(await agent.call("desktop_screenshot", args), `%m %wx%h ${colourAt(200, 200)}`);
  await becomes("the screen", () => seen({}), "PNG 1280x800 0000FF");
  await becomes(
    "the covered window",
    () => seen({ window: covered.id, scale: 0.5 }),
    "PNG 640x400 FF0000",
  );
  assert.match(await seen({ format: "jpeg", max_width: 320 }), /^JPEG 320x200 /);

  await agent.call("desktop_click", { x: 100, y: 100, in_image: true });
  await agent.call("desktop_type", { text: "found" });
  await becomes("the text", covered.typed, "found");
});

test("coordinates are those of the caller's own latest picture", async () => {
  const [agent, other] = [await desk.agent(), await desk.agent()];
  const window = await agent.xev();
  assert.equal(
    await inspect(await agent.call("desktop_screenshot", { max_width: 320 }), "%wx%h"),
    "320x200",
  );
  assert.deepEqual(await agent.box(window.id), { x: 0, y: 0, width: 320, height: 200 });
  await agent.call("desktop_click", { x: 100, y: 50 });
  await other.call("desktop_click", { x: 100, y: 150 });
  await assert.rejects(
    agent.call("desktop_click", { x: 320, y: 0 }),
    /320,0 is off the screen or picture, which is 320x200/,
  );

  const region = { x: 200, y: 100, width: 50, height: 25 };
  assert.equal(
    await inspect(await agent.call("desktop_screenshot", { region }), "%wx%h"),
    "200x100",
  );
  await agent.call("desktop_click", { x: 7, y: 9, in_image: true });
  const presses = async () =>
    (await window.events()).filter(({ kind }) => kind === "ButtonPress").map(({ root }) => root);
  await becomes("the clicks", presses, [
    [402, 202],
    [100, 150],
    [807, 409],
  ]);
});
