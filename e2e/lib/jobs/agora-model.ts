// A model that has Agora's tools.
import { controls } from "../browser-agent.ts";
import type { Mcp } from "../peers.ts";
import { type Brief, Model, named, type Shown } from "./model.ts";

/** A browser tool's name without `browser_`, and its arguments. */
export type Step = [tool: string, input: object];

export const find = (query: string): Step => ["find", { query }];
export const click = (target: string): Step => ["click", { target }];

export class AgoraModel extends Model {
  /** The workspace's home folder, where a job's check finds the files that were saved. */
  readonly home: string;

  constructor(mcp: Mcp, brief: Brief, home: string) {
    super(mcp, brief);
    this.home = home;
  }

  steps(...steps: Step[]): Promise<string> {
    return this.use("steps", { steps: steps.map(([tool, input]) => ({ tool, arguments: input })) });
  }

  protected shownIn(reply: string): Shown {
    // The lines of a step's result are indented.
    const found = controls(reply.replace(/^ {3}/gm, ""));
    return {
      refs: found.map(({ ref }) => ref),
      names: found.map(({ role, name }) => named(role, name)),
      addresses: reply.match(/(?<=\bURL: )\S+/g) ?? [],
    };
  }

  protected meaningOf(target: string): string {
    // States may follow the name, to choose among controls that share it.
    return /^\w+ "(?:[^"\\]|\\.)*"/.exec(target)?.[0] ?? target;
  }
}
