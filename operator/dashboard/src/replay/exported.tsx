// The script of an exported file. It shows the history and the media that the file's own elements hold.
import { render } from "preact";
import { useState } from "preact/hooks";
import { authorOf, type Exported, type LoadMedia, MEDIA_TYPES } from "./history.ts";
import { CursorChoice, Player } from "./Player.tsx";

/** The list is slow with many more steps than this, so earlier ones are shown on request. */
const STEPS_AT_ONCE = 2000;

const textOf = (id: string) => document.getElementById(encodeURIComponent(id))?.textContent;
const history = JSON.parse(textOf("history") ?? "") as Exported;
const cursors = new Map(
  history.steps.flatMap((step) => (step.cursor ? [[step.cursor, authorOf(step)] as const] : [])),
);

const load: LoadMedia = (kind, id) => {
  const base64 = textOf(`${kind}-${id}`);
  if (!base64) return Promise.reject(new Error("this file has no picture of this step"));
  const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  return Promise.resolve(new Blob([bytes], { type: MEDIA_TYPES[kind] }));
};

function Page() {
  const [cursor, pick] = useState("");
  const [most, setMost] = useState(STEPS_AT_ONCE);
  const steps = history.steps.filter((step) => !cursor || step.cursor === cursor);
  return (
    <>
      <h1>{history.title}</h1>
      {history.notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
      <Player
        history={{ ...history, steps: steps.slice(-most) }}
        load={load}
        filter={cursors.size > 1 && <CursorChoice cursors={cursors} value={cursor} pick={pick} />}
        earlier={
          steps.length > most && (
            <button onClick={() => setMost(most + STEPS_AT_ONCE)}>Show earlier steps</button>
          )
        }
      />
    </>
  );
}

document.title = history.title;
render(<Page />, document.querySelector("main") ?? document.body);
