// Pictures of a screen that is larger than models take, and the coordinates that go with them.
import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";
import { type Agent, becomes, Desk, inspect, type Output } from "../lib/x-desktop.ts";

/** The largest picture of this shape that has at most 1,150,000 pixels. */
const FITTED = "1429x804";

const desk = await Desk.start();
beforeEach(() => desk.act("resize", { width: 1920, height: 1080 }));
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const sizeOf = (output: Output) => inspect(output, "%wx%h");

/** Opens a window that fills the screen. The function that it gives lists where buttons were pressed, in screen pixels. */
async function target(agent: Agent) {
  const window = await agent.xev();
  const presses = async () =>
    (await window.events()).filter(({ kind }) => kind === "ButtonPress").map(({ root }) => root);
  return { id: window.id, presses };
}

test("a large screen is pictured at a size that models take, and every tool uses that picture's pixels", async () => {
  const agent = await desk.agent();
  const { id, presses } = await target(agent);
  await agent.call("desktop_click", { x: 1900, y: 1000 });
  assert.equal(await sizeOf(await agent.call("desktop_screenshot")), FITTED);
  assert.deepEqual(await agent.box(id), { x: 0, y: 0, width: 1429, height: 804 });
  await agent.call("desktop_click", { x: 1428, y: 803 });
  await agent.call("desktop_scroll", { x: 714, y: 402, dy: 1 });
  await agent.call("desktop_drag", { x: 100, y: 100, to_x: 200, to_y: 200 });
  assert.equal((await agent.call("computer", { action: "cursor_position" })).text, "X=200,Y=200");

  assert.equal(await sizeOf(await agent.call("desktop_screenshot", { window: id })), FITTED);
  await agent.call("desktop_click", { x: 1428, y: 0, in_image: true });
  await agent.call("desktop_screenshot", {
    window: id,
    region: { x: 1329, y: 704, width: 100, height: 100 },
  });
  await agent.call("desktop_click", { x: 0, y: 0, in_image: true });

  assert.equal(await sizeOf(await agent.call("desktop_screenshot", { scale: 1 })), "1920x1080");
  assert.equal(
    await sizeOf(await agent.call("computer", { action: "left_click", coordinate: [1900, 1000] })),
    "1920x1080",
  );
  await becomes("the presses", presses, [
    [1900, 1000],
    [1919, 1079],
    [960, 540],
    [135, 135],
    [1919, 0],
    [1786, 946],
    [1900, 1000],
  ]);
});

test("computer's pictures fit on the largest screen, and a zoom enlarges without moving the coordinates", async () => {
  await desk.act("resize", { width: 3840, height: 2160 });
  const agent = await desk.agent();
  const { presses } = await target(agent);
  assert.equal(await sizeOf(await agent.call("computer", { action: "screenshot" })), FITTED);
  assert.equal(
    await sizeOf(await agent.call("computer", { action: "zoom", region: [0, 0, 32, 32] })),
    "804x804",
  );
  await agent.call("computer", { action: "left_mouse_down", coordinate: [1428, 803] });
  await becomes("the press", presses, [[3838, 2158]]);
});

test("a picture's coordinates still hold after the workspace has restarted", async () => {
  const agent = await desk.agent();
  await agent.call("desktop_screenshot");
  await desk.pod.restart();
  const { presses } = await target(agent);
  await agent.call("desktop_click", { x: 1428, y: 803 });
  await becomes("the press", presses, [[1919, 1079]]);
});
