// Connects the workspace to GitHub, or disconnects it.
import { api, at, body } from "../api/client.ts";
import { useQuery } from "../state/query.ts";
import { Button, type Values } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { Input, Loaded } from "../ui/parts.tsx";
import { requireLoaded } from "./settings.tsx";
import { useGitHubWait } from "./waiting.tsx";

const PATH = "/v1/workspaces/{id}/agent/host-connection";

export function HostDialog({ id }: { id: string }) {
  const { watch, notice } = useGitHubWait();
  const query = useQuery(() => watch(body(api.GET(PATH, at(id)))));
  const connect = async (values: Values) => {
    requireLoaded(query.data);
    const connection = {
      repository: values.text("repository"),
      url: values.text("url") || null,
      token: values.text("token"),
    };
    const { problem } = await watch(body(api.PUT(PATH, { ...at(id), body: connection })));
    if (problem) throw new Error(problem);
  };
  return (
    <FormDialog title="Connect to GitHub" verb="Connect" submit={connect}>
      <p class="muted">
        The queue is the repository's open issues that are assigned to the token's owner.
      </p>
      <Loaded query={query}>
        {({ repository, url, login }) => (
          <>
            <Input
              label="Repository"
              name="repository"
              placeholder="owner/name"
              defaultValue={repository ?? ""}
              required
            />
            <Input
              label="Token"
              name="token"
              type="password"
              required
              hint="It is kept in the workspace, and never shown again."
            />
            <Input
              label="API address"
              name="url"
              type="url"
              placeholder="Only for GitHub Enterprise"
              defaultValue={url ?? ""}
            />
            {repository && (
              <div class="row">
                <p class="grow muted small-print text">
                  The connection to {repository}
                  {login && ` as ${login}`} stays until GitHub accepts a new one.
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
        )}
      </Loaded>
      {notice}
    </FormDialog>
  );
}

function DisconnectDialog({ id, repository }: { id: string; repository: string }) {
  const disconnect = async () => void (await api.DELETE(PATH, at(id)));
  return (
    <FormDialog title="Disconnect from GitHub?" verb="Disconnect" danger submit={disconnect}>
      <p class="text">
        The loop takes no more issues from {repository}, though a task that is under way goes on. To
        connect again you need a token.
      </p>
    </FormDialog>
  );
}
