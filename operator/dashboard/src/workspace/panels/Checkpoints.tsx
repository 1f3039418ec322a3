// The states that a workspace can go back to.
import { History, Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at, items } from "../../api/client.ts";
import { useQuery } from "../../state/query.ts";
import { isMe } from "../../state/session.ts";
import { Button } from "../../ui/Button.tsx";
import { openDialog } from "../../ui/Dialog.tsx";
import { actorName, bytes, count } from "../../ui/format.ts";
import { LongText } from "../../ui/LongText.tsx";
import { Ago, Empty, Loaded } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { appItem, type Checkpoint, nameOf, tabItem } from "./checkpoints/contents.tsx";
import { DeleteDialog, listTabs, RestoreDialog, TakeDialog } from "./checkpoints/dialogs.tsx";
import { useNames } from "./words.ts";

const newestFirst = (a: Checkpoint, b: Checkpoint) =>
  Date.parse(b.created_at) - Date.parse(a.created_at);

/** Why nothing can be restored now. A restore replaces every tab, so anyone else's lock forbids it. */
function useHindrance(): string | undefined {
  const { workspace, pulse } = usePage();
  const who = useNames();
  const locks = useQuery(
    () => items(api.GET("/v1/workspaces/{id}/locks", at(workspace.id))),
    pulse,
  );
  const lock = locks.data?.find(({ holder }) => !isMe(holder));
  if (!lock) return undefined;
  const name = lock.holder.kind === "cursor" ? who(lock.holder.name) : actorName(lock.holder);
  const deed = lock.surface === "workspace" ? "has control" : "has locked a tab or a window";
  return `${name} ${deed}, so nothing can be restored for now.`;
}

export function Checkpoints() {
  const { workspace, rights, pulse } = usePage();
  const read = async () =>
    (await items(api.GET("/v1/workspaces/{id}/checkpoints", at(workspace.id)))).sort(newestFirst);
  const query = useQuery(read, pulse);
  const hindrance = useHindrance();
  const { profile } = workspace.config;
  return (
    <>
      <div class="row">
        <h2 class="grow">Checkpoints</h2>
        {rights.operate && (
          <Button
            class="small"
            icon={Plus}
            onClick={async () =>
              openDialog(<TakeDialog id={workspace.id} profile={profile} all={await read()} />)
            }
          >
            Take checkpoint
          </Button>
        )}
      </div>
      <Loaded query={query}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={History} title="No checkpoints yet">
              A checkpoint records tabs, apps and the layout
              {!profile && ", and can copy the browser's logins too"}.
            </Empty>
          ) : (
            <>
              <ul class="list checkpoints">
                {all.map((checkpoint) => (
                  <Row key={checkpoint.id} checkpoint={checkpoint} mayRestore={!hindrance} />
                ))}
              </ul>
              {rights.operate && hindrance && <p class="text muted small-print">{hindrance}</p>}
            </>
          )
        }
      </Loaded>
    </>
  );
}

function Row({ checkpoint, mayRestore }: { checkpoint: Checkpoint; mayRestore: boolean }) {
  const { workspace, rights } = usePage();
  const { id } = workspace;
  const size = checkpoint.snapshot_bytes;
  const askToRestore = async () =>
    openDialog(
      <RestoreDialog
        id={id}
        profile={workspace.config.profile}
        checkpoint={checkpoint}
        open={await listTabs(id)}
      />,
    );
  return (
    <li>
      <div class="row">
        <div class="grow">
          <strong>
            <LongText lines={2}>{nameOf(checkpoint)}</LongText>
          </strong>
          <p class="muted small-print">
            <Ago time={checkpoint.created_at} />
            {size != null && ` · ${bytes(size)} profile`}
          </p>
        </div>
        {rights.operate && mayRestore && (
          <Button class="small" onClick={askToRestore}>
            Restore
          </Button>
        )}
        {rights.operate && (
          <Button
            class="quiet small"
            icon={Trash2}
            label="Delete"
            onClick={() => openDialog(<DeleteDialog id={id} checkpoint={checkpoint} />)}
          />
        )}
      </div>
      <Contents checkpoint={checkpoint} />
    </li>
  );
}

function Contents({ checkpoint: { tabs, apps } }: { checkpoint: Checkpoint }) {
  const [isOpen, setIsOpen] = useState(false);
  if (tabs.length + apps.length === 0) return <p class="muted small-print">No tabs or apps</p>;
  return (
    <details onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary class="muted small-print">
        {count(tabs.length, "tab")}
        {apps.length > 0 && ` and ${count(apps.length, "app")}`}
      </summary>
      {isOpen && (
        <ul class="losses">
          {tabs.map(tabItem)}
          {apps.map(appItem)}
        </ul>
      )}
    </details>
  );
}
