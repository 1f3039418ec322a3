// Finds the elements that the style sheets single out, by anything but tags, classes and what they lie in.

/** Beyond these, the search would cost more than it saves. */
const MAX_RULES_PER_ELEMENT = 3;
const MAX_SELECTORS = 250;
const TOKEN = /\\.|"(?:[^"\\]|\\.)*"|[&,()[\]]|[^\\"&,()[\]]+/gs;
const PART = /::(before|after)/g;
/** Pseudo-classes, attributes, ids and siblings. */
const SINGLES_OUT = /(?<!\\)[:[#+~]/;
/** A class's name, unless it has a character that is given by its code. */
const CLASS = /(?<!\\)\.((?:[\w-]|\\[^\da-f])+)(?![\w\\\u0080-\uffff-])/gi;
/** Values that differ between the elements that one rule matches. */
const VARIES = /attr\([\w-]+ |sibling-(index|count)\(|random\(/;
/** No walk asks for these through a shared style. */
const ONLY_SHAPE =
  /^(margin|padding|border|outline|box-shadow|font-weight|line-height|(min-|max-)?(width|height)|top|left|right|bottom)/;

class Unknowable extends Error {}

/** The selectors of a list, each whole and with what is in its brackets left out. */
function split(list: string): { whole: string; outline: string }[] {
  const selectors = [{ whole: "", outline: "" }];
  let depth = 0;
  for (const token of list.match(TOKEN) ?? []) {
    if (token === "," && depth === 0) {
      selectors.push({ whole: "", outline: "" });
      continue;
    }
    const last = selectors.at(-1)!;
    if (token === ")" || token === "]") depth--;
    last.whole += token;
    if (depth === 0) last.outline += token;
    if (token === "(" || token === "[") depth++;
  }
  return selectors;
}

/** In lower case, as a page without a doctype ignores the case of classes. */
function classesInUse(): Set<string> {
  const lists = new Set<string>();
  for (const element of document.querySelectorAll("[class]"))
    lists.add(element.getAttribute("class")!);
  return new Set([...lists].join(" ").toLowerCase().split(/\s+/));
}

class Search {
  readonly selectors = new Set<string>();
  #classes: Set<string> | undefined;
  #rulesLeft: number;

  constructor(elementCount: number) {
    this.#rulesLeft = MAX_RULES_PER_ELEMENT * elementCount;
  }

  addRules(rules: CSSRuleList, parent: string | null): void {
    if ((this.#rulesLeft -= rules.length) < 0) throw new Unknowable();
    for (const rule of rules) {
      if (rule instanceof CSSStyleRule) this.#addStyleRule(rule, parent);
      else if (rule instanceof CSSImportRule && rule.styleSheet)
        this.addRules(rule.styleSheet.cssRules, null);
      else if (rule instanceof CSSScopeRule || rule instanceof CSSContainerRule)
        throw new Unknowable();
      else if (rule instanceof CSSGroupingRule) this.addRules(rule.cssRules, parent);
    }
  }

  #addStyleRule(rule: CSSStyleRule, parent: string | null): void {
    if (VARIES.test(rule.style.cssText)) throw new Unknowable();
    const resolve = (token: string) => (token === "&" ? `:is(${parent})` : token);
    const list = parent ? rule.selectorText.replace(TOKEN, resolve) : rule.selectorText;
    const hasNested = rule.cssRules.length > 0;
    if (hasNested) this.addRules(rule.cssRules, list);
    const singlesOut = (selector: string) => SINGLES_OUT.test(selector.replace(PART, ""));
    if (!singlesOut(list)) return;
    const live = split(list).filter(
      ({ whole, outline }) => singlesOut(whole) && this.#mayMatch(outline),
    );
    if (
      live.length === 0 ||
      (!hasNested && [...rule.style].every((property) => ONLY_SHAPE.test(property)))
    )
      return;
    for (const { whole } of live) this.selectors.add(whole.trim().replace(PART, ":where(*)"));
    if (this.selectors.size > MAX_SELECTORS) throw new Unknowable();
  }

  /** Most of a framework's rules are for classes that the page does not use. */
  #mayMatch(outline: string): boolean {
    const classes = (this.#classes ??= classesInUse());
    return [...outline.matchAll(CLASS)].every(([, name]) =>
      classes.has(name!.replace(/\\(.)/g, "$1").toLowerCase()),
    );
  }
}

/**
 * Each such element, with a mark that it shares with those that the same rules match.
 * Null if the sheets do not tell: one is from another site, or they are too large or too intricate.
 */
export function findSingledOut(elementCount: number): Map<Element, string> | null {
  const search = new Search(elementCount);
  try {
    for (const sheet of [...document.styleSheets, ...document.adoptedStyleSheets])
      search.addRules(sheet.cssRules, null);
    const marks = new Map<Element, string>();
    [...search.selectors].forEach((selector, index) => {
      for (const element of document.querySelectorAll(selector))
        marks.set(element, `${marks.get(element) ?? ""} ${index}`);
    });
    return marks;
  } catch (error) {
    if (error instanceof Unknowable || error instanceof DOMException) return null;
    throw error;
  }
}
