// Reads a session's transcript a page at a time, and keeps the current session's up with the event stream.
import { useEffect, useMemo, useState } from "preact/hooks";
import { api, body, readUrl } from "../api/client.ts";
import { batched, follow } from "../api/follow.ts";
import type { AgentEvent, Api } from "../api/types.ts";
import { explain } from "../ui/format.ts";
import { Transcript } from "./transcript.ts";

const BATCH_MS = 60;
const RETRY_MS = 3000;
/** A page that has heard so many events starts again from the newest page, so that its memory has a bound. */
const LIVE_EVENTS = 200_000;

export async function readPage(id: string, sid: string, before?: number) {
  const page = await body(
    api.GET("/v1/workspaces/{id}/agent/sessions/{sid}/transcript", {
      params: { path: { id, sid }, query: before === undefined ? {} : { before } },
    }),
  );
  return {
    events: page.events as AgentEvent[],
    earlier: page.earlier ?? undefined,
    followAfter: page.follow_after ?? undefined,
  };
}

export class Feed {
  /** Undefined until the newest page has come. */
  transcript: Transcript | undefined;
  /** Why the transcript may be behind. */
  problem: string | undefined;
  readonly #workspace: string;
  readonly #session: string | undefined;
  readonly #changed: () => void;
  #events: AgentEvent[] = [];
  #earlier: number | undefined;
  #isClosed = false;
  #stopFollowing: (() => void) | undefined;

  constructor(workspace: string, session: string | undefined, changed: () => void) {
    this.#workspace = workspace;
    this.#session = session;
    this.#changed = batched(changed, BATCH_MS);
  }

  get hasEarlier(): boolean {
    return this.#earlier !== undefined;
  }

  async loadEarlier(): Promise<void> {
    const before = this.#earlier;
    if (this.#session === undefined || before === undefined) return;
    const page = await readPage(this.#workspace, this.#session, before);
    if (this.#earlier === before) this.#show([...page.events, ...this.#events], page.earlier);
  }

  /** Loads the newest page, and tries until it has. With `stateChanged` it also follows the event stream. */
  async open(stateChanged?: () => void): Promise<void> {
    if (this.#isClosed) return;
    let after: number | undefined;
    try {
      after = await this.#loadNewest();
    } catch (error) {
      this.#report(`The transcript could not be loaded. ${explain(error)} Trying again…`);
      // With no stream to say so, the session may have changed too.
      stateChanged?.();
      setTimeout(() => this.open(stateChanged), RETRY_MS);
      return;
    }
    if (stateChanged && !this.#isClosed) this.#follow(after, stateChanged);
  }

  close(): void {
    this.#isClosed = true;
    this.#stopFollowing?.();
  }

  /** Gives the id after which the stream continues the page, if it does. */
  async #loadNewest(): Promise<number | undefined> {
    const page = this.#session ? await readPage(this.#workspace, this.#session) : undefined;
    this.problem = undefined;
    this.#show(page?.events ?? [], page?.earlier);
    return page?.followAfter;
  }

  #follow(after: number | undefined, stateChanged: () => void): void {
    let isThisSession = after !== undefined;
    let heard = 0;
    const message = (event: AgentEvent) => {
      after = event.id;
      if (event.type === "reset") isThisSession = false;
      if (["reset", "state", "loop", "gap"].includes(event.type)) stateChanged();
      if (!isThisSession) return;
      if (event.type === "gap" || ++heard > LIVE_EVENTS) {
        // The transcript still has what the stream has lost.
        this.#stopFollowing?.();
        void this.open(stateChanged);
        return;
      }
      this.#events.push(event);
      this.transcript?.add(event);
      this.#changed();
    };
    const path = `/v1/workspaces/${this.#workspace}/agent/events`;
    this.#stopFollowing = follow({
      url: () => readUrl(path, after ? { after } : {}),
      on: { message },
      connected: (isConnected) => {
        this.#report(isConnected ? undefined : "New messages are not arriving. Reconnecting…");
        // The session may have changed while nothing was listening.
        stateChanged();
      },
    });
  }

  #show(events: AgentEvent[], earlier: number | undefined): void {
    this.#events = events;
    this.#earlier = earlier;
    this.transcript = new Transcript(events);
    this.#changed();
  }

  #report(problem: string | undefined): void {
    this.problem = problem;
    this.#changed();
  }
}

function useOpenFeed(
  workspace: string,
  session: string | undefined,
  run: string,
  stateChanged?: () => void,
): Feed {
  const [, redraw] = useState({});
  const feed = useMemo(
    () => new Feed(workspace, session, () => redraw({})),
    [workspace, session, run],
  );
  useEffect(() => {
    void feed.open(stateChanged && batched(stateChanged, BATCH_MS));
    return () => feed.close();
  }, [feed]);
  return feed;
}

/** The current session's feed. It is read again once the session has opened, since only then does the stream continue it. */
export function useFeed(
  workspace: string,
  session: Api["AgentSession"] | null | undefined,
  stateChanged: () => void,
): Feed {
  const run = `${session?.cursor} ${session?.state === "starting"}`;
  return useOpenFeed(workspace, session?.id ?? undefined, run, stateChanged);
}

export const usePastFeed = (workspace: string, session: string) =>
  useOpenFeed(workspace, session, "past");
