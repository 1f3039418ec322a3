// A cursor that uses the browser tools as a model does: it sees only their text.
import assert from "node:assert/strict";

/** The bound on every reply, in bytes. */
const MAX_REPLY = 12_000;

export interface ToolReply {
  text?: string;
  note?: string;
  error?: string;
  code?: string;
  image?: { mime_type: string; data: string };
}

export interface Control {
  ref: string;
  role: string;
  name: string;
  /** Its value and states. */
  rest: string;
  line: string;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
/** In a table's row, a control ends with its cell, at the next control, or at the dot before more words. */
const CONTROL = new RegExp(
  String.raw`(?<!\\)\[(e\d+)\] (\w+)(?: (${QUOTED}))?((?:${QUOTED}|(?! \|| · | \[e\d).)*)`,
  "g",
);

/** The controls in a snapshot, or the new and changed ones in an action's reply. */
export function controls(text: string): Control[] {
  const isOfPage = (line: string) =>
    !/^(- | {2}\S|(Clicked|Filled|Typed|Sent|Chose|Hovering|Scrolled|Dragged|The look) )/.test(
      line,
    );
  const found = text
    .split("\n")
    .filter(isOfPage)
    .flatMap((line) => [...line.matchAll(CONTROL)]);
  return found.map(([line, ref, role, name, rest]) => ({
    ref: ref!,
    role: role!,
    name: JSON.parse(name ?? '""'),
    rest: rest!.trim(),
    line,
  }));
}

/** A snapshot's lines, without their refs, which depend on what was read before. */
export function body(snapshot: string): string[] {
  return snapshot
    .split(/^Title: .*\n/m)[1]!
    .replace(/(?<!\\)\[e\d+\] /g, "")
    .split("\n");
}

/** The ref of the first control with this name, or whose line matches. */
export function refOf(text: string, wanted: string | RegExp): string {
  const found = controls(text).find(({ name, line }) =>
    typeof wanted === "string" ? name === wanted : wanted.test(line),
  );
  assert.ok(found, `no control is ${wanted} in:\n${text}`);
  return found.ref;
}

export function tabOf(text: string): number {
  const found = /\[tab:(\d+)\]/.exec(text);
  assert.ok(found, `no tab is named in:\n${text}`);
  return Number(found[1]);
}

export class BrowserAgent {
  readonly id: string;
  readonly send: (tool: string, input: object) => Promise<ToolReply>;

  constructor(id: string, send: BrowserAgent["send"]) {
    this.id = id;
    this.send = send;
  }

  /** Calls `browser_<tool>`, which must succeed within the bound on replies. */
  async use(tool: string, input: object = {}): Promise<string> {
    const { text, error } = await this.send(`browser_${tool}`, input);
    assert.ok(
      text !== undefined,
      `browser_${tool} ${JSON.stringify(input).slice(0, 200)} failed: ${error}`,
    );
    assert.ok(
      Buffer.byteLength(text) <= MAX_REPLY,
      `browser_${tool} gave ${Buffer.byteLength(text)} bytes`,
    );
    return text;
  }

  /** Calls `browser_<tool>`, which must fail, and returns why. */
  async refused(tool: string, input: object = {}): Promise<string> {
    const { text, error } = await this.send(`browser_${tool}`, input);
    assert.ok(error !== undefined, `browser_${tool} was not refused: ${text}`);
    return error;
  }

  visit(url: string): Promise<string> {
    return this.use("navigate", { url });
  }

  click(snapshot: string, control: string | RegExp): Promise<string> {
    return this.use("click", { ref: refOf(snapshot, control) });
  }

  fill(snapshot: string, control: string | RegExp, text: string): Promise<string> {
    return this.use("fill", { ref: refOf(snapshot, control), text });
  }

  async value(expression: string, input: object = {}): Promise<any> {
    const json = await this.use("eval", { expression, ...input });
    return json === "undefined" ? undefined : JSON.parse(json);
  }

  /** A snapshot's parts, as a reader who follows its last line gets them. `between` runs after each. */
  async readAll(between = async () => {}): Promise<string[]> {
    const parts = [await this.use("snapshot")];
    while (/^\[Part \d+ of \d+[.:]/.test(parts.at(-1)!.split("\n").at(-1)!)) {
      await between();
      parts.push(await this.use("snapshot", { page: parts.length + 1 }));
    }
    return parts;
  }
}
