import type { Schemas } from "./types.js";

/** A call failed. The subclass says who ended it. */
export class AgoraError extends Error {
  override name = "AgoraError";
}

/** Agora refused the call, or failed at it. */
export class ApiError extends AgoraError {
  override name = "ApiError";
  /** Later versions of Agora may add codes. */
  readonly code: Schemas["Code"];
  readonly status: number;
  /** With `locked`, the lock that is in the way. */
  readonly lock: Schemas["Lock"] | undefined;
  /** How long Agora asks the caller to wait before it tries again. */
  readonly retryAfterMs: number | undefined;

  constructor(body: Schemas["Error"], status: number, retryAfterMs?: number) {
    super(body.error);
    this.code = body.code;
    this.status = status;
    this.lock = body.lock ?? undefined;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Something other than Agora answered, such as a proxy in front of it. The call may have run. */
export class ProxyError extends AgoraError {
  override name = "ProxyError";
  readonly status: number;

  constructor(status: number, server: string | undefined) {
    const who = server ? ` (${server.slice(0, 80)})` : "";
    super(`something in front of Agora${who} ${whatItDid(status)} (HTTP ${status})`);
    this.status = status;
  }
}

/** The connection could not be made, broke or went silent. Once it was made, the call may have run. */
export class TransportError extends AgoraError {
  override name = "TransportError";
}

function whatItDid(status: number): string {
  if (status === 413) return "refuses a request this large; raise its limit on bodies";
  if (status === 504) return "gave up waiting for it, so the call may have run";
  if (status >= 500) return "got no answer from it, so the call may have run";
  if (status === 401 || status === 403) return "refused the call";
  if (status >= 300 && status < 400) {
    return "redirects the call; check the URL, and whether it should begin with https";
  }
  return "answered in its place; check the URL";
}

export function hasCode(error: unknown, code: Schemas["Code"]): error is ApiError {
  return error instanceof ApiError && error.code === code;
}
