// The CDP endpoint with a real application, with sizes and waits near its limits, and through crashes.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { procFile, processTree, pssMib } from "../lib/bench.ts";
import { Browsing } from "../lib/browsing.ts";
import { BareClient, frame, playwright, puppeteer, rawSocket, scripter } from "../lib/cdp.ts";
import { soon } from "../lib/poll.ts";
import { StandaloneProfile } from "../lib/standalone-profile.ts";
import { TestSite } from "../lib/test-site.ts";

test("Playwright signs in to Gitea, and Puppeteer and a second Playwright work there at once", async () => {
  await using gitea = await startGitea();
  await using pod = await loopbackWorkspace();
  const account = { name: "ann", password: "correct-horse-9" };
  await gitea.register(account);
  await gitea.api(account, "POST", "/user/repos", { name: "orchard", auto_init: true });
  {
    await using first = await playwright(await scripter(pod, "first"));
    const page = await first.context.newPage();
    await page.goto(`${gitea.url}user/login`);
    await page.getByLabel("Username or Email").fill(account.name);
    await page.getByLabel("Password").fill(account.password);
    await page.getByRole("button", { name: "Sign In", exact: true }).click();
    await page.waitForURL(gitea.url);
    await page.close();
  }
  await using second = await playwright(await scripter(pod, "second"));
  await using third = await puppeteer(await scripter(pod, "third"));
  const editing = async () => {
    const page = await second.context.newPage();
    await page.goto(`${gitea.url}ann/orchard/_new/main/`);
    await page.locator("#file-name").fill("pears.txt");
    await page.locator(".monaco-editor").click();
    await page.keyboard.type("Seven pears");
    await page.getByRole("button", { name: "Commit Changes" }).click();
    await page.waitForURL(/src\/branch/);
  };
  const reporting = async () => {
    const page = await third.newPage();
    await page.goto(`${gitea.url}ann/orchard/issues/new`);
    await page.type("#issue_title", "Pears are counted twice");
    await Promise.all([
      page.waitForNavigation(),
      page.locator("button::-p-text(Create Issue)").click(),
    ]);
  };
  await Promise.all([editing(), reporting()]);
  const get = (path: string) => gitea.api(account, "GET", `/repos/ann/orchard/${path}`);
  assert.equal(atob((await get("contents/pears.txt")).content), "Seven pears");
  assert.equal((await get("issues/1")).title, "Pears are counted twice");
});

test("a script's login reaches a profile's other member, and it sees nothing of how", async () => {
  const site = await TestSite.start();
  using _site = { [Symbol.dispose]: () => site.stop() };
  await using profile = await StandaloneProfile.make(site.browserArgs);
  await profile.startKeeper();
  const [one, two] = [await profile.member(), await profile.member()];
  await using giver = await playwright(await scripter(one.pod, "giver"));
  const page = await giver.context.newPage();
  await page.goto("http://shop.test/cookie?set=who=ann");
  await page.evaluate("localStorage.token = 'abc'");
  await page.close();
  await using taker = await playwright(await scripter(two.pod, "taker"));
  const routed: string[] = [];
  await taker.context.route(
    "**/*",
    (route) => (routed.push(route.request().url()), route.continue()),
  );
  const other = await taker.context.newPage();
  await other.goto("http://shop.test/whoami");
  await other.waitForFunction("localStorage.token === 'abc' && document.cookie === 'who=ann'");
  assert.deepEqual(
    (await taker.context.cookies()).map(({ name }) => name),
    ["who"],
  );
  assert.deepEqual([taker.context.pages().length, routed], [1, ["http://shop.test/whoami"]]);
});

test("large messages pass both ways, a larger reply is an error, and their memory is given back", async () => {
  await using browsing = await Browsing.start();
  const { pod, site } = browsing;
  await using script = await playwright(await scripter(pod, "ann"));
  const page = await script.context.newPage();
  await page.goto(site.page("<input type=file>"));
  const before = pssMib([pod.pid]);
  const buffer = randomBytes(49_000_000);
  await page.setInputFiles(
    "input",
    { name: "big", mimeType: "text/plain", buffer },
    { timeout: 120_000 },
  );
  assert.equal(await page.evaluate("document.querySelector('input').files[0].size"), buffer.length);
  assert.equal((await page.evaluate<string>("'x'.repeat(40 * 2 ** 20)")).length, 40 * 2 ** 20);
  const session = await script.context.newCDPSession(page);
  const tooLarge = session.send("Runtime.evaluate", { expression: "'x'.repeat(60 * 2 ** 20)" });
  await assert.rejects(tooLarge, /larger than 48 MiB/);
  assert.equal(await page.evaluate("1 + 1"), 2);
  await soon("the memory to be given back", () => pssMib([pod.pid]) < before + 20);
});

test("clients that never read are closed within the bound on memory, and hold up neither a neighbour nor a suspend", async () => {
  await using browsing = await Browsing.start();
  const { pod } = browsing;
  const ann = await scripter(pod, "ann");
  using good = await BareClient.open(ann);
  const page = await good.page("about:blank");
  const peak = () => Number(/VmHWM:\s+(\d+)/.exec(procFile(pod.pid, "status"))![1]) / 1024;
  const before = peak();
  const deaf = await Promise.all([1, 2, 3, 4].map(() => rawSocket(ann)));
  const flood = Buffer.concat(Array(100_000).fill(frame('{"id":1,"method":"Browser.getVersion"}')));
  await soon("their end", async () => {
    for (const socket of deaf) if (!socket.writableNeedDrain) socket.write(flood);
    assert.equal(await page.evaluate("1 + 1"), 2);
    return deaf.every((socket) => socket.destroyed);
  });
  assert.ok(peak() < before + 64, `${before} MiB grew to ${peak()}`);
  (await rawSocket(ann)).write(flood);
  await pod.admin.must("POST", "W/suspend");
  assert.equal((await good.closed).code, 1001);
});

test("commands keep a workspace awake, and a quiet connection does not, though its page has a route", async () => {
  await using browsing = await Browsing.start({ args: ["--idle-after=2s", "--suspend-after=2s"] });
  const { pod, site } = browsing;
  const ann = await scripter(pod, "ann");
  await using script = await playwright(ann);
  await script.context.route("**/*", (route) => route.continue());
  const page = await script.context.newPage();
  const url = site.page("<script>setInterval(() => fetch('/whoami'), 200)</script>");
  await page.goto(url);
  for (let count = 0; count < 12; count++)
    await page.evaluate("new Promise((go) => setTimeout(go, 500))");
  await page.evaluate("new Promise((go) => setTimeout(go, 7000))");
  await soon("the suspend", () => !script.browser.isConnected());
  await using again = await playwright(ann);
  assert.deepEqual(
    again.context.pages().map((tab) => tab.url()),
    [url],
  );
});

test("a crash of the browser closes its clients with the reason, and their tabs come back", async () => {
  await using browsing = await Browsing.start();
  const { pod } = browsing;
  const ann = await scripter(pod, "ann");
  using client = await BareClient.open(ann);
  await client.page("http://shop.test/whoami");
  const isBrowser = (pid: number) =>
    /chromium.*--remote-debugging-pipe/.test(procFile(pid, "cmdline")) &&
    !procFile(pid, "cmdline").includes("--type=");
  process.kill(processTree(pod.pid).find(isBrowser)!, "SIGKILL");
  assert.match((await client.closed).reason, /crashed/);
  await using script = await playwright(ann);
  assert.equal(await script.context.pages()[0]!.textContent("body"), "Cookies: none");
});

test("six scripts that open popups and contexts at once each meet only their own", async () => {
  await using browsing = await Browsing.start();
  const { pod, site } = browsing;
  const work = async (name: string) => {
    const cursor = await scripter(pod, name);
    const url = site.page(`<a href="/whoami?${name}" target=_blank>Open</a>`, `${name}.test`);
    for (let round = 0; round < 4; round++) {
      await using script = await playwright(cursor);
      const context = round % 2 ? await script.browser.newContext() : script.context;
      const page = await context.newPage();
      await page.goto(url);
      const [popup] = await Promise.all([context.waitForEvent("page"), page.click("a")]);
      await popup.waitForURL(/whoami/);
      const all = script.browser.contexts().flatMap((each) => each.pages());
      assert.deepEqual(
        all.map((tab) => tab.url()),
        [url, `http://${name}.test/whoami?${name}`],
      );
      await Promise.all([popup.close(), page.close()]);
    }
  };
  await Promise.all([..."abcdef"].map(work));
  await soon(
    "every tab to go",
    async () => (await pod.admin.must("GET", "W/tabs")).items.length === 0,
  );
});
