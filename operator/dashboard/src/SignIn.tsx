import { LogIn } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { send } from "./api/client.ts";
import { useQuery } from "./state/query.ts";
import { route } from "./state/route.ts";
import { signIn } from "./state/session.ts";
import { Button, Form } from "./ui/Button.tsx";
import { sentence } from "./ui/format.ts";
import { Input, Loaded, Logo } from "./ui/parts.tsx";

const methods = async (): Promise<{ oidc: boolean }> => (await send("/auth/methods")).json();

/** Either way in leads back to the address that the person came for. */
export function SignIn({ expired }: { expired: boolean }) {
  const query = useQuery(methods);
  const [refusal] = useState(() => new URLSearchParams(location.search).get("sign_in_error"));
  useEffect(() => {
    document.title = "Sign in · Agora";
    history.replaceState(null, "", `/${location.hash}`);
  }, []);
  return (
    <main class="centred">
      <div class="sign-in card stack">
        <Logo />
        <div>
          <h1>Sign in to Agora</h1>
          <p class="muted">Watch your agents work, and step in when they need you.</p>
        </div>
        {expired && (
          <p class="notice" data-tone="urgent" role="alert">
            Your session has ended. Sign in to carry on.
          </p>
        )}
        {refusal && (
          <p class="notice text" data-tone="bad" role="alert">
            The sign-in did not work. {sentence(refusal)}
          </p>
        )}
        <Loaded query={query}>
          {({ oidc }) => (oidc ? <Provider /> : <TokenForm look="primary" />)}
        </Loaded>
      </div>
    </main>
  );
}

function Provider() {
  const next = useMemo(() => encodeURIComponent(`/${location.hash}`), [route.value]);
  return (
    <>
      <a class="button primary large" href={`/auth/login?next=${next}`}>
        <LogIn />
        Continue with single sign-on
      </a>
      <details>
        <summary>Use a token instead</summary>
        <TokenForm look="" />
      </details>
    </>
  );
}

function TokenForm({ look }: { look: string }) {
  return (
    <Form
      submit={(values) => signIn(values.text("token"))}
      buttons={(busy) => (
        <Button class={`${look} large grow`} busy={busy}>
          Sign in
        </Button>
      )}
    >
      <Input
        label="Token"
        name="token"
        type="password"
        required
        hint="A Kubernetes token, or the admin token that “agora token” prints."
      />
    </Form>
  );
}
