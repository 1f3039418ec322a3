// What the panels call cursors and people, and the states that they are in.
import type { Cursor } from "../../api/types.ts";
import { actorName, sentence } from "../../ui/format.ts";
import { useCursorNames } from "../context.ts";

export type Names = (id: string | null | undefined) => string;

/** Names whoever an id stands for: a cursor, even a forgotten one, a person or the admin. */
export function useNames(): Names {
  const nameOf = useCursorNames();
  return (id) => {
    if (!id) return "Someone";
    if (id === "admin") return "The admin";
    if (/[:@]/.test(id)) return actorName({ kind: "human", name: id });
    return nameOf(id);
  };
}

export const STATUS: Record<Cursor["status"], string> = {
  pending: "Not started",
  running: "Running",
  thinking: "Thinking",
  executing: "Working",
  waiting: "Waiting",
  blocked: "Blocked",
  needs_human: "Needs you",
  paused: "Paused",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

/** The reasons that Agora itself gives start in lower case, and name who cancelled a cursor by an id. */
export function reasonInWords(reason: string, who: Names): string {
  const by = /^(?:cancelled|deleted) by (\S+)$/.exec(reason)?.[1];
  if (by) return sentence(`${who(by)} cancelled it`);
  return reason.replace(/^the (agent|session|workspace) /, "The $1 ");
}
