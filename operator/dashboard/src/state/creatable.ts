// Where the person may create a workspace.
import { send } from "../api/client.ts";
import { useQuery, useNow } from "./query.ts";
import { me, useRights } from "./session.ts";

/** The gateway asks RBAC about each namespace in turn, so an answer is kept for this long. */
const LIFE_MS = 50_000;
const TICK_MS = 5000;

export interface Creatable {
  anywhere: boolean;
  namespaces: string[];
}

let known: { by: unknown; until: number; answer: Promise<Creatable> } | undefined;

function ask(): Promise<Creatable> {
  if (known && known.by === me.value && known.until > performance.now()) return known.answer;
  const answer = send("/auth/creatable").then((reply) => reply.json());
  known = { by: me.value, until: performance.now() + LIFE_MS, answer };
  answer.catch(() => (known = undefined));
  return answer;
}

/**
 * Absent if there is no such place, or until that is known. The gateway does not try every empty namespace of a very large
 * cluster, so the `chosen` one is asked about by name.
 */
export function useCreatable(chosen: string): Creatable | undefined {
  const found = useQuery(ask, useNow(TICK_MS)).data;
  const { administer } = useRights(chosen ? { namespace: chosen } : {});
  if (!found || found.anywhere) return found;
  const namespaces = new Set(found.namespaces);
  if (chosen && administer) namespaces.add(chosen);
  return namespaces.size > 0 ? { anywhere: false, namespaces: [...namespaces] } : undefined;
}
