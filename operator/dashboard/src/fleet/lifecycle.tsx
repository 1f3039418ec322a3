// A workspace's phase, and what a person can do to it as a whole. Both pages offer the same.
import { GitFork, Pause, Play, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at, body, hasCode } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { fleet } from "../state/fleet.ts";
import { useQuery } from "../state/query.ts";
import { go, route, workspaceLink } from "../state/route.ts";
import type { Rights } from "../state/session.ts";
import { Button, type Values } from "../ui/Button.tsx";
import { closeDialog, Dialog, FormDialog, openDialog } from "../ui/Dialog.tsx";
import { bare, explain, words } from "../ui/format.ts";
import type { Choice } from "../ui/Menu.tsx";
import { Badge, Checkbox, Field, Input, type Tone } from "../ui/parts.tsx";
import { toast } from "../ui/Toasts.tsx";

const TONES: Record<Workspace["status"], Tone> = {
  created: "plain",
  starting: "info",
  active: "good",
  idle: "good",
  frozen: "info",
  suspending: "info",
  suspended: "plain",
};
const SCREENS = ["1280×800", "1440×900", "1920×1080", "1024×768", "412×915"];
const NAME = {
  required: true,
  pattern: "[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?",
  title: "Lower-case letters, digits and hyphens",
};

export const hasPod = ({ status }: Workspace) =>
  status === "active" || status === "idle" || status === "frozen";
export const isChanging = ({ status }: Workspace) =>
  status === "starting" || status === "suspending";
export const cannotStart = (workspace: Workspace) =>
  !workspace.ready && !workspace.held && !hasPod(workspace);
/** While a workspace starts, its `problem` is only what it waits for. */
export const hasProblem = (workspace: Workspace) =>
  cannotStart(workspace) || (hasPod(workspace) && Boolean(workspace.problem));

export function Phase({ workspace }: { workspace: Workspace }) {
  if (workspace.held && !hasPod(workspace) && !isChanging(workspace))
    return <Badge tone="plain">Held</Badge>;
  if (cannotStart(workspace)) return <Badge tone="bad">Cannot start</Badge>;
  const tone = hasProblem(workspace) ? "bad" : TONES[workspace.status];
  return (
    <Badge tone={tone} busy={isChanging(workspace)}>
      {words(workspace.status)}
    </Badge>
  );
}

/** The way to get it running, if there is one. */
export function waking({ id, status, held }: Workspace, { operate }: Rights): Choice | false {
  const label =
    status === "created"
      ? "Start"
      : status === "suspended"
        ? "Resume"
        : status === "frozen" && "Thaw";
  return (
    operate &&
    !held &&
    label && { label, icon: Play, run: () => api.POST("/v1/workspaces/{id}/start", at(id)) }
  );
}

export function lifecycleChoices(workspace: Workspace, rights: Rights): (Choice | false)[] {
  const suspend = () => api.POST("/v1/workspaces/{id}/suspend", at(workspace.id));
  return [
    waking(workspace, rights),
    rights.operate && hasPod(workspace) && { label: "Suspend", icon: Pause, run: suspend },
    rights.administer && {
      label: "Fork…",
      icon: GitFork,
      run: () => openDialog(<ForkDialog workspace={workspace} />),
    },
    rights.administer && {
      label: "Delete…",
      icon: Trash2,
      danger: true,
      run: () => openDialog(<DeleteDialog workspace={workspace} />),
    },
  ];
}

export function CreateDialog({ namespace }: { namespace: string }) {
  const usual = useQuery(() => body(api.GET("/v1/system"))).data?.default_namespace;
  const known = [...new Set(fleet.value?.map((workspace) => workspace.namespace ?? ""))];
  const fallback = namespace || (known.length === 1 && known[0]) || usual || "";
  // This is the id under which the gateway has found a deleted workspace's data, until the person edits the name.
  const [retained, setRetained] = useState<string>();
  const renamed = () => setRetained(undefined);
  const create = async (values: Values) => {
    const name = [values.text("namespace") || fallback, values.text("name")]
      .filter(Boolean)
      .join(".");
    const [width, height] = values.text("screen").split("×").map(Number);
    const config = { width, height, profile: values.text("profile") || null };
    // Without the wait for its pod, which the workspace's own page shows better.
    const params = { query: { wake: 0 as const } };
    const asked = {
      name,
      start: values.has("start"),
      config,
      reuse_data: name === retained && values.has("reuse"),
    };
    try {
      go(workspaceLink((await body(api.POST("/v1/workspaces", { params, body: asked }))).id));
    } catch (error) {
      if (!hasCode(error, "data_retained")) throw error;
      if (name === retained)
        throw new Error("Choose another name, or tick the box to take the old files and logins.", {
          cause: error,
        });
      setRetained(name);
      return "stay";
    }
  };
  return (
    <FormDialog title="New workspace" verb="Create" submit={create}>
      <Input
        label="Name"
        name="name"
        hint="Lower-case letters, digits and hyphens."
        onInput={renamed}
        {...NAME}
      />
      <div class="pair">
        <Input
          label="Namespace"
          name="namespace"
          list="namespaces"
          placeholder={fallback}
          onInput={renamed}
          {...NAME}
          required={false}
        />
        <Field label="Screen">
          <select name="screen">
            {SCREENS.map((size) => (
              <option key={size}>{size}</option>
            ))}
          </select>
        </Field>
      </div>
      <datalist id="namespaces">
        {known.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Input
        label="Browser profile"
        name="profile"
        placeholder="Its own"
        hint="Workspaces that name one profile share its logins."
        {...NAME}
        required={false}
      />
      <Checkbox name="start">Start it now, instead of at the first call</Checkbox>
      {retained && <RetainedData id={retained} />}
    </FormDialog>
  );
}

function RetainedData({ id }: { id: string }) {
  return (
    <div class="notice" data-tone="urgent">
      <p class="text" role="alert">
        A deleted workspace named {bare(id)} left its files and logins behind. They would come with
        this name, and anyone who uses the new workspace would have them. To start empty, choose
        another name.
      </p>
      <Checkbox name="reuse">Take the old files and logins</Checkbox>
    </div>
  );
}

function ForkDialog({ workspace }: { workspace: Workspace }) {
  const fork = async (values: Values) => {
    const params = { path: { id: workspace.id }, query: { wake: 0 as const } };
    go(
      workspaceLink(
        (
          await body(
            api.POST("/v1/workspaces/{id}/fork", { params, body: { name: values.text("name") } }),
          )
        ).id,
      ),
    );
  };
  return (
    <FormDialog title={`Fork ${workspace.name}`} verb="Fork" submit={fork}>
      <p class="muted">
        The fork starts with a copy of the home folder and the browser's logins. Nothing flows back.
      </p>
      <Input
        label="Name"
        name="name"
        defaultValue={`${workspace.name.slice(0, 58)}-fork`}
        {...NAME}
      />
    </FormDialog>
  );
}

/** The workspace is gone and its volume is not, so nothing is left to keep or to delete here. */
function VolumeStaysDialog({ id, name, reason }: { id: string; name: string; reason: string }) {
  const close = () => {
    closeDialog();
    if (route.value.workspace === id) go("#/");
  };
  return (
    <Dialog title={`Deleted ${name}`}>
      <div class="stack">
        <p class="notice text" data-tone="bad" role="alert">
          {reason}
        </p>
        <div class="buttons">
          <Button onClick={close}>Close</Button>
        </div>
      </div>
    </Dialog>
  );
}

function DeleteDialog({ workspace: { id, name } }: { workspace: Workspace }) {
  const remove = async (values: Values) => {
    const params = { path: { id }, query: { purge: values.has("purge") } };
    try {
      const { problem } = await body(api.DELETE("/v1/workspaces/{id}", { params }));
      if (problem) return toast(`Still deleting ${name}: ${problem}.`, "bad");
    } catch (error) {
      if (!params.query.purge || !hasCode(error, "conflict")) throw error;
      return <VolumeStaysDialog id={id} name={name} reason={explain(error)} />;
    }
    toast(`Deleted ${name}.`);
    if (route.value.workspace === id) go("#/");
  };
  return (
    <FormDialog title={`Delete ${name}?`} verb="Delete" danger submit={remove}>
      <p class="muted">
        Its agents stop, and its tokens and share links stop working. This cannot be undone.
      </p>
      <Checkbox name="purge">Also delete its volume, with its files and logins</Checkbox>
    </FormDialog>
  );
}
