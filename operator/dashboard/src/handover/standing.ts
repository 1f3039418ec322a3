// What the handover bar shows and does. The dashboard and a share link's page each supply it in their own way.
import { useMemo } from "preact/hooks";
import type { Api } from "../api/types.ts";
import { bare } from "../ui/format.ts";
import type { Handover } from "../viewer/protocol.ts";

export type Request = Api["Attention"];

export interface Standing {
  holder: Api["Actor"] | undefined;
  /** Whether this page has control. */
  isHere: boolean;
  /** Whether the holder is this person, wherever they are. */
  isSameAccount: boolean;
  /** Whether this page has asked for control, and has not got it yet. */
  isTaking: boolean;
  mayTakeOver: boolean;
  /** On the clock of `performance.now()`, which nobody can set wrong. */
  expiresAt: number | undefined;
  /** The cursor whose work has been brought to the front. */
  showing: string | undefined;
  /** Longest wait first. */
  requests: Request[];
}

export interface Actions {
  /** Takes control or keeps it, and brings that cursor's work to the front. */
  take(cursor: string | undefined): unknown;
  takeOver(cursor: string | undefined): unknown;
  keep(): unknown;
  giveBack(answer: Api["ReturnControl"]): unknown;
}

export function askerOf({ name, cursor }: Request): string {
  return name ?? (cursor ? bare(cursor) : "An agent");
}

export function useExpiry(handover: Handover | undefined): number | undefined {
  return useMemo(() => {
    const left = handover?.expires_in_ms;
    return typeof left === "number" ? performance.now() + left : undefined;
  }, [handover]);
}
