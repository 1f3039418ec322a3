// The messages on a stream's WebSocket, as `pod-agent/api/src/stream.rs` defines them.

export interface Size {
  width: number;
  height: number;
}

export interface Pointer {
  cursor: string;
  name: string;
  color: string;
  x: number;
  y: number;
}

export type StreamEvent =
  | { type: "hello"; control: boolean; ice_servers: string[] }
  | ({ type: "screen" } & Size)
  | { type: "pointers"; items: Pointer[] }
  | { type: "showing_tab"; pointer: [number, number] | null }
  | { type: "showing_screen" }
  | { type: "answer"; sdp: string }
  | { type: "clipboard"; text: string }
  | { type: "problem"; error: string }
  | { type: "heartbeat" };

export type Input =
  | { action: "move"; x: number; y: number }
  | { action: "button"; button: number; down: boolean }
  | { action: "wheel"; dx: number; dy: number }
  | { action: "key"; keysym: number; down: boolean }
  | { action: "text" | "set_clipboard"; text: string }
  | { action: "copy" | "release" };

export type StreamRequest =
  | { type: "keyframe" }
  | { type: "pictures"; enabled: boolean }
  | { type: "offer"; sdp: string }
  | { type: "follow"; cursor: string | null }
  | ({ type: "input" } & Input);

/** A viewer offers this subprotocol and then its token, and the server chooses this one. */
export const STREAM_PROTOCOL = "agora";
export const CLOSE_SERVER_ERROR = 1011;
export const CLOSE_TOKEN_EXPIRED = 4401;
