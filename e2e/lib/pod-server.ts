// A test's own server, as a pod of the cluster.
import { readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import type { Namespace } from "./cluster.ts";

/** Runs `file` of this folder, which listens on 8080, behind a Service for each host. The pod is named after the first. */
export async function serve(ns: Namespace, file: string, hosts: string[]): Promise<void> {
  const source = readFileSync(join(import.meta.dirname, file), "utf8");
  const metadata = { name: hosts[0], labels: { app: hosts[0] } };
  const container = {
    name: "server",
    image: "localhost/agora-example:latest",
    imagePullPolicy: "Never",
    command: ["node", "--input-type=module", "--eval", stripTypeScriptTypes(source)],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
  };
  await ns.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [container] } });
  const spec = { selector: metadata.labels, ports: [{ port: 80, targetPort: 8080 }] };
  for (const name of hosts)
    await ns.apply({ apiVersion: "v1", kind: "Service", metadata: { name }, spec });
  await ns.kubectl("wait", `pod/${hosts[0]}`, "--for", "condition=Ready", "--timeout", "3m");
}
