// Each upload's progress, question or result.
import { X } from "lucide-preact";
import { Button } from "../../../ui/Button.tsx";
import { FormDialog, openDialog } from "../../../ui/Dialog.tsx";
import { bytes, count } from "../../../ui/format.ts";
import { useHasBeenSeen } from "../../../ui/slips.ts";
import { Losses } from "../Losses.tsx";
import { cancel, clearFinished, replace, retry } from "./uploader.ts";
import { isIn, isOpen, type Upload, type UploadState, uploadsTo } from "./uploads.ts";

export function UploadList({ workspace }: { workspace: string }) {
  const all = uploadsTo(workspace);
  const having = (state: UploadState["is"]) => all.filter((upload) => isIn(upload, state));
  const asking = having("asking");
  const failed = having("failed");
  const open = all.filter(isOpen);
  // An answer or a new question moves the rows, so nothing is replaced until they have been seen again.
  const hasBeenSeen = useHasBeenSeen(asking.length);
  if (all.length === 0) return null;
  const summary = [
    `${having("done").length} of ${count(all.length, "file")} uploaded`,
    failed.length > 0 && `${failed.length} failed`,
    asking.length > 0 && `${asking.length} to answer`,
  ];
  return (
    <section class="uploads stack tight" aria-label="Uploads">
      <div class="row">
        <strong class="grow" role="status">
          {summary.filter(Boolean).join(" · ")}
        </strong>
        <Button
          class="quiet small"
          disabled={open.length === all.length}
          onClick={() => clearFinished(workspace)}
        >
          Clear finished
        </Button>
      </div>
      <ul class="list">
        {all.map((upload) => (
          <Row key={upload} upload={upload} mayAnswer={hasBeenSeen} />
        ))}
      </ul>
      {open.length > 1 && (
        <div class="row">
          {asking.length > 1 && (
            <Button class="small" onClick={() => openDialog(<ReplaceDialog uploads={asking} />)}>
              Replace {asking.length} files…
            </Button>
          )}
          <span class="grow" />
          <Button class="quiet small" onClick={() => open.forEach(cancel)}>
            Cancel the rest
          </Button>
        </div>
      )}
    </section>
  );
}

const pathOf = ({ folder, file }: Upload) => [...folder, file.name].join("/");

/** It replaces only the files that it names, however many more have asked since it opened. */
function ReplaceDialog({ uploads }: { uploads: Upload[] }) {
  const title = `Replace ${count(uploads.length, "file")}?`;
  return (
    <FormDialog title={title} verb="Replace" danger submit={async () => uploads.forEach(replace)}>
      <Losses title="What these hold now is lost">
        {uploads.map((upload) => (
          <li key={upload} class="text">
            {pathOf(upload)}
          </li>
        ))}
      </Losses>
    </FormDialog>
  );
}

/** What stops an upload is always at the right, and what sends it is always below. */
function Row({ upload, mayAnswer }: { upload: Upload; mayAnswer: boolean }) {
  const { file } = upload;
  const state = upload.state.value;
  return (
    <li data-tone={TONES[state.is]}>
      <div class="grow stack snug">
        <p class="text">{pathOf(upload)}</p>
        {state.is === "sending" && (
          <progress
            max={file.size || 1}
            value={state.bytes}
            aria-label={`Upload of ${file.name}`}
          />
        )}
        <p class="outcome text small-print">{inWords(state, file)}</p>
        {state.is === "asking" && (
          <Button key="replace" class="small" disabled={!mayAnswer} onClick={() => replace(upload)}>
            Replace
          </Button>
        )}
        {state.is === "failed" && (
          <Button key="retry" class="small" onClick={() => retry(upload)}>
            Try again
          </Button>
        )}
      </div>
      {isOpen(upload) && (
        <Button
          class="quiet small"
          icon={X}
          label={`Do not upload ${file.name}`}
          onClick={() => cancel(upload)}
        />
      )}
    </li>
  );
}

const TONES = {
  waiting: "plain",
  sending: "plain",
  asking: "urgent",
  done: "good",
  cancelled: "plain",
  failed: "bad",
};

function inWords(state: UploadState, file: File): string {
  switch (state.is) {
    case "waiting":
      return "Waiting for its turn";
    case "sending":
      return `${bytes(state.bytes)} of ${bytes(file.size)}`;
    case "asking":
      return state.question;
    case "done":
      return "Uploaded.";
    case "cancelled":
      return state.note;
    case "failed":
      return `Not uploaded. ${state.reason}`;
  }
}
