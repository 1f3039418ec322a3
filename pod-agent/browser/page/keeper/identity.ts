// Tells a field from all others in a way that outlasts a reload. When in doubt it finds no field,
// since text in the wrong one is worse than text that is lost.

import { squeeze } from "../dom.ts";
import { labelsOf } from "../labels.ts";
import { askForRoot, knownRoot } from "./roots.ts";

const MAX_WORDS_LENGTH = 120;
const MAX_NODES = 200;
const NAMING = ["type", "name", "role", "aria-label", "label", "placeholder"];
const HEADINGS = "h1, h2, h3, h4, h5, h6, legend, [role=heading]";
const NOT_WORDS = "script, style, textarea, select, [contenteditable]";

type Root = Document | ShadowRoot;

/** One element within its document or shadow root. */
interface Step {
  tag: string;
  /** Its attributes. Elements that share them are twins, like the fields of a list's rows. */
  marks: string;
  /** The words of its row if it has twins, and otherwise its label. */
  words: string;
  heading: string;
  /** Its place among the twins that even these do not tell apart, and their number. */
  rank: number;
  count: number;
}

/** The shadow hosts around a field, outermost first, and then the field. */
export type Path = Step[];

/** An id with a digit or a colon may be made anew at each load. */
const stableId = (element: Element | null | undefined) =>
  element?.getAttribute("id")?.replace(/.*[\d:«].*/, "");

function marksOf(element: Element): string {
  const { form, type } = element as Partial<HTMLInputElement>;
  const value = type === "radio" || type === "checkbox" ? element.getAttribute("value") : null;
  const action = form?.getAttribute("action")?.split("?")[0];
  const naming = NAMING.map((name) => element.getAttribute(name));
  return JSON.stringify([...naming, stableId(element), value, action, stableId(form)]);
}

function twinsIn(root: Root, tag: string, marks: string): Element[] {
  const name = (JSON.parse(marks) as (string | null)[])[NAMING.indexOf("name")];
  const selector = CSS.escape(tag) + (name ? `[name="${CSS.escape(name)}"]` : "");
  const isEditorTag = !/^(input|textarea|select|body)$|-/.test(tag);
  const mayHoldField = (element: Element) =>
    element.hasAttribute("contenteditable") || knownRoot(element);
  const candidates = [...root.querySelectorAll(selector)];
  const likely =
    isEditorTag && candidates.length > MAX_NODES ? candidates.filter(mayHoldField) : candidates;
  return likely.filter((element) => marksOf(element) === marks);
}

/** The texts that come before or after an element within `scope`, nearest first. */
function* textsBeside(
  element: Element,
  scope: Node,
  step: "previousNode" | "nextNode",
): Generator<string> {
  const walker = document.createTreeWalker(scope, NodeFilter.SHOW_TEXT);
  walker.currentNode = element;
  for (let seen = 0; seen < MAX_NODES && walker[step](); seen++) {
    const text = squeeze(walker.currentNode.nodeValue!.slice(0, 1000));
    if (text && !walker.currentNode.parentElement?.closest(NOT_WORDS)) yield text;
  }
}

export function textBefore(element: Element): string {
  const [nearest = ""] = textsBeside(element, element.getRootNode(), "previousNode");
  return nearest;
}

export function labelOf(element: Element): string {
  const root = element.getRootNode() as Root;
  const named = element.getAttribute("aria-labelledby")?.split(" ") ?? [];
  const labels = [...labelsOf(element), ...named.map((id) => root.getElementById(id))];
  const firstWords = (label: Element | null) =>
    label ? textsBeside(label, label, "nextNode").next().value : "";
  return labels.map(firstWords).join(" ").trim();
}

function wordsOf(twins: Element[], index: number): string {
  const element = twins[index]!;
  if (twins.length === 1) {
    const own =
      labelOf(element) || element.getAttribute("aria-label") || element.getAttribute("placeholder");
    return (own ?? textBefore(element)).slice(0, MAX_WORDS_LENGTH);
  }
  const isShared = (outer: Node) =>
    [twins[index - 1], twins[index + 1]].some((twin) => twin && outer.contains(twin));
  let row: Node = element;
  while (row.parentNode && !isShared(row.parentNode)) row = row.parentNode;
  // What follows a field often depends on its value, as a total does, so it counts only if nothing comes before.
  const words =
    [...textsBeside(element, row, "previousNode")].reverse().join(" ") ||
    (textsBeside(element, row, "nextNode").next().value as string | undefined) ||
    textBefore(element);
  return words.slice(0, MAX_WORDS_LENGTH);
}

/** The last heading before an element. It tells one record from another that the same address shows later. */
function headingOf(element: Element, headings: Element[]): string {
  let [low, high] = [0, headings.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (headings[middle]!.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING)
      low = middle + 1;
    else high = middle;
  }
  return squeeze(headings[low - 1]?.textContent ?? "").slice(0, MAX_WORDS_LENGTH);
}

function headingsIn(root: Root): Element[] {
  return [...root.querySelectorAll(HEADINGS)].filter((heading) => !heading.closest(NOT_WORDS));
}

function lookalikes(
  twins: Element[],
  headings: Element[],
  words: string,
  heading: string,
): Element[] {
  return twins.filter(
    (twin, index) => wordsOf(twins, index) === words && headingOf(twin, headings) === heading,
  );
}

export function pathTo(element: Element): Path {
  const root = element.getRootNode() as Root;
  const tag = element.localName;
  const marks = marksOf(element);
  const twins = twinsIn(root, tag, marks);
  const headings = headingsIn(root);
  const words = wordsOf(twins, twins.indexOf(element));
  const heading = headingOf(element, headings);
  const alike = lookalikes(twins, headings, words, heading);
  const step = { tag, marks, words, heading, rank: alike.indexOf(element), count: alike.length };
  return root instanceof ShadowRoot ? [...pathTo(root.host), step] : [step];
}

/** The element at the end of a path, if the document has it now. */
export function follow([step, ...inner]: Path, root: Root = document): Element | null {
  if (!step) return null;
  const alike = lookalikes(
    twinsIn(root, step.tag, step.marks),
    headingsIn(root),
    step.words,
    step.heading,
  );
  const element = alike.length === step.count ? alike[step.rank] : undefined;
  if (!element || inner.length === 0) return element ?? null;
  const shadow = knownRoot(element);
  if (shadow) return follow(inner, shadow);
  if (element.matches(":defined")) askForRoot(element);
  return null;
}
