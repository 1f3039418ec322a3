// What the gateway and the controller add to the CDP endpoint: its address, who keeps a connection, and how one ends.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { chromium } from "playwright-core";
import { cdpAddress, cdpCursor, quietConnection } from "../../lib/cdp-cluster.ts";
import {
  api,
  eventually,
  GATEWAY_TLS_URL,
  GATEWAY_URL,
  Namespace,
  run,
} from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { gatewayLog, serviceAccount } from "../../lib/gateway.ts";

let ns: Namespace;
let desk: Desk;
let path: string;

before(async () => {
  ns = await Namespace.create("cdp-gateway");
  desk = await Desk.declare(ns, "desk");
  path = `/v1/workspaces/${ns.id("desk")}/cdp`;
});
after(() => ns.delete());

const asWebSocket = (url: string) => url.replace("http", "ws");

test("json/version gives the caller's own way in, with a token only if the query had one", async () => {
  const token = await serviceAccount(ns, "describer", "operator");
  const addressFrom = async (...args: string[]) =>
    JSON.parse(await run("curl", ["--silent", "--insecure", ...args])).webSocketDebuggerUrl;
  for (const origin of [GATEWAY_URL, GATEWAY_TLS_URL]) {
    for (const slash of ["", "/"]) {
      const url = `${origin}/v1/workspaces/desk/cdp/json/version${slash}`;
      const expected = asWebSocket(origin) + path;
      assert.equal(await addressFrom(`${url}?token=${token}`), `${expected}?token=${token}`);
      assert.equal(await addressFrom(url, "--oauth2-bearer", token), expected);
    }
  }
  const headers = { authorization: `Bearer ${token}` };
  await using browser = await chromium.connectOverCDP(GATEWAY_URL + path, { headers });
  assert.deepEqual(browser.contexts()[0]!.pages(), []);
});

test("a connection is in the audit log, and its token is in no log", async () => {
  const address = await cdpCursor(ns, "audited", "desk");
  await (await chromium.connectOverCDP(address.replace("ws", "http"))).close();
  await assert.rejects(quietConnection(`${address}&wake=perhaps`));

  const log = await gatewayLog();
  const lines = log.filter(({ caller }) => caller === `cursor ${ns.id("audited")}`);
  assert.deepEqual(lines.map(({ action, status }) => `${action} ${status}`).sort(), [
    `GET ${path} 101`,
    `GET ${path} 400`,
  ]);
  const podLog = await ns.kubectl("logs", (await desk.pod()).metadata.name, "--all-containers");
  assert.ok(!(JSON.stringify(log) + podLog).includes(await ns.token("audited")));
});

describe("a connection ends", { concurrency: true }, () => {
  test("with the reason when its cursor is cancelled", async () => {
    using connection = await quietConnection(await cdpCursor(ns, "cancelled", "desk"));
    await api("POST", `/v1/cursors/${ns.id("cancelled")}/cancel`, { body: {} });
    assert.match((await connection.closed).reason, /cancelled|ended/);
  });

  test("with the reason when its Cursor is deleted", async () => {
    using connection = await quietConnection(await cdpCursor(ns, "deleted", "desk"));
    await ns.kubectl("delete", "cursor", "deleted");
    assert.match((await connection.closed).reason, /deleted|cancelled|ended/);
  });

  for (const [what, kind] of [
    ["token is revoked", "serviceaccount"],
    ["role is taken away", "rolebinding"],
  ] as const) {
    test(`when a service account's ${what}`, { timeout: 180_000 }, async () => {
      const token = await serviceAccount(ns, kind, "operator");
      using connection = await quietConnection(`${asWebSocket(GATEWAY_URL)}${path}?token=${token}`);
      await ns.kubectl("delete", kind, kind);
      await connection.closed;
      assert.ok((await api("GET", `${path}/json/version`, { token })).status > 400);
    });
  }
});

test("a cursor that opens all the connections that it can leaves room for tool calls", async () => {
  const address = await cdpCursor(ns, "greedy", "desk");
  using connections = new DisposableStack();
  let open = 0;
  await assert.rejects(async () => {
    for (; open < 1000; open++) connections.use(await quietConnection(address));
  });
  assert.ok(open > 1);
  await Promise.all(Array.from({ length: 100 }, () => desk.tool("board_read")));
});

test("the Secret's address follows a transfer, and goes with the permission", async () => {
  await using annex = await Desk.declare(ns, "annex");
  const transfer = async (body: object) =>
    assert.equal(
      (await api("POST", `/v1/cursors/${ns.id("mover")}/transfer`, { body })).status,
      200,
    );
  const first = await cdpCursor(ns, "mover", "desk");
  using left = await quietConnection(first);

  await transfer({ workspace: annex.name });
  assert.notEqual((await left.closed).reason, "");
  const second = first.replace(ns.id("desk"), ns.id("annex"));
  await eventually("the new address", async () => (await cdpAddress(ns, "mover")) === second);
  await assert.rejects(quietConnection(first));
  using narrowed = await quietConnection(second);

  // This parent has every permission but `cdp`.
  await transfer({ parent: ns.id("annex") });
  assert.match((await narrowed.closed).reason, /cdp/);
  await eventually("the address to go", async () => {
    return !("AGORA_CDP_URL" in (await ns.find("secret/mover-token")).data);
  });
  await assert.rejects(quietConnection(second));
});

test("a Cursor that claims from a pool gets the address of its member", async () => {
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "WorkspacePool",
    metadata: { name: "ready" },
    spec: { replicas: 0, template: { modules: [] } },
  });
  await ns.cursor("claimer", { pool: "ready", permissions: ["cdp"] });
  await using browser = await chromium.connectOverCDP(await cdpAddress(ns, "claimer"));
  const page = await browser.contexts()[0]!.newPage();
  assert.equal(await page.evaluate("6 * 7"), 42);
});

test("a cursor has the permission only if it was named for it and its parent has it", async () => {
  const made = async (body: object, token?: string) =>
    (await api("POST", "/v1/cursors", { token, body: { workspace: ns.id("desk"), ...body } })).body;
  const parent = await made({ permissions: ["cdp", "spawn"] });
  const cursors = [
    await made({}),
    await made({}, parent.token),
    await made({ permissions: ["cdp"] }, desk.token),
    await made({ permissions: ["cdp"] }, parent.token),
  ];
  const statuses = cursors.map(
    async ({ token }) => (await api("GET", `${path}/json/version`, { token })).status,
  );
  assert.deepEqual(await Promise.all(statuses), [403, 403, 403, 200]);

  const { data } = (await desk.api("POST", "/tools/workspace_create", { name: "made" })).body;
  const creator = (await api("GET", "/v1/me", { token: data.token })).body;
  assert.ok(creator.permissions.includes("browser") && !creator.permissions.includes("cdp"));
});
