// What a session keeps, where it resumes, and what pauses it.
import assert from "node:assert/strict";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { GitHub, TOKEN } from "../agents/github.ts";
import {
  eventually,
  loopAt,
  loopEnds,
  repositoryAt,
  SCRIPTED,
  sessionIn,
  sessionOf,
  shell,
  startWith,
  storedTranscript,
  Transcript,
} from "../lib/agents.ts";
import type { Standalone } from "../lib/standalone.ts";

/** Long enough for an agent that was not stopped to have acted. */
const CHANCE_MS = 400;

describe("a session", () => {
  let github: GitHub;
  let pod: Standalone;
  const post = (path: string, body?: object) => pod.admin.api("POST", `W/agent${path}`, body);
  const inCheckout = (name: string) => join(pod.home, "shop", name);
  const cursor = (id: string) => pod.admin.must("GET", `/v1/cursors/${id}`);

  async function start() {
    const session = await pod.admin.must("POST", "W/agent", { agent: "scripted" });
    return { ...session, stream: new Transcript(pod) };
  }

  before(async () => {
    github = await GitHub.start();
    pod = await startWith({ modules: [SCRIPTED], repository: repositoryAt(github) });
  });
  after(() => pod.stop().finally(() => github.close()));

  test("keeps its transcript through another session, a suspend, a kill and each resume", async () => {
    const { id, stream } = await start();
    const turn = stream.turn("Check the pears.", "Run `true`.");
    const { request_id, tool_call } = await stream.nth("permission_request");
    assert.deepEqual(tool_call, { title: "true", kind: "execute", rawInput: { command: "true" } });
    await post("/permissions", { request_id, option_id: "allow_once" });
    assert.equal(
      (await post("/permissions", { request_id, option_id: "reject_once" })).body.error,
      "this request was already allowed by the admin",
    );
    await turn;

    const expected = stream.events.filter(({ type }) => type !== "reset" && type !== "state");
    assert.deepEqual(stream.of("permission_decision")[0].by, { kind: "admin" });
    for (const interrupt of [start, () => pod.restart(), () => pod.restart("SIGKILL")]) {
      await interrupt();
      assert.deepEqual(await storedTranscript(pod, id), expected);
      await post(`/sessions/${id}/resume`);
      const page = await pod.admin.must("GET", `W/agent/sessions/${id}/transcript`);
      const rest = new Transcript(pod, `?after=${page.follow_after}`);
      await rest.turn('Say "again".');
      expected.push(...rest.events.filter(({ type }) => type !== "state"));
      assert.deepEqual(await storedTranscript(pod, id), expected);
    }
    assert.equal((await pod.admin.must("GET", "W/agent")).history[0].title, "Check the pears.");
    assert.equal((await pod.admin.api("GET", "W/agent/sessions/none/transcript")).status, 404);
  });

  test("can be read from its start when the event stream has moved on", async () => {
    const { id } = await start();
    await post("/messages", { text: "@flood 150 60000" });
    await sessionIn(pod, "ready");
    const [prompt, ...rest] = await storedTranscript(pod, id);
    assert.equal(prompt.text, "@flood 150 60000");
    assert.deepEqual(
      rest.slice(0, -1).map(({ payload }) => payload.update.content.text),
      Array.from({ length: 150 }, (_, index) => `${index}`.padEnd(60_000)),
    );
  });

  test("ends its cursor as done between turns, and as cancelled during one", async () => {
    const first = await start();
    await first.stream.turn("Count the pears.", 'Call cursor_spawn with {"goal":"help"}.');
    const second = await start();
    const { status, result } = await cursor(first.cursor);
    assert.deepEqual(
      [status, result],
      ["done", "Closed the session “Count the pears.” between turns"],
    );
    const { items } = await pod.admin.must("GET", "/v1/cursors");
    assert.equal(items.find(({ parent }: any) => parent === first.cursor).status, "cancelled");

    await post("/messages", { text: "@wait" });
    const resumed = (await post(`/sessions/${first.id}/resume`)).body;
    assert.match((await cursor(second.cursor)).reason, /“@wait” was stopped during a turn/);
    assert.equal((await cursor(resumed.cursor)).name, "Count the pears.");
  });

  test("resumes on its own branch, or is refused and leaves everything as it is", async () => {
    await shell(pod, "git -C shop switch -qc first");
    const { id, stream } = await start();
    await stream.turn("The first task.");
    await shell(pod, "cd shop; git switch -qc second; touch draft");
    const other = await start();

    const refused = async (reason: RegExp) => {
      const { status, body } = await post(`/sessions/${id}/resume`);
      assert.deepEqual([status, (await sessionOf(pod)).state], [409, "ready"]);
      assert.equal((await sessionOf(pod)).id, other.id);
      assert.match(body.error, reason);
    };
    await refused(/branch first, but .* such as draft/);
    await shell(pod, "cd shop; git add .; git commit -qm draft; git branch -m first renamed");
    await refused(/no longer exists/);
    await shell(pod, "cd shop; git branch -m renamed first; git worktree add -q ../aside first");
    await refused(/checked out in .*aside/);
    await shell(pod, "git -C shop worktree remove ../aside");

    assert.equal((await post(`/sessions/${id}/resume`)).body.state, "ready");
    assert.equal(await shell(pod, "git -C shop branch --show-current"), "first");
    const [row, otherRow] = (await pod.admin.must("GET", "W/agent")).history;
    assert.deepEqual(
      [row.title, row.branch, otherRow.branch],
      ["The first task.", "first", "second"],
    );
  });

  test("takes no prompt and no approval while its cursor is paused", async () => {
    const { id, cursor, stream } = await start();
    const order = (verb: string) => pod.admin.must("POST", `/v1/cursors/${cursor}/${verb}`);
    await order("pause");
    assert.equal((await post("/messages", { text: "hello" })).body.code, "paused");
    assert.equal((await post(`/sessions/${id}/resume`)).body.code, "paused");
    assert.equal((await sessionOf(pod)).paused, true);
    await order("resume");

    const turn = stream.turn("Run `touch allowed`.", "Run `touch never`.");
    const { request_id } = await stream.nth("permission_request");
    const allow = () => post("/permissions", { request_id, option_id: "allow_once" });
    await order("pause");
    assert.equal((await allow()).body.code, "paused");
    await order("resume");
    assert.equal((await allow()).status, 200);
    await stream.nth("permission_request", 2);
    await order("pause");
    await post("/cancel");
    assert.equal(await turn, "cancelled");
    assert.deepEqual(
      [existsSync(inCheckout("allowed")), existsSync(inCheckout("never"))],
      [true, false],
    );
  });

  test("is stopped with its commands while paused, whatever the policy allows", async () => {
    await pod.admin.must("PUT", "W/agent/policy", {
      rules: [{ id: "all", kind: "execute", decision: "allow" }],
    });
    const { cursor, stream } = await start();
    const ticking = "until [ -e go ]; do echo >>ticks; sleep 0.02; done";
    const turn = stream.turn(`Run \`${ticking}\`.`, "Run `touch later`.");
    await eventually("the command", () => existsSync(inCheckout("ticks")));
    await pod.admin.must("POST", `/v1/cursors/${cursor}/pause`);
    await sleep(CHANCE_MS);
    const { size } = statSync(inCheckout("ticks"));
    await sleep(CHANCE_MS);
    writeFileSync(inCheckout("go"), "");
    await sleep(CHANCE_MS);
    assert.deepEqual(
      [statSync(inCheckout("ticks")).size, existsSync(inCheckout("later"))],
      [size, false],
    );

    await pod.admin.must("POST", `/v1/cursors/${cursor}/resume`);
    assert.equal(await turn, "end_turn");
    assert.ok(existsSync(inCheckout("later")));
  });
});

test("a paused task uses none of its time, and its session is named after its issue", async () => {
  using github = await GitHub.start();
  github.issues["acme/shop"] = [{ number: 1, title: "Pears", body: "@wait-for go" }];
  await using pod = await startWith(
    loopAt(github, SCRIPTED, { active: true, budget: { max_time: "3s" } }),
  );
  const { cursor, title } = await sessionIn(pod, "running");
  await pod.admin.must("POST", `/v1/cursors/${cursor}/pause`);
  await sleep(3000);
  writeFileSync(join(pod.stateDir, "modules/scripted/go"), "");
  await pod.admin.must("POST", `/v1/cursors/${cursor}/resume`);
  assert.equal((await loopEnds(pod, "Idle")).runs[0].terminal, "Completed");
  assert.equal(title, "Issue #1: Pears");
});

test("a connection to GitHub is replaced only by one that GitHub accepts", async () => {
  using github = await GitHub.start();
  github.issues["acme/shop"] = [];
  await using pod = await startWith({});
  const path = "W/agent/host-connection";
  const connection = { url: github.url, repository: "acme/shop", token: TOKEN };
  const working = await pod.admin.must("PUT", path, connection);
  assert.ok(working.authorized);
  const refused = async (change: object, problem: RegExp) =>
    assert.match(
      (await pod.admin.must("PUT", path, { ...connection, ...change })).problem,
      problem,
    );
  await refused({ token: "wrong" }, /refused the token.*earlier connection is kept/);
  await refused({ repository: "acme/gone" }, /404/);
  github.outage = { status: 503 };
  await refused({ repository: "acme/store" }, /unavailable/);
  github.outage = undefined;

  await pod.restart();
  assert.deepEqual(await pod.admin.must("GET", path), working);
  assert.equal((await pod.admin.must("DELETE", path)).repository, null);
  for (const { remedy } of (await pod.admin.must("GET", "W/agent/autonomy")).items)
    assert.doesNotMatch(remedy ?? "", /spec\.|\/v1\/|AGORA_/);
});
