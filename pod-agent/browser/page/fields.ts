// Gets fields ready for real input, and checks afterwards what they hold.

import {
  approach,
  covered,
  labelOf,
  layerOver,
  middleOfElement,
  reach,
  refuseIfDisabled,
} from "./aim.ts";
import { boxesFrom } from "./credentials.ts";
import { Refusal, focusedElement, isWithin, quote, shorten, squeeze } from "./dom.ts";
import {
  GAP_MARK,
  drawnBy,
  drawsOnly,
  drawsOnlyPart,
  editorOf,
  hasEditContext,
  offerPaste,
} from "./editors.ts";
import { describe } from "./names.ts";
import { use } from "./refs.ts";
import {
  PICKED,
  isEditor,
  isListBox,
  isReadOnly,
  isTextField,
  listOptions,
  textValueOf,
} from "./roles.ts";
import { isSameValue } from "./sameness.ts";
import { MAX_BOXES, isSecret, noteFilling, typedInto } from "./secrets.ts";
import { drawn } from "./settle.ts";
import type { Point } from "./surfaces.ts";

const MAX_SHOWN = 200;
const PRESSED_BY_KEYS =
  "button, a[href], input:is([type=button], [type=submit], [type=checkbox], [type=radio])";

let lastField: Element | null = null;
let valueBefore: string | null = null;

/** Refuses a field behind a dialog or banner, but not one behind its own drawn placeholder. */
function takeFocus(element: Element, label: string): void {
  refuseIfDisabled(element, label);
  const found = approach(element, label);
  if (found instanceof Element) {
    const isDecoration =
      found.getBoundingClientRect().height <= 2 * element.getBoundingClientRect().height + 40;
    if (!isDecoration || layerOver(element, found)) throw covered(label, element, found);
  }
  (element as HTMLElement).focus({ preventScroll: true });
  if (!isWithin(focusedElement(), element))
    throw new Refusal(`${label} does not take the keyboard's focus. Click it instead.`);
  lastField = element;
}

function takesText(element: Element): boolean {
  return (
    isTextField(element) ||
    hasEditContext(element) ||
    (element instanceof HTMLElement && element.isContentEditable)
  );
}

function refuseIfReadOnly(element: Element, label: string): void {
  if (isReadOnly(element))
    throw new Refusal(`${label} is read-only. If it has a picker, click it.`);
}

/** Focuses a ref, or checks what has the focus. Returns the label of what will get the keys. */
export function focus(request: { ref: number | null; forText: boolean }) {
  const label = moveFocus(request);
  const focused = focusedElement();
  return { label, typedInto: focused ? typedInto(focused) : "unknown" };
}

function moveFocus({ ref, forText }: { ref: number | null; forText: boolean }): string {
  const element = ref === null ? focusedElement() : use(ref);
  const isNowhere = !element || (element === document.body && !isEditor(element));
  valueBefore =
    !isNowhere && takesText(element) && !editorOf(element) ? textValueOf(element) : null;
  lastField = element;
  if (isNowhere) return "the page, as no field has the focus";
  const label = ref === null ? describe(element) : labelOf(ref, element);
  if (forText) refuseIfReadOnly(element, label);
  if (forText && element.matches(PRESSED_BY_KEYS))
    throw new Refusal(
      `${label} is not a text field, and a space would press it. Name a field, or use browser_press.`,
    );
  if (ref === null) return label;
  const hadFocus = element === focusedElement();
  takeFocus(element, label);
  if (forText && !hadFocus && takesText(element) && !editorOf(element))
    getSelection()?.modify("move", "forward", "documentboundary");
  return label;
}

/** Whether typing has left a text field as it was. */
export async function tookNoText(): Promise<boolean> {
  if (lastField && isEditor(lastField)) await drawn();
  return (
    !!lastField?.isConnected &&
    lastField === focusedElement() &&
    textValueOf(lastField) === valueBefore
  );
}

/** A date, colour or range has no keys that mean the same in every locale, so its value is set. */
function pick(input: HTMLInputElement, label: string, text: string): void {
  const trial = Object.assign(document.createElement("input"), {
    type: input.type,
    min: input.min,
    max: input.max,
    step: input.step,
  });
  trial.value = text;
  const isKept =
    input.type === "range"
      ? Number(trial.value) === Number(text)
      : input.type === "color"
        ? trial.value === text.toLowerCase()
        : !text || trial.value;
  if (!isKept)
    throw new Refusal(
      `${label} takes ${PICKED[input.type]}${input.type === "range" ? " within its range and on its step" : " that exists"}, not ${quote(shorten(text, 40))}.`,
    );
  input.value = text;
  valueBefore = input.value;
  for (const type of ["input", "change"])
    input.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
}

/**
 * Gets a field ready to be filled, and says how that goes on. A field's content is now selected. An editor keeps a
 * selection of its own, which only its own shortcut sets.
 */
export function prepareFill(request: { ref: number; text: string; isCredential: boolean }) {
  const { ref, text } = request;
  const element = use(ref);
  noteFilling(element, request.isCredential);
  const label = labelOf(ref, element);
  const isPicked = element instanceof HTMLInputElement && element.type in PICKED;
  if (!isPicked && !takesText(element)) {
    throw new Refusal(
      `${label} is not a text field. Use ${element instanceof HTMLSelectElement ? "browser_select" : "browser_click"}.`,
    );
  }
  refuseIfReadOnly(element, label);
  takeFocus(element, label);
  const prepared = { label, middle: middleOfElement(element), typedInto: typedInto(element) };
  if (isPicked) {
    pick(element, label, text);
    return { ...prepared, kind: "set" };
  }
  const editor = editorOf(element);
  valueBefore = editor && drawnBy(editor);
  if (editor || hasEditContext(element)) return { ...prepared, kind: "editor" };
  if (isTextField(element)) element.select();
  else getSelection()?.selectAllChildren(element);
  if (isFirstOfBoxes(element, text)) return { ...prepared, kind: "boxes" };
  return { ...prepared, kind: isEditor(element) ? "editor" : "field" };
}

/** A code that is split over boxes is typed, and the page moves the focus on from each to the next. */
function isFirstOfBoxes(field: Element, text: string): boolean {
  const isBox = field instanceof HTMLInputElement && field.maxLength === 1;
  return isBox && text.length > 1 && text.length <= MAX_BOXES && isSecret(field);
}

function textOfBoxes(first: Element, count: number): string {
  return boxesFrom(first as HTMLInputElement)
    .slice(0, count)
    .map(({ value }) => value)
    .join("");
}

/** Offers the text to the editor that is being filled, as a paste. Returns whether the editor took it. */
export async function paste(text: string): Promise<boolean> {
  // Editors learn of a new selection a moment after it is made.
  await drawn();
  const receiver = focusedElement();
  if (!lastField || !receiver || !isWithin(receiver, lastField)) {
    throw new Refusal("Nothing was filled, as the page moved the focus away from the editor.");
  }
  const editor = editorOf(lastField) ?? lastField;
  const before = drawnBy(editor);
  if (offerPaste(receiver, text)) return true;
  await drawn();
  return drawnBy(editor) !== before;
}

/** Says how the field just filled differs from what was asked for, if it does. A page may only have formatted it. */
export function checkFill(text: string): { note: string; isLoss: boolean } | null {
  const field = lastField;
  if (!field?.isConnected) return null;
  if (field instanceof HTMLInputElement && field.type in PICKED) {
    const note = `The page changed the value to ${quote(field.value)}.`;
    return field.value === valueBefore ? null : { note, isLoss: true };
  }
  const editor = editorOf(field);
  if (editor) {
    if (drawsOnly(editor, text, valueBefore ?? "")) return null;
    return {
      note: "The editor does not show just this text. Read it before you go on.",
      isLoss: true,
    };
  }
  const value = isFirstOfBoxes(field, text) ? textOfBoxes(field, text.length) : textValueOf(field);
  if (isSecret(field) ? value === text : squeeze(value) === squeeze(text)) return null;
  if (!value) return { note: "The field did not keep the text, and is empty.", isLoss: true };
  if (isEditor(field) && drawsOnlyPart(field)) {
    const whole = squeeze(text);
    if (value.split(GAP_MARK).every((part) => whole.includes(squeeze(part)))) return null;
  }
  const isSame = isSecret(field)
    ? value.replace(/[\s-]/g, "") === text.replace(/[\s-]/g, "")
    : isSameValue(text, value);
  if (!isSame && text.startsWith(value)) {
    return { note: `The text was cut to its first ${value.length} characters.`, isLoss: true };
  }
  const result = isSecret(field) ? "" : ` to ${quote(shorten(value, MAX_SHOWN))}`;
  return {
    note: `The page changed the text${result}${isSame ? "" : ", which is another value"}.`,
    isLoss: !isSame,
  };
}

function optionFor(select: HTMLSelectElement, label: string, wanted: string): HTMLOptionElement {
  const options = [...select.options];
  const option =
    options.find((option) => squeeze(option.label) === squeeze(wanted)) ??
    options.find((option) => option.value === wanted) ??
    options.find((option) => squeeze(option.label).toLowerCase() === squeeze(wanted).toLowerCase());
  if (!option) {
    const near = options.filter((option) =>
      option.label.toLowerCase().includes(wanted.toLowerCase().slice(0, 3)),
    );
    const offered = options.length > 25 && near.length ? near : options;
    throw new Refusal(
      `${label} has no option ${quote(shorten(wanted, 60))}. It has ${listOptions(offered)}.`,
    );
  }
  if (!isChoosable(option))
    throw new Refusal(`Option ${quote(shorten(wanted, 60))} of ${label} is disabled.`);
  return option;
}

function isChoosable(option: HTMLOptionElement): boolean {
  return !option.matches(":disabled") && getComputedStyle(option).display !== "none";
}

type LastStep = { by: "key"; key: string } | { by: "click" | "nothing" };

let wantedOptions: HTMLOptionElement[] = [];
let optionToClick: HTMLOptionElement;

/** Silently brings a select to one real key or click short of the choice, so that the page sees one trusted change. */
export function prepareSelect({ ref, values }: { ref: number; values: string[] }): {
  label: string;
  step: LastStep;
} {
  const select = use(ref);
  const label = labelOf(ref, select);
  if (!(select instanceof HTMLSelectElement))
    throw new Refusal(`${label} is not a select. Click it, then click an option.`);
  if (!select.multiple && values.length !== 1)
    throw new Refusal(`${label} takes exactly one value.`);
  refuseIfDisabled(select, label);
  refuseIfReadOnly(select, label);
  wantedOptions = values.map((value) => optionFor(select, label, value));
  takeFocus(select, label);
  if (checkSelect() === null) return { label, step: { by: "nothing" } };
  const last = wantedOptions.at(-1) ?? select.selectedOptions[0]!;
  if (isListBox(select)) {
    optionToClick = last;
    for (const option of select.options)
      option.selected = wantedOptions.includes(option) !== (option === last);
    return { label, step: { by: "click" } };
  }
  const before = [...select.options].slice(0, last.index).findLast(isChoosable);
  select.selectedIndex = before?.index ?? -1;
  return { label, step: { by: "key", key: before ? "ArrowDown" : "Home" } };
}

/** Call a frame after `prepareSelect`, since a list scrolls to its selection by itself. */
export function aimOption(): Point {
  return reach(optionToClick, describe(optionToClick));
}

export function checkSelect(): string | null {
  if (!(lastField instanceof HTMLSelectElement) || !lastField.isConnected) return null;
  const chosen = [...lastField.selectedOptions];
  const isRight = new Set(chosen).symmetricDifference(new Set(wantedOptions)).size === 0;
  return isRight ? null : `The page changed the choice to ${listOptions(chosen)}.`;
}

/** The file input that a ref is, or null if the ref must be clicked to get one. */
export function fileInput({ ref, count }: { ref: number; count: number }): Element | null {
  const element = use(ref);
  if (!(element instanceof HTMLInputElement) || element.type !== "file") return null;
  refuseIfDisabled(element, labelOf(ref, element));
  if (count > 1 && !element.multiple)
    throw new Refusal(`${labelOf(ref, element)} takes only one file.`);
  return element;
}
