// A workspace's phase, and what a person can do to it as a whole. Both pages offer the same.
import { GitFork, Pause, Play, Trash2 } from "lucide-preact";
import { api, at, body } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { isUnclaimed } from "../state/pools.ts";
import type { Rights } from "../state/session.ts";
import { openDialog } from "../ui/Dialog.tsx";
import { words } from "../ui/format.ts";
import { fetched } from "../ui/lazy.tsx";
import type { Choice } from "../ui/Menu.tsx";
import { Badge, type Tone } from "../ui/parts.tsx";

const TONES: Record<Workspace["status"], Tone> = {
  created: "plain",
  starting: "info",
  active: "good",
  idle: "good",
  frozen: "info",
  suspending: "info",
  suspended: "plain",
};
const WAKING: Partial<Record<Workspace["status"], string>> = {
  created: "Start",
  suspended: "Resume",
  frozen: "Thaw",
};

export const loadDialogs = () => fetched(import("./dialogs.ts"));

export const hasPod = ({ status }: Workspace) =>
  status === "active" || status === "idle" || status === "frozen";
export const isChanging = ({ status }: Workspace) =>
  status === "starting" || status === "suspending";
export const cannotStart = (workspace: Workspace) =>
  !workspace.ready && !workspace.held && !workspace.deleting && !hasPod(workspace);
/** While a workspace starts, its `problem` is only what it waits for. */
export const hasProblem = (workspace: Workspace) =>
  cannotStart(workspace) ||
  (hasPod(workspace) && !workspace.deleting && Boolean(workspace.problem));

export function Phase({ workspace }: { workspace: Workspace }) {
  if (workspace.deleting)
    return (
      <Badge tone="plain" busy>
        Deleting
      </Badge>
    );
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
export function waking(workspace: Workspace, { operate }: Rights): Choice | false {
  const { id, status, held, deleting } = workspace;
  const label = WAKING[status];
  if (!label || !operate || held || deleting || cannotStart(workspace)) return false;
  return { label, icon: Play, run: () => api.POST("/v1/workspaces/{id}/start", at(id)) };
}

export function lifecycleChoices(workspace: Workspace, rights: Rights): (Choice | false)[] {
  if (workspace.deleting) return [];
  const open = async (name: "ForkDialog" | "DeleteDialog") => {
    const Chosen = (await loadDialogs())[name];
    openDialog(<Chosen workspace={workspace} />);
  };
  const remove = rights.administer && {
    label: "Delete…",
    icon: Trash2,
    danger: true,
    run: () => open("DeleteDialog"),
  };
  if (isUnclaimed(workspace)) return [remove];
  return [
    waking(workspace, rights),
    rights.operate &&
      hasPod(workspace) && { label: "Suspend", icon: Pause, run: () => suspend(workspace) },
    rights.administer && { label: "Fork…", icon: GitFork, run: () => open("ForkDialog") },
    remove,
  ];
}

/** Asks first if anyone is using it. That is read from the pod, as the list may lag behind. */
async function suspend({ id }: Workspace): Promise<void> {
  const now = await body(api.GET("/v1/workspaces/{id}", at(id)));
  if (now.cursors > 0 || now.needs_you.length > 0 || now.controlled_by) {
    const { SuspendDialog } = await loadDialogs();
    openDialog(<SuspendDialog workspace={now} />);
  } else {
    await api.POST("/v1/workspaces/{id}/suspend", at(id));
  }
}
