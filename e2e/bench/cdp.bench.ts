// What the CDP endpoint costs Playwright. The baseline is a Chromium with the switches of a workspace's, on a display of
// the same size, on its own debugging port. It has no proxy and no window manager, so those count against Agora.
import "../lib/on-node.ts";
import assert from "node:assert/strict";
import { chromium, type Page } from "playwright-core";
import {
  interleave,
  processTree,
  procFile,
  pssMib,
  report,
  type Row,
  timed,
} from "../lib/bench.ts";
import { cdpCursor } from "../lib/cdp-cluster.ts";
import { serviceOrigin } from "../lib/call-timer.ts";
import { GATEWAY_URL, Namespace } from "../lib/cluster.ts";
import { soon } from "../lib/poll.ts";
import { privateService } from "../lib/private-service.ts";
import { Standalone } from "../lib/standalone.ts";
import { openDebuggedChromium } from "../lib/stock-chromium.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 9);
const ACTIONS = 200;
const OTHER_TABS = 30;
const CLIENTS = 10;
const FORM = `<label>Name <input></label> <label><input type=checkbox> Gift</label>
  <select aria-label=Size><option>S<option>L</select>
  <button onclick="this.nextElementSibling.append('.')">Add</button><output></output>`;

const formAt = (host: string) => `http://${host}/?html=${encodeURIComponent(FORM)}`;

/** Each round is ten actions. */
async function act(page: Page, url: string, actions: number): Promise<void> {
  for (let round = 0; round < actions / 10; round++) {
    await page.goto(`${url}&round=${round}`);
    await page.getByLabel("Name").fill("Ada");
    await page.getByLabel("Name").press("End");
    await page.keyboard.type(" L.");
    await page.getByLabel("Gift").check();
    await page.getByLabel("Size").selectOption("L");
    await page.getByRole("button").click();
    assert.equal(await page.locator("output").innerText(), ".");
    assert.equal(await page.evaluate(() => document.querySelector("input")!.value), "Ada L.");
    await page.screenshot();
  }
}

async function openPage(address: string, cleanup: AsyncDisposableStack): Promise<Page> {
  const browser = cleanup.use(await chromium.connectOverCDP(address));
  const page = cleanup.use(await browser.contexts()[0]!.newPage());
  // A window's size would differ between the browsers, and so would the cost of a screenshot.
  await page.setViewportSize({ width: 1024, height: 600 });
  return page;
}

async function script(address: string, url: string): Promise<number> {
  await using cleanup = new AsyncDisposableStack();
  const page = await openPage(address, cleanup);
  await act(page, url, 10);
  return await timed(() => act(page, url, ACTIONS));
}

async function connect(address: string): Promise<number> {
  const start = performance.now();
  await using _ = await chromium.connectOverCDP(address);
  return performance.now() - start;
}

async function newAddress(pod: Standalone): Promise<string> {
  const { token } = await pod.cursor({ permissions: ["cdp"] });
  return `${pod.url.replace("http", "ws")}/v1/workspaces/default/cdp?token=${token}`;
}

/** Chromium's children rewrite their command lines, so these are split at spaces too. */
const argumentsOf = (pid: number) => procFile(pid, "cmdline").split(/[\0 ]/).filter(Boolean);

function browserProcess(root: number): number {
  const isBrowser = (args: string[]) =>
    args.some((arg) => arg.startsWith("--remote-debugging-")) &&
    !args.some((arg) => arg.startsWith("--type="));
  return processTree(root).findLast((pid) => isBrowser(argumentsOf(pid)))!;
}

/** The baseline for `pod`, whose browser must have started. */
function chromiumLike(pod: Standalone) {
  const pid = browserProcess(pod.pid);
  const isOwn = /^--(remote-debugging|user-data-dir|proxy-)/;
  const switches = argumentsOf(pid).filter((arg) => arg.startsWith("--") && !isOwn.test(arg));
  return openDebuggedChromium(switches);
}

/** The MiB that each process gains while the clients are connected, each with a tab that it has used. */
async function growth(pids: number[], addresses: string[], url: string): Promise<number[]> {
  const before = pids.map((pid) => pssMib([pid]));
  await using cleanup = new AsyncDisposableStack();
  for (const address of addresses) await act(await openPage(address, cleanup), url, 10);
  return pids.map((pid, index) => pssMib([pid]) - before[index]!);
}

async function scriptRows(ns: Namespace, url: string): Promise<Row[]> {
  await ns.workspace("desk", { modules: [], network: { allow: ["site"] } });
  const ingress = await cdpCursor(ns, "script", "desk");
  const service = ingress.replace(
    new URL(GATEWAY_URL).host,
    new URL(await serviceOrigin("agora")).host,
  );
  await using pod = await Standalone.start();
  const direct = await newAddress(pod);
  await Promise.all([connect(direct), connect(service)]);
  await using own = await chromiumLike(pod);

  const times = await interleave(ROUNDS, {
    own: () => script(own.address, url),
    direct: () => script(direct, url),
    service: () => script(service, formAt("site")),
    ingress: () => script(ingress, formAt("site")),
  });
  await ns.kubectl("delete", "workspace", "desk");
  const row = { unit: "ms", baseline: times.own, against: "Chromium's own port" };
  const name = (way: string) => `${ACTIONS} actions through ${way}`;
  return [
    { ...row, name: name("the pod-agent"), ours: times.direct, atMost: 1.1 },
    { ...row, name: name("the gateway"), ours: times.service, atMost: 1.3 },
    { ...row, name: name("Traefik and the gateway"), ours: times.ingress },
  ];
}

/** Both browsers run throughout, so the hung tab takes its core from both alike. */
async function connectRow(url: string): Promise<Row> {
  await using empty = await Standalone.start();
  await using crowded = await Standalone.start();
  const other = await crowded.cursor({ permissions: ["browser"] });
  for (let tab = 0; tab <= OTHER_TABS; tab++) await other.tool("browser_open", { url });
  const hang =
    "void setTimeout(() => { document.title = 'hung'; setTimeout(() => { for (;;); }, 500) }, 500)";
  await other.tool("browser_eval", { expression: hang });
  await soon("the tab to hang", async () =>
    (await crowded.admin.must("GET", "W/tabs")).items.some((tab: any) => tab.title === "hung"),
  );

  const addresses = { ours: await newAddress(crowded), baseline: await newAddress(empty) };
  const contenders = {
    ours: () => connect(addresses.ours),
    baseline: () => connect(addresses.baseline),
  };
  await interleave(20, contenders);
  return {
    name: `Connecting beside a hung tab and ${OTHER_TABS} others`,
    unit: "ms",
    ...(await interleave(ROUNDS * 10, contenders)),
    against: "an empty browser",
    atMost: 1.2,
  };
}

async function memoryRows(url: string): Promise<Row[]> {
  await using pod = await Standalone.start();
  const addresses = await Promise.all(Array.from({ length: CLIENTS }, () => newAddress(pod)));
  await connect(addresses[0]!);
  const [agent, browser] = await growth([pod.pid, browserProcess(pod.pid)], addresses, url);
  await using own = await chromiumLike(pod);
  const sameAddress = addresses.map(() => own.address);
  const [ownBrowser] = await growth([browserProcess(own.pid)], sameAddress, url);
  const MB = 2 ** 20 / 1e6;
  return [
    {
      name: `${CLIENTS} clients with a tab each, in the pod-agent`,
      unit: "MB",
      // A process that has shrunk meets the target too.
      ours: Math.max(agent!, 0) * MB,
      baseline: 10,
      against: "the allowance",
      atMost: 1,
    },
    {
      name: "The same, in Chromium's browser process",
      unit: "MB",
      ours: browser! * MB,
      baseline: ownBrowser! * MB,
      against: "on its own port",
    },
  ];
}

await using ns = await Namespace.create("bench-cdp");
const [site, siteAddress] = await privateService(ns, "site");
using _ = site;
const url = formAt(siteAddress);
report("CDP clients", [
  ...(await scriptRows(ns, url)),
  await connectRow(url),
  ...(await memoryRows(url)),
]);
