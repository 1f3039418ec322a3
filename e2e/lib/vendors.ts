// The real Claude Code and Codex and their ACP adapters, run as the chart's modules run them, against a model stand-in.
// Once they are installed, the test file that imports this starts again in a network namespace that has only loopback.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, run } from "./peers.ts";
import type { Standalone } from "./standalone.ts";

const REPO = join(import.meta.dirname, "../..");
const containerfile = (name: string) =>
  readFileSync(`${REPO}/images/modules/${name}.Containerfile`, "utf8");
const imageInstalls = (name: string) => containerfile(name).match(/@\S+@[\d.]+/g)!;
const packages = ["claude", "codex"].flatMap(imageInstalls);
const installed = await cached(packages.join(), (folder) =>
  run("npm", ["install", "--prefix", folder, "--no-audit", ...packages]),
);
if (!process.env.AGORA_TEST_OFFLINE) {
  const asUser = process.getuid!() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const again = [
    "sh",
    "-c",
    'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"',
    "-",
    process.execPath,
    ...process.execArgv,
    process.argv[1]!,
  ];
  process.execve!("/usr/bin/unshare", ["unshare", "--net", ...asUser, ...again], {
    ...process.env,
    AGORA_TEST_OFFLINE: "1",
  });
}

// Importing these makes a folder that is removed on exit, and starting again is no exit.
export const agents = await import("./agents.ts");
const { Model } = await import("../agents/model.ts");

export type Vendor = "claude" | "codex";
export const VENDORS: Vendor[] = ["claude", "codex"];
export const model = await Model.start();
export const API_KEY = "made-up-api-key";
/** A credential that the programs do get, and one that is in the file `.private-token` in their home. */
export const OTHER_TOKEN = "made-up-other-token";
export const STORED_TOKEN = "sk-ant-oat-made-up-token";

const BIN = `${agents.stage(join(installed, "node_modules"), "node_modules")}/.bin`;
const PATH = `${BIN}:${agents.STAGE}/bin:/usr/bin:/bin`;

/** The variables that the module's image sets, with the programs where they are here. */
function imageVariables(id: Vendor): Record<string, string> {
  const lines = containerfile(id)
    .replaceAll("/usr/local/bin", BIN)
    .matchAll(/^ENV (\w+)=(.*)$/gm);
  return Object.fromEntries(lines.map(([, name, value]) => [name, value]));
}

const chart = execFileSync(
  "helm",
  ["template", `${REPO}/charts/agora`, "--show-only", "templates/controller.yaml"],
  { encoding: "utf8" },
);
const shipped = JSON.parse(JSON.parse(/AGORA_MODULES, value: (".*")/.exec(chart)![1]!));

/** The chart's module, with no account. */
export const signedOut = (id: Vendor) => ({
  ...shipped[id],
  id,
  enabled: true,
  env: { ...agents.ENV, ...imageVariables(id), PATH },
});

export function signedIn(id: Vendor) {
  const module = signedOut(id);
  const keyed = {
    claude: { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: API_KEY },
    codex: { OPENAI_BASE_URL: `${model.url}/v1`, CODEX_API_KEY: API_KEY },
  };
  return { ...module, env: { ...module.env, ...keyed[id], OTHER_TOKEN } };
}

export const moduleHome = (pod: Standalone, id: string) => join(pod.stateDir, "modules", id);

/** Starts a workspace whose first module talks to the stand-in, and has a token in its home. */
export async function startSignedIn(
  declared: { modules: { id: string }[] },
  codexSettings = "",
): Promise<Standalone> {
  const pod = await agents.startWith(declared);
  const home = moduleHome(pod, declared.modules[0]!.id);
  execFileSync("install", ["--directory", "--mode=777", `${home}/.codex`]);
  writeFileSync(`${home}/.codex/config.toml`, codexSettings);
  writeFileSync(`${home}/.private-token`, STORED_TOKEN);
  model.requests = [];
  model.keys.clear();
  model.script = [];
  model.failure = undefined;
  model.meanwhile = () => {};
  return pod;
}

export const agora = (tool: string, input: object) => ({ server: "agora", tool, input });
export const SHELL = {
  claude: (command: string) => ({ tool: "Bash", input: { command } }),
  codex: (cmd: string) => ({ tool: "exec_command", input: { cmd } }),
};
