// A workspace's credentials. The read has no values, and wakes nothing.
import { api, at, items } from "../../api/client.ts";
import { useQuery } from "../../state/query.ts";

export const useCredentials = (workspace: string, pulse?: unknown) =>
  useQuery(() => items(api.GET("/v1/workspaces/{id}/credentials", at(workspace))), pulse);

/** The field of a request that grants `names`. An older pod refuses that field, even if it is empty. */
export const granting = (names: string[]) => (names.length > 0 ? { credentials: names } : {});
