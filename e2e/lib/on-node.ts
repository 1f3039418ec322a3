// Moves the importing test file onto the embedded node's network, so that pods can reach the servers that it starts.
// Import it first: the file starts again from the top there. The API server and the Ingress have the same addresses.
import { join } from "node:path";

if (!process.env.AGORA_ON_NODE) {
  const repo = join(import.meta.dirname, "../..");
  const enter = join(repo, "e2e/cluster/in");
  // Entering may take sudo, which drops these variables and those of dist/env.
  const kept = ["PATH", "AGORA_BIN_DIR", "NODE_TEST_CONTEXT"]
    .filter((name) => name in process.env)
    .map((name) => `${name}=${process.env[name]}`);
  const withEnv = ["bash", "-c", '. "$0" && exec "$@"', join(repo, "dist/env")];
  const test = [process.execPath, ...process.execArgv, process.argv[1]!];
  process.execve?.(enter, [enter, "env", "AGORA_ON_NODE=1", ...kept, ...withEnv, ...test]);
}
