import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { GitHub } from "../agents/github.ts";
import {
  eventually,
  repositoryAt,
  running,
  SCRIPTED,
  sessionIn,
  sessionOf,
  shell,
  startWith,
  Transcript,
} from "../lib/agents.ts";
import { serverSentEvents } from "../lib/sse.ts";
import type { Standalone } from "../lib/standalone.ts";

const acp = (id: string, script: string, more = {}) => ({
  id,
  enabled: true,
  acp: { command: ["sh", "-c", script], ...more },
});
const modules = [
  SCRIPTED,
  { ...SCRIPTED, id: "test-agent-scripted" },
  { ...SCRIPTED, id: "codex", enabled: false },
  { ...SCRIPTED, id: "hidden", enabled: false },
  { id: "cursor", enabled: true, acp: { command: ["no-such-agent"] } },
  acp("silent", "sleep 6003", { start_timeout: "1s" }),
  acp("babbling", "yes"),
];

describe("an ACP session", () => {
  let github: GitHub;
  let pod: Standalone;
  const post = (path: string, body?: object) => pod.admin.api("POST", `W/agent${path}`, body);
  const needsYou = async () => (await pod.admin.must("GET", "W")).needs_you;
  const inHome = (name: string) => join(pod.stateDir, "modules/scripted", name);

  async function start(): Promise<Transcript> {
    assert.equal((await pod.admin.must("POST", "W/agent", { agent: "scripted" })).state, "ready");
    return new Transcript(pod);
  }

  before(async () => {
    github = await GitHub.start();
    pod = await startWith({ modules, repository: repositoryAt(github) });
  });
  after(() => pod.stop().finally(() => github.close()));

  test("the picker says why an agent is unavailable, and one can be enabled from its row", async () => {
    const rows = async () => (await pod.admin.must("GET", "/api/workspaces/default/agent")).agents;
    const listed = await rows();
    assert.deepEqual(
      listed.map(({ id, unavailability }: any) => `${id} ${unavailability}`),
      [
        "claude capabilityNotEnabled",
        "codex capabilityNotEnabled",
        "cursor executableNotFound",
        "scripted null",
        "silent null",
        "babbling null",
      ],
    );
    for (const row of listed) assert.equal(Boolean(row.detail && row.remedy), !row.available);
    assert.match((await post("", { agent: "codex" })).body.error, /not enabled/);
    assert.match((await post("", { agent: "test-agent-scripted" })).body.error, /no module/);

    await pod.admin.must("PUT", "/v1/modules/codex", { enabled: true });
    assert.ok((await rows())[1].available);
    await using development = await startWith(
      { modules: [modules[1]] },
      { env: { AGORA_DEVELOPMENT: "1" } },
    );
    assert.equal(
      (await development.admin.must("GET", "W/agent")).agents.at(-1).id,
      "test-agent-scripted",
    );
  });

  test("takes one turn at a time, as a cursor of its own, and can be cancelled", async () => {
    assert.equal((await post("/messages", { text: "hello" })).status, 409);
    const transcript = await start();
    assert.equal(
      (await post("/messages", { text: "Call cursor_status.\n@env AGORA_TOKEN\n@wait" })).status,
      202,
    );
    assert.equal((await post("/messages", { text: "again" })).status, 409);
    await transcript.nth("session_update", 2);
    assert.ok(transcript.said[0]!.includes((await sessionOf(pod)).cursor));
    assert.equal(transcript.said[1], "AGORA_TOKEN=[hidden]");

    await post("/cancel");
    assert.equal((await transcript.nth("turn_ended")).stop_reason, "cancelled");
    assert.equal((await post("/messages", { text: " " })).status, 400);
    assert.equal(
      await transcript.turn("@request fs/read_text_file", "@request terminal/create"),
      "end_turn",
    );
    assert.deepEqual(transcript.said.slice(2), ["error -32601", "error -32601"]);
    assert.doesNotMatch(readFileSync(inHome("capabilities.json"), "utf8"), /true/);
  });

  test("events have rising ids and whole payloads, and replay from after or Last-Event-ID", async () => {
    const transcript = await start();
    await transcript.turn("@flood 2000 0");
    assert.deepEqual(
      transcript.of("session_update").map(({ payload }) => payload.update._meta.unknown[0]),
      [...Array(2000).keys()],
    );
    transcript.events.forEach(({ id }, index) => assert.equal(id, transcript.events[0].id + index));

    const { id } = transcript.events[1000];
    for (const late of [
      new Transcript(pod, `?after=${id}`),
      new Transcript(pod, "?after=1", { "last-event-id": id }),
    ]) {
      await late.nth("turn_ended");
      assert.deepEqual(late.events, transcript.events.slice(1001));
    }
  });

  test("a reader that falls behind is disconnected, and then told of the gap", async () => {
    await start();
    const stalled = await pod.admin.fetch("W/agent/events");
    await post("/messages", { text: "@flood 60 1000000" });
    await sessionIn(pod, "ready");
    const ids = (await Array.fromAsync(serverSentEvents(stalled))).map(({ id }) => Number(id));
    ids.forEach((id, index) => assert.equal(id, ids[0]! + index));

    const back = new Transcript(pod, `?after=${ids.at(-1)}`);
    await back.nth("turn_ended");
    assert.equal(back.events[0].type, "gap");
  });

  test("a permission request blocks, and needs you, until a person answers or cancels", async () => {
    const transcript = await start();
    const turn = transcript.turn(
      'Write "yes" to a.txt.',
      'Write "no" to b.txt.',
      'Write "never" to c.txt.',
    );
    const { request_id } = await transcript.nth("permission_request");
    const [need] = await eventually("the queue", async () =>
      (await needsYou()).length > 0 ? needsYou() : undefined,
    );
    assert.deepEqual([need.kind, need.reason], ["permission", "Write a.txt"]);
    assert.ok(!existsSync(join(pod.home, "shop/a.txt")));

    const answer = { request_id, option_id: "allow_once" };
    assert.equal(
      (await (await pod.cursor()).api("POST", "W/agent/permissions", answer)).status,
      403,
    );
    assert.match(
      (await post("/permissions", { request_id, option_id: "maybe" })).body.error,
      /one of: allow_always/,
    );
    assert.equal((await post("/permissions", answer)).status, 200);
    assert.equal((await post("/permissions", answer)).status, 404);
    await post("/permissions", {
      request_id: (await transcript.nth("permission_request", 2)).request_id,
      option_id: "reject_once",
    });
    await transcript.nth("permission_request", 3);
    await post("/cancel");

    assert.equal(await turn, "cancelled");
    assert.deepEqual(
      transcript.of("permission_decision").map((it) => `${it.decision} ${it.rule_id}`),
      ["allow @person", "deny @person", "deny @cancelled"],
    );
    assert.deepEqual(
      ["a", "b", "c"].map((name) => existsSync(join(pod.home, `shop/${name}.txt`))),
      [true, false, false],
    );
    assert.deepEqual(await needsYou(), []);
  });

  test("is resumed from the history with each event once, also after a suspend or a crash", async () => {
    const original = await start();
    await shell(pod, "git -C shop switch -qc topic");
    await original.turn('Say "one".', 'Title "Counting".');
    const { id } = await sessionOf(pod);
    const said = ["one"];
    const interruptions = {
      nothing: async () => {},
      "another session": start,
      suspend: () => pod.restart(),
      crash: () => pod.restart("SIGKILL"),
    };
    let lastId = 0;
    for (const [name, interrupt] of Object.entries(interruptions)) {
      await interrupt();
      assert.equal((await post(`/sessions/${id}/resume`)).body.state, "ready");
      const transcript = new Transcript(pod);
      await post("/messages", { text: `Say "${name}".` });
      await eventually("the answer", () => transcript.said.includes(name));
      assert.deepEqual(transcript.said, (said.push(name), said));
      assert.ok(transcript.events.at(-1).id > lastId);
      lastId = transcript.events.at(-1).id;
    }
    const [newest] = (await pod.admin.must("GET", "W/agent")).history;
    assert.deepEqual([newest.id, newest.title, newest.branch], [id, "Counting", "topic"]);
    assert.equal((await post("/sessions/unknown/resume")).status, 404);
  });

  test("twenty resumes leave one process and one live cursor", async () => {
    const { id } = await sessionOf(pod);
    for (let round = 0; round < 5; round++)
      await Promise.all([1, 2, 3, 4].map(() => post(`/sessions/${id}/resume`)));
    await sessionIn(pod, "ready");
    assert.equal(running(pod, "scripted.mjs"), 1);
    const { items } = await pod.admin.must("GET", "/v1/cursors");
    assert.equal(
      items.filter((cursor: any) => cursor.adapter === "scripted" && !cursor.ended_at).length,
      1,
    );
  });

  test("stopping closes its input, then sends SIGTERM, then kills its tree", async () => {
    await (await start()).turn("@stubborn");
    assert.equal((await pod.admin.must("DELETE", "W/agent")).state, "stopped");
    assert.equal(readFileSync(inHome("ignored"), "utf8"), "stdin SIGTERM");
    assert.equal(running(pod, "scripted.mjs") + running(pod, "sleep 600 "), 0);
  });

  test("an agent that fails at start gives an error that says how", async () => {
    assert.deepEqual((await post("", { agent: "silent" })).body, {
      code: "timeout",
      error: "the agent did not open a session within 1s",
    });
    assert.match(
      (await post("", { agent: "babbling" })).body.error,
      /printed what is not ACP: "y"/,
    );
    assert.equal(running(pod, "sleep 6003"), 0);
  });

  test("a stray line is reported, and the turn goes on", async () => {
    const transcript = await start();
    assert.equal(await transcript.turn("@garbage", 'Say "still here".'), "end_turn");
    assert.match(transcript.of("error")[0].error, /Loading plugins/);
    assert.deepEqual(transcript.said, ["still here"]);
  });

  const failures: [string, string, RegExp, (transcript: Transcript) => unknown][] = [
    ["dies in a turn", "@die", /ended \(exit code 3\).*out of cheese/, () => {}],
    [
      "dies while it asks",
      "@die-asking",
      /exit code 3/,
      (transcript) =>
        transcript.nth("permission_request").then(() => writeFileSync(inHome("die"), "")),
    ],
    ["prints an enormous line", "@enormous", /over 4 MiB/, () => {}],
    [
      "ignores a cancel",
      'Say "busy".\n@hang',
      /did not end its cancelled turn/,
      (transcript) => transcript.nth("session_update").then(() => post("/cancel")),
    ],
  ];
  for (const [name, prompt, cause, provoke] of failures) {
    test(`an agent that ${name} fails its session, and nothing is left waiting`, async () => {
      const transcript = await start();
      const [stopReason] = await Promise.all([transcript.turn(prompt), provoke(transcript)]);
      const { error, permissions, cursor } = await sessionIn(pod, "failed");
      assert.match(error.error, cause);
      assert.deepEqual(
        [stopReason, permissions, await needsYou(), running(pod, "scripted.mjs")],
        ["error", [], [], 0],
      );
      assert.equal((await pod.admin.must("GET", `/v1/cursors/${cursor}`)).status, "failed");
    });
  }
});

test("a running turn keeps the workspace awake, and an idle session does not", async () => {
  await using pod = await startWith(
    { modules: [SCRIPTED] },
    { args: ["--idle-after", "300ms", "--suspend-after", "300ms"] },
  );
  await pod.admin.must("PUT", "W/agent/policy", {
    rules: [{ id: "all", kind: "execute", decision: "allow" }],
  });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const [stopReason] = await Promise.all([
    new Transcript(pod).turn("Run `sleep 3`."),
    pod.admin.must("POST", "W/start"),
  ]);
  assert.equal(stopReason, "end_turn");
  await eventually(
    "a suspend",
    async () => (await pod.admin.must("GET", "W")).status === "suspended",
  );
  assert.equal(running(pod, "scripted.mjs"), 0);
});
