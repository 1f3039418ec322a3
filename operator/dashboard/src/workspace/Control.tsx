// The bar above the screen: who has control, why a person is wanted, and the button that hands it over.
import { Bot, Hand, MousePointer2, Undo2 } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { api, at, items } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { hasPod } from "../fleet/lifecycle.tsx";
import { useNow, useQuery } from "../state/query.ts";
import { isMe } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { actorName, count, duration } from "../ui/format.ts";
import { Ago, type Tone } from "../ui/parts.tsx";
import { useCursorNames, usePage } from "./context.ts";

const WARNING_MS = 60_000;

/** Brings the cursor's tab to the front. Repeating it renews the takeover. */
export const takeControl = (id: string, cursor?: string | null) =>
  api.POST("/v1/workspaces/{id}/control-take", { ...at(id), body: { cursor } });

export function Control() {
  const { workspace, rights, setFollowed } = usePage();
  const nameOf = useCursorNames();
  const { id, controlled_by: holder } = workspace;
  const [request, ...others] = workspace.needs_you.filter(({ kind }) => kind === "human_request");
  const askerOf = (asked?: Api["Attention"]) => (asked?.cursor ? nameOf(asked.cursor) : "An agent");
  const asker = askerOf(request);
  // Returning control answers every request, so every reason is in sight.
  const reason =
    request &&
    [request.reason, ...others.map((other) => `${askerOf(other)}: ${other.reason}`)].join("\n");
  // A followed tab that is in the background takes no input.
  const take = () => (setFollowed(undefined), takeControl(id, request?.cursor));
  const button = rights.operate && (
    <Button class={request && !holder ? "urgent" : ""} icon={MousePointer2} onClick={take}>
      Take control
    </Button>
  );
  const also = others.length > 0 && ` · ${count(others.length, "other")} waiting`;

  if (!request && (!hasPod(workspace) || workspace.status === "frozen")) return null;
  if (isMe(holder)) {
    const giveBack = () => api.POST("/v1/workspaces/{id}/control-return", { ...at(id), body: {} });
    const action = (
      <Button class="primary" icon={Undo2} onClick={giveBack}>
        Return control
      </Button>
    );
    return (
      <Bar
        tone="info"
        icon={MousePointer2}
        title={
          <>
            You have control{request && ` · ${asker} asked`}
            {also}
          </>
        }
        reason={reason}
        action={action}
      >
        <Expiry />
      </Bar>
    );
  }
  if (holder)
    return (
      <Bar
        tone="info"
        icon={Hand}
        title={`${actorName(holder)} has control`}
        reason={reason}
        action={button}
      />
    );
  if (request)
    return (
      <Bar
        tone="urgent"
        icon={Hand}
        title={
          <>
            {asker} needs you · <Ago time={request.since} />
            {also}
          </>
        }
        reason={reason}
        action={button}
      />
    );
  return (
    <Bar tone="plain" icon={Bot} title="You are watching. Agents have control." action={button} />
  );
}

interface BarProps {
  tone: Tone;
  icon: typeof Hand;
  title: ComponentChildren;
  reason?: string | undefined;
  action: ComponentChildren;
  children?: ComponentChildren;
}

function Bar({ tone, icon: Icon, title, reason, action, children }: BarProps) {
  return (
    <div class="control" data-tone={tone}>
      <Icon />
      <div class="grow" role="status">
        <p class="control-title">{title}</p>
        {reason && (
          <p class="reason text" tabindex={0}>
            {reason}
          </p>
        )}
      </div>
      {action}
      {children}
    </div>
  );
}

/** Input renews a takeover by itself, so this shows only to someone who has stopped giving any. */
function Expiry() {
  const { workspace, pulse } = usePage();
  const locks = useQuery(
    () => items(api.GET("/v1/workspaces/{id}/locks", at(workspace.id))),
    pulse,
  ).data;
  const takeover = locks?.find(({ surface }) => surface === "workspace");
  const left = Date.parse(takeover?.expires_at ?? "") - useNow(1000);
  if (!(left < WARNING_MS)) return null;
  return (
    <div class="expiry row">
      <p class="grow">Control returns to the agents in {duration(left)}.</p>
      <Button class="small" onClick={() => takeControl(workspace.id)}>
        Keep control
      </Button>
    </div>
  );
}
