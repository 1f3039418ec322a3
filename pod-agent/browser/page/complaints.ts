// The validation messages that the browser showed during an action.

import { focusedElement } from "./dom.ts";
import { describe } from "./names.ts";

const MAX_COMPLAINTS = 5;

let complaints: string[] = [];

/**
 * A script's silent check of a field sends the same event as one that shows a message. The browser's own check before
 * a submission runs with no script on the stack, so a microtask comes while the event is still on its way. A script's
 * check that shows a message moves the focus to the field.
 */
function noteComplaint(event: Event): void {
  const field = event.target as HTMLInputElement;
  const hadFocus = focusedElement() === field;
  queueMicrotask(() => {
    const isSubmission = event.eventPhase !== Event.NONE;
    const isRefusedAgain = field.matches(":user-invalid") && !field.form?.noValidate;
    const isReported =
      focusedElement() === field && !event.defaultPrevented && (!hadFocus || isRefusedAgain);
    if (!(isSubmission || isReported) || complaints.length >= MAX_COMPLAINTS) return;
    complaints.push(`${describe(field)}: ${field.validationMessage.slice(0, 200).toWellFormed()}`);
  });
}

export function listenForComplaints(): void {
  complaints = [];
  addEventListener("invalid", noteComplaint, true);
}

export function takeComplaints(): string[] {
  return [...new Set(complaints.splice(0))];
}
