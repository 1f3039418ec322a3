// Finds, measures and kills the containers on the embedded cluster's node.
import { readFileSync } from "node:fs";
import { eventually, kubectl, run } from "./cluster.ts";

/** SIGKILL from the node, as the kernel's out-of-memory killer would send it. Resolves once it has been restarted. */
export async function killContainer(pod: any, name: string): Promise<void> {
  const { namespace, name: podName } = pod.metadata;
  const status = async () => {
    const current = JSON.parse(
      await kubectl("get", "pod", podName, "--namespace", namespace, "--output", "json"),
    );
    return current.status.containerStatuses.find((container: any) => container.name === name);
  };
  const before = await status();
  await run("e2e/cluster/in", [
    "ctr",
    "tasks",
    "kill",
    "--signal",
    "SIGKILL",
    before.containerID.split("://")[1],
  ]);
  await eventually(
    `${name} to restart`,
    async () => (await status()).restartCount > before.restartCount,
  );
}

export const SYSTEM = ["--namespace", "agora-system"];

/** The pods of `controller` or `gateway` that are not stopping. */
export async function servers(component: string): Promise<any[]> {
  const pods = await kubectl(
    "get",
    "pods",
    ...SYSTEM,
    "--selector",
    `app.kubernetes.io/component=${component}`,
    "--output",
    "json",
  );
  return JSON.parse(pods).items.filter((pod: any) => !pod.metadata.deletionTimestamp);
}

export function leader(): Promise<any> {
  return eventually("a leader", async () => {
    const holder = await kubectl(
      "get",
      "lease",
      "agora-controller",
      ...SYSTEM,
      "--output",
      "jsonpath={.spec.holderIdentity}",
    );
    return (await servers("controller")).find((pod) => pod.metadata.name === holder);
  });
}

/** The sum of the leading controller's samples whose line starts with `prefix`. */
export async function controllerMetric(prefix: string): Promise<number> {
  const text = await kubectl(
    "get",
    "--raw",
    `/api/v1/namespaces/agora-system/pods/${(await leader()).metadata.name}:9090/proxy/metrics`,
  );
  const samples = text.split("\n").filter((line) => line.startsWith(prefix));
  return samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

/** The node's ids of the processes named `program` in the pod. */
export async function processesIn(pod: any, program: string): Promise<number[]> {
  const containers: string[] = pod.status.containerStatuses.map(
    (container: any) => container.containerID.split("://")[1],
  );
  const pids = (await run("pgrep", ["--exact", program])).split("\n").map(Number);
  return pids.filter((pid) =>
    containers.some((id) => readFileSync(`/proc/${pid}/cgroup`, "utf8").includes(id)),
  );
}

/** The most memory that the leading controller has ever had resident. */
export async function controllerPeakMb(): Promise<number> {
  const [pid] = await processesIn(await leader(), "agora-operator");
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1000;
}
