// Says, before a workspace that is in use is suspended, whom that interrupts and why it may not last.
import { api, at } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { FormDialog } from "../ui/Dialog.tsx";
import { actorName, count } from "../ui/format.ts";

export function SuspendDialog({ workspace }: { workspace: Workspace }) {
  const { id, name, cursors, needs_you, controlled_by } = workspace;
  const suspend = async () => {
    await api.POST("/v1/workspaces/{id}/suspend", at(id));
  };
  return (
    <FormDialog title={`Suspend ${name}?`} verb="Suspend" submit={suspend}>
      {controlled_by && (
        <p class="notice text" data-tone="urgent">
          {actorName(controlled_by)} has control, and will lose the screen.
        </p>
      )}
      {needs_you.some(({ kind }) => kind === "human_request") && (
        <p class="notice" data-tone="urgent">
          An agent is waiting for a person. While it keeps asking whether someone has helped, the
          workspace will resume at once. Answer the request or cancel that agent first.
        </p>
      )}
      {needs_you.some(({ kind }) => kind !== "human_request") && (
        <p class="notice" data-tone="urgent">
          An agent that is waiting for a permission or a sign-in will be stopped.
        </p>
      )}
      {cursors > 0 && (
        <p>
          It has {count(cursors, "live cursor")}. Any agent's next call resumes the workspace, so it
          stays suspended only while they all leave it alone.
        </p>
      )}
      <p class="muted">Its programs stop. Its files, tabs and logins are kept.</p>
    </FormDialog>
  );
}
