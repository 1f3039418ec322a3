// Shows a transcript, with a way to its earlier pages.
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Button } from "../ui/Button.tsx";
import { Loading } from "../ui/parts.tsx";
import { type Fields, text } from "./acp.ts";
import type { Feed } from "./feed.ts";
import { Markdown } from "./Markdown.tsx";
import { Decision, Status, Tool } from "./Tool.tsx";
import type { Entry } from "./transcript.ts";

export function TranscriptView({ feed, running }: { feed: Feed; running: boolean }) {
  const { transcript, problem } = feed;
  return (
    <>
      <Earlier feed={feed} />
      {!transcript && !problem && <Loading />}
      {transcript?.entries.map((entry, index) => (
        <Shown key={entry.id} entry={entry} live={running && index >= transcript.turn} />
      ))}
      {problem && (
        <p class="notice text" data-tone="urgent" role="status">
          {problem}
        </p>
      )}
    </>
  );
}

/** What the person was reading stays in its place as a page is put above it. */
function Earlier({ feed }: { feed: Feed }) {
  const row = useRef<HTMLDivElement>(null);
  const fromEnd = useRef<number | undefined>(undefined);
  useLayoutEffect(() => {
    const log = row.current?.parentElement;
    if (log && fromEnd.current !== undefined) log.scrollTop = log.scrollHeight - fromEnd.current;
    fromEnd.current = undefined;
  }, [feed.transcript]);
  const load = () => {
    const log = row.current?.parentElement;
    if (log) fromEnd.current = log.scrollHeight - log.scrollTop;
    return feed.loadEarlier();
  };
  return (
    <div ref={row} class="earlier">
      {feed.hasEarlier && (
        <Button class="small" onClick={load}>
          Show earlier messages
        </Button>
      )}
    </div>
  );
}

function Shown({ entry, live }: { entry: Entry; live: boolean }) {
  return useMemo(() => {
    switch (entry.type) {
      case "user":
        return <p class="prompt text">{entry.text}</p>;
      case "agent":
        return <Markdown source={entry.text} />;
      case "thought":
        return (
          <details class="thought muted">
            <summary>Thinking</summary>
            <Markdown source={entry.text} />
          </details>
        );
      case "tool":
        return <Tool call={entry.call} live={live} />;
      case "plan":
        return <Plan steps={entry.steps} />;
      case "decision":
        return <Decision outcome={entry.text} call={entry.call} />;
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
