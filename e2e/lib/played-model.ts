// A stand-in for Anthropic's Messages API and OpenAI's Responses API, whose turns a test plays one at a time.
import assert from "node:assert/strict";
import { EventEmitter, on, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export const LAST_WORDS = "All done.";
const USAGE = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };

/** A member of a toolset, with its input. */
export type Use = [name: string, input?: object];

export interface ToolResult {
  isError: boolean;
  text: string;
  /** Base64. */
  image?: string;
  state?: { tabs: any[]; state_changes?: any[] };
}

class PlayedModel implements Disposable {
  /** The body of the request that awaits an answer. */
  request: any;
  #arrivals = new EventEmitter();
  #queue = on(this.#arrivals, "request");
  #response!: ServerResponse;
  #program!: Promise<string>;
  #ids = 0;
  #server = createServer(async (request, response) =>
    this.#arrivals.emit("request", await json(request), response),
  );

  /** Starts a program with the variables that lead both vendors' SDKs here, and waits for its first request. */
  async begin(program: (env: Record<string, string>) => Promise<string>): Promise<this> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    this.#program = program({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "stand-in",
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: "stand-in",
      OPENAI_AGENTS_DISABLE_TRACING: "1",
    });
    await this.#nextRequest();
    return this;
  }

  protected id(prefix: string): string {
    return `${prefix}_${++this.#ids}`;
  }

  /** Answers, and waits for the next request. It fails with the program's error if that ends instead. */
  protected async exchange(body: object): Promise<void> {
    this.#answer(body);
    await this.#nextRequest();
  }

  protected async conclude(body: object): Promise<void> {
    this.#answer(body);
    assert.ok((await this.#program).includes(LAST_WORDS));
  }

  #answer(body: object): void {
    this.#response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  }

  async #nextRequest(): Promise<void> {
    const ended = this.#program.then((output) => assert.fail(`the program ended: ${output}`));
    [this.request, this.#response] = (await Promise.race([this.#queue.next(), ended])).value;
  }

  [Symbol.dispose](): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}

export class PlayedClaude extends PlayedModel {
  readonly #toolset: string;

  constructor(toolset: "computer" | "browser") {
    super();
    this.#toolset = toolset;
  }

  async turn(...uses: Use[]): Promise<ToolResult[]> {
    const blocks = uses.map(([name, input = {}]) => ({
      type: "tool_use",
      id: this.id("toolu"),
      toolset_name: this.#toolset,
      name,
      input,
    }));
    await this.exchange(this.#message(blocks, "tool_use"));
    const results: any[] = this.request.messages.at(-1).content;
    assert.deepEqual(
      results.map((result) => result.tool_use_id),
      blocks.map(({ id }) => id),
    );
    return results.map(readResult);
  }

  /** The result of one member, which must succeed. */
  async use(...use: Use): Promise<ToolResult> {
    const [result] = await this.turn(use);
    assert.ok(result && !result.isError, `${use[0]} failed: ${result?.text}`);
    return result;
  }

  /** The text of one member's result, which must be an error. */
  async refused(...use: Use): Promise<string> {
    const [result] = await this.turn(use);
    assert.ok(result?.isError, `${use[0]} was not refused: ${result?.text}`);
    return result.text;
  }

  finish(): Promise<void> {
    return this.conclude(this.#message([{ type: "text", text: LAST_WORDS }], "end_turn"));
  }

  #message(content: object[], stop_reason: string): object {
    const { model } = this.request;
    const id = this.id("msg");
    return { id, type: "message", role: "assistant", model, content, stop_reason, usage: USAGE };
  }
}

/** Also checks the rules that Anthropic's types state for a `browser_state` block. */
function readResult({ content, is_error }: any): ToolResult {
  const blocks: any[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const of = (type: string) => blocks.filter((block) => block.type === type);
  const [state] = of("browser_state");
  if (state) {
    const ids: string[] = state.tabs.map((tab: any) => tab.tab_id);
    assert.ok(!is_error);
    assert.equal(new Set(ids).size, ids.length);
    assert.equal(state.tabs.filter((tab: any) => tab.active).length, Math.min(ids.length, 1));
    assert.notDeepEqual(state.state_changes, []);
  }
  const texts = of("text").map((block) => block.text);
  return { isError: !!is_error, text: texts.join("\n"), image: of("image")[0]?.source.data, state };
}

export class PlayedGpt extends PlayedModel {
  /** Plays one call with a batch of actions. Gives its screenshot, and any message that follows it. */
  turn(...actions: object[]): Promise<{ image: string; message?: string }> {
    return this.#call({ actions });
  }

  /** The preview model gives one action at a time. */
  previewTurn(action: object): Promise<{ image: string; message?: string }> {
    return this.#call({ action });
  }

  finish(): Promise<void> {
    const content = [{ type: "output_text", text: LAST_WORDS, annotations: [] }];
    return this.conclude(this.#responseOf({ type: "message", role: "assistant", content }));
  }

  async #call(fields: object): Promise<{ image: string; message?: string }> {
    const call_id = this.id("call");
    const call = { type: "computer_call", call_id, pending_safety_checks: [], ...fields };
    await this.exchange(this.#responseOf(call));
    const input: any[] = this.request.input;
    const [result, message] = input.slice(input.findLastIndex((item) => item.call_id === call_id));
    assert.equal(result.type, "computer_call_output");
    const [kind, image] = result.output.image_url.split(",");
    assert.equal(kind, "data:image/png;base64");
    return { image, message: message?.content };
  }

  #responseOf(item: object): object {
    const output = [{ id: this.id("item"), status: "completed", ...item }];
    const { model } = this.request;
    return { id: this.id("resp"), object: "response", status: "completed", model, output };
  }
}
