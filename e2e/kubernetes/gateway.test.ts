// What the gateway does between a caller and a pod: waking, holding, passing on, and refusing what is too much.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { request } from "node:http";
import { after, before, describe, test } from "node:test";
import { chromium } from "playwright-core";
import { cdpCursor } from "../lib/cdp-cluster.ts";
import {
  ADMIN_TOKEN,
  api,
  eventually,
  GATEWAY_URL,
  kubectl,
  Namespace,
  run,
} from "../lib/cluster.ts";
import { EventReader } from "../lib/gateway.ts";

let ns: Namespace;
before(async () => void (ns = await Namespace.create("gateway")));
after(() => ns.delete());

const at = (name: string, rest = "") => `/v1/workspaces/${ns.id(name)}${rest}`;
const wakeOf = async (name: string) =>
  (await ns.find(`workspace/${name}`)).metadata.annotations?.["agora.dev/wake"];
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

async function mcp(token: string, method: string, params: object = {}): Promise<any> {
  const headers = {
    ...bearer(token),
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  return (
    (await (await fetch(`${GATEWAY_URL}/mcp`, { method: "POST", headers, body })).json()) as any
  ).result;
}

describe("the gateway", { concurrency: true }, () => {
  test("gives the reason, before a client would time out, when a pod cannot be placed or made", async () => {
    await ns.workspace("no-class", { storage: { className: "missing" } });
    await ns.workspace("no-node", { start: true, nodeSelector: { disk: "none" } });
    const noClass = await api("POST", at("no-class", "/start"));
    assert.equal(noClass.status, 503);
    assert.match(noClass.body.error, /storage ?class.*missing/i);
    // An autoscaler may yet add such a node, so a call would be held. The slow tests wait for that.
    await ns.condition("workspace/no-node", /^Running=False Unschedulable: no node can take/);
  });

  describe("with one workspace", { concurrency: false }, () => {
    let token: string;

    before(async () => {
      assert.equal(
        (
          await api("POST", "/v1/workspaces", {
            body: { name: ns.id("demo"), config: { ttl: "2d" } },
          })
        ).status,
        201,
      );
      token = await ns.cursor("agent", { workspace: "demo", permissions: ["message", "spawn"] });
    });

    test("reading, the MCP handshake, ?wake=0 and a forbidden call wake nothing", async () => {
      for (const path of [
        "/v1/me",
        "/v1/workspaces",
        at("demo"),
        "/v1/cursors",
        "/v1/cursors/agent",
      ]) {
        assert.equal((await api("GET", path, { token })).status, 200, path);
      }
      const hello = {
        protocolVersion: "2025-06-18",
        capabilities: {},
        clientInfo: { name: "test", version: "1" },
      };
      assert.equal((await mcp(token, "initialize", hello)).serverInfo.name, "agora");
      const tools: string[] = (await mcp(token, "tools/list")).tools.map((tool: any) => tool.name);
      assert.ok(tools.includes("board_post") && !tools.includes("browser_open"));
      assert.match(
        (await mcp(token, "tools/call", { name: "browser_tabs" })).content[0].text,
        /browser permission/,
      );
      assert.equal(
        (await api("GET", at("demo", "/locks?wake=0"), { token })).body.code,
        "suspended",
      );
      assert.equal((await api("POST", at("demo", "/suspend"))).body.status, "created");
      assert.equal(await wakeOf("demo"), undefined);
    });

    test("fifty callers at once start one pod, and each is served once", async () => {
      const send = (index: number) =>
        api("POST", `/v1/cursors/${ns.id("agent")}/message`, { body: { text: `${index}` } });
      const replies = await Promise.all(Array.from({ length: 50 }, (_, index) => send(index)));
      assert.deepEqual(
        new Set(replies.map(({ status, body }) => body.error ?? status)),
        new Set([200]),
      );
      const ids = replies.map(({ body }) => body.id);
      assert.deepEqual([new Set(ids).size, Math.max(...ids) - Math.min(...ids)], [50, 49]);
      const placed = await ns.kubectl(
        "get",
        "events",
        "--field-selector",
        "reason=Scheduled",
        "--output",
        "name",
      );
      assert.equal(placed.split("\n").length, 1);
    });

    test("a cursor works, and can be read, the moment that it is made", async () => {
      const child = (await api("POST", "/v1/cursors", { token, body: { name: "child" } })).body;
      const [me, read] = await Promise.all([
        api("GET", "/v1/me", { token: child.token }),
        api("GET", `/v1/cursors/${child.id}`),
      ]);
      assert.deepEqual([me.body.id, read.body.parent], [child.id, ns.id("agent")]);
      assert.notEqual((await api("GET", "/v1/cursors/agent", { token: child.token })).status, 200);
    });

    test("a reply shows what the pod has just done beside what only the cluster knows", async () => {
      await api("POST", at("demo", "/resize"), { body: { width: 1024, height: 768 } });
      const { config } = (await api("GET", at("demo"))).body;
      assert.deepEqual([config.width, config.ttl], [1024, "2d"]);
    });

    test("events and frames arrive as they happen", async () => {
      using events = await EventReader.open(
        `/v1/events/stream?workspace=${ns.id("demo")}`,
        ADMIN_TOKEN,
      );
      await api("POST", "/v1/cursors", { token, body: { name: "announced" } });
      await events.until("the new cursor's event", ({ data }) =>
        JSON.stringify(data).includes("announced"),
      );

      const link = (await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("demo") } }))
        .body.token;
      const socket = new WebSocket(
        `${GATEWAY_URL.replace("http", "ws")}${at("demo", "/stream/jpeg")}?token=${link}`,
      );
      const messages: unknown[] = [];
      socket.addEventListener("message", ({ data }) => messages.push(data));
      await eventually("a frame", () =>
        messages.some((message) => message instanceof Blob),
      ).finally(() => socket.close());
    });

    test("Playwright drives a tab with the address in a Cursor's Secret", async () => {
      await using browser = await chromium.connectOverCDP(await cdpCursor(ns, "script", "demo"));
      await using page = await browser.contexts()[0]!.newPage();
      await page.setContent(`<button onclick="this.append(' done')">Press</button>`);
      await page.getByRole("button").click();
      assert.equal(await page.getByRole("button").innerText(), "Press done");
      const tabs = (await api("GET", at("demo", "/tabs"))).body.items;
      assert.ok(tabs.some((tab: any) => tab.owner === ns.id("script")));
    });

    test("a page that a workspace wrote is served as a download that cannot run", async () => {
      const url = GATEWAY_URL + at("demo", "/files/page.html");
      await fetch(url, {
        method: "PUT",
        headers: bearer(ADMIN_TOKEN),
        body: "<script>alert(1)</script>",
      });
      const { status, headers } = await fetch(url, { headers: bearer(ADMIN_TOKEN) });
      assert.deepEqual(
        [status, headers.get("content-type"), headers.get("x-content-type-options")],
        [200, "application/octet-stream", "nosniff"],
      );
      assert.match(headers.get("content-security-policy")!, /^sandbox/);
    });

    test("oversized, deeply nested and malformed requests are refused by name", async () => {
      const post = async (path: string, body: string) => {
        const headers = { ...bearer(ADMIN_TOKEN), "content-type": "application/json" };
        const response = await fetch(GATEWAY_URL + path, { method: "POST", headers, body });
        return `${response.status} ${((await response.json()) as any).error}`;
      };
      assert.match(
        await post(`/mcp?workspace=${ns.id("demo")}`, `[${"0,".repeat(1 << 20)}0]`),
        /^413 .*values/,
      );
      assert.match(await post("/v1/workspaces", "[".repeat(100_000)), /^400/);
      assert.match(
        await post("/v1/workspaces", '{"name": "x", "config": {"idle_after": 300}}'),
        /^400 config.idle_after/,
      );
      assert.match(await post("/v1/workspaces/..%2Fsecrets/start", ""), /^400 the namespace/);
      // Straight to the Service, since Traefik may hang up on a client that is still sending.
      const address = await kubectl(
        "get",
        "service/agora",
        "--namespace",
        "agora-system",
        "--output",
        "jsonpath={.spec.clusterIP}",
      );
      const curl = [
        "curl",
        "--silent",
        "--oauth2-bearer",
        token,
        "--data-binary",
        "@-",
        `http://${address}/mcp`,
      ];
      for (const length of [[], ["--header", "transfer-encoding: chunked"]]) {
        assert.match(
          await run("e2e/cluster/in", [...curl, ...length], " ".repeat(9 << 20)),
          /over 8 MB.*too_large/,
        );
      }
    });

    test("agents that flood with slow requests are refused, while people and other workspaces are served", async () => {
      await ns.workspace("quiet");
      const neighbour = await ns.cursor("neighbour", { workspace: "quiet" });
      const slow = Array.from({ length: 600 }, () => {
        const headers = { ...bearer(token), "content-length": 1 << 20 };
        const unfinished = request(GATEWAY_URL + at("demo", "/tools/cursor_status"), {
          method: "POST",
          headers,
        });
        unfinished.on("error", () => {}).write(Buffer.alloc(8 << 10));
        return unfinished;
      });
      try {
        await eventually(
          "a refusal",
          async () => (await api("GET", "/v1/me", { token })).body.code === "limit_reached",
        );
        assert.equal((await api("GET", "/v1/me", { token: neighbour })).status, 200);
        assert.equal((await api("GET", at("demo", "/locks"))).status, 200);
      } finally {
        for (const unfinished of slow) unfinished.destroy();
      }
      await eventually(
        "room again",
        async () => (await api("GET", "/v1/me", { token })).status === 200,
      );
    });

    test("calls and a large upload that arrive during a suspend are each served once, by the next pod", async () => {
      const send = async () =>
        (await api("POST", `/v1/cursors/${ns.id("agent")}/message`, { body: { text: "next" } }))
          .body;
      const [firstPod, ids] = [(await ns.pods("demo"))[0].metadata.uid, [(await send()).id]];
      using watch = await EventReader.open(
        `/v1/workspaces?watch=1&namespace=${ns.name}`,
        ADMIN_TOKEN,
      );
      const suspended = api("POST", at("demo", "/suspend"));
      await watch.until(
        "the suspend to begin",
        ({ data }) => data.name === "demo" && /^suspend/.test(data.status),
      );
      const [file, url] = [randomBytes(12 << 20), GATEWAY_URL + at("demo", "/files/large.bin")];
      const upload = fetch(url, { method: "PUT", headers: bearer(ADMIN_TOKEN), body: file });
      for (let sent = 0; sent < 5; sent++) ids.push((await send()).id);

      assert.deepEqual(
        ids,
        ids.map((_, index) => ids[0] + index),
      );
      assert.deepEqual([(await suspended).status, (await upload).status], [200, 200]);
      assert.notEqual((await ns.pods("demo"))[0].metadata.uid, firstPod);
      const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
      assert.equal(
        digest(await (await fetch(url, { headers: bearer(ADMIN_TOKEN) })).bytes()),
        digest(file),
      );
    });

    test("a cursor that has ended wakes nothing", async () => {
      await ns.tool("demo", token, "cursor_complete", { result: "done" });
      assert.equal((await api("POST", at("demo", "/suspend"))).body.status, "suspended");
      const wake = await wakeOf("demo");
      assert.equal(
        (await api("POST", at("demo", "/tools/cursor_status"), { token })).body.code,
        "cursor_ended",
      );
      assert.equal((await api("GET", "/v1/cursors/agent", { token })).body.result, "done");
      assert.equal(await wakeOf("demo"), wake);
    });

    test("deleting answers once the name is free, and purging takes the volume", async () => {
      const claims = () =>
        ns.kubectl("get", "pvc", "--selector", "agora.dev/workspace=demo", "--output", "name");
      assert.notEqual(await claims(), "");
      assert.equal((await api("DELETE", at("demo", "?purge=1"))).status, 200);
      assert.equal(await ns.find("workspace/demo"), undefined);
      await eventually("the volume to go", async () => (await claims()) === "");
    });

    test("metrics count calls by route, and name no workspace", async () => {
      const labels = "app.kubernetes.io/instance=agora,app.kubernetes.io/component=gateway";
      const pods = await kubectl(
        "get",
        "pods",
        "--namespace",
        "agora-system",
        "--selector",
        labels,
        "--output",
        "name",
      );
      const read = (pod: string) =>
        kubectl(
          "get",
          "--raw",
          `/api/v1/namespaces/agora-system/${pod.replace("pod", "pods")}:9090/proxy/metrics`,
        );
      const metrics = (await Promise.all(pods.split("\n").map(read))).join("\n");
      assert.match(
        metrics,
        /^agora_gateway_requests_total\{route="\/v1\/cursors\/\{id\}\/message",status="2xx"\} [1-9]/m,
      );
      assert.match(metrics, /^agora_gateway_wakes_total [1-9]/m);
      assert.ok(!metrics.includes(ns.name));
    });
  });

  test("stores the switches for modules and autonomy", async () => {
    const spec = { image: "localhost/agora-example:latest", acp: { command: ["none"] } };
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "AgentModule",
      metadata: { name: ns.name },
      spec,
    });
    try {
      const listed = (await api("GET", "/v1/modules")).body.items.map((module: any) => module.id);
      assert.ok(["claude", "codex", "cursor", ns.name].every((id) => listed.includes(id)));
      assert.equal(
        (await api("PUT", `/v1/modules/${ns.name}`, { body: { enabled: true } })).body.enabled,
        true,
      );
    } finally {
      await kubectl("delete", "agentmodule", ns.name);
    }
    const { enabled, items } = (await api("GET", "/v1/autonomy")).body;
    assert.deepEqual(
      items.map((item: any) => item.id),
      ["forgeCapabilityEnabled", "hostConnectionAuthorized", "agentAvailable", "autonomyEnabled"],
    );
    for (const wanted of [!enabled, enabled]) {
      assert.equal(
        (await api("PUT", "/v1/autonomy", { body: { enabled: wanted } })).body.enabled,
        wanted,
      );
      assert.equal((await api("GET", "/v1/autonomy")).body.items[3].satisfied, wanted);
    }
  });
});
