// How the turns of the real Claude Code and Codex end when a rule denies something, and when their model fails.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { GitHub } from "../agents/github.ts";
import { type Failure, FAILURES } from "../agents/model.ts";
import { MESSAGE, NEW_PRICE, OLD_PRICE, workOf } from "../agents/work.ts";
import { exampleWorkspace } from "../lib/example-workspace.ts";
import { agents, model, SHELL, signedIn, startSignedIn, VENDORS } from "../lib/vendors.ts";

const { eventually, loopAt, loopEnds, sessionIn, shell, storedTranscript, Transcript } = agents;
const ruleIds = (events: any[]) =>
  events.flatMap(({ type, rule_id }) =>
    type === "permission_decision" && rule_id !== "@agora-tool" ? [rule_id] : [],
  );

/** The code of a failed turn's error. The loop sets a task aside only for `refused`. */
const CODES: Record<string, string> = {
  noCredit: "unavailable",
  unpaid: "unavailable",
  broken: "unavailable",
  overloaded: "unavailable",
  brokenInStream: "unavailable",
  rateLimit: "limit_reached",
  rateLimitInStream: "limit_reached",
  invalid: "refused",
};

/** Claude would try a request again for minutes. Codex has no such setting, and gives up within half a minute. */
function impatient(id: (typeof VENDORS)[number], env = {}) {
  const module = signedIn(id);
  return { ...module, env: { ...module.env, CLAUDE_CODE_MAX_RETRIES: "0", ...env } };
}

for (const id of VENDORS) {
  describe(`the real ${id}`, () => {
    test("works an issue in one turn under the manual's policy, past a denied edit", async () => {
      using github = await GitHub.start();
      github.commit("src/price.txt", `${OLD_PRICE}\n`);
      github.issues["acme/shop"] = [{ number: 1, title: "Raise the price", body: "By a coin." }];
      const { policy } = exampleWorkspace().spec.autonomy;
      await using pod = await startSignedIn(loopAt(github, signedIn(id), { policy }));
      const { script, rules } = workOf(id, join(pod.home, "shop"));
      model.script = script;
      await eventually("the loop to be activated", () =>
        pod.admin.must("PUT", "W/agent/autonomy", { active: true }),
      );
      const [run] = (await eventually("the run to end", async () => {
        const { runs } = await loopEnds(pod);
        return runs.length > 0 && runs;
      })) as any[];

      const events = await storedTranscript(pod, run.session);
      assert.deepEqual([run.terminal, run.turns, ruleIds(events)], ["Completed", 1, rules]);
      assert.equal(
        await shell(pod, "cd shop; git log -1 --format=%B --name-only agora/issue-1"),
        `${MESSAGE}\n\n\nsrc/price.txt`,
      );
      assert.equal(await shell(pod, "git -C shop show agora/issue-1:src/price.txt"), NEW_PRICE);
    });

    test("goes on after a denied command, starts each in the session's folder, and is the image's version", async () => {
      await using pod = await startSignedIn({ modules: [signedIn(id)] });
      const rules = [
        { id: "no-a", kind: "execute", decision: "deny", scopes: ["touch a"] },
        { id: "touch", kind: "execute", decision: "allow", scopes: ["touch *", "cd *"] },
      ];
      await pod.admin.must("PUT", "W/agent/policy", { rules });
      await pod.admin.must("POST", "W/agent", { agent: id });
      await shell(pod, "mkdir inner");
      model.script = ["touch a", "touch c && cd inner", "touch b"].map((line) => SHELL[id](line));
      const transcript = new Transcript(pod);
      assert.equal(await transcript.turn("Go."), "end_turn");
      assert.deepEqual(ruleIds(transcript.events), ["no-a", "touch", "touch"]);
      assert.deepEqual(
        ["a", "b"].map((name) => existsSync(join(pod.home, name))),
        [false, true],
      );
      const adaptersOwn = /claude-agent-sdk-linux|codex-acp\/node_modules/;
      assert.doesNotMatch(agents.commandLines(pod).join("\n"), adaptersOwn);
    });

    test("has each failure of its model told from a failure of the task", async () => {
      await using pod = await startSignedIn({ modules: [impatient(id)] });
      await pod.admin.must("POST", "W/agent", { agent: id });
      const transcript = new Transcript(pod);
      const { expiredKey, tooLong, ...failures } = FAILURES[id];
      const outcomeOf = async (failure: Failure) => {
        model.failure = failure;
        return [await transcript.turn("Go."), transcript.of("error").at(-1)?.code];
      };
      for (const [name, failure] of Object.entries(failures))
        assert.deepEqual(await outcomeOf(failure), ["error", CODES[name]], name);
      model.failure = undefined;
      assert.equal(await transcript.turn("Go."), "end_turn");

      assert.deepEqual(await outcomeOf(tooLong), ["error", "refused"]);
      model.failure = expiredKey;
      await pod.admin.must("POST", "W/agent/messages", { text: "Go." });
      await sessionIn(pod, "waiting_for_sign_in");
    });

    test("has a model that refuses connections taken for unavailable", async () => {
      // Nothing listens on this port, since the test has a network of its own.
      const url = "http://127.0.0.1:9999";
      const module = impatient(id, { ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: url });
      await using pod = await startSignedIn({ modules: [module] });
      await pod.admin.must("POST", "W/agent", { agent: id });
      const transcript = new Transcript(pod);
      assert.equal(await transcript.turn("Go."), "error");
      assert.equal(transcript.of("error").at(-1).code, "unavailable");
    });
  });
}

test("without a policy, a person is asked only about those of Codex's commands that do more than read the folder", async () => {
  await using pod = await startSignedIn({ modules: [signedIn("codex")] });
  writeFileSync(join(pod.home, "a"), OLD_PRICE);
  await pod.admin.must("POST", "W/agent", { agent: "codex" });
  model.script = [SHELL.codex("cat a"), SHELL.codex("cat /etc/hostname"), SHELL.codex("touch b")];
  const transcript = new Transcript(pod);
  const ended = transcript.turn("Go.");
  const { request_id } = await transcript.nth("permission_request", 2);
  await eventually("the question", async () => (await sessionIn(pod, "running")).permissions[0]);
  await pod.admin.must("POST", "W/agent/permissions", { request_id, option_id: "cancel" });

  assert.equal(await ended, "cancelled");
  assert.deepEqual(ruleIds(transcript.events).slice(0, 2), ["@read", "@person"]);
  assert.ok(model.requests.join().includes(OLD_PRICE));
});

test("Codex gives up on a provider of its own that it cannot reach, which no relay sees", async () => {
  const { OPENAI_BASE_URL: _url, CODEX_API_KEY: _key, ...env } = signedIn("codex").env as any;
  const module = { ...signedIn("codex"), env };
  await using pod = await startSignedIn(
    { modules: [module] },
    `model_provider = "own"
    model_providers.own = { name = "own", base_url = "http://127.0.0.1:9999", request_max_retries = 0, stream_max_retries = 2 }`,
  );
  await pod.admin.must("POST", "W/agent", { agent: "codex" });
  const transcript = new Transcript(pod);
  assert.equal(await transcript.turn("Go."), "error");
  assert.equal(transcript.of("error").at(-1).code, "unavailable");
});
