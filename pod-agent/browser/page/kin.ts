// Elements that are sure to have the same style, so that a walk asks only the first of them.
//
// Asking for styles is most of a walk's cost, and a large page repeats itself. Two elements are kin if their parents
// are, they have the same tag, classes and plain attributes, the same rules single them out, and neither is animated.

import { shadowOf } from "./dom.ts";
import { hasParts } from "./generated.ts";
import { findSingledOut } from "./sheets.ts";

/** The search of the style sheets pays only for a walk that has met this many elements, and this share of the page's. */
const MIN_ELEMENTS = 150;
const MIN_SHARE = 1 / 16;
/** The browser's own style sheet treats all elements of one of these tags alike, if they have only these attributes. */
const PLAIN_TAG =
  /^(a|abbr|article|b|blockquote|br|button|cite|code|d[dlt]|details|div|em|h[1-6]|i|kbd|label|li|[ou]l|p|pre|section|small|span|strong|su[bp]|summary|table|t(head|body)|t[dhr]|time|wbr)$/;
const PLAIN_ATTRIBUTE =
  /^(class|id|href|title|role|name|rel|target|tabindex|open|datetime|scope|(col|row)span|data-.*|aria-.*)$/;

/** A style that asks for each property once. */
function remembering(style: CSSStyleDeclaration): CSSStyleDeclaration {
  const known = new Map<string, unknown>();
  const get = (_: unknown, property: string) => {
    let value = known.get(property);
    if (value === undefined) known.set(property, (value = Reflect.get(style, property)));
    return value;
  };
  return new Proxy({}, { get }) as CSSStyleDeclaration;
}

export class Kin {
  /** The style of each of them, apart from sizes, margins and places. */
  readonly style: CSSStyleDeclaration;
  /** A shadow root's own sheets may reach them: they host one, or lie in its host. */
  readonly isShadowed: boolean;
  #first: Element;
  #hasParts: boolean | undefined;
  /** By tag, mark and attributes. Null for those that are not plain. */
  #children: Map<string, Kin | null> | undefined;

  constructor(first: Element, isShadowed: boolean, style = getComputedStyle(first)) {
    this.style = style;
    this.isShadowed = isShadowed;
    this.#first = first;
  }

  /** Whether they have a `::before` or an `::after`. */
  get hasParts(): boolean {
    return (this.#hasParts ??= hasParts(this.#first));
  }

  /** The kin of a child, if it is plain. `mark` tells what singles it out. */
  ofChild(child: Element, tag: string, mark: string): Kin | null {
    const names = child.hasAttributes() ? child.getAttributeNames() : [];
    const key =
      names.length > 0 ? `${tag}${mark}/${names}/${child.getAttribute("class")}` : tag + mark;
    let kin = (this.#children ??= new Map<string, Kin | null>()).get(key);
    if (kin === undefined) {
      const isPlain = PLAIN_TAG.test(tag) && names.every((name) => PLAIN_ATTRIBUTE.test(name));
      kin = isPlain ? new Kin(child, false, remembering(getComputedStyle(child))) : null;
      this.#children.set(key, kin);
    }
    return kin;
  }
}

/** Sorts the elements of one walk into kin. Valid while the page stands still. */
export class Kinship {
  #met = 0;
  #searchAt = MIN_ELEMENTS;
  /** Null while no styles may be shared. */
  #marks: Map<Element, string> | null = null;

  of(element: Element, tag: string, parent: Kin): Kin {
    if (++this.#met === this.#searchAt) this.#search();
    const isShadowed = parent.isShadowed || shadowOf(element) !== null;
    const mark = isShadowed || !this.#marks ? null : (this.#marks.get(element) ?? "");
    return (mark !== null && parent.ofChild(element, tag, mark)) || new Kin(element, isShadowed);
  }

  #search(): void {
    const count = document.getElementsByTagName("*").length;
    this.#searchAt = Math.floor(count * MIN_SHARE);
    if (this.#met < this.#searchAt) return;
    this.#marks = findSingledOut(count);
    document.getAnimations().forEach(({ effect }, index) => {
      if (effect instanceof KeyframeEffect && effect.target)
        this.#marks?.set(effect.target, ` animation ${index}`);
    });
  }
}
