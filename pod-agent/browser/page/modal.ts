// A modal dialog leaves the rest of the page readable, but not usable.

import { closest, elementAt, isWithin } from "./dom.ts";
import type { Item } from "./lines.ts";
import { boxOf } from "./sight.ts";

export class Modal {
  readonly dialog: Element;
  /** The browser bars the rest of the page. Otherwise the page has only laid a backdrop over it. */
  #isNative: boolean;

  private constructor(dialog: Element) {
    this.dialog = dialog;
    this.#isNative = dialog.matches("dialog:modal");
  }

  /** The dialog in front, if it is modal. */
  static among(items: Item[]): Modal | null {
    const dialogs = items
      .filter(({ role }) => role === "dialog" || role === "alertdialog")
      .map(({ element }) => element);
    const modals = dialogs.filter(
      (dialog) => dialog.matches("dialog:modal") || hasBackdrop(dialog),
    );
    const dialog = modals.findLast(isInFront) ?? modals.at(-1);
    return dialog ? new Modal(dialog) : null;
  }

  /** A page may draw a dialog's menus outside of it, so what a pointer can still reach is not barred. */
  bars({ element, onScreen }: Item): boolean {
    if (isWithin(element, this.dialog) || isWithin(this.dialog, element)) return false;
    if (this.#isNative) return true;
    return onScreen
      ? !isInFront(element)
      : !closest(element, (outer) => outer.matches("[role=listbox], [role=menu]"));
  }
}

function isInFront(element: Element): boolean {
  const { left, top, right, bottom } = boxOf(element);
  return isWithin(elementAt((left + right) / 2, (top + bottom) / 2), element);
}

function hasBackdrop(dialog: Element): boolean {
  const fillsScreen = (element: Element) => {
    const { left, top, right, bottom } = boxOf(element);
    const isWhole =
      left <= 0 &&
      top <= 0 &&
      right >= document.documentElement.clientWidth &&
      bottom >= innerHeight - 20;
    return isWhole && getComputedStyle(element).position === "fixed";
  };
  return (
    dialog.getAttribute("aria-modal") === "true" &&
    closest(elementAt(2, innerHeight / 2), fillsScreen) !== null
  );
}
