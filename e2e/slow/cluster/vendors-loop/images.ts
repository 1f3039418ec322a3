// Puts the images of images/modules on the node, and then moves the importing test file there, as `on-node.ts` does.
// The order matters, because a build installs packages and the node has no route out.
import { join } from "node:path";
import { run } from "../../../lib/peers.ts";

if (!process.env.AGORA_ON_NODE) await run(join(import.meta.dirname, "build"), []);
await import("../../../lib/on-node.ts");

export const imageOf = (module: string) => `localhost/agora-${module}:latest`;
