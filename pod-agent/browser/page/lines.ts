// Gathers pieces of text and controls into the items that a snapshot's lines are made of.

import type { Written } from "./write.ts";

/** White space that the page keeps stands as this until its item ends, so that it is not run together. */
const KEPT_SPACE = "\u00a0";
const [STRIKE, END_STRIKE] = ["\ufdd0", "\ufdd1"];
const STRIKES_IN_A_ROW = new RegExp(`${END_STRIKE}(\\s*)${STRIKE}`, "g");
const MAX_BLANK_LINES = 10;

/** A stretch of text (without a role) or a control. */
export interface Item {
  element: Element;
  role: string | null;
  text: string;
  onScreen: boolean;
  pinned: boolean;
  row: Element | null;
  /** It goes on the same line as the item before it, as in a table's row. */
  continues: boolean;
  /** The page lays it out after the item before it with no break between, as a link in a sentence. */
  flowsOn: boolean;
  /** Its content follows as items of their own. */
  isArea: boolean;
  scrolls: boolean;
  isStruck: boolean;
  /** Its white space is part of what it says. */
  isVerbatim: boolean;
  heading: number;
  written: Written | null;
}

/** Where a piece of text or a control stands. */
export interface Setting {
  /** The nearest element that lays out lines. */
  block: Element;
  row: Element | null;
  heading: number;
  sight: { pinned: boolean };
}

export function newItem(
  element: Element,
  role: string | null,
  setting: Setting,
  onScreen: boolean,
): Item {
  const { row, heading, sight } = setting;
  return {
    element,
    role,
    text: "",
    onScreen,
    pinned: sight.pinned,
    row,
    continues: false,
    flowsOn: false,
    isArea: false,
    scrolls: false,
    isStruck: false,
    isVerbatim: false,
    heading,
    written: null,
  };
}

export function keepSpaces(text: string): string {
  return text.replaceAll(" ", KEPT_SPACE);
}

export function struck(text: string): string {
  return text.replace(/\S(?:.*\S)?/s, (words) => STRIKE + words + END_STRIKE);
}

export class Lines {
  readonly items: Item[] = [];
  /** How much text has been gathered. */
  length = 0;
  #open: Item | null = null;
  #isMidLine = false;
  #isFlowing = false;
  #wantsSpace = false;
  #blankLines = 0;
  /** A list's number, which waits for the first words of its item. */
  #marker: Item | null = null;

  /** Whether there is text that the next piece would directly follow. */
  get hasOpenText(): boolean {
    return this.#open !== null;
  }

  get isMidLine(): boolean {
    return this.#open !== null || this.#isMidLine;
  }

  add(text: string, setting: Setting, onScreen: boolean, isVerbatim = false): void {
    if (!this.#open) {
      if (text === " " || text === "") return;
      this.#flushBlankLines(setting, onScreen, isVerbatim);
      this.#open = newItem(setting.block, null, setting, false);
      this.#open.text = this.#marker ? `${this.#marker.text} ` : "";
      this.#marker = null;
    }
    if (this.#wantsSpace && !/^[.,;:!?)\]]/.test(text)) this.#open.text += " ";
    this.#wantsSpace = false;
    this.#open.text += text;
    this.#open.isVerbatim ||= isVerbatim;
    this.#open.onScreen ||= onScreen;
    this.length += text.length;
  }

  /** Puts signs around the text that `addContent` adds, if that is some words within one line. */
  enclose(before: string, after: string, addContent: () => void): void {
    const [count, start] = [this.items.length, this.#open?.text.length ?? 0];
    addContent();
    const words = this.#open?.text.slice(start).trim();
    if (!this.#open || !words || this.items.length !== count) return;
    this.#open.text = this.#open.text.slice(0, start) + before + words + after;
  }

  /** Like `enclose`, but white space at either end of the words stays, outside the signs. */
  encloseWords(before: string, after: string, addContent: () => void): void {
    const [count, start] = [this.items.length, this.#open?.text.length ?? 0];
    addContent();
    if (!this.#open || this.items.length !== count) return;
    const { text } = this.#open;
    const enclosed = text.slice(start).replace(/\S(?:.*\S)?/s, (words) => before + words + after);
    this.#open.text = text.slice(0, start) + enclosed;
  }

  space(): void {
    if (this.#open) this.#open.text += " ";
  }

  /** Ends a cell. White space at its end is dropped, so that a cell with only `&nbsp;` in it reads as empty. */
  addBorders(count: number, setting: Setting, onScreen: boolean): void {
    if (this.#open) this.#open.text = this.#open.text.trimEnd();
    this.add(" |".repeat(count), setting, onScreen);
  }

  /** Keeps the next words apart from the last, but not a comma or the like. */
  spaceWords(): void {
    this.#wantsSpace = this.#open !== null;
  }

  mark(marker: string, setting: Setting, onScreen: boolean): void {
    this.flushMarker();
    this.#marker = { ...newItem(setting.block, null, setting, onScreen), text: marker };
  }

  get hasMarker(): boolean {
    return this.#marker !== null;
  }

  flushMarker(): void {
    if (this.#marker) this.items.push(this.#marker);
    this.#marker = null;
  }

  /** Adds a control on a line of its own, unless it is in a table's row or only indentation comes before it. */
  addControl(item: Item, inRow: boolean): void {
    const indent =
      this.#open && !this.#isMidLine && /^[\u00a0\t]{2,}$|^\t$/.test(this.#open.text)
        ? this.#open
        : null;
    if (indent) this.items.push({ ...indent, text: indent.text.replaceAll(KEPT_SPACE, " ") });
    this.#endText();
    this.flushMarker();
    item.continues = indent !== null || (inRow && this.#isMidLine);
    this.#pushInFlow(item);
    this.#blankLines = 0;
    this.#isMidLine = inRow;
  }

  /** Ends the text so far. What comes next goes on the same line only in a table's row. */
  pause(inRow: boolean): void {
    this.#endText();
    this.#isMidLine &&= inRow;
  }

  endLine(): void {
    this.#endText();
    this.#isMidLine = false;
    this.#isFlowing = false;
  }

  /** A line break in preformatted text, where an empty line counts too. */
  breakLine(): void {
    const [count, wasMidLine] = [this.items.length, this.#isMidLine];
    this.endLine();
    if (this.items.length === count && !wasMidLine) this.#blankLines++;
  }

  /** Adds whole lines from an earlier reading. */
  addAgain(items: Item[]): void {
    this.#blankLines = 0;
    for (const item of items) {
      this.items.push(item);
      this.length += item.text.length;
    }
  }

  /** Empty lines are kept only between lines of preformatted text. */
  #flushBlankLines(setting: Setting, onScreen: boolean, isVerbatim: boolean): void {
    const count =
      isVerbatim && this.items.length > 0 ? Math.min(this.#blankLines, MAX_BLANK_LINES) : 0;
    for (let line = 0; line < count; line++)
      this.items.push(newItem(setting.block, null, setting, onScreen));
    this.#blankLines = 0;
  }

  #endText(): void {
    const item = this.#open;
    if (!item) return;
    this.#open = null;
    this.#wantsSpace = false;
    let text = item.text.replace(/ {2,}/g, " ").replace(/^ /, "").trimEnd();
    if (!text) return;
    if (text.includes(STRIKE)) {
      text = text.replace(STRIKES_IN_A_ROW, "$1");
      item.isStruck = text.lastIndexOf(STRIKE) === 0 && text.endsWith(END_STRIKE);
      text = text.replaceAll(STRIKE, "~~").replaceAll(END_STRIKE, "~~");
    }
    item.text = text.replaceAll(KEPT_SPACE, " ");
    item.continues = this.#isMidLine;
    this.#isMidLine = true;
    this.#pushInFlow(item);
  }

  #pushInFlow(item: Item): void {
    item.flowsOn = this.#isFlowing;
    this.#isFlowing = true;
    this.items.push(item);
  }
}
