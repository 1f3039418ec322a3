// A tool call, and the decision on one. Each opens to show all that the call was given and gave.
import {
  Brain,
  Circle,
  CircleCheck,
  CircleDot,
  CircleX,
  FileText,
  Globe,
  Pencil,
  Search,
  Terminal,
  Trash2,
  Wrench,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { Spinner } from "../ui/Button.tsx";
import { type Fields, statusName, type ToolCall, toolCall } from "./acp.ts";

const KINDS = new Map(
  Object.entries({
    read: FileText,
    edit: Pencil,
    move: Pencil,
    delete: Trash2,
    search: Search,
    execute: Terminal,
    think: Brain,
    fetch: Globe,
  }),
);
const MARKS = new Map(
  Object.entries({
    completed: { tone: "good", Icon: CircleCheck },
    failed: { tone: "bad", Icon: CircleX },
    in_progress: { tone: "info", Icon: CircleDot },
  }),
);

export function Tool({ call, live }: { call: Fields; live: boolean }) {
  const [open, setOpen] = useState(false);
  const read = toolCall(call);
  const Icon = KINDS.get(read.kind) ?? Wrench;
  return (
    <details class="tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon />
        <span class={open ? "text grow" : "clip grow"}>{read.title}</span>
        <Status status={read.status} live={live} />
      </summary>
      {open && <ToolDetails call={read} />}
    </details>
  );
}

export function Decision({ outcome, call }: { outcome: string; call: Fields | undefined }) {
  const [open, setOpen] = useState(false);
  if (!call) return <p class="note muted text">{outcome}</p>;
  const read = toolCall(call);
  return (
    <details class="decision" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="note muted text">{outcome}</summary>
      {open && (
        <>
          <p class="text">The request was: {read.title}</p>
          <ToolDetails call={read} />
        </>
      )}
    </details>
  );
}

export function Status({ status, live }: { status: string; live: boolean }) {
  const { tone, Icon } = MARKS.get(status) ?? { tone: "plain", Icon: Circle };
  return (
    <span class="mark" data-tone={tone} role="img" aria-label={statusName(status)}>
      {live && status === "in_progress" ? <Spinner /> : <Icon />}
    </span>
  );
}

export function ToolDetails({ call: { paths, input, output, diffs } }: { call: ToolCall }) {
  return (
    <div class="stack tight">
      {[...new Set([...paths, ...diffs.map(({ path }) => path)])].map((path) => (
        <p key={path} class="text muted small-print">
          {path}
        </p>
      ))}
      {diffs.map(({ before, after }, index) => (
        <pre key={index} class="excerpt diff" tabindex={0}>
          {before && <del data-tone="bad">{before}</del>}
          <ins data-tone="good">{after}</ins>
        </pre>
      ))}
      {input && (
        <pre class="excerpt" tabindex={0}>
          {input}
        </pre>
      )}
      {output && (
        <pre class="excerpt muted" tabindex={0}>
          {output}
        </pre>
      )}
    </div>
  );
}
