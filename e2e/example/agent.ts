// An agent on the official MCP client. A script stands where a model would, so that it needs no API key.
// Its pod gets AGORA_URL and AGORA_TOKEN from the Cursor's Secret. Usage: agent sign-in | finish
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const client = new Client({ name: "example-agent", version: "1.0.0" });

async function call(name: string, input: Record<string, unknown> = {}): Promise<string> {
  // A call that wakes the workspace waits for its pod.
  const result = await client.callTool({ name, arguments: input }, { timeout: 180_000 });
  const text = result.content
    .flatMap((part) => (part.type === "text" ? [part.text] : []))
    .join("\n");
  console.log(`> ${name}\n${text}`);
  if (result.isError) throw new Error(`${name} was refused`);
  return text;
}

function find(page: string, pattern: RegExp): string {
  const found = pattern.exec(page)?.[1];
  if (found === undefined) throw new Error(`nothing on the page matches ${pattern}`);
  return found;
}

async function signIn(): Promise<void> {
  await call("browser_open", { url: "http://shop/" });
  const page = await call("browser_snapshot");
  if (page.includes("Signed in as")) return;
  await call("browser_fill", { ref: find(page, /\[(\w+)\] \w+ "User"/), text: "demo" });
  await call("browser_fill", {
    ref: find(page, /\[(\w+)\] \w+ "Password"/),
    text: "correct horse",
  });
  await call("browser_click", { ref: find(page, /\[(\w+)\] button "Sign in"/) });
  find(await call("browser_snapshot"), /(Signed in as demo)/);
}

/** Opens nothing: the tab that `signIn` left is still this cursor's, even if the pod is a new one. */
async function finish(): Promise<void> {
  await call("cursor_complete", {
    result: find(await call("browser_snapshot"), /(Order \d+ has shipped)/),
  });
}

const step = { "sign-in": signIn, finish }[process.argv[2] ?? ""];
if (!step) throw new Error("usage: agent sign-in | finish");

const requestInit = { headers: { authorization: `Bearer ${process.env.AGORA_TOKEN}` } };
await client.connect(
  new StreamableHTTPClientTransport(new URL("/mcp", process.env.AGORA_URL), { requestInit }),
);
await step();
await client.close();
