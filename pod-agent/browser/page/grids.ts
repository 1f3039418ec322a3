// Puts the cells of a transcript together into the tables of data that they belong to.

import { closest, parentOf } from "./dom.ts";
import type { Cell } from "./transcript.ts";

const MAX_COLUMNS = 16_384;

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
  const hasColumnNumbers = cells.every(({ element }) => numberOf(element, "aria-colindex"));
  return rows.map((row) => {
    const placed: Cell[] = [];
    for (const cell of row) {
      const column = hasColumnNumbers ? numberOf(cell.element, "aria-colindex")! - 1 : cell.column;
      if (column < MAX_COLUMNS) placed[column] = cell;
    }
    return Array.from(placed);
  });
}

/** A table's head and foot are drawn first and last, wherever they are written. */
function byPart([one]: Cell[], [other]: Cell[]): number {
  const rank = ({ row }: Cell) =>
    ({ thead: -1, tfoot: 1 })[row.parentElement?.localName ?? ""] ?? 0;
  return rank(one!) - rank(other!);
}

/** The tables that hold data, in reading order. One that has no header and has others in it only lays out the page. */
export function gridsOf(cells: Cell[]): Grid[] {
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
    if (outers.has(element) && !hasHeader) continue;
    const rows = rowsOf(own).filter((row) => row.some((cell) => cell && cell.to > cell.from));
    if (rows.length > 0) grids.push({ element, rows });
  }
  const start = ({ rows }: Grid) => rows[0]!.find(Boolean)!.from;
  return grids.sort((one, other) => start(one) - start(other));
}
