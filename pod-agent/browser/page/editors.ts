// Code editors. They keep their text in a model and draw it themselves, and a field that nobody sees carries the keys.

import { closest, eachChild, parentOf } from "./dom.ts";
import { boxOf, hasArea, isOutOfReach, overlap, pageReach } from "./sight.ts";

const MAX_CARRIER_WIDTH = 20;
const MIN_EDITOR_WIDTH = 40;
const MIN_EDITOR_HEIGHT = 10;
/** A long line may be wrapped, so only this much of its end is looked for. */
const MAX_TAIL = 30;

/** An editor that draws only the lines around the screen stands in for the others with an empty box of their size. */
const GAP =
  ":is(div, span):empty[contenteditable=false]:is([style*=height], [style*=width]), div:empty[style*=height]";
export const GAP_MARK = "[… not drawn until scrolled to …]";

export function drawsOnlyPart(editor: Element): boolean {
  return editor.querySelector(GAP) !== null;
}

export function hasEditContext(element: Element): boolean {
  return !!(element as { editContext?: object | null }).editContext;
}

/** The editor whose keys this element carries, or null if it is an ordinary field or none. */
export function editorOf(element: Element): Element | null {
  if (element instanceof HTMLTextAreaElement) {
    // A hidden field with a name is sent with a form. It is a trap for robots, or an editor's copy of its text.
    if (element.name || !isUnseen(element)) return null;
  } else if (!hasEditContext(element) || element.hasChildNodes()) {
    return null;
  }
  const editor = closest(parentOf(element), (outer) => {
    const box = boxOf(outer);
    return box.right - box.left >= MIN_EDITOR_WIDTH && box.bottom - box.top >= MIN_EDITOR_HEIGHT;
  });
  return editor === document.body || editor === document.documentElement ? null : editor;
}

function isUnseen(field: HTMLTextAreaElement): boolean {
  const box = boxOf(field);
  if (
    box.right - box.left <= MAX_CARRIER_WIDTH ||
    box.bottom - box.top < 2 ||
    isOutOfReach(box, pageReach())
  )
    return true;
  const wrapper = field.parentElement;
  return (
    !!wrapper &&
    getComputedStyle(wrapper).overflow === "hidden" &&
    !hasArea(overlap(box, boxOf(wrapper)))
  );
}

/** The text of an editable element, with one line for each that it shows. `innerText` would double the empty ones. */
export function editedText(editor: Element): string {
  let text = "";
  let isLineOpen = false;
  const endLine = () => {
    if (isLineOpen) text += "\n";
    isLineOpen = false;
  };
  const collect = (parent: Element) => {
    const isKept = getComputedStyle(parent).whiteSpaceCollapse !== "collapse";
    eachChild(parent, (child) => {
      if (child instanceof Text) {
        const words = isKept
          ? child.data
          : child.data.replace(/[ \t\n]+/g, " ").replace(isLineOpen ? /^$/ : /^ /, "");
        text += words;
        if (words) isLineOpen = !words.endsWith("\n");
      }
      if (!(child instanceof Element)) return;
      const { display } = getComputedStyle(child);
      const isBlock = !/^(inline|contents|table-cell)/.test(display);
      if (display === "none") return;
      if (child.localName === "br") isLineOpen = true;
      if (isBlock || child.localName === "br") endLine();
      if (child.matches(GAP)) {
        text += GAP_MARK;
        isLineOpen = true;
      }
      if (display === "table-cell" && isLineOpen) text += "\t";
      collect(child);
      if (isBlock) endLine();
    });
  };
  collect(editor);
  return text
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff]/g, "")
    .replace(/^\n+/, "")
    .trimEnd();
}

/**
 * Offers text to an editor as a paste, which it takes as it is, whereas it indents and closes brackets in what is typed.
 * The workspace's real clipboard is shared, so it is not used. Returns whether the editor said that it took the text.
 */
export function offerPaste(receiver: Element, text: string): boolean {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const paste = new ClipboardEvent("paste", {
    clipboardData,
    bubbles: true,
    cancelable: true,
    composed: true,
  });
  return !receiver.dispatchEvent(paste);
}

/** What an editor draws, without white space. It draws only the lines in view, in any order. */
export function drawnBy(editor: Element): string {
  return editor.textContent.replace(/[\s\u200b·→]/g, "");
}

/** Whether an editor that drew `before` now draws the end of `text`, which is where the caret is, and none of the old. */
export function drawsOnly(editor: Element, text: string, before: string): boolean {
  const [drawn, wanted] = [drawnBy(editor), text.replace(/[\s\u200b·→]/g, "")];
  const lastLine = text
    .trimEnd()
    .split("\n")
    .at(-1)!
    .replace(/[\s\u200b·→]/g, "");
  // Line numbers and other furniture stay, so only words count as something that is left over.
  const isLeftOver =
    /\p{L}/u.test(before) &&
    drawn.includes(before) &&
    drawn.length >= before.length + wanted.length;
  return drawn.includes(lastLine.slice(-MAX_TAIL)) && !(isLeftOver && !wanted.includes(before));
}
