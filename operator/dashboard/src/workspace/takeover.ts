// Taking and returning control from the dashboard. It goes through the API, which wakes the workspace and is audited.
import { signal } from "@preact/signals";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { toast } from "../ui/Toasts.tsx";
import { CLIENT_ID } from "../viewer/client-id.ts";

interface Attempt {
  workspace: string;
  /** Whether what the person typed meanwhile will land where they meant it to. */
  isReady: Promise<boolean>;
  isUnderWay: boolean;
}

/** The latest attempt to take control. It outlives the page that began it, since the queue leads to the workspace. */
export const attempt = signal<Attempt | undefined>(undefined);

export async function takeControl(workspace: string, request: Api["TakeControl"]): Promise<void> {
  const taken = ask(workspace, request);
  const isReady = taken.then(
    ({ shown }) => !request.cursor || shown !== null,
    () => false,
  );
  attempt.value = { workspace, isReady, isUnderWay: true };
  const isAsWanted = await isReady;
  if (attempt.value?.isReady === isReady)
    attempt.value = isAsWanted ? { workspace, isReady, isUnderWay: false } : undefined;
  await taken;
  if (!isAsWanted)
    toast("That agent has no tab or window to show, so click where you want to type.", "bad");
}

export function forgetAttempt(): void {
  attempt.value = undefined;
}

export function keepControl(workspace: string): Promise<unknown> {
  return ask(workspace, {});
}

export function returnControl(workspace: string, answer: Api["ReturnControl"]): Promise<unknown> {
  forgetAttempt();
  return api.POST("/v1/workspaces/{id}/control-return", { ...at(workspace), body: answer });
}

function ask(workspace: string, request: Api["TakeControl"]): Promise<Api["Takeover"]> {
  const options = { ...at(workspace), body: { ...request, client: CLIENT_ID } };
  return body(api.POST("/v1/workspaces/{id}/control-take", options));
}
