// The buttons that give control back, and say what became of the request.
import { Check, Undo2 } from "lucide-preact";
import { Button, type Values } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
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
  const hasBeenSeen = useHasBeenSeen(`${request?.cursor} ${request?.reason}`);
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
        onClick={() => openDialog(<DeclineDialog request={request} giveBack={giveBack} />)}
      >
        Decline
      </Button>
    </div>
  );
}

function DeclineDialog({ request, giveBack }: { request: Request; giveBack: Actions["giveBack"] }) {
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
