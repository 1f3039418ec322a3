// A launched agent's log, followed until the agent ends.
import { useEffect, useState } from "preact/hooks";
import { hasCode, send } from "../../api/client.ts";
import { batched } from "../../api/follow.ts";
import type { Cursor } from "../../api/types.ts";
import { Button } from "../../ui/Button.tsx";
import { Dialog } from "../../ui/Dialog.tsx";
import { count, explain } from "../../ui/format.ts";
import { Badge, Tail } from "../../ui/parts.tsx";

/** This is more than a workspace keeps, so only a log that grows while it is followed is cut here. */
const KEPT_CHARACTERS = 600_000;
const CUT = `[Only the last ${count(KEPT_CHARACTERS, "character")} are shown.]\n`;
const BATCH_MS = 100;
const TERMINAL_ESCAPES = /\p{Cc}\[[\d;?]*[a-zA-Z]/gu;

async function read(id: string, signal: AbortSignal, show: (text: string) => void): Promise<void> {
  const reply = await send(`/v1/cursors/${encodeURIComponent(id)}/logs?follow=1`, { signal });
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  const publish = batched(() => show(text.replace(TERMINAL_ESCAPES, "")), BATCH_MS);
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    text += chunk.value;
    if (text.length > KEPT_CHARACTERS) text = CUT + text.slice(-KEPT_CHARACTERS);
    publish();
  }
}

const whyNot = (error: unknown) =>
  hasCode(error, "not_found")
    ? "This log is gone. A workspace keeps those of its last 200 launched agents."
    : explain(error);

export function LogDialog({ cursor: { id, name } }: { cursor: Cursor }) {
  const [text, setText] = useState("");
  const [end, setEnd] = useState<{ error?: unknown }>();
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const reading = new AbortController();
    setEnd(undefined);
    read(id, reading.signal, setText).then(
      () => setEnd({}),
      (error) => reading.signal.aborted || setEnd({ error }),
    );
    return () => reading.abort();
  }, [id, attempt]);
  return (
    <Dialog title={`Log of ${name}`} wide>
      <div class="stack">
        <Tail class="log text" label="Log">
          {text || (end ? !end.error && "The log is empty." : "Nothing has been printed yet.")}
        </Tail>
        <div class="row">
          {end ? (
            <p class="muted text grow" role="status">
              {end.error ? whyNot(end.error) : "End of the log."}
            </p>
          ) : (
            <Badge tone="good" busy>
              Following
            </Badge>
          )}
          {end && (
            <Button class="small" onClick={() => setAttempt(attempt + 1)}>
              Reload
            </Button>
          )}
        </div>
      </div>
    </Dialog>
  );
}
