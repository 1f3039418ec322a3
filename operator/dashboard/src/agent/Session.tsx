// The current session: how it stands, its transcript, what it waits for, and the prompt box.
import { History, MessageSquare, Power, Square } from "lucide-preact";
import { api, at } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { Button, Spinner } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Badge, Empty, Tail, type Tone } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { Composer } from "./Composer.tsx";
import { DecisionCard } from "./DecisionCard.tsx";
import { DownloadButton } from "./download.tsx";
import type { Feed } from "./feed.ts";
import { agentName, endingTheSession, isOver, type Overview, ResumeButton } from "./sessions.tsx";
import { SignInCard } from "./SignInCard.tsx";
import { TranscriptView } from "./TranscriptView.tsx";

const STATES: Record<Api["SessionState"], [string, Tone]> = {
  starting: ["Starting", "info"],
  waiting_for_sign_in: ["Waiting for sign-in", "urgent"],
  signing_in: ["Signing in", "urgent"],
  ready: ["Ready", "good"],
  running: ["Working", "info"],
  stopped: ["Stopped", "plain"],
  failed: ["Failed", "bad"],
};

interface Props {
  overview: Overview;
  session: Api["AgentSession"];
  feed: Feed;
  pick: () => void;
}

export function Session(props: Props) {
  const { overview, session, feed } = props;
  const { state, permissions, paused = false } = session;
  const name = agentName(overview, session.agent);
  const isEmpty = !feed.transcript?.entries.length && !feed.problem;
  const isSigningIn = state === "waiting_for_sign_in" || state === "signing_in";
  // Whenever one request comes or goes, the others move.
  const layout = permissions.map(({ request_id }) => request_id).join();
  return (
    <div class="session">
      <Head {...props} />
      <Tail class="transcript" label="Transcript">
        {isEmpty && state === "starting" && <Empty icon={Spinner} title={`Starting ${name}…`} />}
        {isEmpty && feed.transcript && state === "ready" && (
          <Empty icon={MessageSquare} tone="info" title={`${name} is ready`}>
            It works in this workspace, with its browser and desktop.
          </Empty>
        )}
        <TranscriptView feed={feed} running={state === "running" && !paused} />
        {permissions.map((request) => (
          <DecisionCard key={request.request_id} {...{ request, layout, paused }} />
        ))}
        {isSigningIn && <SignInCard session={session} name={name} />}
      </Tail>
      {isOver(session) ? <Ending {...props} /> : !isSigningIn && <Foot {...props} />}
    </div>
  );
}

function badgeOf({ state, paused, permissions }: Api["AgentSession"]): [string, Tone] {
  if (paused) return ["Paused", "urgent"];
  return permissions.length > 0 ? ["Waiting for permission", "urgent"] : STATES[state];
}

function Head({ overview, session, pick }: Props) {
  const { workspace, rights } = usePage();
  const { id, title, branch } = session;
  const name = agentName(overview, session.agent);
  const [label, tone] = badgeOf(session);
  const stop = () => api.DELETE("/v1/workspaces/{id}/agent", at(workspace.id));
  return (
    <div class="row session-head">
      <div class="grow">
        <h2>
          <LongText lines={1}>{title || name}</LongText>
        </h2>
        <p class="muted small-print text">
          <Badge tone={tone} busy={tone === "info"}>
            {label}
          </Badge>{" "}
          {[title && name, branch].filter(Boolean).join(" · ")}
        </p>
      </div>
      {id && <DownloadButton session={id} title={title || name} />}
      <Button class="quiet" icon={History} label="New session and history" onClick={pick} />
      {rights.operate && (
        <Button
          class="quiet"
          icon={Power}
          label="Stop the session"
          disabled={isOver(session)}
          onClick={() => endingTheSession(workspace.id, "Cancel it and stop", stop)}
        />
      )}
    </div>
  );
}

/** Cancelling has a row of its own, so it is never where Send was. */
function Foot({ overview, session: { state, paused, agent } }: Props) {
  const { workspace, rights } = usePage();
  if (!rights.operate && !paused) return null;
  return (
    <div class="session-foot stack tight">
      {paused && (
        <p class="notice" data-tone="urgent" role="status">
          This session’s cursor is paused, so the agent is stopped. It takes no prompt and is
          allowed nothing until someone resumes the cursor in the Cursors tab.
        </p>
      )}
      {rights.operate && state === "running" && (
        <div>
          <Button
            class="small"
            icon={Square}
            onClick={() => api.POST("/v1/workspaces/{id}/agent/cancel", at(workspace.id))}
          >
            Cancel the turn
          </Button>
        </div>
      )}
      {rights.operate && overview.isReserved && (
        <p class="muted small-print">The unattended loop is using this session for a task.</p>
      )}
      {rights.operate && (
        <Composer
          name={agentName(overview, agent)}
          isReady={state === "ready" && !paused && !overview.isReserved}
        />
      )}
    </div>
  );
}

function Ending({ overview, session: { id, error }, pick }: Props) {
  const { rights } = usePage();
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
          {id && <ResumeButton class="primary" overview={overview} id={id} />}
        </div>
      )}
    </div>
  );
}
