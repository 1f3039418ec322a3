// The replay of a workspace, or of one of its cursors.
import { Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { bare, count } from "../ui/format.ts";
import { Failure, Loading } from "../ui/parts.tsx";
import { exportReplay } from "./export.ts";
import { authorOf } from "./history.ts";
import { CursorChoice, Player } from "./Player.tsx";
import { MAX_SHOWN, useHistory } from "./reading.ts";
import "./replay.css";

interface Props {
  workspace: string;
  /** The names of its cursors, by id. Those that the log mentions are added. */
  cursors: Map<string, string>;
  /** A cursor's id, or "" for all. */
  cursor: string;
}

export function ReplayDialog({ workspace, cursors, cursor: first }: Props) {
  const [cursor, pick] = useState(first);
  const title = cursor ? `Steps of ${cursors.get(cursor)}` : `All steps in ${bare(workspace)}`;
  return (
    <Dialog title={title} wide>
      <Replay key={cursor} {...{ workspace, cursors, cursor, title, pick }} />
    </Dialog>
  );
}

function Replay(props: Props & { title: string; pick: (cursor: string) => void }) {
  const { workspace, cursors, cursor, title, pick } = props;
  const { history, error, load, showEarlier, retry } = useHistory(workspace, cursor);
  if (error) return <Failure error={error} retry={retry} />;
  if (!history) return <Loading />;
  for (const step of history.steps) {
    if (step.cursor && !cursors.has(step.cursor)) cursors.set(step.cursor, authorOf(step));
  }
  const earlier =
    history.steps.length < MAX_SHOWN ? (
      <Button class="quiet" repeats onClick={showEarlier}>
        Show earlier steps
      </Button>
    ) : (
      <p class="replay-note">
        The list holds {count(MAX_SHOWN, "step")}. Choose a cursor or export it to see earlier ones.
      </p>
    );
  return (
    <>
      {history.problem && (
        <p class="notice text" data-tone="urgent">
          No video is being recorded: {history.problem}.
        </p>
      )}
      <Player
        history={history}
        load={load}
        filter={<CursorChoice cursors={cursors} value={cursor} pick={pick} />}
        tools={
          <Button icon={Download} onClick={() => exportReplay(workspace, cursor, title)}>
            Export
          </Button>
        }
        earlier={history.hasEarlier && earlier}
      />
    </>
  );
}
