// Shows a transcript. An agent's Markdown becomes code and bold type at most: never HTML, a link or a picture.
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
import { useMemo, useState } from "preact/hooks";
import { Spinner } from "../ui/Button.tsx";
import { words } from "../ui/format.ts";
import { type Fields, text, type ToolCall, toolCall } from "./acp.ts";
import type { Entry, Transcript } from "./transcript.ts";

const SHOWN_CHARACTERS = 20_000;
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

export function TranscriptView({
  transcript: { entries, cut, turn },
  running,
}: {
  transcript: Transcript;
  running: boolean;
}) {
  return (
    <>
      {cut && <p class="note muted">Earlier messages are not shown.</p>}
      {entries.map((entry) => (
        <Shown key={entry.id} entry={entry} live={running && entry.id > turn} />
      ))}
    </>
  );
}

function Shown({ entry, live }: { entry: Entry; live: boolean }) {
  return useMemo(() => {
    switch (entry.type) {
      case "user":
        return <p class="prompt text">{entry.text}</p>;
      case "agent":
        return <Prose source={entry.text} />;
      case "thought":
        return (
          <details class="thought muted">
            <summary>Thinking</summary>
            <Prose source={entry.text} />
          </details>
        );
      case "tool":
        return <Tool call={entry.call} live={live} />;
      case "plan":
        return <Plan steps={entry.steps} />;
      case "note":
        return (
          <p
            class={entry.bad ? "notice text" : "note muted text"}
            data-tone={entry.bad ? "bad" : undefined}
          >
            {entry.text}
          </p>
        );
    }
  }, [entry, live]);
}

function Prose({ source }: { source: string }) {
  const inline = (part: string, index: number) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? (
      <code>{part.slice(1, -1)}</code>
    ) : (
      <strong>{part.replace(/^#+ |^\*\*|\*\*$/g, "")}</strong>
    );
  };
  const block = (part: string, index: number) => {
    if (index % 2 === 1) return <pre>{part.replace(/^\n|\n$/g, "")}</pre>;
    return (
      part.trim() && (
        <p class="text">
          {part
            .trim()
            .split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,4} .+$)/m)
            .map(inline)}
        </p>
      )
    );
  };
  return <div class="stack tight">{source.split(/^```.*$/m).map(block)}</div>;
}

function Tool({ call, live }: { call: Fields; live: boolean }) {
  const [open, setOpen] = useState(false);
  const read = toolCall(call);
  const Icon = KINDS.get(read.kind) ?? Wrench;
  return (
    <details class="tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon />
        <span class="clip grow">{read.title}</span>
        <Status status={read.status} live={live} />
      </summary>
      {open && <ToolDetails call={read} limit={SHOWN_CHARACTERS} />}
    </details>
  );
}

function Status({ status, live }: { status: string; live: boolean }) {
  const [tone, Icon] =
    status === "completed"
      ? ["good", CircleCheck]
      : status === "failed"
        ? ["bad", CircleX]
        : status === "in_progress"
          ? ["info", live ? Spinner : CircleDot]
          : ["plain", Circle];
  return (
    <span class="mark" data-tone={tone} role="img" aria-label={words(status || "pending")}>
      <Icon />
    </span>
  );
}

export function ToolDetails({
  call: { paths, input, output, diffs },
  limit = Infinity,
}: {
  call: ToolCall;
  limit?: number;
}) {
  const cut = (long: string) => (long.length > limit ? `${long.slice(0, limit)}…` : long);
  return (
    <div class="stack tight">
      {[...new Set([...paths, ...diffs.map(({ path }) => path)])].map((path) => (
        <p key={path} class="text muted small-print">
          {path}
        </p>
      ))}
      {diffs.map(({ path, before, after }) => (
        <pre key={path} class="excerpt diff" tabindex={0}>
          {before && <del data-tone="bad">{cut(before)}</del>}
          <ins data-tone="good">{cut(after)}</ins>
        </pre>
      ))}
      {input && (
        <pre class="excerpt" tabindex={0}>
          {cut(input)}
        </pre>
      )}
      {output && (
        <pre class="excerpt muted" tabindex={0}>
          {cut(output)}
        </pre>
      )}
    </div>
  );
}

function Plan({ steps }: { steps: Fields[] }) {
  return (
    <ol class="plan" aria-label="Plan">
      {steps.map((step, index) => (
        <li key={index}>
          <Status status={text(step.status)} live={false} />
          <p class="text">{text(step.content)}</p>
        </li>
      ))}
    </ol>
  );
}
