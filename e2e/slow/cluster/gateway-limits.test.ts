// What takes a gateway many seconds to show: a slow wake before a long call, and the end of a WebRTC connection.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";
import {
  ADMIN_TOKEN,
  api,
  eventually,
  GATEWAY_URL,
  kubectl,
  Namespace,
} from "../../lib/cluster.ts";
import { connect } from "../../lib/mcp-clients.ts";
import { SYSTEM } from "../../lib/servers.ts";

let ns: Namespace;
before(async () => {
  ns = await Namespace.create("limits");
  await ns.workspace("demo");
});
after(() => ns.delete());

const at = (rest = "") => `/v1/workspaces/${ns.id("demo")}${rest}`;
const scaleController = (replicas: number) =>
  kubectl("scale", "deployment/agora-controller", ...SYSTEM, `--replicas=${replicas}`);

test("after a slow wake every call is answered before its client gives up, and a program runs once", async (t) => {
  await using client = await connect(
    "older",
    GATEWAY_URL,
    await ns.cursor("agent", { workspace: "demo", permissions: ["process", "message"] }),
  );
  t.after(() => scaleController(1));
  await scaleController(0);
  await kubectl(
    "wait",
    "--for=delete",
    "pod",
    ...SYSTEM,
    "--selector=app.kubernetes.io/component=controller",
    "--timeout=2m",
  );

  const program = {
    command: "sh",
    args: ["-c", "echo ran >> ~/runs; sleep 45"],
    timeout_ms: 50_000,
  };
  const replies = Promise.all([
    client.call("desktop_exec", program),
    client.call("cursor_inbox", { wait_ms: 50_000 }),
  ]);
  // The length of the wake is the condition here.
  await setTimeout(15_000);
  await scaleController(1);
  const [refusal, inbox] = await replies;
  assert.match(refusal, /too little time.*nothing was done/);
  assert.match(inbox, /No new messages/);

  assert.match(await client.call("desktop_exec", program), /exit code 0/);
  assert.equal((await api("GET", at("/files/runs"))).body, "ran\n");
});

test("revoking a link ends a WebRTC connection that was made with it, which does not pass the gateway", async () => {
  await using browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const sdp = await (
    await browser.newPage()
  ).evaluate(async () => {
    const peer = new RTCPeerConnection();
    peer.addTransceiver("video", { direction: "recvonly" });
    return (await peer.createOffer()).sdp;
  });
  await ns.tool("demo", ADMIN_TOKEN, "desktop_windows");
  const viewers = async () => (await api("GET", at())).body.viewers;
  const offer = async () => {
    const link = (await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("demo") } }))
      .body;
    assert.match(
      (await api("POST", at("/stream/webrtc"), { token: link.token, body: { sdp } })).body.sdp,
      /m=video/,
    );
    return link;
  };
  // A connection that never completes is dropped by itself, and the older would go first.
  await offer();
  const younger = await offer();
  await eventually("both connections", async () => (await viewers()) === 2, { intervalMs: 50 });
  await api("DELETE", `/v1/viewer-tokens/${younger.id}`);
  await eventually("one to end", async () => (await viewers()) < 2, { intervalMs: 50 });
  await setTimeout(1500);
  assert.equal(await viewers(), 1);
});
