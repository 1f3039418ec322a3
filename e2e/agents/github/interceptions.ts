// Lets a test hold, fail or drop a chosen request, before or after the request has taken effect.
import { type Failure, failureReply, type Reply } from "./replies.ts";
import type { LoggedRequest } from "./requests.ts";

/** A string must equal, and an expression match, a line such as "POST /repos/acme/shop/pulls". */
export type Match = string | RegExp | ((request: LoggedRequest) => boolean);

export type Moment = "before" | "after";

/** To drop a request is to close its connection without a reply. */
export type Outcome = "proceed" | "drop" | Failure;

export interface Interception {
  /** Gives the first request that got to the chosen moment. */
  reached: Promise<LoggedRequest>;
  /** Lets no further request match. */
  cancel(): void;
}

interface Rule {
  match: Match;
  moment: Moment;
  left: number;
  outcome: Outcome | Promise<Outcome>;
  reach(request: LoggedRequest): void;
}

function matches(match: Match, request: LoggedRequest): boolean {
  if (typeof match === "function") return match(request);
  const line = `${request.method} ${request.path}`;
  return typeof match === "string" ? match === line : line.search(match) >= 0;
}

export class Interceptions {
  readonly #rules: Rule[] = [];

  add(match: Match, moment: Moment, outcome: Rule["outcome"], times: number): Interception {
    const { promise, resolve } = Promise.withResolvers<LoggedRequest>();
    const rule = { match, moment, outcome, left: times, reach: resolve };
    this.#rules.push(rule);
    return { reached: promise, cancel: () => void (rule.left = 0) };
  }

  /** Calls `answer`, unless the request is stopped before it takes effect. */
  async around(request: LoggedRequest, answer: () => Promise<Reply>): Promise<Reply | "drop"> {
    const stopped = await this.#at("before", request);
    if (stopped) return stopped;
    const reply = await answer();
    return (await this.#at("after", request)) ?? reply;
  }

  async #at(moment: Moment, request: LoggedRequest): Promise<Reply | "drop" | undefined> {
    const rule = this.#rules.find(
      (it) => it.moment === moment && it.left > 0 && matches(it.match, request),
    );
    if (!rule) return undefined;
    rule.left--;
    rule.reach(request);
    const outcome = await rule.outcome;
    if (outcome === "proceed") return undefined;
    return outcome === "drop" ? outcome : failureReply(outcome);
  }
}
