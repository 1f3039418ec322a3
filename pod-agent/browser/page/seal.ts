// Puts a real value in a field, and keeps it out of pictures and the clipboard for as long as the document lasts.
//
// The pod-agent has made sure that no agent's script runs here, so this guards only against the page's own habits,
// such as a button that shows the password, and against keys and the pointer.

import { boxesFrom } from "./credentials.ts";
import { Refusal, focusedElement } from "./dom.ts";
import { use } from "./refs.ts";
import { echoesOfSecrets, markSecret } from "./secrets.ts";

const MASK = "-webkit-text-security";

const values = new Set<string>();
const masked = new Set<HTMLElement>();
const roots = new Set<Document | ShadowRoot>();
let isTyping = false;

function mask(element: HTMLElement): void {
  masked.add(element);
  if (element.style.getPropertyValue(MASK) !== "disc")
    element.style.setProperty(MASK, "disc", "important");
  if (!element.matches("input, textarea")) return;
  markSecret(element);
  // Chromium would otherwise keep a text field's value in the tab's history, which is on the volume.
  if (element.getAttribute("autocomplete") !== "off") element.setAttribute("autocomplete", "off");
}

function hasValue(text: string | null): boolean {
  return !!text && [...values].some((value) => text.includes(value));
}

function maskTextsIn(node: Node): void {
  if (!hasValue(node.textContent)) return;
  if (node instanceof Text && node.parentElement) mask(node.parentElement);
  node.childNodes.forEach(maskTextsIn);
}

/** A page may show the value in another field or as text, or draw a field afresh. This runs before that is painted. */
function sweep(changes: MutationRecord[] = []): void {
  for (const { type, target, addedNodes } of changes)
    (type === "characterData" ? [target] : addedNodes).forEach(maskTextsIn);
  for (const root of roots) {
    for (const field of root.querySelectorAll<HTMLInputElement>("input, textarea"))
      if (hasValue(field.value)) mask(field);
  }
  for (const element of masked) {
    if (element.isConnected) mask(element);
    else masked.delete(element);
  }
}

function stop(event: Event): void {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** A value that had lost or gained a character would no longer be recognised, so it can only be replaced whole. */
function keepWhole(event: Event): void {
  const field = focusedElement();
  if (isTyping || !(field instanceof HTMLInputElement) || !hasValue(field.value)) return;
  const isEnter = (event as InputEvent).inputType === "insertLineBreak";
  const selected = (field.selectionEnd ?? Infinity) - (field.selectionStart ?? 0);
  if (!isEnter && selected < field.value.length) stop(event);
}

function watch(root: Document | ShadowRoot): void {
  if (roots.size === 0) {
    for (const type of ["copy", "cut", "dragstart"]) addEventListener(type, stop, true);
    addEventListener("beforeinput", keepWhole, true);
    for (const type of ["input", "click", "pointerdown", "keydown"])
      addEventListener(type, () => requestAnimationFrame(() => sweep()), true);
  }
  if (roots.has(root)) return;
  roots.add(root);
  new MutationObserver(sweep).observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: ["style", "class", "type", "hidden"],
  });
}

/** The focus is checked in the same task as the text goes in, so no other field or frame can get it. */
function enter(field: HTMLInputElement, text: string): void {
  field.focus({ preventScroll: true });
  field.select();
  if (focusedElement() !== field)
    throw new Refusal("The page moved the focus away from the field.");
  mask(field);
  isTyping = true;
  document.execCommand("insertText", false, text);
  isTyping = false;
  field.dispatchEvent(
    new KeyboardEvent("keyup", { key: "Process", bubbles: true, composed: true }),
  );
}

export function typeValue({ ref, text }: { ref: number; text: string }): void {
  const field = use(ref) as HTMLInputElement;
  const root = field.getRootNode() as Document | ShadowRoot;
  values.add(text);
  watch(document);
  watch(root);
  const parts = field.maxLength === 1 ? [...text] : [text];
  for (const [index, box] of boxesFrom(field).slice(0, parts.length).entries())
    enter(box, parts[index]!);
  requestAnimationFrame(() => echoesOfSecrets(root).forEach((echo) => mask(echo as HTMLElement)));
}
