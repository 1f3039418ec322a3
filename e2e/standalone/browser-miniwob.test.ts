// The tools on pages that were not written for them. Scripts run only to start a task and to read its score.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Browsing } from "../lib/browsing.ts";
import { Attempt, SOLVERS } from "../lib/miniwob-solvers.ts";
import { miniwobPages } from "../lib/peers.ts";

const SEEDS = Number(process.env.SEEDS ?? 5);
const AGENTS = 4;

const browsing = await Browsing.start({ folders: { tasks: await miniwobPages() } });
after(() => browsing.stop());

// Agents share the browser, each in one tab. A bystander's tab is in front, so all work in the background.
const idle = await Promise.all(
  Array.from({ length: AGENTS }, (_, index) => browsing.agent(`solver-${index}`)),
);
for (const agent of idle) await agent.use("open");
await (await browsing.agent("bystander")).use("open");

describe("a solver earns the full reward on every seed of", { concurrency: AGENTS }, () => {
  for (const [task, solve] of Object.entries(SOLVERS)) {
    test(task, async (context) => {
      const agent = idle.pop()!;
      context.after(() => idle.push(agent));
      await agent.visit(`http://site.test/tasks/miniwob/${task}.html`);
      for (let seed = 1; seed <= SEEDS; seed++) {
        await agent.value(
          `Math.seedrandom("${seed}"); core.EPISODE_MAX_TIME = 1e6; core.startEpisodeReal()`,
        );
        const attempt = new Attempt(agent, await agent.use("snapshot"));
        await solve(attempt).catch(async (cause) =>
          assert.fail(`seed ${seed}: ${cause}\n${await attempt.look()}`),
        );
        assert.equal(
          await agent.value("WOB_RAW_REWARD_GLOBAL"),
          1,
          `seed ${seed}:\n${attempt.page}`,
        );
      }
    });
  }
});
