// What an action did that a snapshot's lines cannot show. A reply says that nothing changed only if none of it happened.

import { closest, focusedElement, isWithin, parentOf } from "./dom.ts";
import { beginEdits, editedElements, endEdits, hasScrolled } from "./edits.ts";
import { describe } from "./names.ts";
import { hasRef, refOf } from "./refs.ts";
import { holdsValue } from "./roles.ts";

const MAX_PARTS = 40;
/** A page may mark a choice on the row or card around the control that was pressed. */
const MAX_CLIMB = 2;
const PICTURES = "canvas, video, embed, object";

interface Look {
  /** What is drawn at all. */
  shape: string;
  /** Pointing and pressing change this too, so it counts only along with a change of markup. */
  paint: string;
}

let pressed: { control: Element; look: Look } | null = null;
let before: { focus: Element | null; selection: string } | null = null;

function aroundOf(control: Element): Element[] {
  const around: Element[] = [];
  for (let outer = parentOf(control); outer && around.length < MAX_CLIMB; outer = parentOf(outer))
    around.push(outer);
  return around.filter((outer) => outer !== document.body && outer !== document.documentElement);
}

function lookOf(control: Element): Look {
  const look = { shape: "", paint: "" };
  for (const part of [
    control,
    ...[...control.querySelectorAll("*")].slice(0, MAX_PARTS),
    ...aroundOf(control),
  ]) {
    for (const pseudo of [null, "::before", "::after"]) {
      const style = getComputedStyle(part, pseudo);
      if (pseudo && style.content === "none") continue;
      const source = ["src", "href", "d"].map((name) => part.getAttribute(name));
      look.shape += [style.display, style.visibility, style.content, style.backgroundImage, source];
      look.paint += [
        style.color,
        style.backgroundColor,
        style.borderColor,
        style.fill,
        style.opacity,
      ];
      look.paint += [style.transform, style.fontWeight, style.outline, style.boxShadow, style.left];
    }
  }
  return look;
}

function notePress(event: Event): void {
  const target = event.composedPath()[0];
  if (!before || pressed || !(target instanceof Element)) return;
  const control = closest(target, hasRef) ?? target;
  pressed = { control, look: lookOf(control) };
}

/** Call just before an action's input. */
export function rememberLooks(): void {
  beginEdits();
  pressed = null;
  before = { focus: focusedElement(), selection: String(getSelection()) };
  addEventListener("pointerdown", notePress, { capture: true, passive: true });
}

function hasNewLook(control: Element, was: Look, edited: Element[]): boolean {
  if (!control.isConnected || holdsValue(control) || control === document.body) return false;
  const now = lookOf(control);
  const isEdited = edited.some(
    (element) => isWithin(element, control) || aroundOf(control).includes(element),
  );
  return now.shape !== was.shape || (isEdited && now.paint !== was.paint);
}

/** The one effect that matters most, among those that only count if no line changed. */
function lesserEffect(was: NonNullable<typeof before>, edited: Element[]): string | null {
  const focus = focusedElement();
  const selection = String(getSelection());
  if (hasScrolled()) return "It scrolled.";
  if (selection && selection !== was.selection && !(focus && holdsValue(focus)))
    return "Some text is now selected.";
  if (!pressed && focus && focus !== was.focus && focus !== document.body)
    return `The focus is now on ${describe(focus)}.`;
  const hasPicture = [...document.querySelectorAll(PICTURES)].some((picture) =>
    picture.checkVisibility(),
  );
  // What input does inside a frame is seen only by that frame's own scripts.
  const wentElsewhere =
    !!focus?.matches("iframe, frame") || document.contentType === "application/pdf";
  if (wentElsewhere || edited.some((element) => element.checkVisibility()))
    return "It may look different: see browser_screenshot.";
  return hasPicture ? "Only browser_screenshot shows whether its canvas or video changed." : null;
}

/** Tells of the last action, once. */
export function otherEffects() {
  if (!before) return null;
  const edited = editedElements();
  const restyled =
    pressed && hasNewLook(pressed.control, pressed.look, edited) ? pressed.control : null;
  const effects = {
    newLook: restyled && { ref: refOf(restyled) ?? null, label: describe(restyled, "clickable") },
    lesser: lesserEffect(before, edited),
  };
  before = pressed = null;
  endEdits();
  return effects;
}
