// What the panel's parts share about sessions: their names, and the ways to end or replace the current one.
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { moment } from "../ui/format.ts";
import { usePage } from "../workspace/context.ts";

export interface Overview extends Readonly<Api["AgentOverview"]> {
  /** While the unattended loop has a task, people can start no session and no turn. */
  isReserved: boolean;
}

export const agentName = ({ agents }: Overview, id: string) =>
  agents.find((agent) => agent.id === id)?.display_name ?? id;

export const titleOf = ({ title, updated_at }: Api["SavedSession"]) =>
  title || `Session of ${moment(updated_at)}`;

export const isOver = ({ state }: Api["AgentSession"]) => state === "stopped" || state === "failed";

export const isOpen = ({ session }: Overview, id: string) => session?.id === id && !isOver(session);

/** Does something that ends the current session. If that would cancel a turn, it asks first. */
export async function endingTheSession(
  workspace: string,
  verb: string,
  action: () => Promise<unknown>,
): Promise<void> {
  // Someone else may have begun a turn that this page has not heard of yet.
  const { session } = await body(api.GET("/v1/workspaces/{id}/agent", at(workspace)));
  if (session?.state !== "running") {
    await action();
    return;
  }
  openDialog(
    <FormDialog
      title="Cancel the running turn?"
      verb={verb}
      danger
      submit={async () => void (await action())}
    >
      <p class="text">
        The agent is in the middle of a turn{session.title && ` in “${session.title}”`}. This
        cancels the turn and stops that session. Its files and its transcript are kept.
      </p>
    </FormDialog>,
  );
}

interface ResumeProps {
  overview: Overview;
  id: string;
  class: string;
  opened?: () => void;
}

/** It is left out wherever the workspace would refuse it. */
export function ResumeButton({ overview, id: sid, class: look, opened }: ResumeProps) {
  const { workspace, rights } = usePage();
  const { agents, binding, history, isReserved } = overview;
  const saved = history.find(({ id }) => id === sid);
  const agent = agents.find(({ id }) => id === saved?.agent);
  const isUsable = agent?.available && (!binding || binding === agent.id);
  if (!rights.operate || !isUsable || isReserved || isOpen(overview, sid)) return null;
  const resume = async () => {
    await api.POST("/v1/workspaces/{id}/agent/sessions/{sid}/resume", {
      params: { path: { id: workspace.id, sid } },
    });
    opened?.();
  };
  return (
    <Button
      class={look}
      onClick={() => endingTheSession(workspace.id, "Cancel it and resume", resume)}
    >
      Resume
    </Button>
  );
}
