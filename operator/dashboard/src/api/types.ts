// Short names for the types that `npm run typecheck` generates from the OpenAPI document.
import type { components } from "#api";

export type Api = components["schemas"];
export type Workspace = Api["Workspace"];
export type Pool = Api["Pool"];
export type Profile = Api["Profile"];
export type Cursor = Api["Cursor"];
export type WorkspaceEvent = Pick<Api["Event"], "id" | "time"> & Api["Notice"];

// The generator drops a tag that stands beside a `$ref`, so these two unions put theirs back.
export type Me = Extract<Api["Me"], { kind: string }>;
export type AgentEvent = Pick<Api["AgentEvent"], "id"> &
  (
    | Extract<Api["AgentEvent"], { type: string }>
    | (Api["PermissionRequest"] & { type: "permission_request" })
    | (Api["PermissionDecision"] & { type: "permission_decision" })
    | (Api["Error"] & { type: "error" })
  );
