// The page behind a share link. Its options are in the fragment, which browsers keep out of requests and referrers.
import { render } from "preact";
import { useState } from "preact/hooks";
import "../styles/base.css";
import "../styles/controls.css";
import { SharedScreen } from "../handover/SharedScreen.tsx";
import { Button, Form, type Values } from "../ui/Button.tsx";
import { Dialogs } from "../ui/Dialog.tsx";
import { Field } from "../ui/parts.tsx";
import { guardAgainstSlips } from "../ui/slips.ts";
import "./page.css";
import { isWellFormed } from "./token.ts";

/** The admin token is kept until the browser's tab is closed, so that a reload does not interrupt a takeover. */
const ADMIN_TOKEN = "agora-admin-token";

function Page({ link }: { link: URLSearchParams }) {
  const needsAdmin = link.has("request") && !link.has("token");
  const given = needsAdmin ? sessionStorage.getItem(ADMIN_TOKEN) : link.get("token");
  const [token, setToken] = useState(given ?? undefined);
  const workspace = link.get("workspace");
  if (!workspace || (token !== undefined && !isWellFormed(token))) {
    return (
      <p role="alert">
        This link is incomplete or damaged. Copy it again, or ask whoever shared it for a new one.
      </p>
    );
  }
  document.title = `${workspace} · Agora`;
  if (token === undefined && needsAdmin) return <AskForToken accept={setToken} />;
  return (
    <>
      <SharedScreen workspace={workspace} token={token} isAdmin={needsAdmin} link={link} />
      <Dialogs />
    </>
  );
}

/** In standalone mode an agent passes on a link with no token, and there is no other way to sign in. */
function AskForToken({ accept }: { accept(token: string): void }) {
  const submit = async (values: Values) => {
    const token = values.text("token");
    const headers = { authorization: `Bearer ${token}` };
    if (!isWellFormed(token) || !(await fetch("/v1/me", { headers })).ok)
      throw new Error("that is not this workspace's admin token");
    sessionStorage.setItem(ADMIN_TOKEN, token);
    accept(token);
  };
  const buttons = (busy: boolean) => (
    <Button class="primary" busy={busy}>
      Open the screen
    </Button>
  );
  return (
    <main class="ask-for-token card stack">
      <h1>An agent needs you</h1>
      <Form submit={submit} buttons={buttons}>
        <Field label="Admin token" hint="It is in the file admin.token of Agora's state folder.">
          <input name="token" type="password" autocomplete="current-password" required />
        </Field>
      </Form>
    </main>
  );
}

function show(): void {
  const fragment = location.hash.slice(1);
  // Another link starts afresh, so that it never shows the last one's picture.
  render(<Page key={fragment} link={new URLSearchParams(fragment)} />, document.body);
}

guardAgainstSlips();
addEventListener("hashchange", show);
show();
