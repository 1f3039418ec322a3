// Who is signed in, and what they may do. The gateway enforces roles; here they only hide what would be refused.
import { signal } from "@preact/signals";
import { api, body, send, unauthorized } from "../api/client.ts";
import type { Api, Me } from "../api/types.ts";
import { useNow, useQuery } from "./query.ts";

/** With the gateway's own 3 s, these two take a button away within 20 s of its role. */
const ROLE_LIFE_MS = 10_000;
const ROLE_TICK_MS = 5000;

type Role = "viewer" | "operator" | "admin" | null;

export const me = signal<Me | undefined>(undefined);

const roles = new Map<string, { until: number; role: Promise<Role> }>();

export async function identify(): Promise<void> {
  const caller = (await body(api.GET("/v1/me"))) as Me;
  roles.clear();
  me.value = caller;
  unauthorized.value = false;
}

export async function signIn(token: string): Promise<void> {
  await send("/auth/token", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ token }),
  });
  await identify();
}

export function isMe(actor: Api["Actor"] | null | undefined): boolean {
  if (actor?.kind === "human") return me.value?.kind === "user" && me.value.name === actor.name;
  return actor?.kind === "admin" && me.value?.kind === "admin";
}

export interface Rights {
  operate: boolean;
  administer: boolean;
}

/** An empty scope is the whole cluster. */
export function useRights(
  scope: { workspace?: string; namespace?: string },
  pulse?: unknown,
): Rights {
  const place = new URLSearchParams(scope).toString();
  const role = useQuery(() => roleIn(place), place, pulse, useNow(ROLE_TICK_MS)).data;
  return { operate: role === "operator" || role === "admin", administer: role === "admin" };
}

function roleIn(scope: string): Promise<Role> {
  if (me.value?.kind === "admin") return Promise.resolve("admin");
  const known = roles.get(scope);
  if (known && known.until > performance.now()) return known.role;
  const role = send(`/auth/role?${scope}`).then(async (reply) => (await reply.json()).role);
  roles.set(scope, { until: performance.now() + ROLE_LIFE_MS, role });
  role.catch(() => roles.delete(scope));
  return role;
}
