// The `agora` command against the gateway, by its address and through a kubeconfig.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ADMIN_TOKEN, eventually, Namespace, run } from "../lib/cluster.ts";
import { example } from "../lib/manual.ts";

const KUBECONFIG_ONLY = { AGORA_URL: undefined, AGORA_TOKEN: undefined };

let ns: Namespace;
before(async () => {
  ns = await Namespace.create("cli");
  process.env.AGORA_NAMESPACE = ns.name;
  await ns.workspace("demo");
  await ns.phase("workspace/demo", "Created");
});
after(() => ns.delete());

const agora = (...args: string[]) => run("agora", args);
const json = async (...args: string[]) => JSON.parse(await agora("--json", ...args));

/** Starts the command, and collects what it prints until it is disposed of. */
function start(args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn("agora", args, { env: { ...process.env, ...env } });
  const running = {
    stdout: "",
    stderr: "",
    closed: once(child, "close"),
    [Symbol.dispose]: () => void child.kill(),
  };
  child.stdout.on("data", (chunk) => (running.stdout += chunk));
  child.stderr.on("data", (chunk) => (running.stderr += chunk));
  return running;
}

describe("reaching Agora", () => {
  test("a kubeconfig is enough, and listing wakes nothing", async () => {
    assert.equal(await run("agora", ["token"], "", KUBECONFIG_ONLY), ADMIN_TOKEN);
    const table = await run("agora", ["workspaces"], "", KUBECONFIG_ONLY);
    assert.match(
      table,
      new RegExp(`^WORKSPACE +STATUS +CURSORS +NOTE\n${ns.id("demo")} +created +0$`),
    );
    assert.deepEqual(await ns.pods("demo"), []);
  });

  test("a link made through a port-forward is served by it", async () => {
    using open = start(["open", "demo", "--control"], KUBECONFIG_ONLY);
    const link = new URL(
      await eventually("the link", () => open.stdout.endsWith("\n") && open.stdout),
    );
    assert.notEqual(link.origin, process.env.AGORA_URL);
    assert.match(link.hash, /token=agv_/);
    assert.match(await (await fetch(link)).text(), /<html/);
  });

  test("the cluster's admin token is never sent to a typed address", async () => {
    await assert.rejects(
      run("agora", ["workspaces"], "", { AGORA_TOKEN: undefined }),
      /AGORA_TOKEN is not set/,
    );
  });

  test("each mistake is named", async () => {
    await assert.rejects(
      run("agora", ["workspaces"], "", { AGORA_TOKEN: "wrong" }),
      /error: .*token/,
    );
    await assert.rejects(
      run("agora", ["workspaces", "--system-namespace", ns.name], "", KUBECONFIG_ONLY),
      /no gateway is ready/,
    );
    await assert.rejects(agora("start", "absent"), /error: .*absent/);
    await assert.rejects(agora("create", "wide", "--config", '{"widht": 1}'), /error: .*widht/);
    await assert.rejects(
      agora("token", "--cursor", "absent"),
      /could not read the Secret .*absent-token/,
    );
    await assert.rejects(agora("api", "POST", "/v1/cursors", "{"), /invalid value '\{'/);
    await assert.rejects(agora("api", "GET", "v1/me"), /must start with a slash/);
    await assert.rejects(
      agora("api", "GET", `/v1/workspaces/${ns.id("absent")}`),
      /answered 404[^]*"code":"not_found"/,
    );
    await assert.rejects(agora("cp", "a", "b"), /exactly one side/);
    await assert.rejects(agora("cp", "demo:../x", "-"), /must stay inside the home folder/);
  });

  test("bash completes its commands", async () => {
    const script = `. <(agora completions bash); COMP_WORDS=(agora sus); COMP_CWORD=1; _agora agora sus agora; echo "$COMPREPLY"`;
    assert.equal(await run("bash", ["-c", script]), "suspend");
  });
});

describe("using a workspace", () => {
  test("following events wakes nothing, and misses nothing across a suspend", async () => {
    using events = start(["events", "demo", "--follow", "--json"]);
    await eventually("it to wait", () => events.stderr.includes("waiting"));
    assert.deepEqual(await ns.pods("demo"), []);

    using starting = start(["start", "demo"]);
    assert.deepEqual(await starting.closed, [0, null], starting.stderr);
    assert.match(starting.stderr, /^\[\d+ s\] .*demo is /, "a long wait shows progress");
    assert.equal((await json("suspend", "demo")).status, "suspended");
    assert.equal((await json("resume", "demo")).status, "active");

    await eventually(
      "the second start",
      () => events.stdout.match(/workspace\.started.*\n/g)?.length === 2,
    );
    const followed = events.stdout;
    assert.ok(`${await agora("events", "demo", "--json")}\n`.startsWith(followed), followed);
    assert.match(
      await agora("events", "demo", "--types", "workspace.suspended"),
      /^\d+ \S+ workspace\.suspended$/,
    );
  });

  test("a file larger than a request body goes there and back unchanged", async () => {
    using folder = mkdtempDisposableSync(join(tmpdir(), "agora-cli-"));
    const [name, bytes] = ["añ 100%?#.bin", randomBytes(9 << 20)];
    writeFileSync(join(folder.path, name), bytes);
    await agora("cp", join(folder.path, name), "demo:inbox/");
    assert.deepEqual(
      (await json("ls", "demo:inbox")).items.map((file: any) => [file.id, file.bytes]),
      [[`inbox/${name}`, bytes.length]],
    );
    await run(
      "agora",
      ["cp", `demo:inbox/${name}`, join(folder.path, "back")],
      "",
      KUBECONFIG_ONLY,
    );
    assert.ok(readFileSync(join(folder.path, "back")).equals(bytes));
    await assert.rejects(agora("cp", "demo:inbox", "-"), /is a folder/);
  });

  test("a launched agent's log is followed as it grows, until the agent ends", async () => {
    const command = [
      "sh",
      "-c",
      "echo first; until [ -e /home/agora/go ]; do sleep .1; done; echo second",
    ];
    const body = {
      workspace: ns.id("demo"),
      name: "logger",
      goal: "Log",
      launch: { adapter: "command", command },
    };
    const { id } = JSON.parse(await agora("api", "post", "/v1/cursors", JSON.stringify(body)));
    using logs = start(["logs", id, "--follow"]);
    await eventually("the first line", () => logs.stdout.includes("first\n"));
    await run("agora", ["cp", "-", "demo:go"], "now");
    assert.deepEqual(await logs.closed, [0, null], logs.stderr);
    assert.match(logs.stdout, /first\nsecond\n/);
    const row = new RegExp(`^${id} +demo +failed +the agent ended without a result`, "m");
    await eventually("the list to show its end", async () => row.test(await agora("cursors")), {
      timeoutMs: 60_000,
    });
  });

  for (const mode of ["legacy", { pin: "2026-07-28" }] as const) {
    test(`the MCP bridge answers one call while another waits (${JSON.stringify(mode)})`, async (t) => {
      const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
      const env = { PATH: process.env.PATH!, KUBECONFIG: process.env.KUBECONFIG! };
      await client.connect(
        new StdioClientTransport({ command: "agora", args: ["mcp", ns.id("demo")], env }),
      );
      t.after(() => client.close());
      const cancel = new AbortController();
      const waiting = client.callTool(
        { name: "events_wait", arguments: { types: ["control.returned"], wait_ms: 50_000 } },
        { signal: cancel.signal },
      );
      const quick = client.callTool({
        name: "desktop_exec",
        arguments: { command: "echo", args: ["bridged"] },
      });
      assert.match(JSON.stringify(await Promise.race([waiting, quick])), /bridged/);
      cancel.abort();
      await assert.rejects(waiting);
    });
  }

  test("the MCP bridge turns bad input and refusals into errors, and carries on", async () => {
    const input = 'nonsense\n\n{"jsonrpc":"2.0","id":7,"method":"tools/list"}\n';
    const answers = (await run("agora", ["mcp"], input, { AGORA_TOKEN: "wrong" }))
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      answers.map(({ id, error }) => [id, error.code]),
      [
        [null, -32700],
        [7, -32603],
      ],
    );
    assert.match(answers[1].error.message, /token/);
  });

  test("it freezes, thaws, checkpoints, restores and forks", async () => {
    assert.equal((await json("freeze", "demo")).status, "frozen");
    assert.equal((await json("thaw", "demo")).status, "active");
    const checkpoint = await agora("checkpoint", "demo", "--label", "before lunch");
    assert.match(
      await agora("checkpoints", "demo"),
      new RegExp(`^${checkpoint} .* before lunch$`, "m"),
    );
    assert.equal(await agora("restore", "demo", checkpoint), `restored ${checkpoint}`);
    await run("agora", ["cp", "-", "demo:origin.txt"], "from demo");
    assert.equal((await json("fork", "demo", "copy")).id, ns.id("copy"));
    assert.equal(await agora("cp", "copy:origin.txt", "-"), "from demo");
  });

  test("the manual's example runs", async () => {
    assert.match(
      await run("bash", ["-ec", example("cli.md", "Example", "sh")]),
      /is suspended\nBuy milk\ndeleted .*notes$/,
    );
    await eventually(
      "the workspace to go",
      async () => (await ns.find("workspace/notes")) === undefined,
    );
  });
});

test("it builds without the dashboard, X or GStreamer", async () => {
  const { packages } = JSON.parse(
    await run("cargo", ["metadata", "--no-deps", "--format-version", "1"]),
  );
  const needs = (name: string) =>
    packages.find((it: any) => it.name === name).dependencies.map((it: any) => it.name);
  const heavy = ["agora-cli", "agora-api", "agora-network"]
    .flatMap(needs)
    .filter((name) => /^(agora-|gstreamer|x11rb)/.test(name));
  assert.deepEqual(heavy, ["agora-api", "agora-network"]);
});
