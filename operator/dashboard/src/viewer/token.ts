// What a share link's token says about itself, as `ViewerClaims` in `pod-agent/api/src/token.rs` defines it.
import { STREAM_PROTOCOL } from "./protocol.ts";

/** Whether the text could be a token at all. A browser throws rather than send anything else as a subprotocol. */
export const isWellFormed = (token: string) => /^[\w.-]+$/.test(token) && token !== STREAM_PROTOCOL;

/** The server enforces this. The page reads it only so as to offer nothing that would be refused. */
export function onlyWatches(token: string): boolean {
  const claims = /^agv_([\w-]+)\./.exec(token)?.[1];
  if (!claims) return false;
  try {
    return JSON.parse(atob(claims.replaceAll("-", "+").replaceAll("_", "/"))).c === false;
  } catch {
    return false;
  }
}
