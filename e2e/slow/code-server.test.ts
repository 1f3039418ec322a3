// An agent's job in a real VS Code. The file and git say what was really done.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { startCodeServer } from "../lib/applications/code-server.ts";
import { Job } from "../lib/applications/job.ts";
import { run } from "../lib/peers.ts";
import { soon } from "../lib/poll.ts";

const BEFORE = `def greet(name):
    return "Hello " + name
`;
const AFTER = `def greet(name):
    if not name:
        raise ValueError("nobody")
    return f"Welcome, {name}"
`;

test("an agent edits a file and reads its diff", async () => {
  await using code = await startCodeServer({ "greet.py": BEFORE });
  await using pod = await loopbackWorkspace();
  const job = await Job.start(pod);

  await job.agent.visit(code.url);
  await job.fill(/textbox .*secret/, code.password);
  await job.press("Enter");
  await job.click(/button "Yes, I trust the authors/);
  await job.read(/Checkout Branch/);
  await job.click(/treeitem "greet.py/);
  await job.read(/Hello/);
  await job.fill(/textbox "(The editor|greet.py)/, AFTER);
  await job.press("ctrl+s");
  await soon(
    "the file to be saved",
    async () => (await readFile(join(code.folder, "greet.py"), "utf8")) !== BEFORE,
  );
  assert.equal(await readFile(join(code.folder, "greet.py"), "utf8"), AFTER);

  await job.click(/tab "Source Control/);
  await job.click(/treeitem "greet.py, Modified/);
  // The old line is no longer in the file, so only the diff, which a worker computes, can show it.
  const page = await job.read(/Working Tree[^]*"Hello " \+ name {2}\(on red/);
  const diff = await run("git", ["-C", code.folder, "diff", "--no-color", "--unified=0"]);
  const changed = (sign: string) =>
    [...diff.matchAll(new RegExp(`^\\${sign}( .*)`, "gm"))].map(([, line]) => line!);
  assert.deepEqual([changed("-").length, changed("+").length], [1, 3]);
  const lines = [
    ...changed("-").map((line) => `${line}  (on red)`),
    ...changed("+").map((line) => `${line}  (on green)`),
  ];
  assert.ok(page.includes(["def greet(name):", ...lines].join("\n")), page);
});
