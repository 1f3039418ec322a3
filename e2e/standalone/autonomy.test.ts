// How single runs end is in e2e/loop-coverage.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LOGIN, TOKEN } from "../agents/github.ts";
import {
  eventually,
  loopAt,
  loopEnds,
  repositoryAt,
  running,
  SCRIPTED,
  sessionIn,
  shell,
  startWith,
  Transcript,
} from "../lib/agents.ts";
import { ANYTHING, host, runs } from "../lib/loop.ts";
import type { Standalone } from "../lib/standalone.ts";

const unmet = async (pod: Standalone, path: string) =>
  (await pod.admin.must("GET", path)).items
    .filter((item: any) => !item.satisfied && item.remedy)
    .map((item: any) => item.id);

test("the checklist leads from nothing to an active loop, and its settings last", async (t) => {
  const github = await host(t);
  await using pod = await startWith({
    modules: [{ ...SCRIPTED, enabled: false }],
    repository: repositoryAt(github),
  });
  const activate = () => pod.admin.api("PUT", "W/agent/autonomy", { active: true });
  const { enabled, items } = await pod.admin.must("GET", "/api/autonomy");
  assert.deepEqual(
    [enabled, items.map(({ id }: any) => id)],
    [
      false,
      ["forgeCapabilityEnabled", "hostConnectionAuthorized", "agentAvailable", "autonomyEnabled"],
    ],
  );

  const connection = { url: github.url, repository: "acme/shop", token: TOKEN };
  assert.match(
    (await pod.admin.must("PUT", "W/agent/host-connection", { ...connection, token: "stale" }))
      .problem,
    /refused the token/,
  );
  assert.match(
    (
      await pod.admin.must("PUT", "W/agent/host-connection", {
        ...connection,
        repository: "acme/gone",
      })
    ).problem,
    /404/,
  );
  await eventually("the checkout", () => existsSync(join(pod.home, "shop")));
  await shell(pod, "touch shop/draft");
  const steps: Record<string, () => Promise<unknown>> = {
    hostConnectionAuthorized: () => pod.admin.must("PUT", "W/agent/host-connection", connection),
    agentAvailable: () => pod.admin.must("PUT", "/v1/modules/scripted", { enabled: true }),
    autonomyEnabled: () => pod.admin.must("PUT", "/v1/autonomy", { enabled: true }),
    agentBound: () => pod.admin.must("PUT", "W/agent/binding", { agent: "scripted" }),
    policySet: () => pod.admin.must("PUT", "W/agent/policy", { rules: [] }),
    noUnsavedWork: () => shell(pod, "rm shop/draft"),
  };
  for (const [index, satisfy] of Object.values(steps).entries()) {
    await eventually(
      "the checklist",
      async () => (
        assert.deepEqual(await unmet(pod, "W/agent/autonomy"), Object.keys(steps).slice(index)),
        true
      ),
    );
    assert.equal((await activate()).status, 409);
    await satisfy();
  }
  assert.equal((await activate()).status, 200);
  await pod.restart();
  assert.ok((await loopEnds(pod, "Idle")).next_poll_at);
  assert.deepEqual(await pod.admin.must("GET", "W/agent/host-connection"), {
    url: github.url,
    repository: "acme/shop",
    authorized: true,
    login: LOGIN,
    problem: null,
  });
  assert.match(
    (await pod.admin.api("POST", "W/agent", { agent: "codex" })).body.error,
    /bound to scripted/,
  );
  assert.equal(running(pod, "Xvfb") + running(pod, "chromium"), 0);
});

test("the environment wins over the switch, and bad settings are refused", async () => {
  await using pod = await startWith({}, { env: { AGORA_AUTONOMY: "false", AGORA_FORGE: "false" } });
  const { enabled, pinned, items } = await pod.admin.must("PUT", "/v1/autonomy", { enabled: true });
  assert.deepEqual([enabled, pinned, items[0].satisfied], [false, true, false]);
  const cases: [string, object, RegExp][] = [
    ["binding", { agent: "nope" }, /no module "nope"/],
    ["policy", { rules: [ANYTHING[0], ANYTHING[0]] }, /must be unique/],
    ["role", { tools: ["browser_fly"] }, /no tool matches "browser_fly"/],
    ["host-connection", { repository: "../x", token: "t" }, /owner\/name/],
    ["host-connection", { repository: "a/b" }, /needs a token/],
    ["host-connection", { repository: "a/b", token: "t", assignee: "none" }, /account's login/],
    ["delivery", { delivery: "push" }, /pullRequest/],
    ["autonomy", { budget: { max_turns: 0 } }, /max_turns/],
  ];
  for (const [setting, body, cause] of cases)
    assert.match((await pod.admin.api("PUT", `W/agent/${setting}`, body)).body.error, cause);
});

test("assigned issues are done oldest first, across pages, each on its own branch and only once", async (t) => {
  const commit = (number: number) => ({
    number,
    body: `Write "x" to ${number}.txt.\nRun \`git add . && git commit -qm Work\`.`,
  });
  const others = [
    { ...commit(2), pull_request: {} },
    { ...commit(3), assignee: "someone" },
    { ...commit(4), state: "closed" },
  ];
  const github = await host(t, commit(1), ...others, commit(5), {
    number: 6,
    body: `${commit(6).body}\n@wait-for restarted`,
  });
  github.pageSize = 2;
  await using pod = await startWith(loopAt(github, SCRIPTED, { active: true, policy: ANYTHING }));
  await eventually("the third task's commit", async () => existsSync(join(pod.home, "shop/6.txt")));
  assert.match(
    (await pod.admin.api("POST", "W/agent/messages", { text: "Hello." })).body.error,
    /cancel the loop/,
  );

  await pod.end("SIGKILL");
  writeFileSync(join(pod.stateDir, "modules/scripted/restarted"), "");
  github.commit("NEWS", "second");
  github.issues["acme/shop"]!.push(commit(7));
  await pod.restart();
  const report = await loopEnds(pod, "Idle");
  assert.deepEqual(await runs(pod), [
    "1 Completed",
    "5 Completed",
    "6 Cancelled",
    "6 Completed",
    "7 Completed",
  ]);
  assert.equal(new Set(report.runs.map((run: any) => run.session)).size, 5);
  assert.equal(
    await shell(
      pod,
      "cd shop; for n in 1 5 6 7; do git ls-tree --name-only agora/issue-$n | xargs; done",
    ),
    "1.txt README\n5.txt README\n6.txt README\n7.txt NEWS README",
  );
});

test("a person's unsaved work blocks the next task, and a failed task waits for the next activation", async (t) => {
  const github = await host(t, { number: 1, body: "" });
  await using pod = await startWith(loopAt(github, SCRIPTED, { active: true, policy: ANYTHING }));
  await loopEnds(pod, "Idle");
  await shell(pod, "touch shop/draft");
  github.issues["acme/shop"]!.push({ number: 2, body: "@stop refusal" });
  await pod.admin.must("POST", "W/agent/loop");
  assert.match(
    (await loopEnds(pod, "BlockedPrecondition")).reason,
    /uncommitted changes, such as draft/,
  );
  await shell(pod, "rm shop/draft");
  for (const terminal of ["Failed", "Idle"])
    await pod.admin.must("POST", "W/agent/loop").then(() => loopEnds(pod, terminal));

  github.issues["acme/shop"]![1]!.body = "";
  await pod.admin.must("PUT", "W/agent/autonomy", { active: true });
  await loopEnds(pod, "Idle");
  assert.deepEqual(await runs(pod), ["1 Completed", "2 Failed", "2 Completed"]);
});

test("the task that failed last goes on first, and a renamed repository repeats nothing", async (t) => {
  const github = await host(
    t,
    { number: 1, body: "@stop refusal" },
    { number: 2, body: 'Write "x" to draft.\n@stop refusal' },
  );
  await using pod = await startWith(
    loopAt(github, SCRIPTED, { active: true, policy: ANYTHING, poll_every: "1s" }),
  );
  await loopEnds(pod, "Idle");
  github.issues["acme/shop"]![0]!.body = "";
  github.issues["acme/shop"]![1]!.body = "Run `rm draft`.";
  await pod.admin.must("PUT", "W/agent/autonomy", { active: true });
  await eventually("both tasks", async () => (await runs(pod)).length === 4);

  github.issues["acme/store"] = github.issues["acme/shop"]!;
  await pod.admin.must("PUT", "W/agent/host-connection", {
    url: github.url,
    repository: "acme/store",
    token: TOKEN,
  });
  github.issues["acme/store"].push({ number: 3, body: "" });
  await eventually("the new task", async () => (await runs(pod)).length >= 5);
  assert.deepEqual(await runs(pod), [
    "1 Failed",
    "2 Failed",
    "2 Completed",
    "1 Completed",
    "3 Completed",
  ]);
});

test("the host's outages and rate limits each have their terminal, and a limit is honoured", async (t) => {
  const github = await host(t);
  await using pod = await startWith(loopAt(github, SCRIPTED, { active: true, poll_every: "1s" }));
  await loopEnds(pod, "Idle");
  const reset = Math.floor(Date.now() / 1000) + 5000;
  const outages = {
    BlockedHostUnavailable: { status: 502 },
    BlockedPrecondition: { status: 401 },
    BlockedRateLimited: {
      status: 403,
      headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${reset}` },
    },
  };
  for (const [terminal, outage] of Object.entries(outages))
    await loopEnds(pod, ((github.outage = outage), terminal));

  const asked = github.apiRequests;
  await pod.restart();
  assert.deepEqual(await unmet(pod, "/v1/autonomy"), ["hostConnectionAuthorized"]);
  assert.ok(Date.parse((await loopEnds(pod, "BlockedRateLimited")).next_poll_at) >= reset * 1000);
  assert.equal(github.apiRequests, asked);
});

test("looking at the checklist does not keep trying a token that the host refused", async (t) => {
  const github = await host(t);
  github.outage = { status: 401 };
  await using pod = await startWith(loopAt(github, SCRIPTED, {}));
  await eventually("the refusal", async () =>
    /refused the token/.test((await pod.admin.must("GET", "W/agent/host-connection")).problem),
  );
  for (let look = 0; look < 10; look++)
    assert.deepEqual(await unmet(pod, "/v1/autonomy"), ["hostConnectionAuthorized"]);
  // The loop may have asked by itself as it started.
  assert.ok(github.apiRequests <= 2, `${github.apiRequests} requests`);
  github.outage = undefined;
  assert.equal((await pod.admin.must("PUT", "W/agent/autonomy", { active: true })).active, true);
});

test("Cancel and the switch each end a run at once", async (t) => {
  const github = await host(t, { number: 1, body: "Run `true`." });
  await using pod = await startWith(loopAt(github, SCRIPTED, { active: true }));
  const transcript = new Transcript(pod);
  await transcript.nth("permission_request");
  const { active, terminal, task } = await pod.admin.must("DELETE", "W/agent/loop");
  assert.deepEqual(
    [active, terminal, task, running(pod, "scripted.mjs")],
    [false, "Cancelled", null, 0],
  );

  await pod.admin.must("PUT", "W/agent/autonomy", { active: true });
  await transcript.nth("permission_request", 2);
  await pod.admin.must("PUT", "/v1/autonomy", { enabled: false });
  await eventually("the run to end", async () => (await runs(pod)).length === 2);
  assert.deepEqual(
    [await runs(pod), running(pod, "scripted.mjs")],
    [["1 Cancelled", "1 Cancelled"], 0],
  );
  await pod.admin.must("PUT", "/v1/autonomy", { enabled: true });
  await transcript.nth("permission_request", 3);
});

test("a task that needs sign-in waits for it, and then goes on by itself", async (t) => {
  const github = await host(t, { number: 1, body: "" });
  const module = {
    ...SCRIPTED,
    env: { ...SCRIPTED.env, NEEDS_SIGN_IN: "1" },
    login: { command: ["touch", "auth.json"] },
  };
  await using pod = await startWith(loopAt(github, module, { active: true }));
  await loopEnds(pod, "BlockedAwaitingInput");
  await pod.admin.must("POST", "W/agent/authenticate");
  await loopEnds(pod, "Idle");
  assert.deepEqual(await runs(pod), ["1 BlockedAwaitingInput", "1 Completed"]);
});

test("a role's prompt comes first, and its tools are enforced on calls", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  await pod.admin.must("PUT", "W/agent/role", { prompt: 'Say "I review".', tools: ["board_*"] });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  await transcript.turn("List the tools.", "Call workspace_info.", "Call complete_task.");
  assert.deepEqual(transcript.said.slice(0, 2), ["I review", "board_read board_post"]);
  assert.match(transcript.said[2]!, /role does not allow workspace_info/);
  assert.match(transcript.said[3]!, /for tasks of the unattended loop/);
});

test("the policy judges where a path really leads, and no tool runs commands behind its back", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  await shell(
    pod,
    "mkdir src secrets; ln -s ../secrets src/link; ln -s ../secrets/new src/dangling",
  );
  await pod.admin.must("PUT", "W/agent/policy", {
    rules: [{ id: "src", kind: "write", decision: "allow", scopes: ["src"] }],
  });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  for (const path of [
    "src/deep/new",
    "src/link/key",
    "src/dangling",
    "src/../secrets/key",
    "srcs/x",
  ])
    await transcript.turn(`Write "x" to ${path}.`);
  assert.deepEqual(
    transcript.of("permission_decision").map(({ rule_id }) => rule_id),
    ["src", "@no-match", "@no-match", "@no-match", "@no-match"],
  );
  assert.equal(await shell(pod, "find . -type f -path './s*'"), "./src/deep/new");

  await transcript.turn('Call desktop_exec with {"command":"id"}.');
  assert.match(transcript.said[0]!, /needs the process permission/);
  await sessionIn(pod, "ready");

  const rules = [
    { id: "link", kind: "write", decision: "deny", scopes: ["src/link"] },
    ...ANYTHING,
  ];
  await pod.admin.must("PUT", "W/agent/policy", { rules });
  await transcript.turn('Write "x" to src/link/key.');
  assert.equal(transcript.of("permission_decision").at(-1).rule_id, "link");
});

test("a role that may spawn cannot run a command by launching it", async () => {
  await using pod = await startWith({ modules: [SCRIPTED] });
  await pod.admin.must("PUT", "W/agent/role", { tools: ["cursor_*"] });
  await pod.admin.must("POST", "W/agent", { agent: "scripted" });
  const transcript = new Transcript(pod);
  await transcript.turn(
    'Call cursor_spawn with {"launch":{"adapter":"command","command":["id"]}}.',
  );
  assert.match(transcript.said[0]!, /process permission/);
});
