// An agent that claims a desktop from a pool with its pod's service account, and uses it with the official MCP client.
// docs/pools.md has its Job. A script stands where a model would, so that it needs no API key.
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/** After these refusals nothing has been claimed, so asking again is safe. */
const WORTH_REPEATING = ["pool_full", "not_executed"];

/** Resolves to the token of a new cursor, which has a desktop to itself. The Job's deadline bounds the wait. */
async function claim(): Promise<string> {
  for (;;) {
    const reply = await fetch(new URL("/v1/cursors", process.env.AGORA_URL), {
      method: "POST",
      headers: { authorization: `Bearer ${await readFile(ACCOUNT_TOKEN, "utf8")}` },
      body: JSON.stringify({
        pool: process.env.AGORA_POOL,
        goal: "Find out where my order is",
        permissions: ["browser"],
      }),
    });
    const body = (await reply.json()) as { token: string; code: string; error: string };
    if (reply.ok) return body.token;
    if (!WORTH_REPEATING.includes(body.code)) throw new Error(body.error);
    await setTimeout(1000 * Number(reply.headers.get("retry-after") ?? 1));
  }
}

const client = new Client({ name: "pool-agent", version: "1.0.0" });

async function call(name: string, input: Record<string, unknown>): Promise<string> {
  const result = await client.callTool({ name, arguments: input });
  const text = result.content
    .flatMap((part) => (part.type === "text" ? [part.text] : []))
    .join("\n");
  console.log(`> ${name}\n${text}`);
  if (result.isError) throw new Error(`${name} was refused`);
  return text;
}

const requestInit = { headers: { authorization: `Bearer ${await claim()}` } };
await client.connect(
  new StreamableHTTPClientTransport(new URL("/mcp", process.env.AGORA_URL), { requestInit }),
);
// The pool takes the desktop back only once the cursor has ended, so a failure ends it too.
try {
  const page = await call("browser_open", { url: "http://shop/" });
  const order = /Order \d+ has shipped/.exec(page)?.[0];
  if (order === undefined) throw new Error("the shop shows no order, so the profile is signed out");
  await call("cursor_complete", { result: order });
} catch (error) {
  await call("cursor_fail", { reason: String(error) });
  process.exitCode = 1;
}
await client.close();
