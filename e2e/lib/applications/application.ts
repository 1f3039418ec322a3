// What the real applications share: each is a server on loopback with a temporary folder of its own.
import assert from "node:assert/strict";
import { spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { processTree } from "../bench.ts";
import { cached, run } from "../peers.ts";
import { eventually } from "../poll.ts";
import { Standalone } from "../standalone.ts";

const NOBODY = 65534;

/** With these switches Chromium reaches 127.0.0.1 and localhost, and nothing else. */
export const LOOPBACK_ONLY = [
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  "--no-proxy-server",
];

/** A standalone workspace whose browser reaches only loopback. */
export function loopbackWorkspace(): Promise<Standalone> {
  return Standalone.start({ args: LOOPBACK_ONLY.map((arg) => `--browser-arg=${arg}`) });
}

export interface Application extends AsyncDisposable {
  /** The address of its main page. */
  readonly url: string;
}

/** Installs a package from conda-forge into the cache, and returns its prefix. */
export async function condaPackage(spec: string, flags: string[] = []): Promise<string> {
  const create = [
    "create",
    "--quiet",
    "--yes",
    "--override-channels",
    "--channel",
    "conda-forge",
    ...flags,
  ];
  const folder = await cached(spec, (folder) =>
    run("micromamba", [...create, "--prefix", join(folder, "env"), spec]),
  );
  return join(folder, "env");
}

/** A new folder, which is removed when `cleanup` is disposed of. */
export async function temporaryFolder(
  cleanup: AsyncDisposableStack,
  name: string,
): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), `${name}-`));
  cleanup.defer(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** For root, gives the files to the user nobody, and returns the options that start a program as that user. */
export async function unprivilegedOwner(
  ...paths: string[]
): Promise<Pick<SpawnOptions, "uid" | "gid">> {
  if (process.getuid!() !== 0) return {};
  for (const path of paths) await chown(path, NOBODY, NOBODY);
  return { uid: NOBODY, gid: NOBODY };
}

export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Ends a process and all its descendants, even those that have left its process group. */
export function killTree(root: number): void {
  for (const pid of processTree(root)) {
    try {
      process.kill(pid, "SIGKILL");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}

export interface Server extends Pick<SpawnOptions, "uid" | "gid"> {
  program: string;
  args: string[];
  /** Its home and working folder. */
  home: string;
  /** Added to `PATH` and `HOME`. It inherits nothing else, so it finds none of the user's settings. */
  env?: Record<string, string>;
  /** An address that answers with success once it is ready. */
  probe: string;
}

/** Starts a server, which runs until `cleanup` is disposed of, and waits until it is ready. */
export async function serve(cleanup: AsyncDisposableStack, server: Server): Promise<void> {
  const { program, args, home, env, probe, uid, gid } = server;
  const child = spawn(program, args, {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    uid,
    gid,
  });
  let log = "";
  for (const output of [child.stdout, child.stderr])
    output.on("data", (chunk) => (log = (log + chunk).slice(-8000)));
  await once(child, "spawn");
  const exited = once(child, "exit");
  const hasExited = () => child.exitCode !== null || child.signalCode !== null;
  cleanup.defer(async () => {
    if (!hasExited()) killTree(child.pid!);
    await exited;
  });
  await eventually(`${program} to answer`, async () => hasExited() || (await fetch(probe)).ok, {
    intervalMs: 100,
  });
  assert.ok(!hasExited(), `${program} did not start:\n${log}`);
}
