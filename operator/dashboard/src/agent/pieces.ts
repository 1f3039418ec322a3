// Cuts a growing Markdown text into pieces that mean the same apart, so that only the last is ever read again.

/** A piece is not ended before this length, so that most answers are read as one. */
const SHORTEST = 4000;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const LIST_ITEM = /^([-+*]|\d+[.)])\s/;

export class Pieces {
  readonly #ended: string[] = [];
  #text = "";
  /** Where the last piece begins. */
  #start = 0;
  /** Where the first line begins that has not been looked at. */
  #line = 0;
  /** The marks that opened the block of code that the text is in. */
  #fence: string | undefined;
  #followsBreak = false;

  /** Whether `text` can be the same text, grown. */
  isContinuedBy(text: string): boolean {
    return text.startsWith(this.#text);
  }

  of(text: string): string[] {
    let end = text.indexOf("\n", this.#text.length);
    this.#text = text;
    while (end !== -1) {
      this.#read(text.slice(this.#line, end));
      this.#line = end + 1;
      end = text.indexOf("\n", this.#line);
    }
    return [...this.#ended, text.slice(this.#start)];
  }

  #read(line: string): void {
    const marks = FENCE.exec(line)?.[1];
    if (this.#fence) {
      if (marks?.startsWith(this.#fence) && line.trim() === marks) {
        this.#fence = undefined;
        this.#followsBreak = true;
      }
      return;
    }
    const opens = marks !== undefined && !line.trim().slice(marks.length).includes("`");
    const length = this.#line - this.#start;
    const beginsBlock = /^\S/.test(line) && (opens || this.#followsBreak);
    // A list that is cut becomes two, so only a long one is.
    const isLongEnough = length >= (LIST_ITEM.test(line) ? 2 * SHORTEST : SHORTEST);
    if ((beginsBlock || LIST_ITEM.test(line)) && isLongEnough) {
      this.#ended.push(this.#text.slice(this.#start, this.#line));
      this.#start = this.#line;
    }
    if (opens) this.#fence = marks;
    this.#followsBreak = line.trim() === "";
  }
}
