// Times small snapshot calls from a client inside the cluster, taking the targets in turn so that noise falls on all alike.
import { eventually, kubectl, type Namespace, run } from "./cluster.ts";
import { SYSTEM } from "./servers.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 300);

export interface Target {
  url: string;
  body: string;
  token: string;
}

export const PROTOCOLS = ["REST", "MCP"] as const;

/** A snapshot of the shop's first page, which `token`'s cursor has open in `workspace`. */
export function snapshot(
  protocol: (typeof PROTOCOLS)[number],
  origin: string,
  workspace: string,
  token: string,
): Target {
  if (protocol === "REST")
    return {
      url: `${origin}/v1/workspaces/${workspace}/tools/browser_snapshot`,
      body: "{}",
      token,
    };
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "browser_snapshot" },
  });
  return { url: `${origin}/mcp`, body, token };
}

export async function startShop(ns: Namespace): Promise<void> {
  await ns.kubectl("apply", "--filename", "e2e/example/site.yaml");
  await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
}

/** Starts a workspace with the shop open, and resolves to the token of the cursor that opened it. */
export async function startReader(ns: Namespace, workspace: string): Promise<string> {
  await ns.workspace(workspace, { network: { allow: ["shop"] } });
  const token = await ns.cursor(workspace, { workspace, permissions: ["browser"] });
  await ns.tool(workspace, token, "browser_open", { url: "http://shop/" });
  return token;
}

export async function serviceOrigin(name: string): Promise<string> {
  return `http://${await kubectl("get", "service", name, ...SYSTEM, "--output", "jsonpath={.spec.clusterIP}")}`;
}

/** Runs in the pod: milliseconds for each call to each target, after a warm-up. */
async function measure(targets: Target[], rounds: number): Promise<number[][]> {
  const samples = targets.map((): number[] => []);
  for (let round = -Math.ceil(rounds / 10); round < rounds; round++) {
    for (let turn = 0; turn < targets.length; turn++) {
      const index = (Math.abs(round) + turn) % targets.length;
      const { url, body, token } = targets[index]!;
      const headers = {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      };
      const start = performance.now();
      const text = await (await fetch(url, { method: "POST", headers, body })).text();
      if (round >= 0) samples[index]!.push(performance.now() - start);
      if (!text.includes("Sign in")) throw new Error(`${url} gave ${text}`);
    }
  }
  return samples;
}

/** Adds a client to the pod of `workspace`, and resolves to a function that times targets from there. */
export async function clientIn(
  ns: Namespace,
  workspace: string,
): Promise<(targets: Target[]) => Promise<number[][]>> {
  const pod: string = (await ns.pods(workspace))[0].metadata.name;
  const image = ["--image=localhost/agora-example:latest", "--image-pull-policy=Never"];
  await ns.kubectl(
    "debug",
    pod,
    "--container=client",
    "--profile=restricted",
    ...image,
    "--",
    "sleep",
    "infinity",
  );
  const inClient = [
    "--namespace",
    ns.name,
    "exec",
    "--stdin",
    pod,
    "--container=client",
    "--",
    "node",
    "--input-type=module",
  ];
  await eventually("the client's container", () => run("kubectl", inClient));
  return async (targets) => {
    const script = `console.log(JSON.stringify(await (${measure.toString()})(...${JSON.stringify([targets, ROUNDS])})))`;
    return JSON.parse(await run("kubectl", inClient, script));
  };
}
