// Real CDP clients, through the Ingress, in one signed-in workspace.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { parse } from "yaml";
import { cdpCursor, quietConnection } from "../../lib/cdp-cluster.ts";
import { CDP_PEERS, installPythonPeers } from "../../lib/cdp-peers.ts";
import { eventually, type Namespace } from "../../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../../lib/desk.ts";
import { installPeers } from "../../lib/peers.ts";

let ns: Namespace;
let desk: Desk;

before(async () => {
  await Promise.all([installPeers(), installPythonPeers()]);
  ns = await namespaceWithShop("cdp");
  desk = await Desk.signedIn(ns, "desk", { network: { allow: ["shop", `shop.${ns.name}`] } });
});
after(() => ns.delete());

test("five clients and a cursor with tools share the login at once, and each sees only its own tab", async () => {
  await using cleanup = new AsyncDisposableStack();
  const visits = await Promise.all(
    Object.entries(CDP_PEERS).map(async ([name, peer]) => {
      const url = `${SHOP}?by=${name}`;
      const address = await cdpCursor(ns, name, "desk");
      const visit = await peer({ address, url, signedOutUrl: `http://shop.${ns.name}/` }, cleanup);
      await desk.assertIntact();
      return { name, url, ...visit };
    }),
  );

  const tabs: { url: string; owner: string }[] = (await desk.api("GET", "/tabs")).body.items;
  for (const visit of visits) {
    assert.match(visit.text, /Signed in as demo/, visit.name);
    assert.deepEqual(await visit.tabs(), [visit.url], visit.name);
    assert.equal(tabs.find(({ url }) => url === visit.url)?.owner, ns.id(visit.name));
  }
  await cleanup.disposeAsync();
  await desk.assertIntact();
});

test("the network rules hold in the signed-in context and in a new one", async () => {
  await ns.kubectl(
    "expose",
    "deployment/shop",
    "--name=intranet",
    "--port=80",
    "--target-port=8080",
  );
  const address = (await ns.find("service/intranet")).spec.clusterIP;
  await using browser = await chromium.connectOverCDP(await cdpCursor(ns, "roamer", "desk"));

  for (const context of [browser.contexts()[0]!, await browser.newContext()]) {
    for (const url of ["http://intranet/", `http://${address}/`]) {
      await using page = await context.newPage();
      assert.equal((await page.goto(SHOP))?.status(), 200);
      // The page takes this for its own origin, so only the rules can stop it.
      await page.route("**/detour", (route) => route.continue({ url }));
      assert.equal(
        await page.evaluate(() =>
          fetch("/detour").then(
            ({ ok }) => ok,
            () => false,
          ),
        ),
        false,
      );
      assert.ok(!(await page.goto(url).catch(() => null))?.ok(), url);
    }
  }
  await assert.rejects(browser.newContext({ proxy: { server: `http://${address}` } }), /proxy/);
  assert.match(JSON.stringify((await desk.api("GET", "/network/status")).body), /intranet/);

  await desk.change({ network: { allow: ["shop", "intranet"] } });
  await using page = await browser.newPage();
  await eventually("the new rule", async () => (await page.goto("http://intranet/"))?.ok());
});

/** Runs in a pod, which has only the Cursor's Secret. */
async function connectFromPod(): Promise<void> {
  const address = process.env.AGORA_CDP_URL!;
  const described = await fetch(address.replace("ws", "http").replace("?", "/json/version?"));
  const { webSocketDebuggerUrl } = (await described.json()) as Record<string, string>;
  if (webSocketDebuggerUrl !== address) throw new Error("json/version gives another address");
  const socket = new WebSocket(address);
  socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: "Storage.getCookies" }));
  socket.onmessage = ({ data }) => {
    console.log(JSON.parse(data).result.cookies.map((it: any) => `${it.name} of ${it.domain}`));
    socket.close();
  };
}

test("a pod in the cluster connects with nothing but its Cursor's Secret", async () => {
  await cdpCursor(ns, "shopper", "desk");
  const pod = parse(readFileSync("e2e/example/agent.yaml", "utf8"));
  pod.metadata.name = "script";
  pod.spec.containers[0].command = ["node", "--eval", `(${connectFromPod.toString()})()`];
  await ns.apply(pod);
  await ns.until("pod/script", "end", ({ phase }) => ["Succeeded", "Failed"].includes(phase));
  assert.match(await ns.kubectl("logs", "script"), /session of shop/);
});

test("quiet connections let the workspace suspend and are told so, and the next wakes it and finds its tab", async () => {
  const delays = { idleAfter: "5s", suspendAfter: "1s" };
  await ns.workspace("nap", { modules: [], network: { allow: ["shop"] }, ...delays });
  const address = await cdpCursor(ns, "sleeper", "nap");
  const url = `${SHOP}?by=sleeper`;
  const first = await chromium.connectOverCDP(address);
  await (await first.contexts()[0]!.newPage()).goto(url);
  using quiet = await quietConnection(address);

  await ns.phase("workspace/nap", "Suspended");
  assert.match((await quiet.closed).reason, /suspend/);
  assert.equal(first.isConnected(), false);

  await using second = await chromium.connectOverCDP(address);
  const pages = second.contexts()[0]!.pages();
  assert.equal(pages.length, 1);
  await pages[0]!.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(pages[0]!.url(), url);
});
