// The handover bar of a workspace's page.
import { hasPod } from "../fleet/lifecycle.tsx";
import { HandoverBar } from "../handover/HandoverBar.tsx";
import { type Actions, type Standing, useExpiry } from "../handover/standing.ts";
import { route, setQuery } from "../state/route.ts";
import { isMe } from "../state/session.ts";
import type { Handover } from "../viewer/protocol.ts";
import { usePage } from "./context.ts";
import { attempt, keepControl, returnControl, takeControl } from "./takeover.ts";

/** A takeover that someone else's script has made would take this page's input too, but is not this person's. */
export const hasControl = (handover: Handover | undefined) =>
  handover !== undefined && handover.yours && isMe(handover.holder);

/** The live view's `handover` is the freshest account. The workspace's own stands in while there is no live view. */
export function Control({ handover }: { handover: Handover | undefined }) {
  const { workspace, rights, followed, setFollowed } = usePage();
  const { id } = workspace;
  const holder = (handover ? handover.holder : workspace.controlled_by) ?? undefined;
  const isConnecting = !handover && isMe(holder);
  const standing: Standing = {
    holder,
    isHere: hasControl(handover),
    isSameAccount: isMe(holder),
    isTaking: attempt.value?.workspace === id && (attempt.value.isUnderWay || isConnecting),
    mayTakeOver: true,
    expiresAt: useExpiry(handover),
    showing: handover?.showing ?? undefined,
    requests:
      handover?.requests ?? workspace.needs_you.filter(({ kind }) => kind === "human_request"),
  };
  const isRunning = hasPod(workspace) && workspace.status !== "frozen";
  if (standing.requests.length === 0 && !isRunning) return null;

  const take = (cursor: string | undefined, take_over: boolean) => {
    // A followed tab is only a picture, which takes no input.
    setFollowed(undefined);
    setQuery({ request: cursor ?? "" });
    return takeControl(id, { cursor, take_over });
  };
  const actions: Actions = {
    take: (cursor) => take(cursor, false),
    takeOver: (cursor) => take(cursor, true),
    keep: () => keepControl(id),
    async giveBack(answer) {
      await returnControl(id, answer);
      setQuery({ request: "" });
    },
  };
  return (
    <HandoverBar
      standing={standing}
      actions={rights.operate && !workspace.held && !workspace.deleting ? actions : undefined}
      chosen={route.value.query.get("request") ?? undefined}
      followed={followed}
    />
  );
}
