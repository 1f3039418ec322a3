// Follows a workspace's log by long polls, which every front door lets through.
import { backoff, type Connection, pause } from "./connection.js";
import { ApiError, TransportError, hasCode, ProxyError } from "./errors.js";
import type { CallOptions, Schemas } from "./types.js";

/** Later versions of Agora may add types. */
export type AgoraEvent = { id: number; time: string } & Schemas["Notice"];

/** The events from `from` to `to` are no longer kept. */
export type Gap = { type: "gap"; id: number } & Schemas["Gap"];

export interface EventOptions extends CallOptions {
  /** Only events with a higher id. Default: all that are kept. */
  since?: number | undefined;
  /** Without `since`, start this many events before the newest. */
  last?: number | undefined;
  /** Types or their first words, such as `control.returned` or `cursor.*`. */
  types?: readonly string[] | undefined;
}

const WAIT_MS = 25_000;
/** A poll that outlasts its wait and a wake has lost its connection. */
const LONGEST_SILENCE_MS = 90_000;
const SUSPENDED_PAUSE_MS = 2_000;
const LONGEST_OUTAGE_MS = 300_000;

export async function* followEvents(
  caller: Connection,
  workspace: string,
  { since, last, types, signal }: EventOptions,
): AsyncGenerator<AgoraEvent | Gap, never> {
  const timeoutMs = Math.min(caller.settings.timeoutMs, LONGEST_SILENCE_MS);
  const connection = caller.with({ timeoutMs });
  const filter = { workspace, types: types?.length ? String(types) : undefined };

  // Only this first read wakes the workspace. Later ones would undo every suspend.
  let page = await connection.json("GET", "/v1/events", {
    query: { ...filter, since, last },
    signal,
  });
  for (;;) {
    if (page.gap) yield { type: "gap", id: page.gap.to, ...page.gap };
    for (const event of page.items) {
      signal?.throwIfAborted();
      yield event as AgoraEvent;
    }
    const query = { ...filter, since: page.next, wait_ms: WAIT_MS, wake: 0 } as const;
    page = await persist(() => connection.json("GET", "/v1/events", { query, signal }), signal);
  }
}

/** Reading the log changes nothing, so it is safe to read again after any outage. */
async function persist<T>(read: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  let failures = 0;
  let deadline: number | undefined;
  for (;;) {
    try {
      return await read();
    } catch (error) {
      if (hasCode(error, "suspended")) {
        deadline = undefined;
        await pause(SUSPENDED_PAUSE_MS, signal);
        continue;
      }
      deadline ??= Date.now() + LONGEST_OUTAGE_MS;
      if (!isOutage(error) || Date.now() > deadline) throw error;
      await pause(backoff(failures++), signal);
    }
  }
}

function isOutage(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 || error.status === 429;
  // A proxy with no gateway behind it may answer with any status, 404 among them.
  return error instanceof TransportError || error instanceof ProxyError;
}
