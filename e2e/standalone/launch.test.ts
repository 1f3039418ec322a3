import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { GitHub, TOKEN } from "../agents/github.ts";
import {
  commandLines,
  eventually,
  logOf,
  repositoryAt,
  running,
  shell,
  startWith,
} from "../lib/agents.ts";
import type { Standalone } from "../lib/standalone.ts";

const sh = (script: string) => ({ adapter: "command", command: ["sh", "-c", script] });
const COMPLETE = `curl -sf -o /dev/null -H "Authorization: Bearer $AGORA_TOKEN" -d '{"result":7}' $AGORA_URL/v1/workspaces/$AGORA_WORKSPACE/tools/cursor_complete`;

const modules = [
  {
    id: "plain",
    enabled: true,
    env: { FLAVOUR: "mint" },
    launch: { command: ["sh", "-c", "echo $FLAVOUR $HOME $AGORA_MODEL"] },
  },
  {
    id: "proxied",
    enabled: true,
    env: { HTTPS_PROXY: "http://mine.test:3128" },
    launch: { command: ["sh", "-c", "echo $HTTPS_PROXY"] },
  },
  { id: "off", launch: { command: ["true"] } },
  { id: "hollow", enabled: true, launch: { command: ["no-such-agent"] } },
  {
    id: "keyless",
    enabled: true,
    problem: "the Secret keys does not exist",
    launch: { command: ["true"] },
  },
];

describe("launched agents", () => {
  let github: GitHub;
  let pod: Standalone;
  const launch = (fields: object) => pod.admin.must("POST", "/v1/cursors", fields);
  const read = (id: string) => pod.admin.must("GET", `/v1/cursors/${id}`);

  before(async () => {
    github = await GitHub.start();
    pod = await startWith({ modules, repository: repositoryAt(github) });
    await eventually("the checkout", () => existsSync(join(pod.home, "shop/README")));
  });
  after(() => pod.stop().finally(() => github.close()));

  test("a command finds its workspace in its environment, and its token reaches no log", async () => {
    const { id, token } = await launch({
      goal: "count; $(sheep)",
      launch: sh(`echo "$AGORA_CURSOR $AGORA_GOAL $AGORA_TOKEN"; ${COMPLETE}`),
    });
    assert.equal(await logOf(pod.admin, id), `${id} count; $(sheep) [hidden]\n`);
    const { status, result, usage } = await read(id);
    assert.deepEqual({ status, result }, { status: "done", result: 7 });
    assert.ok(usage.duration_ms > 0 && !pod.log.includes(token));
  });

  test("a command has the CDP address only if its cursor has that permission", async () => {
    const printed = async (permissions?: string[]) =>
      logOf(pod.admin, (await launch({ permissions, launch: sh(`echo "$AGORA_CDP_URL"`) })).id);
    assert.equal(await printed(), "\n");
    assert.match(
      await printed(["cdp"]),
      /^ws:\/\/127\.0\.0\.1:\d+\/v1\/workspaces\/default\/cdp\?token=\[hidden\]\n$/,
    );
  });

  test("a module runs with its own variables and home", async () => {
    const { id } = await launch({ launch: { adapter: "plain", model: "small" } });
    assert.equal(await logOf(pod.admin, id), `mint ${pod.stateDir}/modules/plain small\n`);
  });

  test("a module's own proxy does not take it round the workspace's", async () => {
    const { id } = await launch({ launch: { adapter: "proxied" } });
    assert.match(await logOf(pod.admin, id), /^http:\/\/127\.0\.0\.1:\d+\n$/);
  });

  test("an exit without a result fails the cursor with the end of its bounded log", async () => {
    const { id } = await launch({ launch: sh("seq 400000; echo the end >&2; exit 4") });
    await logOf(pod.admin, id);
    const [log, { status, reason }] = [await logOf(pod.admin, id), await read(id)];
    assert.match(log, /^\[\d+ bytes of this log were dropped\]\n[^]*\n400000\nthe end\n$/);
    assert.ok(log.length < 600_000);
    assert.equal(status, "failed");
    assert.match(reason, /exit code 4[^]*400000\nthe end$/);
  });

  test("a command that succeeds without a result is told why that is a failure", async () => {
    const { id } = await launch({ launch: sh("true") });
    const { status, reason } = await pod.admin.must("POST", `/v1/cursors/${id}/wait`, {});
    assert.equal(status, "failed");
    assert.match(reason, /exit code 0.*never said that its work was done.*cursor_complete/);
  });

  test("a log can be followed while the agent runs, and cancelling its parent ends its whole tree", async () => {
    const parent = await pod.cursor();
    const { id, token } = await parent.data("cursor_spawn", {
      launch: sh("trap '' TERM; (setsid sleep 6001 &); printf up; sleep 6001"),
    });
    const reader = (await parent.fetch(`/v1/cursors/${id}/logs?follow=1`)).body!.getReader();
    assert.equal(Buffer.from((await reader.read()).value!).toString(), "up");
    assert.equal((await read(id)).status, "running");
    assert.equal(running(pod, token), 0);

    await pod.admin.must("POST", `/v1/cursors/${parent.id}/cancel`);
    assert.ok((await reader.read()).done);
    assert.equal(running(pod, "sleep 6001"), 0, commandLines(pod).join("\n"));
    assert.equal((await read(id)).status, "cancelled");
  });

  test("each worktree has its own branch and ports, and only one with nothing unsaved is removed", async () => {
    const work = {
      tidy: "touch a; git add a; git -c user.name=a -c user.email=a@b commit -qm a",
      untracked: "touch b",
      ignored: "echo '*' >.gitignore",
      adrift:
        "git switch -q --detach; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty",
    };
    const report =
      'echo "$PWD $(git branch --show-current) $PORT $AGORA_PORT_BASE $AGORA_PORTS"; until [ -e ~/go ]; do sleep 0.1; done';
    const children = await Promise.all(
      Object.entries(work).map(([branch, script]) =>
        launch({ worktree: { branch }, launch: sh(`${report}; ${script}`) }),
      ),
    );
    await shell(pod, "touch go");
    const reports = await Promise.all(
      children.map(async ({ id }) => (await logOf(pod.admin, id)).trim().split(" ")),
    );

    assert.deepEqual(
      reports.map(([path, branch]) => [branch, existsSync(path!)]),
      [
        ["tidy", false],
        ["untracked", true],
        ["ignored", true],
        ["adrift", true],
      ],
    );
    for (const [, , port, base, range] of reports)
      assert.deepEqual([base, range], [port, `${port}-${Number(port) + 9}`]);
    assert.equal(new Set(reports.map(([, , port]) => port)).size, 4);
    assert.equal(await shell(pod, "git -C shop ls-tree --name-only tidy"), "README\na");
  });

  test("a cursor that brings its own agent is told its worktree", async () => {
    const child = await pod.cursor({ name: "solo", worktree: { repo: "shop", base: "main" } });
    const [, path] = /worktree: (\S+) on branch agora\/solo-\w+, with ports \d+-\d+/.exec(
      await child.tool("cursor_status"),
    )!;
    assert.ok(existsSync(join(path!, "README")));
    await child.tool("cursor_complete", { result: null });
    await eventually("the worktree to go", () => !existsSync(path!));
  });

  test("the repository's credential is nowhere in the workspace, and its hooks never run", async () => {
    await shell(
      pod,
      "cd shop; printf '#!/bin/sh\\ntouch ~/hooked' >.git/hooks/post-checkout; chmod +x .git/hooks/*; git config core.fsmonitor 'touch ~/hooked'",
    );
    await logOf(pod.admin, (await launch({ worktree: {}, launch: sh("true") })).id);
    assert.ok(!existsSync(join(pod.home, "hooked")));
    assert.ok(
      readFileSync(join(pod.home, "shop/.git/config"), "utf8").includes(repositoryAt(github).url),
    );
    assert.throws(() => execFileSync("grep", ["-rq", TOKEN, pod.stateDir]), { status: 1 });
    await shell(pod, "git -C shop config --unset core.fsmonitor");
  });

  test("bad input names its cause, and leaves no cursor, folder or branch", async () => {
    await shell(pod, "mkdir -p empty shop/inner worktrees");
    const [powerless, full] = [
      await pod.cursor({ permissions: ["spawn"] }),
      await pod.cursor({ budget: { max_cursors: 0 } }),
    ];
    const traces = async () => [
      (await pod.admin.must("GET", "/v1/cursors")).items.length,
      readdirSync(join(pod.home, "worktrees")),
      readdirSync(join(pod.home, "shop/.git/refs/heads")),
    ];
    const before = await traces();
    const worktree = { branch: "fresh" };
    const cases: [object, RegExp, typeof full?][] = [
      [{ launch: { adapter: "nope" } }, /no module "nope"; enabled here: plain/],
      [{ launch: { adapter: "off" }, worktree }, /off is not enabled; enable it/],
      [{ launch: { adapter: "claude" } }, /claude is not enabled/],
      [{ launch: { adapter: "hollow" } }, /no executable no-such-agent/],
      [{ launch: { adapter: "keyless" } }, /the Secret keys does not exist/],
      [{ launch: { adapter: "plain", command: ["id"] } }, /for the command adapter/],
      [{ launch: { adapter: "command" } }, /needs launch.command/],
      [
        { launch: { adapter: "command", command: ["no-such-program"] }, worktree },
        /could not start no-such-program: No such file/,
      ],
      [{ launch: sh("true") }, /process permission/, powerless],
      [{ launch: sh("true"), worktree }, /max_cursors/, full],
      [{ worktree: { repo: "missing" } }, /no repository at "missing"/],
      [{ worktree: { repo: "../state" } }, /outside/],
      [{ worktree: { repo: "empty" } }, /not a git repository/],
      [{ worktree: { repo: "shop/inner" } }, /not a git repository/],
      [{ worktree: { branch: "main" } }, /branch main is in use/],
      [{ worktree: { branch: "--force" } }, /not start with a hyphen/],
      [{ worktree: { branch: "a..b" } }, /not a valid branch name/],
      [{ worktree: { branch: "main/under" } }, /could not make a worktree/],
      [{ worktree: { base: "nowhere" } }, /base nowhere is not a commit/],
    ];
    for (const [fields, cause, caller = pod.admin] of cases) {
      const { status, body } = await caller.api("POST", "/v1/cursors", fields);
      assert.ok(status >= 400 && status < 500, `${status} for ${JSON.stringify(fields)}`);
      assert.match(body.error, cause);
    }
    assert.deepEqual(await traces(), before);
  });

  test("after a suspend, a shutdown or a crash, no dead agent is shown as running", async () => {
    const stops = [
      () => pod.admin.must("POST", "W/suspend"),
      () => pod.restart("SIGTERM"),
      () => pod.restart("SIGKILL"),
    ];
    for (const stop of stops) {
      const { id } = await launch({ launch: sh("echo working; sleep 6002") });
      await eventually(
        "its log to be saved",
        () => readFileSync(join(pod.stateDir, `state/agents/logs/${id}.log`), "utf8") !== "",
      );
      await stop();
      const { status, reason } = await read(id);
      assert.equal(status, "failed");
      assert.match(reason, /the workspace (was suspended|restarted)/);
      assert.equal(await logOf(pod.admin, id), "working\n");
      assert.equal(running(pod, "sleep 6002"), 0);
    }
  });

  test("a refused credential is the workspace's problem, and no folder is left", async () => {
    await using locked = await startWith({
      repository: { ...repositoryAt(github), token: "expired" },
    });
    assert.match(
      (await locked.admin.api("POST", "/v1/cursors", { worktree: {} })).body.error,
      /could not clone .*shop.git: its server answered 401/,
    );
    assert.match((await locked.admin.must("GET", "W")).problem, /401/);
    assert.deepEqual(
      readdirSync(locked.home).filter((name) => /shop|cloning/.test(name)),
      [],
    );
  });
});

test("a running agent keeps the workspace awake, and no longer", async () => {
  await using pod = await startWith(
    {},
    { args: ["--idle-after", "200ms", "--suspend-after", "200ms"] },
  );
  const { id } = await pod.admin.must("POST", "/v1/cursors", {
    launch: sh(`${COMPLETE}; sleep 2; echo survived`),
  });
  assert.equal(await logOf(pod.admin, id), "survived\n");
  await eventually(
    "a suspend",
    async () => (await pod.admin.must("GET", "W")).status === "suspended",
  );
});
