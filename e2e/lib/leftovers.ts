// Removes from the embedded cluster whatever earlier tests left, so that each test file starts from the same state.
// A file cannot be relied on to clear up after itself: it may crash, and a deleted namespace takes a minute to go.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { api, helm, kubectl, REPO, run } from "./cluster.ts";
import { eventually } from "./poll.ts";

/** Marks what a test made outside its own namespace, and that namespace itself. */
export const TEST_LABEL = "e2e.agora.dev/test";
/** The kinds that tests make outside any namespace. */
export const CLUSTER_SCOPED = [
  "Namespace",
  "AgentModule",
  "RuntimeClass",
  "PriorityClass",
  "StorageClass",
];

const SYSTEM = ["--namespace", "agora-system"];
/** The chart's values as `e2e/deploy` installed it. */
const DEPLOYED_VALUES = "dist/values.json";

const items = async (...args: string[]): Promise<any[]> =>
  JSON.parse(await kubectl("get", ...args, "--output", "json")).items;

let removal: Promise<void> | undefined;

/** Only the first call in a process removes anything, so a test file never loses its own objects. */
export function removeLeftovers(): Promise<void> {
  return (removal ??= removeAll());
}

async function removeAll(): Promise<void> {
  await run("e2e/cluster/second-node", ["leave"]);
  await Promise.all([emptyNamespaces(), removeClusterScoped(), removeFromSystem(), restoreChart()]);
  // These need the controller and the gateway, which are back only once the chart is.
  await Promise.all([removeExample(), switchOff()]);
}

/** Installs the chart with the values that it was deployed with, unless it has them. */
export async function restoreChart(): Promise<void> {
  const deployed = JSON.parse(readFileSync(join(REPO, DEPLOYED_VALUES), "utf8"));
  const installed = await helm("get", "values", "agora", ...SYSTEM, "--output", "json").then(
    JSON.parse,
    () => "not installed",
  );
  if (isDeepStrictEqual(installed, deployed)) return;
  await helm(
    "upgrade",
    "--install",
    "agora",
    "charts/agora",
    ...SYSTEM,
    "--values",
    DEPLOYED_VALUES,
    "--wait",
    "--timeout",
    "5m",
  );
  // Helm does not wait for the old controller, which acts on the old values until it has stopped.
  await eventually("the old controller to go", async () => {
    const pods = await items(
      "pods",
      ...SYSTEM,
      "--selector",
      "app.kubernetes.io/component=controller",
    );
    return pods.every((pod) => !pod.metadata.deletionTimestamp);
  });
}

function removeClusterScoped(): Promise<string> {
  return kubectl(
    "delete",
    CLUSTER_SCOPED.join(),
    "--selector",
    TEST_LABEL,
    "--ignore-not-found",
    "--wait=false",
  );
}

/**
 * Kubernetes deletes a namespace's other objects only after its pods have stopped. These are the ones that the gateway
 * shows across namespaces, so they go at once. The namespace takes the pods and volumes with it, so no finalizer is needed.
 */
async function emptyNamespaces(): Promise<void> {
  const namespaces = new Set(
    (await items("namespaces", "--selector", TEST_LABEL)).map((it) => it.metadata.name),
  );
  await eventually(
    "earlier tests' pools, workspaces and cursors to go",
    async () => {
      const left = (await items("workspacepools,workspaces,cursors", "--all-namespaces")).filter(
        (it) => namespaces.has(it.metadata.namespace),
      );
      const collections = new Set(
        left.map(
          (it) =>
            `/apis/${it.apiVersion}/namespaces/${it.metadata.namespace}/${it.kind.toLowerCase()}s`,
        ),
      );
      await Promise.all([...collections].map((path) => kubectl("delete", "--raw", path)));
      const release = [
        "--type",
        "merge",
        "--patch",
        JSON.stringify({ metadata: { finalizers: null } }),
      ];
      const held = left.filter((it) => it.metadata.finalizers?.length > 0);
      await Promise.all(
        held.map(({ kind, metadata }) =>
          kubectl("patch", kind, metadata.name, "--namespace", metadata.namespace, ...release),
        ),
      );
      return left.length === 0;
    },
    { timeoutMs: 300_000 },
  );
}

/** Tests' own Secrets, and the extra gateways of `FrontDoor`. */
async function removeFromSystem(): Promise<void> {
  const isLeftover = ({ metadata: { labels = {}, deletionTimestamp } }: any) =>
    !deletionTimestamp &&
    (TEST_LABEL in labels || labels["app.kubernetes.io/instance"]?.startsWith("door-"));
  await eventually("earlier tests' gateways and Secrets to go", async () => {
    const left = (
      await items("deployments,replicasets,pods,services,ingresses,secrets,configmaps", ...SYSTEM)
    ).filter(isLeftover);
    if (left.length === 0) return true;
    await kubectl(
      "delete",
      ...SYSTEM,
      "--ignore-not-found",
      "--wait=false",
      ...left.map((it) => `${it.kind}/${it.metadata.name}`),
    );
    return false;
  });
}

/** The Workspace and Cursor of `make up`. Its volume stays, and the next `make up` declares both again. */
function removeExample(): Promise<string> {
  return kubectl(
    "delete",
    "--namespace",
    "demo",
    "--filename",
    "e2e/example/workspace.yaml",
    "--ignore-not-found",
  );
}

/** Autonomy and the chart's modules are off in a new installation. */
async function switchOff(): Promise<void> {
  await eventually("autonomy and every module to be off", async () => {
    const modules = (await api("GET", "/v1/modules")).body.items.filter(
      (module: any) => module.enabled,
    );
    for (const path of [
      "/v1/autonomy",
      ...modules.map((module: any) => `/v1/modules/${module.id}`),
    ]) {
      const { status, body } = await api("PUT", path, { body: { enabled: false } });
      assert.equal(status, 200, JSON.stringify(body));
    }
    return true;
  });
}
