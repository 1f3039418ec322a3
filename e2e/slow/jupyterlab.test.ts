// An agent's job in a real JupyterLab. The saved notebook says what was really done.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { assertAligned, Job } from "../lib/applications/job.ts";
import { startJupyterLab } from "../lib/applications/jupyterlab.ts";
import { soon } from "../lib/poll.ts";

const CELL = `for fruit, crates in [("pears", 3), ("figs", 120), ("", 41)]:
    if crates:
        print(f"{fruit:<8}{crates:>5}{crates * 12.5:>10.2f}")`;
const OUTPUT = ["pears       3     37.50", "figs      120   1500.00", "           41    512.50"];

test("an agent runs a cell and reads its aligned output", async () => {
  await using jupyter = await startJupyterLab();
  await using pod = await loopbackWorkspace();
  const job = await Job.start(pod);

  await job.agent.visit(jupyter.url);
  // The launcher's first Python card makes a notebook.
  await job.click(/button "Python 3/);
  await job.read(/\| Idle/);
  await job.fill(/textbox .*focused/, CELL);
  await job.click(/button "Run this cell/);
  assertAligned(await job.read(/512\.50/), OUTPUT);

  await job.click(/button "Save and create checkpoint/);
  // The first save asks for a name.
  await job.fill("File name", "harvest.ipynb");
  await job.click("Rename and Save");
  const cell = await soon("the saved notebook", async () => {
    const [first] = JSON.parse(await readFile(join(jupyter.folder, "harvest.ipynb"), "utf8")).cells;
    return first.outputs.length > 0 && first;
  });
  assert.equal(cell.source.join(""), CELL);
  assert.equal(cell.outputs.flatMap(({ text }: any) => text).join(""), `${OUTPUT.join("\n")}\n`);
});
