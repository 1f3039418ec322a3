// The questions that come before a cursor is sent a message, cancelled or forgotten.
import { useState } from "preact/hooks";
import { api, at, items } from "../../../api/client.ts";
import type { Cursor } from "../../../api/types.ts";
import type { Values } from "../../../ui/Button.tsx";
import { FormDialog } from "../../../ui/Dialog.tsx";
import { Field } from "../../../ui/parts.tsx";
import { toast } from "../../../ui/Toasts.tsx";
import { Losses, MoreToLose } from "../Losses.tsx";
import { STATUS } from "../words.ts";
import { hasEnded, subtree } from "./family.ts";

export function MessageDialog({ cursor: { id, name } }: { cursor: Cursor }) {
  const send = async (values: Values) => {
    const text = values.text("text");
    if (!text) throw new Error("Write a message first.");
    await api.POST("/v1/cursors/{id}/message", { ...at(id), body: { text } });
    toast(`It is in the inbox of ${name}.`);
  };
  return (
    <FormDialog title={`Message ${name}`} verb="Send" submit={send}>
      <Field label="Message">
        <textarea name="text" rows={4} required />
      </Field>
    </FormDialog>
  );
}

interface Props {
  cursor: Cursor;
  /** Every cursor of the workspace, as the panel last saw them. */
  all: Cursor[];
}

const listCursors = (workspace: string) =>
  items(api.GET("/v1/cursors", { params: { query: { workspace } } }));

/** The cursors that a dialog names. Agents go on working while it is open, so it looks again before it acts. */
function useAffected({ cursor, all }: Props, isAffected: (member: Cursor) => boolean) {
  const among = (cursors: Cursor[]) => subtree(cursors, cursor.id).filter(isAffected);
  const [shown, setShown] = useState({ members: among(all), hasGrown: false });
  const isStillTrue = async () => {
    const members = among(await listCursors(cursor.workspace));
    const named = new Set(shown.members.map(stake));
    const hasGrown = members.some((member) => !named.has(stake(member)));
    if (hasGrown) setShown({ members, hasGrown });
    return !hasGrown;
  };
  return { ...shown, isStillTrue };
}

const stake = ({ id, result }: Cursor) => `${id} ${result != null}`;

function item({ id, name, status, result }: Cursor) {
  const state = status === "needs_human" ? "waiting for a person" : STATUS[status].toLowerCase();
  return (
    <li key={id} class="text">
      <bdi>{name}</bdi>
      <span class="muted">
        {" "}
        · {state}
        {result != null && ", with its result"}
      </span>
    </li>
  );
}

export function CancelDialog(props: Props) {
  const { id, name } = props.cursor;
  const { members, hasGrown, isStillTrue } = useAffected(props, (member) => !hasEnded(member));
  const cancel = async (values: Values) => {
    if (!(await isStillTrue())) return "stay";
    const reason = values.text("reason") || null;
    await api.POST("/v1/cursors/{id}/cancel", { ...at(id), body: { reason } });
    return undefined;
  };
  return (
    <FormDialog title={`Cancel ${name}?`} verb="Cancel cursor" danger submit={cancel}>
      <Losses title="Ends for good">{members.map(item)}</Losses>
      <p class="muted">
        Launched agents are stopped, and unread messages are lost. Results that have been given
        stay. Tabs stay open, apart from isolated ones.
      </p>
      <Field label="Reason">
        <textarea name="reason" rows={2} placeholder="Optional" />
      </Field>
      {hasGrown && <MoreToLose />}
    </FormDialog>
  );
}

export function ForgetDialog(props: Props) {
  const { id, name, workspace } = props.cursor;
  const { members, hasGrown, isStillTrue } = useAffected(props, () => true);
  const forget = async () => {
    if (!(await isStillTrue())) return "stay";
    await api.DELETE("/v1/cursors/{id}", at(id));
    const left = await listCursors(workspace).catch(() => []);
    if (left.some((cursor) => cursor.id === id))
      toast(
        `${name} has ended, and stays listed for as long as Kubernetes declares it or a cursor below it.`,
      );
    return undefined;
  };
  return (
    <FormDialog title={`Forget ${name}?`} verb="Forget" danger submit={forget}>
      <Losses title="Still at work, and will be cancelled">
        {members.filter((member) => !hasEnded(member)).map(item)}
      </Losses>
      <Losses title="Will be deleted">{members.filter(hasEnded).map(item)}</Losses>
      <p class="muted">
        Each leaves the list, with its result, last report and log. This cannot be undone. Files and
        posts on the board stay.
      </p>
      {hasGrown && <MoreToLose />}
    </FormDialog>
  );
}
