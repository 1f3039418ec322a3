// The examples of docs/connect.md, run as written with curl and the Python MCP SDK. No model is involved.
// Those for Claude Code and Codex are in slow/cluster/vendors-connect.test.ts.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import type { Namespace } from "../lib/cluster.ts";
import { asUser, declareExample, shell } from "../lib/connect.ts";
import { example } from "../lib/manual.ts";

describe("the manual's way to connect", () => {
  let ns: Namespace;

  before(async () => {
    ns = await declareExample("connect");
    await ns.kubectl("apply", "--filename", "e2e/example/site.yaml");
    const listed = JSON.stringify({ spec: { network: { allow: ["shop"] } } });
    await ns.kubectl("patch", "workspace/research", "--type", "merge", "--patch", listed);
  });
  after(() => ns.delete());

  test("has woken nothing so far", async () => {
    assert.equal((await ns.find("workspace/research")).status.phase, "Created");
  });

  test("works for curl", async () => {
    assert.match(
      JSON.parse(await asUser(ns, shell("Without MCP"))).text,
      /Find the cheapest flight/,
    );
  });

  test("works for a Python agent", async () => {
    await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
    assert.match(
      await asUser(ns, "python3 - http://shop/", example("connect.md", "Python", "python")),
      /button "Sign in"/,
    );
    const cursor = await ns.until("cursor/assistant", "hold a result", (status) => status.result);
    assert.deepEqual(cursor.status.result, { read: "http://shop/" });
  });
});
