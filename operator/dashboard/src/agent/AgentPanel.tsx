// The workspace's ACP session: the picker while there is none, then its transcript and the prompt box.
import { ArrowLeft, ArrowUp, History, MessageSquare, Power, Square } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { api, at, body, readUrl } from "../api/client.ts";
import { batched, follow } from "../api/follow.ts";
import type { AgentEvent, Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button, Spinner, useAction } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { Badge, Empty, Loaded, Tail, type Tone } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { DecisionCard, SignInCard } from "./cards.tsx";
import { agentName, Picker } from "./Picker.tsx";
import { EMPTY, fold, type Transcript } from "./transcript.ts";
import { TranscriptView } from "./TranscriptView.tsx";

const BATCH_MS = 60;
const STATES: Record<Api["SessionState"], [string, Tone]> = {
  starting: ["Starting", "info"],
  waiting_for_sign_in: ["Waiting for sign-in", "urgent"],
  signing_in: ["Signing in", "urgent"],
  ready: ["Ready", "good"],
  running: ["Working", "info"],
  stopped: ["Stopped", "plain"],
  failed: ["Failed", "bad"],
};

/** Unsent prompts by workspace, so that a look at another tab does not lose one. */
const drafts = new Map<string, string>();

/** The transcript, and the id of the newest event that changed the session's state. */
function useTranscript(id: string) {
  const [shown, setShown] = useState({ transcript: EMPTY, changed: 0 });
  useEffect(() => {
    let [latest, after] = [shown, 0];
    const publish = batched(() => setShown(latest), BATCH_MS);
    const message = (event: AgentEvent) => {
      after = event.id;
      latest = {
        transcript: fold(latest.transcript, event),
        changed: event.type === "state" ? event.id : latest.changed,
      };
      publish();
    };
    return follow({
      url: () => readUrl(`/v1/workspaces/${id}/agent/events`, after ? { after } : {}),
      on: { message },
    });
  }, [id]);
  return shown;
}

export function AgentPanel() {
  const { workspace, pulse } = usePage();
  const { transcript, changed } = useTranscript(workspace.id);
  const [picking, setPicking] = useState(false);
  const query = useQuery(
    () => body(api.GET("/v1/workspaces/{id}/agent", at(workspace.id))),
    pulse,
    changed,
  );
  const opened = (request: Promise<unknown>) => request.then(() => setPicking(false));
  return (
    <Loaded query={query}>
      {(overview) =>
        overview.session && !picking ? (
          <Session
            session={overview.session}
            name={agentName(overview, overview.session.agent)}
            transcript={transcript}
            pick={() => setPicking(true)}
          />
        ) : (
          <>
            {overview.session && (
              <div>
                <Button class="quiet small" icon={ArrowLeft} onClick={() => setPicking(false)}>
                  Back to the session
                </Button>
              </div>
            )}
            <Picker overview={overview} opened={opened} />
          </>
        )
      }
    </Loaded>
  );
}

function Session({
  session,
  name,
  transcript,
  pick,
}: {
  session: Api["AgentSession"];
  name: string;
  transcript: Transcript;
  pick: () => void;
}) {
  const { workspace, rights } = usePage();
  const { state, title, branch, permissions } = session;
  const [label, tone] = STATES[state];
  const [over, signingIn] = [
    state === "stopped" || state === "failed",
    state === "waiting_for_sign_in" || state === "signing_in",
  ];
  return (
    <div class="session">
      <div class="row session-head">
        <div class="grow">
          <div class="row">
            <h2 class="clip">{title || name}</h2>
            <Badge tone={tone} busy={state === "running" || state === "starting"}>
              {label}
            </Badge>
          </div>
          <p class="muted small-print clip">
            {[title && name, branch].filter(Boolean).join(" · ")}
          </p>
        </div>
        <Button class="quiet" icon={History} label="New session and history" onClick={pick} />
        {rights.operate && !over && (
          <Button
            class="quiet"
            icon={Power}
            label="Stop the session"
            onClick={() => api.DELETE("/v1/workspaces/{id}/agent", at(workspace.id))}
          />
        )}
      </div>
      <Tail class="transcript" label="Transcript">
        {transcript.entries.length === 0 && state === "starting" && (
          <Empty icon={Spinner} title={`Starting ${name}…`} />
        )}
        {transcript.entries.length === 0 && state === "ready" && (
          <Empty icon={MessageSquare} tone="info" title={`${name} is ready`}>
            It works in this workspace, with its browser and desktop.
          </Empty>
        )}
        <TranscriptView transcript={transcript} running={state === "running"} />
        {permissions.map((request) => (
          <DecisionCard key={request.request_id} request={request} transcript={transcript} />
        ))}
        {signingIn && <SignInCard session={session} name={name} />}
      </Tail>
      {over ? (
        <Over session={session} pick={pick} />
      ) : (
        rights.operate && !signingIn && <Composer state={state} name={name} />
      )}
    </div>
  );
}

function Over({
  session: { id: sid, error },
  pick,
}: {
  session: Api["AgentSession"];
  pick: () => void;
}) {
  const { workspace, rights } = usePage();
  const resume = (sid: string) =>
    api.POST("/v1/workspaces/{id}/agent/sessions/{sid}/resume", {
      params: { path: { id: workspace.id, sid } },
    });
  return (
    <div class="session-foot stack tight">
      {error && (
        <p class="notice text excerpt" data-tone="bad" role="alert" tabindex={0}>
          {sentence(error.error)}
        </p>
      )}
      {rights.operate && (
        <div class="buttons">
          <Button onClick={pick}>New session</Button>
          {sid && (
            <Button class="primary" onClick={() => resume(sid)}>
              Resume
            </Button>
          )}
        </div>
      )}
    </div>
  );
}

function Composer({ state, name }: { state: Api["SessionState"]; name: string }) {
  const { id } = usePage().workspace;
  const [text, setText] = useState(drafts.get(id) ?? "");
  const [busy, run] = useAction();
  const write = (draft: string) => (drafts.set(id, draft), setText(draft));
  const sendable = state === "ready" && text.trim() !== "";
  const submit = (event: Event) => {
    event.preventDefault();
    if (sendable)
      run(() =>
        api
          .POST("/v1/workspaces/{id}/agent/messages", { ...at(id), body: { text } })
          .then(() => write("")),
      );
  };
  // An on-screen keyboard has no Shift+Enter, so there Enter stays a new line.
  const pressed = (event: KeyboardEvent) => {
    if (
      event.key === "Enter" &&
      !event.shiftKey &&
      !event.isComposing &&
      matchMedia("(pointer: fine)").matches
    )
      submit(event);
  };
  return (
    <form class="session-foot composer" onSubmit={submit}>
      <textarea
        aria-label="Prompt"
        placeholder={`Ask ${name}…`}
        rows={1}
        value={text}
        onInput={(event) => write(event.currentTarget.value)}
        onKeyDown={pressed}
      />
      {state === "running" ? (
        <Button
          key="cancel"
          icon={Square}
          label="Cancel the turn"
          onClick={() => api.POST("/v1/workspaces/{id}/agent/cancel", at(id))}
        />
      ) : (
        <Button
          key="send"
          class="primary"
          icon={ArrowUp}
          label="Send"
          busy={busy}
          disabled={!sendable}
        />
      )}
    </form>
  );
}
