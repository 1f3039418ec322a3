// Folds a session's events into what a person reads. An entry is replaced and never changed, so the others need no redrawing.
import type { AgentEvent } from "../api/types.ts";
import { actorName, sentence } from "../ui/format.ts";
import { blockText, type Fields, fields, list, text, updated } from "./acp.ts";

const VOICES = {
  user_message_chunk: "user",
  agent_message_chunk: "agent",
  agent_thought_chunk: "thought",
} as const;
const TURN_ENDINGS = new Map(
  Object.entries({
    cancelled: "The turn was cancelled.",
    max_tokens: "The turn ended at the model’s limit on length.",
    max_turn_requests: "The turn ended at the agent’s limit on steps.",
    refusal: "The agent refused to go on.",
  }),
);
const GAP = "Part of the transcript is missing here. The workspace could not keep it.";

type Voice = (typeof VOICES)[keyof typeof VOICES];

export type Entry = { id: number } & (
  | { type: Voice; text: string }
  | { type: "tool"; call: Fields }
  | { type: "plan"; steps: Fields[] }
  /** `call` is what was asked for, as it stood when the request was made. */
  | { type: "decision"; text: string; call: Fields | undefined }
  | { type: "note"; text: string; bad?: boolean }
);

export class Transcript {
  readonly entries: Entry[] = [];
  /** Where the current turn begins in `entries`. */
  turn = 0;
  /** Whether the next chunk in the last entry's voice continues it. */
  #isOpen = false;
  /** Where the current turn's plan is. Later ones replace it. */
  #plan: number | undefined;
  readonly #calls = new Map<unknown, number>();
  readonly #requests = new Map<string, Fields>();

  constructor(events: AgentEvent[]) {
    for (const event of events) this.add(event);
  }

  add(event: AgentEvent): void {
    const { id } = event;
    switch (event.type) {
      case "gap":
        this.#push({ id, type: "note", text: GAP });
        break;
      case "user_message":
        this.#beginTurn();
        this.#push({ id, type: "user", text: event.text });
        break;
      case "session_update":
        this.#update(id, fields(fields(event.payload).update));
        break;
      case "permission_request": {
        const asked = fields(fields(event.payload).toolCall);
        const known = this.#findCall(asked.toolCallId)?.call ?? {};
        this.#requests.set(event.request_id, fields(event.tool_call ?? updated(known, asked)));
        break;
      }
      case "permission_decision": {
        const call = this.#requests.get(event.request_id);
        this.#requests.delete(event.request_id);
        if (event.rule_id !== "@agora-tool")
          this.#push({ id, type: "decision", text: decided(event), call });
        break;
      }
      case "turn_ended": {
        this.#isOpen = false;
        const ending = TURN_ENDINGS.get(event.stop_reason);
        if (ending) this.#push({ id, type: "note", text: ending });
        break;
      }
      case "error":
        this.#push({ id, type: "note", text: sentence(event.error), bad: true });
        break;
    }
  }

  #update(id: number, update: Fields): void {
    const kind = text(update.sessionUpdate);
    switch (kind) {
      case "user_message_chunk":
      case "agent_message_chunk":
      case "agent_thought_chunk":
        this.#speak(id, VOICES[kind], blockText(update.content));
        break;
      case "tool_call":
      case "tool_call_update": {
        const known = this.#findCall(update.toolCallId);
        // Some agents use an id again in a later turn.
        if (known && (kind === "tool_call_update" || known.index >= this.turn)) {
          const call = updated(known.call, update);
          this.entries[known.index] = { id: known.id, type: "tool", call };
        } else {
          this.#calls.set(update.toolCallId, this.entries.length);
          this.#push({ id, type: "tool", call: updated({}, update) });
        }
        break;
      }
      case "plan": {
        const plan: Entry = { id, type: "plan", steps: list(update.entries) };
        if (this.#plan === undefined) {
          this.#plan = this.entries.length;
          this.#push(plan);
        } else {
          this.entries[this.#plan] = plan;
        }
        break;
      }
    }
  }

  #findCall(toolCallId: unknown) {
    const index = this.#calls.get(toolCallId) ?? -1;
    const entry = this.entries[index];
    return entry?.type === "tool" ? { ...entry, index } : undefined;
  }

  #speak(id: number, type: Voice, chunk: string): void {
    const last = this.entries.at(-1);
    if (this.#isOpen && last?.type === type) {
      this.entries[this.entries.length - 1] = { ...last, text: last.text + chunk };
      return;
    }
    // An agent that loads a session replays its prompts as chunks.
    if (type === "user") this.#beginTurn();
    this.#push({ id, type, text: chunk });
    this.#isOpen = true;
  }

  #beginTurn(): void {
    this.turn = this.entries.length;
    this.#plan = undefined;
  }

  #push(entry: Entry): void {
    this.entries.push(entry);
    this.#isOpen = false;
  }
}

function decided({ decision, rule_id, by }: AgentEvent & { type: "permission_decision" }): string {
  if (rule_id === "@cancelled") return "The request was cancelled.";
  if (rule_id === "@no-match") return "Refused: no rule of the policy matches.";
  const verb = decision === "allow" ? "Allowed" : "Refused";
  if (rule_id !== "@person") return `${verb} by the rule ${rule_id}.`;
  if (!by) return `${verb} by a person.`;
  return `${verb} by ${by.kind === "admin" ? "the admin" : actorName(by)}.`;
}
