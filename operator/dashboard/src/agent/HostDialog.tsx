// Connects the workspace to GitHub, or disconnects it.
import { useState } from "preact/hooks";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button, type Values } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { explain } from "../ui/format.ts";
import { Input, Loaded, Segments } from "../ui/parts.tsx";
import { DeliveryField, saveDelivery } from "./Delivery.tsx";
import { PrivateKeyField } from "./PrivateKeyField.tsx";
import { requireLoaded } from "./settings.tsx";
import { useGitHubWait } from "./waiting.tsx";

const PATH = "/v1/workspaces/{id}/agent/host-connection";
const CREDENTIALS = { token: "A token", app: "A GitHub App" };

export function HostDialog({ id }: { id: string }) {
  const { watch, notice } = useGitHubWait();
  const query = useQuery(() => watch(body(api.GET(PATH, at(id)))));
  const connect = async (values: Values) => {
    requireLoaded(query.data);
    const credential = values.has("token")
      ? { token: values.text("token") }
      : { app: { id: values.text("app_id"), private_key: values.text("private_key") } };
    const assignee = values.text("assignee");
    const connection = {
      repository: values.text("repository"),
      url: values.text("url") || null,
      ...credential,
      // A pod that has outlived an upgrade refuses this field even if it is null.
      ...(assignee && { assignee }),
    };
    const { problem } = await watch(body(api.PUT(PATH, { ...at(id), body: connection })));
    if (problem) throw new Error(problem);
    if (!values.has("delivery")) return;
    await watch(saveDelivery(id, values)).catch((cause) => {
      throw new Error(`GitHub is connected, but delivery was not set. ${explain(cause)}`, {
        cause,
      });
    });
  };
  return (
    <FormDialog title="Connect to GitHub" verb="Connect" submit={connect}>
      <Loaded query={query}>{(status) => <Fields id={id} status={status} />}</Loaded>
      {notice}
    </FormDialog>
  );
}

function Fields({ id, status }: { id: string; status: Api["HostConnectionStatus"] }) {
  // A first connection is stored even if GitHub refuses it, and a second try must still offer the delivery.
  const [saved] = useState(status);
  const [credential, setCredential] = useState<keyof typeof CREDENTIALS>(
    saved.app_id ? "app" : "token",
  );
  const { repository, login } = status;
  return (
    <>
      <Input
        label="Repository"
        name="repository"
        placeholder="owner/name"
        defaultValue={saved.repository ?? ""}
        required
      />
      <div class="stack tight">
        <Segments
          label="Sign in with"
          options={CREDENTIALS}
          value={credential}
          pick={setCredential}
        />
        <p class="muted small-print">
          It needs read access to <strong>Issues</strong>. To deliver, it also needs write access to{" "}
          <strong>Contents</strong> and <strong>Pull requests</strong>.
        </p>
      </div>
      {credential === "token" ? (
        <Input
          label="Token"
          name="token"
          type="password"
          required
          hint="It is kept in the workspace, and never shown again."
        />
      ) : (
        <>
          <Input label="App ID" name="app_id" defaultValue={saved.app_id ?? ""} required />
          <PrivateKeyField />
        </>
      )}
      <Input
        label="Assignee"
        name="assignee"
        placeholder={credential === "token" ? "Default: the token's owner" : "A GitHub login"}
        defaultValue={saved.assignee ?? ""}
        required={credential === "app"}
        hint="The queue is this account's open issues. An App or an installation token needs one."
      />
      <Input
        label="API address"
        name="url"
        type="url"
        placeholder="Only for GitHub Enterprise"
        defaultValue={saved.url ?? ""}
      />
      {!saved.repository && <DeliveryField initial="pullRequest" />}
      {repository && (
        <div class="row">
          <p class="grow muted small-print text">
            The connection to {repository}
            {login && ` as ${login}`} stays until GitHub accepts a new one.
            {saved.repository && " Delivery stays as it is."}
          </p>
          <Button
            class="small"
            onClick={() => openDialog(<DisconnectDialog id={id} repository={repository} />)}
          >
            Disconnect
          </Button>
        </div>
      )}
    </>
  );
}

function DisconnectDialog({ id, repository }: { id: string; repository: string }) {
  const disconnect = async () => void (await api.DELETE(PATH, at(id)));
  return (
    <FormDialog title="Disconnect from GitHub?" verb="Disconnect" danger submit={disconnect}>
      <p class="text">
        The loop takes no more issues from {repository}, though a task that is under way goes on. To
        connect again you need a token or an App's key.
      </p>
    </FormDialog>
  );
}
