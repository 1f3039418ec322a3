// Puts the image of this folder on the node, and then moves the importing test file there, as `on-node.ts` does.
// The order matters, because the first build installs packages and the node has no route out.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cached, run } from "../../../lib/peers.ts";

const MODULES = join(import.meta.dirname, "../../../../images/modules");

async function build(): Promise<string> {
  const packages = ["claude", "codex"].flatMap((name) =>
    readFileSync(`${MODULES}/${name}.Containerfile`, "utf8").match(/@\S+@[\d.]+/g)!,
  );
  const installed = await cached(packages.join(), (folder) =>
    run("npm", ["install", "--prefix", folder, "--no-audit", ...packages]),
  );
  return (await run(join(import.meta.dirname, "build"), [join(installed, "node_modules")])).trim();
}

export const IMAGE = (process.env.AGORA_CLIENTS_IMAGE ??= await build());
await import("../../../lib/on-node.ts");
