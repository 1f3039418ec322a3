// One pass over the drawn page, which lists its text and controls in reading order.

import { AREAS, absorb, impliedRole, needsStandIn, standInOf } from "./controls.ts";
import { Counters } from "./counters.ts";
import { eachChild, shadowOf } from "./dom.ts";
import { joinLayers } from "./editor-lines.ts";
import { editorOf, hasEditContext } from "./editors.ts";
import { Markers, type Part, gaugeText, graphicName, partText } from "./generated.ts";
import { suspectHost } from "./hints.ts";
import { areasOf } from "./image-maps.ts";
import { Kinship } from "./kin.ts";
import { type Item, Lines, newItem } from "./lines.ts";
import { mayBeMask } from "./masks.ts";
import { type Probe, candidate, distrustedIn, looksTheSame, remember } from "./memory.ts";
import { MAX_NAME, fieldName, givenName } from "./names.ts";
import { Prose, shiftSign } from "./prose.ts";
import { holdsValue, nativeRole, roleOf } from "./roles.ts";
import {
  type Scope,
  enter,
  isInPlace,
  isOnScreen,
  isSetApart,
  marksOf,
  outermost,
  showsText,
} from "./scope.ts";
import { echoesOfSecrets } from "./secrets.ts";
import { boxOf, hasArea, touches, viewport } from "./sight.ts";
import { stackedChildren } from "./stacks.ts";
import {
  Columns,
  hasRowSpans,
  isCell,
  isInCollapsedColumn,
  isTableRow,
  readsAsOneLine,
} from "./tables.ts";
import type { Transcript } from "./transcript.ts";

const SNAPSHOT_BOUNDS = { items: 200_000, chars: 3_000_000, ms: 8000 };
const FILE_BOUNDS = { items: 1_000_000, chars: 10_000_000, ms: 12_000 };
const MAX_DEPTH = 400;
/** Smaller frames are there to track, not to be read. */
const MIN_FRAME_SIDE = 5;

const SKIPPED = new Set([
  "script",
  "style",
  "noscript",
  "template",
  "head",
  "title",
  "desc",
  "defs",
  "datalist",
]);
const LEAVES = new Set(["iframe", "canvas", "video", "audio"]);
const GAP = "[The page is too large or too deep to read whole, so some is missing here.]";
const { ELEMENT_NODE, TEXT_NODE } = Node;

export class Walk {
  readonly roots: ShadowRoot[] = [];
  /** Blank boxes on the screen that may lie over text. */
  readonly masks: Element[] = [];
  /** Some of the page was left out. What is on the screen never is, unless it is nested too deep. */
  isCut = false;
  #lines = new Lines();
  #prose = new Prose(this.#lines);
  #markers = new Markers();
  #counters = new Counters();
  #kinship = new Kinship();
  #probes: Probe[] = [];
  #rowSpans = new Map<Node | null, number[]>();
  #secrets: Element[] = [];
  #editors = new Set<Element>();
  /** Counts what makes a control's name differ from its visible text. */
  #oddities = 0;
  /** Counts what can change without a trace in the block around it, which then must not be remembered. */
  #volatiles = 0;
  #visited = 0;
  #transcript: Transcript | null;
  #bounds: typeof SNAPSHOT_BOUNDS;
  #deadline: number;
  #isSpent = false;

  /** Only readings after `distrusted` are remembered from. With Infinity, this one is not remembered either. */
  constructor(root: Element, distrusted: number, transcript: Transcript | null = null) {
    this.#transcript = transcript;
    this.#bounds = transcript ? FILE_BOUNDS : SNAPSHOT_BOUNDS;
    this.#deadline = performance.now() + this.#bounds.ms;
    this.#secrets.push(...echoesOfSecrets(root));
    this.#element(root, outermost(root, distrusted));
    this.#lines.endLine();
    joinLayers(this.#editors, this.items);
  }

  get items(): Item[] {
    return this.#lines.items;
  }

  #element(element: Element, outer: Scope): void {
    const tag = element.localName;
    if (SKIPPED.has(tag) || this.#skips(element, outer)) return;
    const distrusted = distrustedIn(element, outer.distrusted);
    if (this.#recall(element, distrusted, outer)) return;
    const kin = this.#kinship.of(element, tag, outer.kin);
    const { style } = kin;
    const { display } = style;
    if (display === "none") return void this.#probes.push([element, false]);
    if (tag === "br") return this.#break(style, outer);
    const marks = marksOf(element);
    const isMarked = marks === "meaning";
    if (isMarked && element.getAttribute("hidden") === "until-found") return;
    const role = isMarked ? element.getAttribute("role") : null;
    const scope = enter(element, tag, role, marks, kin, display, outer);
    scope.distrusted = scope.box && hasRowSpans(element, tag) ? Infinity : distrusted;
    scope.isMuted ||= this.#secrets.includes(element);
    if (isMarked) this.#oddities++;
    if (scope.isFixed) this.#volatiles++;
    if (mayBeMask(element, scope)) this.masks.push(element);

    if (scope.display === "table-cell" && isInCollapsedColumn(element, scope.box)) return;
    if (this.#transcript && scope.columns && isCell(tag, role, display))
      return this.#transcribeCell(element, tag, role, scope, outer);
    const inCell = isCell(tag, role, display) && this.#enterCell(element, scope);
    // A grid lays out the cells of a row that has no box of its own.
    const hasLines =
      scope.block === element || (display === "contents" && isTableRow(tag, role, display));
    if (hasLines && !outer.inRow && !inCell) return this.#block(element, tag, role, scope, outer);
    this.#probe(element, scope);
    const standsApart = isSetApart(element, scope);
    if (standsApart) this.#lines.space();
    if (scope.isPlacedWord && showsText(scope) && !scope.inRow)
      this.#prose.place(scope.box!, scope);
    this.#content(element, tag, role, scope, outer);
    if (standsApart) this.#lines.spaceWords();
  }

  /** Once a reading has reached its bounds, it goes on only with what is on the screen. */
  #skips(element: Element, { sight, depth }: Scope): boolean {
    const isLate = ++this.#visited % 1024 === 0 && performance.now() > this.#deadline;
    const { items, chars } = this.#bounds;
    this.#isSpent ||= isLate || this.items.length >= items || this.#lines.length >= chars;
    if (depth <= MAX_DEPTH) {
      if (!this.#isSpent) return false;
      const box = boxOf(element);
      if (!hasArea(box) || touches(box, sight.clip)) return false;
    }
    this.isCut = true;
    this.#volatiles++;
    this.#lines.endLine();
    if (this.items.at(-1)?.text !== GAP) {
      this.items.push({
        ...newItem(element, null, { block: element, row: null, heading: 0, sight }, false),
        text: GAP,
      });
    }
    return true;
  }

  #recall(element: Element, distrusted: number, outer: Scope): boolean {
    const block = candidate(element, distrusted);
    if (!block || this.#lines.hasMarker || outer.inRow || !isInPlace(outer) || outer.isTransparent)
      return false;
    const box = boxOf(element);
    if (touches(box, outer.sight.clip) || !looksTheSame(block, box)) return false;
    this.#lines.endLine();
    this.#lines.addAgain(block.items);
    for (const probe of block.probes) this.#probes.push(probe);
    return true;
  }

  #probe(element: Element, scope: Scope): void {
    const isVisible = scope.isVisible && !scope.isTransparent;
    if (scope.display !== "contents" && (scope.box || !isVisible))
      this.#probes.push([element, isVisible]);
  }

  /** Reads an element that has lines of its own, and remembers them if it is off the screen. */
  #block(element: Element, tag: string, role: string | null, scope: Scope, outer: Scope): void {
    this.#lines.endLine();
    const [firstItem, firstProbe] = [this.items.length, this.#probes.length];
    const [volatiles, hadMarker] = [this.#volatiles + this.#counters.uses, this.#lines.hasMarker];
    this.#probe(element, scope);
    if (scope.display === "list-item" && showsText(scope)) {
      const marker = this.#markers.of(element, scope.style);
      if (marker) this.#lines.mark(marker, scope, scope.sight.seen !== "not");
    }
    const isRow = isTableRow(tag, role, scope.display);
    if (isRow) this.#enterRow(element, scope);
    this.#content(element, tag, role, scope, outer);
    this.#lines.endLine();
    if (scope.display === "list-item") this.#lines.flushMarker();
    if (isRow && !this.#transcript) this.#dropIfEmpty(firstItem);

    const isSteady =
      volatiles === this.#volatiles + this.#counters.uses && !scope.isFixed && !hadMarker;
    if (
      !isSteady ||
      !scope.box ||
      scope.sight.seen !== "not" ||
      !isInPlace(scope) ||
      outer.distrusted === Infinity
    )
      return;
    const items = this.items.slice(firstItem);
    if (!items.some((item) => item.onScreen))
      remember(element, scope.box, items, this.#probes.slice(firstProbe));
  }

  #enterRow(row: Element, scope: Scope): void {
    const filled = this.#rowSpans.get(row.parentNode) ?? [];
    this.#rowSpans.set(row.parentNode, filled);
    scope.columns = new Columns(row, filled);
    scope.inRow = !this.#transcript && readsAsOneLine(row);
  }

  #transcribeCell(
    element: Element,
    tag: string,
    role: string | null,
    scope: Scope,
    outer: Scope,
  ): void {
    const columns = scope.columns!;
    scope.columns = null;
    columns.place(element);
    this.#lines.endLine();
    const cell = { element, row: columns.row, column: columns.current, from: this.items.length };
    this.#content(element, tag, role, scope, outer);
    this.#lines.endLine();
    this.#transcript!.cells.push({ ...cell, to: this.items.length });
  }

  /** Marks the borders before a cell. Returns whether it is in a row at all. */
  #enterCell(cell: Element, scope: Scope): boolean {
    if (!scope.columns && scope.display !== "table-cell") return false;
    const borders = scope.columns?.place(cell) ?? Number(this.#lines.isMidLine);
    scope.columns = null;
    if (borders > 0 && scope.hasBorders && scope.sight.hiding === null && !scope.isMuted) {
      this.#lines.addBorders(borders, scope, scope.sight.seen !== "not");
    }
    return true;
  }

  #dropIfEmpty(firstItem: number): void {
    const isOnlyBorders = (item: Item) => !item.role && /^[| ]*$/.test(item.text);
    if (this.items.length === firstItem + 1 && isOnlyBorders(this.items[firstItem]!))
      this.items.pop();
  }

  #break(style: CSSStyleDeclaration, outer: Scope): void {
    if (outer.inRow) this.#lines.space();
    else if (style.whiteSpaceCollapse === "collapse") this.#lines.endLine();
    else this.#lines.breakLine();
  }

  /** Reads an element as what it is: a control, a graphic, or the text and elements in it. */
  #content(
    element: Element,
    tag: string,
    ariaRole: string | null,
    scope: Scope,
    outer: Scope,
  ): void {
    if (!scope.isVisible) return this.#children(element, tag, scope);
    const isMarked = scope.marks === "meaning";
    const mayCarryKeys = tag === "textarea" || (isMarked && hasEditContext(element));
    const editor = mayCarryKeys ? editorOf(element) : null;
    if (editor) return this.#carrier(element, editor, scope);
    if (tag === "input" && needsStandIn(element)) {
      // Without a label, a file input is still the way to give the page a file.
      if (element.type === "file" && isInPlace(outer) && !standInOf(element))
        this.#control(element, "file", scope);
      return;
    }
    if (!isInPlace(scope))
      return holdsValue(element) ? undefined : this.#children(element, tag, scope);

    const declared = isMarked || tag === "body" ? roleOf(element) : nativeRole(element, tag);
    const role = declared ?? impliedRole(element, tag, isMarked, scope, outer);
    if (role && isOffered(element, role, scope)) return this.#control(element, role, scope);
    if (declared && (holdsValue(element) || LEAVES.has(declared))) return;
    if (tag === "label") return this.#label(element as HTMLLabelElement, scope);
    if (this.#graphic(element, tag, ariaRole, scope)) return;
    const sign = shiftSign(element, tag, scope);
    if (sign) this.#lines.enclose(sign, ")", () => this.#children(element, tag, scope));
    else this.#children(element, tag, scope);
  }

  #children(element: Element, tag: string, scope: Scope): void {
    const root = shadowOf(element);
    if (root) this.roots.push(root);
    if (root) this.#secrets.push(...echoesOfSecrets(root));
    else suspectHost(element, tag);
    if (scope.box && scope.style.contentVisibility === "hidden") return;
    const isClosed = tag === "details" && !element.hasAttribute("open");
    const visit = (child: Node) => {
      if (isClosed && child.nodeName !== "SUMMARY") return;
      const type = child.nodeType;
      if (type === TEXT_NODE) this.#prose.add(child as Text, element, scope);
      else if (type === ELEMENT_NODE) this.#element(child as Element, scope);
    };
    this.#part(element, "::before", scope);
    const stack = scope.block === element && !root ? stackedChildren(element) : null;
    if (stack) stack.forEach(visit);
    else eachChild(element, visit, tag, root);
    this.#part(element, "::after", scope);
  }

  #part(element: Element, part: Part, scope: Scope): void {
    const text =
      showsText(scope) && scope.kin.hasParts ? partText(element, part, this.#counters) : "";
    if (text) this.#prose.addSign(text, scope, isOnScreen(element, scope));
  }

  /** Gives the meaning of a picture, an icon or a gauge. Returns whether that is all there is to the element. */
  #graphic(element: Element, tag: string, role: string | null, scope: Scope): boolean {
    const gauge = gaugeText(element, tag, role);
    const isIcon = scope.marks === "meaning" && !element.hasChildNodes() && hasArea(boxOf(element));
    // A viewer names the region of each page that it paints, or has yet to paint.
    const isPainted =
      role === "region" &&
      (element.querySelector("canvas") !== null || !element.textContent.trim());
    const isPicture = tag === "img" || tag === "svg" || role === "img" || isIcon || isPainted;
    const name = isPicture && !gauge ? graphicName(element) : "";
    if (gauge || name) {
      const words =
        gauge ?? (scope.inControl ? name : `(${isPainted ? "region" : "image"}: ${name})`);
      this.#prose.addSign(` ${words} `, scope, isOnScreen(element, scope));
      this.#oddities++;
    }
    for (const area of tag === "img" ? areasOf(element as HTMLImageElement) : []) {
      this.#addField(area, "link", element, scope);
    }
    return tag === "img" || tag === "progress" || tag === "meter";
  }

  /** Lists a control that has no content to read, at the place of the element that shows it. */
  #addField(field: Element, role: string, shownBy: Element, scope: Scope): Item {
    const item = newItem(field, role, scope, isOnScreen(shownBy, scope));
    item.text = fieldName(field);
    if (this.#transcript && role !== "iframe") this.#transcript.addField(field, this.#lines, scope);
    else this.#lines.addControl(item, scope.inRow);
    return item;
  }

  /** An editor's own lines follow as text. A field that it keeps only for screen readers is left out. */
  #carrier(field: Element, editor: Element, scope: Scope): void {
    if (
      field.getAttribute("aria-hidden") === "true" ||
      !editor.checkVisibility({ opacityProperty: true })
    )
      return;
    this.#editors.add(editor);
    this.#volatiles++;
    this.#addField(field, "textbox", editor, scope).onScreen = touches(boxOf(editor), viewport());
  }

  #label(label: HTMLLabelElement, scope: Scope): void {
    const field = label.control;
    const standsIn = !!field && needsStandIn(field) && standInOf(field) === label;
    if (standsIn) this.#addField(field, roleOf(field)!, label, scope);
    const isListed = standsIn || !!field?.checkVisibility({ visibilityProperty: true });
    const isName =
      !this.#transcript && !!field && isListed && holdsValue(field) && !givenName(field);
    const isShort = label.textContent.trim().length <= MAX_NAME;
    scope.inControl = true;
    scope.isMuted ||= isName && isShort && !scope.isStruck && !hasStruckText(label);
    this.#children(label, "label", scope);
  }

  #control(element: Element, role: string, scope: Scope): void {
    const scrolls = scope.box !== null && scope.sight.scrolls;
    if (holdsValue(element) || LEAVES.has(role)) {
      Object.assign(this.#addField(element, role, element, scope), {
        scrolls,
        isArea: LEAVES.has(role),
      });
      if (role === "iframe") this.#lines.endLine();
      return;
    }
    if (this.#transcript) {
      return this.#transcript.addControl(element, this.#lines, () => {
        if (!this.#graphic(element, element.localName, null, scope))
          this.#children(element, element.localName, scope);
      });
    }
    const item = newItem(element, role, scope, isOnScreen(element, scope));
    item.scrolls = scrolls;
    // A whole row that can be clicked has a line of its own, before that of its cells.
    const inRow = scope.inRow && scope.columns === null;
    this.#lines.addControl(item, inRow);
    const [start, oddities] = [this.items.length, this.#oddities + this.#prose.unseen];
    const inControl = scope.inControl || (role !== "clickable" && !AREAS.has(role));
    const inner = { ...scope, inControl, isMuted: scope.isMuted && !scope.inControl };
    // A menu may lay out its items as rows, and an item's name has no columns.
    if (inControl && !inRow && scope.columns) inner.hasBorders = false;
    const tag = element.localName;
    if (tag === "img") this.#graphic(element, tag, null, { ...inner, inControl: true });
    else this.#children(element, tag, inner);
    this.#lines.pause(inRow);
    absorb(this.items, start, oddities === this.#oddities + this.#prose.unseen);
  }
}

/**
 * Whether a control in view is there for a person to use. A transparent field lies over its styled label, and a
 * transparent button shows when it is pointed at.
 */
function isOffered(element: Element, role: string, { isTransparent, style }: Scope): boolean {
  if (role === "iframe" && Math.min(element.clientWidth, element.clientHeight) < MIN_FRAME_SIDE)
    return false;
  if (element.localName === "textarea" && element.matches("[readonly][aria-hidden=true]"))
    return false;
  if (!isTransparent) return true;
  if (element.localName === "input" && style.opacity === "0")
    return element.parentElement?.checkVisibility({ opacityProperty: true }) ?? true;
  return (
    style.pointerEvents !== "none" &&
    role !== "link" &&
    role !== "clickable" &&
    !AREAS.has(role) &&
    !LEAVES.has(role)
  );
}

/** A name cannot show that its words are struck, so such a label is also read as text. */
function hasStruckText(label: Element): boolean {
  return [label, ...label.querySelectorAll("*")].some((part) =>
    getComputedStyle(part).textDecorationLine.includes("line-through"),
  );
}
