// Keeps each cell of a table in its true column, whatever the cells around it span.

import { squeeze } from "./dom.ts";
import type { Box } from "./sight.ts";

const MAX_ROW_TEXT = 1500;
const MAX_SPAN = 100;
const CELL_ROLES = new Set(["cell", "gridcell", "columnheader", "rowheader"]);

export function isTableRow(tag: string, role: string | null, display: string): boolean {
  return display === "table-row" || role === "row" || (tag === "tr" && display !== "block");
}

export function isCell(tag: string, role: string | null, display: string): boolean {
  return (
    display === "table-cell" ||
    tag === "td" ||
    tag === "th" ||
    (role !== null && CELL_ROLES.has(role))
  );
}

/** A `<col>` can hide its cells, whose own style then says nothing of it. */
export function isInCollapsedColumn(cell: Element, box: Box | null): boolean {
  if (!box || box.right > box.left) return false;
  const columns = cell.closest("table")?.querySelectorAll(":scope > colgroup > col") ?? [];
  return [...columns].some((column) => getComputedStyle(column).visibility === "collapse");
}

/** Whether a row holds data, and so reads as one line. Others lay out whole parts of a page. */
export function readsAsOneLine(row: Element): boolean {
  if (row.querySelector("table, [role=row], iframe")) return false;
  const text = row.textContent;
  return text.length <= MAX_ROW_TEXT || squeeze(text).length <= MAX_ROW_TEXT;
}

/** Whether rows in this element can shift the cells of the rows after them. */
export function hasRowSpans(element: Element, tag: string): boolean {
  return (
    /^t(able|head|body|foot)$/.test(tag) &&
    element.querySelector(":scope > tr > [rowspan]") !== null
  );
}

/** The columns of one row. */
export class Columns {
  readonly row: Element;
  /** For each column, how many rows a cell still fills, this one included. */
  #filled: number[];
  #next = 0;
  #last = 0;

  /** `filled` is shared by the rows of one section, which must come in order. */
  constructor(row: Element, filled: number[]) {
    this.row = row;
    this.#filled = filled;
    filled.forEach((rows, column) => (filled[column] = rows - 1));
  }

  /** The column of the cell that was placed last. */
  get current(): number {
    return this.#last;
  }

  /** Places the next cell, and returns how many columns after the last one it starts. */
  place(cell: Element): number {
    while ((this.#filled[this.#next] ?? 0) > 0) this.#next++;
    const declared = (span: string) => Number(cell.getAttribute(span)) || 1;
    const { colSpan = declared("aria-colspan"), rowSpan = declared("aria-rowspan") } =
      cell as Partial<HTMLTableCellElement>;
    const [column, before] = [this.#next, this.#last];
    this.#last = column;
    this.#next += Math.min(colSpan, MAX_SPAN);
    // A span of 0 goes to the end of the section.
    for (let spanned = column; rowSpan !== 1 && spanned < this.#next; spanned++)
      this.#filled[spanned] = rowSpan || Infinity;
    return column - before;
  }
}
