// What kind of control an element is, and the state that it is in.

import { closest, quote, shorten, squeeze } from "./dom.ts";
import { drawsOnlyPart, editedText, editorOf, hasEditContext } from "./editors.ts";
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
  const declared = element.getAttribute("role")?.trim().split(" ")[0]?.toLowerCase();
  if (declared && WIDGETS.has(declared)) return declared;
  // A menu that opens is its own button. Any other only holds its items.
  if (
    declared === "menu" &&
    element.hasAttribute("aria-expanded") &&
    element.hasAttribute("tabindex")
  )
    return declared;
  return nativeRole(element, element.localName) ?? (isEditor(element) ? "textbox" : null);
}

export function nativeRole(element: Element, tag: string): string | null {
  switch (tag) {
    case "a":
    case "area":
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
    case "embed":
      return (element as HTMLEmbedElement).type.startsWith("image/") ? null : "iframe";
    case "object":
      return (element as HTMLObjectElement).contentWindow ? "iframe" : null;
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
  if (hasEditContext(element)) return true;
  const isRoot =
    element.hasAttribute("contenteditable") ||
    (element.localName === "body" && document.designMode === "on");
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
  if (element.matches(":disabled")) return true;
  // A modal dialog is usable even inside something that is not.
  const decider = "[aria-disabled=true], [inert], dialog:modal";
  const isInShadow = element.getRootNode() !== document;
  const outer = isInShadow
    ? closest(element, (outer) => outer.matches(decider))
    : element.closest(decider);
  return outer !== null && !outer.matches("dialog:modal");
}

export function isReadOnly(element: Element): boolean {
  return (
    element.getAttribute("aria-readonly") === "true" || (isTextField(element) && element.readOnly)
  );
}

export function textValueOf(element: Element): string {
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)
    return element.value;
  return editedText(element);
}

function listOf(entries: string[]): string {
  const shown = entries.slice(0, MAX_OPTIONS).map((entry) => quote(shorten(squeeze(entry), 60)));
  if (entries.length > shown.length) shown.push(`+${entries.length - shown.length} more`);
  return `[${shown.join(",")}]`;
}

export function listOptions(options: HTMLOptionElement[]): string {
  return listOf(options.map(({ label }) => label));
}

function selectValue(select: HTMLSelectElement): string[] {
  const chosen = [...select.selectedOptions];
  const value = select.multiple
    ? listOptions(chosen)
    : quote(shorten(squeeze(chosen[0]?.label ?? ""), MAX_VALUE));
  return [`value=${value}`, `options=${listOptions([...select.options])}`];
}

/** What a field shows, in full, for a file. A secret shows nothing. */
export function shownValue(element: Element): string {
  if (element instanceof HTMLSelectElement)
    return [...element.selectedOptions].map(({ label }) => label).join(", ");
  if (element.matches("input:is([type=checkbox], [type=radio])"))
    return checkedState(element) ?? "";
  const hasValue = element instanceof HTMLInputElement || isTextField(element) || isEditor(element);
  if (!hasValue || element.matches("[type=file]") || editorOf(element) || isSecret(element))
    return "";
  return textValueOf(element).replace(/[\r\ufdd0-\ufdd4]/g, "");
}

function valueOf(element: Element, isWanted: (value: string) => boolean): string[] {
  if (element instanceof HTMLSelectElement) return selectValue(element);
  if (element instanceof HTMLInputElement && element.type === "file") {
    const names = [...(element.files ?? [])].map((file) => file.name).join(", ");
    return names ? [`value=${quote(shorten(names, MAX_VALUE))}`] : [];
  }
  if (element instanceof HTMLInputElement && element.type === "range") {
    return [
      `value="${element.value}"`,
      `min=${Number(element.min || 0)}`,
      `max=${Number(element.max || 100)}`,
    ];
  }
  if (!isTextField(element) && !isEditor(element)) {
    const value = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
    return value === null ? [] : [`value=${quote(shorten(value, MAX_VALUE))}`];
  }
  // What such a field holds is at most a scrap of the editor's text, whose lines follow it.
  if (editorOf(element)) return ["editor"];
  const value = textValueOf(element);
  if (isSecret(element)) return [value ? "secret filled" : "secret"];
  const kind = element instanceof HTMLInputElement && element.type in PICKED ? [element.type] : [];
  const isShort = value.length <= MAX_VALUE || isWanted(value);
  const shown = isShort
    ? [`value=${quote(value)}`]
    : [`value=${quote(shorten(value, MAX_VALUE))}`, `length=${value.length}`];
  if (isEditor(element) && drawsOnlyPart(element)) shown.push("partial");
  return [...kind, ...(value ? shown : []), ...suggestionsOf(element)];
}

/** What the browser offers for a field that has a `<datalist>`: the entries that match what has been typed. */
function suggestionsOf(element: Element): string[] {
  if (!(element instanceof HTMLInputElement) || !element.list) return [];
  const entries = [...element.list.options].map(({ value, label }) =>
    label && label !== value ? `${value} (${label})` : value,
  );
  const matching = entries.filter((entry) =>
    entry.toLowerCase().includes(element.value.toLowerCase()),
  );
  return matching.length > 0 ? [`suggestions=${listOf(matching)}`] : [];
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
  const state = details
    ? String(details.hasAttribute("open"))
    : element.getAttribute("aria-expanded");
  return state === "true" ? "expanded" : state === "false" ? "collapsed" : null;
}

/** The words that follow a control's name. A long value is cut short unless it `isWanted`. */
export function statesOf(
  element: Element,
  role: string,
  isWanted: (value: string) => boolean,
): string[] {
  const is = (name: string) => !/^(false|undefined|)$/i.test(element.getAttribute(name) ?? "");
  if (role === "link") {
    return [
      expandedState(element),
      is("aria-current") && "current",
      isDisabled(element) && "disabled",
    ].filter(isWord);
  }
  if (element instanceof HTMLMediaElement) return [element.paused ? "paused" : "playing"];
  return [
    ...valueOf(element, isWanted),
    checkedState(element),
    expandedState(element),
    is("aria-pressed") && (element.getAttribute("aria-pressed") === "mixed" ? "mixed" : "pressed"),
    is("aria-current") && "current",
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
    element.matches(":user-invalid") ||
    (isTextField(element) && element.value !== "" && element.matches(":invalid"))
  );
}

function isWord(state: string | false | null): state is string {
  return typeof state === "string";
}
