// A volume that is full by its quota answers EDQUOT, and shows free space all the while. Here it is Btrfs in a file.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { asRoot } from "../lib/as-root.ts";
import { soon } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";

test("a used-up quota is a full disk, which frees the reserve each time", async () => {
  await using folder = await mkdtempDisposable(join(tmpdir(), "agora-quota-"));
  await chmod(folder.path, 0o755);
  const file = join(folder.path, "disk");
  const volume = join(folder.path, "volume");
  await mkdir(volume);
  await using cleanUp = new AsyncDisposableStack();
  await asRoot(
    `truncate --size=1G ${file}; mkfs.btrfs --quiet ${file}; mount -o loop ${file} ${volume}`,
  );
  cleanUp.defer(async () => void (await asRoot(`umount --lazy ${volume}`)));
  await asRoot(
    `chmod 777 ${volume}; btrfs quota enable ${volume}; btrfs quota rescan -W ${volume}`,
  );
  await using pod = await Standalone.start({ stateDir: join(volume, "workspace") });
  const agent = await pod.cursor();
  const reserve = join(pod.stateDir, "state/reserve");

  /** Btrfs needs room even to delete a file, so the quota is moved, and not the files. */
  const limit = (size: string) => asRoot(`btrfs qgroup limit ${size} ${volume}`);
  cleanUp.defer(async () => void (await limit("none")));
  const save = () => pod.admin.api("POST", "/v1/cursors", { goal: "x".repeat(2000) });

  for (const round of [1, 2]) {
    await soon(
      "the reserve to be set aside",
      () => existsSync(reserve) && !existsSync(`${reserve}.trial`),
    );
    await limit(`${round * 32}M`);
    const filled = await asRoot(
      `dd if=/dev/urandom of=${volume}/filler-${round} bs=64k 2>&1 || true`,
    );
    assert.match(filled, /Disk quota exceeded/);
    await soon("the reserve to be given up", async () => {
      const reply = await save();
      assert.ok([201, 507].includes(reply.status), JSON.stringify(reply.body));
      return !existsSync(reserve);
    });
    await soon("the state to be saved", async () => (await save()).status === 201);
    const upload = await pod.admin.fetch("W/files/large", {
      method: "PUT",
      body: Buffer.alloc(8 << 20),
    });
    assert.equal(upload.status, 507);
    await limit("none");
  }
  assert.doesNotMatch(pod.log, /could not save the state/);
  await pod.restart("SIGKILL");
  await agent.tool("cursor_list");
});
