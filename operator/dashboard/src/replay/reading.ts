// Reads a workspace's history. A suspended workspace gets a pod for that, which starts no desktop.
import { useEffect, useMemo, useState } from "preact/hooks";
import { readUrl, send } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { type History, type LoadMedia, MEDIA_TYPES } from "./history.ts";

const PAGE = 500;
/** More steps than this would make the list slow, so the oldest leave it. They stay in the log. */
export const MAX_SHOWN = 5000;
const WAIT_MS = 10_000;
const BETWEEN_LOOKS_MS = 500;
const RETRY_MS = 5000;

type Query = Record<string, string | number>;

function get(workspace: string, path: string, query: Query, signal?: AbortSignal) {
  const address = `/v1/workspaces/${encodeURIComponent(workspace)}/${path}`;
  return send(readUrl(address, { wake: 1, ...query }), { signal: signal ?? null });
}

export async function readSteps(workspace: string, query: Query, signal?: AbortSignal) {
  return (await (await get(workspace, "actions", query, signal)).json()) as Api["ActionPage"];
}

export async function readParts(workspace: string, query: Query = {}, signal?: AbortSignal) {
  return (await (await get(workspace, "recordings", query, signal)).json()) as Api["Recordings"];
}

/** The type is set here, so that nothing which a pod sends can be opened as a page. */
export function mediaOf(workspace: string): LoadMedia {
  return async (kind, id) => {
    const reply = await get(workspace, `${kind}/${encodeURIComponent(id)}`, {});
    return new Blob([await reply.arrayBuffer()], { type: MEDIA_TYPES[kind] });
  };
}

export interface Loaded extends History {
  hasEarlier: boolean;
  /** Why no video is being recorded. */
  problem: string | undefined;
}

/** The newest steps of one cursor, or with "" of all, and then each new one. Another cursor needs another `key`. */
export function useHistory(workspace: string, cursor: string) {
  const [history, setHistory] = useState<Loaded>();
  const [error, setError] = useState<unknown>();
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const reading = new AbortController();
    setError(undefined);
    const add = (page: Api["ActionPage"], { items: parts, problem }: Api["Recordings"]) =>
      setHistory((known) => {
        const steps = [...(known?.steps ?? []), ...page.items];
        return {
          steps: steps.slice(-MAX_SHOWN),
          gaps: [...(known?.gaps ?? []), ...page.gaps],
          parts,
          hasEarlier: (known?.hasEarlier ?? page.more) || steps.length > MAX_SHOWN,
          problem: problem ?? undefined,
        };
      });
    follow(workspace, cursor, reading.signal, add).catch(
      (error) => reading.signal.aborted || setError(error),
    );
    return () => reading.abort();
  }, [workspace, cursor, attempt]);

  const showEarlier = async () => {
    const before = history?.steps[0]?.id ?? 0;
    const page = await readSteps(workspace, { cursor, before, last: PAGE });
    setHistory((known) => {
      if (known?.steps[0]?.id !== before) return known;
      const gaps = [...page.gaps, ...known.gaps.filter(({ id }) => id >= before)];
      return { ...known, steps: [...page.items, ...known.steps], gaps, hasEarlier: page.more };
    });
  };
  const load = useMemo(() => mediaOf(workspace), [workspace]);
  return { history, error, load, showEarlier, retry: () => setAttempt(attempt + 1) };
}

/** Only the first read can fail it. Later ones ask for no pod, since nothing happens in a workspace that has none. */
async function follow(
  workspace: string,
  cursor: string,
  signal: AbortSignal,
  add: (page: Api["ActionPage"], recordings: Api["Recordings"]) => void,
): Promise<void> {
  const first = await readSteps(workspace, { cursor, last: PAGE }, signal);
  add(first, await readParts(workspace, {}, signal));
  let since = first.next;
  while (!signal.aborted) {
    let pause = BETWEEN_LOOKS_MS;
    try {
      const page = await readSteps(workspace, { cursor, since, wait_ms: WAIT_MS, wake: 0 }, signal);
      if (page.items.length + page.gaps.length > 0)
        add(page, await readParts(workspace, { wake: 0 }, signal));
      since = page.next;
    } catch {
      pause = RETRY_MS;
    }
    await new Promise((resume) => setTimeout(resume, pause));
  }
}
