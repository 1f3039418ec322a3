// What a control is called.

import { eachChild, quote, shorten, squeeze } from "./dom.ts";
import { type Part, graphicName, partText } from "./generated.ts";
import { labelsOf } from "./labels.ts";
import { holdsValue, roleOf } from "./roles.ts";

export const MAX_NAME = 150;
const SHIFTS: Record<string, string> = { sup: "^(", sub: "_(" };

interface Reader {
  /** A hidden element still gives a name if it is named as the source of one. */
  readsHidden: boolean;
  /** Whether signs that CSS draws count, such as the box before a styled checkbox's label. */
  readsSigns: boolean;
}

/** What an element's content calls it, as a screen reader would say it. It never includes the value of a field. */
function spokenText(element: Element, { readsHidden, readsSigns }: Reader): string {
  let text = "";
  const addPart = (outer: Element, part: Part) => {
    const drawn = partText(outer, part);
    if (readsSigns || /[\p{L}\p{N}]/u.test(drawn)) text += drawn;
  };
  const addContent = (outer: Element, isVisible: boolean) => {
    addPart(outer, "::before");
    eachChild(outer, (child) => {
      if (text.length > 4 * MAX_NAME) return;
      if (child instanceof Element) addElement(child);
      else if (child instanceof Text && isVisible)
        text += child.data.slice(0, 8 * MAX_NAME).replace(/\s+/g, " ");
    });
    addPart(outer, "::after");
  };
  const addElement = (inner: Element) => {
    if (holdsValue(inner) || inner.matches("script, style, title, desc")) return;
    const { display, visibility } = getComputedStyle(inner);
    if (!readsHidden && (display === "none" || inner.getAttribute("aria-hidden") === "true"))
      return;
    const isVisible = readsHidden || visibility === "visible";
    const label = inner.matches("img, svg, :empty")
      ? graphicName(inner)
      : attribute(inner, "aria-label");
    const gap = display === "inline" && !label && inner.localName !== "br" ? "" : " ";
    const shift = SHIFTS[inner.localName];
    text += shift ?? gap;
    if (label && isVisible) text += label;
    else addContent(inner, isVisible);
    text += shift ? ")" : gap;
  };
  addContent(element, true);
  return squeeze(text);
}

export function contentName(element: Element): string {
  return spokenText(element, { readsHidden: false, readsSigns: true });
}

function labelText(label: Element): string {
  return (
    attribute(label, "aria-label") ||
    spokenText(label, { readsHidden: !label.checkVisibility(), readsSigns: false })
  );
}

function attribute(element: Element, name: string): string {
  const value = element.getAttribute(name);
  return value ? squeeze(value) : "";
}

/** The name that the author gave on purpose, which outranks the content. */
export function givenName(element: Element): string {
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const sources = ids.map((id) =>
    (element.getRootNode() as Document | ShadowRoot).getElementById(id),
  );
  const nameFrom = (source: Element) =>
    holdsValue(source) ? attribute(source, "aria-label") : labelText(source);
  const referred = sources.map((source) => (source ? nameFrom(source) : ""));
  return squeeze(referred.join(" ")) || attribute(element, "aria-label");
}

export function fieldName(element: Element): string {
  const labelled = givenName(element) || labelsOf(element).map(labelText).join(" ").trim();
  if (labelled) return labelled;
  if (element instanceof HTMLInputElement && /^(button|submit|reset|image)$/.test(element.type)) {
    return squeeze(element.alt || element.value) || attribute(element, "title") || element.type;
  }
  if (element instanceof HTMLAreaElement) return graphicName(element) || attribute(element, "href");
  const before = element.previousElementSibling;
  const looseLabel = before instanceof HTMLLabelElement && !before.control ? labelText(before) : "";
  const hint = (name: string) => attribute(element, name);
  return (
    hint("title") ||
    hint("placeholder") ||
    hint("aria-placeholder") ||
    looseLabel ||
    hint("name") ||
    hint("id")
  );
}

/** The best guess for a control without text, such as an icon. */
export function fallbackName(element: Element): string {
  const named = [...element.querySelectorAll("[aria-label], [title], title")];
  const inner = named.find((inner) =>
    (inner.localName === "title" ? inner.parentElement! : inner).checkVisibility(),
  );
  const innerName =
    inner &&
    (attribute(inner, "aria-label") || attribute(inner, "title") || squeeze(inner.textContent));
  // Tooltip libraries keep their words in attributes such as `data-tooltip`.
  const tip = [...element.attributes].find(
    ({ name, value }) => /^data-.*(tip|title)(-content)?$/.test(name) && value,
  );
  return (
    attribute(element, "title") ||
    innerName ||
    squeeze(tip?.value ?? "") ||
    lastWords(codeName(element))
  );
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
  return (
    file || attribute(icon, "class") || attribute(element, "class") || attribute(element, "id")
  );
}

/** How a message refers to any element. */
export function describe(element: Element, otherwise = element.localName): string {
  const name = holdsValue(element)
    ? fieldName(element)
    : givenName(element) ||
      contentName(element) ||
      attribute(element, "title") ||
      fallbackName(element);
  return `${roleOf(element) ?? otherwise} ${quote(shorten(name, 80))}`;
}
