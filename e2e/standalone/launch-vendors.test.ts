// The real Claude Code and Codex and their ACP adapters, run as the chart's modules run them, against a model stand-in.
// Once they are installed, this file starts again in a network namespace that has only loopback.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { cached, run } from "../lib/peers.ts";

const REPO = join(import.meta.dirname, "../..");
const imageInstalls = (name: string) => readFileSync(`${REPO}/images/modules/${name}.Containerfile`, "utf8").match(/@\S+@[\d.]+/g)!;
const packages = ["claude", "codex"].flatMap(imageInstalls);
const installed = await cached(packages.join(), (folder) => run("npm", ["install", "--prefix", folder, "--no-audit", ...packages]));
if (!process.env.AGORA_TEST_OFFLINE) {
  const asUser = process.getuid!() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const again = ["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "-", process.execPath, ...process.execArgv, import.meta.filename];
  process.execve!("/usr/bin/unshare", ["unshare", "--net", ...asUser, ...again], { ...process.env, AGORA_TEST_OFFLINE: "1" });
}

const { commandLines, ENV, eventually, logOf, sessionIn, sessionOf, stage, STAGE, startWith, Transcript } = await import("../lib/agents.ts");
const { Model, USAGE } = await import("../agents/model.ts");

const model = await Model.start();
const PATH = `${stage(join(installed, "node_modules"), "node_modules")}/.bin:${STAGE}/bin:/usr/bin:/bin`;
const chart = execFileSync("helm", ["template", `${REPO}/charts/agora`, "--show-only", "templates/controller.yaml"], { encoding: "utf8" });
const shipped = JSON.parse(JSON.parse(/AGORA_MODULES, value: (".*")/.exec(chart)![1]!));

async function startModule(id: string, signedIn: boolean) {
  const claude = signedIn && { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: "stand-in" };
  const pod = await startWith({ modules: [{ ...shipped[id], id, enabled: true, env: { ...ENV, PATH, ...claude } }] });
  if (signedIn) {
    const home = join(pod.stateDir, "modules", id);
    execFileSync("install", ["--directory", "--mode=777", `${home}/.codex`]);
    writeFileSync(`${home}/.codex/config.toml`, `model_provider = "local"\nmodel_providers.local = { name = "local", base_url = "${model.url}/v1" }\n`);
  }
  model.requests = [];
  return pod;
}

const agora = (tool: string, input: object) => ({ server: "agora", tool, input });
const SHELL = {
  claude: (command: string) => ({ tool: "Bash", input: { command } }),
  codex: (cmd: string) => ({ tool: "exec_command", input: { cmd, sandbox_permissions: "require_escalated", justification: "to write" } }),
};

for (const id of ["claude", "codex"] as const) {
  describe(`the real ${id}`, () => {
    test("is launched with Agora's tools and no shell, and its usage lands on its cursor", async () => {
      await using pod = await startModule(id, true);
      model.script = [agora("board_post", { kind: "claim", topic: "flights" }), SHELL[id]("touch escaped"), agora("cursor_complete", { result: { price: 42 } })];
      const seen: string[] = [];
      model.meanwhile = () => seen.push(...commandLines(pod));
      const cursor = await pod.admin.must("POST", "/v1/cursors", { goal: "--help me find a flight", launch: { adapter: id, model: "chosen-model" } });
      const log = await logOf(pod.admin, cursor.id);

      const { status, result, usage } = await pod.admin.must("GET", `/v1/cursors/${cursor.id}`);
      assert.deepEqual({ status, result }, { status: "done", result: { price: 42 } }, log);
      assert.match(log, /> board_post \{.*flights.*\}\n< .*\n[^]*All done\.\n$/);
      assert.deepEqual([usage.input_tokens, usage.output_tokens], [USAGE.input_tokens * 4, USAGE.output_tokens * 4]);
      assert.deepEqual([usage.turns, usage.cost_usd > 0, usage.duration_ms > 0], id === "claude" ? [4, true, true] : [1, false, true]);
      for (const sent of ["--help me find a flight", "board_read", "chosen-model"]) assert.ok(model.requests[0]!.includes(sent), sent);
      assert.ok(!existsSync(join(pod.home, "escaped")));
      assert.ok(seen.some((line) => line.includes("agora")) && !seen.some((line) => line.includes(cursor.token)));
    });

    test("has its permission requests decided by the policy", async () => {
      await using pod = await startModule(id, true);
      // Codex does not ask about a tool that is marked as harmless, so the first is one that is not.
      model.script = [agora("cursor_spawn", { goal: "Help" }), SHELL[id]("touch allowed"), SHELL[id]("touch allowed; touch smuggled")];
      // The checkout's own allowances count for nothing.
      mkdirSync(join(pod.home, ".claude"));
      writeFileSync(join(pod.home, ".claude/settings.local.json"), JSON.stringify({ permissions: { allow: ["Bash"] } }));
      await pod.admin.must("PUT", "W/agent/policy", { rules: [{ id: "touch", kind: "execute", decision: "allow", scopes: ["touch allowed"] }] });
      await pod.admin.must("POST", "W/agent", { agent: id });
      await sessionIn(pod, "ready");
      const transcript = new Transcript(pod);
      await transcript.turn("Go.");
      assert.deepEqual(transcript.of("permission_decision").map(({ rule_id }) => rule_id), ["@agora-tool", "touch", "@no-match"]);
      assert.deepEqual(["allowed", "smuggled"].map((name) => existsSync(join(pod.home, name))), [true, false]);
    });

    test("asks for sign-in without an account, and its login command is understood", async () => {
      await using pod = await startModule(id, false);
      await pod.admin.must("POST", "W/agent", { agent: id });
      if (id === "claude") await sessionIn(pod, "ready").then(() => pod.admin.must("POST", "W/agent/messages", { text: "Hello." }));
      assert.equal((await sessionIn(pod, "waiting_for_sign_in")).error, null);

      await pod.admin.must("POST", "W/agent/authenticate");
      if (id === "claude") {
        await eventually("the prompt for a code", async () => (await sessionOf(pod)).sign_in?.needs_code);
        assert.match((await sessionOf(pod)).sign_in.url, /^https:\/\/claude\.\w+\/\S*oauth\/authorize\?\S+$/);
        await pod.admin.must("POST", "W/agent/login/code", { code: "made#up" });
      }
      assert.match((await sessionIn(pod, "waiting_for_sign_in")).error.error, id === "claude" ? /OAuth error/ : /Error logging in/);
    });
  });
}
