// The wall between apps and Chromium in standalone mode, for a user who is not root.
import assert from "node:assert/strict";
import { chmod, chown, copyFile, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { POD_AGENT, Standalone } from "../lib/standalone.ts";
import { assertWalledOff, shell } from "../lib/walls.ts";

const IS_ROOT = process.getuid!() === 0;
const USER = 1234;

/** Starts a pod-agent through `wrapper`, as an ordinary user even if the tests run as root. */
async function start(wrapper: string, args: string[]): Promise<Standalone> {
  const stateDir = await mkdtemp(join(tmpdir(), "agora-"));
  const copy = join(stateDir, "agora-pod-agent");
  const program = join(stateDir, "start");
  const asUser = IS_ROOT ? `setpriv --reuid ${USER} --regid ${USER} --clear-groups` : "";
  await copyFile(POD_AGENT, copy);
  await writeFile(program, `#!/bin/sh\nexec ${asUser} ${wrapper} ${copy} "$@"\n`);
  await chmod(program, 0o755);
  if (IS_ROOT) await chown(stateDir, USER, USER);
  return Standalone.start({ program, stateDir, args });
}

test("an app can inspect neither Chromium nor the pod-agent, though all have one user", async () => {
  await using pod = await start("", []);
  const ann = await pod.cursor({ permissions: ["browser", "process"] });
  await ann.tool("browser_open", { url: "about:blank" });
  await assertWalledOff(ann);
  await shell(ann, `! cat /proc/${pod.pid}/environ`);
});

test("where user namespaces are denied, Landlock holds an app and lets it move its files", async () => {
  // The limit is one, which the second `unshare` uses up to become an ordinary user again.
  const limit = "echo 1 >/proc/sys/user/max_user_namespaces";
  const asUser = `unshare --map-user=${USER} --map-group=${USER}`;
  const wrapper = `unshare --map-root-user sh -c '${limit} && exec ${asUser} "$@"' sh`;
  await using pod = await start(wrapper, ["--browser-sandbox=false"]);
  const ann = await pod.cursor({ permissions: ["browser", "process"] });
  await ann.tool("browser_open", { url: "about:blank" });
  await shell(ann, "! unshare --user true");
  await assertWalledOff(ann);
  assert.equal(await shell(ann, "mkdir a b; touch a/file; ln a/file b/file; ls b"), "file");
});
