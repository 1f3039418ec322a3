// How cursors are related, and what follows from that.
import type { Cursor } from "../../../api/types.ts";

export const hasEnded = ({ status }: Cursor) =>
  status === "done" || status === "failed" || status === "cancelled";

// Only the goal and the name that Agora gives a session's cursor tell it from a launched agent's.
const isChat = ({ goal }: Cursor) => goal.endsWith(" with a person in the Agent tab");
const isTask = ({ goal, name }: Cursor) => [goal, name].every((text) => /^Issue #\d+: /.test(text));

/** A session has a transcript, and no log. */
export const isSession = (cursor: Cursor) =>
  !cursor.parent && Boolean(cursor.adapter) && (isChat(cursor) || isTask(cursor));

export type Families = Map<string | undefined, Cursor[]>;

/** By parent, live ones first. One whose parent is not listed is a root. */
export function families(cursors: Cursor[]): Families {
  const ids = new Set(cursors.map(({ id }) => id));
  const ordered = [
    ...cursors.filter((cursor) => !hasEnded(cursor)),
    ...cursors.filter(hasEnded).reverse(),
  ];
  return Map.groupBy(ordered, ({ parent }) => (parent && ids.has(parent) ? parent : undefined));
}

/** A chat that was closed and did not fail, and so has nothing to show that its transcript lacks. */
export const isClosedChat = (cursor: Cursor, all: Families) =>
  isSession(cursor) &&
  isChat(cursor) &&
  (cursor.status === "done" || cursor.status === "cancelled") &&
  !all.has(cursor.id);

/** The cursor with this id, and every cursor below it. */
export function subtree(cursors: Cursor[], id: string): Cursor[] {
  const children = families(cursors);
  // A set's loop also visits what is added during it, and visits nothing twice.
  const members = new Set(cursors.filter((cursor) => cursor.id === id));
  for (const member of members) {
    for (const child of children.get(member.id) ?? []) members.add(child);
  }
  return [...members];
}
