// The bar above the screen: who has control, why a person is wanted, and the buttons that hand it over.
//
// The button that takes control is at its start, and those that give it back are at its end, so neither ever stands
// where the other has just been pressed.
import { MousePointer2 } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Api } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { actorName } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Ago } from "../ui/parts.tsx";
import { Answers } from "./Answers.tsx";
import { Expiry } from "./Expiry.tsx";
import "./handover.css";
import { OtherRequests } from "./OtherRequests.tsx";
import { type Actions, askerOf, type Request, type Standing } from "./standing.ts";

interface Props {
  standing: Standing;
  /** Absent for someone who may only watch. */
  actions: Actions | undefined;
  /** The cursor that the person has come to help. */
  chosen: string | undefined;
  /** The cursor whose work the live view shows. Taking control then means taking over from that one. */
  followed: string | undefined;
}

export function HandoverBar({ standing, actions, chosen, followed }: Props) {
  const { holder, isHere, requests } = standing;
  const cursor = useCursorInHand(standing, chosen, followed);
  const request = requests.find((waiting) => waiting.cursor === cursor);
  const others = requests.filter((other) => other !== request);
  const isFree = holder?.kind !== "human" && holder?.kind !== "admin";
  const mayAnswer = actions && (isHere || isFree);
  const tone = holder ? "info" : request ? "urgent" : "plain";
  return (
    <div class="handover" data-tone={tone} data-here={isHere}>
      {actions && <Lead standing={standing} actions={actions} cursor={cursor} />}
      <div class="handover-text" role="status">
        <Title standing={standing} request={request} />
        {request && <LongText key={request.cursor}>{request.reason}</LongText>}
      </div>
      {mayAnswer && <Answers request={request} isHere={isHere} giveBack={actions.giveBack} />}
      {isHere && request && request.cursor !== standing.showing && !standing.isTaking && (
        <div class="handover-row row">
          <Button class="small urgent" onClick={() => actions?.take(cursor)}>
            Show its work
          </Button>
          <p class="grow">What is on the screen may be another agent's.</p>
        </div>
      )}
      {others.length > 0 && (
        <OtherRequests requests={others} help={mayAnswer ? actions.take : undefined} />
      )}
      {isHere && actions && standing.expiresAt !== undefined && (
        <Expiry at={standing.expiresAt} keep={actions.keep} isAsked={request !== undefined} />
      )}
    </div>
  );
}

/**
 * The cursor that the bar is about. Once the person has control it changes only when they choose, so that Done never
 * answers a request that has just come.
 */
function useCursorInHand(
  { isHere, showing, requests }: Standing,
  chosen: string | undefined,
  followed: string | undefined,
): string | undefined {
  const longestWaiting = requests[0]?.cursor ?? undefined;
  const beforeControl = useRef(longestWaiting);
  if (isHere) return chosen ?? showing ?? beforeControl.current;
  const isChosenWaiting = requests.some(({ cursor }) => cursor === chosen);
  const wanted = followed ?? (isChosenWaiting ? chosen : undefined);
  beforeControl.current = wanted ?? showing ?? longestWaiting;
  return beforeControl.current;
}

function Lead({
  standing,
  actions,
  cursor,
}: {
  standing: Standing;
  actions: Actions;
  cursor: string | undefined;
}) {
  const { holder, isHere, isSameAccount, isTaking, mayTakeOver, requests } = standing;
  if (isHere) return <p class="handover-lead handover-held">You have control</p>;
  const button = (label: string, onClick: () => unknown) => (
    <Button
      key={label}
      class={`handover-lead ${requests.length > 0 && !holder ? "urgent" : ""}`}
      icon={MousePointer2}
      busy={isTaking}
      onClick={onClick}
    >
      {label}
    </Button>
  );
  if (!holder || holder.kind === "cursor" || isTaking)
    return button("Take control", () => actions.take(cursor));
  if (isSameAccount) return button("Continue here", () => actions.takeOver(cursor));
  if (!mayTakeOver) return null;
  const dialog = <TakeOverDialog holder={holder} takeOver={() => actions.takeOver(cursor)} />;
  return button("Take over", () => openDialog(dialog));
}

function TakeOverDialog({ holder, takeOver }: { holder: Api["Actor"]; takeOver: () => unknown }) {
  const submit = async () => {
    await takeOver();
  };
  return (
    <FormDialog title="Take over?" verb="Take over" submit={submit}>
      <p class="text">
        {actorName(holder)} has control, and may be in the middle of something. Their mouse and
        keyboard stop working at once.
      </p>
    </FormDialog>
  );
}

function Title({ standing, request }: { standing: Standing; request: Request | undefined }) {
  const { holder, isHere, isSameAccount, isTaking } = standing;
  const title = (words: ComponentChildren) => <p class="handover-title">{words}</p>;
  const asked = request && `${askerOf(request)} asked`;
  if (isHere) return title(asked ?? "Agents wait until you return it.");
  if (holder && !isTaking) {
    const who = isSameAccount
      ? "You have control in another browser"
      : `${actorName(holder)} has control`;
    return title(asked ? `${who} · ${asked}` : who);
  }
  if (!request) return title("You are watching. Agents have control.");
  return title(
    <>
      {askerOf(request)} needs you · <Ago time={request.since} />
    </>,
  );
}
