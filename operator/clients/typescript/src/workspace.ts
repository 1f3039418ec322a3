import type { Connection } from "./connection.js";
import { Desktop } from "./desktop.js";
import type { CallOptions, Schemas } from "./types.js";

type Info = Schemas["Workspace"];

export interface DeleteOptions extends CallOptions {
  /** Delete its volume too. */
  purge?: boolean;
  /** Keep its volume, whatever its `storage.onDelete` says. */
  keep?: boolean;
}

/** A workspace, used with the token of the client that gave it. */
export class Workspace extends Desktop {
  readonly id: string;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection, id: string) {
    super(connection, id);
    this.id = id;
    this.#connection = connection;
  }

  info(options?: CallOptions): Promise<Info> {
    return this.#connection.json("GET", "/v1/workspaces/{id}", this.#input(options));
  }

  /** The credentials that its cursors can be granted, without their values. It wakes nothing. */
  async credentials(options?: CallOptions): Promise<Schemas["Credential"][]> {
    const input = this.#input(options);
    return (await this.#connection.json("GET", "/v1/workspaces/{id}/credentials", input)).items;
  }

  /** Wakes it. Any call that needs the workspace does so too. */
  resume(options?: CallOptions): Promise<Info> {
    return this.#connection.json("POST", "/v1/workspaces/{id}/resume", this.#input(options));
  }

  suspend(options?: CallOptions): Promise<Info> {
    return this.#connection.json("POST", "/v1/workspaces/{id}/suspend", this.#input(options));
  }

  /** Copies it, logins and home included. */
  async fork(name: string, options?: CallOptions): Promise<Workspace> {
    const input = { ...this.#input(options), body: { name } };
    const created = await this.#connection.json("POST", "/v1/workspaces/{id}/fork", input);
    return createdWorkspace(this.#connection, created);
  }

  takeControl(
    body: Schemas["TakeControl"] = {},
    options?: CallOptions,
  ): Promise<Schemas["Takeover"]> {
    const input = { ...this.#input(options), body };
    return this.#connection.json("POST", "/v1/workspaces/{id}/control-take", input);
  }

  /** Returns control, and answers requests for a person. */
  returnControl(body: Schemas["ReturnControl"] = {}, options?: CallOptions): Promise<Info> {
    const input = { ...this.#input(options), body };
    return this.#connection.json("POST", "/v1/workspaces/{id}/control-return", input);
  }

  delete({ signal, ...query }: DeleteOptions = {}): Promise<Info> {
    const input = { ...this.#input({ signal }), query };
    return this.#connection.json("DELETE", "/v1/workspaces/{id}", input);
  }

  #input({ signal }: CallOptions = {}) {
    return { path: { id: this.id }, signal };
  }
}

/**
 * A cursor's token reaches only its own workspace, so one that makes another gets a token for that.
 * @internal
 */
export function createdWorkspace(
  creator: Connection,
  { id, token }: Schemas["CreatedWorkspace"],
): Workspace {
  return new Workspace(token ? creator.with({ token: () => token }) : creator, id);
}
