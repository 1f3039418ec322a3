import { Connection } from "./connection.js";
import { Cursor } from "./cursor.js";
import { AgoraError } from "./errors.js";
import type { Input, Method, Output, Route } from "./routes.js";
import { type AgoraOptions, resolveSettings } from "./settings.js";
import type { CallOptions, Me, Schemas } from "./types.js";
import { createdWorkspace, Workspace } from "./workspace.js";

type CursorInfo = Schemas["Cursor"];

const ENDED: readonly Schemas["CursorStatus"][] = ["done", "failed", "cancelled"];
const WAIT_MS = 25_000;

export interface ListOptions extends CallOptions {
  namespace?: string;
}

/** A route's input may be left out if it requires none. */
type RouteCall<M extends Method, R extends Route<M>> =
  Record<string, never> extends Input<M, R> ? [input?: Input<M, R>] : [input: Input<M, R>];

/** A client for one gateway or standalone pod-agent, with one token. */
export class Agora {
  readonly url: string;
  readonly #connection: Connection;

  /** What the options leave out comes from the variables of a Cursor's Secret. */
  constructor(options: AgoraOptions = {}) {
    this.#connection = new Connection(resolveSettings(options, process.env));
    this.url = this.#connection.settings.url;
  }

  async me(options: CallOptions = {}): Promise<Me> {
    return (await this.request("GET", "/v1/me", options)) as Me;
  }

  /** The cursor whose token this client has. */
  async cursor(options?: CallOptions): Promise<Cursor> {
    const me = await this.me(options);
    if (me.kind !== "cursor") {
      throw new AgoraError("this token is not a cursor's; make one with createCursor()");
    }
    return new Cursor(this.#connection, me);
  }

  /** Names a workspace, as `name` or `namespace.name`. It makes no call. */
  workspace(id = this.#connection.settings.workspace): Workspace {
    if (id === undefined) throw new TypeError("name a workspace, or set AGORA_WORKSPACE");
    return new Workspace(this.#connection, id);
  }

  async workspaces({ signal, ...query }: ListOptions = {}): Promise<Schemas["Workspace"][]> {
    return (await this.request("GET", "/v1/workspaces", { query, signal })).items;
  }

  async createWorkspace(
    body: Schemas["NewWorkspace"],
    { signal }: CallOptions = {},
  ): Promise<Workspace> {
    const created = await this.request("POST", "/v1/workspaces", { body, signal });
    return createdWorkspace(this.#connection, created);
  }

  async pools({ signal, ...query }: ListOptions = {}): Promise<Schemas["Pool"][]> {
    return (await this.request("GET", "/v1/pools", { query, signal })).items;
  }

  /** Makes a cursor in a `workspace`, or in a desktop of its own from a `pool`. It acts with the new token. */
  async createCursor(
    fields: Schemas["NewCursor"] = {},
    { signal }: CallOptions = {},
  ): Promise<Cursor> {
    // A name from a variable that is not set must not send the cursor somewhere else.
    if ("pool" in fields && !fields.pool && !fields.workspace) {
      throw new TypeError("pool must be a pool's name");
    }
    const fallback = fields.pool ? undefined : this.#connection.settings.workspace;
    const body = { ...fields, workspace: fields.workspace ?? fallback };
    // A pod that is older than credentials refuses the field, even if it is empty.
    if (!body.credentials?.length) delete body.credentials;
    const { token, ...info } = await this.request("POST", "/v1/cursors", { body, signal });
    return new Cursor(this.#connection.with({ token: () => token }), info);
  }

  async cursors(workspace?: string, { signal }: CallOptions = {}): Promise<CursorInfo[]> {
    return (await this.request("GET", "/v1/cursors", { query: { workspace }, signal })).items;
  }

  getCursor(id: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    return this.request("GET", "/v1/cursors/{id}", { path: { id }, signal });
  }

  /** Cancels a cursor with its subtree. */
  cancelCursor(id: string, reason?: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    const input = { path: { id }, body: { reason }, signal };
    return this.request("POST", "/v1/cursors/{id}/cancel", input);
  }

  pauseCursor(id: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    return this.request("POST", "/v1/cursors/{id}/pause", { path: { id }, signal });
  }

  resumeCursor(id: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    return this.request("POST", "/v1/cursors/{id}/resume", { path: { id }, signal });
  }

  /** Cancels a cursor with its subtree, and forgets them. */
  deleteCursor(id: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    return this.request("DELETE", "/v1/cursors/{id}", { path: { id }, signal });
  }

  messageCursor(
    id: string,
    text: string,
    { signal }: CallOptions = {},
  ): Promise<Schemas["Message"]> {
    const input = { path: { id }, body: { text }, signal };
    return this.request("POST", "/v1/cursors/{id}/message", input);
  }

  /** Waits until a cursor has ended. */
  async waitForCursor(id: string, { signal }: CallOptions = {}): Promise<CursorInfo> {
    const input = { path: { id }, body: { wait_ms: WAIT_MS }, signal };
    for (;;) {
      const cursor = await this.request("POST", "/v1/cursors/{id}/wait", input);
      if (ENDED.includes(cursor.status)) return cursor;
    }
  }

  /** Calls any route that speaks JSON, spelled as in the OpenAPI document. */
  request<M extends Method, R extends Route<M>>(
    method: M,
    route: R,
    ...[input]: RouteCall<M, R>
  ): Promise<Output<M, R>> {
    return this.#connection.json(method, route, (input ?? {}) as Input<M, R>);
  }
}
