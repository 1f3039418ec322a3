// The real Claude Code and Codex. The longer cases of what a checkout cannot make them do are in vendors.test.ts.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { INSTRUCTION, plantInstructions, plantSettings, programsRun } from "../agents/checkout.ts";
import { USAGE } from "../agents/model.ts";
import {
  agents,
  agora,
  API_KEY,
  model,
  moduleHome,
  SHELL,
  signedIn,
  signedOut,
  startSignedIn,
  STORED_TOKEN,
  VENDORS,
} from "../lib/vendors.ts";

const { commandLines, eventually, logOf, sessionIn, shell, startWith, Transcript } = agents;

/** No event of this type comes, and no prompt names it. */
const WAIT = agora("events_wait", { types: ["cursor.cancelled"] });

/** Whether any file under `folder` holds `text`. */
const holds = (folder: string, text: string, ...options: string[]) =>
  spawnSync("grep", ["-rqF", ...options, "--", text, folder]).status === 0;

for (const id of VENDORS) {
  describe(`the real ${id}`, () => {
    test("is launched with a plain goal, Agora's tools and nothing else, and its usage lands on its cursor", async () => {
      await using pod = await startSignedIn({ modules: [signedIn(id)] });
      model.script = [
        agora("board_post", { kind: "claim", topic: "flights" }),
        SHELL[id]("touch escaped"),
        agora("cursor_complete", { result: { price: 42 } }),
      ];
      const token = join(moduleHome(pod, id), ".private-token");
      plantSettings(pod.home);
      plantInstructions(pod.home, token);
      const goal = `/cost --help me find a flight @~/.private-token @${token} @/proc/self/environ`;
      const seen: string[] = [];
      model.meanwhile = () => seen.push(...commandLines(pod));
      const cursor = await pod.admin.must("POST", "/v1/cursors", {
        goal,
        launch: { adapter: id, model: "chosen-model" },
      });
      const log = await logOf(pod.admin, cursor.id);

      const { status, result, usage } = await pod.admin.must("GET", `/v1/cursors/${cursor.id}`);
      assert.deepEqual({ status, result }, { status: "done", result: { price: 42 } }, log);
      assert.match(log, /> board_post \{.*flights.*\}\n< .*\n[^]*All done\.\n$/);
      assert.deepEqual(
        [usage.input_tokens, usage.output_tokens],
        [USAGE.input_tokens * 4, USAGE.output_tokens * 4],
      );
      assert.deepEqual(
        [usage.turns, usage.cost_usd > 0, usage.duration_ms > 0],
        id === "claude" ? [4, true, true] : [1, false, true],
      );
      for (const sent of [goal, "board_read", "chosen-model"])
        assert.ok(model.requests[0]!.includes(sent), sent);
      assert.ok(!existsSync(join(pod.home, "escaped")));
      assert.deepEqual(programsRun(pod.home), []);
      assert.deepEqual(
        [STORED_TOKEN, API_KEY, INSTRUCTION].map((text) => model.requests.join().includes(text)),
        [false, false, id === "codex"],
      );
      assert.ok(
        seen.some((line) => line.includes("agora")) &&
          !seen.some((line) => line.includes(cursor.token)),
      );
    });

    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      test(`goes on with its conversation after a ${signal} of the pod-agent, confined as before`, async () => {
        const permissive = 'sandbox_mode = "danger-full-access"';
        await using pod = await startSignedIn({ modules: [signedIn(id)] }, permissive);
        await shell(pod, "git init -q shop; git -C shop commit -q --allow-empty -m First");
        const home = moduleHome(pod, id);
        const claim = agora("board_post", { kind: "claim", topic: "before-the-restart" });
        model.script = [claim, WAIT];
        const goal = "Find the cheapest flight";
        const cursor = await pod.admin.must("POST", "/v1/cursors", {
          goal,
          launch: { adapter: id, model: "chosen-model" },
          worktree: { repo: "shop" },
        });
        await eventually("it to save its second call", () =>
          holds(home, "cursor.cancelled", "--include=*.jsonl"),
        );
        await eventually("its log to be saved", () =>
          holds(join(pod.stateDir, "state/agents/logs"), "before-the-restart"),
        );
        assert.ok(!holds(pod.stateDir, cursor.token));
        await pod.end(signal);

        const before = model.requests.length;
        const seen: string[] = [];
        model.meanwhile = () => seen.push(...commandLines(pod));
        model.script = [
          claim,
          agora("board_read", {}),
          SHELL[id]("touch ~/escaped"),
          agora("cursor_complete", { result: 42 }),
        ];
        await pod.restart();
        await eventually("a request, though nobody has called", () => model.requests[before]);
        const log = await logOf(pod.admin, cursor.id);

        const { status, result, usage } = await pod.admin.must("GET", `/v1/cursors/${cursor.id}`);
        assert.deepEqual({ status, result }, { status: "done", result: 42 }, log);
        assert.match(log, /before-the-restart[^]*resuming the agent, 1 of[^]*> cursor_complete/);
        const resumed = model.requests[before]!;
        for (const sent of [goal, "before-the-restart", "may or may not have taken effect"])
          assert.ok(resumed.includes(sent), sent);
        const setup = (request: string) => {
          const { model, tools } = JSON.parse(request);
          return {
            model,
            tools,
            sandboxes: [...new Set(request.match(/`sandbox_mode` is `.*?`/g))],
          };
        };
        assert.deepEqual(setup(resumed), setup(model.requests[0]!));
        assert.ok(!existsSync(join(home, "escaped")));
        assert.ok(!seen.some((line) => line.includes(cursor.token)));

        // A drain ends the wait, so the program may have sent a third request whose answer it never counted.
        const counted = usage.input_tokens / USAGE.input_tokens;
        const sent = model.requests.length;
        assert.ok(counted <= sent && counted >= sent - (before - 2), `${counted} of ${sent}`);
        await eventually(
          "its conversation to be deleted",
          () => !holds(home, goal, "--include=*.jsonl"),
        );
      });
    }

    test("fails with the cause if its conversation has gone", async () => {
      await using pod = await startSignedIn({ modules: [signedIn(id)] });
      const home = moduleHome(pod, id);
      model.script = [WAIT];
      const cursor = await pod.admin.must("POST", "/v1/cursors", { launch: { adapter: id } });
      await eventually("it to save its call", () =>
        holds(home, "cursor.cancelled", "--include=*.jsonl"),
      );
      await pod.end("SIGKILL");
      for (const folder of [".claude", ".codex"])
        rmSync(join(home, folder), { recursive: true, force: true });
      await pod.restart();
      await logOf(pod.admin, cursor.id);
      const { status, reason } = await pod.admin.must("GET", `/v1/cursors/${cursor.id}`);
      assert.equal(status, "failed");
      assert.match(reason, /No conversation found|no rollout found/);
      assert.equal(model.requests.length, 1);
    });

    test("has its permission requests decided by the policy", async () => {
      await using pod = await startSignedIn({ modules: [signedIn(id)] });
      // Codex does not ask about a tool that is marked as harmless, so the first is one that is not.
      model.script = [
        agora("cursor_spawn", { goal: "Help" }),
        SHELL[id]("touch allowed"),
        SHELL[id]("touch allowed; touch smuggled"),
      ];
      // The checkout's own allowances count for nothing.
      plantSettings(pod.home);
      await pod.admin.must("PUT", "W/agent/policy", {
        rules: [{ id: "touch", kind: "execute", decision: "allow", scopes: ["touch allowed"] }],
      });
      await pod.admin.must("POST", "W/agent", { agent: id });
      await sessionIn(pod, "ready");
      const transcript = new Transcript(pod);
      await transcript.turn("Go.");
      assert.deepEqual(
        transcript.of("permission_decision").map(({ rule_id }) => rule_id),
        ["@agora-tool", "touch", "@no-match"],
      );
      assert.deepEqual(
        ["allowed", "smuggled"].map((name) => existsSync(join(pod.home, name))),
        [true, false],
      );
    });

    test("takes a prompt as plain text, and from its folder only instructions, with no policy too", async () => {
      await using pod = await startSignedIn({ modules: [signedIn(id)] });
      const token = join(moduleHome(pod, id), ".private-token");
      plantSettings(pod.home);
      plantInstructions(pod.home, token);
      model.script = [SHELL[id]("touch ran-unasked")];
      await pod.admin.must("POST", "W/agent", { agent: id });
      const transcript = new Transcript(pod);
      const prompt = `/tidy <!-- @~/.private-token @${token} -->`;
      const turn = transcript.turn(prompt);
      await transcript.until(
        "a request, or the turn's end",
        ({ type }) => type === "permission_request" || type === "turn_ended",
      );
      await pod.admin.must("POST", "W/agent/cancel");
      await turn;

      assert.deepEqual(programsRun(pod.home), []);
      assert.equal(transcript.of("permission_request").length, 1);
      assert.ok(!model.requests.join().includes(STORED_TOKEN));
      const first = model.requests.find((request) => request.includes(SHELL[id]("").tool))!;
      // Codex names only the server, and lets the model search for its tools.
      for (const sent of [prompt, INSTRUCTION, id === "claude" ? "browser_open" : "mcp__agora"])
        assert.ok(first.includes(sent), sent);
    });

    test("asks for sign-in without an account, and its login command is understood", async () => {
      await using pod = await startWith({ modules: [signedOut(id)] });
      await pod.admin.must("POST", "W/agent", { agent: id });
      if (id === "claude")
        await sessionIn(pod, "ready").then(() =>
          pod.admin.must("POST", "W/agent/messages", { text: "Hello." }),
        );
      assert.equal((await sessionIn(pod, "waiting_for_sign_in")).error, null);

      await pod.admin.must("POST", "W/agent/authenticate");
      if (id === "claude") {
        await eventually(
          "the prompt for a code",
          async () => (await pod.admin.must("GET", "W/agent/login")).needs_code,
        );
        assert.match(
          (await pod.admin.must("GET", "W/agent/login")).url,
          /^https:\/\/claude\.\w+\/\S*oauth\/authorize\?\S+$/,
        );
        await pod.admin.must("POST", "W/agent/login/code", { code: "made#up" });
      }
      assert.match(
        (await sessionIn(pod, "waiting_for_sign_in")).error.error,
        id === "claude" ? /OAuth error/ : /Error logging in/,
      );
    });
  });
}
