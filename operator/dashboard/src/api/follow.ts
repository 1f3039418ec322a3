// Server-sent events that outlive outages. `EventSource` alone gives up at the first reply that is not 200.
import { send } from "./client.ts";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 8000;

export interface Follower {
  /** Asked at each connection, so that it can say where to carry on. */
  url(): string;
  /** By event name; `message` takes those without one. Each gets the event's JSON. */
  on: Record<string, (data: never) => void>;
  connected?(isConnected: boolean): void;
  /** By default a hidden page lets its connection go, as HTTP/1.1 allows only six for all tabs. */
  whileHidden?: boolean;
  /** For a stream with a `heartbeat` event: so long without any event means that the connection is dead. */
  silenceMs?: number;
}

/** Follows until the returned function is called. */
export function follow({ url, on, connected, whileHidden, silenceMs }: Follower): () => void {
  const lifetime = new AbortController();
  let source: EventSource | undefined;
  let timer: number | undefined;
  let pause = FIRST_PAUSE_MS;

  const close = () => {
    source?.close();
    clearTimeout(timer);
  };
  const lost = () => {
    close();
    connected?.(false);
    // The status is hidden from us, and this shows whether it was an expired session.
    send("/v1/me").catch(() => undefined);
    timer = window.setTimeout(open, pause * (1 + Math.random() / 2));
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
  };
  const heard = () => {
    clearTimeout(timer);
    if (silenceMs) timer = window.setTimeout(lost, silenceMs);
  };
  const open = () => {
    close();
    if (document.hidden && !whileHidden) return;
    source = new EventSource(url());
    for (const [name, handle] of Object.entries(on)) {
      source.addEventListener(name, (event) => handle(JSON.parse(event.data) as never));
    }
    source.onopen = () => {
      pause = FIRST_PAUSE_MS;
      connected?.(true);
    };
    source.onerror = lost;
    for (const name of ["heartbeat", ...Object.keys(on)]) source.addEventListener(name, heard);
    heard();
  };

  // A phone that slept or changed network may hold a dead connection that never reports an error.
  document.addEventListener("visibilitychange", open, { signal: lifetime.signal });
  addEventListener("online", open, { signal: lifetime.signal });
  open();
  return () => {
    lifetime.abort();
    close();
  };
}

/** Runs `action` once, `ms` after the first of any number of calls. */
export function batched(action: () => void, ms: number): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      action();
    }, ms);
  };
}
