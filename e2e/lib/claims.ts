// Volume claims with no pod behind them, for tests that are about whether a claim stays and not about what it holds.
import type { Namespace } from "./cluster.ts";

/** A claim as the controller labels it, or with `labels` in place of that. */
export async function makeClaim(
  ns: Namespace,
  name: string,
  labels: object = { "app.kubernetes.io/managed-by": "agora-operator" },
): Promise<void> {
  await ns.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name, labels },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
}

export async function hasClaim(ns: Namespace, name: string): Promise<boolean> {
  const claim = await ns.find(`pvc/${name}`);
  return claim !== undefined && claim.metadata.deletionTimestamp === undefined;
}
