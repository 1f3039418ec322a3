// A permission request. It shows what the request itself carries, so it does not depend on the transcript.
import { ShieldQuestion } from "lucide-preact";
import { api, at } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { useHasBeenSeen } from "../ui/slips.ts";
import { usePage } from "../workspace/context.ts";
import { type Fields, fields, list, text, toolCall } from "./acp.ts";
import { ToolDetails } from "./Tool.tsx";

/** The agent names its options, so the meaning that ACP gives each is shown too. */
const MEANINGS = new Map(
  Object.entries({
    allow_once: "Allow once",
    allow_always: "Always allow",
    reject_once: "Reject",
    reject_always: "Always reject",
  }),
);
const PURPOSES = new Map(
  Object.entries({
    read: " to read",
    edit: " to edit",
    delete: " to delete",
    move: " to move",
    search: " to search",
    execute: " to run a command",
    fetch: " to fetch",
    switch_mode: " to change its mode",
  }),
);

interface Props {
  request: Api["PermissionRequest"];
  /** Changes whenever this card may have taken the place of another. */
  layout: string;
  paused: boolean;
}

export function DecisionCard({ request, layout, paused }: Props) {
  const { workspace, rights } = usePage();
  const { request_id, payload, tool_call } = request;
  const described = fields(tool_call);
  const call = toolCall(described);
  const details = [text(described.title), call.input, call.output, ...call.paths];
  const isShown = details.some((detail) => detail.trim()) || call.diffs.length > 0;
  const hasBeenSeen = useHasBeenSeen(`${request_id} ${layout} ${paused}`);
  const answer = (option_id: string) =>
    api.POST("/v1/workspaces/{id}/agent/permissions", {
      ...at(workspace.id),
      body: { request_id, option_id },
    });
  const option = ({ optionId, name, kind }: Fields) => {
    const meaning = MEANINGS.get(text(kind)) ?? "Other";
    const said = `${meaning} ${text(kind)}`.toLowerCase();
    const ownWords = text(name).toLowerCase().split(" ");
    const isOffered = text(kind).startsWith("reject") || (isShown && !paused);
    return (
      <Button
        key={optionId}
        class={kind === "allow_once" ? "urgent" : ""}
        disabled={!isOffered || !hasBeenSeen}
        onClick={() => answer(text(optionId))}
      >
        {meaning}
        {!ownWords.every((word) => said.includes(word)) && (
          <span class="own-name"> · {text(name)}</span>
        )}
      </Button>
    );
  };
  return (
    <section class="ask stack tight" aria-label="Permission request">
      <h3 class="row">
        <ShieldQuestion />
        The agent asks for permission{PURPOSES.get(call.kind)}
      </h3>
      {isShown ? (
        <>
          {call.title !== call.input && <p class="text">{call.title}</p>}
          <ToolDetails call={call} />
        </>
      ) : (
        <p>
          {tool_call ? "It has not said what for" : "The request is too large to show"}, so it
          cannot be allowed here.
        </p>
      )}
      {rights.operate ? (
        <div class="options">{list(fields(payload).options).map(option)}</div>
      ) : (
        <p class="muted">An operator has to answer this.</p>
      )}
    </section>
  );
}
