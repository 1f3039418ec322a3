// One pass over the drawn page, which lists its text and controls in reading order.

import { eachChild, shadowOf, squeeze } from "./dom.ts";
import { hasListener, suspectHost } from "./hints.ts";
import { MAX_NAME, fallbackName, fieldName, givenName } from "./names.ts";
import { holdsValue, nativeRole, roleOf } from "./roles.ts";
import { isRow } from "./rows.ts";
import { type Sight, sightOf, touches, wholeScreen } from "./sight.ts";

const MAX_ITEMS = 100_000;
const MAX_CHARS = 3_000_000;
const MAX_DEPTH = 400;
const MAX_MS = 6000;
/** Smaller frames are there to track, not to be read. */
const MIN_FRAME_SIDE = 5;
/** A listener above this many lines serves its descendants, and is not a control itself. */
const MAX_GROUP = 20;
const MAX_NAME_LINES = 4;
const MAX_ROW_TEXT = 600;

/** A line of text (without a role) or a control. */
export interface Item {
  element: Element;
  role: string | null;
  text: string;
  onScreen: boolean;
  pinned: boolean;
  row: Element | null;
  /** Its content follows as items of their own. */
  isArea: boolean;
  scrolls: boolean;
  heading: number;
}

interface Scope {
  sight: Sight;
  /** The nearest element that lays out lines. */
  block: Element;
  row: Element | null;
  cursor: string;
  isVisible: boolean;
  inControl: boolean;
  /** The text here is a field's label, which the field's own line will give. */
  inLabel: boolean;
  heading: number;
  /** Inside a short table row, which reads as one line whatever its cells hold. */
  inTableRow: boolean;
  depth: number;
}

const SKIPPED = new Set(["script", "style", "noscript", "template", "head", "title", "desc", "defs", "datalist"]);
const LEAVES = new Set(["iframe", "canvas", "video", "audio"]);
const AREAS = new Set(["dialog", "alertdialog", "scrollable"]);
const HAND_CURSORS = new Set(["pointer", "move", "grab"]);
const MARKS = "[role], [inert], [hidden], [contenteditable], [draggable]";
const { ELEMENT_NODE, TEXT_NODE } = Node;
const LISTS = "ul, ol, table, tbody, [role=list], [role=grid]";

export class Walk {
  readonly items: Item[] = [];
  /** Frames that are drawn, wherever they were found. */
  readonly frames: Element[] = [];
  readonly roots: ShadowRoot[] = [];
  isCut = false;
  #line: Item | null = null;
  #chars = 0;
  #visited = 0;
  #deadline = performance.now() + MAX_MS;
  #range = new Range();
  /** Asking the document once is far cheaper than asking each element for each attribute. */
  #marked = new Set<Element>();

  constructor(root: Element) {
    this.#marked.add(root);
    this.#findMarked(root);
    const flags = { isVisible: true, inControl: false, inLabel: false, inTableRow: false };
    this.#element(root, {
      sight: wholeScreen(),
      block: root,
      row: null,
      cursor: "auto",
      heading: 0,
      depth: 0,
      ...flags,
    });
    this.#endLine();
  }

  #findMarked(root: ParentNode): void {
    for (const element of root.querySelectorAll(MARKS)) this.#marked.add(element);
  }

  #element(element: Element, outer: Scope): void {
    const tag = element.localName;
    if (SKIPPED.has(tag) || this.#isSpent(outer)) return;
    const style = getComputedStyle(element);
    const { display } = style;
    const isMarked = this.#marked.has(element);
    if (display === "none" || (isMarked && element.matches("[inert], [hidden=until-found]"))) return;
    if (tag === "br") return this.#endLine();
    if (tag === "iframe" && Math.min(element.clientWidth, element.clientHeight) < MIN_FRAME_SIDE) return;
    const scope = enter(element, tag, style, display, isMarked, outer);
    if (!scope) return;
    const isCell = display === "table-cell";
    const isBlock = scope.block === element && !isCell && !outer.inTableRow;
    if (isBlock) this.#endLine();
    else if (display !== "inline" && this.#line) this.#line.text += isCell ? " | " : " ";
    const isShown = scope.isVisible && scope.sight.folded === "no";
    const scrolls = scope.sight !== outer.sight && scope.sight.scrolls;
    const declared = isShown && (isMarked || tag === "body" ? roleOf(element) : nativeRole(element, tag));
    const role = isShown && (declared || impliedRole(element, tag, isMarked, scope, outer, scrolls));
    if (role) this.#control(element, role, scope, scrolls);
    else if (tag === "label" && isShown) this.#label(element as HTMLLabelElement, scope);
    else if (tag === "img") this.#image(element, scope);
    else this.#children(element, tag, scope);
    if (isBlock) this.#endLine();
  }

  #isSpent(scope: Scope): boolean {
    const isLate = ++this.#visited % 1024 === 0 && performance.now() > this.#deadline;
    if (isLate) this.#chars = MAX_CHARS;
    const isSpent = this.items.length >= MAX_ITEMS || this.#chars >= MAX_CHARS || scope.depth > MAX_DEPTH;
    this.isCut ||= isSpent;
    return isSpent;
  }

  #children(element: Element, tag: string, scope: Scope): void {
    const root = shadowOf(element);
    if (root) this.roots.push(root);
    if (root) this.#findMarked(root);
    else suspectHost(element, tag);
    const isClosed = tag === "details" && !element.hasAttribute("open");
    const visit = (child: Node) => {
      if (isClosed && child.nodeName !== "SUMMARY") return;
      const type = child.nodeType;
      if (type === TEXT_NODE) this.#text(child as Text, element, scope);
      else if (type === ELEMENT_NODE) this.#element(child as Element, scope);
    };
    eachChild(element, visit, tag, root);
  }

  #image(image: Element, scope: Scope): void {
    const alt = image.getAttribute("alt")?.trim();
    if (alt) this.#append(scope.inControl ? ` ${alt} ` : ` (image: ${alt}) `, scope, isOnScreen(image, scope.sight));
  }

  #text(node: Text, parent: Element, scope: Scope): void {
    const text = node.data.slice(0, MAX_CHARS);
    const keepsLines = text.includes("\n") && (this.#line || text.trim()) && keepsLineBreaks(parent);
    if (!this.#line && !text.trim()) return;
    const lines = keepsLines ? text.split("\n", MAX_ITEMS) : [text];
    const { seen, clip } = scope.sight;
    if (seen === "partly") this.#range.selectNodeContents(node);
    const box = seen === "partly" ? this.#range.getBoundingClientRect() : null;
    lines.forEach((line, index) => {
      if (index > 0) this.#endLine();
      if (!box) return this.#append(line, scope, seen === "wholly");
      const top = box.top + (box.height * index) / lines.length;
      this.#append(
        line,
        scope,
        touches({ left: box.left, right: box.right, top, bottom: top + box.height / lines.length }, clip),
      );
    });
  }

  #append(text: string, scope: Scope, onScreen: boolean): void {
    if (!scope.isVisible || scope.inLabel || scope.sight.folded !== "no") return;
    this.#line ??= newItem(scope.block, null, scope, false);
    this.#line.text += text;
    this.#line.onScreen ||= onScreen;
    this.#chars += text.length;
  }

  #endLine(): void {
    const line = this.#line;
    this.#line = null;
    if (line && (line.text = squeeze(line.text).replace(/^(\| ?)+|( ?\|)+$/g, ""))) this.items.push(line);
  }

  /** A label stands in for its checkbox or file input when that is hidden for the sake of looks. */
  #label(label: HTMLLabelElement, scope: Scope): void {
    const field = label.control;
    const isDrawn = field?.checkVisibility({ visibilityProperty: true });
    const standsIn = field instanceof HTMLInputElement && !isDrawn && /^(checkbox|radio|file)$/.test(field.type);
    if (standsIn) {
      this.#endLine();
      this.items.push({
        ...newItem(field, roleOf(field), scope, isOnScreen(label, scope.sight)),
        text: fieldName(field),
      });
    }
    const isName = !!field && holdsValue(field) && !givenName(field) && label.textContent.trim().length <= MAX_NAME;
    this.#children(label, "label", { ...scope, inControl: true, inLabel: isName && (standsIn || !!isDrawn) });
  }

  #control(element: Element, role: string, scope: Scope, scrolls: boolean): void {
    this.#endLine();
    const item = newItem(element, role, scope, isOnScreen(element, scope.sight));
    item.scrolls = scrolls;
    const start = this.items.push(item);
    if (role === "iframe") this.frames.push(element);
    if (holdsValue(element) || LEAVES.has(role)) {
      item.text = fieldName(element);
      item.isArea = LEAVES.has(role);
      return;
    }
    const inControl = scope.inControl || (role !== "clickable" && !AREAS.has(role));
    if (element.localName === "img") this.#image(element, { ...scope, inControl: true });
    else this.#children(element, element.localName, { ...scope, inControl, inLabel: false });
    this.#endLine();
    this.#absorb(item, start);
  }

  /** Makes a control's short text its name. Longer content, or other controls, stay as lines below it. */
  #absorb(item: Item, start: number): void {
    const { element, role } = item;
    const count = this.items.length - start;
    const inner = this.items.slice(start, start + MAX_GROUP + 1);
    const text = inner
      .map((line) => (line.role ? "" : line.text))
      .join(" ")
      .trim();
    const given = givenName(element);
    if (AREAS.has(role ?? "")) {
      Object.assign(item, { text: given, isArea: true });
    } else if (count <= MAX_NAME_LINES && text.length <= MAX_NAME && inner.every((line) => !line.role)) {
      this.items.length = start;
      item.text = given || text || fallbackName(element);
      item.heading ||= inner[0]?.heading ?? 0;
      // A name that hides the visible words would hide a total or a chosen value.
      if (given && text.length > 1 && !given.toLowerCase().includes(text.toLowerCase())) this.items.push(...inner);
    } else if (role === "clickable" && (count > MAX_GROUP || !text)) {
      if (item.scrolls) Object.assign(item, { role: "scrollable", text: given, isArea: true });
      else this.items.splice(start - 1, 1);
    } else {
      item.text = given || (inner.find((line) => !line.role) ?? inner[0])?.text.slice(0, 60) || "";
      if (!inner[0]?.role && inner[0]?.text === item.text) this.items.splice(start, 1);
    }
  }
}

function enter(
  element: Element,
  tag: string,
  style: CSSStyleDeclaration,
  display: string,
  isMarked: boolean,
  outer: Scope,
): Scope | null {
  const hasBox = display !== "inline" && display !== "contents";
  const sight = hasBox ? sightOf(element, style, outer.sight) : outer.sight;
  if (!sight) return null;
  const role = isMarked ? element.getAttribute("role") : null;
  return {
    sight,
    block: hasBox && !display.startsWith("inline") ? element : outer.block,
    row: hasBox && isRow(tag, role) ? element : outer.row,
    cursor: style.cursor,
    isVisible: style.visibility === "visible",
    inControl: outer.inControl,
    inLabel: outer.inLabel,
    heading: hasBox ? headingLevel(element, tag, role) || outer.heading : outer.heading,
    inTableRow: outer.inTableRow || (display === "table-row" && isShortRow(element)),
    depth: outer.depth + 1,
  };
}

function isShortRow(row: Element): boolean {
  return !row.querySelector("table, pre, li") && row.textContent.length <= MAX_ROW_TEXT;
}

function newItem(element: Element, role: string | null, scope: Scope, onScreen: boolean): Item {
  const { row, heading, sight } = scope;
  return { element, role, text: "", onScreen, pinned: sight.pinned, row, isArea: false, scrolls: false, heading };
}

function headingLevel(element: Element, tag: string, role: string | null): number {
  if (/^h[1-6]$/.test(tag)) return Number(tag[1]);
  if (role !== "heading") return 0;
  return Math.min(6, Math.max(1, Number(element.getAttribute("aria-level")) || 2));
}

function keepsLineBreaks(element: Element): boolean {
  return getComputedStyle(element).whiteSpaceCollapse !== "collapse";
}

function isOnScreen(element: Element, sight: Sight): boolean {
  return sight.seen === "partly" ? touches(element.getBoundingClientRect(), sight.clip) : sight.seen === "wholly";
}

/** The role of an element that acts as a control without saying so. */
function impliedRole(
  element: Element,
  tag: string,
  isMarked: boolean,
  scope: Scope,
  outer: Scope,
  scrolls: boolean,
): string | null {
  const isCandidate = tag !== "html" && tag !== "body" && !(tag === "label" && (element as HTMLLabelElement).control);
  const listens = hasListener(element);
  const looksActive = scope.cursor !== outer.cursor && HAND_CURSORS.has(scope.cursor);
  const isActive = outer.inControl
    ? listens && !outer.inLabel && !element.hasChildNodes()
    : listens ||
      looksActive ||
      (isMarked && element.getAttribute("draggable") === "true") ||
      isServedByList(element, scope);
  if (isActive && isCandidate && (element.hasChildNodes() || element.getBoundingClientRect().height > 0))
    return "clickable";
  return scrolls ? "scrollable" : null;
}

/** Lists often have one listener for all their rows. */
function isServedByList(element: Element, scope: Scope): boolean {
  const list = scope.row === element ? element.parentElement : null;
  const listens = (outer: Element | null) => !!outer && hasListener(outer) && outer.matches(LISTS);
  return !!list && (listens(list) || (list.localName === "tbody" && listens(list.parentElement)));
}
