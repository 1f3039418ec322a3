// Changes the installed chart for one test file. `restoreChart` in `leftovers.ts` puts its values back.
import { eventually, helm, kubectl, run } from "./cluster.ts";
import { TEST_LABEL } from "./leftovers.ts";
import { SYSTEM } from "./servers.ts";

/** Resolves once no controller or gateway with the old values is left. */
export async function changeChart(values: object): Promise<void> {
  const options = ["--reuse-values", "--wait", "--timeout", "5m"];
  const settings = ["--set-json", JSON.stringify(values)];
  await helm("upgrade", "agora", "charts/agora", ...SYSTEM, ...options, ...settings);
  await eventually("the old servers to go", async () => {
    const selector = "app.kubernetes.io/component in (controller, gateway)";
    const pods = await kubectl("get", "pods", ...SYSTEM, "--selector", selector, "--output=json");
    return JSON.parse(pods).items.every((pod: any) => !pod.metadata.deletionTimestamp);
  });
}

/** Makes a Secret or a ConfigMap in the chart's namespace, labelled for the next test file to remove. */
export async function createBesideChart(
  kind: "Secret" | "ConfigMap",
  name: string,
  entries: Record<string, string>,
): Promise<void> {
  const metadata = { name, labels: { [TEST_LABEL]: "true" } };
  const content = kind === "Secret" ? { stringData: entries } : { data: entries };
  const manifest = JSON.stringify({ apiVersion: "v1", kind, metadata, ...content });
  await run("kubectl", ["create", ...SYSTEM, "--filename", "-"], manifest);
}

/** Removes all that `createBesideChart` made. */
export async function removeBesideChart(): Promise<void> {
  await kubectl("delete", "secrets,configmaps", ...SYSTEM, "--selector", TEST_LABEL);
}
