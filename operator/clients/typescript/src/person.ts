import type { Cursor } from "./cursor.js";
import { AgoraError, ApiError } from "./errors.js";
import type { CallOptions, Schemas } from "./types.js";

export interface Answer {
  outcome: Schemas["Answer"];
  note: string | undefined;
  by: Schemas["Actor"];
}

const ENDINGS = ["cursor.done", "cursor.failed", "cursor.cancelled"];

/** A cursor's request for a person. */
export class PersonRequest {
  /** Where a person answers it. The link lets nobody in: whoever opens it signs in first. */
  readonly url: string;
  readonly #cursor: Cursor;
  readonly #since: number;

  /** @internal */
  constructor(cursor: Cursor, since: number, url: string) {
    this.#cursor = cursor;
    this.#since = since;
    this.url = url;
  }

  /** Waits for the answer, even one that has come already. An abort leaves the request open. */
  async wait({ signal }: CallOptions = {}): Promise<Answer> {
    const { id } = this.#cursor;
    const types = ["control.returned", "human.withdrawn", ...ENDINGS];
    for await (const event of this.#cursor.events({ since: this.#since, types, signal })) {
      if (event.type === "control.returned") {
        // A takeover can also end with no answer, or with one to somebody else.
        if (event.outcome && (event.cursor ?? id) === id) {
          return { outcome: event.outcome, note: event.note ?? undefined, by: event.by };
        }
      } else if (event.type === "gap") {
        await this.#checkStillOpen({ signal });
      } else if ("cursor" in event && event.cursor === id) {
        if (event.type === "human.withdrawn") break;
        const error = "this cursor ended before a person answered";
        throw new ApiError({ code: "cursor_ended", error }, 409);
      }
    }
    throw new AgoraError("the request was withdrawn before a person answered");
  }

  async withdraw(options?: CallOptions): Promise<void> {
    await this.#cursor.call("cursor_status", { withdraw_request: true }, options);
  }

  async #checkStillOpen(options: CallOptions): Promise<void> {
    const { data } = await this.#cursor.call("workspace_info", {}, options);
    const { needs_you } = data as Schemas["Workspace"];
    if (!needs_you.some(({ cursor }) => cursor === this.#cursor.id)) {
      throw new AgoraError("the request is closed, and the log no longer has all events since it");
    }
  }
}
