// Sends the uploads in turn. Each ends by itself, so one that fails stops no other.
import { signal } from "@preact/signals";
import { hasCode } from "../../../api/client.ts";
import { edits } from "../../../state/query.ts";
import { route } from "../../../state/route.ts";
import { bare, bytes, count, moment } from "../../../ui/format.ts";
import { toast } from "../../../ui/Toasts.tsx";
import { type Entry, find, put, reasonOf } from "./requests.ts";
import { isIn, isOpen, type Upload, type UploadState, uploads } from "./uploads.ts";

/** HTTP/1.1 allows a page six connections, and the live view and the lists need the others. */
const AT_ONCE = 2;
const MOST_UPLOADS = 1000;
const LARGEST_FILE = 4 * 2 ** 30;

addEventListener("beforeunload", (event) => {
  if (uploads.value.some(isOpen)) event.preventDefault();
});

export function startUploads(workspace: string, folder: string[], files: File[]): void {
  if (uploads.value.length + files.length > MOST_UPLOADS)
    uploads.value = uploads.value.filter((upload) => !isIn(upload, "done", "cancelled"));
  if (uploads.value.length + files.length > MOST_UPLOADS) {
    const limit = count(MOST_UPLOADS, "upload");
    toast(`None of these files was uploaded, because the list holds ${limit} at most.`, "bad");
    return;
  }
  const added = files.map((file) => {
    const state = signal<UploadState>({ is: "waiting", mayReplace: false });
    return { workspace, folder, file, state };
  });
  uploads.value = [...uploads.value, ...added];
  sendNext();
}

export function replace(upload: Upload): void {
  upload.state.value = { is: "waiting", mayReplace: true };
  sendNext();
}

export function retry(upload: Upload): void {
  upload.state.value = { is: "waiting", mayReplace: false };
  sendNext();
}

export function cancel(upload: Upload): void {
  const state = upload.state.value;
  let note = "Cancelled.";
  if (state.is === "asking") note = "Not uploaded. The old file stays.";
  if (state.is === "sending") {
    state.sending.abort();
    if (state.bytes === upload.file.size)
      note = "Cancelled at the very end, so it may have arrived.";
  }
  upload.state.value = { is: "cancelled", note };
}

export function clearFinished(workspace: string): void {
  uploads.value = uploads.value.filter(
    (upload) => upload.workspace !== workspace || isOpen(upload),
  );
}

function sendNext(): void {
  const room = AT_ONCE - uploads.value.filter((upload) => isIn(upload, "sending")).length;
  const waiting = uploads.value.filter((upload) => isIn(upload, "waiting"));
  for (const upload of waiting.slice(0, room)) void see(upload);
}

/** Takes one upload from waiting to its outcome. */
async function see(upload: Upload): Promise<void> {
  const before = upload.state.value;
  const mayReplace = before.is === "waiting" && before.mayReplace;
  const sending = new AbortController();
  upload.state.value = { is: "sending", bytes: 0, sending };
  const outcome = await attempt(upload, mayReplace, sending).catch((error): UploadState => ({
    is: "failed",
    reason: reasonOf(error),
  }));
  if (!sending.signal.aborted) {
    upload.state.value = outcome;
    announce(upload, outcome);
  }
  sendNext();
  if (!uploads.value.some((other) => isIn(other, "sending"))) edits.value++;
}

async function attempt(
  { workspace, folder, file, state }: Upload,
  mayReplace: boolean,
  sending: AbortController,
): Promise<UploadState> {
  if (file.size > LARGEST_FILE) throw new Error("a file can be 4 GiB at most");
  const path = [...folder, file.name];
  // A browser reads a refusal only after it has sent everything, so it is quicker to look first.
  // The upload itself decides in any case.
  const look = () => find(workspace, path);
  const old = await look();
  if (old && (isFolder(old) || !mayReplace)) return clash(old);
  const progress = (sent: number) => {
    if (!sending.signal.aborted) state.value = { is: "sending", bytes: sent, sending };
  };
  try {
    await put(workspace, path, file, { mayReplace, signal: sending.signal, progress });
    return { is: "done" };
  } catch (error) {
    const appeared = hasCode(error, "conflict") && (await look());
    if (appeared) return clash(appeared);
    throw error;
  }
}

const isFolder = ({ folder, link }: Entry) => folder && link == null;

function clash(old: Entry): UploadState {
  if (isFolder(old)) return { is: "failed", reason: "A folder has that name." };
  const question =
    old.link == null
      ? `A file of ${bytes(old.bytes)}, changed ${moment(old.modified_at)}, has that name. Replacing it cannot be undone.`
      : `A link to ${old.link} has that name. Replacing removes the link, and leaves what it points to.`;
  return { is: "asking", question };
}

/** Tells a person who is looking at something else. */
function announce({ workspace, file }: Upload, outcome: UploadState): void {
  const { workspace: shown, query } = route.value;
  if (shown === workspace && query.get("tab") === "files") return;
  const subject = `“${file.name}” to ${bare(workspace)}`;
  if (outcome.is === "failed") toast(`The upload of ${subject} failed. ${outcome.reason}`, "bad");
  if (outcome.is === "asking")
    toast(`The upload of ${subject} would replace a file. Answer under Files.`, "bad");
  if (uploads.value.every((upload) => isIn(upload, "done", "cancelled")))
    toast("The uploads have finished.");
}
