// Agora's own clients, against servers that close an idle connection just as the next request comes.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { GitHub, LOGIN, TOKEN } from "../agents/github.ts";
import { startWith } from "../lib/agents.ts";
import { closingWhenIdle, IDLE_MS } from "../lib/idle.ts";
import { POD_AGENT, Standalone } from "../lib/standalone.ts";

test("GitHub is reached after a pause", async () => {
  using github = await GitHub.start();
  github.issues["acme/shop"] = [];
  await using pod = await startWith({ modules: [] });
  const connect = async () => {
    const connection = { url: github.url, repository: "acme/shop", token: TOKEN };
    const { login, problem } = await pod.admin.must("PUT", "W/agent/host-connection", connection);
    assert.deepEqual({ login, problem }, { login: LOGIN, problem: null });
  };
  await connect();
  await sleep(IDLE_MS + 100);
  await connect();
});

test("the MCP bridge gets a call through a proxy after a pause", async (t) => {
  await using pod = await Standalone.start();
  const proxy = createServer(
    closingWhenIdle((incoming, reply) => {
      const { method, headers } = incoming;
      const forwarded = request(pod.url + incoming.url, { method, headers }, (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode!, answer.headers)),
      );
      incoming.pipe(forwarded);
    }),
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());

  const env = {
    AGORA_URL: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    AGORA_TOKEN: (await pod.cursor({ goal: "Count the pears" })).token,
  };
  const command = join(dirname(POD_AGENT), "agora");
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env }));
  t.after(() => client.close());
  await sleep(IDLE_MS + 100);
  const status = await client.callTool({ name: "cursor_status", arguments: {} });
  assert.match(JSON.stringify(status), /Count the pears/);
});
