// An agent at work in a real application. It sees only what the tools say, and never runs a script in the page.
import assert from "node:assert/strict";
import { BrowserAgent, refOf } from "../browser-agent.ts";
import { eventually } from "../poll.ts";
import type { Standalone } from "../standalone.ts";

/** A control's name, or a pattern for its line. */
type Wanted = string | RegExp;

export class Job {
  readonly agent: BrowserAgent;

  private constructor(agent: BrowserAgent) {
    this.agent = agent;
  }

  static async start(pod: Standalone): Promise<Job> {
    const cursor = await pod.cursor({ permissions: ["browser"] });
    const agent = new BrowserAgent(cursor.id, async (tool, input) => {
      assert.notEqual(tool, "browser_eval");
      const { body } = await cursor.attempt(tool, input);
      if (process.env.AGORA_TEST_LOG)
        console.error(`> ${tool} ${JSON.stringify(input)}\n${body.text ?? body.error}\n`);
      return body;
    });
    return new Job(agent);
  }

  /** The whole page, once `pattern` matches it. Applications go on drawing long after they have loaded. */
  read(pattern: RegExp): Promise<string> {
    return this.#once(`the page to match ${pattern}`, (page) => {
      assert.match(page, pattern);
      return page;
    });
  }

  /** The ref of a control, once the page has it. */
  ref(wanted: Wanted): Promise<string> {
    return this.#once(`the control ${wanted}`, (page) => refOf(page, wanted));
  }

  async click(wanted: Wanted): Promise<string> {
    return this.agent.use("click", { ref: await this.ref(wanted) });
  }

  async fill(wanted: Wanted, text: string): Promise<string> {
    return this.agent.use("fill", { ref: await this.ref(wanted), text });
  }

  press(keys: string): Promise<string> {
    return this.agent.use("press", { keys });
  }

  #once<T>(what: string, check: (page: string) => T): Promise<T> {
    return eventually(what, async () => check((await this.agent.readAll()).join("\n")), {
      timeoutMs: 90_000,
    });
  }
}

/** Asserts that `text` has each of `lines` in this order, each at the end of a line and all starting in one column. */
export function assertAligned(text: string, lines: string[]): void {
  const shown = text.split("\n");
  const margins = new Set<number>();
  let position = -1;
  for (const line of lines) {
    position = shown.findIndex((candidate, index) => index > position && candidate.endsWith(line));
    assert.ok(position >= 0, `${JSON.stringify(line)} is missing from:\n${text}`);
    margins.add(shown[position]!.replaceAll(/\[e\d+\]/g, "").length - line.length);
  }
  assert.equal(margins.size, 1, `the lines do not start in one column in:\n${text}`);
}
