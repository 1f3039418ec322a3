// The buttons that give control back, and say what became of the request.
import { Check, Undo2 } from "lucide-preact";
import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Button, type Values } from "../ui/Button.tsx";
import { closeDialog, FormDialog, openDialog } from "../ui/Dialog.tsx";
import { Field } from "../ui/parts.tsx";
import { useHasBeenSeen } from "../ui/slips.ts";
import { type Actions, askerOf, type Request } from "./standing.ts";

/** The server's limit is in bytes, of which a character takes up to three. */
const NOTE_CHARACTERS = 1300;

interface Props {
  request: Request | undefined;
  isHere: boolean;
  giveBack: Actions["giveBack"];
}

export function Answers({ request, isHere, giveBack }: Props) {
  const subject = `${request?.cursor} ${request?.reason}`;
  const hasBeenSeen = useHasBeenSeen(subject);
  const isDeclining = useRef(false);
  // The dialog is about this request as it stands. It closes if that changes, or if someone else takes control.
  useEffect(
    () => () => {
      if (isDeclining.current) closeDialog();
    },
    [subject],
  );
  const leave = () => giveBack({ outcome: "later" });
  if (!request) {
    if (!isHere) return null;
    return (
      <div class="handover-answers">
        <Button key="return" class="primary" icon={Undo2} onClick={leave}>
          Return control
        </Button>
      </div>
    );
  }
  // Decline is last, so that it keeps its place whether or not the person has control.
  return (
    <div class="handover-answers">
      {isHere && (
        <>
          <Button onClick={leave}>Later</Button>
          <Button
            class="primary"
            icon={Check}
            disabled={!hasBeenSeen}
            onClick={() => giveBack({ cursor: request.cursor, outcome: "done" })}
          >
            Done
          </Button>
        </>
      )}
      <Button
        key="decline"
        class="quiet"
        onClick={() =>
          openDialog(<DeclineDialog request={request} giveBack={giveBack} isOpen={isDeclining} />)
        }
      >
        Decline
      </Button>
    </div>
  );
}

interface DeclineProps {
  request: Request;
  giveBack: Actions["giveBack"];
  isOpen: RefObject<boolean>;
}

function DeclineDialog({ request, giveBack, isOpen }: DeclineProps) {
  useEffect(() => {
    isOpen.current = true;
    return () => {
      isOpen.current = false;
    };
  }, []);
  const submit = async (values: Values) => {
    const note = values.text("note") || null;
    await giveBack({ cursor: request.cursor, outcome: "declined", note });
  };
  return (
    <FormDialog title="Decline this request?" verb="Decline" submit={submit}>
      <p class="text">{askerOf(request)} is told that nobody will do this, and carries on:</p>
      <p class="text excerpt notice" data-tone="plain" tabindex={0}>
        {request.reason}
      </p>
      <Field label="Tell it why (optional)">
        <textarea name="note" rows={2} maxLength={NOTE_CHARACTERS} />
      </Field>
    </FormDialog>
  );
}
