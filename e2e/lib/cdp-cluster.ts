// A declared Cursor's way to its workspace's CDP endpoint.
import assert from "node:assert/strict";
import { once } from "node:events";
import { eventually, GATEWAY_URL, type Namespace } from "./cluster.ts";

/** `AGORA_CDP_URL` of a Cursor's Secret, with the Ingress in place of the Service. */
export async function cdpAddress(ns: Namespace, cursor: string): Promise<string> {
  const secret = await eventually(`the Secret of ${cursor}`, () =>
    ns.find(`secret/${cursor}-token`),
  );
  const service = "ws://agora.agora-system.svc/";
  const address = atob(secret.data.AGORA_CDP_URL);
  assert.ok(address.startsWith(service), address);
  return address.replace(service, `${GATEWAY_URL.replace("http", "ws")}/`);
}

/** Declares a Cursor that has only `cdp`, and resolves to its address. */
export async function cdpCursor(ns: Namespace, name: string, workspace: string): Promise<string> {
  await ns.cursor(name, { workspace, permissions: ["cdp"] });
  return cdpAddress(ns, name);
}

/** A connection that has been answered once, and sends nothing more. Unlike Playwright, it shows why it was closed. */
export async function quietConnection(address: string) {
  const socket = new WebSocket(address);
  const closed = new Promise<CloseEvent>((resolve) => socket.addEventListener("close", resolve));
  const refused = closed.then(({ reason }) => assert.fail(`the connection ended: ${reason}`));
  await Promise.race([once(socket, "open"), refused]);
  socket.send(JSON.stringify({ id: 1, method: "Browser.getVersion" }));
  await Promise.race([once(socket, "message"), refused]);
  return { closed, [Symbol.dispose]: () => socket.close() };
}
