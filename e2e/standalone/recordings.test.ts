// Video and pictures of steps, as Chromium's own player shows them. e2e/slow/recordings.test.ts fills the volume.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { playwright, scripter } from "../lib/cdp.ts";
import { PALETTE, Player } from "../lib/player.ts";
import { soon } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";

const browsing = await Browsing.start({ args: ["--record-video"] });
const player = await Player.start();
after(() => Promise.all([browsing.stop(), player.stop()]));
const { pod } = browsing;
const { admin } = pod;
const url = browsing.site.page(PALETTE);
const [ann, bob] = await Promise.all([browsing.agent("ann"), browsing.agent("bob")]);

const COLOURS = ["red", "lime", "blue"];
const STEPS = COLOURS.map((colour) => ({ tool: "click", target: `button "${colour}"` }));
const parts = async (): Promise<any[]> => (await admin.must("GET", "W/recordings")).items;
const lastActions = async (count: number): Promise<any[]> =>
  (await admin.must("GET", `W/actions?last=${count}`)).items;

async function assertShown(steps: any[], where: string): Promise<void> {
  for (const [index, step] of steps.entries()) {
    assert.equal(step.scene.shown_in, where);
    assert.equal(await player.colourOf(admin, step), COLOURS[index]);
    assert.ok(step.scene.pointer.x > (steps[index - 1]?.scene.pointer.x ?? 0));
  }
}

test("each of an agent's quick steps has its own moment in the video, with its pointer", async () => {
  await ann.use("open", { url });
  // GStreamer's first start on a machine reads all its plugins.
  await soon("the video to begin", async () => (await parts()).length > 0);
  await ann.use("steps", { steps: STEPS });
  await assertShown((await lastActions(4)).slice(0, 3), "video");
  assert.equal((await admin.must("GET", "W")).viewers, 0);
});

test("each step in a background tab has a picture of that tab, a script's too", async () => {
  await using script = await playwright(await scripter(pod, "pat"));
  const scripted = await script.context.newPage();
  await scripted.goto(url);
  await bob.click(await bob.use("open", { url }), "yellow");
  await ann.use("steps", { steps: STEPS });
  await assertShown((await lastActions(4)).slice(0, 3), "picture");

  await scripted.getByText("lime").click();
  const click = await soon("the script's click", async () =>
    (await lastActions(5)).find(({ tool }) => tool === "Input.dispatchMouseEvent"),
  );
  assert.equal(click.scene.shown_in, "picture");
  assert.equal(await player.colourOf(admin, click), "lime");
  await scripted.close();
});

test("nothing is recorded while a person has control", async () => {
  const tab = tabOf(await bob.use("open", { url }));
  await admin.must("POST", "W/control-take", { cursor: bob.id });
  const paint = (colour: string) =>
    admin.tool("browser_eval", { tab, expression: `paint("${colour}")` });
  await paint("magenta");
  await ann.use("snapshot");
  assert.equal((await lastActions(1))[0].scene, undefined);
  await soon("the part to end", async () => (await parts()).every(({ live }) => !live));
  await paint("blue");
  await admin.tool("browser_screenshot", { tab });
  await admin.must("POST", "W/control-return");
  await bob.use("snapshot");

  const [before, since] = (await parts()).slice(-2);
  const length = Date.parse(before.end) - Date.parse(before.start);
  assert.notDeepEqual(await player.coloursOf(admin, before, [length]), ["magenta"]);
  assert.deepEqual(await player.coloursOf(admin, since, [0]), ["blue"]);
});

test("a new size begins a new part, and a kill leaves that playable", async () => {
  const count = (await parts()).length;
  await admin.must("POST", "W/resize", { width: 801, height: 601 });
  await bob.use("steps", { steps: STEPS });
  const steps = (await lastActions(4)).slice(0, 3);
  await pod.restart("SIGKILL");
  const left = await parts();
  assert.ok(left.length > count && left.every(({ live }) => !live));
  await assertShown(steps, "video");
  assert.equal((await admin.must("GET", "W")).status, "suspended");
  for (const path of ["recordings/1", "recordings/..%2Fstate.db", "pictures/..%2Froot.key"])
    assert.equal((await admin.api("GET", `W/${path}`)).status, 404);
});

test("a still screen adds nothing, the recorder keeps nothing awake, and old parts expire", async () => {
  const args = ["--record-video", "--idle-after=2s", "--suspend-after=1s", "--keep-recordings=4s"];
  await using own = await Standalone.start({ args });
  const listed = async () => (await own.admin.must("GET", "W/recordings")).items;
  await own.admin.tool("desktop_windows");
  const { bytes } = await soon("the video to begin", async () => (await listed())[0]);
  const ended = await soon("the suspend", async () => (await listed()).find((it: any) => !it.live));
  assert.ok(ended.bytes - bytes < 2000, `${bytes} bytes became ${ended.bytes}`);
  await soon("the part to expire", async () => (await listed()).length === 0);
  assert.equal((await own.admin.must("GET", "W")).status, "suspended");
});
