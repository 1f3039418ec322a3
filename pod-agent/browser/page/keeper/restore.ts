// Puts drafts back into their fields, as those appear. The page gets only events that it had before
// the reload without sending anything, and any form that it submits in answer is stopped.

import { withLabelIndex } from "../labels.ts";
import { repeat } from "./clock.ts";
import { type Draft, adoptDraft, wasTouched } from "./drafts.ts";
import { follow } from "./identity.ts";
import { digest, isChoice, isField, isPrivate, isToggle, optionKey, valueOf } from "./values.ts";

const LOOK_EVERY_MS = 100;
const MAX_REST_MS = 700;
const PATIENCE_MS = 60_000;
/** A page's scripts are taken to be listening once it has loaded, or after this long. */
const LOAD_PATIENCE_MS = 1500;
const GUARD_MS = 2000;
/** A framework may draw over a field that was filled before it started. */
const MAX_FILLS = 3;

interface Pending {
  draft: Draft;
  field: Element | null;
  fills: number;
  isPlaced: boolean;
}

let pending: Pending[] = [];
let placed = 0;
let filledAt = -Infinity;

export function placedCount(): number {
  return placed;
}

/** The drafts whose fields have not appeared yet. */
export function waitingDrafts(): Draft[] {
  return pending.filter(({ isPlaced }) => !isPlaced).map(({ draft }) => draft);
}

function stopSubmission(event: Event): void {
  if (wasTouched() || performance.now() - filledAt > GUARD_MS) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** `form.submit()` sends no `submit` event. */
function stopFormNavigation(event: NavigateEvent): void {
  if (event.formData || event.sourceElement instanceof HTMLFormElement) stopSubmission(event);
}

/** Offers the text as a paste, which an editor with a model of its own takes. Returns whether it did. */
function paste(editor: HTMLElement, { value, html }: Draft): boolean {
  editor.focus({ preventScroll: true });
  getSelection()?.selectAllChildren(editor);
  document.dispatchEvent(new Event("selectionchange"));
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", value);
  // Editors run the spaces of pasted markup together, so markup is offered only if it says more than the text.
  if (html !== undefined && /<(?!\/|(p|div|br)>)/.test(html))
    clipboardData.setData("text/html", html);
  const event = new ClipboardEvent("paste", {
    clipboardData,
    bubbles: true,
    cancelable: true,
    composed: true,
  });
  return !editor.dispatchEvent(event);
}

function fillEditor(editor: HTMLElement, draft: Draft, isFirstTry: boolean): void {
  if (isFirstTry && paste(editor, draft)) return;
  try {
    if (draft.html === undefined) editor.innerText = draft.value;
    else editor.innerHTML = draft.html;
  } catch {
    // The page allows no markup from strings.
    editor.innerText = draft.value;
  }
  editor.dispatchEvent(
    new InputEvent("input", { bubbles: true, composed: true, inputType: "insertFromPaste" }),
  );
}

/** Setting a value from our world goes past a framework's own setter, so the framework sees a change. */
function fill(field: Element, draft: Draft, isFirstTry: boolean): void {
  if (isToggle(field)) return field.click();
  if (field instanceof HTMLSelectElement) {
    const chosen = JSON.parse(draft.value) as string[];
    for (const option of field.options) option.selected = chosen.includes(optionKey(option));
  } else if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.value = draft.value;
  } else {
    return fillEditor(field as HTMLElement, draft, isFirstTry);
  }
  field.dispatchEvent(
    new InputEvent("input", { bubbles: true, composed: true, inputType: "insertReplacementText" }),
  );
  if (draft.isCommitted) field.dispatchEvent(new Event("change", { bubbles: true }));
}

/** A field that holds other text than it did before the edit is about something else now, or has a newer draft. */
function mayFill(field: Element, { value, original }: Draft): boolean {
  if (field.matches(":disabled, [readonly]")) return false;
  if (field instanceof HTMLSelectElement) {
    const offered = [...field.options].map(optionKey);
    return (JSON.parse(value) as string[]).every((option) => offered.includes(option));
  }
  const now = valueOf(field);
  return isChoice(field) || now === "" || original === undefined || digest(now) === original;
}

function place(entry: Pending): void {
  const { draft } = entry;
  if (!entry.field?.isConnected) entry.field = follow(draft.path);
  const { field } = entry;
  const wasPlaced = entry.isPlaced;
  if (!field || !isField(field) || isPrivate(field)) {
    entry.field = null;
    entry.isPlaced = false;
    return;
  }
  const holdsDraft = () => valueOf(field).replace(/\s/g, "") === draft.value.replace(/\s/g, "");
  const needsFill = entry.fills === 0 ? valueOf(field) !== draft.value : !holdsDraft();
  const isFilled = needsFill && entry.fills < MAX_FILLS && mayFill(field, draft);
  if (isFilled) {
    filledAt = performance.now();
    fill(field, draft, entry.fills++ === 0);
  }
  entry.isPlaced = holdsDraft();
  if (entry.isPlaced && (isFilled || !wasPlaced)) adoptDraft(field, draft);
}

/** Fills fields until someone uses the page, and only while it has the address that the drafts were typed at. */
export function startRestoring(url: string, drafts: string, report: () => void): void {
  pending = (JSON.parse(drafts) as Draft[]).map((draft) => ({
    draft,
    field: null,
    fills: 0,
    isPlaced: false,
  }));
  addEventListener("submit", stopSubmission, true);
  window.navigation.addEventListener("navigate", stopFormNavigation);
  const began = performance.now();
  let restUntil = 0;
  repeat(LOOK_EVERY_MS, () => {
    const now = performance.now();
    if (wasTouched() || now - began > PATIENCE_MS) {
      pending = [];
      return false;
    }
    const isReady = document.readyState === "complete" || now - began > LOAD_PATIENCE_MS;
    if (!isReady || now < restUntil || location.href !== url) return true;
    withLabelIndex(() => pending.forEach(place));
    // A large page is slow to search, so it is searched less often.
    const ended = performance.now();
    restUntil = ended + Math.min(5 * (ended - now), MAX_REST_MS);
    const count = pending.filter(({ isPlaced }) => isPlaced).length;
    if (count !== placed) {
      placed = count;
      report();
    }
    return true;
  });
}
