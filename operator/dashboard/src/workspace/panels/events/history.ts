// Reads a workspace's events backwards, as far as it keeps them.
import { api, body } from "../../../api/client.ts";
import type { WorkspaceEvent } from "../../../api/types.ts";

/** How many events a workspace keeps. */
export const LOGGED_EVENTS = 10_000;
/** How many events one reply has. */
const REPLY_EVENTS = 500;
const PAGE_EVENTS = 100;

export interface HistoryPage {
  /** Newest first. */
  events: WorkspaceEvent[];
  /** The id at which the next older page begins, if there is one. */
  older: number | undefined;
  /** Whether the workspace has dropped its first events. */
  isCut: boolean;
}

/** Ids are consecutive and an event never changes, so each is fetched once at most. */
export class EventHistory {
  readonly #workspace: string;
  readonly #known = new Map<number, WorkspaceEvent>();
  #oldestKept = 1;

  constructor(workspace: string) {
    this.#workspace = workspace;
  }

  get known(): Iterable<WorkspaceEvent> {
    return this.#known.values();
  }

  /** Takes the newest events, oldest first, and lets go of those that the workspace has dropped. */
  add(newest: WorkspaceEvent[]): void {
    for (const event of newest) this.#known.set(event.id, event);
    this.#oldestKept = Math.max(this.#oldestKept, (newest.at(-1)?.id ?? 0) - LOGGED_EVENTS + 1);
    for (const id of this.#known.keys()) {
      if (id < this.#oldestKept) this.#known.delete(id);
    }
  }

  async page(start: number, matches: (event: WorkspaceEvent) => boolean): Promise<HistoryPage> {
    const events: WorkspaceEvent[] = [];
    for (let id = start; id >= this.#oldestKept; id--) {
      if (!this.#known.has(id)) await this.#fetchUpTo(id);
      const event = this.#known.get(id);
      if (!event) break;
      if (!matches(event)) continue;
      if (events.length === PAGE_EVENTS) return { events, older: id, isCut: false };
      events.push(event);
    }
    return { events, older: undefined, isCut: this.#oldestKept > 1 };
  }

  async #fetchUpTo(id: number): Promise<void> {
    const query = { workspace: this.#workspace, since: Math.max(0, id - REPLY_EVENTS) };
    const { items, gap } = await body(api.GET("/v1/events", { params: { query } }));
    for (const event of items) this.#known.set(event.id, event as unknown as WorkspaceEvent);
    if (gap) this.#oldestKept = Math.max(this.#oldestKept, gap.to + 1);
  }
}
