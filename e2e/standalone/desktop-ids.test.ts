// X gives a closed app's window ids to the next app. Nothing that was meant for the old window reaches the new one.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { type Agent, becomes, Desk, type XWindow } from "../lib/x-desktop.ts";

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

/** Ends a terminal, and has `heir` open one that gets its id. */
async function inherit(old: { id: number; pid: number | null }, heir: Agent) {
  await desk.pod.admin.tool("desktop_apps", { action: "stop", pid: old.pid });
  await becomes("its window to close", () => heir.windows(), []);
  // X gives out the lowest free range of ids, so a lower one may have to be filled first.
  for (let tries = 0; tries < 5; tries++) {
    const terminal = await heir.terminal();
    if (terminal.id === old.id) return terminal;
  }
  assert.fail("X did not give the id again");
}

test("input for a closed window is refused once, and the id's new window gets none of it", async () => {
  const [owner, heir] = [await desk.agent(), await desk.agent()];
  const old = await owner.terminal();
  const window = old.id;
  const stale: [Agent, string, object][] = [
    [owner, "desktop_window", { window, action: "close" }],
    [await desk.agent(), "desktop_click", { x: 5, y: 5, in_image: true }],
    [await desk.agent(), "desktop_key", { window, keys: "x" }],
    [await desk.agent(), "desktop_type", { window, text: "stale" }],
    [await desk.agent(), "control_surface", { op: "acquire", surface: `win:${window}` }],
  ];
  for (const [agent] of stale) await agent.call("desktop_screenshot", { window });
  const terminal = await inherit(old, heir);

  // Neither of these replies is about the new window, though each has its id.
  await owner.call("events_wait", { types: ["window.closed"] });
  await owner.call("control_surface", { op: "release", surface: `win:${window}` });
  for (const [agent, tool, args] of stale)
    await assert.rejects(agent.call(tool, args), /conflict: .*knew by this id has closed/, tool);
  await owner.call("desktop_type", { window, text: "meant" });
  await becomes("the text", terminal.typed, "meant");
});

test("a cursor that has heard of the new window or never knew the old one, is not refused", async () => {
  const ways: ((agent: Agent) => Promise<unknown>)[] = [
    (agent) => agent.windows(),
    (agent) => agent.sh("wmctrl -l"),
    (agent) => agent.call("events_wait", { types: ["window.opened"] }),
  ];
  const [heir, newcomer] = [await desk.agent(), await desk.agent()];
  const old = await heir.terminal();
  const hearers = await Promise.all(ways.map(() => desk.agent()));
  for (const agent of hearers) await agent.windows();
  const terminal = await inherit(old, heir);

  for (const [index, hear] of ways.entries()) await hear(hearers[index]!);
  for (const agent of [...hearers, heir, newcomer])
    await agent.call("desktop_type", { window: old.id, text: "x" });
  await becomes("the text", terminal.typed, "xxxxx");
});

test("a person is not shown the window that has inherited the asker's id", async () => {
  const [asker, other] = [await desk.agent(), await desk.agent()];
  const old = await asker.terminal();
  await asker.call("desktop_type", { text: "a" });
  await asker.call("human_request", { reason: "Log in" });
  await inherit(old, other);
  const { shown } = await desk.pod.admin.must("POST", "W/control-take");
  await desk.act("control-return");
  assert.equal(shown, null);
});

test("a launch finds its window though the app before it had the same id a moment ago", async () => {
  const agent = await desk.agent();
  const old = await agent.terminal();
  // The old window is open as the launch begins, and the new app is the first to connect after it has closed.
  const script = `until [ -e go ]; do sleep 0.05; done; exec xterm -T Heir`;
  const launching = agent.call<{ window: XWindow | null }>("desktop_launch", {
    command: "sh",
    args: ["-c", script],
    wait_ms: 20_000,
  });
  await soon("the launch", async () => (await agent.call("desktop_apps")).text.includes("Heir"));
  await agent.call("desktop_apps", { action: "stop", pid: old.pid });
  await becomes("its window to close", () => agent.windows(), []);
  await agent.sh("touch go");
  const { window } = (await launching).data;
  assert.deepEqual([window?.id, window?.title], [old.id, "Heir"]);
});
