import { History, Plus, Trash2 } from "lucide-preact";
import { api, at, hasCode, items } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { Button, type Values } from "../../ui/Button.tsx";
import { FormDialog, openDialog } from "../../ui/Dialog.tsx";
import { bytes, count, moment } from "../../ui/format.ts";
import { Ago, Checkbox, Empty, Field, Loaded } from "../../ui/parts.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { usePage } from "../context.ts";

export function Checkpoints() {
  const { workspace, rights, pulse } = usePage();
  const query = useQuery(
    () => items(api.GET("/v1/workspaces/{id}/checkpoints", at(workspace.id))),
    pulse,
  );
  const take = rights.operate && (
    <Button class="small" icon={Plus} onClick={() => openDialog(<TakeDialog id={workspace.id} />)}>
      Take checkpoint
    </Button>
  );
  const newestFirst = (a: Api["Checkpoint"], b: Api["Checkpoint"]) =>
    Date.parse(b.created_at) - Date.parse(a.created_at);
  return (
    <>
      <div class="row">
        <h2 class="grow">Checkpoints</h2>
        {take}
      </div>
      <Loaded query={query}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={History} title="No checkpoints yet">
              A checkpoint records tabs, apps and the layout, and can copy the browser's logins too.
            </Empty>
          ) : (
            <ul class="list">
              {all.toSorted(newestFirst).map((checkpoint) => (
                <Row key={checkpoint.id} checkpoint={checkpoint} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </>
  );
}

function Row({ checkpoint }: { checkpoint: Api["Checkpoint"] }) {
  const { workspace, rights } = usePage();
  const { id, label, tabs, apps, snapshot_bytes: size, created_at } = checkpoint;
  const facts = [
    count(tabs.length, "tab"),
    apps.length > 0 && count(apps.length, "app"),
    size != null && `${bytes(size)} profile`,
  ];
  return (
    <li>
      <span class="mark">
        <History />
      </span>
      <div class="grow">
        <p class="clip">
          <strong>{label || id}</strong>
        </p>
        <p class="muted small-print">
          <Ago time={created_at} /> · {facts.filter(Boolean).join(" · ")}
        </p>
      </div>
      {rights.operate && (
        <Button
          class="small"
          onClick={() => openDialog(<RestoreDialog id={workspace.id} checkpoint={checkpoint} />)}
        >
          Restore
        </Button>
      )}
      {rights.operate && (
        <Button
          class="quiet small"
          icon={Trash2}
          label="Delete"
          onClick={() => openDialog(<DeleteDialog id={workspace.id} checkpoint={checkpoint} />)}
        />
      )}
    </li>
  );
}

function TakeDialog({ id }: { id: string }) {
  const take = async (values: Values) => {
    const snapshot = values.has("snapshot");
    await api
      .POST("/v1/workspaces/{id}/checkpoint", {
        ...at(id),
        body: { label: values.text("label") || null, snapshot },
      })
      .catch((error) => {
        if (!hasCode(error, "conflict")) throw error;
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
      <Checkbox name="snapshot">Also copy the browser profile, with its logins</Checkbox>
    </FormDialog>
  );
}

function RestoreDialog({ id, checkpoint }: { id: string; checkpoint: Api["Checkpoint"] }) {
  const restore = async () => {
    await api.POST("/v1/workspaces/{id}/restore", {
      ...at(id),
      body: { checkpoint: checkpoint.id },
    });
    toast("The checkpoint is restored.");
  };
  return (
    <FormDialog
      title={`Restore ${checkpoint.label || checkpoint.id}?`}
      verb="Restore"
      submit={restore}
    >
      <p class="muted">
        The open tabs are replaced by the {count(checkpoint.tabs.length, "tab")} of the checkpoint.
        {checkpoint.snapshot_bytes != null &&
          " The browser profile is replaced too, so later logins are lost."}{" "}
        Files stay as they are.
      </p>
    </FormDialog>
  );
}

function DeleteDialog({ id, checkpoint }: { id: string; checkpoint: Api["Checkpoint"] }) {
  const remove = async () => {
    await api.DELETE("/v1/workspaces/{id}/checkpoints/{checkpoint}", {
      params: { path: { id, checkpoint: checkpoint.id } },
    });
    toast("The checkpoint is deleted.");
  };
  return (
    <FormDialog title="Delete this checkpoint?" verb="Delete" danger submit={remove}>
      <p class="text">
        <strong>
          <bdi>{checkpoint.label || checkpoint.id}</bdi>
        </strong>
        , taken {moment(checkpoint.created_at)}
      </p>
      <p class="muted">
        {checkpoint.snapshot_bytes != null && "Its copy of the browser profile goes with it. "}
        This cannot be undone. The workspace's own tabs, logins and files stay as they are.
      </p>
    </FormDialog>
  );
}
