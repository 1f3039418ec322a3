// Copies a workspace under a new name.
import { useState } from "preact/hooks";
import { api, body, hasCode } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { go, workspaceLink } from "../state/route.ts";
import type { Values } from "../ui/Button.tsx";
import { FormDialog } from "../ui/Dialog.tsx";
import { Input } from "../ui/parts.tsx";
import { hasLeftData, LeftData, NAME } from "./naming.tsx";

export function ForkDialog({
  workspace: { id, name, namespace, config },
}: {
  workspace: Workspace;
}) {
  // This is the id under which a deleted workspace's data was found, until the person edits the name.
  const [taken, setTaken] = useState<string>();
  const fork = async (values: Values) => {
    const params = { path: { id }, query: { wake: 0 as const } };
    const asked = { name: values.text("name") };
    try {
      const made = await body(api.POST("/v1/workspaces/{id}/fork", { params, body: asked }));
      go(workspaceLink(made.id));
    } catch (error) {
      const forkId = `${namespace}.${asked.name}`;
      if (!hasCode(error, "conflict") || !(await hasLeftData(forkId))) throw error;
      setTaken(forkId);
      return "stay";
    }
  };
  return (
    <FormDialog title={`Fork ${name}`} verb="Fork" submit={fork}>
      <p class="muted text">
        The fork starts in the namespace {namespace}, with a copy of the home folder and the
        browser's logins. Nothing flows back.
        {config.profile &&
          ` It does not join the profile ${config.profile}, so later sign-ins and sign-outs there do not reach it.`}
      </p>
      <Input
        label="Name"
        name="name"
        defaultValue={`${name.slice(0, 58)}-fork`}
        onInput={() => setTaken(undefined)}
        {...NAME}
      />
      {taken && (
        <LeftData id={taken} consequence="A fork would overwrite them, so choose another name." />
      )}
    </FormDialog>
  );
}
