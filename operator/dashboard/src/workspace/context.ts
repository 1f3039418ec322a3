// What every part of a workspace's page knows.
import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { readUrl } from "../api/client.ts";
import { batched, follow } from "../api/follow.ts";
import type { Cursor, Workspace, WorkspaceEvent } from "../api/types.ts";
import type { Query } from "../state/query.ts";
import type { Rights } from "../state/session.ts";
import { bare } from "../ui/format.ts";

const KEPT_EVENTS = 200;
const BATCH_MS = 400;

export interface Page {
  workspace: Workspace;
  rights: Rights;
  cursors: Query<Cursor[]>;
  /** Oldest first. */
  events: WorkspaceEvent[];
  /** Changes whenever something may have changed in the workspace. */
  pulse: unknown;
  /** The cursor that the live view follows. */
  followed: string | undefined;
  setFollowed(cursor: string | undefined): void;
}

export const PageContext = createContext<Page>(undefined as never);
export const usePage = () => useContext(PageContext);

/** Gives a cursor's name, or for one that is forgotten the rest of its id. */
export function useCursorNames(): (id: string) => string {
  const { cursors } = usePage();
  const names = new Map(cursors.data?.map(({ id, name }) => [id, name]));
  return (id) => names.get(id) ?? bare(id);
}

/** The newest events, followed while the workspace has a pod. */
export function useEvents(id: string, hasPod: boolean): WorkspaceEvent[] {
  const [events, setEvents] = useState<WorkspaceEvent[]>([]);
  useEffect(() => {
    if (!hasPod) return;
    let kept: WorkspaceEvent[] = [];
    const publish = batched(() => setEvents(kept), BATCH_MS);
    const start = (last = kept.at(-1)): Record<string, number> =>
      last ? { since: last.id } : { last: KEPT_EVENTS };
    const message = (event: WorkspaceEvent) => {
      kept = [...kept.slice(1 - KEPT_EVENTS), event];
      publish();
    };
    return follow({
      url: () => readUrl("/v1/events/stream", { workspace: id, ...start() }),
      on: { message },
    });
  }, [id, hasPod]);
  return events;
}
