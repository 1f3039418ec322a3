// What the test agents share: ACP on the official SDK, and actions that each ask for permission first.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import * as acp from "@agentclientprotocol/sdk";

const sessionFile = (id: string) => join(homedir(), `session-${id}.jsonl`);

export class Turn {
  readonly cancelled = new AbortController();
  readonly client: acp.AgentContext;
  readonly sessionId: string;
  /** Whether the only way to reject a request is `cancel`, which ends the turn, as it does with Codex. */
  rejectionCancels = false;
  readonly #agora: acp.McpServerHttp;

  constructor(client: acp.AgentContext, sessionId: string, agora: acp.McpServerHttp) {
    this.client = client;
    this.sessionId = sessionId;
    this.#agora = agora;
  }

  /** Sends an update, and keeps it for `session/load`. */
  update(update: acp.SessionUpdate): Promise<void> {
    appendFileSync(sessionFile(this.sessionId), `${JSON.stringify(update)}\n`);
    return this.client.notify("session/update", { sessionId: this.sessionId, update });
  }

  say(text: string): Promise<void> {
    return this.update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  }

  write(path: string, text: string): Promise<string> {
    return this.#act(
      { title: `Write ${path}`, kind: "edit", locations: [{ path: resolve(path) }] },
      async () => {
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, text);
        return "written";
      },
    );
  }

  read(path: string): Promise<string> {
    return this.#act(
      { title: `Read ${path}`, kind: "read", locations: [{ path: resolve(path) }] },
      async () => readFileSync(path, "utf8"),
    );
  }

  run(command: string, title = command): Promise<string> {
    const execute = async () => (await promisify(execFile)("sh", ["-c", command])).stdout;
    return this.#act({ title, kind: "execute", rawInput: { command } }, execute);
  }

  async mcp(method: string, params: object = {}): Promise<Record<string, unknown>> {
    const headers = Object.fromEntries(this.#agora.headers.map(({ name, value }) => [name, value]));
    const response = await fetch(this.#agora.url, {
      method: "POST",
      headers: {
        ...headers,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    });
    return (await response.json()).result;
  }

  async tool(name: string, input: object = {}): Promise<string> {
    const { content } = await this.mcp("tools/call", { name, arguments: input });
    return (content as { text: string }[])[0]!.text;
  }

  /** As Codex does, it describes the call in an update, and then names only its id in the request. */
  async #act(
    call: Omit<acp.ToolCall, "toolCallId">,
    action: () => Promise<string>,
  ): Promise<string> {
    const toolCallId = randomUUID();
    await this.update({ sessionUpdate: "tool_call", toolCallId, status: "pending", ...call });
    const kinds = ["allow_always", "allow_once", "reject_once"] as const;
    const options = kinds.map((kind) => ({
      optionId: kind === "reject_once" && this.rejectionCancels ? "cancel" : kind,
      kind,
      name: kind.replace("_", " "),
    }));
    const { outcome } = await this.client.request("session/request_permission", {
      sessionId: this.sessionId,
      toolCall: { toolCallId },
      options,
    });
    const answer = outcome.outcome === "selected" ? outcome.optionId : "cancelled";
    if (answer === "cancel") this.cancelled.abort("rejected");
    const allowed = answer.startsWith("allow");
    const result = allowed ? await action().catch((error) => `failed: ${error.message}`) : answer;
    await this.update({
      sessionUpdate: "tool_call_update",
      toolCallId,
      status: allowed ? "completed" : "failed",
      rawOutput: result,
    });
    return result;
  }
}

export function serve(
  think: (turn: Turn, prompt: string) => Promise<acp.StopReason>,
  isSignedIn = () => true,
): void {
  let agora: acp.McpServerHttp;
  let turn: Turn | undefined;
  const open = ({ mcpServers }: acp.NewSessionRequest) => {
    if (!isSignedIn()) throw acp.RequestError.authRequired();
    agora = mcpServers[0] as acp.McpServerHttp;
  };
  acp
    .agent({ name: "agora-test-agent" })
    .onRequest("initialize", ({ params }) => {
      writeFileSync(
        join(homedir(), "capabilities.json"),
        JSON.stringify(params.clientCapabilities),
      );
      return {
        protocolVersion: 1,
        agentCapabilities: { loadSession: true, mcpCapabilities: { http: true } },
      };
    })
    .onRequest("session/new", ({ params }) => {
      open(params);
      const sessionId = randomUUID();
      writeFileSync(sessionFile(sessionId), "");
      return { sessionId };
    })
    .onRequest("session/load", async ({ params, client }) => {
      open(params);
      for (const line of readFileSync(sessionFile(params.sessionId), "utf8")
        .split("\n")
        .filter(Boolean)) {
        await client.notify("session/update", {
          sessionId: params.sessionId,
          update: JSON.parse(line),
        });
      }
      return {};
    })
    .onRequest("session/prompt", async ({ params, client }) => {
      const current = (turn = new Turn(client, params.sessionId, agora));
      const stopReason = await think(
        current,
        params.prompt.map((block) => (block.type === "text" ? block.text : "")).join(""),
      );
      return { stopReason: current.cancelled.signal.aborted ? "cancelled" : stopReason };
    })
    .onNotification("session/cancel", () => turn?.cancelled.abort())
    .connect(
      acp.ndJsonStream(
        Writable.toWeb(process.stdout),
        Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
      ),
    );
}
