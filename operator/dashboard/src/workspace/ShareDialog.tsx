// Makes a link to a workspace's screen, above the links that it already has.
import { useState } from "preact/hooks";
import { api, body } from "../api/client.ts";
import type { Api, Workspace } from "../api/types.ts";
import type { Rights } from "../state/session.ts";
import { Button, Form, type Values } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { moment } from "../ui/format.ts";
import { Checkbox, Copyable, Field } from "../ui/parts.tsx";
import { ShareLinks } from "./ShareLinks.tsx";

const LIVES = { "15 minutes": 900, "1 hour": 3600, "8 hours": 28_800, "24 hours": 86_400 };

interface Made {
  link: Api["ViewerToken"];
  askedSeconds: number;
}

export function ShareDialog({ workspace, rights }: { workspace: Workspace; rights: Rights }) {
  const [made, setMade] = useState<Made>();
  const create = async (values: Values) => {
    const askedSeconds = Number(values.text("life"));
    const asked = {
      workspace: workspace.id,
      control: values.has("control"),
      ttl_seconds: askedSeconds,
    };
    setMade({ link: await body(api.POST("/v1/viewer-tokens", { body: asked })), askedSeconds });
  };
  const revoked = (id: string) => setMade((shown) => (shown?.link.id === id ? undefined : shown));
  return (
    <Dialog title={`Share ${workspace.name}`}>
      {made ? <NewLink {...made} /> : <LinkForm rights={rights} create={create} />}
      <ShareLinks
        workspace={workspace.id}
        rights={rights}
        newest={made?.link.id}
        revoked={revoked}
      />
    </Dialog>
  );
}

function LinkForm({
  rights,
  create,
}: {
  rights: Rights;
  create: (values: Values) => Promise<void>;
}) {
  return (
    <Form
      submit={create}
      buttons={(busy) => (
        <Button class="primary" busy={busy}>
          Create link
        </Button>
      )}
    >
      <p class="muted">A link shows the screen and nothing else, and needs no sign-in.</p>
      <Field label="Lasts for">
        <select name="life">
          {Object.entries(LIVES).map(([label, seconds]) => (
            <option key={label} value={seconds} selected={seconds === 3600}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      {rights.operate && (
        <Checkbox name="control">
          Allow the mouse and keyboard, and so every login in the workspace
        </Checkbox>
      )}
    </Form>
  );
}

function NewLink({ link: { url, control, created_at, expires_at }, askedSeconds }: Made) {
  const givenSeconds = Math.round((Date.parse(expires_at) - Date.parse(created_at)) / 1000);
  return (
    <div class="stack">
      <p class="muted" role="status">
        Anyone with this link can {control ? "use" : "watch"} the screen until {moment(expires_at)}.
        {givenSeconds < askedSeconds &&
          " That is sooner than you asked, because a link cannot outlast your sign-in."}{" "}
        Copy it now: it is shown only this once.
      </p>
      <Copyable label="Share link" text={new URL(url, location.href).href} />
    </div>
  );
}
