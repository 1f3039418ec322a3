// What a control is called.

import { eachChild, quote, shorten, squeeze } from "./dom.ts";
import { labelsOf } from "./labels.ts";
import { holdsValue, roleOf } from "./roles.ts";

export const MAX_NAME = 150;

/** An element's readable text, which never includes the value of a field. */
export function textOf(element: Element): string {
  let text = "";
  const collect = (node: Node) => {
    if (text.length > 4 * MAX_NAME) return;
    if (node instanceof Text) text += node.data.replace(/\s+/g, " ");
    if (!(node instanceof Element) || holdsValue(node) || node.getAttribute("aria-hidden") === "true") return;
    const { display } = getComputedStyle(node);
    if (display === "none") return;
    const gap = display === "inline" ? "" : " ";
    text += gap + (node.getAttribute("alt") ?? "");
    eachChild(node, collect);
    text += gap;
  };
  eachChild(element, collect);
  return squeeze(text);
}

function attribute(element: Element, name: string): string {
  const value = element.getAttribute(name);
  return value ? squeeze(value) : "";
}

/** The name that the author gave on purpose, which outranks the content. */
export function givenName(element: Element): string {
  const root = element.getRootNode() as Document | ShadowRoot;
  const sources = element
    .getAttribute("aria-labelledby")
    ?.split(/\s+/)
    .map((id) => root.getElementById(id));
  const referred = sources
    ?.map((source) => (source && !holdsValue(source) ? textOf(source) : ""))
    .join(" ")
    .trim();
  return referred || attribute(element, "aria-label");
}

export function fieldName(element: Element): string {
  const labelled = givenName(element) || labelsOf(element).map(textOf).join(" ").trim();
  if (labelled) return labelled;
  if (element instanceof HTMLInputElement && /^(button|submit|reset|image)$/.test(element.type)) {
    return squeeze(element.alt || element.value) || attribute(element, "title") || element.type;
  }
  const before = element.previousElementSibling;
  const looseLabel = before instanceof HTMLLabelElement && !before.control ? textOf(before) : "";
  const hint = (name: string) => attribute(element, name);
  return hint("title") || hint("placeholder") || hint("aria-placeholder") || looseLabel || hint("name") || hint("id");
}

/** The best guess for a control without text, such as an icon. */
export function fallbackName(element: Element): string {
  const inner = element.querySelector("[aria-label], [title], title");
  const innerName =
    inner && (attribute(inner, "aria-label") || attribute(inner, "title") || squeeze(inner.textContent));
  const drawn = ["::before", "::after"].map(
    (part) => /^"(.*)"/.exec(getComputedStyle(element, part).content)?.[1] ?? "",
  );
  // Icon fonts draw from the private-use area, which says nothing to a reader.
  const generated = squeeze(drawn.join(" ").replace(/\p{Co}/gu, ""));
  return attribute(element, "title") || innerName || generated || lastWords(codeName(element));
}

/** Class lists go from the general to the particular. */
function lastWords(text: string): string {
  return text.length > 40 ? text.slice(-40).replace(/^\S* /, "") : text;
}

/** What the page's source calls an element. */
function codeName(element: Element): string {
  const icon = element.querySelector("img, use, svg[class], i[class], span[class]") ?? element;
  const source = icon.getAttribute("src") ?? (icon === element ? null : icon.getAttribute("href"));
  const file = source?.startsWith("data:") ? null : source?.match(/([\w-]+)(\.\w+)?(\?.*)?$/)?.[1];
  return file || attribute(icon, "class") || attribute(element, "class") || attribute(element, "id");
}

/** How a message refers to any element. */
export function describe(element: Element, otherwise = element.localName): string {
  const name = holdsValue(element)
    ? fieldName(element)
    : givenName(element) || textOf(element) || fallbackName(element);
  return `${roleOf(element) ?? otherwise} ${quote(shorten(name, 80))}`;
}
