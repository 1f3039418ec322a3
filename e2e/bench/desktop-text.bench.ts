// A snapshot of LibreOffice Calc through the HTTP API, beside a Python walk of the same objects with pyatspi.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { AppReader } from "../lib/app-reader.ts";
import { interleave, report, timed } from "../lib/bench.ts";
import { Standalone } from "../lib/standalone.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 15);
const CSV = Array.from({ length: 200 }, (_, row) =>
  Array.from({ length: 8 }, (_, column) => `r${row}c${column}`).join(),
).join("\n");

await using pod = await Standalone.start();
const reader = new AppReader(await pod.cursor());
await reader.caller.tool("file_write", { path: "data.csv", text: CSV });
await reader.caller.tool("file_write", {
  path: "walk.py",
  text: await readFile(join(import.meta.dirname, "../lib/pyatspi_walk.py"), "utf8"),
});
await reader.openInCalc("data.csv");
const [, lastColumn, rows] = /showing=A1:([A-Z])(\d+)/.exec(await reader.use("snapshot"))!;
const columns = String(lastColumn!.charCodeAt(0) - "A".charCodeAt(0) + 1);

/** The time of a second walk in one process, so that neither Python's start nor its first contact with the app counts. */
async function walk(): Promise<number> {
  const args = ["-c", `/usr/bin/python3 walk.py ${rows} ${columns} >walked`];
  await reader.use("exec", { command: "sh", args, stdin: "\n\n" });
  const { seconds, found } = JSON.parse(
    (await readFile(join(pod.home, "walked"), "utf8")).split("\n")[1]!,
  );
  assert.ok(found.includes("r20c7") && found.includes("Function Wizard"));
  return seconds * 1000;
}

const { ours, peer } = await interleave(ROUNDS, {
  ours: () =>
    timed(async () => assert.match(await reader.use("snapshot"), /Function Wizard[^]*r20c7/)),
  peer: walk,
});
report("Apps as text", [
  {
    name: "Snapshot of Calc",
    unit: "ms",
    ours,
    baseline: peer,
    against: "a pyatspi walk",
    atMost: 0.5,
  },
]);
