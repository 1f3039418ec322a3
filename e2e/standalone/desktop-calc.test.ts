// A whole job across LibreOffice Calc and a real Gitea, from text alone, while a second cursor works in a GTK editor.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { AppReader } from "../lib/app-reader.ts";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { refOf } from "../lib/browser-agent.ts";
import { agentOf } from "../lib/browsing.ts";
import { run } from "../lib/peers.ts";

const ANN = { name: "ann", password: "correct-horse-9" };
const READ_SHEET =
  "import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).read('xl/worksheets/sheet1.xml').decode())";

const gitea = await startGitea();
after(() => gitea[Symbol.asyncDispose]());
const pod = await loopbackWorkspace();
after(() => pod.stop());
const clerk = new AppReader(await pod.cursor({ name: "clerk" }));

async function addSum(): Promise<void> {
  await clerk.caller.tool("file_write", {
    path: "fruit.csv",
    text: "Item,Qty\nPears,3\nApples,4\nPlums,35\n",
  });
  await clerk.openInCalc("fruit.csv");
  assert.match(await clerk.use("snapshot"), /^\| A \| B\n1 \| Item \| Qty\n2 \| Pears \| 3$/m);
  const typed = await clerk.use("type", {
    ref: clerk.ref("Sheet fruit"),
    cell: "A5",
    text: "Total\t=SUM(B2:B4)\n",
  });
  assert.match(typed, /^\+ 5 \| Total \| 42$/m);
  assert.match(await clerk.key("ctrl+shift+s"), /^Opened .*"Save"/m);
  // GTK checks the name in the background, so the dialog may close only after the reply.
  await clerk.type(/textbox "Name/, "fruit.xlsx\n");
  await clerk.use("wait", { window: "Confirm File Format" });
  await clerk.click(/button "Use Excel/);
  await clerk.use("wait", { window: "fruit.xlsx" });
}

async function upload(): Promise<void> {
  const agent = agentOf(clerk.caller);
  const page = await agent.use("steps", {
    steps: [
      {
        tool: "navigate",
        arguments: { url: `${gitea.url}user/login?redirect_to=/ann/orchard/_upload/main/` },
      },
      {
        tool: "fill",
        target: 'textbox "Username or Email Address"',
        arguments: { text: ANN.name },
      },
      {
        tool: "fill",
        target: 'textbox "Password"',
        arguments: { text: ANN.password, submit: true },
      },
    ],
  });
  await agent.use("steps", {
    steps: [
      { tool: "upload", arguments: { ref: refOf(page, /Drop files/), files: ["fruit.xlsx"] } },
      { tool: "click", target: 'button "Commit Changes"' },
      { tool: "wait", arguments: { text: "fruit.xlsx", url: "/src/" } },
    ],
  });
}

/** Adds a line to a file for as long as `isBusy`, and returns what it typed. */
async function takeNotes(isBusy: () => boolean): Promise<string> {
  const writer = new AppReader(await pod.cursor({ name: "writer" }));
  await writer.caller.tool("file_write", { path: "notes.txt", text: "" });
  await writer.launch("mousepad", "notes.txt");
  let notes = "";
  for (let count = 1; isBusy(); count++) {
    const line = `Note ${count} für später\n`;
    assert.match(await writer.type(/textbox/, line), new RegExp(`^\\+ ${line.trim()}$`, "m"));
    notes += line;
  }
  await writer.key("ctrl+s");
  return notes;
}

test("a sum is added to a CSV, saved as xlsx and uploaded, while another cursor types in another app", async () => {
  await gitea.register(ANN);
  await gitea.api(ANN, "POST", "/user/repos", {
    name: "orchard",
    auto_init: true,
    default_branch: "main",
  });
  let isBusy = true;
  const [notes] = await Promise.all([
    takeNotes(() => isBusy),
    addSum().finally(() => (isBusy = false)),
  ]);
  await upload();

  assert.equal(await readFile(join(pod.home, "notes.txt"), "utf8"), notes);
  const { content } = await gitea.api(ANN, "GET", "/repos/ann/orchard/contents/fruit.xlsx");
  const uploaded = join(pod.stateDir, "uploaded.xlsx");
  await writeFile(uploaded, content, "base64");
  assert.match(
    await run("python3", ["-c", READ_SHEET, uploaded]),
    /r="B5".*SUM\(B2:B4\)<\/f><v>42</,
  );
});

test("Calc's own completion of a cell is told, and a cell out of view is refused", async () => {
  const ref = clerk.ref("Sheet fruit");
  const typed = await clerk.use("type", { ref, cell: "A6", text: "Pea\n" });
  assert.match(typed, /does not show "Pea" as it was typed, but "Pears"[^]*^\+ 6 \| Pears$/m);
  assert.match(await clerk.refused("click", { ref, cell: "A900" }), /shows A1:\w+, and not "A900"/);
  await clerk.key("ctrl+shift+F5");
  await clerk.use("type", { text: "A900\n" });
  assert.match(
    await clerk.use("type", { ref, cell: "B900", text: "far\n" }),
    /^\+ 900 \| \| far$/m,
  );
});

test("a merged title neither hides the columns under it nor moves their cells", async () => {
  const ref = clerk.ref("Sheet fruit");
  await clerk.key("ctrl+Home");
  await clerk.key("ctrl+shift+F5");
  await clerk.use("type", { text: "D1:G1\n" });
  await clerk.click("Merge Cells");
  assert.match(
    await clerk.use("type", { ref, cell: "D3", text: "d\te\n" }),
    /^\+ 3 \| Apples \| 4 \| \| d \| e$/m,
  );
});

test("a cell that is still being edited is said to be, and an error does not read as an empty cell", async () => {
  const ref = clerk.ref("Sheet fruit");
  const editing = await clerk.use("type", { ref, cell: "A8", text: "=1/0" });
  assert.match(editing, /Cell A8 is being edited, and holds "=1\/0"/);
  assert.doesNotMatch(editing, /^- /m);
  assert.match(await clerk.refused("type", { ref, cell: "A9", text: "5\n" }), /still being edited/);
  assert.match(await clerk.key("Enter"), /^\+ 8 \| \(error or blank\)$/m);
  await clerk.use("click", { ref, cell: "B5" });
  assert.match(await clerk.key("F2"), /holds "=SUM\(B2:B4\)"/);
});
