// The examples of docs/connect.md, run as written with the real clients. No model is involved.
import assert from "node:assert/strict";
import { mkdtempDisposableSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { GATEWAY_URL, Namespace, run } from "../lib/cluster.ts";
import { example } from "../lib/manual.ts";

const CACHE = process.env.AGORA_CACHE ?? join(homedir(), ".cache/agora");
const shell = (heading: string) => example("connect.md", heading, "sh");

/** Keeps both clients from looking for their makers' services. */
const OFFLINE_CLAUDE = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  ANTHROPIC_BASE_URL: `${GATEWAY_URL}/no-model`,
};
const OFFLINE_CODEX = `mkdir .codex; cat >.codex/config.toml <<END
model_provider = "none"
check_for_update_on_startup = false
analytics.enabled = false
features = { apps = false, plugins = false }
model_providers.none = { name = "none", base_url = "$AGORA_URL/no-model" }
END`;

describe("the manual's way to connect", () => {
  let ns: Namespace;

  /** Runs a script as a new user with the cursor's token, on the node's network, which has no route out. */
  async function asUser(script: string, input = ""): Promise<string> {
    using home = mkdtempDisposableSync(join(tmpdir(), "agora-connect-"));
    const env = {
      ...OFFLINE_CLAUDE,
      HOME: home.path,
      PATH: `${CACHE}/clients/node_modules/.bin:${process.env.PATH}`,
      PYTHONPATH: `${CACHE}/clients/python`,
      KUBECONFIG: process.env.KUBECONFIG,
      AGORA_URL: GATEWAY_URL,
      AGORA_NAMESPACE: ns.name,
      AGORA_WORKSPACE: ns.id("research"),
    };
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const whole = `cd\n${shell("From your own machine")}${script}`;
    return await run(
      "e2e/cluster/in",
      ["setpriv", `--reuid=${process.getuid!()}`, "env", "-i", ...variables, "bash", "-ec", whole],
      input,
    );
  }

  before(async () => {
    ns = await Namespace.create("connect");
    await ns.apply(example("connect.md", "Declare a workspace and a cursor", "yaml"));
    await ns.kubectl("apply", "--filename", "e2e/example/site.yaml");
    await ns.token("assistant");
  });
  after(() => ns.delete());

  test("works for Claude Code", async () => {
    assert.match(
      await asUser(`${shell("Claude Code")} claude mcp list`),
      /^agora: .*\(HTTP\).* Connected$/m,
    );
  });

  test("works for Claude Code without an Ingress", async () => {
    assert.match(
      await asUser(`unset AGORA_URL\n${shell("Without an Ingress")} claude mcp list`),
      /^agora: agora mcp .* Connected$/m,
    );
  });

  test("works for Codex, which gets only the tools that the cursor may use", async () => {
    const requests = [
      { id: 1, method: "initialize", params: { clientInfo: { name: "test", version: "1" } } },
      { method: "initialized" },
      { id: 2, method: "mcpServerStatus/list", params: {} },
    ];
    const ask = `coproc codex app-server; cat >&"\${COPROC[1]}"; grep --max-count 1 '^{"id":2' <&"\${COPROC[0]}"`;
    const output = await asUser(
      `${OFFLINE_CODEX}\n${shell("Codex")}${ask}`,
      requests.map((it) => `${JSON.stringify(it)}\n`).join(""),
    );
    const tools = Object.keys(JSON.parse(output.split("\n").at(-1)!).result.data[0].tools);
    assert.ok(tools.includes("browser_open") && !tools.includes("desktop_exec"), String(tools));
  });

  test("has woken nothing so far", async () => {
    assert.equal((await ns.find("workspace/research")).status.phase, "Created");
  });

  test("works for curl", async () => {
    assert.match(JSON.parse(await asUser(shell("Without MCP"))).text, /Find the cheapest flight/);
  });

  test("works for a Python agent", async () => {
    await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
    assert.match(
      await asUser("python3 - http://shop/", example("connect.md", "Python", "python")),
      /button "Sign in"/,
    );
    const cursor = await ns.until("cursor/assistant", "hold a result", (status) => status.result);
    assert.deepEqual(cursor.status.result, { read: "http://shop/" });
  });
});
