// A share link's screen with its handover bar. Its token opens nothing but the stream, so control is taken over that.
import { useState } from "preact/hooks";
import { type LiveView, TRANSPORTS } from "../viewer/live-view.ts";
import type { Handover } from "../viewer/protocol.ts";
import { Viewer } from "../viewer/Viewer.tsx";
import { HandoverBar } from "./HandoverBar.tsx";
import { type Actions, type Standing, useExpiry } from "./standing.ts";

interface Props {
  workspace: string;
  token: string | undefined;
  /** Whether that is the admin token. */
  isAdmin: boolean;
  link: URLSearchParams;
}

export function SharedScreen({ workspace, token, isAdmin, link }: Props) {
  const [view, setView] = useState<LiveView>();
  const [handover, setHandover] = useState<Handover>();
  const [followed, setFollowed] = useState(link.get("follow") ?? undefined);
  const [chosen, setChosen] = useState(link.get("request") ?? undefined);
  const [taking, setTaking] = useState<Promise<boolean>>();
  const expiresAt = useExpiry(handover);

  const take = (cursor: string | undefined) => {
    setFollowed(undefined);
    setChosen(cursor);
    view?.takeControl(cursor ?? null);
    // The stream keeps its order, so keys need not wait here for the tab to come to the front.
    setTaking(Promise.resolve(true));
  };
  const actions: Actions = {
    take,
    takeOver: take,
    keep: () => view?.takeControl(null),
    giveBack(answer) {
      view?.returnControl(answer);
      setChosen(undefined);
    },
  };
  return (
    <main class="shared-screen">
      {handover && (
        <HandoverBar
          standing={standingOf(handover, expiresAt, isAdmin)}
          actions={actions}
          chosen={chosen}
          followed={followed}
        />
      )}
      <div class="shared-viewer">
        <Viewer
          workspace={workspace}
          token={token}
          observe={link.get("mode") === "observation"}
          transport={TRANSPORTS.find((transport) => transport === link.get("transport"))}
          follow={followed}
          taking={taking}
          onFollow={setFollowed}
          onHandover={setHandover}
          onView={setView}
        />
      </div>
    </main>
  );
}

function standingOf(handover: Handover, expiresAt: number | undefined, isAdmin: boolean): Standing {
  return {
    holder: handover.holder ?? undefined,
    isHere: handover.yours,
    // A guest's link may have gone to several people, so a guest is never taken for the holder.
    isSameAccount: isAdmin && handover.holder?.kind === "admin",
    isTaking: false,
    mayTakeOver: handover.may_take_over,
    expiresAt,
    showing: handover.showing ?? undefined,
    requests: handover.requests,
  };
}
