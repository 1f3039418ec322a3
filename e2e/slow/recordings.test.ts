// What the recordings and the action log do when apps fill their volume. Here that is a small tmpfs.
import assert from "node:assert/strict";
import { chmod, mkdtempDisposable, rm, statfs, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { asRoot } from "../lib/as-root.ts";
import { soon } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";

const MIB = 1 << 20;
const NOISE = "tr -dc 'a-zA-Z0-9 ' </dev/urandom | head -c 400000000";

test("video gives way to an app's file, and the log loses nothing on a full volume", async () => {
  await using folder = await mkdtempDisposable(join(tmpdir(), "agora-volume-"));
  await asRoot(`mount -t tmpfs -o size=100m tmpfs ${folder.path}`);
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(async () => void (await asRoot(`umount --lazy ${folder.path}`)));
  await chmod(folder.path, 0o777);
  const stateDir = join(folder.path, "workspace");
  await using pod = await Standalone.start({ stateDir, args: ["--record-video"] });
  const agent = await pod.cursor();
  const recordings = () => pod.admin.must("GET", "W/recordings");
  const recorded = async () =>
    (await recordings()).items.reduce((sum: number, { bytes }: any) => sum + bytes, 0);
  const free = () => statfs(folder.path).then(({ bavail, bsize }) => bavail * bsize);

  await agent.tool("desktop_launch", { command: "xterm", args: ["-e", "sh", "-c", NOISE] });
  await soon("three parts", async () => (await recordings()).items.length > 2);
  await agent.tool("desktop_apps", {
    action: "stop",
    pid: (await agent.data("desktop_apps"))[0].pid,
  });
  assert.ok((await recorded()) > 8 * MIB);

  // The file needs more room than is free, and is written as fast as a download might be.
  const pieces = Math.floor((await free()) / MIB) + 2;
  const write = `for n in $(seq ${pieces}); do head -c ${MIB} /dev/zero >>large || exit; sleep 0.1; done`;
  assert.match(await agent.tool("desktop_exec", { command: "sh", args: ["-c", write] }), /code 0/);
  assert.ok((await recorded()) < 4 * MIB);

  await assert.rejects(writeFile(join(folder.path, "rest"), Buffer.alloc(20 * MIB)));
  await soon("the video to stop", async () => {
    await agent.tool("desktop_windows");
    return /full|No space/.test((await recordings()).problem);
  });
  for (let count = 0; count < 50; count++) await agent.tool("cursor_list");
  const counted = async () => {
    const { items, gaps } = await pod.admin.must("GET", "W/actions");
    return [items.filter(({ tool }: any) => tool === "cursor_list").length, gaps];
  };
  assert.deepEqual(await counted(), [50, []]);

  await Promise.all([rm(join(folder.path, "rest")), rm(join(pod.home, "large"))]);
  await soon("the video to go on", async () => (await recordings()).items.at(-1)?.live);
  assert.equal((await recordings()).problem, undefined);
  await pod.restart();
  assert.deepEqual(await counted(), [50, []]);
});
