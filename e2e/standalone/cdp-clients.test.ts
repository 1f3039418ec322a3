// Unmodified Playwright and Puppeteer share the browser with each other, and with a cursor that uses the tools.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { Browsing } from "../lib/browsing.ts";
import { BareClient, cdpUrl, playwright, puppeteer, scripter } from "../lib/cdp.ts";
import { example } from "../lib/manual.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start();
const { pod, site } = browsing;
after(() => browsing.stop());

const tabsOf = async (id: string) =>
  (await pod.admin.must("GET", "W/tabs")).items.filter((tab: any) => tab.owner === id);

test("the manual's script has a login that outlived the last tab", async () => {
  await using script = await playwright(await scripter(pod, "brief"));
  const page = await script.context.newPage();
  await page.goto("http://shop.test/cookie?set=who=ann");
  await page.close();
  const env = { ...process.env, AGORA_CDP_URL: cdpUrl(await scripter(pod, "script")) };
  const args = ["--input-type=module", "--eval", example("cdp.md", "Connect", "js")];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env });
  assert.equal(stdout, "Cookies: who=ann\n");
});

test("each client has the shared login and its own tabs, while all work at once", async () => {
  const [ann, bob, cat] = await Promise.all(
    ["ann", "bob", "cat"].map((name) => scripter(pod, name)),
  );
  await cat!.tool("browser_open", { url: "http://shop.test/cookie?set=who=cat" });
  const url = site.page(
    `<input><button onclick="log.push(document.querySelector('input').value)">Add</button>`,
    "shop.test",
  );
  await using first = await playwright(ann!);
  await using second = await puppeteer(bob!);
  const [one, two] = await Promise.all([first.context.newPage(), second.newPage()]);
  await Promise.all([one.goto(url), two.goto(url)]);
  for (const letter of "abc") {
    await Promise.all([
      one
        .locator("input")
        .press(`End+${letter}`)
        .then(() => one.click("button")),
      two.type("input", letter.toUpperCase()).then(() => two.click("button")),
      cat!.tool("browser_navigate", { url: "http://shop.test/whoami" }),
    ]);
  }
  assert.deepEqual(await one.evaluate("[log, document.cookie]"), [["a", "ab", "abc"], "who=cat"]);
  assert.deepEqual(await two.evaluate("[log, document.cookie]"), [["A", "AB", "ABC"], "who=cat"]);
  assert.deepEqual([first.context.pages(), await second.pages()], [[one], [two]]);

  // The script's tab is its cursor's for the tools too, and the other way round.
  assert.match(await ann!.tool("browser_snapshot"), /button "Add"/);
  const opened = first.context.waitForEvent("page");
  await ann!.tool("browser_open", { url: "http://shop.test/whoami" });
  await (await opened).getByText("who=cat").waitFor();

  // Puppeteer's close() asks the whole browser to quit.
  await second.close();
  assert.match(await cat!.tool("browser_snapshot"), /who=cat/);
  await Promise.all(first.context.pages().map((page) => page.close()));
  await soon("the tabs to go", async () => (await tabsOf(ann!.id)).length === 0);
});

test("Playwright has popups, frames, workers and routes from their first request", async () => {
  const ann = await scripter(pod, "ann");
  // It finds the WebSocket by itself, as it does with Chromium's own port.
  await using browser = await chromium.connectOverCDP(`${pod.url}/v1/workspaces/default/cdp`, {
    headers: { authorization: `Bearer ${ann.token}` },
  });
  const context = browser.contexts()[0]!;
  await context.addInitScript("window.early = true");
  await context.route("**/mocked*", (route) =>
    route.fulfill({
      contentType: "text/html",
      body: "<script>document.write(window.early)</script>",
    }),
  );
  const page = await context.newPage();
  const worker = page.waitForEvent("worker");
  await page.goto(
    site.page(`<a href="/mocked1" target=_blank>Link</a><button onclick="window.open('/mocked2')">Open</button>
      <a href="/whoami">Plain</a>
      <iframe src="${site.page(`<button onclick="this.innerText='Pressed'">Press</button>`, "other.test")}"></iframe>
      <script>new Worker(URL.createObjectURL(new Blob(["self.answer = 42"])))</script>`),
  );
  await soon(
    "the worker's answer",
    async () => (await (await worker).evaluate("self.answer")) === 42,
  );
  await page.frameLocator("iframe").getByText("Press").click();
  await page.frameLocator("iframe").getByText("Pressed").waitFor();
  for (const opener of ["Link", "Open"]) {
    const [popup] = await Promise.all([page.waitForEvent("popup"), page.getByText(opener).click()]);
    await popup.getByText("true", { exact: true }).waitFor();
    await popup.close();
  }
  const [behind] = await Promise.all([
    context.waitForEvent("page"),
    page.getByText("Plain").click({ modifiers: ["Control"] }),
  ]);
  await behind.getByText("Cookies").waitFor();

  const serviceWorker = context.waitForEvent("serviceworker");
  await page.goto(
    site.page(
      `<script>navigator.serviceWorker.register("/offline-worker.js")</script>`,
      "app.localhost",
    ),
  );
  assert.match(await (await serviceWorker).evaluate("location.href"), /offline-worker/);
  await Promise.all([page.close(), behind.close()]);
});

test("a site's service worker runs for two cursors, and neither one's client is given it", async () => {
  const [ann, bob] = [await scripter(pod, "ann"), await scripter(pod, "bob")];
  const url = site.page("Plain", "both.localhost");
  await bob.tool("browser_open", { url });
  await using script = await playwright(ann);
  const page = await script.context.newPage();
  await page.goto(url);
  await page.evaluate(
    "navigator.serviceWorker.register('/offline-worker.js').then(() => navigator.serviceWorker.ready).then(() => {})",
  );
  assert.match(await bob.tool("browser_navigate", { url }), /From the worker/);
  assert.deepEqual(script.context.serviceWorkers(), []);
  await page.close();
});

test("Playwright goes offline and online again as a frame's session ends", async () => {
  await using script = await playwright(await scripter(pod, "ann"));
  const context = await script.browser.newContext();
  const page = await context.newPage();
  const url = site.page(`<iframe src="http://other.test/whoami"></iframe>`);
  await page.goto(url);
  await context.setOffline(true);
  await assert.rejects(page.goto(url), /DISCONNECTED/);
  await context.setOffline(false);
  await (await context.newPage()).goto(url);
});

test("a client's routes, scripts and permissions end with its connection", async () => {
  const ann = await scripter(pod, "ann");
  const url = site.page("Real", "left.localhost");
  const state =
    "navigator.permissions.query({ name: 'geolocation' }).then(({ state }) => [state, window.early ?? false])";
  const first = await playwright(ann);
  await first.context.grantPermissions(["geolocation"], { origin: "http://left.localhost" });
  await first.context.addInitScript("window.early = true");
  const page = await first.context.newPage();
  await page.goto(url);
  assert.deepEqual(await page.evaluate(state), ["granted", true]);
  await page.route("**/*", () => {});
  await first.browser.close();
  await using second = await playwright(ann);
  const again = second.context.pages()[0]!;
  await again.reload();
  assert.deepEqual(await again.evaluate(state), ["prompt", false]);
  await again.close();
});

test("a new context has no logins, its own size and pictures, and ends with its client", async () => {
  const ann = await scripter(pod, "ann");
  const script = await playwright(ann);
  const context = await script.browser.newContext({
    viewport: { width: 400, height: 300 },
    locale: "fr-FR",
  });
  await context.tracing.start({ screenshots: true, snapshots: true });
  await (await context.newPage()).close();
  const page = await context.newPage();
  await page.goto("http://shop.test/whoami");
  assert.deepEqual(await page.evaluate("[document.body.innerText, navigator.language]"), [
    "Cookies: none",
    "fr-FR",
  ]);
  await context.addCookies([{ name: "own", value: "1", url: "http://shop.test" }]);
  assert.deepEqual(
    (await context.cookies()).map(({ name }) => name),
    ["own"],
  );
  await context.clearCookies();
  const picture = await page.screenshot();
  assert.deepEqual([picture.readUInt32BE(16), picture.readUInt32BE(20)], [400, 300]);
  const trace = join(pod.stateDir, "trace.zip");
  await context.tracing.stop({ path: trace });
  assert.match(await readFile(trace, "latin1"), /trace\.network/);
  assert.deepEqual(
    (await tabsOf(ann.id)).map((tab: any) => tab.isolated),
    [true],
  );
  await script.browser.close();
  await soon("its tab to go", async () => (await tabsOf(ann.id)).length === 0);
});

test("Puppeteer has popups, frames, workers, contexts, interception, pictures and traces", async () => {
  await (await scripter(pod, "other")).tool("browser_open", { url: "http://private.test/whoami" });
  await using browser = await puppeteer(await scripter(pod, "bob"));
  const context = await browser.createBrowserContext();
  const page = await context.newPage();
  await page.setRequestInterception(true);
  page.on("request", (request) =>
    request.url().endsWith("/mocked") ? request.respond({ body: "Mocked" }) : request.continue(),
  );
  await page.tracing.start({ categories: ["devtools.timeline", "navigation", "netlog", "*"] });
  await page.goto(
    site.page(`<button onclick="window.open('/whoami')">Open</button><iframe src="http://other.test/whoami"></iframe>
      <script>new Worker(URL.createObjectURL(new Blob(["self.answer = 42"])))</script>`),
  );
  await pod.admin.tool("browser_open", { url: "http://private.test/whoami" });
  const trace = Buffer.from((await page.tracing.stop())!).toString();
  const requests = JSON.parse(trace).traceEvents.filter(
    ({ name }: any) => name === "ResourceSendRequest",
  );
  assert.ok(requests.some(({ args }: any) => args.data.url === page.url()));
  assert.ok(!trace.includes("private.test"));
  assert.equal(await page.evaluate("fetch('/mocked').then((reply) => reply.text())"), "Mocked");
  assert.match(await page.frames()[1]!.content(), /Cookies: none/);
  await soon(
    "the worker's answer",
    async () => (await page.workers()[0]!.evaluate("self.answer")) === 42,
  );
  await page.click("button");
  const popup = await context.waitForTarget((target) => target.opener() === page.target());
  await (await popup.page())!.waitForSelector("::-p-text(Cookies)");
  assert.equal(Buffer.from(await page.screenshot()).readUInt32BE(16), 800);
  await context.close();
  assert.deepEqual(await browser.pages(), []);
});

test("a download lands in Downloads whatever the client asked, and files go both ways", async () => {
  const ann = await scripter(pod, "ann", []);
  await using script = await playwright(ann);
  const browserSession = await script.browser.newBrowserCDPSession();
  for (const context of [script.context, await script.browser.newContext()]) {
    const page = await context.newPage();
    await page.goto(site.page(`<a href="/attachment">Get</a><input type=file>`));
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("a")]);
    const guid = basename(await download.path());
    const { path } = await browserSession.send("Agora.getDownload" as any, { guid });
    assert.match(path, /^Downloads\/invoice/);
    assert.equal(await (await ann.fetch(`W/files/${path}`)).text(), "Paid");

    const local = join(pod.stateDir, "local.txt");
    await writeFile(local, "x".repeat(3_000_000));
    await page.setInputFiles("input", local);
    assert.equal(await page.evaluate("document.querySelector('input').files[0].size"), 3_000_000);
    await page.close();
  }
});

test("no hung tab keeps a client from connecting, and its own appears once it answers", async () => {
  const [ann, bob] = [await scripter(pod, "ann"), await scripter(pod, "bob")];
  using hanger = await BareClient.open(bob);
  void (await hanger.page("http://hung.test/whoami")).evaluate("for (;;);").catch(() => {});
  await ann.tool("browser_open", { url: site.page("<script>confirm('Sure?')</script>Answered") });
  await using script = await playwright(ann);
  assert.deepEqual(script.context.pages(), []);
  const appeared = script.context.waitForEvent("page");
  await ann.tool("browser_dialog", { accept: true });
  await (await appeared).getByText("Answered").waitFor();
});
