// Puts the cells of a transcript together into the tables of data that they belong to.

import { Refusal, closest, parentOf } from "./dom.ts";
import type { Cell } from "./transcript.ts";

/** Of a table's rows times its columns, since every row is filled out to the longest. */
const MAX_CELLS = 5_000_000;

export interface Grid {
  element: Element;
  /** A column that another cell spans has no cell. */
  rows: (Cell | undefined)[][];
}

export function isTable(element: Element): boolean {
  return (
    element.matches("table, [role=table], [role=grid], [role=treegrid]") ||
    getComputedStyle(element).display.endsWith("table")
  );
}

/** A grid may draw its header and its body as two tables. Its role says that they are one. */
export function tableAround(element: Element | null): Element | null {
  const table = closest(element, isTable);
  const outer =
    table?.matches("[role=presentation], [role=none]") &&
    closest(parentOf(table), (it) => it.matches("td, th, [role$=cell]") || isTable(it));
  return outer && isTable(outer) ? outer : table;
}

/** A grid that draws only some of itself numbers its rows and columns, and may draw one row in several pieces. */
function numberOf(element: Element, attribute: string): number | null {
  const number = Number(element.getAttribute(attribute));
  return Number.isInteger(number) && number > 0 ? number : null;
}

function rowsOf(cells: Cell[]): Grid["rows"] {
  const isNumbered = cells.every(({ row }) => numberOf(row, "aria-rowindex"));
  const rows = isNumbered
    ? [...Map.groupBy(cells, ({ row }) => numberOf(row, "aria-rowindex")!)]
        .sort(([one], [other]) => one - other)
        .map(([, row]) => row)
    : [...Map.groupBy(cells, ({ row }) => row).values()].sort(byPart);
  const columnOf = (cell: Cell) => (numberOf(cell.element, "aria-colindex") ?? cell.column + 1) - 1;
  const columns = cells.reduce((most, cell) => Math.max(most, columnOf(cell) + 1), 0);
  if (rows.length * columns > MAX_CELLS)
    throw new Refusal(
      `Nothing was saved: a table here has ${rows.length} rows of ${columns} columns, which is too large.`,
    );
  return rows.map((row) => {
    const placed: Cell[] = [];
    // Each piece of a row counts its columns from the first, if it does not number them.
    for (const cell of row) placed[placed[columnOf(cell)] ? placed.length : columnOf(cell)] = cell;
    return Array.from(placed);
  });
}

/** A table's head and foot are drawn first and last, wherever they are written. */
function byPart([one]: Cell[], [other]: Cell[]): number {
  const rank = ({ row }: Cell) =>
    ({ thead: -1, tfoot: 1 })[row.parentElement?.localName ?? ""] ?? 0;
  return rank(one!) - rank(other!);
}

/** The tables that hold data, in reading order. One that has no header and has others in it only lays out the page, unless it was `chosen`. */
export function gridsOf(cells: Cell[], chosen: Element | null): Grid[] {
  const tables = new Map<Element | null, Element | null>();
  const tableOf = ({ row }: Cell) => {
    const section = parentOf(row);
    if (!tables.has(section)) tables.set(section, tableAround(section));
    return tables.get(section);
  };
  const byTable = Map.groupBy(cells, tableOf);
  const outers = new Set([...byTable.keys()].map((table) => table && tableAround(parentOf(table))));
  const grids: Grid[] = [];
  for (const [element, own] of byTable) {
    if (!element || element.matches("[role=presentation], [role=none]")) continue;
    const hasHeader = own.some((cell) => cell.element.matches("th, [role$=header]"));
    if (outers.has(element) && !hasHeader && element !== chosen) continue;
    const rows = rowsOf(own).filter((row) => row.some((cell) => cell && cell.to > cell.from));
    if (rows.length > 0) grids.push({ element, rows });
  }
  const start = ({ rows }: Grid) => rows[0]!.find(Boolean)!.from;
  return grids.sort((one, other) => start(one) - start(other));
}
