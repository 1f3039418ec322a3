// Every workspace that the person may list, kept current by one stream that asks no pod.
import { computed, signal } from "@preact/signals";
import { readUrl } from "../api/client.ts";
import { batched, follow } from "../api/follow.ts";
import type { Workspace } from "../api/types.ts";

const BATCH_MS = 100;
/** A stream that is back within this was only moved to another replica. */
const OUTAGE_MS = 2000;
const SILENCE_MS = 35_000;

const collator = new Intl.Collator(undefined, { numeric: true });

/** By name. Absent until the first listing is complete. */
export const fleet = signal<Workspace[] | undefined>(undefined);
export const disconnected = signal(false);

/** What waits for a person, longest first. */
export const queue = computed(() =>
  (fleet.value ?? [])
    .flatMap((workspace) => workspace.needs_you.map((attention) => ({ workspace, attention })))
    .sort((a, b) => Date.parse(a.attention.since) - Date.parse(b.attention.since)),
);

export function followFleet(): () => void {
  let known = new Map<string, Workspace>();
  /** Each connection lists afresh, and the old list stays on screen until the new one is whole. */
  let listing = known;
  let outage: number | undefined;
  let isStopped = false;
  const publish = batched(() => {
    // A batch that was due must not bring the list back for the next person to sign in.
    if (isStopped) return;
    fleet.value = [...known.values()].sort(
      (a, b) => collator.compare(a.name, b.name) || collator.compare(a.id, b.id),
    );
  }, BATCH_MS);
  let isSynced = false;
  const changed = () => isSynced && publish();

  const stop = follow({
    url: () => readUrl("/v1/workspaces", { watch: 1 }),
    whileHidden: isMultiplexed(),
    silenceMs: SILENCE_MS,
    connected(isConnected) {
      if (isConnected) {
        listing = new Map();
        isSynced = false;
      } else {
        outage ??= window.setTimeout(() => (disconnected.value = true), OUTAGE_MS);
      }
    },
    on: {
      workspace: (workspace: Workspace) => listing.set(workspace.id, workspace) && changed(),
      deleted: ({ id }: { id: string }) => listing.delete(id) && changed(),
      synced() {
        clearTimeout(outage);
        outage = undefined;
        disconnected.value = false;
        known = listing;
        isSynced = true;
        publish();
      },
    },
  });
  return () => {
    stop();
    clearTimeout(outage);
    isStopped = true;
    fleet.value = undefined;
    disconnected.value = false;
  };
}

/** Over HTTP/2 a background tab can afford to keep the count in its title current. */
function isMultiplexed(): boolean {
  const [page] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  return /^h[23]/.test(page?.nextHopProtocol ?? "");
}
