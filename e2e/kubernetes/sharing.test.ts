// Several callers in one workspace, through both replicas of the gateway: share links, cancellations and people's tabs.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { ADMIN_TOKEN, api, eventually, GATEWAY_URL, Namespace } from "../lib/cluster.ts";
import { serviceAccount } from "../lib/gateway.ts";
import { connect, GENERATIONS } from "../lib/mcp-clients.ts";
import { StreamClient } from "../lib/stream-client.ts";

/** The Ingress takes the replicas in turn, so this many requests meet each of them. */
const ROUNDS = [1, 2, 3, 4];

let ns: Namespace;
let viewer: string;
let operator: string;

before(async () => {
  ns = await Namespace.create("sharing");
  await ns.workspace("demo");
  [viewer, operator] = await Promise.all([
    serviceAccount(ns, "vic", "viewer"),
    serviceAccount(ns, "ana", "operator"),
  ]);
});
after(() => ns.delete());

const at = (rest = "") => `/v1/workspaces/${ns.id("demo")}${rest}`;
const share = async (token: string, control = false) =>
  (await api("POST", "/v1/viewer-tokens", { token, body: { workspace: ns.id("demo"), control } }))
    .body;
const listed = async (): Promise<any[]> =>
  (await api("GET", `/v1/viewer-tokens?workspace=${ns.id("demo")}`, { token: viewer })).body.items;
const revoke = async (token: string, { id }: { id: string }) =>
  (await api("DELETE", `/v1/viewer-tokens/${id}`, { token })).status;
const watch = (token: string) =>
  StreamClient.open(`${GATEWAY_URL}${at("/stream/jpeg")}?token=${token}`);

/** What every replica answers to a request that is refused only after its token has been judged. */
async function statuses(token: string): Promise<number[]> {
  const replies = await Promise.all(ROUNDS.map(() => api("GET", at("/stream/ws"), { token })));
  return [...new Set(replies.map(({ status }) => status))];
}

async function allClose(streams: StreamClient[]): Promise<void> {
  await eventually("the streams to close", () => streams.every((stream) => stream.closed), {
    timeoutMs: 30_000,
    intervalMs: 50,
  });
}

describe("a share link", () => {
  test("that only watches starts nothing, and neither does listing or revoking one", async () => {
    const { token, url, ...link } = await share(viewer);
    assert.ok(url.endsWith(token));
    assert.deepEqual(await statuses(token), [409]);
    assert.deepEqual(await listed(), [
      { ...link, created_by: `system:serviceaccount:${ns.name}:vic` },
    ]);
    assert.deepEqual(
      [await revoke(viewer, link), await listed(), await revoke(viewer, link)],
      [200, [], 404],
    );
    assert.deepEqual(
      (await ns.find("workspace/demo")).metadata.annotations["agora.dev/wake"],
      undefined,
    );
  });

  test("is revoked by an id that leaves out the caller's namespace", async () => {
    const { id } = await share(viewer);
    assert.deepEqual(
      [await revoke(viewer, { id: id.slice(`${ns.name}.`.length) }), await listed()],
      [200, []],
    );
  });

  test("is revoked by an operator, on every replica, with its open streams and no other", async () => {
    const [doomed, spared] = [await share(ADMIN_TOKEN, true), await share(viewer)];
    const streams = await Promise.all(ROUNDS.map(() => watch(doomed.token)));
    using other = await watch(spared.token);
    assert.deepEqual([await revoke(viewer, doomed), await revoke(operator, doomed)], [403, 200]);
    await allClose(streams);
    assert.deepEqual(
      [await statuses(doomed.token), await statuses(spared.token), other.closed],
      [[401], [400], undefined],
    );
  });

  test("is of no use at the pod itself", async () => {
    const { token } = await share(ADMIN_TOKEN, true);
    const local = `exec 3<>/dev/tcp/127.0.0.1/7788; printf 'GET ${at("/stream/jpeg")}?token=${token} HTTP/1.0\\r\\n\\r\\n' >&3; head -1 <&3`;
    assert.match(
      await ns.tool("demo", ADMIN_TOKEN, "desktop_exec", { command: "bash", args: ["-c", local] }),
      / 401 /,
    );
  });

  test("ends when its maker loses the role that it needs", async () => {
    const maker = await serviceAccount(ns, "leaver", "operator");
    await ns.kubectl(
      "create",
      "rolebinding",
      "leaver-watches",
      "--clusterrole=agora-viewer",
      `--serviceaccount=${ns.name}:leaver`,
    );
    const [control, watching] = [await share(maker, true), await share(maker)];
    const streams = await Promise.all(ROUNDS.map(() => watch(control.token)));
    await ns.kubectl("delete", "rolebinding", "leaver");
    await allClose(streams);
    assert.deepEqual(
      [await statuses(control.token), await statuses(watching.token)],
      [[401], [400]],
    );
    const ids = (await listed()).map(({ id }) => id);
    assert.deepEqual([ids.includes(control.id), ids.includes(watching.id)], [false, true]);
  });
});

for (const generation of GENERATIONS) {
  test(`the ${generation} MCP client's cancellation stops its wait, whichever replicas it passes`, async () => {
    const { id, token } = (await api("POST", "/v1/cursors", { body: { workspace: ns.id("demo") } }))
      .body;
    await using client = await connect(generation, GATEWAY_URL, token);
    const waiting = client.begin("cursor_inbox", { wait_ms: 40_000 });
    await eventually(
      "the call to begin",
      async () => (await api("GET", `/v1/cursors/${id}`)).body.status === "running",
    );
    await waiting.cancel();
    assert.equal(
      (await api("POST", `/v1/cursors/${id}/message`, { body: { text: "buy pears" } })).status,
      200,
    );
    assert.match(await client.call("cursor_inbox"), /buy pears/);
    assert.deepEqual(client.errors, []);
  });
}

test("each person has a current tab of their own", async () => {
  for (const [token, title] of [
    [operator, "Ana"],
    [ADMIN_TOKEN, "Admin"],
  ] as const) {
    await ns.tool("demo", token, "browser_open");
    await ns.tool("demo", token, "browser_eval", { expression: `document.title = "${title}"` });
  }
  assert.equal(
    await ns.tool("demo", operator, "browser_eval", { expression: "document.title" }),
    '"Ana"',
  );
  assert.match(
    await ns.tool("demo", operator, "browser_tabs"),
    /owner=(you|user:system:serviceaccount:.*:ana)/,
  );
});

test("a browser argument that is not allowed is named, and the running workspace still obeys its manifests", async () => {
  const token = await ns.cursor("agent", { workspace: "demo" });
  await assert.rejects(
    ns.workspace("demo", { browserArgs: ["--incognito"] }),
    /browserArgs\[0\].*move the profile/,
  );
  const refusal = await api("POST", "/v1/workspaces", {
    body: { name: ns.id("other"), config: { browser_args: ["--gtk-module=x"] } },
  });
  assert.match(
    `${refusal.status} ${refusal.body.error}`,
    /^400 .*--gtk-module.*allowedBrowserArgs/,
  );
  await ns.workspace("demo", { browserArgs: ["--gtk-module=x"] });
  await ns.condition("workspace/demo", /BrowserArgNotAllowed: .*--gtk-module/);
  await ns.cursor("agent", { workspace: "demo", paused: true });
  await eventually(
    "the pause",
    async () =>
      (await api("POST", at("/tools/cursor_report"), { token, body: { text: "hi" } })).body.code ===
      "paused",
  );
});
