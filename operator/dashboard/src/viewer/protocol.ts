// The messages on a stream's WebSocket, as `pod-agent/api/src/stream.rs` defines them.
import type { Api } from "../api/types.ts";

export interface Size {
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Pointer {
  cursor: string;
  name: string;
  color: string;
  x: number;
  y: number;
}

/** Who has control, and who waits for a person. Only a viewer that may give input is told. */
export interface Handover {
  holder: Api["Actor"] | null;
  /** Whether someone has control, and this viewer's input is taken. */
  yours: boolean;
  /** Whether `take_control` would take it from a holder who is someone else. */
  may_take_over: boolean;
  expires_in_ms: number | null;
  /** The cursor whose tab or window this takeover last brought to the front. */
  showing: string | null;
  requests: Api["Attention"][];
}

/** The text field that has the focus in the tab on the screen, in screen pixels. */
export interface Field extends Size {
  x: number;
  y: number;
  kind: "text" | "username" | "password" | "code";
  /** The origin of the frame that it is in. */
  origin: string;
}

export type StreamEvent =
  | { type: "hello"; control: boolean; ice_servers: string[] }
  | ({ type: "screen" } & Size)
  | { type: "pointers"; items: Pointer[] }
  | { type: "showing_tab"; pointer: [number, number] | null }
  | { type: "tab_unavailable"; reason: string }
  | { type: "showing_screen" }
  | ({ type: "handover" } & Handover)
  | { type: "field"; field: Field | null }
  | { type: "answer"; sdp: string }
  | { type: "clipboard"; text: string }
  | { type: "problem"; error: string }
  | { type: "heartbeat" };

/** The inputs that are answered by a `clipboard` event. */
export type Copy = "copy" | "copy_new" | "copy_selection";

export type Input =
  | { action: "move"; x: number; y: number }
  | { action: "button"; button: number; down: boolean }
  | { action: "wheel"; dx: number; dy: number }
  | { action: "key"; keysym: number; down: boolean }
  | { action: "text" | "set_clipboard"; text: string }
  | { action: Copy | "release" };

export type StreamRequest =
  | { type: "keyframe" }
  | { type: "pictures"; enabled: boolean }
  | { type: "offer"; sdp: string }
  | { type: "follow"; cursor: string | null }
  | { type: "take_control"; cursor: string | null }
  | ({ type: "return_control" } & Api["ReturnControl"])
  | ({ type: "input" } & Input);

/** A viewer offers this subprotocol and then its token, and the server chooses this one. */
export const STREAM_PROTOCOL = "agora";
export const CLOSE_SERVER_ERROR = 1011;
export const CLOSE_TOKEN_EXPIRED = 4401;
