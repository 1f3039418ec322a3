// A Service of the cluster whose server runs in the test's own process. A test that uses it imports `on-node.ts` first.
import { eventually, type Namespace } from "./cluster.ts";
import { NODE_ADDRESS } from "./internet.ts";
import { NetworkSite } from "./network-site.ts";

/** Resolves to the server behind port 80 of the Service `name`, and the Service's address, once that leads there. */
export async function privateService(ns: Namespace, name: string): Promise<[NetworkSite, string]> {
  const site = await NetworkSite.start(name, NODE_ADDRESS);
  const ports = (port: number) =>
    ["TCP", "UDP"].map((protocol) => ({ name: protocol.toLowerCase(), protocol, port }));
  await ns.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { ports: ports(80) },
  });
  await ns.apply({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    endpoints: [{ addresses: [NODE_ADDRESS] }],
    ports: ports(site.port),
  });
  const address = (await ns.find(`service/${name}`)).spec.clusterIP;
  await eventually(`the Service ${name} to answer`, async () => {
    const options = { signal: AbortSignal.timeout(1000), headers: { connection: "close" } };
    return (await fetch(`http://${address}/`, options)).text();
  });
  site.contacts = 0;
  return [site, address];
}
