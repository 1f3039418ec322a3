// Folds a session's events into what a person reads. Entries are replaced and never changed, so unchanged ones keep their identity.
import type { AgentEvent } from "../api/types.ts";
import { sentence, words } from "../ui/format.ts";
import { blockText, type Fields, fields, list, text, updated } from "./acp.ts";

const KEPT_ENTRIES = 300;
const KEPT_CHARACTERS = 50_000;
const VOICES = {
  user_message_chunk: "user",
  agent_message_chunk: "agent",
  agent_thought_chunk: "thought",
} as const;

export type Entry = { id: number } & (
  | { type: "user" | "agent" | "thought"; text: string }
  | { type: "tool"; call: Fields }
  | { type: "plan"; steps: Fields[] }
  | { type: "note"; text: string; bad?: boolean }
);

export interface Transcript {
  entries: Entry[];
  /** Whether earlier entries were dropped, here or by the workspace. */
  cut: boolean;
  /** The entry that the next chunk in the same voice continues. */
  open?: number | undefined;
  /** The id of the current turn's prompt. A turn has one plan, which later ones replace. */
  turn: number;
}

export const EMPTY: Transcript = { entries: [], cut: false, turn: 0 };

export function fold(transcript: Transcript, event: AgentEvent): Transcript {
  const { id } = event;
  switch (event.type) {
    case "reset":
      return EMPTY;
    case "gap":
      return { ...transcript, cut: true, open: undefined };
    case "user_message":
      return { ...add(transcript, { id, type: "user", text: event.text }), turn: id };
    case "session_update":
      return foldUpdate(transcript, id, fields(fields(event.payload).update));
    case "permission_decision":
      return event.rule_id === "@agora-tool"
        ? transcript
        : add(transcript, { id, type: "note", text: decided(event) });
    case "turn_ended":
      if (event.stop_reason === "end_turn" || event.stop_reason === "error")
        return { ...transcript, open: undefined };
      return add(transcript, {
        id,
        type: "note",
        text: `The turn ended: ${words(event.stop_reason).toLowerCase()}.`,
      });
    case "error":
      return add(transcript, { id, type: "note", text: sentence(event.error), bad: true });
    default:
      return transcript;
  }
}

function foldUpdate(transcript: Transcript, id: number, update: Fields): Transcript {
  const kind = text(update.sessionUpdate);
  switch (kind) {
    case "user_message_chunk":
    case "agent_message_chunk":
    case "agent_thought_chunk":
      return speak(transcript, id, VOICES[kind], blockText(update.content));
    case "tool_call":
    case "tool_call_update": {
      // Some agents use an id again in a later turn.
      const since = kind === "tool_call" ? transcript.turn : 0;
      const known = findCall(transcript, update.toolCallId);
      if (known && known.id > since)
        return replace(transcript, { ...known, call: updated(known.call, update) });
      return add(transcript, { id, type: "tool", call: update });
    }
    case "plan": {
      const known = transcript.entries.findLast(
        (entry) => entry.type === "plan" && entry.id > transcript.turn,
      );
      return (known ? replace : add)(transcript, {
        id: known?.id ?? id,
        type: "plan",
        steps: list(update.entries),
      });
    }
    default:
      return transcript;
  }
}

export function findCall({ entries }: Transcript, id: unknown) {
  return entries.findLast(
    (entry): entry is Entry & { type: "tool" } =>
      entry.type === "tool" && entry.call.toolCallId === id,
  );
}

function speak(
  transcript: Transcript,
  id: number,
  type: "user" | "agent" | "thought",
  chunk: string,
): Transcript {
  const last = transcript.entries.at(-1);
  if (last?.type === type && last.id === transcript.open && last.text.length < KEPT_CHARACTERS) {
    return replace(transcript, { ...last, text: last.text + chunk.slice(0, KEPT_CHARACTERS) });
  }
  // A resumed session replays its prompts as chunks.
  const turn = type === "user" ? id : transcript.turn;
  return {
    ...add(transcript, { id, type, text: chunk.slice(0, KEPT_CHARACTERS) }),
    open: id,
    turn,
  };
}

function add(transcript: Transcript, entry: Entry): Transcript {
  const { entries, cut } = transcript;
  return {
    ...transcript,
    entries: [...entries.slice(1 - KEPT_ENTRIES), entry],
    cut: cut || entries.length >= KEPT_ENTRIES,
    open: undefined,
  };
}

function replace(transcript: Transcript, entry: Entry): Transcript {
  return {
    ...transcript,
    entries: transcript.entries.map((other) => (other.id === entry.id ? entry : other)),
  };
}

function decided({
  decision,
  rule_id: rule,
}: AgentEvent & { type: "permission_decision" }): string {
  if (rule === "@cancelled") return "The request was cancelled.";
  if (rule === "@no-match") return "Refused: no rule of the policy matches.";
  return `${decision === "allow" ? "Allowed" : "Refused"} by ${rule === "@person" ? "a person" : `the rule ${rule}`}.`;
}
