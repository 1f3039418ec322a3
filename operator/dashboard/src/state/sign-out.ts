// Signing out, which must leave nothing behind: no control of a workspace, and no other tab that still shows them.
import { api, at, items, send, unauthorized } from "../api/client.ts";
import { CLIENT_ID } from "../viewer/client-id.ts";
import { fleet } from "./fleet.ts";
import { route } from "./route.ts";
import { isMe } from "./session.ts";

/** A workspace that does not answer holds up a sign-out for no longer than this. Its control then ends by itself. */
const RETURN_MS = 3000;

const otherTabs = new BroadcastChannel("agora-signed-out");
otherTabs.onmessage = () => (unauthorized.value = true);

export async function signOut(): Promise<void> {
  const deadline = new Promise((resolve) => setTimeout(resolve, RETURN_MS));
  await Promise.race([Promise.allSettled([...mayControl()].map(returnControl)), deadline]);
  await send("/auth/logout", { method: "POST" });
  otherTabs.postMessage(null);
  location.replace("/");
}

/** The open workspace counts too, as the list may lag behind or not include it. */
function mayControl(): Set<string> {
  const controlled = (fleet.value ?? []).filter(({ controlled_by }) => isMe(controlled_by));
  const ids = new Set(controlled.map(({ id }) => id));
  if (route.value.workspace) ids.add(route.value.workspace);
  return ids;
}

/** The same person's other browsers keep their control, and every request stays in the queue. */
async function returnControl(id: string): Promise<void> {
  const locks = await items(api.GET("/v1/workspaces/{id}/locks", at(id)));
  if (!locks.some(({ holder, client }) => isMe(holder) && client === CLIENT_ID)) return;
  await api.POST("/v1/workspaces/{id}/control-return", {
    params: { path: { id }, query: { wake: 0 } },
    body: { outcome: "later" },
  });
}
