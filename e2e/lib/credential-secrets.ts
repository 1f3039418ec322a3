// Secrets for a workspace's credentials, and what the API lists of them.
import assert from "node:assert/strict";
import { eventually, type Namespace } from "./cluster.ts";
import type { Desk } from "./desk.ts";

/** An entry of `spec.credentials` for the Service `shop`. Its Secret is `<name>-login`. */
export const credential = (name: string) => ({
  name,
  secretName: `${name}-login`,
  origins: ["http://shop"],
});

/** Creates or changes the Secret of `credential(name)`. */
export function storeLogin(
  ns: Namespace,
  name: string,
  values: Record<string, string | Buffer>,
): Promise<string> {
  const data = Object.entries(values).map(([key, value]) => [
    key,
    Buffer.from(value).toString("base64"),
  ]);
  return ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `${name}-login`, labels: { "agora.dev/usable": "true" } },
    data: Object.fromEntries(data),
  });
}

export async function listed(desk: Desk): Promise<any[]> {
  const { status, body } = await desk.api("GET", "/credentials");
  assert.equal(status, 200, JSON.stringify(body));
  return body.items;
}

/** Waits until the first credential's problem, or else its keys with commas between, match. */
export async function comesToList(desk: Desk, pattern: RegExp): Promise<void> {
  await eventually(`a credential like ${pattern}`, async () => {
    const [{ problem, keys }] = await listed(desk);
    assert.match(problem ?? keys.join(), pattern);
    return true;
  });
}
