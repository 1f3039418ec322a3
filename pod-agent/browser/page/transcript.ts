// What a walk gathers when it reads a page for a file. Controls are then only their words, and cells keep their places.

import type { Item, Lines, Setting } from "./lines.ts";
import { shownValue } from "./roles.ts";

/** These stand around a link's words and its address until the words have been escaped. */
export const [LINK, ADDRESS, END_LINK] = ["\ufdd2", "\ufdd3", "\ufdd4"];

export interface Cell {
  element: Element;
  row: Element;
  column: number;
  /** The walk's items that are in the cell. */
  from: number;
  to: number;
}

export class Transcript {
  readonly cells: Cell[] = [];
  #keepsAddresses: boolean;

  constructor(form: "markdown" | "tables") {
    this.#keepsAddresses = form === "markdown";
  }

  addField(field: Element, lines: Lines, setting: Setting): void {
    shownValue(field)
      .split("\n")
      .forEach((line, index) => {
        if (index > 0) lines.endLine();
        lines.add(` ${line} `, setting, false);
      });
  }

  addControl(control: Element, lines: Lines, addContent: () => void): void {
    const address = control instanceof HTMLAnchorElement ? control.href : "";
    if (this.#keepsAddresses && /^(https?|mailto|tel):/.test(address))
      lines.encloseWords(LINK, ADDRESS + address + END_LINK, addContent);
    else addContent();
  }
}

export function textOf(cell: Cell, items: Item[]): string[] {
  return items
    .slice(cell.from, cell.to)
    .filter((item) => !item.role)
    .map((item) => item.text);
}
