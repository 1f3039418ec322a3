// The TypeScript client, installed from its tarball, through the Ingress.
import "../../lib/on-node.ts";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { digest } from "../../lib/attachment-site.ts";
import {
  ADMIN_TOKEN,
  eventually,
  GATEWAY_URL,
  kubectl,
  type Namespace,
} from "../../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../../lib/desk.ts";
import { serviceAccount } from "../../lib/gateway.ts";
import { Pool } from "../../lib/pool.ts";
import { examples, Project } from "../../lib/typescript-client.ts";

let ns: Namespace;
let project: Project;
let desk: Desk;
let sdk: any;

const admin = () => new sdk.Agora({ url: GATEWAY_URL, token: ADMIN_TOKEN });

before(async () => {
  [ns, project] = await Promise.all([namespaceWithShop("typescript"), Project.create()]);
  await project.add("playwright-core");
  sdk = await project.load();
  desk = await Desk.signedIn(ns, "research", { profile: "shop" });
});
after(() => Promise.all([ns.delete(), project[Symbol.asyncDispose]()]));

test("a Cursor's Secret is all that a program needs, and so is its CDP address", async () => {
  await ns.cursor("buyer", { workspace: "research", goal: "Buy pears", permissions: ["cdp"] });
  const { data } = await ns.find("secret/buyer-token");
  // The node has no names for Services, so the gateway's gives way to its address.
  const host = new URL(atob(data.AGORA_URL)).hostname;
  const [service, namespace] = host.split(".") as [string, string];
  const ip = await kubectl("get", "svc", service, "-n", namespace, "-o=jsonpath={.spec.clusterIP}");
  const env: Record<string, string> = {};
  for (const name in data) env[name] = atob(data[name]).replace(host, ip);

  const source = `${examples("In a pod")}
    import { chromium } from "playwright-core";
    await using browser = await cursor.connect(chromium);
    const page = await browser.contexts()[0].newPage();
    await page.goto("${SHOP}");
    console.log(await page.textContent("h1"), (await new Agora().workspace().info()).name);`;
  const expected = `${ns.id("buyer")} Buy pears\nSigned in as demo research`;
  assert.equal(await project.run(source, env), expected);
  assert.equal(await project.run(source, { AGORA_CDP_URL: env.AGORA_CDP_URL! }), expected);
});

test("following events leaves a workspace suspended, and connecting wakes it", async () => {
  const workspace = admin().workspace(ns.id("research"));
  const cursor = await admin().createCursor({ workspace: workspace.id, permissions: ["cdp"] });
  const events = cursor.events({ types: ["workspace.started"] });
  const { value: first } = await events.next();
  const second = events.next();
  await workspace.suspend();
  await desk.phase("Suspended");

  await using browser = await cursor.connect(chromium);
  const page = await browser.contexts()[0].newPage();
  await page.goto(SHOP);
  assert.equal(await page.textContent("h1"), "Signed in as demo");
  assert.ok((await second).value.id > first.id);
});

test("a file of 60 MB goes into a page and comes back as a download, under any name", async () => {
  const workspace = admin().workspace(ns.id("research"));
  const cursor = await admin().createCursor({ workspace: workspace.id, permissions: ["cdp"] });
  const bytes = randomBytes(60 << 20);
  const [sent, saved] = ["film #1?; 50%.bin", "saved"].map((it) => join(project.folder, it));
  await writeFile(sent!, bytes);

  await using browser = await cursor.connect(chromium);
  const page = await browser.contexts()[0].newPage();
  await page.goto(SHOP);
  await page.setContent(`<a download="back.bin">Back</a>
    <input type="file" onchange="document.querySelector('a').href = window.URL.createObjectURL(this.files[0])">`);
  await cursor.setInputFiles(page.locator("input"), sent);
  const started = page.waitForEvent("download");
  await page.getByRole("link").click();
  assert.equal(await cursor.saveDownload(await started, saved), "Downloads/back.bin");
  assert.equal(digest(await readFile(saved!)), digest(bytes));

  await assert.rejects(cursor.files.upload(sent, "outside"), { code: "forbidden" });
  for (const name of ["%2e%2e", "%2F", "x\\y", "né 😀"]) {
    assert.equal((await cursor.files.write(`Uploads/${name}`, name)).id, `Uploads/${name}`);
  }
});

test("the manual's claimer gets a signed-in desktop from a pool", async () => {
  await desk.suspend();
  await using pool = await Pool.declare(ns, "browsers", { template: { profile: "shop" } });
  await pool.filled(1);
  const listed = await admin().pools({ namespace: ns.name });
  assert.deepEqual(
    listed.map((it: any) => it.name),
    ["browsers"],
  );

  const token = await serviceAccount(ns, "claimer", "claimer");
  const source = examples("Claim from a pool").replace("https://shop.example.com/", SHOP);
  await project.run(source, { AGORA_URL: GATEWAY_URL, AGORA_TOKEN: token });
  await eventually("the result", async () =>
    (await ns.kubectl("get", "cursors", "-o=jsonpath={..result}")).includes("Signed in as demo"),
  );
});

test("the manual's workspace is made, suspended, woken and deleted", async () => {
  const token = await serviceAccount(ns, "maker", "admin");
  const env = { AGORA_URL: GATEWAY_URL, AGORA_TOKEN: token };
  assert.equal(await project.run(examples("Workspaces"), env), "buy pears");
  await eventually("the workspace to go", async () => {
    const left = await admin().workspaces({ namespace: ns.name });
    return left.every((it: any) => it.name !== "scratch");
  });
});

test("a cursor that forks its workspace can use the copy", async () => {
  const agora = new sdk.Agora({ url: GATEWAY_URL, token: desk.token });
  const copy = await agora.workspace(ns.id("research")).fork("copy");
  assert.equal(await copy.files.readText("notes.txt"), "buy pears\n");
});
