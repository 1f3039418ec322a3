// The unattended loop pushes to a real Gitea, with Gitea's own tokens and rules. The stand-in is only GitHub's API.
import assert from "node:assert/strict";
import { test } from "node:test";
import { GitHub } from "../agents/github.ts";
import { loopEnds, startWith } from "../lib/agents.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { activate, activeLoop, checklistItem, committing, look, task } from "../lib/loop.ts";

const OWNER = { name: "acme", password: "made-up-password-1" };

test("work reaches Gitea, large or small, and its refusals lose nothing", async () => {
  await using gitea = await startGitea();
  await gitea.register(OWNER);
  const api = (method: string, path: string, body?: object) => gitea.api(OWNER, method, path, body);
  const tokenFor = async (scope: string) =>
    (await api("POST", "/users/acme/tokens", { name: scope, scopes: [`${scope}:repository`] }))
      .sha1;
  const branches = async () =>
    (await api("GET", "/repos/acme/shop/branches")).map(({ name }: any) => name).sort();
  await api("POST", "/user/repos", { name: "shop", private: true, default_branch: "main" });
  const url = `${gitea.url}acme/shop.git`;
  const authorization = `Basic ${btoa(`${OWNER.name}:${OWNER.password}`)}`;
  using github = await GitHub.start(undefined, { git: { url, authorization } });
  // Git sends more than 1 MiB in chunks, after a request that only tries the connection.
  const large = `Run \`head -c 30000000 /dev/urandom >large\`.\n${committing("1.txt")}`;
  const issues = (github.issues["acme/shop"] = [{ number: 1, body: large }]);
  const start = (token: string) =>
    startWith({
      ...activeLoop(github, { delivery: "pullRequest" }),
      repository: { url, username: OWNER.name, token },
    });

  await using reader = await start(await tokenFor("read"));
  assert.deepEqual((await loopEnds(reader, "BlockedPrecondition")).runs, []);
  assert.match((await checklistItem(reader, "deliveryAuthorized")).remedy, /may not push/);

  await using pod = await start(await tokenFor("write"));
  const [run] = (await loopEnds(pod, "Idle")).runs;
  const { commit } = await api("GET", "/repos/acme/shop/branches/agora/issue-1");
  assert.deepEqual([commit.id, commit.author.name], [run.work.commit, "Agora"]);

  github.review(run.pull_request.number, "COMMENTED", committing("review.txt"));
  await look(pod);
  assert.equal(
    (await api("GET", "/repos/acme/shop/contents/review.txt?ref=agora/issue-1")).size,
    1,
  );

  await api("POST", "/repos/acme/shop/branch_protections", { rule_name: "agora/*" });
  issues.push(task(2));
  assert.match((await look(pod, "BlockedPushRejected")).reason, /protected branch/i);
  assert.deepEqual(await branches(), ["agora/issue-1", "main"]);
  await api("DELETE", `/repos/acme/shop/branch_protections/${encodeURIComponent("agora/*")}`);
  await activate(pod);

  const held = github.hold(/^GET .*issues\/3$/, "before");
  issues.push(task(3));
  await pod.admin.must("POST", "W/agent/loop");
  await held.reached;
  await api("DELETE", "/users/acme/tokens/write");
  held.release();
  assert.match(
    (await loopEnds(pod, "BlockedPrecondition")).reason,
    /could not push.*401.*safe on the branch/,
  );
  assert.deepEqual(await branches(), ["agora/issue-1", "agora/issue-2", "main"]);
  assert.equal(github.pulls().length, 2);
});
