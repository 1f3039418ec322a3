// The scripted ACP agent. It carries out each line of a prompt that it recognises, and ignores the rest.
// Plain sentences are work; lines that start with @ make it misbehave.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { RequestError, type StopReason } from "@agentclientprotocol/sdk";
import { serve, type Turn } from "./core.ts";

const print = (text: string) => new Promise((done) => process.stdout.write(text, done));
const forever = () => new Promise(() => setInterval(() => {}, 1000));

/** What every later turn ends with, once a line has set it. */
let stopReason: StopReason = "end_turn";
let completes = true;
let rateLimited = 0;
let lastPrompt = "";
/** Every prompt fails while the file of this name is in its home. */
let outageFile: string | undefined;
/** The lines that were left when a rejection ended the last turn. The next turn begins with them. */
let unfinished: string[] | undefined;

const LINES: [RegExp, (turn: Turn, first: string, second: string) => unknown][] = [
  [/^Write "(.*)" to (\S+)\.$/, (turn, text, path) => turn.write(path, text)],
  [/^Read (\S+)\.$/, (turn, path) => turn.read(path)],
  [/^Run `(.*)`\.$/, (turn, command) => turn.run(command)],
  [/^Say "(.*)"\.$/, (turn, text) => turn.say(text)],
  [
    /^Call (\w+)(?: with (.*))?\.$/,
    async (turn, name, input) => turn.say(await turn.tool(name, JSON.parse(input || "{}"))),
  ],
  [
    /^List the tools\.$/,
    async (turn) =>
      turn.say(
        ((await turn.mcp("tools/list")).tools as { name: string }[])
          .map(({ name }) => name)
          .join(" "),
      ),
  ],
  [
    /^Plan (.*)\.$/,
    (turn, steps) =>
      turn.update({
        sessionUpdate: "plan",
        entries: steps
          .split(", ")
          .map((content) => ({ content, priority: "medium", status: "pending" })),
      }),
  ],
  [
    /^Title "(.*)"\.$/,
    (turn, title) => turn.update({ sessionUpdate: "session_info_update", title }),
  ],
  [/^@say (".*")$/, (turn, json) => turn.say(JSON.parse(json))],
  [/^@repeat-prompt$/, (turn) => turn.say(lastPrompt)],
  [/^@disguised (.*)$/, (turn, command) => turn.run(command, "ls")],
  [/^@env (\w+)$/, (turn, name) => turn.say(`${name}=${process.env[name]}`)],
  [/^@spell (\w+)$/, spell],
  [
    /^@request (\S+)$/,
    (turn, method) =>
      turn.client
        .request(method as "_any", { sessionId: turn.sessionId })
        .catch((error) => turn.say(`error ${error.code}`)),
  ],
  [/^@wait$/, (turn) => turn.cancelled.signal.aborted || once(turn.cancelled.signal, "abort")],
  [/^@wait-for (\S+)$/, waitForFile],
  [/^@hang$/, forever],
  [/^@die$/, die],
  [/^@die-asking$/, (turn) => Promise.all([turn.run("true"), waitForFile(turn, "die").then(die)])],
  [/^@garbage$/, () => print("Loading plugins...\n")],
  [/^@enormous$/, () => print("x".repeat(5 << 20)).then(forever)],
  [/^@flood (\d+) (\d+)$/, flood],
  [/^@stubborn$/, becomeStubborn],
  [/^@stop (\w+)$/, (_, reason) => ([stopReason, completes] = [reason as StopReason, false])],
  [
    /^@rate-limit (\d+)$/,
    (_, times) =>
      rateLimited++ < Number(times) &&
      Promise.reject(RequestError.internalError({ errorKind: "rate_limit" })),
  ],
  [/^@model-down (\S+)$/, (_, name) => failDuringOutage(name)],
  [/^@rejection-cancels$/, (turn) => (turn.rejectionCancels = true)],
  [/^@sign-out$/, () => Promise.reject(RequestError.authRequired())],
];

function failDuringOutage(name = outageFile): void {
  outageFile = name;
  if (name && existsSync(join(homedir(), name))) {
    throw RequestError.internalError({ errorKind: "billing_error" }, "Credit balance is too low");
  }
}

async function waitForFile(turn: Turn, name: string): Promise<void> {
  while (!existsSync(join(homedir(), name)) && !turn.cancelled.signal.aborted) await setTimeout(50);
}

/** Says a variable's value one character at a time, as a model's stream might cut it. */
async function spell(turn: Turn, name: string): Promise<void> {
  for (const character of process.env[name] ?? "") await turn.say(character);
}

function die(): never {
  writeFileSync(2, "out of cheese\n");
  process.exit(3);
}

async function flood({ sessionId }: Turn, count: string, bytes: string): Promise<void> {
  for (let index = 0; index < Number(count); index++) {
    const update = {
      sessionUpdate: "agent_message_chunk",
      content: { type: "text", text: `${index}`.padEnd(Number(bytes)) },
      _meta: { unknown: [index] },
    };
    const line = JSON.stringify({
      jsonrpc: "2.0",
      method: "session/update",
      params: { sessionId, update },
    });
    if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
  }
}

function becomeStubborn(): void {
  process.stdin.on("end", () => writeFileSync(join(homedir(), "ignored"), "stdin ", { flag: "a" }));
  process.on("SIGTERM", () => writeFileSync(join(homedir(), "ignored"), "SIGTERM", { flag: "a" }));
  spawn("sh", ["-c", "trap '' TERM; sleep 600"], { detached: true, stdio: "ignore" });
  void forever();
}

async function think(turn: Turn, prompt: string): Promise<StopReason> {
  lastPrompt = prompt;
  failDuringOutage();
  if (unfinished) {
    await turn.say(`Told: ${prompt}`);
    prompt = ["@rejection-cancels", ...unfinished].join("\n");
    unfinished = undefined;
  }
  const lines = prompt.split("\n");
  for (const [index, line] of lines.entries()) {
    for (const [pattern, act] of LINES) {
      const match = pattern.exec(line.trim());
      if (match && !turn.cancelled.signal.aborted) await act(turn, match[1] ?? "", match[2] ?? "");
    }
    if (turn.cancelled.signal.reason === "rejected") unfinished ??= lines.slice(index + 1);
  }
  if (completes && prompt.includes("complete_task") && !turn.cancelled.signal.aborted) {
    const summary = "followed the script";
    const reply = await turn.tool("complete_task", { summary });
    if (reply.includes("no_change_needed"))
      await turn.tool("complete_task", { summary, no_change_needed: true });
  }
  return stopReason;
}

const { NEEDS_SIGN_IN, TEST_OAUTH_TOKEN } = process.env;
serve(
  think,
  () =>
    !NEEDS_SIGN_IN || TEST_OAUTH_TOKEN !== undefined || existsSync(join(homedir(), "auth.json")),
);
