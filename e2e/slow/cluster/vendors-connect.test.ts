// The examples of docs/connect.md, run as written with the real Claude Code and Codex. No model is involved.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import type { Namespace } from "../../lib/cluster.ts";
import { asUser, declareExample, shell } from "../../lib/connect.ts";

/** Keeps both clients from looking for their makers' services. */
const OFFLINE_CLAUDE = `export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 ANTHROPIC_BASE_URL="$AGORA_URL/no-model"`;
const OFFLINE_CODEX = `mkdir .codex; cat >.codex/config.toml <<END
model_provider = "none"
check_for_update_on_startup = false
analytics.enabled = false
features = { apps = false, plugins = false }
model_providers.none = { name = "none", base_url = "$AGORA_URL/no-model" }
END`;

describe("the manual's way to connect", () => {
  let ns: Namespace;

  before(async () => {
    ns = await declareExample("vendors-connect");
  });
  after(() => ns.delete());

  test("works for Claude Code", async () => {
    assert.match(
      await asUser(ns, `${OFFLINE_CLAUDE}\n${shell("Claude Code")} claude mcp list`),
      /^agora: .*\(HTTP\).* Connected$/m,
    );
  });

  test("works for Claude Code without an Ingress", async () => {
    assert.match(
      await asUser(
        ns,
        `${OFFLINE_CLAUDE}\nunset AGORA_URL\n${shell("Without an Ingress")} claude mcp list`,
      ),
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
      ns,
      `${OFFLINE_CODEX}\n${shell("Codex")}${ask}`,
      requests.map((it) => `${JSON.stringify(it)}\n`).join(""),
    );
    const tools = Object.keys(JSON.parse(output.split("\n").at(-1)!).result.data[0].tools);
    assert.ok(tools.includes("browser_open") && !tools.includes("desktop_exec"), String(tools));
  });

  test("has woken nothing so far", async () => {
    assert.equal((await ns.find("workspace/research")).status.phase, "Created");
  });
});
