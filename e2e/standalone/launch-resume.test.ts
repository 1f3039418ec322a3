// Launched agents across a restart of the pod-agent. The real programs are in slow/vendors-launch.test.ts.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { eventually, logOf, running, shell, startWith } from "../lib/agents.ts";

/** Prints and saves as Claude Code does. Its goal is a script, in which `$resumed` names the conversation that it was given. */
const LIKE_CLAUDE = `
  for argument; do case $argument in --resume=*) resumed=\${argument#*=};; esac; done
  id=\${resumed:-$(cat /proc/sys/kernel/random/uuid)}
  begin() {
    mkdir -p ~/.claude/projects/$AGORA_CURSOR; touch ~/.claude/projects/$AGORA_CURSOR/$id.jsonl
    echo '{"type":"system","subtype":"init","session_id":"'$id'"}'
  }
  say() {
    echo '{"type":"assistant","message":{"id":"'$$'","content":[{"type":"text","text":"'"$*"'"}],"usage":{"input_tokens":100}}}'
  }
  complete() {
    curl -sf -o /dev/null -H "Authorization: Bearer $AGORA_TOKEN" -d '{"result":7}' $AGORA_URL/v1/workspaces/$AGORA_WORKSPACE/tools/cursor_complete
  }
  eval "$AGORA_GOAL"`;
const module = (id: string) => ({
  id,
  enabled: true,
  launch: { command: ["sh", "-c", LIKE_CLAUDE, "-"], style: "claude" },
});
const pod = await startWith({ modules: [module("fake"), module("doomed")] });
after(() => pod.stop());

const WORKS = "begin; say working; sleep 6100";
const read = (id: string) => pod.admin.must("GET", `/v1/cursors/${id}`);
const conversations = (id: string) => join(pod.stateDir, "modules/fake/.claude/projects", id);
const savedLog = (id: string) =>
  readFileSync(join(pod.stateDir, `state/agents/logs/${id}.log`), "utf8");
const logShows = (id: string, pattern: RegExp) =>
  eventually(`${pattern} in the log`, async () =>
    pattern.test(await (await pod.admin.fetch(`/v1/cursors/${id}/logs`)).text()),
  );

/** Resolves once the agent has printed `working`. */
async function launch(goal: string, adapter = "fake", fields = {}): Promise<string> {
  const request = { goal, launch: { adapter, model: "small" }, ...fields };
  const { id } = await pod.admin.must("POST", "/v1/cursors", request);
  await logShows(id, /working/);
  return id;
}

async function failure(id: string): Promise<string> {
  await logOf(pod.admin, id);
  const { status, reason } = await read(id);
  assert.equal(status, "failed");
  return reason;
}

test("an agent goes on after a shutdown and a crash, with its worktree, token, log and usage", async () => {
  await shell(pod, "git init -q shop; git -C shop commit -q --allow-empty -m First");
  const id = await launch(
    `begin; say working $id $PWD $AGORA_PORTS $AGORA_MODEL
     echo >>~/runs; [ $(wc -l <~/runs) = 3 ] || sleep 6100
     grep -o 'may or may not have taken effect' >&2; complete`,
    "fake",
    { worktree: { repo: "shop" } },
  );
  await pod.restart("SIGTERM");
  await eventually("its second run to be saved", () => /working[^]*working/.test(savedLog(id)));
  assert.ok(existsSync(conversations(id)));
  await pod.restart("SIGKILL");

  const log = await logOf(pod.admin, id);
  const { status, usage } = await read(id);
  assert.deepEqual([status, usage.input_tokens, usage.turns], ["done", 300, 3], log);
  const [first, ...later] = log.match(/^working .*$/gm)!;
  assert.deepEqual(later, [first, first]);
  assert.match(first, /worktrees\/\S+ \d+-\d+ small$/);
  assert.match(log, /2 of at most 5 times[^]*may or may not/);
  assert.ok(!existsSync(first.split(" ")[2]!));
  await eventually("its conversation to be deleted", () => !existsSync(conversations(id)));
});

test("an agent without a conversation starts afresh only if it cannot have acted", async () => {
  const silent = await launch(
    `begin; [ -e ~/ran ] && say "again [$resumed]" && complete && exit
     touch ~/ran; echo working >&2; sleep 6100`,
  );
  const nameless = await launch("say working; sleep 6100");
  await pod.restart("SIGTERM");
  assert.match(await logOf(pod.admin, silent), /again \[\]/);
  assert.equal((await read(silent)).status, "done");
  assert.match(await failure(nameless), /could not be resumed: .*may already have acted/);
});

test("a paused agent waits to be resumed, and one that is cancelled meanwhile never runs", async () => {
  const goal = `[ -z "$resumed" ] || { say back; complete; exit; }; ${WORKS}`;
  const [paused, cancelled] = [await launch(goal), await launch(goal)];
  for (const id of [paused, cancelled]) await pod.admin.must("POST", `/v1/cursors/${id}/pause`);
  await pod.restart("SIGTERM");
  await pod.admin.must("POST", `/v1/cursors/${cancelled}/cancel`, {});
  assert.equal(await logOf(pod.admin, cancelled), "working\n");
  await eventually("its conversation to be deleted", () => !existsSync(conversations(cancelled)));

  assert.equal((await read(paused)).status, "paused");
  assert.equal(savedLog(paused), "working\n");
  await pod.admin.must("POST", `/v1/cursors/${paused}/resume`);
  assert.match(await logOf(pod.admin, paused), /back/);
  assert.equal((await read(paused)).status, "done");
});

test("an agent is not resumed after a suspend, without its module, or a sixth time", async () => {
  const suspended = await launch(WORKS);
  await pod.admin.must("POST", "W/suspend");
  assert.match(await failure(suspended), /the workspace was suspended/);

  const orphan = await launch(WORKS, "doomed");
  const looping = await launch(WORKS);
  await pod.admin.must("PUT", "/v1/modules/doomed", { enabled: false });
  for (let resumes = 1; resumes <= 5; resumes++) {
    await pod.restart("SIGTERM");
    await logShows(looping, new RegExp(`${resumes} of at most 5 times]\nworking`));
  }
  await pod.restart("SIGTERM");
  assert.match(await failure(orphan), /could not be resumed: module doomed is not enabled/);
  assert.match(await failure(looping), /could not be resumed: it has been resumed 5 times/);
  assert.equal(running(pod, "sleep 6100"), 0);
});

test("a workspace that is made again on the volume resumes nothing, and deletes the conversations", async () => {
  const id = await launch(WORKS);
  await pod.end("SIGTERM");
  rmSync(join(pod.stateDir, "state/root.key"));
  await pod.restart();
  await eventually("its conversation to be deleted", () => !existsSync(conversations(id)));
  assert.equal((await pod.admin.api("GET", `/v1/cursors/${id}`)).status, 404);
  assert.equal(running(pod, "sleep 6100"), 0);
});
