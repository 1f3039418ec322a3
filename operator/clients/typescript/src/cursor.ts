import type { Connection } from "./connection.js";
import { Desktop } from "./desktop.js";
import { PersonRequest } from "./person.js";
import type { CallOptions, Schemas } from "./types.js";

type Info = Schemas["Cursor"];

/** One agent or script in a workspace. It acts with its own token. After a transfer, get it again. */
export class Cursor extends Desktop {
  readonly id: string;
  readonly name: string;
  readonly goal: string;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection, info: Info) {
    super(connection, info.workspace);
    this.id = info.id;
    this.name = info.name;
    this.goal = info.goal;
    this.#connection = connection;
  }

  /** Its token, to hand to an MCP client or another process. */
  get token(): string {
    return this.#connection.settings.token();
  }

  info({ signal }: CallOptions = {}): Promise<Info> {
    return this.#connection.json("GET", "/v1/cursors/{id}", { path: { id: this.id }, signal });
  }

  /** Ends it with any JSON as its result. This lets a pool delete its member. */
  async complete(result?: unknown, options?: CallOptions): Promise<void> {
    await this.call("cursor_complete", { result }, options);
  }

  async fail(reason: string, options?: CallOptions): Promise<void> {
    await this.call("cursor_fail", { reason }, options);
  }

  /** Asks for a person, as for a login. It returns at once, with a link to pass on. */
  async askPerson(reason: string, options?: CallOptions): Promise<PersonRequest> {
    const { data } = await this.call("human_request", { reason }, options);
    const { since, url } = data as { since: number; url: string };
    // Agora gives only a path unless it knows its public address.
    const link = url.startsWith("/") ? this.#connection.settings.url + url : url;
    return new PersonRequest(this, since, link);
  }
}
