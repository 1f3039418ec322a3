// Writes a transcript as the lines that `src/tools/save.rs` makes a file of. None has a snapshot's limits.

import { type Grid, gridsOf } from "./grids.ts";
import type { Item } from "./lines.ts";
import { refFor, refOf } from "./refs.ts";
import { ADDRESS, type Cell, END_LINK, LINK, textOf } from "./transcript.ts";
import { type Slot, slotOf } from "./write.ts";

const LINKS = new RegExp(`${LINK}([^${ADDRESS}]*)${ADDRESS}([^${END_LINK}]*)${END_LINK}`);
const BREAK_IN_CELL = "\u2028";

/** Lines as a `Writer` gives them. */
class Output {
  readonly lines: string[] = [];
  readonly frames: Slot[] = [];

  add(line: string): void {
    this.lines.push(`-${line}`);
  }

  /** The frame's own lines will follow an empty one. */
  addFrame(frame: Element): void {
    this.add("");
    this.frames.push(slotOf(frame, this.lines.length - 1, areaRef(frame)));
  }
}

function areaRef(element: Element): number {
  return refOf(element) ?? refFor(element, false, null);
}

/** For each table a line with its ref and the rows that it claims, and then a line for each row. Tabs part the fields. */
export function asTables(items: Item[], cells: Cell[], only: Element | null): Output {
  const output = new Output();
  const grids = gridsOf(cells, only);
  const chosen = grids.filter(({ element }) => element === only);
  // A single row is more often a toolbar than data, so it counts only if there is nothing else.
  const tall = grids.filter(({ rows }) => rows.length > 1);
  for (const { element, rows } of [chosen, tall, grids].find((some) => some.length > 0) ?? []) {
    const declared = Number(element.getAttribute("aria-rowcount"));
    output.add(["table", `e${areaRef(element)}`, declared].join("\t"));
    for (const row of rows) {
      const texts = row.map((cell) => (cell ? textOf(cell, items).join(BREAK_IN_CELL) : ""));
      output.add(["row", ...texts.map((text) => text.replaceAll("\t", " "))].join("\t"));
    }
  }
  if (chosen.length > 0) return output;
  for (const item of items) if (item.role) output.addFrame(item.element);
  return output;
}

/** The page's text must stay text, and not become a link, a picture or markup. */
function escaped(text: string): string {
  const escapeWords = (words: string) => words.replace(/[\\[\]<`*|]|\b_|_\b|&(?=#?\w+;)/g, "\\$&");
  const pieces = text.split(LINKS);
  let markdown = "";
  for (let at = 0; at < pieces.length; at += 3) {
    markdown += escapeWords(pieces[at]!);
    const address = pieces[at + 2]?.replace(
      /[()|\\ ]/g,
      (sign) => `%${sign.charCodeAt(0).toString(16)}`,
    );
    if (address)
      markdown = `${markdown.replace(/!$/, "\\!")}[${escapeWords(pieces[at + 1]!)}](${address})`;
  }
  return markdown;
}

function addTable(output: Output, { rows }: Grid, items: Item[]): void {
  const columns = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const addRow = (textAt: (column: number) => string) =>
    output.add(`| ${Array.from({ length: columns }, (_, column) => textAt(column)).join(" | ")} |`);
  rows.forEach((row, index) => {
    addRow((column) => (row[column] ? textOf(row[column], items).map(escaped).join("<br>") : ""));
    if (index === 0) addRow(() => "---");
  });
}

function paragraph(item: Item, last: Item | undefined): string {
  const text = escaped(item.text.trim());
  if (item.heading) return `${"#".repeat(item.heading)} ${text}`;
  const startsListItem = item.row?.localName === "li" && item.row !== last?.row;
  const indent = "    ".repeat(Math.max(0, listDepth(item.element) - Number(startsListItem)));
  if (startsListItem && /^\d+\. /.test(text)) return indent + text;
  const plain = text
    .replace(/^(?:[#>]|[-+](?= |$)|(?=(?:--|==|~~~)))/, "\\$&")
    .replace(/^(\d+)([.)] )/, "$1\\$2");
  return indent + (startsListItem ? `- ${plain}` : plain);
}

function listDepth(element: Element): number {
  const item = element.closest("li");
  return item?.parentElement ? 1 + listDepth(item.parentElement) : 0;
}

export function asMarkdown(items: Item[], cells: Cell[]): Output {
  const output = new Output();
  const tables = new Map<number, Grid>();
  const inTable = new Uint8Array(items.length);
  for (const grid of gridsOf(cells, null)) {
    const own = grid.rows.flat().filter((cell) => cell && cell.to > cell.from) as Cell[];
    // The outer table's cell has the text of one that is inside it.
    if (inTable[own[0]!.from]) continue;
    for (const { from, to } of own) inTable.fill(1, from, to);
    tables.set(own[0]!.from, grid);
  }
  // No line of code may be able to close its own block.
  const longest = items.reduce(
    (most, { text }) => Math.max(most, /^\s*(`*)/.exec(text)![1]!.length),
    2,
  );
  const fence = "`".repeat(longest + 1);
  let isInCode = false;
  items.forEach((item, index) => {
    const table = tables.get(index);
    if (inTable[index] && !table && !item.role) return;
    const isCode: boolean =
      !table &&
      !item.role &&
      (item.isVerbatim ? !!item.element.closest("pre") : isInCode && !item.text);
    if (isInCode && !isCode) output.add(fence);
    if (!(isCode && isInCode)) output.add("");
    if (isCode && !isInCode) output.add(fence);
    isInCode = isCode;
    if (table) addTable(output, table, items);
    if (item.role) output.addFrame(item.element);
    else if (isCode) output.add(item.text.replace(new RegExp(LINKS, "g"), "$1"));
    else if (!table) output.add(paragraph(item, items[index - 1]));
  });
  if (isInCode) output.add(fence);
  return output;
}
