// Deletes a workspace, after saying what goes with it and what stays.
import { useState } from "preact/hooks";
import { api, body, hasCode } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { fleet } from "../state/fleet.ts";
import { isUnclaimed } from "../state/pools.ts";
import { fleetLink, go, route } from "../state/route.ts";
import { Button } from "../ui/Button.tsx";
import { closeDialog, Dialog, FormDialog } from "../ui/Dialog.tsx";
import { count } from "../ui/format.ts";
import { toast } from "../ui/Toasts.tsx";
import { hasLeftData, LeftDataLink, someNames } from "./naming.tsx";

export function DeleteDialog({ workspace: asked }: { workspace: Workspace }) {
  const workspace = fleet.value?.find(({ id }) => id === asked.id) ?? asked;
  const { id, name, namespace, config } = workspace;
  const [isTicked, setTicked] = useState(false);
  // Nothing of a pool's member outlives it.
  const purge = isTicked || Boolean(workspace.pool);
  const remove = async () => {
    // One of the two is always given, as the workspace's own manifest would otherwise decide.
    const params = { path: { id }, query: purge ? { purge } : { keep: true } };
    try {
      const { deleting, problem } = await body(api.DELETE("/v1/workspaces/{id}", { params }));
      if (deleting) return toast(`Still deleting ${name}: ${problem ?? "it is stopping"}.`, "bad");
    } catch (error) {
      if (!purge || !hasCode(error, "conflict") || !(await hasLeftData(id))) throw error;
      return <VolumeStaysDialog id={id} name={name} />;
    }
    toast(`Deleted ${name}.`);
    leave(id);
  };
  const volume = onVolume(workspace);
  return (
    <FormDialog title={`Delete ${name}?`} verb="Delete" danger submit={remove}>
      <p class="text">
        It is in the namespace <strong>{namespace}</strong>. This cannot be undone.
      </p>
      {workspace.pool ? (
        <p class="text">{poolFate(workspace)}</p>
      ) : (
        <label class="checkbox">
          <input
            type="checkbox"
            checked={purge}
            onChange={(event) => setTicked(event.currentTarget.checked)}
          />
          <span>Also delete its volume, with its files{config.profile ? "" : " and logins"}</span>
        </label>
      )}
      <Outcomes title="Lost" tone="bad" items={[purge && `${volume}.`, ...ending(workspace)]} />
      <Outcomes
        title="Kept"
        tone="plain"
        items={[
          !purge && `${volume}. You can delete them later, under Stored data.`,
          profileFate(workspace),
        ]}
      />
    </FormDialog>
  );
}

function leave(id: string): void {
  if (route.value.workspace === id) go(fleetLink());
}

function onVolume({ status, config }: Workspace): string {
  // A workspace that has never run has no data of its own, but may have been made over an earlier one's.
  if (status === "created")
    return `Any files${config.profile ? "" : " and logins"} that are stored under its name`;
  const logins = config.profile ? "" : "browser logins, ";
  return `Its files, ${logins}checkpoints, and its agents' sign-ins and history`;
}

function ending({ cursors, needs_you }: Workspace): (string | false)[] {
  return [
    cursors > 0 && `The work of ${count(cursors, "live cursor")}, which stops now.`,
    needs_you.length > 0 && `${count(needs_you.length, "request")} for a person.`,
    "Its settings, tokens and share links.",
  ];
}

function poolFate(workspace: Workspace): string {
  return isUnclaimed(workspace)
    ? `It waits in the pool ${workspace.pool}, which makes another in its place. To have fewer, scale the pool.`
    : `It was claimed from the pool ${workspace.pool}, so its volume goes with it.`;
}

function profileFate({ id, namespace, config: { profile } }: Workspace): string | false {
  if (!profile) return false;
  const others = (fleet.value ?? []).filter(
    (other) => other.id !== id && other.namespace === namespace && other.config.profile === profile,
  );
  const logins = `The logins in the browser profile ${profile}`;
  if (others.length === 0) return `${logins}. You can erase the profile later, under Stored data.`;
  return `${logins}, which is also used by ${someNames(others.map((other) => other.id))}.`;
}

function Outcomes({
  title,
  tone,
  items,
}: {
  title: string;
  tone: "bad" | "plain";
  items: (string | false)[];
}) {
  const shown = items.filter((item) => item !== false);
  return (
    <section class="notice outcomes" data-tone={tone} aria-label={title}>
      <h3>{title}</h3>
      <ul>
        {(shown.length > 0 ? shown : ["Nothing."]).map((item) => (
          <li key={item} class="text">
            {item}
          </li>
        ))}
      </ul>
    </section>
  );
}

/** The workspace is gone and its volume is not, so nothing is left to keep or to delete here. */
function VolumeStaysDialog({ id, name }: { id: string; name: string }) {
  const close = () => {
    closeDialog();
    leave(id);
  };
  return (
    <Dialog title={`Deleted ${name}`}>
      <div class="stack">
        <p class="notice text" data-tone="urgent" role="alert">
          The files and logins under this name were not deleted, because they are an earlier
          workspace's. <LeftDataLink id={id} />.
        </p>
        <div class="buttons">
          <Button onClick={close}>Close</Button>
        </div>
      </div>
    </Dialog>
  );
}
