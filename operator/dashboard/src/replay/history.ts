// What the replay shows, whether that comes from a workspace or from an exported file.
import type { Api } from "../api/types.ts";
import { bare, person } from "../ui/format.ts";

export type Step = Api["LoggedAction"];
export type Gap = Api["ActionGap"];
export type Part = Api["RecordingPart"];

export interface History {
  /** Oldest first. */
  steps: Step[];
  gaps: Gap[];
  parts: Part[];
}

export type MediaKind = "recordings" | "pictures";
export type LoadMedia = (kind: MediaKind, id: string) => Promise<Blob>;

/** An exported file has this as JSON in its element `history`. */
export interface Exported extends History {
  title: string;
  /** What the export had to leave out. */
  notes: string[];
}

export const MEDIA_TYPES = { recordings: "video/mp4", pictures: "image/jpeg" };

/** Frames are over 30 ms apart, so this is within the step's own however its time was rounded. */
const INTO_FRAME_MS = 10;

export const hasFailed = (step: Step) => step.outcome !== "ok";

export const authorOf = (step: Step) =>
  step.cursor ? (step.name ?? bare(step.cursor)) : person(step.person ?? "");

export interface Moment {
  part: Part;
  seconds: number;
}

/** Where the video shows a step. One that did nothing on the screen is shown by how the screen was when it ended. */
export function momentOf(step: Step, parts: Part[]): Moment | undefined {
  if (step.scene && step.scene.shown_in !== "video") return undefined;
  const time = step.scene ? Date.parse(step.scene.time) : Date.parse(step.time) + step.duration_ms;
  const part = parts.findLast(
    ({ start, end }) =>
      Date.parse(start) <= time + INTO_FRAME_MS && time <= Date.parse(end) + INTO_FRAME_MS,
  );
  return part && { part, seconds: (time + INTO_FRAME_MS - Date.parse(part.start)) / 1000 };
}

/** The few words after a step's tool that tell it from its neighbours. */
export function subjectOf(step: Step): string {
  const given = step.arguments as Record<string, unknown>;
  const telling = ["url", "keys", "key", "command", "path", "expression", "query", "action"];
  const text = telling.map((name) => given[name]).find((value) => typeof value === "string");
  return step.target ?? text ?? step.summary.split("\n", 1).join("");
}
