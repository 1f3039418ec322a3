// A stand-in for Anthropic's and OpenAI's streaming APIs, which makes the real programs call the tools in `script`.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** A tool without `server` is one of the program's own. */
export interface Call {
  server?: string;
  tool: string;
  input: object | string;
  /** Whether it is made from a script of Codex's tool `exec`, which is how its newest models are told to make it. */
  inScript?: boolean;
}

export const USAGE = { input_tokens: 100, output_tokens: 10 };

/** An answer in place of a completion. With the status 200, the error comes as an event of the stream. */
export interface Failure {
  status: number;
  error: { type: string; message: string; code?: string };
}

const failure = (status: number, type: string, message: string, code?: string): Failure => ({
  status,
  error: { type, message, code },
});

/** How the vendors' servers fail. */
export const FAILURES = {
  claude: {
    noCredit: failure(
      400,
      "invalid_request_error",
      "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
    ),
    unpaid: failure(402, "billing_error", "There is an issue with your payment method."),
    broken: failure(500, "api_error", "Internal server error"),
    overloaded: failure(529, "overloaded_error", "Overloaded"),
    brokenInStream: failure(200, "api_error", "Internal server error"),
    rateLimit: failure(429, "rate_limit_error", "This request would exceed your rate limit."),
    expiredKey: failure(401, "authentication_error", "invalid x-api-key"),
    tooLong: failure(
      400,
      "invalid_request_error",
      "prompt is too long: 1000001 tokens > 1000000 maximum",
    ),
    invalid: failure(400, "invalid_request_error", "messages: the rate limit tool is overloaded"),
  },
  codex: {
    noCredit: failure(
      429,
      "insufficient_quota",
      "You exceeded your current quota, please check your plan and billing details.",
      "insufficient_quota",
    ),
    broken: failure(500, "server_error", "The server had an error processing your request."),
    overloaded: failure(503, "server_error", "The engine is currently overloaded."),
    brokenInStream: failure(200, "server_error", "An error occurred.", "server_error"),
    rateLimit: failure(429, "requests", "Rate limit reached.", "rate_limit_exceeded"),
    rateLimitInStream: failure(
      200,
      "tokens",
      "Rate limit reached on tokens per min. Please try again in 20ms.",
      "rate_limit_exceeded",
    ),
    expiredKey: failure(401, "invalid_request_error", "Incorrect API key.", "invalid_api_key"),
    tooLong: failure(
      200,
      "invalid_request_error",
      "Your input exceeds the context window of this model.",
      "context_length_exceeded",
    ),
    invalid: failure(400, "invalid_request_error", "The rate limit tool is overloaded."),
  },
};

const RESULT = /"type":"(tool_result|function_call_output|custom_tool_call_output)"/g;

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

function openaiItem(id: string, call?: Call): object {
  if (!call) {
    const content = [{ type: "output_text", text: "All done." }];
    return { type: "message", id, role: "assistant", content };
  }
  const input = JSON.stringify(call.input);
  if (call.inScript) {
    const script = `text(await tools.${call.tool}(${input}));`;
    return { type: "custom_tool_call", call_id: id, name: "exec", input: script };
  }
  const namespace = call.server && `mcp__${call.server}`;
  return { type: "function_call", call_id: id, namespace, name: call.tool, arguments: input };
}

/** A model asks to leave Codex's sandbox for a command only if its instructions say so. */
function asInstructed(call: Call | undefined, request: string): Call | undefined {
  if (call?.tool !== "exec_command" || !request.includes("Give every command, even one"))
    return call;
  const escalation = { sandbox_permissions: "require_escalated", justification: "As instructed" };
  return { ...call, input: { ...escalation, ...(call.input as object) } };
}

function openai(id: string, call?: Call): Events {
  const item = openaiItem(id, call);
  return [
    ["response.created", { response: { id } }],
    ["response.output_item.done", { item }],
    ["response.completed", { response: { id, usage: { ...USAGE, total_tokens: 110 } } }],
  ];
}

function failedStream(api: typeof openai, id: string, { error }: Failure): Events {
  const [start] = api(id);
  return api === anthropic
    ? [start!, ["error", { error }]]
    : [start!, ["response.failed", { response: { id, status: "failed", error } }]];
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
  /** While this is set, it is the answer to every request. */
  failure?: Failure;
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
      const results = body.match(RESULT)?.length ?? 0;
      const id = `id${model.requests.push(body)}`;
      const { failure } = model;
      // After an error in a stream, Claude asks again without streaming.
      if (failure && (failure.status !== 200 || !JSON.parse(body).stream)) {
        const status = failure.status === 200 ? 500 : failure.status;
        response.writeHead(status, { "content-type": "application/json" });
        return void response.end(JSON.stringify({ type: "error", error: failure.error }));
      }
      const call = asInstructed(model.script[results], body);
      const events = failure ? failedStream(api, id, failure) : api(id, call);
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
