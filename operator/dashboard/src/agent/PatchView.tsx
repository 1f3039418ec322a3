// A patch, file by file. Only a part of a large one is drawn until the person asks for more.
import { ChevronDown, ChevronRight } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import type { Api } from "../api/types.ts";
import "../styles/patch.css";
import { Button } from "../ui/Button.tsx";
import { count } from "../ui/format.ts";
import { Badge, type Tone } from "../ui/parts.tsx";
import { type FileChange, type Line, parsePatch } from "./patch.ts";

const FILES_AT_ONCE = 100;
const LINES_AT_ONCE = 1000;
const LONG_LINE = 1000;
/** Control codes but for the tab, and marks that have no width or that reorder the text around them. */
const UNSEEN = /((?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff])/u;

const STATUSES: Record<FileChange["status"], [string, Tone] | undefined> = {
  added: ["Added", "good"],
  deleted: ["Deleted", "bad"],
  renamed: ["Renamed", "info"],
  modified: undefined,
};
const MODES = new Map([
  ["100644", "an ordinary file"],
  ["100755", "an executable file"],
  ["120000", "a symbolic link"],
  ["160000", "a submodule"],
]);

export function PatchView({
  diff: { patch, truncated },
  empty,
}: {
  diff: Api["Diff"];
  empty: string;
}) {
  const files = useMemo(() => parsePatch(patch), [patch]);
  const opened = useMemo(() => openAtFirst(files), [files]);
  const [shown, setShown] = useState(FILES_AT_ONCE);
  return (
    <>
      {truncated && (
        <p class="notice" data-tone="urgent">
          This diff is over 512 KiB, so only its start is here. Fetch the branch to see all of it.
        </p>
      )}
      {files.length === 0 && !truncated && <p class="muted">{empty}</p>}
      {files.slice(0, shown).map((file, index) => (
        <File
          key={index}
          file={file}
          startsOpen={opened.has(file)}
          isCut={truncated && index === files.length - 1}
        />
      ))}
      {files.length > shown && (
        <Button onClick={() => setShown(shown + FILES_AT_ONCE)}>
          Show more files ({(files.length - shown).toLocaleString("en")} left)
        </Button>
      )}
    </>
  );
}

/** A file too long for the room that is left stays closed, so that a generated one does not bury the others. */
function openAtFirst(files: FileChange[]): Set<FileChange> {
  if (files.length === 1) return new Set(files);
  const opened = new Set<FileChange>();
  let room = LINES_AT_ONCE;
  for (const file of files) {
    if (file.lines.length > room) continue;
    if (file.status === "deleted" && file.lines.length > 0) continue;
    room -= file.lines.length;
    opened.add(file);
  }
  return opened;
}

export function Counts({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span class="counts">
      <span data-tone="good">+{additions.toLocaleString("en")}</span>{" "}
      <span data-tone="bad">−{deletions.toLocaleString("en")}</span>
    </span>
  );
}

interface FileProps {
  file: FileChange;
  startsOpen: boolean;
  /** Whether the patch was cut off in this file, or just after it. */
  isCut: boolean;
}

function File({ file, startsOpen, isCut }: FileProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  const [shown, setShown] = useState(LINES_AT_ONCE);
  const status = STATUSES[file.status];
  const remarks = remarksOn(file, isCut);
  return (
    <details class="patch" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {isOpen ? <ChevronDown /> : <ChevronRight />}
        <span class="grow text path">
          {file.oldPath !== undefined && <span class="muted">{revealed(file.oldPath)} → </span>}
          {revealed(file.path)}
        </span>
        {status && <Badge tone={status[1]}>{status[0]}</Badge>}
        {file.lines.length > 0 && !isCut && (
          <Counts additions={file.additions} deletions={file.deletions} />
        )}
      </summary>
      {isOpen && (
        <>
          {remarks.length > 0 && <p class="muted">{remarks.join(" ")}</p>}
          <div class="lines">
            {file.lines.slice(0, shown).map((line, index) => (
              <Row key={index} line={line} />
            ))}
          </div>
          {file.lines.length > shown && (
            <p>
              <Button class="small" onClick={() => setShown(shown + LINES_AT_ONCE)}>
                Show more lines ({(file.lines.length - shown).toLocaleString("en")} left)
              </Button>
            </p>
          )}
        </>
      )}
      {isCut && <p class="muted">The diff is cut off here.</p>}
    </details>
  );
}

/** What the file's lines do not say. */
function remarksOn({ status, oldMode, newMode, isBinary, lines }: FileChange, isCut: boolean) {
  const remarks: string[] = [];
  const kind = (mode: string) => MODES.get(mode) ?? `a file of mode ${mode}`;
  if (oldMode && newMode) remarks.push(`It was ${kind(oldMode)}, and is now ${kind(newMode)}.`);
  else if (newMode && newMode !== "100644") remarks.push(`It is ${kind(newMode)}.`);
  if (isBinary) {
    remarks.push("The content is binary, and is not shown.");
  } else if (lines.length === 0 && !isCut) {
    const isEmpty = status === "added" || status === "deleted";
    remarks.push(isEmpty ? "The file is empty." : "The content is the same.");
  }
  return remarks;
}

/** The style sheet draws the numbers and the sign, so that copying a line copies only its text. */
function Row({ line }: { line: Line }) {
  const text = line.text.length > LONG_LINE ? <LongLine text={line.text} /> : revealed(line.text);
  switch (line.kind) {
    case "added":
      return (
        <div data-tone="good" data-after={line.after}>
          <ins>{text}</ins>
        </div>
      );
    case "removed":
      return (
        <div data-tone="bad" data-before={line.before}>
          <del>{text}</del>
        </div>
      );
    case "context":
      return (
        <div data-before={line.before} data-after={line.after}>
          <span>{text}</span>
        </div>
      );
    case "remark":
      return (
        <div class="remark">
          <span>{text}</span>
        </div>
      );
  }
}

function LongLine({ text }: { text: string }) {
  const [shown, setShown] = useState(LONG_LINE);
  return (
    <>
      {revealed(text.slice(0, shown))}
      {text.length > shown && (
        <button type="button" onClick={() => setShown(shown * 10)}>
          Show more ({count(text.length - shown, "character")} left)
        </button>
      )}
    </>
  );
}

/** Spells out the characters that could make code read otherwise than it runs. */
function revealed(text: string) {
  return text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    return <mark key={index}>{part === "\r" ? "CR" : `U+${code}`}</mark>;
  });
}
