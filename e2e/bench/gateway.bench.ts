// What the gateway adds to a small call. One client, in the workspace's pod, calls the pod-agent on loopback and the
// gateway's Service in turn. The baseline has no network and no TLS, so their cost counts against the gateway.
import { median, percentile, report } from "../lib/bench.ts";
import {
  clientIn,
  PROTOCOLS,
  serviceOrigin,
  snapshot,
  startReader,
  startShop,
} from "../lib/call-timer.ts";
import { Namespace } from "../lib/cluster.ts";

await using ns = await Namespace.create("bench-gateway");
await startShop(ns);
const token = await startReader(ns, "demo");
const time = await clientIn(ns, "demo");
const origins = [await serviceOrigin("agora"), "http://127.0.0.1:7788"];

const rows = [];
for (const protocol of PROTOCOLS) {
  const [through, direct] = (await time(
    origins.map((origin) => snapshot(protocol, origin, ns.id("demo"), token)),
  )) as [number[], number[]];
  const row = { unit: "ms", against: "the pod-agent on loopback" };
  rows.push(
    {
      ...row,
      name: `Small snapshot over ${protocol}, median`,
      ours: median(through),
      baseline: median(direct),
      atMost: 1.25,
    },
    {
      ...row,
      name: `Small snapshot over ${protocol}, 95th percentile`,
      ours: percentile(through, 0.95),
      baseline: percentile(direct, 0.95),
    },
  );
}
report("The gateway's overhead", rows);
