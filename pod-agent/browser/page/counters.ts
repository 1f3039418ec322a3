// CSS counters. Chromium tells a script which counter a box shows but not its value, so they are counted again here.

import { eachChild } from "./dom.ts";
import type { Part } from "./generated.ts";

/** Beyond this many elements, counters are left out. */
const MAX_ELEMENTS = 30_000;
const ROMAN = Object.entries({
  m: 1000,
  cm: 900,
  d: 500,
  cd: 400,
  c: 100,
  xc: 90,
  l: 50,
  xl: 40,
  x: 10,
  ix: 9,
  v: 5,
  iv: 4,
  i: 1,
});

interface Counter {
  name: string;
  value: number;
  /** The counter ends with this element. */
  within: Element;
}

export function formatCount(count: number, kind: string): string {
  let text = "";
  if (/alpha|latin/.test(kind) && count > 0) {
    for (let rest = count; rest > 0; rest = Math.floor((rest - 1) / 26)) {
      text = String.fromCharCode(97 + ((rest - 1) % 26)) + text;
    }
  } else if (/roman/.test(kind) && count > 0 && count < 4000) {
    let rest = count;
    for (const [letters, worth] of ROMAN) {
      text += letters.repeat(Math.floor(rest / worth));
      rest %= worth;
    }
  } else {
    text = String(count).padStart(kind === "decimal-leading-zero" ? 2 : 1, "0");
  }
  return kind.startsWith("upper") ? text.toUpperCase() : text;
}

function pairsOf(property: string): [string, number][] {
  return [...property.matchAll(/(\S+) (-?\d+)/g)].map(([, name, amount]) => [
    name!,
    Number(amount),
  ]);
}

/** Counts the whole document when first asked. Valid while the page stands still. */
export class Counters {
  /** How often a value has been asked for. */
  uses = 0;
  #open: Counter[] = [];
  #shown = { "::before": new Map<Element, Counter[]>(), "::after": new Map<Element, Counter[]>() };
  #visited = 0;

  /** The text of `counter(…)` or `counters(…)`, given what is between the brackets. */
  text(element: Element, part: Part, details: string): string {
    if (this.uses++ === 0) this.#visit(document.documentElement, document.documentElement);
    const [, name, joint, kind = "decimal"] =
      /^([^,]+)(?:, "(.*)")?(?:, (.+))?$/.exec(details) ?? [];
    const nested = this.#shown[part].get(element)?.filter((counter) => counter.name === name) ?? [];
    const counts = nested.map(({ value }) => formatCount(value, kind));
    return joint === undefined ? (counts.at(-1) ?? "") : counts.join(joint);
  }

  #visit(element: Element, parent: Element): void {
    const style = getComputedStyle(element);
    if (style.display === "none" || ++this.#visited > MAX_ELEMENTS) return;
    this.#apply(style, parent);
    this.#visitPart(element, "::before");
    eachChild(element, (child) => child instanceof Element && this.#visit(child, element));
    this.#visitPart(element, "::after");
    while (this.#open.at(-1)?.within === element) this.#open.pop();
  }

  #visitPart(element: Element, part: Part): void {
    const style = getComputedStyle(element, part);
    if (style.content === "none" || style.display === "none") return;
    this.#apply(style, element);
    if (style.content.includes("counter"))
      this.#shown[part].set(
        element,
        this.#open.map((open) => ({ ...open })),
      );
  }

  #apply(style: CSSStyleDeclaration, within: Element): void {
    const start = (name: string) => {
      const counter = { name, value: 0, within };
      this.#open.push(counter);
      return counter;
    };
    const find = (name: string) => this.#open.findLast((counter) => counter.name === name);
    for (const [name, value] of pairsOf(style.counterReset)) {
      const siblings = find(name);
      (siblings?.within === within ? siblings : start(name)).value = value;
    }
    for (const [name, amount] of pairsOf(style.counterIncrement))
      (find(name) ?? start(name)).value += amount;
    for (const [name, value] of pairsOf(style.counterSet))
      (find(name) ?? start(name)).value = value;
  }
}
