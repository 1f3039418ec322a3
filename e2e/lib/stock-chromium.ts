// Chromium outside any workspace: in a window, with a new profile, on a display of the size of a workspace's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import {
  killTree,
  LOOPBACK_ONLY,
  temporaryFolder,
  unprivilegedOwner,
} from "./applications/application.ts";
import { CHROMIUM } from "./peers.ts";
import { soon } from "./poll.ts";

/** Opens `url` as a person would, with no debugger attached. Nothing can drive it, so its page must report by itself. */
export async function openStockChromium(url: string): Promise<AsyncDisposable> {
  await using cleanup = new AsyncDisposableStack();
  // A person's machine has a GPU. This one has none, and without these switches it would have no WebGL.
  const webGl = ["--use-angle=gl-egl", "--ignore-gpu-blocklist", "--disable-gpu-compositing"];
  await start(cleanup, [...LOOPBACK_ONLY, ...webGl, url], {});
  return cleanup.move();
}

/** Starts it with `switches` and a workspace's settings for Mesa, and with a debugging port of its own. */
export async function openDebuggedChromium(switches: string[]) {
  await using cleanup = new AsyncDisposableStack();
  const mesa = { LP_NUM_THREADS: "0", MESA_SHADER_CACHE_DISABLE: "true" };
  // Without a window of its own, it would exit with its first client's last tab.
  const args = switches.filter((name) => name !== "--no-startup-window");
  const { home, pid } = await start(
    cleanup,
    [...args, "--remote-debugging-port=0", "about:blank"],
    mesa,
  );
  const address = await soon("the debugging port", async () => {
    const [port, path] = (await readFile(join(home, "DevToolsActivePort"), "utf8")).split("\n");
    return path !== undefined && `ws://127.0.0.1:${port}${path}`;
  });
  return Object.assign(cleanup.move(), { address, pid });
}

async function start(cleanup: AsyncDisposableStack, more: string[], variables: object) {
  const home = await temporaryFolder(cleanup, "stock-chromium");

  // The display has only an abstract socket, so it cannot replace the socket file of another display.
  const screen = [
    "-displayfd",
    "1",
    "-screen",
    "0",
    "1280x800x24",
    "-nolisten",
    "tcp",
    "-nolisten",
    "unix",
  ];
  const xvfb = spawn("Xvfb", [...screen, "-extension", "GLX"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  await once(xvfb, "spawn");
  cleanup.defer(() => void xvfb.kill());
  const [display] = await once(createInterface(xvfb.stdout), "line");

  const args = [
    `--user-data-dir=${home}`,
    "--no-first-run",
    "--window-position=0,0",
    "--window-size=1280,800",
    ...more,
  ];
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: home,
    DISPLAY: `:${display}`,
    LIBGL_ALWAYS_SOFTWARE: "1",
    ...variables,
  };
  // Chromium's sandbox does not start for root.
  const user = await unprivilegedOwner(home);
  const chromium = spawn(CHROMIUM, args, { env, cwd: home, stdio: "ignore", ...user });
  await once(chromium, "spawn");
  const exited = once(chromium, "exit");
  cleanup.defer(async () => {
    killTree(chromium.pid!);
    await exited;
  });
  return { home, pid: chromium.pid! };
}
