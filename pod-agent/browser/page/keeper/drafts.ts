// Follows which fields have been edited. Events only note the field, and its text is read at the next report.

import { isEditor } from "../roles.ts";
import { type Path, pathTo, textBefore } from "./identity.ts";
import { send } from "./messages.ts";
import { askForRoot } from "./roots.ts";
import {
  digest,
  hasCardNumber,
  isChoice,
  isField,
  isPartial,
  isPrivate,
  markPrivate,
  valueOf,
} from "./values.ts";

const MAX_FIELDS = 200;
/** One request may carry several changes that were made this close together. */
const SENT_TOGETHER_MS = 1000;

export interface Draft {
  path: Path;
  value: string;
  /** An editable element's markup. */
  html?: string;
  /** The digest of the value before the first edit, if that is known. */
  original?: number;
  /** The page has had a `change` event for this value and sent nothing, so it may have one again. */
  isCommitted: boolean;
}

interface Edit {
  original?: number;
  path?: Path;
  /** When the page had a `change` event for the present value. */
  changedAt?: number;
  wasSent?: boolean;
  isPartial?: boolean;
}

const edits = new Map<Element, Edit>();
const watchedRoots = new WeakSet<EventTarget>();
let isTouched = false;

/** Whether anyone has pressed or typed in this document. */
export function wasTouched(): boolean {
  return isTouched;
}

function touch(event: Event): void {
  if (isTouched || !event.isTrusted) return;
  isTouched = true;
  send("touched");
}

function editOf(field: Element): Edit {
  const edit = edits.get(field) ?? {};
  edits.set(field, edit);
  if (edits.size > MAX_FIELDS) edits.delete(edits.keys().next().value!);
  return edit;
}

/** Goes on following a field that was filled from a draft. */
export function adoptDraft(field: Element, { path, original, isCommitted }: Draft): void {
  edits.set(field, { path, original, changedAt: isCommitted ? -Infinity : undefined });
  watchRootsAround(field);
}

/** A `change` event does not leave its shadow root, and no event shows what is in a closed one. */
function watchRootsAround(node: Node): void {
  for (let root = node.getRootNode(); root instanceof ShadowRoot; root = root.host.getRootNode())
    listenAt(root);
}

function notice(target: Element, type: string): void {
  let field: Element | null = target;
  while (field && !isField(field) && (field as HTMLElement).isContentEditable)
    field = field.parentElement;
  if (!field || !isField(field)) {
    if (type === "input" || target.localName.includes("-"))
      askForRoot(target, enterClosedRoot(type));
    return;
  }
  watchRootsAround(field);
  // It may stop looking secret before the next report.
  if (field.getAttribute("type") === "password") markPrivate(field);
  if (type === "focusin") return;
  const isFirst = !edits.has(field);
  const edit = editOf(field);
  if (isFirst) edit.isPartial = isPartial(field);
  if (isFirst && (type === "beforeinput" || type === "paste")) {
    edit.original = digest(valueOf(field));
  }
  edit.wasSent = false;
  edit.changedAt = type === "change" ? Math.round(performance.now()) : undefined;
  if (type === "change") send("changed", { at: edit.changedAt });
}

function enterClosedRoot(type: string): (root: ShadowRoot) => void {
  return (root) => {
    listenAt(root);
    const inner = root.activeElement;
    if (inner)
      notice(inner, type === "focusin" && (!isField(inner) || !valueOf(inner)) ? type : "input");
  };
}

function onEvent(event: Event): void {
  const [target] = event.composedPath();
  // Pages also send these events to themselves, such as while they load.
  if (target instanceof Element && (event.isTrusted || isTouched || target.matches(":focus"))) {
    notice(target, event.type);
  }
}

function listenAt(root: EventTarget): void {
  if (watchedRoots.has(root)) return;
  watchedRoots.add(root);
  for (const type of ["focusin", "beforeinput", "paste", "input", "change"])
    root.addEventListener(type, onEvent, true);
  root.addEventListener("formdata", () => send("submitting"), true);
}

export function watchEdits(): void {
  for (const type of ["pointerdown", "keydown", "beforeinput"]) addEventListener(type, touch, true);
  listenAt(window);
  const noteRevealed = (changes: MutationRecord[]) => {
    for (const { target, oldValue } of changes)
      if (oldValue === "password") markPrivate(target as Element);
  };
  const types = { subtree: true, attributeFilter: ["type"], attributeOldValue: true };
  new MutationObserver(noteRevealed).observe(document, types);
}

/** The page has answered the change made `at` with a request that may alter something, so it must not be repeated. */
export function changeWasSent(at: number): void {
  for (const edit of edits.values()) {
    const earlier = at - (edit.changedAt ?? -Infinity);
    if (earlier >= 0 && earlier < SENT_TOGETHER_MS) edit.wasSent = true;
  }
}

function isWorthKeeping(field: Element, edit: Edit, value: string): boolean {
  if (field.matches("[type=radio]:not(:checked)")) return false;
  if (isChoice(field)) return !edit.wasSent;
  return edit.original === undefined ? value !== "" : edit.original !== digest(value);
}

/** The drafts that may be saved, and the number of those that may not. */
export function currentDrafts(): { drafts: Draft[]; withheld: number } {
  const drafts: Draft[] = [];
  let withheld = 0;
  for (const [field, edit] of edits) {
    if (!field.isConnected) edits.delete(field);
    const value = field.isConnected ? valueOf(field) : null;
    // An editor may have drawn all of its text at first, and no longer once that has grown.
    edit.isPartial ||= value !== null && isEditor(field) && isPartial(field);
    if (value !== null && edit.isPartial) {
      withheld += edit.wasSent ? 0 : 1;
    } else if (value === null || !isWorthKeeping(field, edit, value)) {
      edit.path = undefined;
    } else if (holdsSecret(field, value)) {
      withheld += value ? 1 : 0;
    } else {
      drafts.push(draftOf(field, edit, value));
    }
  }
  return { drafts, withheld };
}

/** The values that have been found fit to save, so that a field at rest costs little. */
const cleared = new WeakMap<Element, string>();

function holdsSecret(field: Element, value: string): boolean {
  if (cleared.get(field) === value && field.getAttribute("type") !== "password") return false;
  if (isPrivate(field) || hasCardNumber(value)) return true;
  cleared.set(field, value);
  return false;
}

const described = new WeakMap<Element, string>();

function draftOf(field: Element, edit: Edit, value: string): Draft {
  // A path costs a search of the document, so it is worked out again only if the field seems to have moved.
  const state = `${location.href}\n${textBefore(field)}`;
  if (!edit.path || described.get(field) !== state) edit.path = pathTo(field);
  described.set(field, state);
  const html =
    isEditor(field) && !field.querySelector("input, textarea") ? field.innerHTML : undefined;
  const isCommitted = edit.changedAt !== undefined && !edit.wasSent;
  return { path: edit.path, value, html, original: edit.original, isCommitted };
}
