// The way to the pod-agent. `src/memory/kept.rs` declares the messages.

/** Chromium defines this in our world only. */
declare function agoraKeep(message: string): void;

/** Chromium's own numbers for documents repeat when a tab changes its process. */
const id = crypto.getRandomValues(new Uint32Array(2)).join("-");

export function send(kind: string, fields: object = {}): void {
  agoraKeep(JSON.stringify({ document: id, kind, ...fields }));
}
