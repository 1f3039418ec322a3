// The agents that wait for a person. Each is one tap from being helped.
import { Hand, KeyRound, ShieldQuestion } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Api, Workspace } from "../api/types.ts";
import { askerOf } from "../handover/standing.ts";
import { queue } from "../state/fleet.ts";
import { go, workspaceLink } from "../state/route.ts";
import { isMe, useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { actorName } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Ago } from "../ui/parts.tsx";
import { takeControl } from "../workspace/takeover.ts";

const FIRST = 4;
const STEP = 20;

export const ATTENTION = {
  human_request: { icon: Hand, wish: "needs a person", verb: "Take control" },
  permission: { icon: ShieldQuestion, wish: "asks for permission", verb: "Review" },
  sign_in: { icon: KeyRound, wish: "is waiting for sign-in", verb: "Sign in" },
};

export function Queue() {
  const [limit, setLimit] = useState(FIRST);
  const waiting = queue.value;
  if (waiting.length === 0) return null;
  return (
    <section class="stack tight" aria-labelledby="queue">
      <h2 id="queue" class="row">
        Needs you{" "}
        <span class="pill" data-tone="urgent">
          {waiting.length}
        </span>
      </h2>
      <ul class="queue">
        {waiting.slice(0, limit).map(({ workspace, attention }) => (
          <Entry
            key={`${workspace.id} ${attention.cursor} ${attention.since}`}
            workspace={workspace}
            attention={attention}
          />
        ))}
      </ul>
      {waiting.length > limit && (
        <Button class="quiet" onClick={() => setLimit(limit + STEP)}>
          Show more ({waiting.length - limit})
        </Button>
      )}
    </section>
  );
}

function Entry({ workspace, attention }: { workspace: Workspace; attention: Api["Attention"] }) {
  const { kind, cursor, reason, since } = attention;
  const { operate } = useRights({ workspace: workspace.id });
  const { icon: Icon, wish, verb } = ATTENTION[kind];
  const isHandover = kind === "human_request";
  const link = isHandover
    ? `${workspaceLink(workspace.id)}?${new URLSearchParams({ request: cursor ?? "" })}`
    : workspaceLink(workspace.id, "agent");
  const holder = workspace.controlled_by;
  const take = () => {
    go(link);
    return takeControl(workspace.id, { cursor });
  };
  return (
    <li>
      <span class="tile" data-tone="urgent">
        <Icon />
      </span>
      <div class="grow">
        <strong>
          <LongText>{reason}</LongText>
        </strong>
        <p class="muted small-print">
          {isHandover ? askerOf(attention) : "An agent"} {wish} in{" "}
          <a href={link}>{workspace.name}</a> of {workspace.namespace} · <Ago time={since} />
          {holder && <> · {isMe(holder) ? "You have" : `${actorName(holder)} has`} control</>}
        </p>
      </div>
      {operate && isHandover && !holder && !workspace.held && !workspace.deleting ? (
        <Button class="urgent large" onClick={take}>
          {verb}
        </Button>
      ) : (
        <a class={operate && !isHandover ? "button urgent large" : "button large"} href={link}>
          {operate && !isHandover ? verb : "Open"}
        </a>
      )}
    </li>
  );
}
