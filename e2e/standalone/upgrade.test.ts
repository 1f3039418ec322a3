import assert from "node:assert/strict";
import { cp, mkdtemp, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { startWith, storedTranscript } from "../lib/agents.ts";
import { FIXTURES } from "../lib/fixtures.ts";
import { eventually } from "../lib/poll.ts";
import { Caller } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

for (const { version, folder } of FIXTURES) {
  test(`a state folder written by ${version} opens whole`, async (t) => {
    const [site, stateDir] = [await TestSite.start(), await mkdtemp(join(tmpdir(), "agora-"))];
    t.after(() => site.stop());
    await cp(join(folder, "state-folder"), stateDir, { recursive: true });
    // A policy that was set through the API holds only while the declared one stays as it was.
    await using pod = await startWith(
      { autonomy: { policy: [] } },
      { stateDir, args: site.browserArgs.map((flag) => `--browser-arg=${flag}`) },
    );
    const tokens = JSON.parse(await readFile(join(folder, "tokens.json"), "utf8"));
    const [lead, waiting] = [
      new Caller(pod, tokens.lead, "lead"),
      new Caller(pod, tokens.waiting, "waiting"),
    ];

    assert.deepEqual((await lead.data("cursor_get", { cursor: "done" })).result, { pears: 3 });
    assert.match(await lead.tool("board_read"), /"pears" done by[^]*three for a coin/);
    assert.match(await waiting.tool("cursor_inbox"), /ripe ones/);
    const { config, needs_you } = await lead.must("GET", "W");
    assert.deepEqual([config.width, needs_you[0].reason], [1000, "Pay"]);
    assert.equal((await lead.must("GET", "/v1/events?types=human.requested")).items.length, 1);
    assert.equal(await (await lead.fetch("W/files/notes.txt")).text(), "buy pears\n");
    assert.match(await lead.tool("browser_snapshot"), /was reloaded[^]*Cookies: session=ana/);
    assert.match((await lead.attempt("browser_click", { ref: "e1" })).body.error, /is stale/);
    await eventually("the app", async () => (await lead.tool("desktop_apps")).includes("sleep"));
    const { completed, runs } = await pod.admin.must("GET", "W/agent/loop");
    assert.deepEqual(
      [completed, runs[0].task.title, runs[0].terminal],
      [1, "Count the pears", "Completed"],
    );
    assert.deepEqual(
      (await pod.admin.must("GET", "W/agent")).history.map(({ id }: any) => id),
      [runs[0].session],
    );
    const [prompt, answer, end] = await storedTranscript(pod, runs[0].session);
    assert.match(prompt.text, /Issue #7: Count the pears/);
    assert.deepEqual([answer.payload.update.content.text, end.stop_reason], ["three", "end_turn"]);
    assert.equal((await pod.admin.must("GET", "W/agent/policy")).rules[0].id, "reading");

    await pod.admin.must("POST", "W/restore", { checkpoint: "empty" });
    assert.match(
      await lead.tool("browser_open", { url: "http://site.test/whoami" }),
      /Cookies: none/,
    );
  });
}
