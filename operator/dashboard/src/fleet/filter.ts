// Which workspaces the list shows. The filter is kept in the address.
import type { Workspace } from "../api/types.ts";
import { isUnclaimed, poolOf } from "../state/pools.ts";
import { setQuery } from "../state/route.ts";
import { hasPod, hasProblem, isChanging } from "./lifecycle.tsx";

export const SHOW = { "": "All", running: "Running", asleep: "Asleep", problems: "Problems" };

export interface Filter {
  q: string;
  namespace: string;
  /** A pool's id. */
  pool: string;
  show: keyof typeof SHOW;
}

export const NO_FILTER: Filter = { q: "", namespace: "", pool: "", show: "" };

export function filterIn(query: URLSearchParams): Filter {
  const show = query.get("show") ?? "";
  return {
    q: query.get("q") ?? "",
    namespace: query.get("namespace") ?? "",
    pool: query.get("pool") ?? "",
    show: Object.hasOwn(SHOW, show) ? (show as Filter["show"]) : "",
  };
}

/** Other filters give other pages, so the list starts again at its first. */
export const setFilter = (changes: Partial<Filter>) => setQuery({ ...changes, page: "" });

export const isRunning = (workspace: Workspace) =>
  hasPod(workspace) || (isChanging(workspace) && workspace.ready);

const termsOf = (q: string) => q.toLowerCase().split(/\s+/);

export function matches(workspace: Workspace, { q, namespace, pool, show }: Filter): boolean {
  const shown = {
    "": true,
    running: isRunning(workspace),
    asleep: !isRunning(workspace),
    problems: hasProblem(workspace),
  };
  return (
    shown[show] &&
    (!namespace || workspace.namespace === namespace) &&
    (!pool || poolOf(workspace) === pool) &&
    termsOf(q).every((term) => workspace.id.includes(term))
  );
}

/** A pool may have hundreds of unclaimed members, so one is listed only if the person asks for its pool, its name or problems. */
export function isLeftOut(workspace: Workspace, { q, pool, show }: Filter): boolean {
  const isNamed = termsOf(q).some((term) => term === workspace.name || term === workspace.id);
  return isUnclaimed(workspace) && !pool && !isNamed && show !== "problems";
}
