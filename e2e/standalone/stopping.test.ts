// What a stop or a freeze does to work that is under way.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { commandLine, eventually, SCRIPTED, sessionIn, startWith } from "../lib/agents.ts";
import { processTree, procFile } from "../lib/bench.ts";
import { Standalone } from "../lib/standalone.ts";

const exec = (pod: Standalone, script: string) =>
  pod.admin.attempt("desktop_exec", { command: "sh", args: ["-c", script] });
const appears = (pod: Standalone, name: string) =>
  eventually(name, () => existsSync(join(pod.home, name)));
const find = (pod: Standalone, text: string) =>
  processTree(pod.pid).find((pid) => commandLine(pid).includes(text))!;
const isStopped = (pid: number) => /^State:\s+T/m.test(procFile(pid, "status"));

/** Sends SIGTERM, and waits until calls are turned away. `ended` resolves when the process exits. */
async function terminate(pod: Standalone): Promise<{ ended: Promise<void> }> {
  const ended = pod.end("SIGTERM");
  await eventually("the drain", async () => (await pod.admin.api("GET", "W")).status === 503);
  return { ended };
}

test("SIGTERM lets a long call finish, and sends new ones back undone", async () => {
  await using pod = await Standalone.start();
  const long = exec(pod, "touch began; sleep 10; echo finished");
  await appears(pod, "began");
  const { ended } = await terminate(pod);

  const late = await pod.admin.fetch("W/tools/desktop_exec", {
    method: "POST",
    body: JSON.stringify({ command: "touch", args: ["late"] }),
  });
  assert.equal(((await late.json()) as any).code, "not_executed");
  assert.equal(late.headers.get("agora-not-executed"), "1", "a gateway could not replay it");
  assert.match((await long).body.text, /finished/);
  await ended;
  assert.ok(!existsSync(join(pod.home, "late")));
});

test("SIGTERM waits until a download has been read to its end", async () => {
  await using pod = await Standalone.start();
  await exec(pod, "head -c 40M /dev/urandom > large");
  const download = await pod.admin.fetch("W/files/large");
  const { ended } = await terminate(pod);
  const outcome = await Promise.race([ended.then(() => "exited"), setTimeout(1500, "waits")]);
  assert.equal(outcome, "waits");
  assert.equal((await download.bytes()).length, 40 << 20);
  await ended;
});

test("a second Ctrl-C stops the wait, and the state is still saved", async () => {
  await using pod = await Standalone.start();
  const long = exec(pod, "touch began; sleep 25; echo finished").catch(() => undefined);
  await appears(pod, "began");
  await terminate(pod);
  await pod.restart("SIGINT");
  assert.doesNotMatch(JSON.stringify((await long) ?? ""), /finished/);
  const { items } = await pod.admin.must("GET", "W/checkpoints?wake=0");
  assert.equal(items[0].id, "suspend");
});

test("a freeze that fails halfway thaws the programs that it had stopped", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  await pod.admin.must("POST", "W/start");
  await pod.admin.must("POST", "W/agent", { agent: SCRIPTED.id });
  await sessionIn(pod, "ready");
  const agent = find(pod, "scripted.mjs");
  const desktopRunner = find(pod, `--profile ${pod.stateDir}/profile`);

  // The desktop's container hangs until the module has been frozen, and then it dies.
  process.kill(desktopRunner, "SIGSTOP");
  const freeze = pod.admin.api("POST", "W/freeze");
  await eventually("the module's agent to be stopped", () => isStopped(agent));
  process.kill(desktopRunner, "SIGKILL");

  assert.match((await freeze).body.error, /could not freeze/);
  await eventually("the module's agent to run again", () => !isStopped(agent));
  // The status says frozen until every runner has answered the thaw, which is after the first program runs.
  await eventually("the status to follow", async () => {
    return (await pod.admin.must("GET", "W")).status === "active";
  });
});
