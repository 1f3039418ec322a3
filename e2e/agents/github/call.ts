// One call of the API: the checks and the paging that its routes share.
import { notFound, page, Refusal, type Reply, invalidRequest } from "./replies.ts";
import type { Repository } from "./repository.ts";
import type { Incoming } from "./requests.ts";
import { Shapes } from "./shapes.ts";
import type { State } from "./state.ts";
import { type Area, covers, type Grant, type Level, notAccessible, reaches } from "./tokens.ts";

/** The routes by method and path, each written as in GitHub's description. */
export type Routes = Record<string, (call: Call) => Reply | Promise<Reply>>;

export class Call {
  readonly state: State;
  readonly request: Incoming;
  readonly parameters: Record<string, string>;
  readonly shapes: Shapes;
  readonly #api: string;

  constructor(state: State, request: Incoming, parameters: Record<string, string>) {
    this.state = state;
    this.request = request;
    this.parameters = parameters;
    this.#api = state.settings.url + (request.url.pathname.startsWith("/api/") ? "/api/v3" : "");
    this.shapes = new Shapes(state, this.#api);
  }

  grant(): Grant {
    const { token } = this.request;
    if (token === undefined) throw new Refusal(401, "Requires authentication");
    const grant = this.state.tokens.find(token);
    if (!grant) throw new Refusal(401, "Bad credentials");
    return grant;
  }

  get repositoryName(): string {
    return `${this.parameters.owner}/${this.parameters.repo}`;
  }

  /** The repositories are private, so one that the caller may not see does not exist. */
  repository(): Repository {
    if (this.request.token === undefined) throw notFound();
    const visible = reaches(this.grant(), this.repositoryName, this.state.people);
    const repository = this.state.repositories.named(this.repositoryName);
    if (!repository || !visible) throw notFound();
    return repository;
  }

  may(area: Area, level: Level): boolean {
    return covers(this.grant().permissions[area], level);
  }

  require(area: Area, level: Level): void {
    if (this.may(area, level)) return;
    const refusal = new Refusal(403, notAccessible(this.grant()));
    refusal.reply.headers["x-accepted-github-permissions"] = `${area}=${level}`;
    throw refusal;
  }

  /** The body, which must be a JSON object or empty. */
  input(): Record<string, any> {
    const { body, bytes } = this.request;
    if (bytes.length === 0) return {};
    if (body === undefined) throw new Refusal(400, "Problems parsing JSON");
    if (body === null || typeof body !== "object" || Array.isArray(body))
      throw invalidRequest(`For 'links/0/schema', ${JSON.stringify(body)} is not an object.`);
    return body;
  }

  /** The time in the query's `since`, in seconds. Without one it is before every time. */
  get since(): number {
    return Date.parse(this.request.query.since ?? "") / 1000 || 0;
  }

  /** GitHub's links to other pages name the repository by its id, and not as the request did. */
  page<T>(items: T[], shape: (item: T) => object): Reply {
    const rest = this.request.path.split("/").slice(4).join("/");
    const url = new URL(`${this.#api}/repositories/${this.repository().id}/${rest}`);
    url.search = this.request.url.search;
    return page(items, shape, url, this.state.settings.pageSize);
  }
}

/** Items with equal keys keep their order when ascending, and reverse it when descending. */
export function sorted<T>(items: T[], key: (item: T) => number, direction: string): T[] {
  const ascending = items.toSorted((a, b) => key(a) - key(b));
  return direction === "asc" ? ascending : ascending.reverse();
}
