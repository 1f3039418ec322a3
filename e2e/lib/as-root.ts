import { run } from "./peers.ts";

/** Runs a shell script as root, through sudo if need be. */
export const asRoot = (script: string) =>
  run(process.getuid!() === 0 ? "env" : "sudo", ["sh", "-ec", `PATH=$PATH:/usr/sbin; ${script}`]);
