// What becomes of a task's completed work: it stays in the workspace, or Agora pushes it and opens a pull request.
import { GitBranch, GitPullRequestDraft } from "lucide-preact";
import { useId, useState } from "preact/hooks";
import { api, at } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { Button, type Values } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { usePage } from "../workspace/context.ts";

const DELIVERIES: Record<Api["Delivery"], { name: string; effect: string }> = {
  pullRequest: {
    name: "A draft pull request",
    effect:
      "Agora pushes each completed task's branch to GitHub, and opens a draft pull request, with nobody watching.",
  },
  none: {
    name: "Keep it in the workspace",
    effect: "Agora pushes nothing. Completed work stays on its branch until you fetch it.",
  },
};

export function DeliveryRow({ delivery }: { delivery: Api["Delivery"] }) {
  const { workspace, rights } = usePage();
  const { name, effect } = DELIVERIES[delivery];
  const change = () => openDialog(<DeliveryDialog id={workspace.id} current={delivery} />);
  return (
    <ul class="list" aria-label="Delivery">
      <li>
        <span class="mark">{delivery === "none" ? <GitBranch /> : <GitPullRequestDraft />}</span>
        <div class="grow">
          <p>{name}</p>
          <p class="muted small-print">{effect}</p>
        </div>
        {rights.administer && (
          <Button class="small quiet" label="Change delivery" onClick={change}>
            Change
          </Button>
        )}
      </li>
    </ul>
  );
}

function DeliveryDialog({ id, current }: { id: string; current: Api["Delivery"] }) {
  return (
    <FormDialog title="Completed work" verb="Save" submit={(values) => saveDelivery(id, values)}>
      <DeliveryField initial={current} />
    </FormDialog>
  );
}

export function DeliveryField({ initial }: { initial: Api["Delivery"] }) {
  const id = useId();
  const [chosen, setChosen] = useState(initial);
  return (
    <div class="field">
      <label for={id}>Delivery</label>
      <select
        id={id}
        name="delivery"
        aria-describedby={`${id}-effect`}
        value={chosen}
        onChange={(event) => setChosen(event.currentTarget.value as Api["Delivery"])}
      >
        {Object.entries(DELIVERIES).map(([value, { name }]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
      </select>
      <p id={`${id}-effect`} class="notice" data-tone={chosen === "none" ? "plain" : "info"}>
        {DELIVERIES[chosen].effect}
      </p>
    </div>
  );
}

/** Saves what a form's `DeliveryField` holds. */
export async function saveDelivery(id: string, values: Values): Promise<void> {
  const delivery = values.text("delivery") as Api["Delivery"];
  await api.PUT("/v1/workspaces/{id}/agent/delivery", { ...at(id), body: { delivery } });
}
