// Leads a person through an agent's sign-in.
import { ExternalLink, KeyRound } from "lucide-preact";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button, Form, Spinner, type Values } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { Copyable, Input, WebLink } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";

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
