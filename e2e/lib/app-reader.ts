// A cursor that uses desktop apps as a model does: it sees only the tools' text, takes no picture and never sleeps.
import assert from "node:assert/strict";
import { refOf } from "./browser-agent.ts";
import type { Caller } from "./standalone.ts";

/** A control's name, or a pattern for its line. */
type Wanted = string | RegExp;

export class AppReader {
  readonly caller: Caller;
  /** All that it has been shown, the latest first. */
  #shown = "";

  constructor(caller: Caller) {
    this.caller = caller;
  }

  async #send(tool: string, input: object) {
    const { body } = await this.caller.attempt(`desktop_${tool}`, input);
    if (process.env.AGORA_TEST_LOG)
      console.error(`> ${tool} ${JSON.stringify(input)}\n${body.text ?? body.error}\n`);
    return body;
  }

  /** Calls `desktop_<tool>`, which must succeed within the bound on replies. */
  async use(tool: string, input: object = {}): Promise<string> {
    const { text, error } = await this.#send(tool, input);
    assert.ok(text !== undefined, `desktop_${tool} ${JSON.stringify(input)} failed: ${error}`);
    assert.ok(Buffer.byteLength(text) <= 12_000);
    this.#shown = `${text}\n${this.#shown}`;
    return text;
  }

  /** Calls `desktop_<tool>`, which must fail, and returns why. */
  async refused(tool: string, input: object = {}): Promise<string> {
    const { text, error } = await this.#send(tool, input);
    assert.ok(error !== undefined, `desktop_${tool} was not refused: ${text}`);
    return error;
  }

  /** The ref that a reply has most lately given for a control. */
  ref(wanted: Wanted): string {
    return refOf(this.#shown, wanted);
  }

  launch(command: string, ...args: string[]): Promise<string> {
    return this.use("launch", { command, args });
  }

  click(wanted: Wanted): Promise<string> {
    return this.use("click", { ref: this.ref(wanted) });
  }

  type(wanted: Wanted, text: string): Promise<string> {
    return this.use("type", { ref: this.ref(wanted), text });
  }

  key(keys: string): Promise<string> {
    return this.use("key", { keys });
  }

  /** Opens a CSV file in LibreOffice Calc, past the dialogs of its first start. */
  async openInCalc(path: string): Promise<void> {
    assert.match(
      await this.use("launch", { command: "soffice", args: ["--calc", path] }),
      /Your focus: .*Text Import/,
    );
    await this.click("OK");
    await this.use("wait", { window: "Tip of the Day", timeout_ms: 45_000 });
    await this.click("OK");
    await this.use("wait", { window: "LibreOffice Calc", text: "Sheet 1 of 1" });
  }
}

/** The id of the window that a reply gives as the caller's focus. */
export function focusOf(reply: string): number {
  const found = /Your focus: \[win:(\d+)\]/.exec(reply);
  assert.ok(found, `no focus is named in:\n${reply}`);
  return Number(found[1]);
}
