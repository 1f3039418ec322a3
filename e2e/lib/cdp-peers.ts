// Other people's CDP clients, unmodified. Those for Python are installed into the cache on first use.
//
// Each peer opens the example's shop in the signed-in context, and stays connected. On the way, all but Playwright MCP
// fill in the form somewhere that is not signed in.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { killTree, temporaryFolder } from "./applications/application.ts";
import { cached, Mcp, run } from "./peers.ts";

const PYTHON_PEERS = ["browser-use==0.13.14", "playwright==1.66.1"];
/** With these, browser-use calls no server of its own. */
const OFFLINE = {
  ANONYMIZED_TELEMETRY: "false",
  BROWSER_USE_CLOUD_SYNC: "false",
  BROWSER_USE_VERSION_CHECK: "false",
  BROWSER_USE_DISABLE_EXTENSIONS: "true",
};

export interface Job {
  /** The WebSocket's address, with the token. */
  address: string;
  url: string;
  /** The same shop under a name that has no cookie. */
  signedOutUrl: string;
}

export interface Visit {
  /** What it has read at the job's `url`. */
  text: string;
  /** The address of every tab that the browser shows it. This can be asked once. */
  tabs: () => Promise<string[]>;
}

/** A peer disconnects when `cleanup` is disposed of. */
type Peer = (job: Job, cleanup: AsyncDisposableStack) => Promise<Visit>;

export const installPythonPeers = () =>
  cached(PYTHON_PEERS.join(), (folder) =>
    run("python3", ["-m", "pip", "install", "--target", folder, ...PYTHON_PEERS]),
  );

const asHttp = (address: string) => address.replace(/^ws/, "http");
const pageUrls = ({ targetInfos }: { targetInfos: { type: string; url: string }[] }) =>
  targetInfos.filter(({ type }) => type === "page").map(({ url }) => url);

const playwright: Peer = async ({ address, url }, cleanup) => {
  const browser = cleanup.use(await chromium.connectOverCDP(asHttp(address)));
  await using form = await browser.newPage();
  await form.goto(url);
  await form.getByLabel("User").fill("nobody");
  await form.getByRole("button").click();
  await form.getByText("Wrong user or password").waitFor();

  const page = await browser.contexts()[0]!.newPage();
  await page.goto(url);
  assert.equal((await page.screenshot()).toString("latin1", 1, 4), "PNG");
  const session = await browser.newBrowserCDPSession();
  return {
    text: await page.innerText("h1"),
    tabs: async () => pageUrls(await session.send("Target.getTargets")),
  };
};

const puppeteerPeer: Peer = async ({ address, url }, cleanup) => {
  const browser = await puppeteer.connect({ browserWSEndpoint: address });
  cleanup.defer(() => browser.close());
  const fresh = await browser.createBrowserContext();
  const form = await fresh.newPage();
  await form.goto(url);
  await form.type("[name=user]", "nobody");
  await form.click("button");
  await form.waitForSelector("::-p-text(Wrong user or password)");
  await fresh.close();

  const page = await browser.newPage();
  await page.goto(url);
  assert.equal(Buffer.from(await page.screenshot()).toString("latin1", 1, 4), "PNG");
  return {
    text: await page.$eval("h1", (heading) => heading.textContent),
    tabs: async () => (await browser.pages()).map((tab) => tab.url()),
  };
};

const playwrightMcp: Peer = async ({ address, url }, cleanup) => {
  const mcp = cleanup.use(await Mcp.playwrightOver(address));
  await mcp.call("browser_navigate", { url });
  return {
    text: await mcp.call("browser_snapshot"),
    tabs: async () => {
      const list = await mcp.call("browser_tabs", { action: "list" });
      return [...list.matchAll(/^- \d+:.*\]\((.*)\)/gm)].map((match) => match[1]!);
    },
  };
};

/** The script prints its text as a line of JSON, waits for a line of input, and then prints its tabs. */
async function python(script: string, args: string[], cleanup: AsyncDisposableStack) {
  const home = await temporaryFolder(cleanup, "cdp-peer");
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...OFFLINE };
  const child = spawn("python3", [join(import.meta.dirname, "cdp-peers", script), ...args], {
    cwd: home,
    env: { ...env, PYTHONPATH: await installPythonPeers() },
  });
  const exited = once(child, "exit");
  cleanup.defer(async () => {
    if (child.exitCode === null) killTree(child.pid!);
    await exited;
  });
  const complaints = text(child.stderr);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const answer = async () => {
    const line = await lines.next();
    return line.done ? assert.fail(`${script}: ${await complaints}`) : JSON.parse(line.value);
  };
  const tabs = async () => {
    child.stdin.end("\n");
    const urls = await answer();
    assert.equal((await exited)[0], 0, await complaints);
    return urls;
  };
  return { text: await answer(), tabs };
}

export const CDP_PEERS: Record<string, Peer> = {
  playwright,
  puppeteer: puppeteerPeer,
  "playwright-mcp": playwrightMcp,
  "playwright-python": ({ address, url }, cleanup) =>
    python("playwright_job.py", [address, url], cleanup),
  "browser-use": ({ address, url, signedOutUrl }, cleanup) =>
    python("browser_use_job.py", [asHttp(address), url, signedOutUrl], cleanup),
};
