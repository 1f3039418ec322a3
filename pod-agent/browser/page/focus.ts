// Says where the focus is in one document. It never reads a field's value.

import { focusedElement } from "./dom.ts";
import { isSecret } from "./secrets.ts";

export { focusedElement };

type FieldKind = "text" | "username" | "password" | "code";

const TAKES_TEXT = /^(text|search|url|tel|email|password|number)$/;
const SPEAKS_OF_USER = /user|login|account|e.?mail/i;

/** The first callback comes before a frame is drawn, and so the second comes after it. */
export async function nextFrame(): Promise<void> {
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
}

export function describeFocus() {
  const element = focusedElement();
  if (!element) return null;
  const isFrame = element.matches("iframe, frame");
  const kind = kindOf(element);
  if (!isFrame && !kind) return null;
  const box = element.getBoundingClientRect();
  const zoom = devicePixelRatio;
  const border = Math.max(0, outerWidth - innerWidth * zoom) / 2;
  return {
    on: isFrame ? "frame" : { field: kind },
    corner: { x: box.left + element.clientLeft, y: box.top + element.clientTop },
    width: box.width - 2 * element.clientLeft,
    height: box.height - 2 * element.clientTop,
    viewport: { x: screenX + border, y: screenY + outerHeight - innerHeight * zoom - border },
    zoom,
    origin,
  };
}

function kindOf(element: Element): FieldKind | undefined {
  if (!(element instanceof HTMLInputElement)) {
    const isEditable = element instanceof HTMLElement && element.isContentEditable;
    return isEditable || element instanceof HTMLTextAreaElement ? "text" : undefined;
  }
  if (!TAKES_TEXT.test(element.type)) return undefined;
  if (element.autocomplete.includes("one-time-code")) return "code";
  if (element.type === "password" || element.autocomplete.includes("password")) return "password";
  if (isSecret(element)) return "code";
  const hints = [element.type, element.autocomplete, element.name, element.id].join(" ");
  return SPEAKS_OF_USER.test(hints) ? "username" : "text";
}
