// What the unattended loop accepts as work, and what becomes of work that was not finished.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { loopEnds, SCRIPTED, shell, startWith } from "../lib/agents.ts";
import {
  activate,
  activeLoop,
  checklistItem,
  committing,
  host,
  look,
  promptOf,
  runs,
  saidIn,
  task,
} from "../lib/loop.ts";
import type { Standalone } from "../lib/standalone.ts";

const diffOf = (pod: Standalone, run: { id: number }) =>
  pod.admin.must("GET", `W/agent/loop/runs/${run.id}/diff`);

test("complete_task takes only committed work, which has a name on it and stays in the workspace", async (t) => {
  const body = [
    "Call complete_task.",
    "Run `git commit -qm Nothing --allow-empty`.",
    "Call complete_task.",
    'Write "hello" to grüße.txt.',
    'Call complete_task with {"no_change_needed":true}.',
    "Run `git switch -qc other && git add . && git commit -qm Greet`.",
    "Call complete_task.",
    "Run `git switch -q agora/issue-1 && git merge -q other`.",
  ];
  const github = await host(t, { number: 1, body: body.join("\n") }, { number: 2, body: "" });
  await using pod = await startWith(activeLoop(github));
  const [unchanged, greeted] = (await loopEnds(pod, "Idle")).runs;

  const reasons = [/no new commit/, /no new commit/, /uncommitted changes/, /not on the branch/];
  const said = await saidIn(pod, greeted);
  reasons.forEach((reason, index) => assert.match(said[index]!, reason));
  assert.deepEqual(await runs(pod), ["1 Completed", "2 Completed"]);
  const { commits, files, additions, uncommitted } = greeted.work;
  assert.deepEqual([commits, files, additions, uncommitted], [2, 1, 1, null]);
  assert.match((await diffOf(pod, greeted)).committed.patch, /b\/grüße\.txt\n@@.*\n\+hello/);
  assert.equal((await diffOf(pod, unchanged)).committed.patch, "");
  assert.equal((await pod.admin.api("GET", "W/agent/loop/runs/9/diff")).status, 404);
  assert.equal(
    await shell(pod, "git -C shop log -1 --format='%an %ae %cn' agora/issue-1"),
    "Agora agent@agora.invalid Agora",
  );
  assert.deepEqual(Object.keys(github.refs()), ["refs/heads/main"]);
  assert.ok(!github.requests.some(({ path }) => /pulls|receive-pack/.test(path)));
});

test("the workspace's author comes before the module's own, and that before Agora's", async (t) => {
  const own = "Run `git config --global user.name Own && git config --global user.email o@a.test`.";
  const github = await host(t, { number: 1, body: own }, task(2));
  const authorOf = (pod: Standalone) => shell(pod, "git -C shop log -1 --format='%an %ae %cn'");
  const declared = activeLoop(github);
  const author = { name: "Shop Röbot", email: "robot@a.test" };
  await using plain = await startWith(declared);
  await using named = await startWith({
    ...declared,
    repository: { ...declared.repository, author },
  });
  for (const pod of [plain, named]) await loopEnds(pod, "Idle");
  assert.equal(await authorOf(plain), "Own o@a.test Own");
  assert.equal(await authorOf(named), "Shop Röbot robot@a.test Shop Röbot");
});

test("one task's leftovers block no other, and come back when it goes on", async (t) => {
  const mess = [
    "echo cache >.gitignore; git add .; git commit -qm Ignore; echo secret >cache",
    "echo staged >README; git add README; echo edited >README; echo new >draft",
    "git init -q nested; echo inner >nested/file",
  ];
  const conflict = [
    "git switch -qc side; echo a >README; git commit -qam A",
    "git switch -q agora/issue-2; echo b >README; git commit -qam B; git rebase side",
  ];
  const failing = (number: number, steps: string[]) => ({
    number,
    body: `Run \`${steps.join("; ")}\`.\n@stop refusal`,
  });
  const github = await host(t, failing(1, mess), failing(2, conflict), task(3));
  await using pod = await startWith(activeLoop(github));
  const [first] = (await loopEnds(pod, "Failed")).runs;
  assert.match((await diffOf(pod, first)).uncommitted.patch, /\+edited[^]*\+new/);
  assert.equal((await checklistItem(pod, "noUnsavedWork")).satisfied, true);

  await look(pod, "Failed");
  await look(pod);
  assert.deepEqual(await runs(pod), ["1 Failed", "2 Failed", "3 Completed"]);
  const files = (branch: string) => shell(pod, `git -C shop ls-tree --name-only ${branch} | xargs`);
  assert.equal(await files("agora/issue-3"), "3.txt README");
  assert.equal(await shell(pod, "cat set-aside/*/nested/file set-aside/*/cache"), "inner\nsecret");
  assert.equal(await shell(pod, "git -C shop show agora/leftovers/issue-1^2:README"), "staged");
  assert.match(await shell(pod, "git -C shop show agora/leftovers/issue-2:README"), /<<<</);

  github.issues["acme/shop"]![0]!.body = "Run `git add . && git commit -qm Rest`.";
  github.issues["acme/shop"]![1]!.body = "";
  const [second, finished] = (await activate(pod)).runs;
  assert.match(await promptOf(pod, finished), /uncommitted changes in the checkout are from an/);
  assert.match(await promptOf(pod, second), /on the branch agora\/leftovers\/issue-2/);
  assert.equal(await files("agora/issue-1"), ".gitignore README draft");
  assert.equal(await shell(pod, "git -C shop show agora/issue-1:README"), "edited");
});

test("files that git cannot add, or that are in a later commit's way, are kept too", async (t) => {
  const steps = [
    "echo built >generated; echo generated >>.git/info/exclude",
    "echo '*.ps1 text working-tree-encoding=UTF-16' >.git/info/attributes",
    "echo edited >README; echo script >new.ps1",
  ];
  const body = `Run \`${steps.join("; ")}\`.\n@stop refusal`;
  const github = await host(t, { number: 1, body }, task(2));
  await using pod = await startWith(activeLoop(github));
  await loopEnds(pod, "Failed");
  github.commit("generated", "now tracked");
  await look(pod);
  assert.deepEqual(await runs(pod), ["1 Failed", "2 Completed"]);
  const kept = await shell(pod, "cd set-aside; cat */README */new.ps1 */generated");
  assert.equal(kept, "edited\nscript\nbuilt");
});

test("an issue runs again each time that a member reopens it", async (t) => {
  const github = await host(t, { ...task(1), author: "stranger" });
  await using pod = await startWith(activeLoop(github));
  await loopEnds(pod, "Idle");
  const reopen = (by: string) => {
    github.closeIssue(1, { by });
    github.reopenIssue(1, { by });
  };
  reopen("stranger");
  assert.equal((await look(pod)).runs.length, 1);

  github.comment(1, committing("more.txt"));
  reopen("maintainer");
  const [again] = (await look(pod)).runs;
  assert.deepEqual([again.task.occasion, again.task.branch], ["reopened", "agora/issue-1"]);
  assert.doesNotMatch((await diffOf(pod, again)).committed.patch, /1\.txt/);

  for (const path of ["1.txt", "more.txt"]) github.commit(path, "x");
  reopen("maintainer");
  assert.equal((await look(pod)).runs[0].task.branch, "agora/issue-1-2");
  assert.equal((await look(pod, "Idle", () => pod.restart())).runs.length, 3);
});

test("an outage of the model pauses the loop, and sets no task aside", async (t) => {
  const github = await host(t, { number: 1, body: `@model-down down\n${task(1).body}` }, task(2));
  await using pod = await startWith(activeLoop(github, { active: false, poll_every: "10m" }));
  const outage = join(pod.stateDir, "modules", SCRIPTED.id, "down");
  await checklistItem(pod, "agentAvailable");
  writeFileSync(outage, "");
  const first = await activate(pod, "BlockedModelUnavailable");
  assert.match(first.reason, /balance is too low/);
  const second = await look(pod, "BlockedModelUnavailable");
  const minutes = ({ next_poll_at }: any) =>
    Math.round((Date.parse(next_poll_at) - Date.now()) / 6e4);
  assert.deepEqual([minutes(first), minutes(second)], [10, 20]);

  rmSync(outage);
  await look(pod);
  assert.deepEqual(await runs(pod), ["1 BlockedModelUnavailable", "1 Completed", "2 Completed"]);
});

test("the agent and the checklist are told of submodules and LFS files that were not fetched", async (t) => {
  const github = await host(t, { number: 1, body: "@repeat-prompt" });
  github.addSubmodule("vendor lib", "https://example.test/lib.git");
  github.commit(".gitattributes", "*.psd filter=lfs diff=lfs merge=lfs -text\n");
  github.commit(
    "logo.psd",
    `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 9\n`,
  );
  await using pod = await startWith(activeLoop(github));
  const [run] = (await loopEnds(pod, "Idle")).runs;
  const gaps = /submodules were not fetched.*"vendor lib".*LFS files were not fetched.*"logo\.psd"/;
  assert.match((await saidIn(pod, run))[0]!, gaps);
  assert.match((await checklistItem(pod, "branchReady")).note, gaps);
});
