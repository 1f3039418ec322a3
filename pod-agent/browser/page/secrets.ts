// Which fields hold a secret, whose value no reply may show.

import { labelsOf } from "./labels.ts";

const SECRET_CODE =
  /(one.?time|verification|security|authenticat(ion|or)|sms|recovery|backup).?code|(recovery|seed|secret).?phrase|passphrase|(?<![a-z])(t?otp|2fa|mfa|cvv|cvc)(?![a-z])/i;
const SECRET_ATTRIBUTE = /password|passwd|passcode|cc-csc|(?<![a-z])(pwd?|pin)(?![a-z])/i;
/** How many boxes a code is split over, and how far above one of them the others are looked for. */
const MIN_BOXES = 4;
export const MAX_BOXES = 12;
const MAX_CLIMB = 4;
const MAX_BOX_WIDTH = 72;
const MAX_BOX_LENGTH = 5;

/** A field stays secret after a "show password" button changes its type. */
const secrets = new WeakSet<Element>();

export function markSecret(element: Element): void {
  secrets.add(element);
}

/** Any field is secret for as long as it holds a credential or its stand-in. */
const holders = new WeakSet<Element>();

export function noteFilling(element: Element, isCredential: boolean): void {
  if (isCredential) holders.add(element);
  else holders.delete(element);
}

export function isSecret(element: Element): boolean {
  if (holders.has(element)) return true;
  if (!secrets.has(element) && (saysItIsSecret(element) || isBoxOfCode(element)))
    secrets.add(element);
  return secrets.has(element);
}

/** Whether the action log may store what is typed into an element. A terminal takes its keys in a field that is not drawn. */
export function typedInto(element: Element): "plain" | "secret" | "unknown" {
  if (isSecret(element)) return "secret";
  const isField = element.matches("input, textarea, :read-write");
  return isField && element.checkVisibility({ opacityProperty: true }) ? "plain" : "unknown";
}

function saysItIsSecret(element: Element): boolean {
  const attributes = (...names: string[]) =>
    names.map((name) => element.getAttribute(name)).join(" ");
  const source = attributes("type", "autocomplete", "name", "id").replace(
    /([a-z])([A-Z])/g,
    "$1_$2",
  );
  const labels = labelsOf(element).map((label) => label.textContent);
  const words = [source, attributes("aria-label", "placeholder"), ...labels].join(" ");
  const isMasked = /disc|circle|square/.test(
    getComputedStyle(element).getPropertyValue("-webkit-text-security"),
  );
  return isMasked || SECRET_ATTRIBUTE.test(source) || SECRET_CODE.test(words);
}

function isSmallBox(element: Element): element is HTMLInputElement {
  if (!(element instanceof HTMLInputElement) || !/^(text|tel|number|password)$/.test(element.type))
    return false;
  if (element.maxLength > 0 && element.maxLength <= MAX_BOX_LENGTH) return true;
  return element.offsetWidth > 0 && element.offsetWidth <= MAX_BOX_WIDTH;
}

/**
 * A code is often split over a row of small boxes that are only numbered. Boxes of one character give that away by
 * themselves. Others might be a date or a telephone number, so something around them must speak of a code.
 */
function isBoxOfCode(element: Element): boolean {
  if (!isSmallBox(element)) return false;
  let group = element.parentElement;
  for (let climbed = 0; group && climbed < MAX_CLIMB; climbed++, group = group.parentElement) {
    const inputs = group.getElementsByTagName("input");
    if (inputs.item(3 * MAX_BOXES)) return false;
    const boxes = [...inputs].filter(isSmallBox);
    if (boxes.length > MAX_BOXES) return false;
    if (boxes.length < 2) continue;
    const isOneCharacterEach = boxes.filter((box) => box.maxLength === 1).length >= MIN_BOXES;
    if (isOneCharacterEach && element.maxLength === 1 && !element.closest("td")) return true;
    const words = `${group.getAttribute("aria-label")} ${group.id} ${group.className} ${group.textContent.slice(0, 300)}`;
    if (SECRET_CODE.test(words)) return true;
    if (
      element.maxLength <= 1 &&
      boxes.length >= MIN_BOXES &&
      (boxes.some(saysItIsSecret) || /\b(code|pin)\b/i.test(words))
    ) {
      if (boxes.every((box) => box.value.length <= 1)) return true;
    }
  }
  return false;
}

/** The elements that draw a secret field's value for it, as the cells over a transparent code field do. */
export function echoesOfSecrets(root: ParentNode): Element[] {
  const echoes: Element[] = [];
  for (const field of root.querySelectorAll<HTMLInputElement>(
    "input[autocomplete=one-time-code], input[inputmode]",
  )) {
    const boxes = field.value ? [field.parentElement, field.parentElement?.parentElement] : [];
    const shown = (box: Element) => box.textContent.replace(/[^\p{L}\p{N}]/gu, "");
    const echo = boxes.find(
      (box) => box && box.childElementCount <= 2 * MAX_BOXES && shown(box) === field.value,
    );
    if (echo && isSecret(field)) echoes.push(echo);
  }
  return echoes;
}
