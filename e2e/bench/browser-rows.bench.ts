// How the time of a snapshot grows with a table that has a button in every row.
import assert from "node:assert/strict";
import { interleave, report, timed } from "../lib/bench.ts";
import { Browsing } from "../lib/browsing.ts";
import { loadUnread } from "../lib/fresh-page.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 5);

await using browsing = await Browsing.start();
const agent = await browsing.agent();
const blank = browsing.site.page("Nothing yet");
await agent.visit(blank);

/** Returns a function that times the first reading of a newly loaded table. */
function firstSnapshot(count: number): () => Promise<number> {
  const row = (n: number) =>
    `<tr><td>Order ${n}</td><td>${(n * 7) % 1000}.00</td><td><button>Cancel</button></td></tr>`;
  const url = browsing.site.page(
    `<table>${Array.from({ length: count }, (_, index) => row(index + 1)).join("")}</table>`,
  );
  return async () => {
    await loadUnread((expression) => agent.use("eval", { expression }), url);
    const elapsed = await timed(() => agent.use("snapshot"));
    // The time counts only if the reading reaches the last row.
    assert.match(
      await agent.use("find", { query: `Order ${count}` }),
      new RegExp(`Order ${count} .*button "Cancel"`),
    );
    // The next round must not pay for clearing this table away.
    await agent.visit(blank);
    return elapsed;
  };
}

const times = await interleave(ROUNDS, {
  ours: firstSnapshot(50_000),
  baseline: firstSnapshot(5_000),
});
report("Long tables", [
  {
    name: "First snapshot of 50,000 rows with buttons",
    unit: "ms",
    ...times,
    against: "5,000 rows",
    atMost: 12,
  },
]);
