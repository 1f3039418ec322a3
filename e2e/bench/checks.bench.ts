// What the checks on each call cost: its body's limits, its cancellation and its time. The baseline is the last commit
// without them, or the one in BEFORE. Its gateway and pods stay up through an upgrade, so both builds run side by side.
import { median, report } from "../lib/bench.ts";
import {
  clientIn,
  PROTOCOLS,
  serviceOrigin,
  snapshot,
  startReader,
  startShop,
} from "../lib/call-timer.ts";
import { kubectl, Namespace, run } from "../lib/cluster.ts";
import { builtAt } from "../lib/earlier-build.ts";
import { SYSTEM } from "../lib/servers.ts";

const BEFORE = process.env.BEFORE ?? "47f2750";
/** Two browsers differ by more than the target, so each build has several. */
const WORKSPACES = [1, 2, 3, 4];

/** Copies the installed gateway under another name, with one replica. */
async function keepGateway(name: string): Promise<AsyncDisposable> {
  const labels = { "app.kubernetes.io/instance": name };
  const { spec } = JSON.parse(
    await kubectl("get", "deployment/agora-gateway", ...SYSTEM, "--output", "json"),
  );
  const template = { metadata: { labels }, spec: spec.template.spec };
  const items = [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name },
      spec: { selector: { matchLabels: labels }, template },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name },
      spec: { selector: labels, ports: [{ port: 80, targetPort: "http" }] },
    },
  ];
  await run(
    "kubectl",
    [...SYSTEM, "apply", "--filename", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  await kubectl("rollout", "status", `deployment/${name}`, ...SYSTEM, "--timeout", "3m");
  return {
    [Symbol.asyncDispose]: async () =>
      void (await kubectl("delete", "deployment,service", name, ...SYSTEM)),
  };
}

await using ns = await Namespace.create("bench-checks");
await using gateways = new AsyncDisposableStack();
await startShop(ns);

async function startBuild(name: string, binaries: string) {
  await run("e2e/deploy", [binaries]);
  gateways.use(await keepGateway(name));
  const origin = await serviceOrigin(name);
  const readers = [];
  for (const workspace of WORKSPACES.map((number) => `${name}-${number}`)) {
    readers.push({ origin, workspace: ns.id(workspace), token: await startReader(ns, workspace) });
  }
  return readers;
}

const before = await startBuild("before", await builtAt(BEFORE));
const now = await startBuild("now", process.env.AGORA_BIN_DIR!);
const time = await clientIn(ns, "now-1");
const alternating = before.flatMap((reader, index) => [reader, now[index]!]);

const rows = [];
for (const protocol of PROTOCOLS) {
  const samples = await time(
    alternating.map(({ origin, workspace, token }) => snapshot(protocol, origin, workspace, token)),
  );
  const medianOf = (parity: number) =>
    median(samples.filter((_, index) => index % 2 === parity).flat());
  const name = `Small snapshot through the gateway over ${protocol}, median`;
  rows.push({
    name,
    unit: "ms",
    against: `commit ${BEFORE}`,
    ours: medianOf(1),
    baseline: medianOf(0),
    atMost: 1.02,
  });
}
report("The checks on each call", rows);
