// The cursor tree, with each one's progress, usage and controls.
import {
  Ban,
  Eye,
  Hand,
  MessageSquare,
  MousePointer2,
  Pause,
  Play,
  Plug,
  ScrollText,
  Trash2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at } from "../../api/client.ts";
import type { Cursor } from "../../api/types.ts";
import { hasPod } from "../../fleet/lifecycle.tsx";
import { Button, type Values } from "../../ui/Button.tsx";
import { FormDialog, openDialog } from "../../ui/Dialog.tsx";
import { json, usage, words } from "../../ui/format.ts";
import { type Choice, Menu } from "../../ui/Menu.tsx";
import { Badge, Empty, Field, Loaded, type Tone } from "../../ui/parts.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { ConnectDialog } from "../ConnectDialog.tsx";
import { type Page, usePage } from "../context.ts";
import { takeControl } from "../Control.tsx";
import { LogDialog } from "./LogDialog.tsx";

const SIBLINGS = 50;
const TONES: Record<Cursor["status"], Tone> = {
  pending: "plain",
  running: "info",
  thinking: "info",
  executing: "info",
  waiting: "plain",
  blocked: "urgent",
  needs_human: "urgent",
  paused: "plain",
  done: "good",
  failed: "bad",
  cancelled: "plain",
};

const hasEnded = ({ status }: Cursor) =>
  status === "done" || status === "failed" || status === "cancelled";

type Families = Map<string | undefined, Cursor[]>;

/** By parent, live ones first. One whose parent is not listed is a root. */
function families(cursors: Cursor[]): Families {
  const ids = new Set(cursors.map(({ id }) => id));
  const ordered = [
    ...cursors.filter((cursor) => !hasEnded(cursor)),
    ...cursors.filter(hasEnded).reverse(),
  ];
  return Map.groupBy(ordered, ({ parent }) => (parent && ids.has(parent) ? parent : undefined));
}

export function Cursors() {
  const { workspace, rights, cursors } = usePage();
  const connect = rights.operate && (
    <Button icon={Plug} onClick={() => openDialog(<ConnectDialog workspace={workspace} />)}>
      Get a token
    </Button>
  );
  return (
    <Loaded query={cursors}>
      {(all) =>
        all.length === 0 ? (
          <Empty icon={MousePointer2} title="No cursors yet" action={connect}>
            Each agent that works here is a cursor, with its own token, tabs and pointer.
          </Empty>
        ) : (
          <>
            <h2>Cursors</h2>
            <Family all={families(all)} parent={undefined} />
          </>
        )
      }
    </Loaded>
  );
}

function Family({ all, parent }: { all: Families; parent: string | undefined }) {
  const [limit, setLimit] = useState(SIBLINGS);
  const siblings = all.get(parent);
  if (!siblings) return null;
  return (
    <ul class="tree">
      {siblings.slice(0, limit).map((cursor) => (
        <li key={cursor.id}>
          <Card cursor={cursor} />
          <Family all={all} parent={cursor.id} />
        </li>
      ))}
      {siblings.length > limit && (
        <li>
          <Button class="quiet" onClick={() => setLimit(limit + SIBLINGS)}>
            Show more ({siblings.length - limit})
          </Button>
        </li>
      )}
    </ul>
  );
}

function Card({ cursor }: { cursor: Cursor }) {
  const page = usePage();
  const { id, name, status, goal, progress, reason, result, adapter } = cursor;
  const [live, followed] = [!hasEnded(cursor), page.followed === id];
  const facts = [adapter, cursor.usage && usage(cursor.usage)].filter(Boolean).join(" · ");
  return (
    <article class="cursor" aria-label={name} data-status={status}>
      <div class="row">
        <MousePointer2 class="pointer" style={{ color: live ? cursor.color : undefined }} />
        <h3 class="clip" title={`${id}\nPermissions: ${cursor.permissions.join(", ")}`}>
          {name}
        </h3>
        <Badge tone={TONES[status]}>{status === "needs_human" ? "Needs you" : words(status)}</Badge>
        <span class="grow" />
        <span class="tools">
          {adapter && hasPod(page.workspace) && (
            <Button
              class="quiet"
              icon={ScrollText}
              label={`Log of ${name}`}
              onClick={() => openDialog(<LogDialog cursor={cursor} />)}
            />
          )}
          {live && hasPod(page.workspace) && (
            <Button
              class="quiet"
              icon={Eye}
              label={`Follow ${name}`}
              pressed={followed}
              onClick={() => page.setFollowed(followed ? undefined : id)}
            />
          )}
          <Menu
            label={`Actions for ${name}`}
            choices={page.rights.operate ? choices(cursor, page) : []}
          />
        </span>
      </div>
      {goal && (
        <p class="text muted clamp" title={goal}>
          {goal}
        </p>
      )}
      {progress && live && (
        <div class="progress">
          <p class="text clamp">{progress.text}</p>
          {progress.percent != null && (
            <>
              <span class="muted">{progress.percent}%</span>
              <progress max={100} value={progress.percent} aria-label={`Progress of ${name}`} />
            </>
          )}
        </div>
      )}
      {reason && (
        <p class="notice text excerpt" data-tone={TONES[status]} tabindex={0}>
          {reason}
        </p>
      )}
      {result != null && (
        <pre class="excerpt" tabindex={0}>
          {json(result)}
        </pre>
      )}
      {facts && <p class="muted small-print">{facts}</p>}
    </article>
  );
}

function choices(cursor: Cursor, { workspace, setFollowed }: Page): (Choice | false)[] {
  const { id, status } = cursor;
  if (hasEnded(cursor))
    return [{ label: "Forget", icon: Trash2, run: () => api.DELETE("/v1/cursors/{id}", at(id)) }];
  return [
    {
      label: "Take control of its tab",
      icon: Hand,
      run: () => (setFollowed(undefined), takeControl(workspace.id, id)),
    },
    {
      label: "Send a message…",
      icon: MessageSquare,
      run: () => openDialog(<MessageDialog cursor={cursor} />),
    },
    status === "paused"
      ? { label: "Resume", icon: Play, run: () => api.POST("/v1/cursors/{id}/resume", at(id)) }
      : { label: "Pause", icon: Pause, run: () => api.POST("/v1/cursors/{id}/pause", at(id)) },
    {
      label: "Cancel…",
      icon: Ban,
      danger: true,
      run: () => openDialog(<CancelDialog cursor={cursor} />),
    },
  ];
}

function MessageDialog({ cursor: { id, name } }: { cursor: Cursor }) {
  const send = async (values: Values) => {
    await api.POST("/v1/cursors/{id}/message", { ...at(id), body: { text: values.text("text") } });
    toast(`It is in the inbox of ${name}.`);
  };
  return (
    <FormDialog title={`Message ${name}`} verb="Send" submit={send}>
      <Field label="Message">
        <textarea name="text" rows={4} required />
      </Field>
    </FormDialog>
  );
}

function CancelDialog({ cursor: { id, name } }: { cursor: Cursor }) {
  const cancel = async (values: Values) => {
    await api.POST("/v1/cursors/{id}/cancel", {
      ...at(id),
      body: { reason: values.text("reason") || null },
    });
  };
  return (
    <FormDialog title={`Cancel ${name}?`} verb="Cancel cursor" danger submit={cancel}>
      <p class="muted">
        It ends for good, with every cursor below it. Their tabs stay open, apart from isolated
        ones.
      </p>
      <Field label="Reason">
        <input name="reason" placeholder="Optional" />
      </Field>
    </FormDialog>
  );
}
