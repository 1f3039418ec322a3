// The computers of docs/frameworks.md, in the vendors' real SDKs, on a screen that is larger than its screenshots.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { after, test, type TestContext } from "node:test";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { example } from "../lib/manual.ts";
import { PlayedClaude, PlayedGpt } from "../lib/played-model.ts";
import { soon } from "../lib/poll.ts";
import { installWheel } from "../lib/python.ts";
import { becomes, inspect } from "../lib/x-desktop.ts";

const browsing = await Browsing.start();
const { pod, site } = browsing;
const wheel = await installWheel();
after(() => Promise.all([browsing.stop(), wheel[Symbol.asyncDispose]()]));

/** Programs reach Agora through this, so that a test can tell when one is being held up. */
let refusals = 0;
const relay = createServer((incoming, outgoing) => {
  const { method, headers, url } = incoming;
  const forwarded = request(pod.url + url, { method, headers }, (reply) => {
    if (reply.statusCode === 409) refusals++;
    reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers));
  });
  incoming.pipe(forwarded);
});
await once(relay.listen(0, "127.0.0.1").unref(), "listening");

await pod.admin.must("POST", "W/resize", { width: 1920, height: 1080 });
const PICTURE = "1429x804";
const SCALE = 1429 / 1920;
const observer = agentOf(await pod.cursor());

/** It logs each press, release, wheel turn and key, with its modifiers and the name of the square that it is in. */
const PAGE =
  site.page(`<style>div, input { position: fixed; top: 400px; width: 80px; height: 80px }</style>
  <div id=a style="left:300px;background:#f00"></div><div id=b style="left:1500px;background:#00f"></div>
  <input id=field style="left:900px">
  <script>
    const note = (event, what) => log.push(["ctrl", "shift", "alt"].filter((key) => event[key + "Key"]).concat(what).join("+"));
    onmousedown = (event) => { if (event.target != field) note(event, "down" + event.button + "x" + event.detail + "@" + event.target.id) };
    onmouseup = (event) => { if (event.target != window.pressed) note(event, "drop@" + event.target.id) };
    addEventListener("mousedown", (event) => window.pressed = event.target);
    addEventListener("wheel", (event) => { event.preventDefault(); note(event, "wheel" + Math.sign(event.deltaY) + "@" + event.target.id) }, { passive: false });
    onkeydown = (event) => { if (/^(Arrow|Enter)/.test(event.key)) note(event, event.key) };
    oncontextmenu = onselectstart = (event) => event.target == field;
  </script>`);

interface Point {
  x: number;
  y: number;
}

/** Loads the page afresh, and gives the middles of its three squares in pixels of a screenshot. */
async function squares(): Promise<Record<"a" | "b" | "field", Point>> {
  await observer.visit(PAGE);
  const top = await observer.value("screenY + outerHeight - innerHeight");
  const middle = (left: number) => ({
    x: Math.round((left + 40) * SCALE),
    y: Math.round((top + 440) * SCALE),
  });
  return { a: middle(300), b: middle(1500), field: middle(900) };
}

const pair = ({ x, y }: Point) => [x, y];
const logged = (expected: string[]) => becomes("the log", () => observer.value("log"), expected);
const look = (image: string | undefined, format: string) =>
  inspect({ text: "", data: null, image: { mime_type: "image/png", data: image! } }, format);
const colourAt = ({ x, y }: Point) => `%[hex:p{${x},${y}}]`;

/** Runs a program as a new cursor that may only use the desktop. */
async function start<Model extends PlayedGpt | PlayedClaude>(
  t: TestContext,
  model: Model,
  code: string,
) {
  const cursor = await pod.cursor({ permissions: ["desktop"] });
  const agora = {
    AGORA_URL: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    AGORA_TOKEN: cursor.token,
  };
  t.after(() => model[Symbol.dispose]());
  await model.begin((env) => wheel.run(code, { ...env, ...agora }));
  return { model, cursor };
}

async function takeControl(t: TestContext): Promise<void> {
  await pod.admin.must("POST", "W/control-take", {});
  t.after(() => pod.admin.api("POST", "W/control-return", {}));
}

const OPENAI = example("frameworks.md", "OpenAI Agents SDK", "python");
const syncOpenai = (model: string, options = "") => `
from agents import Agent, ComputerTool, RunConfig, Runner
from agora_client import Agora
from agora_client.openai_agents import AgoraComputer

computer = AgoraComputer(Agora().cursor(), ${options})
agent = Agent(name="Assistant", model="${model}", tools=[ComputerTool(computer)])
config = RunConfig(call_model_input_filter=computer.explain_refusals)
print(Runner.run_sync(agent, "Go.", run_config=config).final_output)`;

for (const [kind, code] of Object.entries({ async: OPENAI, sync: syncOpenai("gpt-5.5") }))
  test(`OpenAI's ${kind} computer performs every action, with its modifiers`, async (t) => {
    const { a, b, field } = await squares();
    const { model } = await start(t, new PlayedGpt(), code);
    assert.deepEqual(model.request.tools, [{ type: "computer" }]);
    const { image } = await model.turn({ type: "screenshot" });
    assert.equal(await look(image, `%m %wx%h ${colourAt(b)}`), `PNG ${PICTURE} 0000FF`);
    const { message } = await model.turn(
      { type: "click", button: "left", ...a, keys: ["CTRL", "SHIFT"] },
      { type: "click", button: "right", ...b },
      { type: "click", button: "wheel", ...a },
      { type: "double_click", ...b, keys: ["SHIFT"] },
      { type: "scroll", ...a, scroll_x: 0, scroll_y: 120, keys: ["CTRL"] },
      { type: "drag", path: [a, field, b], keys: ["CTRL"] },
      { type: "click", button: "left", ...field },
      { type: "type", text: "Grüße 世界" },
      { type: "keypress", keys: ["SHIFT", "ENTER"] },
      { type: "move", ...b, keys: ["SHIFT"] },
      { type: "wait" },
    );
    assert.equal(message, undefined);
    await logged([
      ...["ctrl+shift+down0x1@a", "down2x1@b", "down1x1@a", "shift+down0x1@b", "shift+down0x2@b"],
      ...["ctrl+wheel1@a", "ctrl+down0x1@a", "ctrl+drop@b", "shift+Enter"],
    ]);
    assert.deepEqual(await observer.value("[field.value, b.matches(':hover')]"), [
      "Grüße 世界",
      true,
    ]);
    await model.finish();
  });

test("OpenAI's preview model is given the size of the screenshots, and can point before it has seen one", async (t) => {
  const { b } = await squares();
  const previews = [
    syncOpenai("computer-use-preview"),
    OPENAI.replace("gpt-5.5", "computer-use-preview"),
  ];
  for (const code of previews) {
    const { model } = await start(t, new PlayedGpt(), code);
    const [{ display_width, display_height, environment }] = model.request.tools;
    assert.equal(`${environment} ${display_width}x${display_height}`, `ubuntu ${PICTURE}`);
    await model.previewTurn({ type: "click", button: "left", ...b });
    await model.finish();
  }
  await logged(["down0x1@b", "down0x1@b"]);
});

test("OpenAI's model hears of a refusal, and the rest of that batch is not performed", async (t) => {
  const { a, b } = await squares();
  const { model, cursor } = await start(t, new PlayedGpt(), OPENAI);
  const click = (point: Point) => ({ type: "click", button: "left", ...point });
  assert.match((await model.turn(click({ x: 5000, y: 1 }), click(a))).message!, /click.*5000/);
  assert.match((await model.turn({ type: "keypress", keys: ["NOPE"] })).message!, /NOPE/);

  const holds = [
    { begin: "W/control-take", end: "W/control-return", cause: /taken control/ },
    {
      begin: `/v1/cursors/${cursor.id}/pause`,
      end: `/v1/cursors/${cursor.id}/resume`,
      cause: /paused/,
    },
  ];
  for (const { begin, end, cause } of holds) {
    await pod.admin.must("POST", begin, {});
    refusals = 0;
    const asked = model.request;
    const held = model.turn(click(a), click(a));
    await soon("the computer to ask again and again", () => refusals >= 3);
    assert.equal(model.request, asked, "the model is not asked meanwhile");
    await pod.admin.must("POST", end, {});
    assert.match((await held).message!, cause);
  }
  assert.equal((await model.turn(click(b))).message, undefined);
  await logged(["down0x1@b"]);

  await pod.admin.must("POST", `/v1/cursors/${cursor.id}/cancel`, {});
  await assert.rejects(model.turn(click(a)), /ApiError/);
});

test("OpenAI's run ends with the refusal once its patience has run out", async (t) => {
  const { model } = await start(t, new PlayedGpt(), syncOpenai("gpt-5.5", "patience=1"));
  await takeControl(t);
  await assert.rejects(model.turn({ type: "type", text: "x" }), /ApiError.*taken control/);
});

const ANTHROPIC = example("frameworks.md", "Anthropic's computer toolset", "python");
const ASYNC_ANTHROPIC = `
import asyncio
from agora_client import AsyncAgora
from agora_client.anthropic_toolsets import AsyncAgoraComputerToolset
from anthropic import AsyncAnthropic

async def main():
    computer = AsyncAgoraComputerToolset(await AsyncAgora().cursor(), confirm=lambda call: True)
    runner = AsyncAnthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-6", max_tokens=4096, tools=[computer], messages=[{"role": "user", "content": "Go."}]
    )
    print((await runner.until_done()).content)

asyncio.run(main())`;

for (const [kind, code] of Object.entries({ sync: ANTHROPIC, async: ASYNC_ANTHROPIC }))
  test(`Anthropic's ${kind} computer toolset serves every member`, async (t) => {
    const { a, b, field } = await squares();
    const { model } = await start(t, new PlayedClaude("computer"), code);
    assert.deepEqual(model.request.tools, [{ type: "computer_toolset_20260801" }]);
    assert.equal(await look((await model.use("screenshot")).image, "%wx%h"), PICTURE);
    const zoom = await model.use("zoom", { region: [b.x - 20, b.y - 10, b.x + 20, b.y + 10] });
    assert.match(await look(zoom.image, "%w %k %[hex:p{0,0}]"), /^1429 1 0000FF$/);

    const results = await model.turn(
      ["left_click", { coordinate: pair(a), text: "ctrl+shift" }],
      ["right_click", { coordinate: pair(b) }],
      ["middle_click", { coordinate: pair(a) }],
      ["double_click", { coordinate: pair(b) }],
      ["triple_click", { coordinate: pair(a) }],
      ["scroll", { coordinate: pair(b), scroll_direction: "up", scroll_amount: 1, text: "ctrl" }],
      ["left_click_drag", { start_coordinate: pair(b), coordinate: pair(a), text: "ctrl" }],
      ["left_mouse_down"],
      ["mouse_move", { coordinate: pair(b) }],
      ["left_mouse_up"],
      ["left_click", { coordinate: pair(field) }],
      ["type", { text: "Grüße", action: "key" }],
      ["key", { text: "shift+Left", repeat: 2 }],
      ["hold_key", { text: "Return", duration: 1 }],
      ["wait", { duration: 1 }],
      ["cursor_position"],
    );
    assert.deepEqual(
      results.filter(({ isError }) => isError),
      [],
    );
    assert.equal(results.at(-1)!.text, `X=${field.x},Y=${field.y}`);
    await logged([
      ...["ctrl+shift+down0x1@a", "down2x1@b", "down1x1@a", "down0x1@b", "down0x2@b"],
      ...["down0x1@a", "down0x2@a", "down0x3@a", "ctrl+wheel-1@b", "ctrl+down0x1@b", "ctrl+drop@a"],
      ...["down0x1@a", "drop@b", "shift+ArrowLeft", "shift+ArrowLeft", "Enter"],
    ]);
    assert.equal(await observer.value("field.value"), "Grüße");
    await model.finish();
  });

test("Anthropic's model gets a refusal as an error, and can wait and look during a takeover", async (t) => {
  const { a, b } = await squares();
  const { model } = await start(t, new PlayedClaude("computer"), ANTHROPIC);
  assert.match(await model.refused("left_click", { coordinate: [5000, 1] }), /5000/);
  assert.match(await model.refused("wait", { duration: 301 }), /0 to 300 seconds/);
  await takeControl(t);
  assert.match(await model.refused("left_click", { coordinate: pair(a) }), /control\. Use wait/);
  await model.use("wait", { duration: 1 });
  assert.ok((await model.use("screenshot")).image);
  await pod.admin.must("POST", "W/control-return", {});
  await model.use("left_click", { coordinate: pair(b) });
  await logged(["down0x1@b"]);
  await model.finish();
});

test("the client needs neither framework", async () => {
  const loaded = await wheel.run(`
import sys, agora_client
print([name for name in ("agents", "anthropic", "openai") if name in sys.modules])`);
  assert.equal(loaded.trim(), "[]");
});
