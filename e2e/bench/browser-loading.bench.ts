// How long real applications take to load in a workspace, beside a Chromium in a window with nothing attached.
// Agora's loads are `browser_navigate` calls, so they bear all its watching and reading. Both caches are warm.
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";
import { type Application, loopbackWorkspace } from "../lib/applications/application.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { startJupyterLab } from "../lib/applications/jupyterlab.ts";
import { interleave, report, type Row } from "../lib/bench.ts";
import { agentOf } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";
import { openStockChromium } from "../lib/stock-chromium.ts";
import { TimingProxy } from "../lib/timing-proxy.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 15);
/** Chromium stores a script's compiled code at its second load, and uses it from the third. */
const WARM_UPS = 3;
/** Lets one browser finish clearing a page away before the other is timed. */
const PAUSE_MS = 500;

// Between loads, both browsers rest on a page of another site. Nothing can drive the stock one, so its page asks
// this server where to go next.
let asking: ServerResponse | undefined;
const lobby = createServer((request, response) => {
  if (request.url === "/next") return void (asking = response);
  const script = `<script>fetch("/next").then((reply) => reply.text()).then((url) => location.assign(url))</script>`;
  response
    .writeHead(200, { "content-type": "text/html" })
    .end(request.url === "/stock" ? script : "Resting");
});
await once(lobby.listen(0, "127.0.0.1").unref(), "listening");
const lobbyUrl = `http://localhost:${(lobby.address() as AddressInfo).port}`;
const stockAtRest = () => soon("the stock Chromium to rest", () => asking);

await using pod = await loopbackWorkspace();
const agent = agentOf(await pod.cursor());
await agent.visit(`${lobbyUrl}/agora`);
await using _stock = await openStockChromium(`${lobbyUrl}/stock`);
await stockAtRest();

async function loadInAgora(proxy: TimingProxy): Promise<number> {
  await setTimeout(PAUSE_MS);
  const [ms] = await Promise.all([proxy.nextLoad(), agent.visit(proxy.url)]);
  await agent.visit(`${lobbyUrl}/agora`);
  return ms;
}

async function loadInStock(proxy: TimingProxy): Promise<number> {
  await setTimeout(PAUSE_MS);
  (await stockAtRest()).end(proxy.url);
  asking = undefined;
  const ms = await proxy.nextLoad(`${lobbyUrl}/stock`);
  await stockAtRest();
  return ms;
}

async function measure(
  name: string,
  start: () => Promise<Application>,
  shown: string,
): Promise<Row> {
  await using application = await start();
  using proxy = await TimingProxy.start(application.url, shown);
  const contenders = { ours: () => loadInAgora(proxy), baseline: () => loadInStock(proxy) };
  await interleave(WARM_UPS, contenders);
  const times = await interleave(ROUNDS, contenders);
  return {
    name: `Loading ${name}'s main page`,
    unit: "ms",
    ...times,
    against: "stock Chromium",
    atMost: 1.1,
  };
}

report("Loading applications", [
  await measure("Gitea", startGitea, ".page-footer"),
  await measure("JupyterLab", startJupyterLab, ".jp-LauncherCard"),
]);
