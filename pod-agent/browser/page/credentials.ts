// Describes a field that is to get a credential, so that the pod-agent can judge whether it may.

import { labelOf } from "./aim.ts";
import { focusedElement } from "./dom.ts";
import { fieldName } from "./names.ts";
import { use } from "./refs.ts";
import { MAX_BOXES, isSecret } from "./secrets.ts";

const LINE_TYPES = /^(password|text|tel|number|email)$/;
const SEARCHES = "search *, [role=search] *, [role=searchbox]";
const FIELDS = "input:not([type=submit], [type=button], [type=image]), select, textarea";
const MAX_NAME = 200;

/** A box for one character with those that follow it, or else the field alone. */
export function boxesFrom(first: HTMLInputElement): HTMLInputElement[] {
  if (first.maxLength !== 1) return [first];
  const root = first.getRootNode() as ParentNode;
  const boxes = [...root.querySelectorAll<HTMLInputElement>("input[maxlength='1']")];
  return boxes.slice(boxes.indexOf(first)).slice(0, MAX_BOXES);
}

/** A form's own properties can be hidden by fields of the same name, so only its attributes are read. */
function actionOf(form: HTMLFormElement | null): string | null {
  const action = form && Element.prototype.getAttribute.call(form, "action");
  if (!action || action.startsWith("#")) return null;
  const url = URL.parse(action, document.baseURI);
  return url?.protocol.startsWith("http") ? url.href : null;
}

function describeField(input: HTMLInputElement) {
  const { form } = input;
  const fields = (input.getRootNode() as ParentNode).querySelectorAll("input");
  const names = boxesFrom(input).flatMap((box) => [box.name, box.id]);
  return {
    isLine: LINE_TYPES.test(input.type) && (input.type === "password" || !input.matches(SEARCHES)),
    isSecret: isSecret(input),
    isForEmail: input.type === "email",
    isMasked: getComputedStyle(input).getPropertyValue("-webkit-text-security") !== "none",
    isInSignIn: !!form && [...fields].some((it) => it.form === form && it.type === "password"),
    names: names.map((name) => name.slice(0, MAX_NAME).toWellFormed()),
    label: `${fieldName(input)} ${input.autocomplete}`.toWellFormed(),
    maxLength: input.maxLength > 0 ? input.maxLength : null,
    action: actionOf(form),
    charset: document.characterSet,
    formCharset: form && Element.prototype.getAttribute.call(form, "accept-charset"),
  };
}

export function describeForCredential(ref: number) {
  const element = use(ref);
  return {
    label: labelOf(ref, element),
    origin: self.origin,
    field: element instanceof HTMLInputElement ? describeField(element) : {},
    isFromServer: location.protocol.startsWith("http"),
    hasWorker: self.origin !== "null" && !!navigator.serviceWorker?.controller,
  };
}

/** Whether a click has only gone to a field, such as "Remember me", which sends no form. */
export function wasFieldClicked(): boolean {
  const focused = focusedElement();
  if (!focused?.matches(FIELDS)) return false;
  const labels = [...((focused as HTMLInputElement).labels ?? [])];
  return [focused, ...labels].some((element) => element.matches(":hover"));
}
