// A stand-in for Anthropic's and OpenAI's streaming APIs, which makes the real programs call the tools in `script`.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** A tool without `server` is one of the program's own. */
export interface Call {
  server?: string;
  tool: string;
  input: object;
}

export const USAGE = { input_tokens: 100, output_tokens: 10 };

type Events = [type: string, fields: object][];

function anthropic(id: string, call?: Call): Events {
  const name = call?.server ? `mcp__${call.server}__${call.tool}` : call?.tool;
  return [
    [
      "message_start",
      {
        message: {
          id,
          type: "message",
          role: "assistant",
          model: "stand-in",
          content: [],
          usage: USAGE,
        },
      },
    ],
    [
      "content_block_start",
      {
        index: 0,
        content_block: call
          ? { type: "tool_use", id: `toolu_${id}`, name, input: {} }
          : { type: "text", text: "" },
      },
    ],
    [
      "content_block_delta",
      {
        index: 0,
        delta: call
          ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
          : { type: "text_delta", text: "All done." },
      },
    ],
    ["content_block_stop", { index: 0 }],
    ["message_delta", { delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: USAGE }],
    ["message_stop", {}],
  ];
}

function openai(id: string, call?: Call): Events {
  const item = call
    ? {
        type: "function_call",
        call_id: id,
        namespace: call.server && `mcp__${call.server}`,
        name: call.tool,
        arguments: JSON.stringify(call.input),
      }
    : {
        type: "message",
        id,
        role: "assistant",
        content: [{ type: "output_text", text: "All done." }],
      };
  return [
    ["response.created", { response: { id } }],
    ["response.output_item.done", { item }],
    ["response.completed", { response: { id, usage: { ...USAGE, total_tokens: 110 } } }],
  ];
}

export class Model {
  url = "";
  readonly server = createServer();
  script: Call[] = [];
  /** The body of each request for a completion. */
  requests: string[] = [];
  /** Each value of `x-api-key` or `authorization` that such a request has had. */
  keys = new Set<string>();
  /** A request with this key is refused. */
  readonly expiredKey = "made-up-expired-key";
  /** Runs while the program waits for an answer. */
  meanwhile = () => {};

  static async start(): Promise<Model> {
    const model = new Model();
    const { server } = model;
    server.on("request", async (request, response) => {
      const body = await text(request);
      const api = { "/v1/messages": anthropic, "/v1/responses": openai }[
        request.url!.split("?")[0]!
      ];
      if (!api) return void response.writeHead(404).end();
      const keys = [request.headers["x-api-key"] ?? [], request.headers.authorization ?? []].flat();
      if (keys.join().includes(model.expiredKey)) return void response.writeHead(401).end();
      for (const key of keys) model.keys.add(key);
      model.meanwhile();
      const results = body.match(/"type":"(tool_result|function_call_output)"/g)?.length ?? 0;
      const events = api(`id${model.requests.push(body)}`, model.script[results]);
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(
        events
          .map(
            ([type, fields]) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`,
          )
          .join(""),
      );
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    model.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return model;
  }
}
