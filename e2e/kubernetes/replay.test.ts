// A suspended workspace's history: over the API, with `agora actions`, in the dashboard's replay and in its export.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { api, eventually, Namespace, run } from "../lib/cluster.ts";
import {
  assertAccessible,
  button,
  grant,
  HOSTILE,
  newPage,
  PHONE,
  signIn,
} from "../lib/dashboard.ts";
import { Desk } from "../lib/desk.ts";
import { FrontDoor } from "../lib/front-door.ts";
import { gatewayLog } from "../lib/gateway.ts";
import { middleOf, nameOf, PALETTE } from "../lib/player.ts";
import { processesIn } from "../lib/servers.ts";

let door: FrontDoor;
let ns: Namespace;
let desk: Desk;

const click = (colour: string) => ({ tool: "click", target: `button "${colour}"` });
const tool = (token: string, name: string, body: object) =>
  api("POST", `/v1/workspaces/${ns.id("desk")}/tools/${name}`, { token, body });

async function openPalette(token: string): Promise<void> {
  await eventually(
    "the browser",
    async () => (await tool(token, "browser_open", {})).status === 200,
  );
  const expression = `document.write(${JSON.stringify(PALETTE)}), document.close()`;
  await ns.tool("desk", token, "browser_eval", { expression });
}

before(async () => {
  door = await FrontDoor.start({ vic: { email: "vic@example.com" } });
  ns = await Namespace.create("replay");
  desk = await Desk.declare(ns, "desk", { recording: { video: true } });
  await grant(ns, "viewer", "vic");
});
after(() => Promise.all([door?.close(), ns?.delete()]));

test("a request's id is in its reply, in both servers' logs and in its action", async () => {
  assert.deepEqual((await desk.api("GET", "/actions")).body.items, []);
  assert.equal((await ns.find("workspace/desk")).status.phase, "Created");

  const id = (await tool(desk.token, "cursor_list", {})).headers.get("x-request-id");
  assert.ok((await gatewayLog()).some((line) => line.request_id === id && line.status === 200));
  const pod = (await desk.pod()).metadata.name;
  assert.ok((await ns.kubectl("logs", pod, "--container=agent")).includes(`"request_id":"${id}"`));
  assert.equal((await desk.api("GET", "/actions")).body.items[0].request_id, id);
});

test("agora actions follows the log, and reads it after a suspend without starting the desktop", async () => {
  const follower = spawn("agora", ["actions", ns.id("desk"), "-f"]);
  using _ = { [Symbol.dispose]: () => void follower.kill() };
  let followed = "";
  follower.stdout.on("data", (chunk) => (followed += chunk));

  await openPalette(desk.token);
  await eventually(
    "the video to begin",
    async () => (await desk.api("GET", "/recordings")).body.items[0],
  );
  await desk.tool("browser_steps", { steps: [click("red"), click("lime")] });
  const other = await ns.cursor("other", { workspace: "desk" });
  await openPalette(other);
  await ns.tool("desk", other, "browser_steps", { steps: [click("yellow")] });
  await desk.tool("browser_steps", { steps: [click("blue")] });
  await tool(desk.token, "file_read", { path: HOSTILE });
  await tool(desk.token, "browser_dance", {});
  await desk.tool("cursor_report", { progress: "one\nforged line\u001b[2J" });
  await eventually("the last action", () => followed.includes("cursor_report"));
  await desk.suspend();
  await desk.change({ replicas: 0 });
  assert.equal((await desk.api("GET", "/actions?wake=0")).body.code, "suspended");

  const printed = await run("agora", ["actions", ns.id("desk")]);
  assert.equal(printed, followed.trimEnd());
  assert.match(printed, / desk browser_click ok \d+ms .* target="button \\"red\\""/);
  for (const line of printed.split("\n")) assert.match(line, /^\d+ \P{Cc}+$/u);
  const own = await api("GET", `/v1/workspaces/${ns.id("desk")}/actions`, { token: other });
  assert.ok(own.body.items.every(({ cursor }: any) => cursor === ns.id("other")));

  assert.equal((await ns.find("workspace/desk")).status.phase, "Suspended");
  const reader = await desk.pod();
  assert.notDeepEqual(processesIn(reader, "agora-pod-agent"), []);
  assert.deepEqual(processesIn(reader, "Xvfb"), []);
});

const step = (replay: Locator | Page, words: string) =>
  replay.getByRole("listitem").filter({ hasText: words }).getByRole("button").first();

/** Chooses the click on each button, which must show the page in that colour with the pointer over the button. */
async function assertMoments(replay: Locator | Page): Promise<void> {
  for (const colour of ["red", "lime", "blue"]) {
    await step(replay, `button "${colour}"`).click();
    const moment = replay.getByRole("region", { name: "Chosen step" });
    await eventually(`the ${colour} moment`, async () => {
      await moment.getByRole("img", { name: "Pointer of desk" }).waitFor();
      return nameOf(await moment.locator("video, img").evaluate(middleOf as any)) === colour;
    });
  }
}

async function assertFailureIsText(replay: Locator, page: Page): Promise<void> {
  await replay.getByLabel("Only failures").check();
  await step(replay, "file_read").click();
  assert.equal(await replay.locator("[data-failed=false]").count(), 0);
  assert.ok((await replay.innerText()).includes("<script>window.attacked=1</script>"));
  assert.equal(await page.locator("#planted, img[src=x]").count(), 0);
  assert.equal(await page.evaluate(() => "attacked" in window), false);
  await replay.getByLabel("Only failures").uncheck();
}

test("a cursor's card opens its steps, each with its moment, and its export needs no server", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "vic", `#/workspaces/${ns.id("desk")}`);
  await button(page, "Steps of desk").click();
  const replay = page.getByRole("dialog");
  await replay.getByRole("heading", { name: "browser_dance" }).waitFor();
  await page.keyboard.press("ArrowUp");
  await replay.getByRole("heading", { name: "file_read" }).waitFor();
  await assertMoments(replay);
  assert.equal(await step(replay, 'button "yellow"').count(), 0);
  await assertFailureIsText(replay, page);
  await assertAccessible(page);
  await page.setViewportSize(PHONE.viewport);
  await assertAccessible(page);

  await replay.getByLabel("Cursor").selectOption("");
  await step(replay, 'button "yellow"').waitFor();
  await using folder = await mkdtempDisposable(join(tmpdir(), "agora-replay-"));
  const file = join(folder.path, "replay.html");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(replay, "Export").click(),
  ]);
  await download.saveAs(file);

  const exported = await newPage(t, door, { offline: true });
  await exported.goto(`file://${file}`);
  await assertMoments(exported);
  await assertFailureIsText(exported.locator("main"), exported);
  await exported.getByLabel("Cursor").selectOption({ label: "other" });
  assert.equal(await step(exported, 'button "red"').count(), 0);
  assert.equal((await ns.find("workspace/desk")).status.phase, "Suspended");
});

test("the pod that is being read takes a call unless the spec has changed, and goes once nobody reads", async () => {
  await desk.api("GET", "/actions");
  const reader = (await desk.pod()).metadata.uid;
  await desk.change({ replicas: 1 });
  await desk.phase("Active");
  await desk.tool("desktop_windows");
  assert.equal((await desk.pod()).metadata.uid, reader);

  await desk.suspend();
  const { items, gaps } = (await desk.api("GET", "/actions")).body;
  assert.deepEqual([items.at(-1).tool, gaps], ["desktop_windows", []]);
  await desk.change({ budget: { memoryMb: 1024 } });
  await desk.tool("cursor_list");
  const { containers } = (await desk.pod()).spec;
  assert.ok(containers.some(({ resources }: any) => resources.limits.memory === "1Gi"));

  await desk.suspend();
  await desk.api("GET", "/actions");
  await ns.kubectl(
    "annotate",
    "workspace/desk",
    "--overwrite",
    "agora.dev/read=2020-01-01T00:00:00Z",
  );
  await eventually("the pod to go", async () => (await ns.pods("desk")).length === 0);
});
