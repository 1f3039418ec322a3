import assert from "node:assert/strict";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { refOf } from "../lib/browser-agent.ts";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start();
const ann = await browsing.agent("ann");
const { site, pod } = browsing;
after(() => browsing.stop());

for (const path of ["note.txt", "album/a.txt", "album/trip/b.txt"])
  await pod.admin.fetch(`W/files/${path}`, { method: "PUT", body: `Text of ${path}` });

const upload = (page: string, control: string | RegExp, ...files: string[]) =>
  ann.use("upload", { ref: refOf(page, control), files });
const refusedUpload = (page: string, control: string | RegExp, ...files: string[]) =>
  ann.refused("upload", { ref: refOf(page, control), files });
const home = (path: string) => readFile(join(pod.home, path), "utf8");

describe("a drop", () => {
  test("gives files to an element that asks for none, in another site's frame too", async () => {
    await ann.visit("http://site.test/drop-zone.html");
    const found = await ann.use("find", { query: "Drop files" });
    assert.match(
      await upload(found, /Drop files/, "note.txt"),
      /Dropped note.txt on[^]*Got note.txt/,
    );
    await ann.visit(
      site.page(`<h1>Mail</h1><iframe src="http://other.test/drop-zone.html"></iframe>`),
    );
    assert.match(
      await upload(await ann.use("find", { query: "Drop files" }), /Drop files/, "note.txt"),
      /Got note.txt/,
    );
  });

  test("that the page does not take is an error, and opens nothing", async () => {
    const page = await ann.visit(
      site.page(`<button>Deaf</button> <button ondragover="return false">Idle</button>`),
    );
    for (const control of ["Deaf", "Idle"])
      assert.match(await refusedUpload(page, control, "note.txt"), /No file was given/);
    assert.doesNotMatch(await ann.use("tabs"), /file:/);
  });
});

describe("a picker", () => {
  test("opens a file, can be dismissed, and saves into Downloads", async () => {
    const page = await ann.visit("http://localhost/file-picker.html");
    assert.match(await upload(page, "Open file", "note.txt"), /Opened note.txt/);
    assert.match(await ann.click(page, "Open file"), /asks for a file/);
    assert.match(await ann.use("dialog", { accept: false }), /AbortError/);
    assert.match(await ann.click(page, "Save as"), /Downloaded Downloads\/plan.txt/);
    assert.equal(await home("Downloads/plan.txt"), "plan");
  });

  test("opens a folder, and what the page writes there is downloaded and changes no file", async () => {
    const page = await ann.visit(
      site.page(
        `<button id=go>Open folder</button><script>go.onclick = async () => {
          const album = await showDirectoryPicker({ mode: "readwrite" });
          const file = await (await album.getDirectoryHandle("trip")).getFileHandle("b.txt");
          go.after((await Array.fromAsync(album.keys())).sort().join(" ") + " " + (await album.resolve(file)).join("/"));
          const out = await file.createWritable({ keepExistingData: true });
          await out.truncate(7);
          await out.seek(5);
          await new Blob(["is new"]).stream().pipeTo(out);
        }</script>`,
        "localhost",
      ),
    );
    assert.match(await upload(page, "Open folder", "album"), /a.txt trip trip\/b.txt/);
    assert.equal(await soon("the download", () => home("Downloads/b.txt")), "Text is new");
    assert.equal(await home("album/trip/b.txt"), "Text of album/trip/b.txt");
  });
});

describe("a folder", () => {
  test("is given only to an input that asks for one", async () => {
    const page = await ann.visit("http://site.test/folder.html");
    assert.match(await refusedUpload(page, "Folder", "album/a.txt"), /asks for one folder/);
    assert.match(await upload(page, "Folder", "album"), /Got 2/);
    const plain = await ann.visit(site.page("<input type=file multiple aria-label=Files>"));
    assert.match(await refusedUpload(plain, "Files", "album"), /a folder is not a file/);
  });

  test("is refused if it is empty, or if a link in it leads out of the home folder", async () => {
    await writeFile(join(pod.stateDir, "outside.txt"), "secret");
    for (const folder of ["empty", "leaky/deep", "indirect"])
      await mkdir(join(pod.home, folder), { recursive: true });
    await symlink("../../../outside.txt", join(pod.home, "leaky/deep/link"));
    await symlink("../leaky", join(pod.home, "indirect/link"));
    const page = await ann.visit("http://site.test/folder.html");
    assert.match(await refusedUpload(page, "Folder", "empty"), /got nothing/);
    for (const folder of ["leaky", "indirect"])
      assert.match(
        await refusedUpload(page, "Folder", folder),
        /cannot upload "leaky\/deep\/link"/,
      );
  });
});

test("a cursor with only the browser reaches Downloads and Uploads, and nothing else in home", async () => {
  const caller = await pod.cursor({ permissions: ["browser"] });
  const put = async (path: string) =>
    (await caller.fetch(`W/files/${encodeURIComponent(path)}`, { method: "PUT", body: "mine" }))
      .status;
  const get = (path: string) => caller.fetch(`W/files/${encodeURIComponent(path)}`);
  assert.equal(await put("Uploads"), 403);
  assert.deepEqual([await put("Uploads/cv/me.txt"), await put("~/Downloads/b.txt")], [200, 200]);
  assert.equal(await (await get("Uploads/cv/me.txt")).text(), "mine");
  assert.deepEqual(
    (await caller.must("GET", "W/files")).items.map(({ id }: any) => id),
    ["Downloads", "Uploads"],
  );

  await symlink("../note.txt", join(pod.home, "Uploads/link.txt"));
  await symlink("..", join(pod.home, "Uploads/up"));
  const agent = agentOf(caller);
  const page = await agent.visit(
    site.page(
      `<input type=file aria-label=Attach> <input type=file webkitdirectory aria-label=Folder>`,
    ),
  );
  const outside = [
    "note.txt",
    join(pod.home, "note.txt"),
    "Uploads/../note.txt",
    "Uploads/up/note.txt",
    "Uploads2/x",
    "album/a.txt",
    ".gitconfig",
  ];
  for (const path of [...outside, "Uploads/link.txt", "album", "."]) {
    assert.match(
      await agent.refused("upload", { ref: refOf(page, "Attach"), files: [path] }),
      /only the files in Downloads\/ and Uploads\//,
      path,
    );
    if (path !== ".") assert.equal((await get(path)).status, 403, path);
  }
  for (const path of outside) assert.equal(await put(path), 403, path);
  assert.equal(await home("note.txt"), "Text of note.txt");
  assert.match(
    await agent.refused("upload", { ref: refOf(page, "Folder"), files: ["Uploads"] }),
    /follows no link/,
  );
  assert.match(
    await agent.use("upload", { ref: refOf(page, "Attach"), files: ["~/Uploads/cv/me.txt"] }),
    /Gave the page/,
  );
});
