// The two things that an agent stops for: a decision, and a sign-in.
import { ExternalLink, KeyRound, ShieldQuestion } from "lucide-preact";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button, Form, Spinner, type Values } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { Copyable, Input, WebLink } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { fields, list, text, toolCall, updated } from "./acp.ts";
import { findCall, type Transcript } from "./transcript.ts";
import { ToolDetails } from "./TranscriptView.tsx";

/** The agent names its options, so the meaning that ACP gives each is shown too. */
const MEANINGS = new Map(
  Object.entries({
    allow_once: "Allow once",
    allow_always: "Always allow",
    reject_once: "Reject",
    reject_always: "Always reject",
  }),
);

export function DecisionCard({
  request: { request_id, payload },
  transcript,
}: {
  request: Api["PermissionRequest"];
  transcript: Transcript;
}) {
  const { workspace, rights } = usePage();
  const asked = fields(fields(payload).toolCall);
  const call = toolCall(updated(findCall(transcript, asked.toolCallId)?.call ?? {}, asked));
  const answer = (option_id: string) =>
    api.POST("/v1/workspaces/{id}/agent/permissions", {
      ...at(workspace.id),
      body: { request_id, option_id },
    });
  const option = ({ optionId, name, kind }: Record<string, unknown>) => {
    const meaning = MEANINGS.get(text(kind)) ?? "Other";
    return (
      <Button
        key={optionId}
        class={kind === "allow_once" ? "urgent" : ""}
        onClick={() => answer(text(optionId))}
      >
        {meaning}
        {!meaning.toLowerCase().includes(text(name).toLowerCase()) && (
          <span class="own-name"> · {text(name)}</span>
        )}
      </Button>
    );
  };
  return (
    <section class="ask stack tight" aria-label="Permission request">
      <h3 class="row">
        <ShieldQuestion />
        The agent asks for permission{call.kind && call.kind !== "other" && ` to ${call.kind}`}
      </h3>
      <p class="text">{call.title}</p>
      <ToolDetails call={call} />
      {rights.operate ? (
        <div class="options">{list(fields(payload).options).map(option)}</div>
      ) : (
        <p class="muted">An operator has to answer this.</p>
      )}
    </section>
  );
}

export function SignInCard({ session, name }: { session: Api["AgentSession"]; name: string }) {
  const { workspace, rights } = usePage();
  const begin = () => api.POST("/v1/workspaces/{id}/agent/authenticate", at(workspace.id));
  return (
    <section class="ask stack tight" aria-label="Sign-in">
      <h3 class="row">
        <KeyRound />
        Sign in to {name}
      </h3>
      {session.error && (
        <p class="notice text" data-tone="bad" role="alert">
          {sentence(session.error.error)}
        </p>
      )}
      {!rights.operate ? (
        <p class="muted">An operator has to sign in.</p>
      ) : session.state === "signing_in" ? (
        <SigningIn session={session} />
      ) : (
        <>
          <p class="muted">
            It uses your subscription. The sign-in is kept in this workspace, for this agent alone.
          </p>
          <Button class="urgent" onClick={begin}>
            Sign in
          </Button>
        </>
      )}
    </section>
  );
}

/** The session is read again whenever the login command prints something new, and then so are the steps. */
function SigningIn({ session }: { session: Api["AgentSession"] }) {
  const { id } = usePage().workspace;
  const steps = useQuery(
    () => body(api.GET("/v1/workspaces/{id}/agent/login", at(id))),
    session,
  ).data;
  const cancel = (
    <Button class="quiet" onClick={() => api.POST("/v1/workspaces/{id}/agent/cancel", at(id))}>
      Cancel
    </Button>
  );
  const paste = (values: Values) =>
    api.POST("/v1/workspaces/{id}/agent/login/code", {
      ...at(id),
      body: { code: values.text("code") },
    });
  return (
    <>
      {steps?.url && (
        <WebLink class="button urgent" url={steps.url}>
          <span class="clip">Open {URL.parse(steps.url)?.host || steps.url}</span>
          <ExternalLink />
        </WebLink>
      )}
      {steps?.device_code && (
        <>
          <p class="muted">Enter this code on that page:</p>
          <Copyable label="Device code" text={steps.device_code} />
        </>
      )}
      {steps?.needs_code ? (
        <Form
          submit={paste}
          buttons={(busy) => (
            <>
              {cancel}
              <Button busy={busy}>Submit code</Button>
            </>
          )}
        >
          <Input
            label="Code"
            name="code"
            required
            hint="That page ends with a code. Paste it here."
          />
        </Form>
      ) : (
        <div class="row">
          <Spinner />
          <p class="muted grow">
            {steps?.url ? "Waiting for you to finish there…" : "Asking for a link…"}
          </p>
          {cancel}
        </div>
      )}
    </>
  );
}
