// Cancelling a call over MCP, with the official clients of both generations.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { connect, GENERATIONS } from "../lib/mcp-clients.ts";
import { Standalone } from "../lib/standalone.ts";

let pod: Standalone;
before(async () => (pod = await Standalone.start()));
after(() => pod.stop());

/** A cursor is pending until its first call. */
const hasBegun = (id: string) =>
  soon(
    "the call to begin",
    async () => (await pod.admin.must("GET", `/v1/cursors/${id}`)).status === "running",
  );

for (const generation of GENERATIONS) {
  test(`the ${generation} client's cancelled wait leaves the next message for its next call`, async () => {
    const agent = await pod.cursor({ permissions: ["message", "process"] });
    await using client = await connect(generation, pod.url, agent.token);
    const waiting = client.begin("cursor_inbox", { wait_ms: 40_000 });
    await hasBegun(agent.id);
    await waiting.cancel();
    await pod.admin.must("POST", `/v1/cursors/${agent.id}/message`, { text: "buy pears" });
    assert.match(await client.call("cursor_inbox"), /buy pears/);
    assert.deepEqual(client.errors, []);
  });

  test(`the ${generation} client's cancelled program is killed, and another client's call of the same id is not`, async () => {
    const agent = await pod.cursor({ permissions: ["process"] });
    await using first = await connect(generation, pod.url, agent.token);
    await using second = await connect(generation, pod.url, agent.token);
    const file = (name: string) => join(pod.home, `${generation}-${name}`);
    const run = (name: string) => ({
      command: "sh",
      args: [
        "-c",
        `touch ${file(name)}; until [ -e ${file("go")} ]; do sleep 0.1; done; echo ${name}`,
      ],
    });
    const [doomed, spared] = [
      first.begin("desktop_exec", run("doomed")),
      second.begin("desktop_exec", run("spared")),
    ];
    await soon("both programs", () => existsSync(file("doomed")) && existsSync(file("spared")));
    await doomed.cancel();
    const isRunning = async () =>
      (
        await pod.admin.data("desktop_exec", {
          command: "pgrep",
          args: ["-f", `${generation}-doome[d]`],
        })
      ).exit_code === 0;
    await soon("the program to be killed", async () => !(await isRunning()));
    await pod.admin.fetch(`W/files/${generation}-go`, { method: "PUT", body: "" });
    assert.match(await spared.reply, /stdout:\nspared/);
  });
}

test("a call that has been held too long for its program is refused, and a wait is shortened", async () => {
  const agent = await pod.cursor({ permissions: ["message", "process"] });
  // This is the header with which the gateway says how long the wake took.
  const afterWake = (tool: string, input: object) =>
    agent.fetch(`W/tools/${tool}`, {
      method: "POST",
      headers: { "agora-waited-ms": "52000" },
      body: JSON.stringify(input),
    });
  await agent.must("POST", "W/start");
  const refusal = await afterWake("desktop_exec", {
    command: "touch",
    args: [join(pod.home, "ran")],
  });
  assert.deepEqual(
    [refusal.status, ((await refusal.json()) as any).code, existsSync(join(pod.home, "ran"))],
    [503, "not_executed", false],
  );
  assert.equal(refusal.headers.get("agora-not-executed"), null, "the gateway would replay it");
  assert.match(
    ((await (await afterWake("cursor_inbox", { wait_ms: 50_000 })).json()) as any).text,
    /No new messages/,
  );
});

test("a route's wait is shortened too", async () => {
  const agent = await pod.cursor();
  const child = await agent.cursor();
  // With all of its 50 s, either request would be cut off by the client.
  const afterWake = {
    headers: { "agora-waited-ms": "55900" },
    signal: AbortSignal.timeout(30_000),
  };
  const body = JSON.stringify({ wait_ms: 50_000 });
  const wait = await agent.fetch(`/v1/cursors/${child.id}/wait`, {
    ...afterWake,
    method: "POST",
    body,
  });
  assert.equal(((await wait.json()) as any).id, child.id);
  const events = await agent.fetch("/v1/events?types=cursor.failed&wait_ms=50000", afterWake);
  assert.equal(events.status, 200, await events.text());
});
