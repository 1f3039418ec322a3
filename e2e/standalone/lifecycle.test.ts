import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { processTree } from "../lib/bench.ts";
import { eventually } from "../lib/poll.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

let site: TestSite;
before(async () => (site = await TestSite.start()));
after(() => site.stop());

const start = (...args: string[]) =>
  Standalone.start({ args: [...args, ...site.browserArgs.map((flag) => `--browser-arg=${flag}`)] });
const status = async (pod: Standalone) => (await pod.admin.must("GET", "W")).status;
const reaches = (pod: Standalone, wanted: string) =>
  eventually(wanted, async () => (await status(pod)) === wanted, { intervalMs: 50 });
const logIn = (agent: Caller, user: string) =>
  agent.tool("browser_eval", {
    expression: `document.cookie = "user=${user}"; localStorage.user = "${user}"`,
  });
const login = (agent: Caller) =>
  agent.tool("browser_eval", { expression: "`${document.cookie} ${localStorage.user}`" });

/** Each program's name and scheduler state. */
async function programs(pod: Standalone): Promise<[string, string][]> {
  const stats = await Promise.all(
    processTree(pod.pid).map((pid) => readFile(`/proc/${pid}/stat`, "utf8").catch(() => "")),
  );
  const found = stats.flatMap((stat) => /\((.*)\) (\S)/.exec(stat)?.slice(1).join("\n") ?? []);
  return found
    .map((line) => line.split("\n") as [string, string])
    .filter(([name]) => !name.startsWith("agora"));
}

test("a login survives a suspend, SIGTERM and, after 2 s, SIGKILL", async () => {
  await using pod = await start();
  const agent = await pod.cursor();
  await agent.tool("browser_open", { url: site.page("Shop") });
  await agent.tool("desktop_launch", {
    command: "sleep",
    args: ["600"],
    restore: true,
    wait_ms: 0,
  });
  await pod.admin.must("POST", "W/resize", { width: 1000, height: 700 });

  await logIn(agent, "ana");
  await pod.admin.must("POST", "W/suspend");
  assert.deepEqual([await status(pod), await programs(pod)], ["suspended", []]);
  assert.match(await login(agent), /user=ana ana/);

  await logIn(agent, "bo");
  await pod.restart("SIGTERM");
  assert.match(await login(agent), /user=bo bo/);

  await logIn(agent, "cy");
  // The promise is about age, so here the time itself is the condition. The margin is for a busy machine.
  await setTimeout(4000);
  await pod.restart("SIGKILL");
  assert.match(await login(agent), /user=cy cy/);
  assert.deepEqual(
    (await agent.must("GET", "W/tabs")).items.map(({ owner }: any) => owner),
    [agent.id],
  );
  assert.equal((await agent.must("GET", "W")).config.width, 1000);
  await eventually(
    "the app",
    async () => (await programs(pod)).filter(([name]) => name === "sleep").length === 1,
  );
});

test("a snapshot brings back the login, and a damaged one is refused", async () => {
  await using pod = await start();
  const agent = await pod.cursor();
  await agent.tool("browser_open", { url: site.page("Shop") });
  await logIn(agent, "ana");
  const { id } = await pod.admin.must("POST", "W/checkpoint", { snapshot: true, label: "as Ana" });
  await logIn(agent, "bo");
  await agent.tool("browser_open", { url: site.page("Later") });

  const file = join(pod.stateDir, "state/snapshots", id);
  const whole = await readFile(file);
  await writeFile(file, whole.with(whole.length >> 1, whole[whole.length >> 1] ^ 1));
  assert.match(
    (await pod.admin.api("POST", "W/restore", { checkpoint: id })).body.error,
    /damaged/,
  );
  assert.match(await login(agent), /user=bo bo/);

  await writeFile(file, whole);
  await pod.admin.must("POST", "W/restore", { checkpoint: "as Ana" });
  assert.match(await login(agent), /user=ana ana/);
  assert.equal((await agent.must("GET", "W/tabs")).items.length, 1);

  for (let n = 0; n < 25; n++) await pod.admin.must("POST", "W/checkpoint");
  const { items } = await agent.must("GET", "W/checkpoints");
  assert.deepEqual([items.length, items.at(-1).id], [21, id]);
  assert.equal((await pod.admin.api("POST", "W/restore", { checkpoint: "other" })).status, 404);
});

test("a labelled checkpoint goes only when someone deletes it", async () => {
  await using pod = await start();
  const take = (label?: string) => pod.admin.api("POST", "W/checkpoint", { snapshot: true, label });
  const labels = async () =>
    (await pod.admin.must("GET", "W/checkpoints")).items.map(({ label }: any) => label).reverse();
  const first = (await take("a")).body;
  for (const label of [undefined, "b", undefined, "b"])
    assert.equal((await take(label)).status, 201);
  assert.deepEqual(await labels(), ["a", "b", "b"]);
  for (const label of ["c", undefined])
    assert.match(
      (await take(label)).body.error,
      new RegExp(`each of these has a label.*${first.id}`),
    );
  assert.match((await pod.admin.api("DELETE", "W/checkpoints/b")).body.error, /give an id/);

  await pod.admin.must("DELETE", `W/checkpoints/${first.id}`);
  assert.equal((await take("c")).status, 201);
  await pod.admin.tool("workspace_op", { op: "delete_checkpoint", name: "c" });
  assert.deepEqual(
    [await labels(), (await readdir(join(pod.stateDir, "state/snapshots"))).length],
    [["b", "b"], 2],
  );
});

test("a cookie file of a newer format is refused and a damaged one set aside, and neither is overwritten", async () => {
  await using pod = await start();
  const file = join(pod.stateDir, "profile/agora-cookies.json");
  const newer = '{"version":2,"jars":{"default":[]}}';
  await writeFile(file, newer);
  assert.match(
    (await pod.admin.attempt("browser_open")).body.error,
    /agora-cookies.json.*version 2/,
  );
  await pod.admin.must("POST", "W/suspend");
  assert.equal(await readFile(file, "utf8"), newer);

  await writeFile(file, '{"version":1,"cookies":[{"na');
  await pod.admin.tool("browser_open");
  assert.equal(await readFile(`${file}.damaged`, "utf8"), '{"version":1,"cookies":[{"na');
});

test("a frozen workspace runs nothing until any call thaws it", async () => {
  await using pod = await start();
  const agent = await pod.cursor();
  await agent.tool("browser_open", {
    url: site.page("<script>setInterval(() => log.push(1), 5)</script>"),
  });
  await pod.admin.must("POST", "W/freeze");
  await pod.admin.must("GET", "W/tabs?wake=0");
  assert.deepEqual(
    (await programs(pod)).filter(([, state]) => state !== "T" && state !== "Z"),
    [],
  );
  assert.equal((await pod.admin.api("GET", "W/stream/jpeg?wake=0")).status, 409);
  await agent.tool("cursor_status");
  assert.equal(await status(pod), "active");

  await logIn(agent, "ana");
  await pod.admin.must("POST", "W/freeze");
  await pod.admin.must("POST", "W/suspend");
  assert.match(await login(agent), /user=ana ana/);
});

test("a viewer who wakes the workspace is counted", async () => {
  await using pod = await start();
  for (let wake = 0; wake < 5; wake++) {
    const viewer = await pod.admin.fetch("W/stream/jpeg");
    await eventually("the viewer", async () => (await pod.admin.must("GET", "W")).viewers === 1, {
      intervalMs: 50,
    });
    await viewer.body!.cancel();
    await pod.admin.must("POST", "W/suspend");
  }
});

test("an unused workspace idles, freezes and suspends, unless someone needs it", async () => {
  await using pod = await start(
    "--idle-after",
    "500ms",
    "--suspend-after",
    "1s",
    "--freeze-on-idle",
  );
  await pod.admin.must("POST", "W/start");
  await reaches(pod, "suspended");
  const changes = async () =>
    (await pod.admin.must("GET", "/v1/events?types=workspace&wake=0")).items.map(
      ({ type }: any) => type,
    );
  assert.deepEqual(
    await changes(),
    ["started", "idle", "frozen", "suspended"].map((name) => `workspace.${name}`),
  );

  const staysActive = async () => {
    const { next } = await pod.admin.must("GET", "/v1/events?last=0&wake=0");
    const { items } = await pod.admin.must(
      "GET",
      `/v1/events?types=workspace.idle&since=${next}&wait_ms=2000&wake=0`,
    );
    assert.deepEqual([items, await status(pod)], [[], "active"]);
  };
  const viewer = await pod.admin.fetch("W/stream/jpeg");
  await staysActive();
  const agent = await pod.cursor();
  await agent.tool("cursor_status");
  await viewer.body!.cancel();
  await staysActive();
  await agent.tool("human_request", { reason: "Log in" });
  await pod.admin.must("POST", `/v1/cursors/${agent.id}/pause`);
  await staysActive();
  await pod.admin.must("POST", `/v1/cursors/${agent.id}/cancel`);
  await reaches(pod, "suspended");
});
