// What Agora adds to starting an agent, and to passing on what an ACP agent says.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { ENV, SCRIPTED, STAGE, startWith } from "../lib/agents.ts";
import { interleave, pssMib, report, timed } from "../lib/bench.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 21);
const UPDATES = 10_000;
const FLOOD = `@flood ${UPDATES} 100`;

await using pod = await startWith({ modules: [SCRIPTED] });
await pod.admin.must("POST", "W/start");

// Each is timed until the program's first call reaches this process, so neither side includes a poll.
const door = createServer((socket) => socket.destroy())
  .listen(0, "127.0.0.1")
  .unref();
await once(door, "listening");
const knock = ["bash", "-c", `: <>/dev/tcp/127.0.0.1/${(door.address() as AddressInfo).port}`];
const untilKnock = (start: () => Promise<unknown>) =>
  timed(() => Promise.all([once(door, "connection"), start()]));
const launching = await interleave(ROUNDS * 5, {
  ours: () =>
    untilKnock(() =>
      pod.admin.must("POST", "/v1/cursors", { launch: { adapter: "command", command: knock } }),
    ).finally(settle),
  bare: () =>
    untilKnock(() =>
      pod.admin.cursor().then(() => void spawn(knock[0]!, knock.slice(1), { stdio: "ignore" })),
    ).finally(settle),
});

/** Lets the last launch's clearing up finish, so that it is not billed to the next contender. */
function settle(): Promise<unknown> {
  return new Promise((done) => setTimeout(done, 30));
}

/** Decodes each message of a turn and checks its order, the same for both contenders. */
async function readTurn(
  chunks: AsyncIterator<string>,
  prefix: string,
  updateOf: (message: any) => any,
  isLast: (message: any) => boolean,
): Promise<number> {
  let [unread, count] = ["", 0];
  for (;;) {
    const lines = (unread + (await chunks.next()).value).split("\n");
    unread = lines.pop()!;
    for (const line of lines.filter((candidate) => candidate.startsWith(`${prefix}{`))) {
      const message = JSON.parse(line.slice(prefix.length));
      if (updateOf(message)) assert.equal(updateOf(message)._meta.unknown[0], count++);
      if (isLast(message)) return count;
    }
  }
}

const [node, script] = SCRIPTED.acp.command;
const agent = spawn(node!, [script!], {
  env: { ...ENV, HOME: mkdtempSync(join(STAGE, "home-")) },
  stdio: ["pipe", "pipe", "inherit"],
});
const stdout = agent.stdout.setEncoding("utf8")[Symbol.asyncIterator]();
function ask(method: string, params: object): Promise<number> {
  agent.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
  return readTurn(
    stdout,
    "",
    (message) => message.params?.update,
    (message) => message.id === 1,
  );
}
await ask("initialize", { protocolVersion: 1 });

await pod.admin.must("POST", "W/agent", { agent: "scripted" });
const eventStream = await pod.admin.fetch("W/agent/events");
const events = eventStream.body!.pipeThrough(new TextDecoderStream())[Symbol.asyncIterator]();
async function throughAgora(): Promise<number> {
  await pod.admin.must("POST", "W/agent/messages", { text: FLOOD });
  return readTurn(
    events,
    "data: ",
    (event) => event.payload?.update,
    (event) => event.type === "turn_ended",
  );
}
const whole = (turn: () => Promise<number>) => () =>
  timed(async () => assert.equal(await turn(), UPDATES));
const contenders = {
  ours: whole(throughAgora),
  direct: whole(() =>
    ask("session/prompt", { sessionId: "direct", prompt: [{ type: "text", text: FLOOD }] }),
  ),
};
await interleave(5, contenders);
const warmMib = pssMib([pod.pid]);
const streaming = await interleave(ROUNDS, contenders);
agent.kill();

report("Agents", [
  {
    name: "Launch a command",
    unit: "ms",
    ours: launching.ours,
    baseline: launching.bare,
    against: "one API call and a bare start",
    atMost: 2,
  },
  {
    name: "10,000 updates to an SSE reader",
    unit: "ms",
    ours: streaming.ours,
    baseline: streaming.direct,
    against: "reading the agent's output",
    atMost: 2,
  },
  {
    name: `Pod-agent after ${ROUNDS} more such turns`,
    unit: "MiB",
    ours: pssMib([pod.pid]),
    baseline: warmMib,
    against: "after 5",
    atMost: 1.15,
  },
]);
