// The uploads of this page. They belong to no panel, so they go on when the person looks elsewhere.
import { type Signal, signal } from "@preact/signals";

export type UploadState =
  | { is: "waiting"; mayReplace: boolean }
  | { is: "sending"; bytes: number; sending: AbortController }
  | { is: "asking"; question: string }
  | { is: "done" }
  | { is: "cancelled"; note: string }
  | { is: "failed"; reason: string };

export interface Upload {
  workspace: string;
  folder: string[];
  file: File;
  state: Signal<UploadState>;
}

export const uploads = signal<Upload[]>([]);

export const uploadsTo = (workspace: string) =>
  uploads.value.filter((upload) => upload.workspace === workspace);

export const isIn = ({ state }: Upload, ...states: UploadState["is"][]) =>
  states.includes(state.value.is);

export const isOpen = (upload: Upload) => isIn(upload, "waiting", "sending", "asking");
