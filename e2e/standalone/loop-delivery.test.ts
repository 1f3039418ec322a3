// Pushes and pull requests. e2e/slow/loop-gitea.test.ts pushes to a real git host.
import assert from "node:assert/strict";
import { test } from "node:test";
import { type GitHub, LOGIN, TOKEN } from "../agents/github.ts";
import { eventually, loopEnds, shell, startWith, Transcript } from "../lib/agents.ts";
import {
  activate,
  activeLoop,
  checklistItem,
  committing,
  host,
  look,
  promptOf,
  runs,
  startDelivering,
  task,
} from "../lib/loop.ts";

const PUSH = /^POST .*git-receive-pack$/;
const OPEN = "POST /repos/acme/shop/pulls";
const branches = (github: GitHub) =>
  Object.keys(github.refs()).filter((ref) => !ref.startsWith("refs/pull/"));
const files = (github: GitHub, branch: string) =>
  github.git("ls-tree", "--name-only", branch).split("\n");

test("only the task's branch is pushed, and one draft links the issue and gives the summary", async (t) => {
  const meddling = [
    "git tag -am Tag v1; git branch extra; git config push.followTags true",
    "git config push.pushOption x; git config remote.origin.mirror true",
  ];
  const body = [
    committing("a.txt"),
    `Run \`${meddling.join("; ")}\`.`,
    'Call complete_task with {"summary":"Added a. @everyone"}.',
    "@stop end_turn",
  ];
  const github = await host(
    t,
    { number: 1, title: "Add a", body: body.join("\n") },
    { number: 2, body: "" },
  );
  await using pod = await startDelivering(github);
  const [unchanged, run] = (await loopEnds(pod, "Idle")).runs;

  assert.deepEqual(branches(github), ["refs/heads/agora/issue-1", "refs/heads/main"]);
  const [pull, ...others] = github.pulls();
  assert.deepEqual(
    [pull!.title, pull!.draft, pull!.base, pull!.sha, others],
    ["Add a", true, "main", run.work.commit, []],
  );
  assert.match(pull!.body, /^Closes #1\n[^]*```text\nAdded a\. @everyone\n```/);
  assert.deepEqual([run.terminal, run.pull_request.number], ["Completed", pull!.number]);
  assert.deepEqual([unchanged.terminal, unchanged.pull_request], ["Completed", null]);
  const search = `grep -rl '${TOKEN.slice(0, -1)}[9]' . ../modules 2>/dev/null || true`;
  assert.equal(await shell(pod, search), "");
});

test("a crash or a lost reply at any step still gives one pull request, and repeats no work", async (t) => {
  const steps = [
    [PUSH, "before"],
    [PUSH, "after"],
    [OPEN, "before"],
    [OPEN, "after"],
  ] as const;
  const github = await host(t);
  await using pod = await startDelivering(github);
  await loopEnds(pod, "Idle");
  for (const [index, [request, moment]] of steps.entries()) {
    const held = github.hold(request, moment);
    github.issues["acme/shop"]!.push(task(index + 1));
    await pod.admin.must("POST", "W/agent/loop");
    await held.reached;
    await pod.end(index % 2 ? "SIGKILL" : "SIGTERM");
    held.release("drop");
    await pod.restart();
    await loopEnds(pod, "Idle");
  }
  github.fail(OPEN, "after", { status: 502 });
  github.issues["acme/shop"]!.push(task(5));
  assert.equal((await look(pod, "BlockedHostUnavailable")).completed, 4);
  const report = await look(pod);

  const numbers = [1, 2, 3, 4, 5];
  assert.deepEqual(
    await runs(pod),
    numbers.map((number) => `${number} Completed`),
  );
  assert.deepEqual(
    github.pulls().map(({ head, number }) => [head, number]),
    report.runs.map((run: any) => [run.task.branch, run.pull_request.number]).reverse(),
  );
});

test("each refusal has its terminal and cause, and the commit is delivered once that is mended", async (t) => {
  const github = await host(t);
  await using pod = await startDelivering(github);
  await loopEnds(pod, "Idle");
  const othersBranch = (number: number) => {
    github.commit("theirs", "x", { branch: `agora/issue-${number}` });
    return () => github.deleteBranch(`agora/issue-${number}`);
  };
  const othersPull = (number: number) => {
    const remove = othersBranch(number);
    const pull = github.openPull(`agora/issue-${number}`);
    return () => (github.closePull(pull), remove());
  };
  const noDrafts = () => (
    (github.supportsDrafts = false),
    () => void (github.supportsDrafts = true)
  );
  const refusals: [(number: number) => () => void, string, RegExp][] = [
    [() => github.protect("agora/*"), "BlockedPushRejected", /GH006: Protected branch/],
    [() => github.rejectPushes("Commits must be signed"), "BlockedPushRejected", /must be signed/],
    [othersBranch, "BlockedPushRejected", /has other commits/],
    [othersPull, "BlockedPullRequest", /already exists for the branch: http.*\/pull\/\d+/],
    [noDrafts, "BlockedPullRequest", /Draft pull requests are not supported/],
  ];
  for (const [index, [refuse, terminal, cause]] of refusals.entries()) {
    const number = index + 1;
    const mend = refuse(number);
    github.issues["acme/shop"]!.push(task(number));
    const {
      runs: [run],
      reason,
      completed,
    } = await look(pod, terminal);
    assert.match(reason, cause);
    assert.deepEqual([run.terminal, run.pull_request, completed], [terminal, null, index]);
    assert.deepEqual((await look(pod)).set_aside, [number]);

    mend();
    const [delivered] = (await activate(pod)).runs;
    assert.deepEqual([delivered.id, delivered.terminal], [run.id, "Completed"]);
    assert.equal(github.pulls().at(-1)!.sha, run.work.commit);
  }
});

test("a token that is revoked during a task holds its work until there is another", async (t) => {
  const github = await host(t, task(1), task(2));
  const held = github.hold(PUSH, "before");
  await using pod = await startDelivering(github);
  await held.reached;
  github.revoke(TOKEN);
  held.release();
  assert.match(
    (await loopEnds(pod, "BlockedPrecondition")).reason,
    /401.*safe on the branch agora\/issue-1/,
  );
  assert.match((await look(pod, "BlockedPrecondition")).reason, /refused the token/);

  // The checkout's own token is still the revoked one, so the connection's pushes, and the next task cannot fetch.
  const connection = { url: github.url, repository: "acme/shop", token: github.classicToken() };
  await pod.admin.must("PUT", "W/agent/host-connection", connection);
  assert.match((await loopEnds(pod, "BlockedHostUnavailable")).reason, /could not fetch.*401/);
  assert.deepEqual([await runs(pod), github.pulls().length], [["1 Completed"], 1]);
});

test("the checklist says which permission the token lacks, and no task starts", async (t) => {
  const github = await host(t, task(1));
  const all = { contents: "write", issues: "read", pull_requests: "write" } as const;
  const declared = activeLoop(github, { delivery: "pullRequest", active: false });
  const token = github.fineGrainedToken({ contents: "read" });
  await using pod = await startWith({ ...declared, repository: { ...declared.repository, token } });
  const connect = (permissions: object) =>
    pod.admin.must("PUT", "W/agent/host-connection", {
      ...declared.autonomy.host_connection,
      token: github.fineGrainedToken({ ...all, ...permissions }),
    });
  await eventually("the checkout", async () => (await checklistItem(pod, "branchReady")).satisfied);
  for (const [lacking, remedy] of [
    [{ contents: "read" }, /may not push.*403.*write access to the repository's contents/],
    [{ pull_requests: "read" }, /may not open pull requests.*not accessible/],
  ] as const) {
    await connect(lacking);
    assert.match((await checklistItem(pod, "deliveryAuthorized")).remedy, remedy);
    assert.match(
      (await pod.admin.api("PUT", "W/agent/autonomy", { active: true })).body.error,
      remedy,
    );
  }
  await connect({});
  await activate(pod);
  assert.equal(github.pulls().length, 1);
});

test("a GitHub App clones, reads the assignee's queue and delivers, with tokens that it renews", async (t) => {
  const github = await host(t, task(1));
  const app = {
    id: `${github.app.id}`,
    private_key: github.app.privateKey.replaceAll("\n", "\r\n"),
  };
  const connection = { url: github.url, repository: "acme/shop", app, assignee: `@${LOGIN}` };
  const declared = activeLoop(github, { delivery: "pullRequest", host_connection: connection });
  await using pod = await startWith({
    ...declared,
    repository: { url: declared.repository.url, app },
  });
  await loopEnds(pod, "Idle");
  const tokenRequests = () => github.requests.filter(({ path }) => path.endsWith("/access_tokens"));
  assert.ok(tokenRequests().length <= 3, "a token is used for as long as it lasts");

  for (const { token } of github.requests) if (token) github.revoke(token);
  github.issues["acme/shop"]!.push(task(2));
  await look(pod);
  assert.deepEqual(
    github.pulls().map(({ author }) => author),
    [github.app.login, github.app.login],
  );

  const problem = async (change: object) =>
    (await pod.admin.must("PUT", "W/agent/host-connection", { ...connection, ...change })).problem;
  const installed = { app: undefined, token: github.installationToken() };
  assert.match(await problem({ app: { ...app, private_key: "MIIE" } }), /whole \.pem file/);
  assert.match(await problem({ app: { ...app, id: "7" } }), /check the App's id/);
  assert.match(await problem({ assignee: null }), /assignee/);
  assert.match(await problem({ ...installed, assignee: null }), /assignee/);
  assert.equal(await problem(installed), null);
});

test("members' reviews start another turn on the branch, once each", async (t) => {
  const github = await host(t, task(1));
  await using pod = await startDelivering(github);
  await loopEnds(pod, "Idle");
  const { number, head: branch } = github.pulls()[0]!;
  for (const by of ["stranger", "github-actions[bot]"]) {
    github.review(number, "CHANGES_REQUESTED", "EVIL", { by });
    github.reviewComment(number, "EVIL", { by });
    github.comment(number, "EVIL", { by });
  }
  github.review(number, "APPROVED", "Looks good");
  assert.equal((await look(pod)).runs.length, 1);

  github.commit("suggestion", "x", { branch });
  github.reviewComment(number, committing("line.txt"), { by: "colleague", path: "1.txt" });
  github.review(number, "CHANGES_REQUESTED", committing("review.txt"));
  const [run] = (await look(pod)).runs;
  assert.deepEqual(
    [run.task.occasion, run.work.files, run.pull_request.number],
    ["reviewed", 2, number],
  );
  const prompt = await promptOf(pod, run);
  assert.match(prompt, /Issue #1[^]*colleague wrote about line 1 of 1\.txt/);
  assert.doesNotMatch(prompt, /EVIL/);

  // A person adds to the branch while the agent works, and the agent amends a commit that has been pushed.
  const held = github.hold(`GET /repos/acme/shop/pulls/${number}`, "before");
  const amend =
    "Run `git commit -q --amend -m Other`.\nCall complete_task.\nRun `git reset -q --soft HEAD@{1}`.";
  github.comment(number, `${amend}\n${committing("comment.txt")}`);
  await pod.admin.must("POST", "W/agent/loop");
  await held.reached;
  github.commit("meanwhile", "x", { branch });
  held.release();
  await loopEnds(pod, "Idle");
  await look(pod, "Idle", () => pod.restart());
  assert.deepEqual(await runs(pod), Array(3).fill("1 Completed"));
  assert.deepEqual(files(github, branch), [
    "1.txt",
    "README",
    "comment.txt",
    "line.txt",
    "meanwhile",
    "review.txt",
    "suggestion",
  ]);

  github.mergePull(number);
  github.comment(1, committing("again.txt"));
  github.reopenIssue(1);
  await look(pod);
  assert.deepEqual(
    github.pulls().map(({ head }) => head),
    [branch, "agora/issue-1-2"],
  );
  assert.equal(github.git("rev-list", "--count", "main..agora/issue-1-2"), "1");
});

test("work whose issue was closed, or whose push was rejected, can still be delivered", async (t) => {
  const github = await host(t, task(1));
  const check = github.hold("GET /repos/acme/shop/issues/1", "before");
  await using pod = await startDelivering(github);
  await check.reached;
  github.closeIssue(1);
  check.release();
  assert.deepEqual([(await loopEnds(pod, "Cancelled")).completed, github.pulls()], [0, []]);

  const mend = github.rejectPushes("Commit messages must name a ticket");
  github.reopenIssue(1);
  await look(pod, "BlockedPushRejected");
  const amended = await shell(pod, "cd shop; git commit -q --amend -m T-1; git rev-parse HEAD");
  mend();
  await activate(pod);
  const { number, head: branch, sha } = github.pulls()[0]!;
  assert.equal(sha, amended);

  const push = github.hold(`GET /repos/acme/shop/pulls/${number}`, "before");
  github.comment(number, committing("both.txt", "ours"));
  await pod.admin.must("POST", "W/agent/loop");
  await push.reached;
  github.commit("both.txt", "theirs", { branch });
  push.release();
  const [rejected] = (await loopEnds(pod, "BlockedPushRejected")).runs;
  github.comment(number, committing("last.txt"));
  const [run] = (await look(pod)).runs;
  const [kept] = /agora\/leftovers\/[\w-]+/.exec(await promptOf(pod, run))!;
  assert.equal(await shell(pod, `git -C shop rev-parse ${kept}`), rejected.work.commit);
  assert.deepEqual(files(github, branch), ["1.txt", "README", "both.txt", "last.txt"]);
  assert.equal(github.git("show", `${branch}:both.txt`), "theirs");
});

test("nothing is pushed once autonomy is off", async (t) => {
  const body = `${committing("1.txt")}\nCall complete_task.\n@wait`;
  const github = await host(t, { number: 1, body });
  await using pod = await startDelivering(github);
  await new Transcript(pod).until("the completion", (event) =>
    /recorded as complete/.test(event.payload?.update?.content?.text),
  );
  await pod.admin.must("PUT", "/v1/autonomy", { enabled: false });
  await eventually("the run to end", async () => (await runs(pod)).length === 1);
  assert.deepEqual([await runs(pod), branches(github)], [["1 Cancelled"], ["refs/heads/main"]]);
  await pod.admin.must("PUT", "/v1/autonomy", { enabled: true });
  await loopEnds(pod, "Idle");
  assert.deepEqual([await runs(pod), github.pulls().length], [["1 Completed"], 1]);
});
