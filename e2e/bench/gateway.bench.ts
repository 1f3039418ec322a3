// What the gateway adds to a small call. One client, in the workspace's pod, calls the pod-agent on loopback and the
// gateway's Service in turn. The baseline has no network and no TLS, so their cost counts against the gateway.
import { median, percentile, report } from "../lib/bench.ts";
import { eventually, kubectl, Namespace, run } from "../lib/cluster.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 300);

interface Target {
  url: string;
  body: string;
}

/** Runs in the pod: milliseconds for each call to each target, after a warm-up. */
async function measure(targets: Target[], token: string, rounds: number): Promise<number[][]> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", accept: "application/json, text/event-stream" };
  const samples = targets.map((): number[] => []);
  for (let round = -Math.ceil(rounds / 10); round < rounds; round++) {
    for (let turn = 0; turn < targets.length; turn++) {
      const index = (Math.abs(round) + turn) % targets.length;
      const { url, body } = targets[index]!;
      const start = performance.now();
      const text = await (await fetch(url, { method: "POST", headers, body })).text();
      if (round >= 0) samples[index]!.push(performance.now() - start);
      if (!text.includes("Sign in")) throw new Error(`${url} gave ${text}`);
    }
  }
  return samples;
}

await using ns = await Namespace.create("bench-gateway");
await ns.kubectl("apply", "--filename", "e2e/example/site.yaml");
await ns.workspace("demo");
const token = await ns.cursor("reader", { workspace: "demo", permissions: ["browser"] });
await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
await ns.tool("demo", token, "browser_open", { url: "http://shop/" });

const pod: string = (await ns.pods("demo"))[0].metadata.name;
const image = ["--image=localhost/agora-example:latest", "--image-pull-policy=Never"];
await ns.kubectl("debug", pod, "--container=client", "--profile=restricted", ...image, "--", "sleep", "infinity");
const inClient = ["--namespace", ns.name, "exec", "--stdin", pod, "--container=client", "--", "node", "--input-type=module"];
await eventually("the client's container", () => run("kubectl", inClient));

const service = await kubectl("get", "service", "agora", "--namespace", "agora-system", "--output", "jsonpath={.spec.clusterIP}");
const calls = {
  REST: { path: `/v1/workspaces/${ns.id("demo")}/tools/browser_snapshot`, body: "{}" },
  MCP: { path: "/mcp", body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "browser_snapshot" } }) },
};
const rows = [];
for (const [name, { path, body }] of Object.entries(calls)) {
  const targets = [`http://${service}`, "http://127.0.0.1:7788"].map((origin) => ({ url: origin + path, body }));
  const script = `console.log(JSON.stringify(await (${measure.toString()})(...${JSON.stringify([targets, token, ROUNDS])})))`;
  const [through, direct] = JSON.parse(await run("kubectl", inClient, script)) as [number[], number[]];
  const row = { unit: "ms", against: "the pod-agent on loopback" };
  rows.push(
    { ...row, name: `Small snapshot over ${name}, median`, ours: median(through), baseline: median(direct), atMost: 1.25 },
    { ...row, name: `Small snapshot over ${name}, 95th percentile`, ours: percentile(through, 0.95), baseline: percentile(direct, 0.95) },
  );
}
report("The gateway's overhead", rows);
