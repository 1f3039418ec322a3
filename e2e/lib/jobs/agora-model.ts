// A model that has Agora's tools.
import { controls, refOf } from "../browser-agent.ts";
import type { Mcp } from "../peers.ts";
import { type Brief, Model, named, type Shown } from "./model.ts";

/** A browser tool's name without `browser_`, and its arguments. */
export type Step = [tool: string, input: object];

export class AgoraModel extends Model {
  /** The workspace's home folder, where a job's check finds the files that were saved. */
  readonly home: string;

  constructor(mcp: Mcp, brief: Brief, home: string) {
    super(mcp, brief);
    this.home = home;
  }

  /** Clicks the first control in `reply` that has this name, or whose line matches. */
  click(reply: string, control: string | RegExp): Promise<string> {
    return this.use("click", { ref: refOf(reply, control) });
  }

  steps(...steps: Step[]): Promise<string> {
    return this.use("steps", { steps: steps.map(([tool, input]) => ({ tool, arguments: input })) });
  }

  /** Returns `reply` if it shows `awaited`. If the page drew that later, this costs a call for a new snapshot. */
  async showing(awaited: RegExp, reply: string): Promise<string> {
    return awaited.test(reply) ? reply : this.look("snapshot", {}, [awaited]);
  }

  protected shownIn(reply: string): Shown {
    const found = controls(reply);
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
