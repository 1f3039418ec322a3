// A script plays a model that does one job. This file measures its calls, and holds it to what a model could know:
//
// - It runs no script in the page.
// - It sends only refs, names of controls and addresses that an earlier reply of the same job has shown, apart from
//   the address that it starts at. A name from an earlier page counts as shown.
// - It searches a page only for roles and for words of its instructions.
import assert from "node:assert/strict";
import { soon } from "../poll.ts";
import type { Mcp } from "../peers.ts";

const SCRIPTING_TOOL = /eval|run_code/;
const ROLES = ["button", "checkbox", "combobox", "link", "radio", "textbox"];

/** All that the model is told. */
export interface Brief {
  /** The address to start at. */
  readonly url: string;
  readonly instructions: string;
}

export interface Call {
  tool: string;
  input: object;
  reply: string;
  ms: number;
}

/** A control's role and name in one form for both tools, such as `button "Save"`. */
export const named = (role: string, name: string) => `${role} ${JSON.stringify(name)}`;

/** What one reply shows. */
export interface Shown {
  refs: string[];
  /** Each is in the form that `named` gives. */
  names: string[];
  addresses: string[];
}

const wordsOf = (text: string) => text.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];

export abstract class Model {
  /** The calls that the job is charged for. */
  readonly calls: Call[] = [];
  protected readonly mcp: Mcp;
  readonly #refs = new Set<string>();
  readonly #names = new Set<string>();
  readonly #addresses: Set<string>;
  readonly #vocabulary: Set<string>;

  constructor(mcp: Mcp, brief: Brief) {
    this.mcp = mcp;
    this.#addresses = new Set([brief.url]);
    this.#vocabulary = new Set([...ROLES, ...wordsOf(brief.instructions)]);
  }

  protected abstract shownIn(reply: string): Shown;

  /** The ref or the name that a `target` argument stands for. */
  protected abstract meaningOf(target: string): string;

  /** Calls `browser_<tool>`, which must succeed. */
  async use(tool: string, input: object): Promise<string> {
    return this.charge(await this.#send(tool, input));
  }

  /**
   * Calls a tool that only reads, until its reply has all of `awaited`. Only the last call is charged, because a real
   * model takes seconds between calls and so would not have found the page still drawing itself.
   */
  protected async look(tool: string, input: object, awaited: RegExp[]): Promise<string> {
    // A broken rule must fail now, because inside the loop it would only be tried again.
    this.#assertKnown(input);
    const call = await soon(`${JSON.stringify(input)} to show ${awaited}`, async () => {
      const attempt = await this.#send(tool, input);
      for (const pattern of awaited) assert.match(attempt.reply, pattern);
      return attempt;
    });
    return this.charge(call);
  }

  /** Counts a call, and lets later calls use what its reply shows. */
  protected charge(call: Call): string {
    this.calls.push(call);
    const { refs, names, addresses } = this.shownIn(call.reply);
    for (const ref of refs) this.#refs.add(ref);
    for (const name of names) this.#names.add(name);
    for (const address of addresses) this.#addresses.add(address);
    return call.reply;
  }

  async #send(tool: string, input: object): Promise<Call> {
    this.#assertKnown({ tool, input });
    const start = performance.now();
    const reply = await this.mcp.call(`browser_${tool}`, input);
    return { tool, input, reply, ms: performance.now() - start };
  }

  /** Checks arguments at every depth, so that the steps of a batch and the fields of a form obey the rules too. */
  #assertKnown(input: object): void {
    for (const [key, value] of Object.entries(input)) {
      if (typeof value === "object") this.#assertKnown(value);
      else if (typeof value === "string") this.#assertArgumentKnown(key, value);
    }
  }

  #assertArgumentKnown(key: string, value: string): void {
    switch (key) {
      case "tool":
        assert.doesNotMatch(value, SCRIPTING_TOOL, "a job may not run a script in the page");
        break;
      case "ref":
      case "to_ref":
        assert.ok(this.#refs.has(value), `no reply has shown the ref ${value}`);
        break;
      case "target":
      case "startTarget":
      case "endTarget": {
        const meaning = this.meaningOf(value);
        assert.ok(
          this.#refs.has(meaning) || this.#names.has(meaning),
          `no reply has shown ${meaning}`,
        );
        break;
      }
      case "url":
        assert.ok(this.#addresses.has(value), `no reply has shown the address ${value}`);
        break;
      case "query":
      case "regex":
        // The flags after a pattern's last slash are not words.
        for (const word of wordsOf(value.replace(/\/i$/, "")))
          assert.ok(this.#vocabulary.has(word), `"${word}" is not in the instructions`);
        break;
    }
  }
}
