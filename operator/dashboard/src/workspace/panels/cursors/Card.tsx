// One cursor, with its progress, result, usage and controls.
import {
  Ban,
  Eye,
  ListVideo,
  MessageSquare,
  MousePointer2,
  Pause,
  Play,
  ScrollText,
  Trash2,
} from "lucide-preact";
import { api, at, hasCode } from "../../../api/client.ts";
import type { Cursor } from "../../../api/types.ts";
import { hasPod } from "../../../fleet/lifecycle.tsx";
import { openReplay } from "../../../replay/open.tsx";
import { me } from "../../../state/session.ts";
import { Button } from "../../../ui/Button.tsx";
import { openDialog } from "../../../ui/Dialog.tsx";
import { json, usage } from "../../../ui/format.ts";
import { LongText } from "../../../ui/LongText.tsx";
import { type Choice, Menu } from "../../../ui/Menu.tsx";
import { Badge, type Tone } from "../../../ui/parts.tsx";
import { usePage } from "../../context.ts";
import { LogDialog } from "../LogDialog.tsx";
import { type Names, reasonInWords, STATUS } from "../words.ts";
import { CancelDialog, ForgetDialog, MessageDialog } from "./dialogs.tsx";
import { hasEnded, isSession } from "./family.ts";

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

interface Props {
  cursor: Cursor;
  /** The highest cursor above it that is paused. Only resuming that one lets this one go on. */
  pausedWith: Cursor | undefined;
  who: Names;
}

export function Card({ cursor, pausedWith, who }: Props) {
  const { workspace, rights, cursors, followed, setFollowed } = usePage();
  const { id, name, status, goal, reason, result, adapter } = cursor;
  const isLive = !hasEnded(cursor);
  const facts = [adapter, cursor.usage && usage(cursor.usage)].filter(Boolean).join(" · ");
  return (
    <article class="cursor" aria-label={name} data-status={status}>
      <div class="row">
        <MousePointer2 class="pointer" style={{ color: isLive ? cursor.color : undefined }} />
        <div class="grow row wrap">
          <h3 title={`${id}\nPermissions: ${cursor.permissions.join(", ")}`}>
            <LongText lines={2}>{name}</LongText>
          </h3>
          <Badge tone={TONES[status]}>{STATUS[status]}</Badge>
        </div>
        <span class="tools">
          <Button
            class="quiet"
            icon={ListVideo}
            label={`Steps of ${name}`}
            onClick={() => openReplay(workspace.id, cursors.data ?? [], id)}
          />
          {adapter && !isSession(cursor) && hasPod(workspace) && (
            <Button
              class="quiet"
              icon={ScrollText}
              label={`Log of ${name}`}
              onClick={() => openDialog(<LogDialog cursor={cursor} />)}
            />
          )}
          {isLive && hasPod(workspace) && (
            <Button
              class="quiet"
              icon={Eye}
              label={`Follow ${name}`}
              pressed={followed === id}
              onClick={() => setFollowed(followed === id ? undefined : id)}
            />
          )}
          <Menu
            label={`Actions for ${name}`}
            choices={rights.operate ? choices(cursor, pausedWith, cursors.data ?? []) : []}
          />
        </span>
      </div>
      {goal && (
        <p class="muted">
          <LongText>{goal}</LongText>
        </p>
      )}
      <Report cursor={cursor} />
      {pausedWith && isLive && (
        <p class="text muted">
          It waits until <bdi>{pausedWith.name}</bdi> is resumed.
        </p>
      )}
      {isHeldByAdmin(cursor) && (
        <p class="muted">The admin has paused it, and only the admin can resume it.</p>
      )}
      {reason && (
        <p class="notice" data-tone={TONES[status]}>
          <LongText lines={6}>{reasonInWords(reason, who)}</LongText>
        </p>
      )}
      {result != null && (
        <pre>
          <LongText lines={8}>{json(result)}</LongText>
        </pre>
      )}
      {cursor.credentials && (
        <p class="muted small-print">
          <LongText lines={2}>{`Credentials: ${cursor.credentials.join(", ")}`}</LongText>
        </p>
      )}
      {facts && <p class="muted small-print text">{facts}</p>}
    </article>
  );
}

/** The last report stays after the end, since it often has the cause of a failure. */
function Report({ cursor }: { cursor: Cursor }) {
  const { progress, name } = cursor;
  if (!progress) return null;
  if (hasEnded(cursor)) {
    return (
      <div>
        <p class="muted small-print">
          Last report{progress.percent != null && `, at ${progress.percent}%`}
        </p>
        <LongText>{progress.text}</LongText>
      </div>
    );
  }
  return (
    <div class="progress">
      <LongText>{progress.text}</LongText>
      {progress.percent != null && (
        <>
          <span class="muted">{progress.percent}%</span>
          <progress max={100} value={progress.percent} aria-label={`Progress of ${name}`} />
        </>
      )}
    </div>
  );
}

function isHeldByAdmin(cursor: Cursor): boolean {
  return cursor.paused_by_admin === true && me.value?.kind !== "admin";
}

/** Resume comes before the message and Pause after it, so neither takes the other's place in an open menu. */
function choices(
  cursor: Cursor,
  pausedWith: Cursor | undefined,
  all: Cursor[],
): (Choice | false)[] {
  if (hasEnded(cursor)) {
    const run = () => openDialog(<ForgetDialog cursor={cursor} all={all} />);
    return [{ label: "Forget…", icon: Trash2, danger: true, run }];
  }
  const isPaused = cursor.status === "paused";
  const mayResume = !pausedWith && !isHeldByAdmin(cursor);
  return [
    isPaused && mayResume && { label: "Resume", icon: Play, run: () => resume(cursor) },
    {
      label: "Send a message…",
      icon: MessageSquare,
      run: () => openDialog(<MessageDialog cursor={cursor} />),
    },
    !isPaused && {
      label: "Pause",
      icon: Pause,
      run: () => api.POST("/v1/cursors/{id}/pause", at(cursor.id)),
    },
    {
      label: "Cancel…",
      icon: Ban,
      danger: true,
      run: () => openDialog(<CancelDialog cursor={cursor} all={all} />),
    },
  ];
}

async function resume({ id, name }: Cursor): Promise<void> {
  await api.POST("/v1/cursors/{id}/resume", at(id)).catch((error) => {
    if (!hasCode(error, "forbidden") || !/more authority/.test(error.message)) throw error;
    throw new Error(`The admin paused ${name}, so only the admin can resume it.`);
  });
}
