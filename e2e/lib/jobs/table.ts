// A table of 500 rows is extracted from five pages, which a Next link joins. Agora's job ends with the rows in CSV
// files. Playwright MCP cannot write those, so its job ends once the model has been shown every cell, and it is not
// charged for writing them out.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { find, type Step } from "./agora-model.ts";
import { type Job, servePages } from "./job.ts";
import type { PlaywrightModel } from "./playwright-model.ts";

const PAGE_COUNT = 5;
const ROWS_A_PAGE = 100;
const HEADER = ["Order", "Customer", "Product", "Quantity", "Total"];
const CUSTOMERS = ["Ann Lindström", "Bo Chen", "Carla de la Cruz", "Devi", "Eze, Okafor and Sons"];
const PRODUCTS = ["Pears", "Red apples", "Quince jam", 'Crate, 12" deep', "Plums", "Cider", "Figs"];

const ROWS = Array.from({ length: PAGE_COUNT * ROWS_A_PAGE }, (_, index) => {
  const quantity = 1 + ((index * 7) % 23);
  return [
    `A-${1001 + index}`,
    CUSTOMERS[index % CUSTOMERS.length]!,
    PRODUCTS[index % PRODUCTS.length]!,
    String(quantity),
    (quantity * 3.45).toFixed(2),
  ];
});

function markup(page: number): string {
  const row = (tag: string, cells: string[]) =>
    `<tr>${cells.map((cell) => `<${tag}>${cell}</${tag}>`).join("")}</tr>`;
  const rows = ROWS.slice((page - 1) * ROWS_A_PAGE, page * ROWS_A_PAGE);
  const next = page < PAGE_COUNT ? `<a href="/?page=${page + 1}">Next</a>` : "";
  return `<title>Orders</title><h1>Orders</h1>
<table><thead>${row("th", HEADER)}</thead>
<tbody>${rows.map((cells) => row("td", cells)).join("\n")}</tbody></table>
<p>Page ${page} of ${PAGE_COUNT}</p>${next}`;
}

/** The rows of a CSV file in which no cell is empty or has a line break. */
function parseCsv(csv: string): string[][] {
  const unquote = (cell: string) => cell.replace(/^"(.*)"$/, "$1").replaceAll('""', '"');
  const lines = csv.trim().split(/\r?\n/);
  return lines.map((line) => line.match(/"(?:[^"]|"")*"|[^,]+/g)!.map(unquote));
}

/** The rows of data in one of Playwright MCP's snapshots. */
function rowsIn(snapshot: string): string[][] {
  const cellsOf = (row: string) => row.match(/(?<=- '?cell )"(?:[^"\\]|\\.)*"/g) ?? [];
  return snapshot
    .split(/^ *- row\b/m)
    .map((row) => cellsOf(row).map((cell): string => JSON.parse(cell)))
    .filter((cells) => cells.length > 0);
}

/** A snapshot with a `depth` would be shorter, but it joins a row's cells with spaces, so the columns are lost. */
async function readSnapshots(model: PlaywrightModel, url: string): Promise<string[][]> {
  let page = await model.readSnapshot(await model.use("navigate", { url }));
  const rows = rowsIn(page);
  while (page.includes('link "Next"')) {
    page = await model.readSnapshot(await model.follow(page, "Next"));
    rows.push(...rowsIn(page));
  }
  return rows;
}

async function readResponses(model: PlaywrightModel, url: string): Promise<string[][]> {
  await model.use("navigate", { url });
  const rows: string[][] = [];
  for (;;) {
    // A request's number is like a ref: each page has a new one, which only a listing shows.
    const requests = await model.use("network_requests", { static: true });
    const index = Number(/^(\d+)\. \[GET\]/m.exec(requests)?.[1]);
    const html = await model.use("network_request", { index, part: "response-body" });
    for (const row of html.match(/<tr><td>.*?<\/tr>/g) ?? [])
      rows.push(row.match(/(?<=<td>)[^<]*/g)!);
    const next = /<a href="([^"]+)">Next/.exec(html)?.[1];
    if (!next) return rows;
    await model.use("navigate", { url: new URL(next, url).href });
  }
}

/**
 * `source` is where Playwright MCP reads the rows. Snapshots take the fewest calls. The HTML in its network log takes
 * another call a page and far fewer bytes, but has the rows only if the server draws the table, as this one does.
 */
export async function startTableJob(source: "snapshots" | "responses"): Promise<Job> {
  const site = await servePages((request) =>
    markup(Number(/page=(\d+)/.exec(request.url!)?.[1] ?? 1)),
  );
  return {
    ...site,
    name: source === "snapshots" ? "table" : "table, with the baseline reading raw HTML",
    instructions: "Extract every row of the table of orders, from all of its pages.",

    async withAgora(model) {
      const first = await model.steps(["navigate", { url: site.url }], find("link"));
      // The first page says how many there are, so one call can save them all.
      const length = Number(/Page 1 of (\d+)/.exec(first)?.[1]);
      const files = Array.from({ length }, (_, index) => `Downloads/${source}-${index + 1}.csv`);
      const steps: Step[] = [];
      for (const file of files) {
        if (steps.length > 0) steps.push(["click", { target: 'link "Next"' }]);
        steps.push(["snapshot", { save: file }]);
      }
      await model.steps(...steps);

      const saved: string[][] = [];
      for (const file of files) {
        const [header, ...rows] = parseCsv(await readFile(join(model.home, file), "utf8"));
        assert.deepEqual(header, HEADER);
        saved.push(...rows);
      }
      assert.deepEqual(saved, ROWS);
    },

    async withPlaywright(model) {
      const read = source === "snapshots" ? readSnapshots : readResponses;
      assert.deepEqual(await read(model, site.url), ROWS);
    },
  };
}
