// Reading and changing a workspace's network rules.
import { api, at, body } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";

/** The API always gives every field, though it takes rules that leave some out. */
export type Rules = Required<Api["Network"]>;
export type ListName = "allow" | "deny";

/** The API refuses a list with more entries than this. */
export const MOST_ENTRIES = 256;

export const readRules = (id: string) =>
  body(api.GET("/v1/workspaces/{id}/network", at(id))) as Promise<Rules>;

export function addEntry(id: string, list: ListName, entry: string): Promise<unknown> {
  if (list === "allow") {
    // The gateway merges this into whatever the rules are by then.
    return inTurn(() =>
      api.POST("/v1/workspaces/{id}/network/allow", { ...at(id), body: { host: entry } }),
    );
  }
  const isSame = (other: string) => other.toLowerCase() === entry.toLowerCase();
  return editList(id, list, (entries) => (entries.some(isSame) ? entries : [...entries, entry]));
}

export function removeEntry(id: string, list: ListName, entry: string): Promise<unknown> {
  return editList(id, list, (entries) => entries.filter((other) => other !== entry));
}

/**
 * `PUT` replaces all the rules and takes no version, so they are read again just before it. Starting from the rules on
 * screen would undo whatever someone else has changed since they were read.
 */
function editList(id: string, list: ListName, edit: (entries: string[]) => string[]) {
  return inTurn(async () => {
    const rules = await readRules(id);
    const edited = { ...rules, [list]: edit(rules[list]) };
    await api.PUT("/v1/workspaces/{id}/network", { ...at(id), body: edited });
  });
}

let lastChange: Promise<unknown> = Promise.resolve();

/** Each change waits for the one before it, so that two quick removals do not put each other's entry back. */
function inTurn(change: () => Promise<unknown>): Promise<unknown> {
  const outcome = lastChange.then(change);
  lastChange = outcome.catch(() => undefined);
  return outcome;
}
