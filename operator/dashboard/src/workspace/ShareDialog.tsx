import { api, body } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import type { Rights } from "../state/session.ts";
import type { Values } from "../ui/Button.tsx";
import { Dialog, FormDialog } from "../ui/Dialog.tsx";
import { Checkbox, Copyable, Field } from "../ui/parts.tsx";

const LIVES = { "15 minutes": 900, "1 hour": 3600, "8 hours": 28_800, "24 hours": 86_400 };

export function ShareDialog({ workspace, rights }: { workspace: Workspace; rights: Rights }) {
  const title = `Share ${workspace.name}`;
  const share = async (values: Values) => {
    const asked = { workspace: workspace.id, control: values.has("control"), ttl_seconds: Number(values.text("life")) };
    const { url, expires_at } = await body(api.POST("/v1/viewer-tokens", { body: asked }));
    const until = new Date(expires_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return (
      <Dialog title={title}>
        <div class="stack">
          <p class="muted">Anyone with this link can {asked.control ? "use" : "watch"} the screen until {until}. It cannot be withdrawn.</p>
          <Copyable label="Share link" text={new URL(url, location.href).href} />
        </div>
      </Dialog>
    );
  };
  return (
    <FormDialog title={title} verb="Create link" submit={share}>
      <p class="muted">A link shows the screen and nothing else, and needs no sign-in.</p>
      <Field label="Lasts for">
        <select name="life">{Object.entries(LIVES).map(([label, seconds]) => <option key={label} value={seconds} selected={seconds === 3600}>{label}</option>)}</select>
      </Field>
      {rights.operate && <Checkbox name="control">Allow the mouse and keyboard, and so every login in the workspace</Checkbox>}
    </FormDialog>
  );
}
