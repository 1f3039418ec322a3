// The address is in the fragment, so that the gateway serves one page and links survive sign-in.
import { effect, signal } from "@preact/signals";

export interface Route {
  /** Absent on the fleet page. */
  workspace?: string | undefined;
  /** A page that is neither the fleet's nor a workspace's. */
  page?: "data" | undefined;
  query: URLSearchParams;
}

function current(): Route {
  const [path = "", query] = location.hash.slice(1).split("?");
  return {
    workspace: /^\/workspaces\/([a-z0-9][a-z0-9.-]*)$/.exec(path)?.[1],
    page: path === "/data" ? "data" : undefined,
    query: new URLSearchParams(query),
  };
}

export const route = signal(current());
addEventListener("hashchange", () => (route.value = current()));

const FLEET_QUERY = "agora-fleet-query";

// The tab's storage carries this through a reload of another page. A browser may forbid storage, and then it is lost.
let fleetQuery = "";
effect(() => {
  const { workspace, page, query } = route.value;
  const isFleet = !workspace && !page;
  if (isFleet) fleetQuery = query.toString();
  try {
    if (isFleet) sessionStorage.setItem(FLEET_QUERY, fleetQuery);
    else fleetQuery = sessionStorage.getItem(FLEET_QUERY) ?? "";
  } catch {
    return;
  }
});

/** The list of workspaces as this tab last showed it, with its search, filters and page. */
export const fleetLink = () => (fleetQuery ? `#/?${fleetQuery}` : "#/");

export const storedDataLink = (search?: string) => (search ? `#/data?q=${search}` : "#/data");

/** The list of workspaces, with all the members of one pool and no others. */
export const poolLink = (id: string) => `#/?pool=${id}`;

export const workspaceLink = (id: string, tab?: string) =>
  `#/workspaces/${id}${tab ? `?tab=${tab}` : ""}`;

export function go(link: string): void {
  location.hash = link;
}

/** Changes the query without a step in the history. An empty value removes its name. */
export function setQuery(changes: Record<string, string>): void {
  const query = new URLSearchParams(route.value.query);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  const path = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", query.size > 0 ? `${path}?${query}` : path);
  route.value = current();
}
