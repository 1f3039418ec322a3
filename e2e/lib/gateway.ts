// Callers of the gateway that need more than one plain request.
import assert from "node:assert/strict";
import { eventually, GATEWAY_URL, kubectl, type Namespace } from "./cluster.ts";
import { serverSentEvents } from "./sse.ts";

/** Makes a service account, binds one of the chart's roles to it if one is given, and resolves to its token. */
export async function serviceAccount(ns: Namespace, name: string, role?: string): Promise<string> {
  await ns.kubectl("create", "serviceaccount", name);
  if (role)
    await ns.kubectl(
      "create",
      "rolebinding",
      name,
      `--clusterrole=agora-${role}`,
      `--serviceaccount=${ns.name}:${name}`,
    );
  return ns.kubectl("create", "token", name);
}

/** The log lines of every replica that `selector` matches, parsed. */
export async function gatewayLog(selector = "app.kubernetes.io/instance=agora"): Promise<any[]> {
  const labels = `${selector},app.kubernetes.io/component=gateway`;
  const log = await kubectl(
    "logs",
    "--namespace",
    "agora-system",
    "--selector",
    labels,
    "--tail=-1",
    "--since=10m",
  );
  return log.split("\n").map((line) => JSON.parse(line));
}

/** Collects server-sent events until it is disposed of or the server ends them. */
export class EventReader {
  readonly events: { type: string; data: any }[] = [];
  ended = false;
  private readonly stop = new AbortController();

  static async open(path: string, token: string): Promise<EventReader> {
    const reader = new EventReader();
    const response = await fetch(GATEWAY_URL + path, {
      headers: { authorization: `Bearer ${token}` },
      signal: reader.stop.signal,
    });
    assert.equal(response.status, 200);
    void reader
      .collect(response)
      .catch(() => {})
      .finally(() => (reader.ended = true));
    return reader;
  }

  private async collect(response: Response): Promise<void> {
    for await (const { event = "message", data } of serverSentEvents(response)) {
      if (data && event !== "heartbeat") this.events.push({ type: event, data: JSON.parse(data) });
    }
  }

  until(what: string, holds: (event: { type: string; data: any }) => boolean): Promise<unknown> {
    return eventually(what, () => this.events.some(holds));
  }

  [Symbol.dispose](): void {
    this.stop.abort();
  }
}
