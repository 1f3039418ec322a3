// A page written to a file: whole, in its true columns, and with nothing in it that would run.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { refOf } from "../lib/browser-agent.ts";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { run } from "../lib/peers.ts";

const browsing = await Browsing.start();
after(() => browsing.stop());
const { pod, site } = browsing;
const cursor = await pod.cursor({ permissions: ["browser"] });
const agent = agentOf(cursor);

const READ_CSV =
  "import csv, json, sys; print(json.dumps(list(csv.reader(open(sys.argv[1], newline='')))))";

async function table(input: object = {}): Promise<string[][]> {
  await agent.use("snapshot", { save: "Downloads/t.csv", ...input });
  return JSON.parse(await run("python3", ["-c", READ_CSV, join(pod.home, "Downloads/t.csv")]));
}

test("cells keep their columns whatever others span", async () => {
  await agent.visit("http://site.test/table.html");
  assert.deepEqual(await table(), [
    ["Account", "Item", "Debit", "Credit"],
    ["Shop", "Rent", "500", ""],
    ["", "Refund", "", "70"],
    ["", "", "", "30"],
    ["Balance", "", "", "400"],
  ]);
});

test("a cell has what a person sees in it, in full, and no formula or secret", async () => {
  const long = "word ".repeat(1000).trim();
  await agent.visit(
    site.page(`<table><tfoot><tr><td>Sum</tfoot><thead><tr><th>A<th hidden>Hidden<th>B<th>C</thead><tbody>
      <tr onclick="1"><td>a | b, "c"<br>d<td hidden>x<td><a href="/x">${long}</a><td>Ünï<span hidden>no</span>
      <tr><td>=1+1<td>-5<td>@SUM(A1)
      <tr hidden><td>Filtered out
      <tr><td><input value="typed"><td><input type=password value="hunter2"><td><select><option>S<option selected>L</select>
      <tr><td><input type=checkbox checked><td><img alt=Yes width=9 height=9><td><button>Edit</button></table>`),
  );
  assert.deepEqual(await table(), [
    ["A", "B", "C"],
    ['a | b, "c"\nd', long, "Ünï"],
    ["'=1+1", "-5", "'@SUM(A1)"],
    ["typed", "", "L"],
    ["checked", "(image: Yes)", "Edit"],
    ["Sum", "", ""],
  ]);
});

test("a column that its table has collapsed is left out", async () => {
  await agent.visit(
    site.page(
      `<table><col><col style="visibility: collapse"><col><tr><td>a<td>b<td>c<tr><td>d<td>e<td>f</table>`,
    ),
  );
  assert.deepEqual(await table(), [
    ["a", "c"],
    ["d", "f"],
  ]);
});

test("a table far larger than any reply is saved whole", async () => {
  const rows = Array.from({ length: 3000 }, (_, n) => [`Item ${n}`, `${n}`, "ripe"]);
  await agent.visit(
    site.page(`<table>${rows.map((row) => `<tr><td>${row.join("<td>")}`).join("")}</table>`),
  );
  assert.deepEqual(await table(), rows);
});

test("of several tables none is guessed at, and a ref in one or from the refusal chooses", async () => {
  const small = (name: string) =>
    `<table><tr><th>${name}<tr><td><button>Open ${name}</button></table>`;
  const frame = site.page(small("Framed"), "other.test");
  const page = await agent.visit(
    site.page(`<table><tr><td>${small("Own")}<tr><td><iframe src="${frame}"></iframe></table>`),
  );
  const refusal = await agent.refused("snapshot", { save: "Downloads/t.csv" });
  assert.match(refusal, /there are 2 tables/);
  const framed = /\[(e\d+)\] table of 2 rows, from "Framed"/.exec(refusal)![1];
  assert.deepEqual(await table({ ref: framed }), [["Framed"], ["Open Framed"]]);
  assert.deepEqual(await table({ ref: refOf(page, "Open Own") }), [["Own"], ["Open Own"]]);
});

test("a table with another in a cell is saved by its own ref, and one that would be vast is refused", async () => {
  const page = await agent.visit(
    site.page(
      `<table><tr><td><button>a</button><td>b<tr><td>c<td><table><tr><td>d<tr><td>e</table></table>`,
    ),
  );
  assert.deepEqual(await table({ ref: refOf(page, "a") }), [
    ["a", "b"],
    ["c", "d\ne"],
  ]);
  await agent.visit(
    site.page(`<table><tr>${"<td colspan=100>a".repeat(160)}${"<tr><td>b".repeat(400)}</table>`),
  );
  assert.match(await agent.refused("snapshot", { save: "Downloads/t.csv" }), /too large/);
});

test("a grid that draws only some rows, in pieces, is put together and said to be partial", async () => {
  const piece = (row: number, column: number, text: string) =>
    `<div role=row aria-rowindex=${row}><span role=gridcell aria-colindex=${column}>${text}</span></div>`;
  await agent.visit(
    site.page(
      `<div role=grid aria-rowcount=900>${piece(2, 1, "c")}${piece(1, 1, "a")}${piece(1, 2, "b")}${piece(2, 2, "d")}</div>`,
    ),
  );
  assert.match(
    await agent.use("snapshot", { save: "Downloads/t.csv" }),
    /has 900 rows, and draws only these/,
  );
  assert.deepEqual(await table(), [
    ["a", "b"],
    ["c", "d"],
  ]);
});

test("text is saved as Markdown, in which the page's own text is no markup", async () => {
  await agent.visit(
    site.page(`<h1>Fruit</h1><p>Read the <a href="/terms">terms </a>first. ![x](y) &lt;b&gt;<p hidden>No
      <ul><li>Pears<li>Apples<ol><li>Red</ol></ul><p>1. No list</p><pre>if a:\n    b</pre><table><tr><th>A<th>B<tr><td>1|2<td>3</table>
      <label>Name <input value=Ann></label><iframe srcdoc="In a frame"></iframe>`),
  );
  await agent.use("snapshot", { save: "~/Downloads/page.md" });
  assert.deepEqual(
    (await readFile(join(pod.home, "Downloads/page.md"), "utf8")).trim().split(/\n\n+/),
    [
      "# Fruit",
      "Read the [terms](http://site.test/terms) first. !\\[x\\](y) \\<b>",
      "- Pears",
      "- Apples",
      "    1. Red",
      "1\\. No list",
      "```\nif a:\n    b\n```",
      "| A | B |\n| --- | --- |\n| 1\\|2 | 3 |",
      "Name Ann",
      "In a frame",
    ],
  );
});

test("a page or a PDF is printed to a file that file_read reads", async () => {
  await agent.visit(site.page("<h1>First</h1><p style='break-before: page'>Second"));
  await agent.use("snapshot", { save: "Downloads/page.pdf" });
  const read = () => cursor.tool("file_read", { path: "Downloads/page.pdf" });
  assert.match(await read(), /^\[PDF page 1\]\nFirst\n\[PDF page 2\]\nSecond/);
  await agent.visit("http://site.test/invoice.pdf");
  assert.match(
    await agent.use("snapshot", { save: "Downloads/page.pdf" }),
    /in place of the old file/,
  );
  assert.match(await read(), /Invoice/i);
});

test("saving keeps to the cursor's folders and its pause, and says why it wrote nothing", async () => {
  await agent.visit(site.page("Only words"));
  assert.match(await agent.refused("snapshot", { save: "Downloads/none.csv" }), /no table/);
  assert.match(
    await agent.refused("snapshot", { save: "Downloads/a.xlsx" }),
    /\.csv .*\.md .*\.pdf/,
  );
  for (const save of ["a.md", "Downloads/../.profile.md", "/tmp/a.md"])
    assert.equal((await agent.send("browser_snapshot", { save })).code, "forbidden", save);
  await pod.admin.must("POST", `/v1/cursors/${cursor.id}/pause`, {});
  assert.equal((await agent.send("browser_snapshot", { save: "Downloads/a.md" })).code, "paused");
});
