// The questions that come before a checkpoint is taken, restored or deleted.
import { useState } from "preact/hooks";
import { api, at, hasCode, items } from "../../../api/client.ts";
import type { Api } from "../../../api/types.ts";
import type { Values } from "../../../ui/Button.tsx";
import { FormDialog } from "../../../ui/Dialog.tsx";
import { moment } from "../../../ui/format.ts";
import { Checkbox, Field } from "../../../ui/parts.tsx";
import { toast } from "../../../ui/Toasts.tsx";
import { Losses, MoreToLose } from "../Losses.tsx";
import { appItem, type Checkpoint, hasProfile, isAutomatic, nameOf, tabItem } from "./contents.tsx";

/** How many checkpoints of each kind a workspace keeps. */
const ROOM = { withProfile: 3, without: 20 };

export const listTabs = (id: string) => items(api.GET("/v1/workspaces/{id}/tabs", at(id)));

interface Place {
  id: string;
  /** The named profile that the workspace shares its logins through. */
  profile: string | null | undefined;
}

/** `all` is newest first. */
export function TakeDialog({ id, profile, all }: Place & { all: Checkpoint[] }) {
  const [snapshot, setSnapshot] = useState(false);
  const alike = all.filter((other) => !isAutomatic(other) && hasProfile(other) === snapshot);
  const isFull = alike.length >= (snapshot ? ROOM.withProfile : ROOM.without);
  const displaced = isFull ? alike.findLast(({ label }) => !label) : undefined;
  const take = async (values: Values) => {
    const label = values.text("label") || null;
    await api
      .POST("/v1/workspaces/{id}/checkpoint", { ...at(id), body: { label, snapshot } })
      .catch((error) => {
        if (!hasCode(error, "conflict") || !/has a label/.test(error.message)) throw error;
        // Checkpoints with a profile and those without are counted apart, so only deleting one of the same kind makes room.
        const kind = snapshot ? "with a profile" : "without a profile";
        throw new Error(
          `There is no room for another checkpoint ${kind}, and those that are kept all have labels. Delete one ${kind} from the list, then try again.`,
        );
      });
  };
  return (
    <FormDialog title="Take a checkpoint" verb="Take" submit={take}>
      <Field label="Label">
        <input name="label" placeholder="Optional" />
      </Field>
      <Checkbox name="snapshot" onChange={setSnapshot}>
        Also copy the browser profile{!profile && ", with its logins"}
      </Checkbox>
      {profile && (
        <p class="muted text">
          Its logins are shared through the profile {profile}, and no checkpoint brings those back.
        </p>
      )}
      {displaced && (
        <p class="notice" data-tone="urgent" role="status">
          To make room, this deletes the oldest one that is unlabelled, taken{" "}
          {moment(displaced.created_at)}.
        </p>
      )}
    </FormDialog>
  );
}

interface Props {
  id: string;
  checkpoint: Checkpoint;
}

const Subject = ({ checkpoint }: { checkpoint: Checkpoint }) => (
  <p class="text">
    <strong>
      <bdi>{nameOf(checkpoint)}</bdi>
    </strong>
    {(checkpoint.label || isAutomatic(checkpoint)) && `, taken ${moment(checkpoint.created_at)}`}
  </p>
);

/** Agents go on opening tabs while this is open, so it looks again before it acts. */
export function RestoreDialog({
  id,
  profile,
  checkpoint,
  open,
}: Props & Place & { open: Api["Tab"][] }) {
  const place = (tab: Api["Tab"]) => `${tab.id} ${tab.url}`;
  const kept = new Set(checkpoint.tabs.map(place));
  const lostOf = (tabs: Api["Tab"][]) => tabs.filter((tab) => !kept.has(place(tab)));
  const [shown, setShown] = useState({ lost: lostOf(open), hasGrown: false });
  const restore = async () => {
    const lost = lostOf(await listTabs(id));
    // A page that keeps changing its address must not make a restore impossible, so only a new tab counts.
    if (lost.some((tab) => !shown.lost.some((named) => named.id === tab.id))) {
      setShown({ lost, hasGrown: true });
      return "stay";
    }
    await api.POST("/v1/workspaces/{id}/restore", {
      ...at(id),
      body: { checkpoint: checkpoint.id },
    });
    toast("The checkpoint is restored.");
    return undefined;
  };
  return (
    <FormDialog title="Restore this checkpoint?" verb="Restore" danger submit={restore}>
      <Subject checkpoint={checkpoint} />
      <Losses title="Pages that close">{shown.lost.map(tabItem)}</Losses>
      <Losses title="Pages that are loaded afresh">{checkpoint.tabs.map(tabItem)}</Losses>
      <Losses title="Apps that start unless they are running">
        {checkpoint.apps.map(appItem)}
      </Losses>
      {hasProfile(checkpoint) && (
        <p class="notice text" data-tone="urgent">
          {profile
            ? `The logins that are shared through the profile ${profile} are not rolled back. The rest of this browser's data is replaced.`
            : "The browser profile is replaced, so every login and cookie since then is lost."}
        </p>
      )}
      <p class="muted">
        Unsaved work in the open pages may be lost. Files{!hasProfile(checkpoint) && ", logins"} and
        cursors stay as they are.
      </p>
      {shown.hasGrown && <MoreToLose />}
    </FormDialog>
  );
}

export function DeleteDialog({ id, checkpoint }: Props) {
  const remove = async () => {
    await api.DELETE("/v1/workspaces/{id}/checkpoints/{checkpoint}", {
      params: { path: { id, checkpoint: checkpoint.id } },
    });
    toast("The checkpoint is deleted.");
  };
  return (
    <FormDialog title="Delete this checkpoint?" verb="Delete" danger submit={remove}>
      <Subject checkpoint={checkpoint} />
      <Losses title="Tabs that it could bring back">{checkpoint.tabs.map(tabItem)}</Losses>
      <Losses title="Apps that it could bring back">{checkpoint.apps.map(appItem)}</Losses>
      <p class="muted">
        {hasProfile(checkpoint) && "Its copy of the browser profile goes with it. "}
        This cannot be undone. The workspace's own tabs, logins and files stay as they are.
      </p>
    </FormDialog>
  );
}
