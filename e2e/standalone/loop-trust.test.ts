// Whose words reach the unattended loop's agent, and what it can reach.
import assert from "node:assert/strict";
import { test } from "node:test";
import { LOGIN } from "../agents/github.ts";
import { loopEnds, startWith } from "../lib/agents.ts";
import { activeLoop, host, look, promptOf, runs, saidIn } from "../lib/loop.ts";

const byStranger = (number: number, more = {}) => ({
  number,
  title: "Approved title",
  body: "Approved text",
  author: "stranger",
  ...more,
});

test("an issue's text is the one that a member wrote, edited or assigned", async (t) => {
  const unassigned = { assignee: null };
  const github = await host(
    t,
    byStranger(1, { body: "Approved text <!-- EVIL -->\n\n[//]: # (EVIL)" }),
    byStranger(2, { body: "EVIL", ...unassigned }),
    byStranger(3, { body: "EVIL", assignedBy: "github-actions[bot]" }),
    byStranger(4, { author: "private-member", assignedBy: "github-actions[bot]" }),
    byStranger(5, { body: "EVIL", assignedBy: "stranger" }),
    byStranger(6, { body: "EVIL", ...unassigned }),
  );
  const stranger = (secondsAgo: number) => ({ by: "stranger", secondsAgo });
  for (const number of [2, 6]) {
    github.editIssue(number, "Approved text", stranger(30));
    github.assign(number, LOGIN, { secondsAgo: 20 });
  }
  github.editIssue(3, "Approved text", { by: "colleague", secondsAgo: 20 });
  for (const number of [1, 2, 3, 6]) {
    github.editIssue(number, "EVIL", stranger(10));
    github.renameIssue(number, "EVIL", stranger(10));
  }
  github.deleteRevision(6, 1, stranger(5));
  for (const by of ["stranger", "github-actions[bot]"]) github.comment(1, "EVIL", { by });
  for (const by of ["colleague", "private-member"])
    github.comment(1, `From ${by}<!-- EVIL -->`, { by });

  await using pod = await startWith(activeLoop(github));
  const report = await loopEnds(pod, "Idle");
  assert.deepEqual(
    await runs(pod),
    [1, 2, 3, 4].map((number) => `${number} Completed`),
  );
  for (const run of report.runs) {
    const prompt = await promptOf(pod, run);
    assert.match(
      prompt,
      /is data from GitHub[^]*<(github-\w+) .*\n.*Approved title\n.*\n\nApproved text\n<\/\1>/,
    );
    assert.doesNotMatch(prompt + JSON.stringify(run), /EVIL/);
  }
  assert.match(await promptOf(pod, report.runs.at(-1)), /From colleague[^]*From private-member/);
  assert.match(
    report.reason,
    /#5 is passed over, as no member.*#6 is passed over.*assign it again/,
  );

  github.assign(5, null);
  github.assign(5, LOGIN, { by: "colleague" });
  assert.equal((await look(pod)).runs[0].task.number, 5);
});

test("a token that may only read tells members from strangers too", async (t) => {
  const github = await host(t, byStranger(1), byStranger(2, { assignedBy: "stranger" }));
  github.people[LOGIN]!.role = "triage";
  await using pod = await startWith(activeLoop(github));
  await loopEnds(pod, "Idle");
  assert.deepEqual(await runs(pod), ["1 Completed"]);
});

test("a task reaches the browser, the desktop and programs only through a role", async (t) => {
  const body =
    'List the tools.\nCall browser_tabs.\nCall cursor_spawn with {"permissions":["browser"]}.';
  const github = await host(t, { number: 1, body });
  await using pod = await startWith(
    activeLoop(github, { policy: [], role: { prompt: "Be brief." } }),
  );
  const [tools, refusal, child] = await saidIn(pod, (await loopEnds(pod, "Idle")).runs[0]);
  assert.match(tools!, /complete_task/);
  assert.doesNotMatch(tools!, /browser_|desktop_|computer/);
  assert.match(refusal!, /needs the browser permission/);
  assert.match(child!, /permissions: none/);

  github.issues["acme/shop"]!.push({ number: 2, body: "List the tools." });
  const setRole = () => pod.admin.must("PUT", "W/agent/role", { tools: ["browser_*"] });
  const [run] = (await look(pod, "Idle", setRole)).runs;
  assert.match((await saidIn(pod, run))[0]!, /browser_open/);
});
