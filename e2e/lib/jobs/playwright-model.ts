// A model that has Playwright MCP's tools. Its actions do not reply with the page, but with the name of a file that
// holds the snapshot. So to go on, the model must either read that file or search the page, and each costs a call.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type Call, Model, named, type Shown } from "./model.ts";

/** A line of a snapshot is YAML, so it is in single quotes if the name has a colon in it. */
const CONTROL = /^ *- '?(\w+) ("(?:[^"\\]|\\.)*")/gm;
/** An address is shown as the page's own, under a link in a snapshot, or in HTML from the network log. */
const ADDRESS = /(?<=^ *- (?:\/url|Page URL): "?|<a href=")[^\s"]+/gm;

/** A field as `browser_fill_form` takes it, but with a pattern for its line in place of its ref. */
export interface Field {
  line: RegExp;
  type: "textbox" | "checkbox" | "radio" | "combobox";
  value: string;
}

/** The target for a control that was shown on an earlier page, which saves the call that would find its new ref. */
export const byName = (role: string, name: string) => `role=${role}[name=${JSON.stringify(name)}]`;

/** The ref on the first line of `reply` that matches. */
function refOf(reply: string, line: RegExp): string {
  const found = reply.split("\n").find((candidate) => line.test(candidate));
  return /\[ref=(\w+)\]/.exec(found ?? "")?.[1] ?? assert.fail(`no ref for ${line} in:\n${reply}`);
}

export class PlaywrightModel extends Model {
  /** The address that links on the current page are relative to. */
  #pageUrl = "";

  /** Searches the page, which costs far fewer bytes than its snapshot. The reply must show each of `awaited`. */
  find(regex: RegExp, ...awaited: RegExp[]): Promise<string> {
    return this.look("find", { regex: String(regex) }, awaited);
  }

  /** Reads the snapshot that an action's reply names. This is quicker than asking for a new one, and shorter. */
  async readSnapshot(reply: string): Promise<string> {
    const path = /\[Snapshot\]\((.+)\)/.exec(reply)?.[1];
    assert.ok(path, `no snapshot is named in:\n${reply}`);
    const start = performance.now();
    // The path is relative to the server's working folder.
    const snapshot = await readFile(join(`/proc/${this.mcp.pid}/cwd`, path), "utf8");
    const ms = performance.now() - start;
    return this.charge({ tool: "(read the file)", input: { path }, reply: snapshot, ms });
  }

  /** The address of the last link in `reply` with this name. */
  addressOf(reply: string, name: string): string {
    const lines = reply.split("\n");
    const link = lines.findLastIndex((line) => line.includes(named("link", name)));
    const address = link >= 0 && lines[link + 1]?.match(ADDRESS)?.[0];
    assert.ok(address, `no address for the link ${name} in:\n${reply}`);
    return new URL(address, this.#pageUrl).href;
  }

  /** Goes to a link's address. That is quicker than a click, after which Playwright MCP waits for half a second. */
  follow(reply: string, name: string): Promise<string> {
    return this.use("navigate", { url: this.addressOf(reply, name) });
  }

  click(reply: string, line: RegExp): Promise<string> {
    return this.use("click", { target: refOf(reply, line) });
  }

  fillForm(reply: string, fields: Field[]): Promise<string> {
    return this.use("fill_form", {
      fields: fields.map(({ line, type, value }) => ({
        name: line.source,
        target: refOf(reply, line),
        type,
        value,
      })),
    });
  }

  protected override charge(call: Call): string {
    this.#pageUrl = /^- Page URL: (\S+)/m.exec(call.reply)?.[1] ?? this.#pageUrl;
    return super.charge(call);
  }

  protected shownIn(reply: string): Shown {
    return {
      refs: reply.match(/(?<=\[ref=)\w+/g) ?? [],
      names: [...reply.matchAll(CONTROL)].map(([, role, name]) => `${role} ${name}`),
      addresses: (reply.match(ADDRESS) ?? []).map((path) => new URL(path, this.#pageUrl).href),
    };
  }

  protected meaningOf(target: string): string {
    return target.replace(/^role=(\w+)\[name=(".*")\]$/, "$1 $2");
  }
}
