// Requests that would cost far more memory than their size.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { type Caller, Standalone } from "../lib/standalone.ts";

let pod: Standalone;
let agent: Caller;
before(async () => {
  pod = await Standalone.start();
  agent = await pod.cursor();
});
after(() => pod.stop());

const objects = (count: number) => `[${'{"":0},'.repeat(count)}0]`;
const peakMb = () =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pod.pid}/status`, "utf8"))![1]) / 1000;

async function post(caller: Caller, path: string, body: string): Promise<string> {
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const response = await caller.fetch(path, { method: "POST", headers, body });
  return `${response.status} ${await response.text()}`;
}

test("a body of legal size with too many values is refused on every route, before it is parsed", async () => {
  const result = `{"result":${objects(1_100_000)}}`;
  const mcp = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"cursor_complete","arguments":${result}}}`;
  for (const [path, body] of [
    ["W/tools/cursor_complete", result],
    ["/mcp", mcp],
    ["/v1/cursors", result],
  ] as const) {
    assert.match(await post(agent, path, body), /^413 .*more than 104857 values/, path);
  }
  assert.match(
    await post(agent, "W/tools/desktop_screenshot", JSON.stringify({ region: objects(800_000) })),
    /^400 .*region/,
  );
  assert.ok(peakMb() < 200, `it has used ${peakMb()} MB`);
});

test("agents' large requests together are bounded, and a person is served beside them", async () => {
  const endless = () =>
    new ReadableStream({ start: (stream) => stream.enqueue(Buffer.alloc(7 << 20, " ")) });
  const stop = new AbortController();
  const init = () => ({ method: "POST", body: endless(), duplex: "half", signal: stop.signal });
  const flood = Array.from({ length: 24 }, () => agent.fetch("W/tools/cursor_status", init()));
  const refusal = await Promise.any(flood);
  assert.match(
    `${refusal.status} ${await refusal.text()}`,
    /^429 .*no room for more bytes from its agents/,
  );
  assert.match(
    await post(pod.admin, "/v1/cursors", `{"name": "served"}${" ".repeat(7 << 20)}`),
    /^201/,
  );
  stop.abort();
  assert.ok(peakMb() < 400, `it has used ${peakMb()} MB`);
});

test("headers over 32 kB are refused", async () => {
  assert.equal(
    (await agent.fetch("/v1/me", { headers: { padding: "x".repeat(40_000) } })).status,
    431,
  );
});
