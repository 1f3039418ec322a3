// Chromium as a person runs it: in a window, with a new profile, and with no debugger attached.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import {
  killTree,
  LOOPBACK_ONLY,
  temporaryFolder,
  unprivilegedOwner,
} from "./applications/application.ts";
import { CHROMIUM } from "./peers.ts";

/** Opens `url` on a display of the size of a workspace's. Nothing can drive it, so its page must report by itself. */
export async function openStockChromium(url: string): Promise<AsyncDisposable> {
  await using cleanup = new AsyncDisposableStack();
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
    ...LOOPBACK_ONLY,
    `--user-data-dir=${home}`,
    "--no-first-run",
    "--window-position=0,0",
    "--window-size=1280,800",
    // A person's machine has a GPU. This one has none, and without these switches it would have no WebGL.
    "--use-angle=gl-egl",
    "--ignore-gpu-blocklist",
    "--disable-gpu-compositing",
    url,
  ];
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: home,
    DISPLAY: `:${display}`,
    LIBGL_ALWAYS_SOFTWARE: "1",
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
  return cleanup.move();
}
