// What a field holds, and whether that may be written to disk.

import { isDrawn } from "../controls.ts";
import { drawsOnlyPart, editorOf, hasEditContext } from "../editors.ts";
import { isEditor } from "../roles.ts";
import { isSecret } from "../secrets.ts";
import { labelOf } from "./identity.ts";

const NOT_FIELDS = /^(button|submit|reset|image|file|hidden)$/;
const PRIVATE_WORDS =
  /pass(word|phrase|code)|secret|token|(api|private|access).?key|\bpin\b|\bcc(-|.?num|.?no)|card.?(num|no\b)|credit.?card/i;
const DIGIT_RUNS = /(?<!\d)[2-6](?:[ -]?\d){12,18}(?!\d)/g;

const privateFields = new WeakSet<Element>();

export function isField(element: Element): boolean {
  if (element instanceof HTMLInputElement) return !NOT_FIELDS.test(element.type);
  return (
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement ||
    isEditor(element)
  );
}

export function isToggle(element: Element): element is HTMLInputElement {
  return (
    element instanceof HTMLInputElement && (element.type === "checkbox" || element.type === "radio")
  );
}

export function isChoice(element: Element): boolean {
  return isToggle(element) || element instanceof HTMLSelectElement;
}

export const optionKey = (option: HTMLOptionElement) => `${option.value}\n${option.label}`;

export function valueOf(element: Element): string {
  if (isToggle(element)) return String(element.checked);
  if (element instanceof HTMLSelectElement)
    return JSON.stringify([...element.selectedOptions].map(optionKey));
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)
    return element.value;
  const text = linesOf(element as HTMLElement);
  return text.trim() ? text : "";
}

/** An editor's text with one line for each block. `innerText` would double the empty ones. */
function linesOf(block: HTMLElement): string {
  const children = [...block.childNodes];
  const isBlock = (node: Node): node is HTMLElement =>
    node instanceof HTMLElement && /^(div|p)$/.test(node.localName);
  if (children.length > 0 && children.every(isBlock)) return children.map(linesOf).join("\n");
  return block.innerText.replace(/\n$/, "");
}

/** A short stand-in for a value, to recognise it by. */
export function digest(value: string): number {
  let hash = 0;
  for (let index = 0; index < value.length; index++)
    hash = (Math.imul(hash, 31) + value.charCodeAt(index)) | 0;
  return hash;
}

export function markPrivate(element: Element): void {
  privateFields.add(element);
}

/** Whether a field is, or ever was, one for a secret or a card's details. */
export function isPrivate(element: Element): boolean {
  if (isToggle(element)) return false;
  if (privateFields.has(element)) return true;
  const names = ["name", "id", "autocomplete", "aria-label", "placeholder"].map((name) =>
    element.getAttribute(name),
  );
  if (isSecret(element) || PRIVATE_WORDS.test([...names, labelOf(element)].join(" ")))
    markPrivate(element);
  return privateFields.has(element);
}

export function hasCardNumber(value: string): boolean {
  return [...value.matchAll(DIGIT_RUNS)].some(([run]) => {
    const digits = [...run.replace(/\D/g, "")].reverse().map(Number);
    const weighted = digits.map((digit, index) =>
      index % 2 ? 2 * digit - (digit > 4 ? 9 : 0) : digit,
    );
    return weighted.reduce((sum, digit) => sum + digit) % 10 === 0;
  });
}

/**
 * Whether a field holds only a piece of the real value, as those of code editors and terminals do, and as a select does
 * that a widget stands in for. Putting that piece back would damage the whole.
 */
export function isPartial(element: Element): boolean {
  if (element instanceof HTMLSelectElement) return !isDrawn(element);
  if (element instanceof HTMLTextAreaElement) {
    const { opacity, zIndex } = getComputedStyle(element);
    return opacity === "0" || Number(zIndex) < 0 || editorOf(element) !== null;
  }
  return hasEditContext(element) || (isEditor(element) && drawsOnlyPart(element));
}
