// Words that a person reads although no text node holds them: those that CSS adds, and the meaning of graphics.

import { type Counters, formatCount } from "./counters.ts";
import { shorten, squeeze } from "./dom.ts";

const MAX_GRAPHIC_NAME = 200;
const TOKEN =
  /"((?:[^"\\]|\\.)*)"|(counters?)\(([^)]*)\)|url\("(?:[^"\\]|\\.)*"\)|(?<!no-)(open|close)-quote|(\/)/g;

export type Part = "::before" | "::after";

function unescape(text: string): string {
  return text.replace(/\\([\da-f]{1,6}) ?|\\(.)/gi, (_, code?: string, char?: string) =>
    code ? String.fromCodePoint(parseInt(code, 16)) : char!,
  );
}

export function hasParts(element: Element): boolean {
  const has = (part: Part) => !/^(none|normal)$/.test(getComputedStyle(element, part).content);
  return has("::before") || has("::after");
}

/** The text of a `::before` or `::after`. Counters are given only with `counters`. */
export function partText(element: Element, part: Part, counters?: Counters): string {
  const style = getComputedStyle(element, part);
  const { content } = style;
  if (content === "none" || content === "normal" || content === '""') return "";
  const isShown =
    style.display !== "none" && style.visibility === "visible" && style.opacity !== "0";
  if (!isShown || style.fontSize === "0px") return "";
  let text = "";
  for (const [, quoted, counter, names, quote, slash] of content.matchAll(TOKEN)) {
    // What follows a slash is the author's own wording for what came before it.
    if (slash && !content.endsWith('/ ""')) text = "";
    if (quoted) text += unescape(quoted);
    if (counter) text += counters?.text(element, part, names!) ?? "";
    if (quote) text += quote === "open" ? "“" : "”";
  }
  // Icon fonts draw from the private-use area, which says nothing to a reader.
  text = text.replace(/[\p{Co}\u200b\ufeff]/gu, "").replace(/\s+/g, " ");
  const standsApart =
    style.display !== "inline" || parseFloat(style.marginLeft) + parseFloat(style.marginRight) > 0;
  return text && standsApart ? ` ${text} ` : text;
}

/** Numbers the items of lists. Valid while the page stands still. */
export class Markers {
  #numbers = new Map<Element, number>();

  /** The number or sign before a list's item. A plain bullet says nothing, and is left out. */
  of(item: Element, style: CSSStyleDeclaration): string {
    const kind = style.listStyleType;
    if (kind.startsWith('"')) return unescape(kind.slice(1, -1));
    if (/^(none|disc|circle|square|disclosure)/.test(kind)) return "";
    if (!this.#numbers.has(item) && item.parentElement) this.#number(item.parentElement);
    return `${formatCount(this.#numbers.get(item) ?? 1, kind)}.`;
  }

  #number(list: Element): void {
    const items = [...list.children].filter(
      (child) => getComputedStyle(child).display === "list-item",
    );
    const isReversed = list.hasAttribute("reversed");
    const given = (element: Element, name: string) => parseInt(element.getAttribute(name) ?? "");
    let number = given(list, "start");
    if (Number.isNaN(number)) number = isReversed ? items.length : 1;
    for (const item of items) {
      if (!Number.isNaN(given(item, "value"))) number = given(item, "value");
      this.#numbers.set(item, number);
      number += isReversed ? -1 : 1;
    }
  }
}

/** What a picture or an icon is said to show. */
export function graphicName(element: Element): string {
  const title =
    element.localName === "svg" ? element.querySelector(":scope > title")?.textContent : null;
  const attribute = (name: string) => element.getAttribute(name)?.trim();
  const isDecoration = element.getAttribute("alt") === "";
  const name =
    attribute("aria-label") ||
    attribute("alt") ||
    title ||
    (isDecoration ? "" : attribute("title"));
  return shorten(squeeze(name?.replace(/\p{Bidi_Control}/gu, "") ?? ""), MAX_GRAPHIC_NAME);
}

/** How full a progress bar or a meter is, or null if the element is neither. */
export function gaugeText(element: Element, tag: string, role: string | null): string | null {
  const isNative = tag === "progress" || tag === "meter";
  if (!isNative && role !== "progressbar" && role !== "meter") return null;
  const kind = tag === "meter" || role === "meter" ? "meter" : "progress";
  const native = isNative && element.hasAttribute("value") ? (element as HTMLMeterElement) : null;
  const value = native?.value ?? element.getAttribute("aria-valuenow");
  const most = native?.max ?? element.getAttribute("aria-valuemax") ?? 100;
  const amount =
    element.getAttribute("aria-valuetext") ?? (value === null ? "busy" : `${value} of ${most}`);
  return `(${kind}: ${shorten(squeeze(`${element.getAttribute("aria-label") ?? ""} ${amount}`), MAX_GRAPHIC_NAME)})`;
}
