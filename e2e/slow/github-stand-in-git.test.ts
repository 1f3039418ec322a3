// The GitHub stand-in as a git host, with the faults that a test can give it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { GitHub, TOKEN } from "../agents/github.ts";
import { gitEnvironment } from "../agents/github/git.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { SHOP, PULLS, PROPOSAL, Client, start, assertAge } from "../lib/github-client.ts";

/** An empty checkout, with the means to run git in it. Git's failures carry its `stderr`. */
async function checkout(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "checkout-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const env = gitEnvironment({ "user.name": "Test", "user.email": "test@example.test" });
  const git = async (...args: string[]) =>
    (await promisify(execFile)("git", args, { cwd: folder, env })).stdout.trim();
  const commit = async (path: string, content: string | Buffer) => {
    writeFileSync(join(folder, path), content);
    await git("add", path);
    await git("commit", "--message", path);
    return git("rev-parse", "HEAD");
  };
  await git("init");
  return { git, commit };
}

const cloneUrl = (github: GitHub, token = TOKEN) =>
  `${github.url.replace("//", `//x-access-token:${token}@`)}/acme/shop.git`;

test("git takes a large push, and refuses one in GitHub's words", async (t) => {
  const { github, api } = await start(t);
  for (const name of ["one", "two"]) github.addSubmodule(`lib/${name}`, `../${name}.git`);
  github.commit("a", "1", { branch: "agora/work" });
  const pull = github.openPull("agora/work", { secondsAgo: 900 });
  const { git, commit } = await checkout(t);
  const reader = github.fineGrainedToken({ contents: "read" });
  await git("pull", cloneUrl(github, reader), "agora/work");
  assert.match(await git("ls-tree", "HEAD", "lib/one"), /^160000 commit/);
  assert.match(await git("show", "HEAD:.gitmodules"), /one\.git[^]*two\.git/);

  const sha = await commit("large", randomBytes(3 << 20));
  const push = (branch: string, token = TOKEN) =>
    git("push", cloneUrl(github, token), `HEAD:refs/heads/${branch}`);
  const before = github.refs();
  await assert.rejects(push("x", reader), /Write access to repository not granted[^]*403/);
  assert.deepEqual(github.requests.at(-1)!.query, { service: "git-receive-pack" });
  await assert.rejects(push("x", github.classicToken("stranger")), /denied to stranger/);
  await assert.rejects(push("x", github.installationToken({}, { repositories: [] })), /not found/);
  github.revoke(reader);
  await assert.rejects(git("fetch", cloneUrl(github, reader)), /Authentication failed/);
  const accept = github.rejectPushes("Commits must have verified signatures.");
  await assert.rejects(push("x"), /GH013[^]*signatures[^]*\(push declined due to repository rule/);
  accept();
  github.protect("ma*");
  await assert.rejects(push("main"), /GH006[^]*\(protected branch hook declined\)/);
  assert.deepEqual(github.refs(), before);

  await push("agora/work", github.installationToken());
  assert.equal(github.requests.at(-1)!.headers["transfer-encoding"], "chunked");
  const [{ number, head, updated_at }] = await api.must(PULLS);
  assert.deepEqual([number, head.sha], [pull, sha]);
  assertAge(updated_at, 0);
});

test("a request can be held, failed or dropped, before or after it takes effect", async (t) => {
  const { github, api } = await start(t);
  const create = (head: string) => {
    github.commit("a", head, { branch: head });
    return api.send(PULLS, { ...PROPOSAL, head });
  };
  const made = () => github.pulls().map(({ head }) => head);

  github.fail(`POST ${PULLS}`, "before", { status: 502 });
  assert.equal((await create("failed")).status, 502);
  github.drop(/^POST .*pulls$/, "after");
  await assert.rejects(create("dropped"), /fetch failed/);
  assert.equal(github.requests.at(-1)!.status, undefined);
  assert.deepEqual(made(), ["dropped"]);

  const before = github.hold(({ body }) => body?.head === "held", "before");
  const after = github.hold(`POST ${PULLS}`, "after");
  const reply = create("held");
  await before.reached;
  assert.deepEqual(made(), ["dropped"]);
  before.release();
  await after.reached;
  assert.deepEqual(made(), ["dropped", "held"]);
  after.release({ status: 504 });
  assert.equal((await reply).status, 504);
  assert.equal((await create("plain")).status, 201);

  const { git } = await checkout(t);
  await git("pull", cloneUrl(github), "plain");
  github.drop("POST /acme/shop.git/git-receive-pack", "after");
  await assert.rejects(git("push", cloneUrl(github), "HEAD:refs/heads/arrived"));
  assert.ok(github.refs()["refs/heads/arrived"]);
});

test("the commits can be on another server", async (t) => {
  await using gitea = await startGitea();
  const account = { name: "acme", password: "correct-horse-battery" };
  await gitea.register(account);
  await gitea.api(account, "POST", "/user/repos", { name: "shop", private: true });
  const url = `${gitea.url}acme/shop.git`;
  const login = `${account.name}:${account.password}`;
  using github = await GitHub.start("127.0.0.1", {
    git: { url, authorization: `Basic ${btoa(login)}` },
  });
  github.issues["acme/shop"] = [];
  const api = new Client(github.url);
  assert.equal((await api.must(SHOP)).clone_url, url);
  assert.equal(await api.refusal(PULLS, PROPOSAL), "422 head invalid");

  const { git, commit } = await checkout(t);
  const origin = url.replace("//", `//${login}@`);
  const push = async (text: string) => {
    const sha = await commit("a", text);
    await git("push", origin, "HEAD:refs/heads/work");
    return sha;
  };
  await git("pull", origin, "main");
  const first = await push("1");
  const { number, head } = await api.must(PULLS, PROPOSAL);
  assert.equal(head.sha, first);
  const second = await push("2");
  assert.equal((await api.must(PULLS))[0].head.sha, second);
  const squashed = github.mergePull(number);
  assert.equal(await git("ls-remote", origin, "main"), `${squashed}\trefs/heads/main`);
});
