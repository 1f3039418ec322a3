// The TypeScript client's slow promises: a tarball from a fresh checkout, and uploads beyond Playwright's limit.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chromium, type Locator, type Page } from "playwright-core";
import { AttachmentSite, digest, INVOICE } from "../lib/attachment-site.ts";
import { soon } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";
import { Project, REPO } from "../lib/typescript-client.ts";

const cleanUp = new AsyncDisposableStack();
let project: Project;
let pod: Standalone;
let site: AttachmentSite;
let cursor: any;
let page: Page;

before(async () => {
  const checkout = await mkdtemp(join(tmpdir(), "agora-checkout-"));
  cleanUp.defer(() => rm(checkout, { recursive: true }));
  const copy = 'git ls-files -z -co --exclude-standard | xargs -0 cp --parents -t "$0"';
  execFileSync("sh", ["-c", copy, checkout], { cwd: REPO });
  project = cleanUp.use(await Project.create(checkout));
  pod = cleanUp.use(await Standalone.start());
  site = cleanUp.use(await AttachmentSite.start());

  const { Agora } = await project.load();
  const agora = new Agora({ url: pod.url, token: pod.token });
  cursor = await agora.createCursor({ workspace: "default", permissions: ["cdp"] });
  page = await cleanUp
    .use(await cursor.connect(chromium))
    .contexts()[0]
    .newPage();
  await page.goto(`${site.url}/inputs`);
});
after(() => cleanUp.disposeAsync());

async function localFile(name: string, size: number): Promise<[string, [string, string]]> {
  const bytes = randomBytes(size);
  await writeFile(join(project.folder, name), bytes);
  return [join(project.folder, name), [name, digest(bytes)]];
}

async function arrivals(input: Locator, paths: string[]): Promise<[string, string][]> {
  await cursor.setInputFiles(input, paths);
  await soon(`the files of ${input}`, () => site.received.length >= paths.length);
  return site.received.splice(0);
}

test("a fresh checkout's tarball has types that need no other package", async () => {
  const files = await readdir(join(project.folder, "node_modules/agora-client"));
  assert.deepEqual(files.sort(), ["LICENSE", "README.md", "dist", "package.json"]);
  await project.checkTypes(['import { Agora } from "agora-client"; await new Agora().me();']);
});

test("a file of 60 MB reaches an input wherever that is, and is stored once", async () => {
  const [path, expected] = await localFile("film #1 (50%).bin", 60 << 20);
  const far = page.frameLocator("#far");
  for (const input of [
    page.locator("#hidden"),
    page.locator("#shadow"),
    page.frameLocator("#near").locator("label"),
    far.locator("input"),
    far.frameLocator("iframe").locator("input"),
  ]) {
    assert.deepEqual(await arrivals(input, [path]), [expected]);
  }
  assert.equal((await readdir(join(pod.home, "Uploads"))).length, 1);
});

test("several files go to an input that takes several, and a wrong input is named", async () => {
  const [[a, first], [b, second]] = [await localFile("a", 10), await localFile("b", 0)];
  await assert.rejects(cursor.setInputFiles(page.locator("#hidden"), [a, b]), /only one file/);
  await assert.rejects(cursor.setInputFiles(page.locator("#text"), a), /not a file input/);
  await assert.rejects(cursor.setInputFiles(page.locator("#many"), `${a}x`), { code: "ENOENT" });
  assert.deepEqual(await arrivals(page.locator("#many"), [a, b]), [first, second]);
});

test("a large upload that is refused gets Agora's reason", async () => {
  const [path] = await localFile("refused", 200 << 20);
  await assert.rejects(cursor.files.upload(path, "outside"), { code: "forbidden" });
});

test("a folder is listed whole, beyond one page", async () => {
  await cursor.files.write("Uploads/many/0", "");
  for (let name = 1; name < 2600; name++) await writeFile(`${pod.home}/Uploads/many/${name}`, "");
  assert.equal((await cursor.files.list("Uploads/many")).length, 2600);
});

test("a download is saved from an isolated context, and after its page has closed", async () => {
  const browser = page.context().browser()!;
  for (const context of [page.context(), await browser.newContext()]) {
    const shop = await context.newPage();
    await shop.goto(site.url);
    const started = shop.waitForEvent("download");
    await shop.getByRole("link").click();
    const download = await started;
    await download.failure();
    await shop.close();
    const saved = join(project.folder, crypto.randomUUID(), "invoice");
    assert.match(await cursor.saveDownload(download, saved), /^Downloads\/No #1 50%/);
    assert.equal(await readFile(saved, "utf8"), INVOICE);
  }
});
