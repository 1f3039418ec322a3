// What must hold before the unattended loop can run, each item with the button that satisfies it.
import { CircleAlert, CircleCheck } from "lucide-preact";
import type { VNode } from "preact";
import { api } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { sentence } from "../ui/format.ts";
import { usePage } from "../workspace/context.ts";
import { HostDialog } from "./HostDialog.tsx";
import { BindingDialog, PolicyDialog } from "./settings.tsx";

const CHECKS: Record<Api["CheckId"], string> = {
  forgeCapabilityEnabled: "Workspaces may reach GitHub",
  hostConnectionAuthorized: "GitHub accepts the connection",
  agentAvailable: "An agent is available",
  autonomyEnabled: "Autonomy is enabled",
  agentBound: "An agent is bound",
  policySet: "A policy is set",
  branchReady: "The branch is ready",
  noUnsavedWork: "No unsaved work would be lost",
  deliveryAuthorized: "Agora may push and open pull requests",
};

interface Props {
  check: Api["Check"];
  installation: Api["Autonomy"] | undefined;
}

export function Check({ check: { id, satisfied, remedy, note }, installation }: Props) {
  const { workspace, rights } = usePage();
  const everywhere = useRights({});
  const opener = (verb: string, dialog: VNode) => (
    <Button
      key={verb}
      class={satisfied ? "small quiet" : "small"}
      onClick={() => openDialog(dialog)}
    >
      {verb}
    </Button>
  );
  const edit = (verb: string, dialog: VNode) =>
    rights.administer && opener(satisfied ? "Change" : verb, dialog);
  const clusterSwitch = installation?.enabled
    ? opener("Disable everywhere", <DisableDialog />)
    : opener("Enable autonomy", <EnableDialog />);
  const actions: Partial<Record<Api["CheckId"], VNode | false>> = {
    hostConnectionAuthorized: edit("Connect", <HostDialog id={workspace.id} />),
    deliveryAuthorized: !satisfied && edit("Change", <HostDialog id={workspace.id} />),
    agentBound: edit("Bind", <BindingDialog id={workspace.id} />),
    policySet: edit("Set policy", <PolicyDialog id={workspace.id} />),
    autonomyEnabled: everywhere.administer && installation?.pinned === false && clusterSwitch,
  };
  return (
    <li>
      <span
        class="mark"
        data-tone={satisfied ? "good" : "urgent"}
        role="img"
        aria-label={satisfied ? "Satisfied" : "Not satisfied"}
      >
        {satisfied ? <CircleCheck /> : <CircleAlert />}
      </span>
      <div class="grow">
        <p>{CHECKS[id]}</p>
        {remedy && <p class="muted small-print text">{sentence(remedy)}</p>}
        {note && <p class="check-note small-print text">{sentence(note)}</p>}
      </div>
      {actions[id]}
    </li>
  );
}

async function setAutonomy(enabled: boolean): Promise<void> {
  await api.PUT("/v1/autonomy", { body: { enabled } });
}

const EnableDialog = () => (
  <FormDialog title="Enable autonomy?" verb="Enable everywhere" submit={() => setAutonomy(true)}>
    <p>
      This switch is for the whole cluster. Every workspace whose loop is active, in any namespace,
      starts working on its issues with nobody watching.
    </p>
  </FormDialog>
);

const DisableDialog = () => (
  <FormDialog
    title="Disable autonomy?"
    verb="Disable everywhere"
    danger
    submit={() => setAutonomy(false)}
  >
    <p>
      This switch is for the whole cluster. It cancels the running task of every workspace, in any
      namespace. Their work stays on its branches, and continues when autonomy is enabled again.
    </p>
  </FormDialog>
);
