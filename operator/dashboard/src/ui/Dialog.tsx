// One modal dialog at a time, on the browser's own <dialog>, which traps focus and returns it.
import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button, Form, type Values } from "./Button.tsx";

const shown = signal<VNode | undefined>(undefined);

export function openDialog(dialog: VNode): void {
  shown.value = dialog;
}

export function closeDialog(): void {
  shown.value = undefined;
}

export const Dialogs = () => shown.value;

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
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    dialog?.addEventListener("close", closeDialog);
    return () => {
      dialog?.removeEventListener("close", closeDialog);
      dialog?.close();
    };
  }, []);
  return (
    <dialog ref={element} class={wide ? "dialog wide" : "dialog"} aria-labelledby={heading}>
      <div class="row dialog-head">
        <h2 id={heading} class="grow clip">
          {title}
        </h2>
        <Button class="quiet" icon={X} label="Close" onClick={closeDialog} />
      </div>
      {children}
    </dialog>
  );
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
    // The person may have closed this one meanwhile, and opened another.
    if (next || shown.value === asked) shown.value = next ?? undefined;
  };
  const buttons = (busy: boolean) => (
    <>
      <Button onClick={closeDialog}>{danger ? "Keep it" : "Cancel"}</Button>
      <Button class={danger ? "danger" : "primary"} busy={busy}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title}>
      <Form submit={finish} buttons={buttons}>
        {children}
      </Form>
    </Dialog>
  );
}
