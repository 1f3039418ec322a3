// A namespace with a scripted module and the GitHub stand-in, which lasts as long as the importing test file.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { type Issue, TOKEN } from "../agents/github.ts";
import { api, kubectl, Namespace, REPO } from "./cluster.ts";

export const ns = await Namespace.create("launch");
export const coder = ns.name;
const github = spawn("e2e/cluster/in", [process.execPath, "e2e/agents/github-on-node.ts"], {
  cwd: REPO,
  stdio: ["pipe", "pipe", "inherit"],
});
export const [url] = await once(createInterface(github.stdout), "line");
export const assign = (repository: string, issues: Issue[]) =>
  github.stdin.write(`${JSON.stringify({ [`acme/${repository}`]: issues })}\n`);
export const base = {
  modules: [coder],
  network: { allow: [new URL(url).host] },
  repository: { url: `${url}/acme/shop.git`, secretName: "github" },
};

export async function must(
  method: string,
  workspace: string,
  path: string,
  body?: object,
): Promise<any> {
  const reply = await api(method, `/v1/workspaces/${ns.id(workspace)}${path}`, { body });
  assert.ok(reply.status < 300, JSON.stringify(reply.body));
  return reply.body;
}

before(async () => {
  await ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "github", labels: { "agora.dev/usable": "true" } },
    stringData: { token: `${TOKEN}\n` },
  });
  const commands = {
    acp: { command: ["node", "/app/scripted.mjs"] },
    launch: { command: ["node", "/app/team.mjs"] },
  };
  const spec = {
    enabled: true,
    image: "localhost/agora-example:latest",
    env: { MODULE: coder },
    ...commands,
  };
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "AgentModule",
    metadata: { name: coder },
    spec,
  });
});
after(() =>
  Promise.all([
    github.stdin.end(),
    ns.delete(),
    kubectl("delete", "agentmodule", coder),
    api("PUT", "/v1/autonomy", { body: { enabled: false } }),
  ]),
);
