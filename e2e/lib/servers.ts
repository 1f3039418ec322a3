// Finds, measures and kills the containers on the embedded cluster's node.
import { readdirSync, readFileSync } from "node:fs";
import { procFile } from "./bench.ts";
import { eventually, kubectl, run } from "./cluster.ts";

async function containerStatus(pod: any, name: string): Promise<any> {
  const { namespace, name: podName } = pod.metadata;
  const current = JSON.parse(
    await kubectl("get", "pod", podName, "--namespace", namespace, "--output", "json"),
  );
  return current.status.containerStatuses.find((container: any) => container.name === name);
}

/** Sends a signal from the node to a container's first process. */
export async function signalContainer(pod: any, name: string, signal: string): Promise<void> {
  const id = (await containerStatus(pod, name)).containerID.split("://")[1];
  await run("e2e/cluster/in", ["ctr", "tasks", "kill", "--signal", signal, id]);
}

/** SIGKILL from the node, as the kernel's out-of-memory killer would send it. Resolves once it has been restarted. */
export async function killContainer(pod: any, name: string): Promise<void> {
  const before = await containerStatus(pod, name);
  await signalContainer(pod, name, "SIGKILL");
  await eventually(
    `${name} to restart`,
    async () => (await containerStatus(pod, name)).restartCount > before.restartCount,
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

/** The sum of these servers' samples whose line starts with `prefix`. */
async function metric(pods: any[], prefix: string): Promise<number> {
  let sum = 0;
  for (const { metadata } of pods) {
    const path = `/api/v1/namespaces/agora-system/pods/${metadata.name}:9090/proxy/metrics`;
    for (const line of (await kubectl("get", "--raw", path)).split("\n")) {
      if (line.startsWith(prefix)) sum += Number(line.split(" ").at(-1));
    }
  }
  return sum;
}

export const controllerMetric = async (prefix: string) => metric([await leader()], prefix);
export const gatewayMetric = async (prefix: string) => metric(await servers("gateway"), prefix);

/** The ids on this machine of the processes in the pod's containers, or of those that run `program`. */
export function processesIn(pod: any, program?: string): number[] {
  const containers: string[] = pod.status.containerStatuses.map(
    (container: any) => container.containerID.split("://")[1],
  );
  const isInPod = (pid: number) => containers.some((id) => procFile(pid, "cgroup").includes(id));
  const isWanted = (pid: number) => !program || procFile(pid, "comm").trim() === program;
  return readdirSync("/proc").map(Number).filter(Number.isInteger).filter(isInPod).filter(isWanted);
}

/** The most memory that the leading controller has ever had resident. */
export async function controllerPeakMb(): Promise<number> {
  const [pid] = processesIn(await leader(), "agora-operator");
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1000;
}
