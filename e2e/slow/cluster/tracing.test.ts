// Traces, as an OTLP receiver that decodes them with OpenTelemetry's own Python types gets them.
import "../../lib/on-node.ts";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { changeChart } from "../../lib/chart.ts";
import { eventually, GATEWAY_URL, Namespace, REPO } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { gatewayLog } from "../../lib/gateway.ts";
import { restoreChart } from "../../lib/leftovers.ts";
import { CACHE } from "../../lib/peers.ts";

const [NODE, PORT] = ["10.250.0.1", 4318];

interface Span {
  service: string;
  name: string;
  trace: string;
  id: string;
  parent: string;
  hasFailed: boolean;
  attributes: Record<string, string>;
}

const spans: Span[] = [];
const hex = (base64 = "") => Buffer.from(base64, "base64").toString("hex");
const attributesOf = ({ attributes = [] }: any) =>
  Object.fromEntries(attributes.map(({ key, value }: any) => [key, Object.values(value)[0]]));

const receiver = spawn("python3", [join(REPO, "e2e/lib/otlp_receiver.py"), `${PORT}`], {
  env: { ...process.env, PYTHONPATH: join(CACHE, "traces") },
  stdio: ["ignore", "pipe", "ignore"],
});
createInterface(receiver.stdout).on("line", (line) => {
  for (const { resource, scopeSpans } of JSON.parse(line).resourceSpans) {
    for (const span of scopeSpans[0].spans ?? []) {
      spans.push({
        service: attributesOf(resource)["service.name"],
        name: span.name,
        trace: hex(span.traceId),
        id: hex(span.spanId),
        parent: hex(span.parentSpanId),
        hasFailed: span.status?.code === "STATUS_CODE_ERROR",
        attributes: attributesOf(span),
      });
    }
  }
});

let ns: Namespace;
let desk: Desk;
before(async () => {
  ns = await Namespace.create("tracing");
  await changeChart({ tracing: { otlpEndpoint: `http://${NODE}:${PORT}` } });
  desk = await Desk.declare(ns, "desk");
});
after(async () => {
  receiver.kill();
  await ns.delete();
  await restoreChart();
});

function newParent(flags = "01") {
  const [trace, span] = [randomBytes(16).toString("hex"), randomBytes(8).toString("hex")];
  return { trace, span, header: `00-${trace}-${span}-${flags}` };
}

const call = (tool: string, traceparent: string, input = {}) =>
  fetch(`${GATEWAY_URL}/v1/workspaces/${ns.id("desk")}/tools/${tool}`, {
    method: "POST",
    headers: { authorization: `Bearer ${desk.token}`, traceparent },
    body: JSON.stringify(input),
  });

/** A span's ancestors and itself, from the child of the caller's own span down. */
function pathTo(span: Span, caller: string): string[] {
  const own = `${span.service}: ${span.name}`;
  if (span.parent === caller) return [own];
  return [
    ...pathTo(
      spans.find(({ id }) => id === span.parent)!,
      caller,
    ),
    own,
  ];
}

const find = (trace: string, service: string, name: string) =>
  spans.find((it) => it.trace === trace && it.service === service && it.name === name)!;

test("one trace runs from an MCP caller through the wake to the tool", async () => {
  const parent = newParent();
  const client = new Client({ name: "traced", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${desk.token}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL("/mcp", GATEWAY_URL), { requestInit }),
  );
  await client.callTool({ name: "desktop_windows", _meta: { traceparent: parent.header } });
  await client.close();

  const name = "tools/call desktop_windows";
  const paths = await eventually("the whole trace", () => [
    pathTo(find(parent.trace, "agora-pod-agent", name), parent.span),
    pathTo(find(parent.trace, "agora-controller", "reconcile Workspace"), parent.span),
  ]);
  assert.deepEqual(paths, [
    [
      `agora-gateway: ${name}`,
      "agora-pod-agent: POST /v1/workspaces/{id}/tools/{tool}",
      `agora-pod-agent: ${name}`,
    ],
    [`agora-gateway: ${name}`, "agora-gateway: wake", "agora-controller: reconcile Workspace"],
  ]);
  const { attributes } = find(parent.trace, "agora-pod-agent", name);
  assert.partialDeepStrictEqual(attributes, {
    "mcp.method.name": "tools/call",
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "desktop_windows",
    "agora.cursor.id": ns.id("desk"),
  });
  const isOfNoCall = (span: Span) => span.name === "reconcile Workspace" && !span.parent;
  assert.ok(spans.some(isOfNoCall));
});

test("a tool's failure marks its span, which has no arguments, and an unsampled call has no spans", async () => {
  const [unsampled, parent] = [newParent("00"), newParent()];
  await call("cursor_list", unsampled.header);
  assert.equal((await call("cursor_list", "00-nonsense")).status, 200);
  const reply = await call("file_read", parent.header, { path: "absent-file" });
  const span = await eventually("the span", () =>
    find(parent.trace, "agora-pod-agent", "tools/call file_read"),
  );
  assert.ok(span.hasFailed);
  assert.partialDeepStrictEqual(span.attributes, {
    "error.type": "tool_error",
    "agora.error.code": "not_found",
    "agora.request.id": reply.headers.get("x-request-id"),
  });
  await eventually("the gateway's span", () => pathTo(span, parent.span).length === 3);
  assert.doesNotMatch(JSON.stringify(spans), new RegExp(`absent-file|${unsampled.trace}`));
});

test("calls and a wake end while a collector that never answers still holds the first export", async () => {
  receiver.kill();
  await once(receiver, "close");
  let held = 0;
  const silent = createServer((socket) => {
    held++;
    socket
      .unref()
      .on("error", () => {})
      .on("close", () => held--)
      .resume();
  });
  silent.listen(PORT, NODE).unref();
  await eventually("an export to hang", async () => {
    await call("cursor_list", newParent().header);
    return held > 0;
  });
  for (let count = 0; count < 20; count++)
    assert.equal((await call("cursor_list", newParent().header)).status, 200);
  assert.ok(held > 0);
  await desk.suspend();
  assert.equal((await call("cursor_list", newParent().header)).status, 200);
  await eventually("the warning", async () =>
    (await gatewayLog()).some(({ message }) => /collector takes no traces/.test(message)),
  );
  silent.close();
});
