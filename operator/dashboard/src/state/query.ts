// Reading from the API in a component.
import { signal } from "@preact/signals";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { hasCode } from "../api/client.ts";
import { clockOffset } from "../api/clock.ts";

/** Rises after everything that the person does, so that whatever is on screen is read again. */
export const edits = signal(0);

export interface Query<T> {
  /** The latest answer, which outlives a later failure unless the person may no longer see it. */
  data?: T | undefined;
  error?: unknown;
}

/**
 * Runs `load` now, after each edit, and when one of `pulses` changes. One request is in flight at most, so answers keep their
 * order. A component that is given another subject needs another `key`.
 */
export function useQuery<T>(load: () => Promise<T>, ...pulses: unknown[]): Query<T> {
  const [query, setQuery] = useState<Query<T>>({});
  const latest = useRef(load);
  latest.current = load;
  const read = () =>
    latest.current().then(
      (data) => setQuery({ data }),
      (error) =>
        setQuery(({ data }) => ({ data: hasCode(error, "forbidden") ? undefined : data, error })),
    );
  const run = useMemo(() => oneAtATime(read), []);
  useEffect(() => void run(), [...pulses, edits.value]);
  return query;
}

/** Calls during a run ask for one more after it. */
function oneAtATime(task: () => Promise<void>): () => Promise<void> {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task();
    }
    running = false;
  };
}

/** The server's time, renewed every `ms` while the page is visible. */
export function useNow(ms: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setNow(Date.now()), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return now + clockOffset.value;
}
