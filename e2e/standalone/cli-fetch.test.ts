// `agora fetch`, with real git, against a workspace whose loop has done one issue.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, before, test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { GitHub } from "../agents/github.ts";
import { ENV, eventually, loopAt, SCRIPTED, shell, startWith } from "../lib/agents.ts";
import { POD_AGENT, type Standalone } from "../lib/standalone.ts";

const AGORA = resolve(dirname(POD_AGENT), "agora");
const BRANCH = "agora/issue-7";
const run = promisify(execFile);
const scratch = mkdtempSync(join(tmpdir(), "agora-fetch-"));
const downloads = join(scratch, "downloads");
let github: GitHub;
let pod: Standalone;
let tip: string;

before(async () => {
  mkdirSync(downloads);
  github = await GitHub.start();
  const body = [
    'Write "pears" to fruit.txt.',
    "Run `git add . && git commit -qm Pears`.",
    'Write "plums" to draft.txt.',
    "@stop refusal",
  ].join("\n");
  github.issues["acme/shop"] = [{ number: 7, body }];
  const policy = ["write", "execute"].map((kind) => ({ id: kind, kind, decision: "allow" }));
  pod = await startWith(loopAt(github, SCRIPTED, { active: true, policy }));
  tip = await eventually(
    "the run's work",
    async () => (await pod.admin.must("GET", "W/agent/loop")).runs[0]?.work?.commit,
  );
});

after(async () => {
  await pod.stop();
  github.close();
  rmSync(scratch, { recursive: true });
});

async function git(cwd: string, ...args: string[]): Promise<string> {
  return (await run("git", args, { cwd, env: { ...process.env, ...ENV } })).stdout.trim();
}

const emptyFolder = () => mkdtempSync(join(scratch, "clone-"));

async function clone(): Promise<string> {
  const folder = emptyFolder();
  await git(folder, "clone", "-q", github.git("rev-parse", "--absolute-git-dir"), ".");
  return folder;
}

function fetchIn(cwd: string, args: string[], env = {}) {
  const settings = { AGORA_URL: pod.url, AGORA_TOKEN: pod.token, TMPDIR: downloads };
  return run(AGORA, ["fetch", "default", ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...settings, ...env },
  });
}

const refused = (fetching: Promise<unknown>, stderr: RegExp) =>
  assert.rejects(fetching, { code: 1, stdout: "", stderr });

/** The address of a server that gives `report` as the loop's, and lets `bundle` answer any other request. */
async function standIn(t: TestContext, report: object, bundle: (reply: ServerResponse) => void) {
  const server = createServer(({ url }, reply) =>
    url?.endsWith("/agent/loop") ? reply.end(JSON.stringify(report)) : bundle(reply),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { AGORA_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test("an issue's branch and its leftovers arrive, and the working tree is left alone", async () => {
  const folder = await clone();
  writeFileSync(join(folder, "README"), "my own edit");
  mkdirSync(join(folder, "deep"));
  const { stdout, stderr } = await fetchIn(join(folder, "deep"), ["#7"]);
  assert.equal(stdout, `Created the branch ${BRANCH} at ${tip.slice(0, 12)}\n`);
  assert.match(stderr, /`agora fetch default agora\/leftovers\/issue-7`/);
  assert.equal(await git(folder, "show", `${BRANCH}:fruit.txt`), "pears");
  assert.deepEqual(JSON.parse((await fetchIn(folder, ["7", "--json"])).stdout), {
    branch: BRANCH,
    local_branch: BRANCH,
    commit: tip,
    outcome: "up_to_date",
    whole: false,
    leftovers: "agora/leftovers/issue-7",
  });
  await fetchIn(folder, ["agora/leftovers/issue-7", "--as", "draft"]);
  assert.equal(await git(folder, "show", "draft:draft.txt"), "plums");
  assert.equal(await git(folder, "status", "-sb"), "## main...origin/main\n M README");
  assert.deepEqual(readdirSync(downloads), []);
});

test("a clone without the earlier commits gets the whole history", async () => {
  const folder = emptyFolder();
  await git(folder, "init", "-q");
  assert.equal(JSON.parse((await fetchIn(folder, ["7", "--json"])).stdout).whole, true);
  assert.equal(await git(folder, "rev-list", "--count", BRANCH), "2");
});

test("an issue's number means the branch of its latest run, if that is one of the issue's", async (t) => {
  const folder = await clone();
  await shell(pod, `git -C shop branch ${BRANCH}-2 ${tip}`);
  const report = await pod.admin.must("GET", "W/agent/loop");
  const [first] = report.runs;
  for (const [named, fetched] of [
    [`${BRANCH}-2`, `${BRANCH}-2`],
    ["release", BRANCH],
  ]) {
    const runs = [{ ...first, task: { ...first.task, branch: named } }, first];
    const env = await standIn(t, { ...report, runs }, async (reply) =>
      reply.end(await (await pod.admin.fetch(reply.req.url!)).bytes()),
    );
    assert.equal(JSON.parse((await fetchIn(folder, ["7", "--json"], env)).stdout).branch, fetched);
  }
});

test("a local branch only moves forward, and not while it is checked out", async () => {
  const folder = await clone();
  await refused(fetchIn(folder, ["7", "--as", "main"]), /main is checked out.*--as NAME/);
  await git(folder, "branch", BRANCH);
  assert.match((await fetchIn(folder, ["7"])).stdout, /^Moved the branch/);

  await git(folder, "switch", "-q", BRANCH);
  await git(folder, "commit", "--allow-empty", "-m", "Mine");
  assert.match((await fetchIn(folder, ["7"])).stdout, /and later commits/);

  await git(folder, "switch", "-q", "main");
  await git(folder, "commit", "--allow-empty", "-m", "Another way");
  await git(folder, "branch", "mine");
  const refs = await git(folder, "show-ref");
  await refused(fetchIn(folder, ["7", "--as", "mine"]), /mine has diverged.*--as NAME/);
  assert.equal(await git(folder, "show-ref"), refs);
});

test("a mistake is named", async () => {
  const folder = await clone();
  await refused(fetchIn(folder, ["7"], { PATH: downloads }), /git is not installed/);
  await refused(fetchIn(emptyFolder(), ["7"]), /a clone of the repository.*not a git repository/);
  await refused(fetchIn(folder, ["8"]), /no branch "agora\/issue-8"/);
  await refused(fetchIn(folder, ["7", "--as", "a:b"]), /not a valid name/);
});

test("a download that is cut off, or that fails fsck, makes no branch", async (t) => {
  const folder = await clone();
  const bundle = await (await pod.admin.fetch(`W/repository/bundle?branch=${BRANCH}`)).bytes();
  const part = bundle.subarray(0, -40);
  const broken = await standIn(t, { runs: [] }, (reply) =>
    reply.write(part, () => reply.destroy()),
  );
  await refused(fetchIn(folder, ["7"], broken), /the download was cut short/);
  const short = await standIn(t, { runs: [] }, (reply) => reply.end(part));
  await refused(fetchIn(folder, ["7"], short), /the download is incomplete/);

  await shell(
    pod,
    String.raw`cd shop
    tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse main:README) | git mktree)
    git update-ref refs/heads/bad $(git commit-tree -p main -m Bad $tree)`,
  );
  await refused(fetchIn(folder, ["bad"]), /fails git's checks.*hasDotgit/);
  assert.equal(await git(folder, "branch"), "* main");
  assert.deepEqual(readdirSync(downloads), []);
});
