// Controls that markup alone does not show, and how a control takes its name from what is in it.

import { editorOf } from "./editors.ts";
import { hasListener } from "./hints.ts";
import type { Item } from "./lines.ts";
import { labelsOf } from "./labels.ts";
import { MAX_NAME, contentName, fallbackName, givenName } from "./names.ts";
import type { Scope } from "./scope.ts";
import { FAR_AWAY, boxOf, isClipped, isSpeck } from "./sight.ts";

/** A listener above this many lines serves its descendants, and is not a control itself. */
const MAX_GROUP = 20;
const MAX_NAME_LINES = 4;
const HAND_CURSORS = new Set(["pointer", "move", "grab"]);
const LISTS = "ul, ol, table, tbody, [role=list], [role=grid]";
/** These listen on behalf of the controls in them. */
const CONTAINERS = [
  "main",
  "navigation",
  "toolbar",
  "menubar",
  "tablist",
  "tabpanel",
  "tree",
  "grid",
  "list",
]
  .map((role) => `[role=${role}]`)
  .join();

export const AREAS = new Set(["dialog", "alertdialog", "scrollable"]);

/** The role of an element that acts as a control without saying so. */
export function impliedRole(
  element: Element,
  tag: string,
  isMarked: boolean,
  scope: Scope,
  outer: Scope,
): string | null {
  const listens = hasListener(element, isMarked);
  const looksActive = scope.cursor !== outer.cursor && HAND_CURSORS.has(scope.cursor);
  const isActive = outer.inControl
    ? listens && !outer.isMuted && !element.hasChildNodes()
    : listens ||
      looksActive ||
      (isMarked && element.getAttribute("draggable") === "true") ||
      isServedByList(element, scope);
  const isCandidate =
    tag !== "html" && tag !== "body" && !(tag === "label" && (element as HTMLLabelElement).control);
  const isOutOfUse =
    isActive && (element.matches(CONTAINERS) || scope.style.pointerEvents === "none");
  if (
    isActive &&
    isCandidate &&
    !isOutOfUse &&
    (element.hasChildNodes() || element.getBoundingClientRect().height > 0)
  )
    return "clickable";
  return scope.sight !== outer.sight && scope.sight.scrolls ? "scrollable" : null;
}

/** Lists often have one listener for all their rows. */
function isServedByList(element: Element, scope: Scope): boolean {
  const list = scope.row === element ? element.parentElement : null;
  const listens = (outer: Element | null) =>
    !!outer && hasListener(outer, false) && outer.matches(LISTS);
  return !!list && (listens(list) || (list.localName === "tbody" && listens(list.parentElement)));
}

/** Whether an element has a box that a pointer could be brought to. */
export function isDrawn(element: Element): boolean {
  if (!element.checkVisibility({ visibilityProperty: true })) return false;
  const isMovedAway = (style: CSSStyleDeclaration) =>
    [style.left, style.top, style.marginLeft].some((at) => parseFloat(at) <= -FAR_AWAY);
  const hides = (outer: Element | null | undefined) => {
    const style = outer && getComputedStyle(outer);
    return (
      !!style &&
      (isClipped(style) ||
        isMovedAway(style) ||
        (style.overflow === "hidden" && isSpeck(boxOf(outer))))
    );
  };
  return !isSpeck(boxOf(element)) && !hides(element) && !hides(element.parentElement);
}

/** A checkbox or file input is often hidden for the sake of looks, and its label then stands in for it. */
export function needsStandIn(field: Element): field is HTMLInputElement {
  return (
    field instanceof HTMLInputElement &&
    /^(checkbox|radio|file)$/.test(field.type) &&
    !isDrawn(field)
  );
}

export function standInOf(field: Element): HTMLLabelElement | undefined {
  return labelsOf(field).find((label) => label.checkVisibility({ visibilityProperty: true }));
}

/**
 * Makes a control's short text its name. Longer content, or other controls, stay as items after it.
 * `items` ends with the control's content, from `start` on. `isPlain` says that the content is all visible text.
 */
export function absorb(items: Item[], start: number, isPlain: boolean): void {
  const item = items[start - 1]!;
  const { element, role } = item;
  const count = items.length - start;
  const inner = items.slice(start, start + MAX_GROUP + 1);
  const isStruck = count > 0 && inner.every((line) => line.isStruck);
  const words = inner.map((line) =>
    line.role ? "" : isStruck ? line.text.slice(2, -2) : line.text,
  );
  const text = words.join(" ").replace(/\s+/g, " ").trim();
  const given = givenName(element);
  const isCode =
    inner.some((line) => line.isVerbatim && (count > 1 || /^\s|\s\s/.test(line.text))) &&
    role === "clickable";
  if (AREAS.has(role ?? "")) {
    Object.assign(item, { text: given, isArea: true });
  } else if (
    !isCode &&
    count <= MAX_NAME_LINES &&
    text.length <= MAX_NAME &&
    inner.every((line) => !line.role)
  ) {
    items.length = start;
    const spoken = isPlain || (role === "clickable" && text) ? text : contentName(element);
    item.text =
      given || spoken || element.getAttribute("title")?.trim() || text || fallbackName(element);
    item.heading ||= inner[0]?.heading ?? 0;
    item.isStruck = isStruck;
    // A name that hides the visible words would hide a total, a chosen value or a price that is struck out.
    const letters = (words: string) => words.toLowerCase().replace(/[^\p{L}\p{N}~]/gu, "");
    const hidesWords =
      item.text !== text && text.length > 1 && !letters(item.text).includes(letters(text));
    if (hidesWords && /\S/.test(element.textContent)) items.push(...inner);
  } else if (role === "clickable" && (count > MAX_GROUP || !text || isOnlyText(element, inner))) {
    if (item.scrolls) Object.assign(item, { role: "scrollable", text: given, isArea: true });
    else dissolve(items, start - 1);
  } else {
    item.text =
      given || (inner.find((line) => !line.role) ?? inner[0])?.text.trim().slice(0, 60) || "";
    const isRepeat =
      !isCode && !inner[0]?.role && inner[0]?.text === item.text && !inner[1]?.continues;
    if (isRepeat) items.splice(start, 1);
  }
}

/** Editors, code and documents listen for presses so that their text can be selected. */
function isOnlyText(element: Element, content: Item[]): boolean {
  if (content.some((line) => line.role && editorOf(line.element))) return true;
  return (
    content.every((line) => line.isVerbatim || !line.text) &&
    !HAND_CURSORS.has(getComputedStyle(element).cursor)
  );
}

/** Takes a control out, and leaves its content in its place on the line. */
function dissolve(items: Item[], index: number): void {
  const [control] = items.splice(index, 1);
  const first = items[index];
  if (!first) return;
  const { continues, flowsOn } = control!;
  items[index] = {
    ...first,
    continues: first.continues && continues,
    flowsOn: first.flowsOn && flowsOn,
  };
}
