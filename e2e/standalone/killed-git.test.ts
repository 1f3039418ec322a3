// Git that is killed halfway leaves locks and half-written folders. Each test holds a real git at such a point.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { GitHub } from "../agents/github.ts";
import { eventually, loopAt, loopEnds, SCRIPTED, shell, startWith } from "../lib/agents.ts";
import type { Standalone } from "../lib/standalone.ts";

const policy = [{ id: "run", kind: "execute", decision: "allow" }];
/** A command that, the first time it is run, makes the folder `held` in home and never ends. */
const holdOnce = (pod: Standalone) => `if mkdir ${pod.home}/held; then sleep 600; fi`;

/** A workspace whose checkout is there, and whose loop is not yet active. */
async function start(t: TestContext) {
  const github = await GitHub.start();
  t.after(() => github.close());
  github.issues["acme/shop"] = [{ number: 1, body: "" }];
  const pod = await startWith(loopAt(github, SCRIPTED, { policy }));
  t.after(() => pod.stop());
  await eventually("the checkout", () => existsSync(join(pod.home, "shop")));
  return { github, pod };
}

const activate = (pod: Standalone) => pod.admin.must("PUT", "W/agent/autonomy", { active: true });
const appears = (pod: Standalone, path: string) =>
  eventually(path, () => existsSync(join(pod.home, path)));
const runs = (report: any) => report.runs.map((run: any) => run.terminal).reverse();

/** The next git that writes the file `b-second` into a folder is held there, after it has written `a-first`. */
function holdNextCheckout(pod: Standalone): Promise<string> {
  const smudge = `${holdOnce(pod)}; cat`;
  return shell(
    pod,
    `cd shop; echo 'b-second filter=slow' >.git/info/attributes; git config filter.slow.smudge '${smudge}'`,
  );
}

/** Returns while the loop is halfway through its switch to the first task's branch. */
async function beginSwitch(github: GitHub, pod: Standalone): Promise<void> {
  github.commit("a-first", "one");
  github.commit("b-second", "two");
  await holdNextCheckout(pod);
  await activate(pod);
  await appears(pod, "held");
  assert.ok(existsSync(join(pod.home, "shop/a-first")));
}

test("a task goes on after a crash in the middle of its commit", async (t) => {
  const { github, pod } = await start(t);
  const commit = `GIT_EDITOR='${holdOnce(pod)}; true' git commit --all --edit -m Work`;
  github.issues["acme/shop"] = [{ number: 1, body: `Run \`echo changed >README && ${commit}\`.` }];
  await activate(pod);
  await appears(pod, "held");
  await pod.end("SIGKILL");
  assert.ok(existsSync(join(pod.home, "shop/.git/index.lock")));

  await pod.restart();
  assert.deepEqual(runs(await loopEnds(pod, "Idle")), ["Cancelled", "Completed"]);
  assert.equal(await shell(pod, "git -C shop show agora/issue-1:README"), "changed");
});

test("the locks of a running git are kept, and those of a killed one block neither a worktree nor a task", async (t) => {
  const { pod } = await start(t);
  // Git locks both refs at `prepare`, and then waits for more input.
  const input =
    "start\\ncreate refs/heads/agora/issue-1 HEAD\\ncreate refs/heads/topic HEAD\\nprepare\\n";
  const command = [
    "sh",
    "-c",
    `(printf '${input}'; sleep 600) | git -C shop update-ref --stdin & echo $! >pid; wait`,
  ];
  await pod.admin.must("POST", "/v1/cursors", { launch: { adapter: "command", command } });
  await appears(pod, "shop/.git/refs/heads/topic.lock");
  await activate(pod);
  assert.match(
    (await loopEnds(pod, "BlockedPrecondition")).reason,
    /issue-1\.lock': File exists\. Try again when no other git is running/,
  );

  await shell(pod, "kill -KILL $(cat pid)");
  await pod.cursor({ worktree: { branch: "topic" } });
  assert.ok(!existsSync(join(pod.home, "shop/.git/refs/heads/agora/issue-1.lock")));
  await pod.admin.must("POST", "W/agent/loop");
  assert.deepEqual(runs(await loopEnds(pod, "Idle")), ["Completed"]);
});

const interruptions = {
  "a crash": (pod: Standalone) => pod.restart("SIGKILL"),
  "a suspend": (pod: Standalone) => pod.restart("SIGTERM"),
  Cancel: (pod: Standalone) => pod.admin.must("DELETE", "W/agent/loop").then(() => activate(pod)),
};
for (const [name, interrupt] of Object.entries(interruptions)) {
  test(`a switch of branch that ${name} cut off is not taken for unsaved work`, async (t) => {
    const { github, pod } = await start(t);
    await beginSwitch(github, pod);
    await interrupt(pod);
    assert.deepEqual(runs(await loopEnds(pod, "Idle")), ["Completed"]);
    assert.equal(
      await shell(pod, "cd shop; git status --short --branch; cat a-first b-second"),
      "## agora/issue-1\nonetwo",
    );
  });
}

test("a file that a person wrote during a switch that was cut off stays where it is", async (t) => {
  const { github, pod } = await start(t);
  await beginSwitch(github, pod);
  await shell(pod, "echo mine >shop/README");

  await pod.restart("SIGKILL");
  assert.match((await loopEnds(pod, "BlockedPrecondition")).reason, /uncommitted changes/);
  assert.equal(readFileSync(join(pod.home, "shop/README"), "utf8"), "mine\n");
});

test("a worktree that a crash left half made is removed, and its branch can be had again", async (t) => {
  const { pod } = await start(t);
  await shell(
    pod,
    "cd shop; printf one >a-first; printf two >b-second; git add .; git commit -qm Two",
  );
  await holdNextCheckout(pod);
  const worktree = { branch: "topic" };
  const cutOff = pod.admin.api("POST", "/v1/cursors", { name: "first", worktree }).catch(() => {});
  await appears(pod, "held");
  await pod.restart("SIGKILL");
  await cutOff;

  await pod.cursor({ name: "second", worktree });
  const folders = readdirSync(join(pod.home, "worktrees"));
  assert.match(folders.join(" "), /^second-\w+$/);
  assert.equal(readFileSync(join(pod.home, "worktrees", folders[0]!, "b-second"), "utf8"), "two");
});
