// The cursor tree.
import { ListVideo, MousePointer2, Plug } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Cursor } from "../../api/types.ts";
import { openReplay } from "../../replay/open.tsx";
import { workspaceLink } from "../../state/route.ts";
import { Button } from "../../ui/Button.tsx";
import { openDialog } from "../../ui/Dialog.tsx";
import { count } from "../../ui/format.ts";
import { Empty, Loaded } from "../../ui/parts.tsx";
import { ConnectDialog } from "../ConnectDialog.tsx";
import { usePage } from "../context.ts";
import { Card } from "./cursors/Card.tsx";
import { type Families, families, isClosedChat } from "./cursors/family.ts";
import { type Names, useNames } from "./words.ts";

const SIBLINGS = 50;

export function Cursors() {
  const { workspace, rights, cursors } = usePage();
  const connect = rights.operate && (
    <Button icon={Plug} onClick={() => openDialog(<ConnectDialog workspace={workspace} />)}>
      Get a token
    </Button>
  );
  return (
    <Loaded query={cursors}>
      {(all) =>
        all.length === 0 ? (
          <Empty
            icon={MousePointer2}
            title="No cursors yet"
            action={
              <div class="row">
                {connect}
                {workspace.status !== "created" && <AllSteps />}
              </div>
            }
          >
            Each agent that works here is a cursor, with its own token, tabs and pointer.
          </Empty>
        ) : (
          <Tree all={families(all)} />
        )
      }
    </Loaded>
  );
}

/** The log also has the steps of people, and of cursors that have been forgotten. */
function AllSteps() {
  const { workspace, cursors } = usePage();
  return (
    <Button
      class="quiet small"
      icon={ListVideo}
      onClick={() => openReplay(workspace.id, cursors.data ?? [])}
    >
      All steps
    </Button>
  );
}

function Tree({ all }: { all: Families }) {
  const { workspace } = usePage();
  const who = useNames();
  const roots = all.get(undefined) ?? [];
  const shown = roots.filter((cursor) => !isClosedChat(cursor, all));
  const closed = roots.length - shown.length;
  return (
    <>
      <div class="row">
        <h2 class="grow">Cursors</h2>
        <AllSteps />
      </div>
      <Family all={all} siblings={shown} pausedWith={undefined} who={who} />
      {closed > 0 && (
        <p class="muted small-print">
          {count(closed, "session")} with an agent {closed === 1 ? "has" : "have"} ended. The
          history is under <a href={workspaceLink(workspace.id, "agent")}>Agent</a>.
        </p>
      )}
    </>
  );
}

interface FamilyProps {
  all: Families;
  siblings: Cursor[];
  pausedWith: Cursor | undefined;
  who: Names;
}

function Family({ all, siblings, pausedWith, who }: FamilyProps) {
  const [limit, setLimit] = useState(SIBLINGS);
  if (siblings.length === 0) return null;
  return (
    <ul class="tree">
      {siblings.slice(0, limit).map((cursor) => (
        <li key={cursor.id}>
          <Card cursor={cursor} pausedWith={pausedWith} who={who} />
          <Family
            all={all}
            siblings={all.get(cursor.id) ?? []}
            pausedWith={pausedWith ?? (cursor.status === "paused" ? cursor : undefined)}
            who={who}
          />
        </li>
      ))}
      {siblings.length > limit && (
        <li>
          <Button class="quiet" onClick={() => setLimit(limit + SIBLINGS)}>
            Show more ({siblings.length - limit})
          </Button>
        </li>
      )}
    </ul>
  );
}
