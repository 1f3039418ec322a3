// What kind of control an element is, and the state that it is in.

import { closest, quote, shorten, squeeze } from "./dom.ts";
import { isSecret } from "./secrets.ts";

const MAX_VALUE = 300;
const MAX_OPTIONS = 25;

const words = (list: string) => new Set(list.split(" "));

const WIDGETS = words(
  "button checkbox combobox link menuitem menuitemcheckbox menuitemradio option radio searchbox slider " +
    "spinbutton switch tab textbox treeitem dialog alertdialog",
);
const FIELDS = words("input textarea select");
const TEXT_ROLES = words("textbox searchbox spinbutton");

const INPUT_ROLES: Record<string, string> = {
  button: "button",
  image: "button",
  reset: "button",
  submit: "button",
  checkbox: "checkbox",
  radio: "radio",
  range: "slider",
  number: "spinbutton",
  search: "searchbox",
  file: "file",
};

/** Input types that are picked, not typed, with the form that their value takes. */
export const PICKED: Record<string, string> = {
  color: "#rrggbb",
  date: "YYYY-MM-DD",
  "datetime-local": "YYYY-MM-DDThh:mm",
  month: "YYYY-MM",
  range: "a number",
  time: "hh:mm",
  week: "YYYY-Www",
};

export type TextField = HTMLInputElement | HTMLTextAreaElement;

export function roleOf(element: Element): string | null {
  const declared = element.getAttribute("role")?.split(" ")[0];
  if (declared && WIDGETS.has(declared)) return declared;
  return nativeRole(element, element.localName) ?? (isEditor(element) ? "textbox" : null);
}

export function nativeRole(element: Element, tag: string): string | null {
  switch (tag) {
    case "a":
      return element.hasAttribute("href") ? "link" : null;
    case "button":
    case "summary":
      return "button";
    case "input":
      return INPUT_ROLES[(element as HTMLInputElement).type] ?? "textbox";
    case "textarea":
      return "textbox";
    case "select":
      return isListBox(element as HTMLSelectElement) ? "listbox" : "combobox";
    case "iframe":
    case "frame":
      return "iframe";
    case "canvas":
    case "dialog":
    case "video":
    case "audio":
      return tag;
    default:
      return null;
  }
}

export function isListBox(select: HTMLSelectElement): boolean {
  return select.multiple || select.size > 1;
}

export function isEditor(element: Element): element is HTMLElement {
  const isRoot =
    element.hasAttribute("contenteditable") || (element.localName === "body" && document.designMode === "on");
  return isRoot && element instanceof HTMLElement && element.isContentEditable;
}

export function isTextField(element: Element): element is TextField {
  if (!(element instanceof HTMLInputElement)) return element instanceof HTMLTextAreaElement;
  return TEXT_ROLES.has(INPUT_ROLES[element.type] ?? "textbox");
}

/** Whether what is inside the element is its value, and so neither its name nor text of the page. */
export function holdsValue(element: Element): boolean {
  return FIELDS.has(element.localName) || isEditor(element);
}

export function isDisabled(element: Element): boolean {
  return (
    closest(element, (outer) => outer.matches("[aria-disabled=true], [inert]")) !== null || element.matches(":disabled")
  );
}

export function isReadOnly(element: Element): boolean {
  return element.getAttribute("aria-readonly") === "true" || (isTextField(element) && element.readOnly);
}

export function textValueOf(element: Element): string {
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return element.value;
  return (element as HTMLElement).innerText.trim();
}

export function listOptions(options: HTMLOptionElement[]): string {
  const shown = options.slice(0, MAX_OPTIONS).map((option) => quote(shorten(squeeze(option.label), 60)));
  if (options.length > shown.length) shown.push(`+${options.length - shown.length} more`);
  return `[${shown.join(",")}]`;
}

function selectValue(select: HTMLSelectElement): string[] {
  const chosen = [...select.selectedOptions];
  const value = select.multiple ? listOptions(chosen) : quote(shorten(squeeze(chosen[0]?.label ?? ""), MAX_VALUE));
  return [`value=${value}`, `options=${listOptions([...select.options])}`];
}

function valueOf(element: Element, wholeValue: boolean): string[] {
  if (element instanceof HTMLSelectElement) return selectValue(element);
  if (element instanceof HTMLInputElement && element.type === "file") {
    const names = [...(element.files ?? [])].map((file) => file.name).join(", ");
    return names ? [`value=${quote(shorten(names, MAX_VALUE))}`] : [];
  }
  if (element instanceof HTMLInputElement && element.type === "range") {
    return [`value="${element.value}"`, `min=${Number(element.min || 0)}`, `max=${Number(element.max || 100)}`];
  }
  if (!isTextField(element) && !isEditor(element)) {
    const value = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
    return value === null ? [] : [`value=${quote(shorten(value, MAX_VALUE))}`];
  }
  const value = textValueOf(element);
  if (isSecret(element)) return [value ? "secret filled" : "secret"];
  const kind = element instanceof HTMLInputElement && element.type in PICKED ? [element.type] : [];
  if (wholeValue || value.length <= MAX_VALUE) return value ? [...kind, `value=${quote(value)}`] : kind;
  return [`value=${quote(shorten(value, MAX_VALUE))}`, `length=${value.length}`];
}

function checkedState(element: Element): string | null {
  if (element instanceof HTMLInputElement && /^(checkbox|radio)$/.test(element.type)) {
    return element.indeterminate ? "mixed" : element.checked ? "checked" : null;
  }
  const declared = element.getAttribute("aria-checked");
  return declared === "true" ? "checked" : declared === "mixed" ? "mixed" : null;
}

function expandedState(element: Element): string | null {
  const details = element.localName === "summary" ? element.parentElement : null;
  const state = details ? String(details.hasAttribute("open")) : element.getAttribute("aria-expanded");
  return state === "true" ? "expanded" : state === "false" ? "collapsed" : null;
}

/** The words that follow a control's name. */
export function statesOf(element: Element, role: string, wholeValue: boolean): string[] {
  const is = (name: string) => (element.getAttribute(name) ?? "false") !== "false";
  if (role === "link") {
    return [expandedState(element), is("aria-current") && "current", is("aria-disabled") && "disabled"].filter(isWord);
  }
  return [
    ...valueOf(element, wholeValue),
    checkedState(element),
    expandedState(element),
    is("aria-pressed") && "pressed",
    is("aria-selected") && "selected",
    isDisabled(element) && "disabled",
    isReadOnly(element) && "read-only",
    (is("aria-required") || element.matches(":required")) && "required",
    (is("aria-invalid") || isInvalid(element)) && "invalid",
  ].filter(isWord);
}

/** An empty required field is not yet wrong; one that holds a bad value is. */
function isInvalid(element: Element): boolean {
  return (
    element.matches(":user-invalid") || (isTextField(element) && element.value !== "" && element.matches(":invalid"))
  );
}

function isWord(state: string | false | null): state is string {
  return typeof state === "string";
}
