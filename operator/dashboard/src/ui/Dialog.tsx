// One modal dialog at a time, on the browser's own <dialog>, which traps focus and returns it.
import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Form, UnderWay, type Values } from "./Button.tsx";

/** The gateway answers within a minute, so after this the answer has been lost on the way. */
const PATIENCE_MS = 70_000;

const shown = signal<VNode | undefined>(undefined);

export function openDialog(dialog: VNode): void {
  shown.value = dialog;
}

export function closeDialog(): void {
  shown.value = undefined;
}

export const Dialogs = () => shown.value;

/** Closing it would not stop a request, so it stays open while that of a form in it is under way. */
export function Dialog({
  title,
  wide,
  children,
}: {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}) {
  const element = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [isUnderWay, setUnderWay] = useState(false);
  const isOverdue = useOverdue(isUnderWay);
  const isHeld = isUnderWay && !isOverdue;
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    return () => dialog?.close();
  }, []);
  // A browser lets a page refuse Escape or a phone's Back only once in a row, and then closes the dialog anyway.
  const closed = () => {
    if (isHeld) element.current?.showModal();
    else if (element.current) closeDialog();
  };
  return (
    <dialog
      ref={element}
      class={wide ? "dialog wide" : "dialog"}
      aria-labelledby={heading}
      onCancel={(event) => isHeld && event.preventDefault()}
      onClose={closed}
      onClickCapture={isUnderWay ? keepBoxesAsSent : undefined}
    >
      <div class="row dialog-head">
        <h2 id={heading} class="grow text">
          {title}
        </h2>
        <Button class="quiet" icon={X} label="Close" disabled={isHeld} onClick={closeDialog} />
      </div>
      <UnderWay.Provider value={setUnderWay}>{children}</UnderWay.Provider>
      {isOverdue && (
        <p class="notice overdue" data-tone="urgent" role="alert">
          There is no answer yet. You can close this, but what you asked for may still happen.
        </p>
      )}
    </dialog>
  );
}

function useOverdue(isUnderWay: boolean): boolean {
  const [isOverdue, setOverdue] = useState(false);
  useEffect(() => {
    if (!isUnderWay) return;
    const timer = setTimeout(() => setOverdue(true), PATIENCE_MS);
    return () => {
      clearTimeout(timer);
      setOverdue(false);
    };
  }, [isUnderWay]);
  return isUnderWay && isOverdue;
}

/** Unticking a box would not change the request either. */
function keepBoxesAsSent(event: MouseEvent): void {
  if ((event.target as Element).matches("[type=checkbox], [type=radio]")) event.preventDefault();
}

interface FormDialogProps {
  title: string;
  /** The label of the button that submits. */
  verb: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, or gives way to the one that this returns. With "stay", it remains as it is. */
  submit: (values: Values) => Promise<VNode | "stay" | void>;
  children: ComponentChildren;
}

export function FormDialog({ title, verb, danger, submit, children }: FormDialogProps) {
  const finish = async (values: Values) => {
    const asked = shown.value;
    const next = await submit(values);
    if (next === "stay") return;
    // The person may have left this one meanwhile, and opened another.
    if (next || shown.value === asked) shown.value = next ?? undefined;
  };
  const buttons = (busy: boolean) => (
    <>
      <Button disabled={busy} onClick={closeDialog}>
        {danger ? "Keep it" : "Cancel"}
      </Button>
      <Button class={danger ? "danger" : "primary"} busy={busy}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title}>
      <Form submit={finish} buttons={buttons} deliberate={danger}>
        {children}
      </Form>
    </Dialog>
  );
}
