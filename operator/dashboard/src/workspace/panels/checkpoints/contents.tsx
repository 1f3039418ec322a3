// How a checkpoint and what it holds are named.
import type { Api } from "../../../api/types.ts";
import { moment } from "../../../ui/format.ts";
import { LongText } from "../../../ui/LongText.tsx";

export type Checkpoint = Api["Checkpoint"];

/** Each suspend replaces this one, and it takes no other's room. */
export const isAutomatic = ({ id }: Checkpoint) => id === "suspend";

export const hasProfile = ({ snapshot_bytes }: Checkpoint) => snapshot_bytes != null;

export function nameOf(checkpoint: Checkpoint): string {
  if (isAutomatic(checkpoint)) return "Before the last suspend";
  return checkpoint.label || `Checkpoint of ${moment(checkpoint.created_at)}`;
}

export const tabItem = ({ id, title, url }: Api["Tab"]) => (
  <li key={id}>
    <LongText lines={2}>{title || "Untitled"}</LongText>
    <div class="muted small-print">
      <LongText lines={1}>{url}</LongText>
    </div>
  </li>
);

export const appItem = ({ command, args }: Api["App"], index: number) => (
  <li key={`app ${index}`}>
    <LongText lines={2}>{[command, ...args].join(" ")}</LongText>
  </li>
);
