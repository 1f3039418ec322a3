// The API's own types, under the names that the OpenAPI document gives them.
import type { components } from "./api.generated.js";

/** Every type of the API by its name, as in `Schemas["Checkpoint"]`. */
export type Schemas = components["schemas"];

export type ToolArguments = Schemas["ToolArguments"];
export type ToolName = keyof ToolArguments;

/** Who a token belongs to. The generator drops the `kind` that the document gives beside a `$ref`. */
export type Me =
  Extract<Schemas["Me"], { kind: string }> | ({ kind: "cursor" } & Schemas["Cursor"]);

export interface CallOptions {
  /** Aborting hangs up, which stops the call. What was already done stays done. */
  signal?: AbortSignal | undefined;
}
