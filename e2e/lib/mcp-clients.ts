// The official MCP clients. The older cancels a call with a notification, and the newer by hanging up.
import assert from "node:assert/strict";
import * as latest from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export const GENERATIONS = ["older", "newer"] as const;

export interface McpClient extends AsyncDisposable {
  /** What the client has reported as errors of the protocol. */
  errors: string[];
  /** The reply's text, with the client's own time limit of 60 s. */
  call(tool: string, input?: object): Promise<string>;
  /** `cancel` resolves once the server has ended the call's request. */
  begin(tool: string, input: object): { reply: Promise<string>; cancel(): Promise<void> };
}

export async function connect(
  generation: (typeof GENERATIONS)[number],
  origin: string,
  token: string,
): Promise<McpClient> {
  const requests = new Set<Promise<unknown>>();
  const watchedFetch = (url: string | URL, init?: RequestInit) => {
    const request = fetch(url, init);
    const settled = request.catch(() => {}).finally(() => requests.delete(settled));
    requests.add(settled);
    return request;
  };
  const url = new URL("/mcp", origin);
  const options = {
    requestInit: { headers: { authorization: `Bearer ${token}` } },
    fetch: watchedFetch,
  };
  const about = { name: generation, version: "1" };
  const older = new Client(about);
  const newer = new latest.Client(about, { versionNegotiation: { mode: "auto" } });
  if (generation === "older") await older.connect(new StreamableHTTPClientTransport(url, options));
  else await newer.connect(new latest.StreamableHTTPClientTransport(url, options));
  const client = generation === "older" ? older : newer;
  const errors: string[] = [];
  client.onerror = (error) => errors.push(error.message);

  const call = async (name: string, input: object = {}, signal?: AbortSignal) => {
    const params = { name, arguments: { ...input } };
    const result = await (generation === "older"
      ? older.callTool(params, undefined, { signal })
      : newer.callTool(params, { signal }));
    return (result.content as { text: string }[])[0]!.text;
  };
  const begin = (tool: string, input: object) => {
    const stop = new AbortController();
    const reply = call(tool, input, stop.signal);
    const cancel = async () => {
      stop.abort();
      await assert.rejects(reply);
      await Promise.all(requests);
      // A hang-up is not acknowledged, so a request that does nothing follows it to the server.
      await call("cursor_status");
    };
    return { reply, cancel };
  };
  return { errors, call, begin, [Symbol.asyncDispose]: () => client.close() };
}
