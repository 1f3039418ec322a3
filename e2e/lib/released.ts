// The released version on the embedded cluster, and the upgrade from it.
import { mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { api, eventually, helm, kubectl, REPO, run } from "./cluster.ts";
import type { Desk } from "./desk.ts";
import { builtAt, checkOut, RELEASED } from "./earlier-build.ts";
import { restoreChart } from "./leftovers.ts";
import { SYSTEM } from "./servers.ts";

const WAIT = ["--wait", "--timeout", "5m"];
const IMAGES = { operator: "operator", podAgent: "pod-agent", desktop: "desktop" };
export const deployed = JSON.parse(readFileSync(join(REPO, "dist/values.json"), "utf8"));

/** Puts the released binaries on the node, in images with today's Debian packages, and gives the chart's `images`. */
async function loadReleasedImages(): Promise<object> {
  const registry = "localhost/released";
  const settings = {
    BASE: "bootstrap",
    REGISTRY: registry,
    TAG: "latest",
    PUSH: "0",
    ARCHITECTURES: "",
    TARGETS: "",
  };
  await run("images/build", [await builtAt(RELEASED, "dev")], "", settings);
  const images: Record<string, object> = {};
  for (const [key, name] of Object.entries(IMAGES)) {
    const repository = `${registry}/agora-${name}`;
    images[key] = { repository, tag: await run("e2e/cluster/load", [repository]) };
  }
  return images;
}

/** Puts the released chart and binaries in the place of today's. */
export async function installReleased(): Promise<void> {
  const images = await loadReleasedImages();
  using source = mkdtempDisposableSync(join(tmpdir(), "agora-released-"));
  await checkOut(RELEASED, source.path);
  await helm("uninstall", "agora", ...SYSTEM, "--cascade", "foreground", ...WAIT);
  await helm(
    "install",
    "agora",
    join(source.path, "charts/agora"),
    ...SYSTEM,
    `--values=${join(source.path, "e2e/values.yaml")}`,
    `--set-json=${JSON.stringify({ images, gateway: { publicUrl: deployed.gateway.publicUrl } })}`,
    ...WAIT,
  );
  await serversToSettle();
}

/** Upgrades by the changelog's steps. `allow` lists the private hosts that the workspaces use. */
export async function upgrade(allow: string[]): Promise<void> {
  const values = ["--values=dist/values.json", `--set=workspaces.network.allow={${allow}}`];
  await helm("upgrade", "agora", "charts/agora", ...SYSTEM, ...values, ...WAIT);
  await serversToSettle();
}

/** Brings back the chart as it was deployed, however far a test has come. */
export async function leaveReleased(): Promise<void> {
  await restoreChart();
  await serversToSettle();
}

async function serversToSettle(): Promise<void> {
  await eventually("the earlier servers to go", async () => {
    const pods = JSON.parse(await kubectl("get", "pods", ...SYSTEM, "--output=json")).items;
    return pods.every((pod: any) => !pod.metadata.deletionTimestamp);
  });
  await eventually("the gateway", async () => (await api("GET", "/v1/workspaces")).status === 200);
}

/** Changes whenever the pod, or a container in it, is replaced. */
export async function identity(desk: Desk): Promise<unknown> {
  const { metadata, status } = await desk.pod();
  const containers = status.containerStatuses.map((container: any) => container.containerID);
  return [metadata.uid, metadata.deletionTimestamp, containers];
}
