// Moves the importing test file onto the embedded node's network, so that pods can reach the servers that it starts.
// Import it first: the file starts again from the top there. The API server and the Ingress have the same addresses.
import { join } from "node:path";

if (!process.env.AGORA_ON_NODE) {
  const enter = join(import.meta.dirname, "../cluster/in");
  const command = [enter, process.execPath, ...process.execArgv, process.argv[1]!];
  process.execve?.(enter, command, { ...process.env, AGORA_ON_NODE: "1" });
}
