// The pools that the person may list, and what a workspace is to its pool.
import { api, items } from "../api/client.ts";
import type { Pool, Workspace } from "../api/types.ts";
import { type Query, useNow, useQuery } from "./query.ts";
import { me } from "./session.ts";

const POLL_MS = 5000;

/** The id of the pool that made it. */
export const poolOf = ({ namespace, pool }: Workspace) =>
  pool ? `${namespace}.${pool}` : undefined;

/** Whether it is a pool's member that no cursor has claimed. Any use of it would take it from the pool. */
export const isUnclaimed = ({ pool, claimed }: Workspace) => Boolean(pool) && !claimed;

let last: { by: unknown; pools: Pool[] } | undefined;

/** It starts with the answer that this person had last, so that the rows below do not move when they come back to a page. */
export function usePools(): Query<Pool[]> {
  const query = useQuery(() => items(api.GET("/v1/pools")), useNow(POLL_MS));
  if (query.data) last = { by: me.value, pools: query.data };
  if (query.data || query.error) return query;
  return { data: last?.by === me.value ? last?.pools : undefined };
}
