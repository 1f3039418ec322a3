// Follows docs/connect.md as its reader would.
import { mkdtempDisposableSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { GATEWAY_URL, Namespace, run } from "./cluster.ts";
import { example } from "./manual.ts";

const CACHE = process.env.AGORA_CACHE ?? join(homedir(), ".cache/agora");

export const shell = (heading: string) => example("connect.md", heading, "sh");

/** A new namespace with the page's workspace and cursor, once the cursor has its token. */
export async function declareExample(name: string): Promise<Namespace> {
  const ns = await Namespace.create(name);
  await ns.apply(example("connect.md", "Declare a workspace and a cursor", "yaml"));
  await ns.token("assistant");
  return ns;
}

/** Runs a script as a new user with the cursor's token, on the node's network, which has no route out. */
export async function asUser(ns: Namespace, script: string, input = ""): Promise<string> {
  using home = mkdtempDisposableSync(join(tmpdir(), "agora-connect-"));
  const env = {
    HOME: home.path,
    PATH: `${CACHE}/vendors/node_modules/.bin:${process.env.PATH}`,
    PYTHONPATH: `${CACHE}/clients/python`,
    KUBECONFIG: process.env.KUBECONFIG,
    AGORA_URL: GATEWAY_URL,
    AGORA_NAMESPACE: ns.name,
    AGORA_WORKSPACE: ns.id("research"),
  };
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const whole = `cd\n${shell("From your own machine")}${script}`;
  return await run(
    "e2e/cluster/in",
    ["setpriv", `--reuid=${process.getuid!()}`, "env", "-i", ...variables, "bash", "-ec", whole],
    input,
  );
}
