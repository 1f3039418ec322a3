// Makes a cursor: for an agent that Agora launches, or for the person's own, with its MCP configuration.
import { useState } from "preact/hooks";
import { api, body, items } from "../api/client.ts";
import type { Api, Workspace } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import type { Values } from "../ui/Button.tsx";
import { Dialog, FormDialog } from "../ui/Dialog.tsx";
import { json, words } from "../ui/format.ts";
import { Checkbox, Copyable, Field, Input, Segments } from "../ui/parts.tsx";
import { CredentialChoices } from "./credentials/CredentialChoices.tsx";
import { granting } from "./credentials/query.ts";

const PERMISSIONS: Record<Api["Permission"], { usual: boolean; allows: string }> = {
  browser: { usual: true, allows: "Use web pages, and so every login in this workspace." },
  cdp: {
    usual: false,
    allows:
      "Drive its own tabs with Playwright or Puppeteer. It can read cookies, and so copy every login.",
  },
  desktop: {
    usual: false,
    allows: "See the screen, use the mouse and keyboard, and reach every file.",
  },
  process: { usual: false, allows: "Run any program, and reach every file." },
  spawn: {
    usual: false,
    allows: "Start other agents, with no more than its own permissions and credentials.",
  },
  message: {
    usual: true,
    allows: "Write to the agent that started it, and to those that it starts.",
  },
  workspace: {
    usual: false,
    allows: "Suspend, restore or take control of this workspace, and create others.",
  },
};
const CLIENTS = { json: "JSON", claude: "Claude Code", codex: "Codex" };

export function ConnectDialog({ workspace }: { workspace: Workspace }) {
  const modules =
    useQuery(() => items(api.GET("/v1/modules"))).data?.filter(
      ({ enabled, launch }) => enabled && launch,
    ) ?? [];
  const [adapter, setAdapter] = useState("");
  const create = async (values: Values) => {
    const command = adapter === "command" ? ["sh", "-c", values.text("command")] : undefined;
    const permissions = [
      ...new Set([...values.all("permissions"), ...(command ? ["process"] : [])]),
    ] as Api["Permission"][];
    const launch = adapter ? { adapter, command } : null;
    const asked = {
      workspace: workspace.id,
      name: values.text("name"),
      goal: values.text("goal"),
      permissions,
      launch,
      ...granting(values.all("credentials")),
    };
    const made = await body(api.POST("/v1/cursors", { body: asked }));
    if (launch) return undefined;
    const cdpIn = permissions.includes("cdp") ? workspace.id : undefined;
    return <Configuration name={made.name} token={made.token} cdpIn={cdpIn} />;
  };
  return (
    <FormDialog title="Connect an agent" verb={adapter ? "Launch" : "Create token"} submit={create}>
      <div class="pair">
        <Input label="Name" name="name" defaultValue="assistant" required />
        <Field label="Runs">
          <select value={adapter} onChange={(event) => setAdapter(event.currentTarget.value)}>
            <option value="">Elsewhere, with a token</option>
            {modules.map(({ id, display_name }) => (
              <option key={id} value={id}>
                Here: {display_name}
              </option>
            ))}
            <option value="command">Here: a command</option>
          </select>
        </Field>
      </div>
      {adapter === "command" && (
        <Input
          label="Command"
          name="command"
          required
          hint="Run by sh in the desktop, with the process permission."
        />
      )}
      <Field label="Goal">
        <textarea name="goal" rows={2} required={adapter !== "" && adapter !== "command"} />
      </Field>
      <fieldset class="permissions">
        <legend>Permissions</legend>
        {Object.entries(PERMISSIONS).map(([name, { usual, allows }]) => (
          <Checkbox key={name} name="permissions" value={name} checked={usual}>
            <strong>{name === "cdp" ? "CDP" : words(name)}</strong>{" "}
            <span class="muted">{allows}</span>
          </Checkbox>
        ))}
      </fieldset>
      <CredentialChoices workspace={workspace.id} />
    </FormDialog>
  );
}

interface Made {
  name: string;
  token: string;
  /** The workspace's id, if the cursor may speak CDP there. */
  cdpIn: string | undefined;
}

function Configuration({ name, token, cdpIn }: Made) {
  const [client, setClient] = useState<keyof typeof CLIENTS>("json");
  const url = `${location.origin}/mcp`;
  // A pod made the token, and two of these are pasted into a shell.
  if (!/^[\w.-]+$/.test(token))
    return (
      <Dialog title="No token">
        <p>The workspace answered with something that is not a token.</p>
      </Dialog>
    );
  const texts = {
    json: json({
      mcpServers: { agora: { type: "http", url, headers: { Authorization: `Bearer ${token}` } } },
    }),
    claude: `claude mcp add --transport http agora ${url} --header "Authorization: Bearer ${token}"`,
    codex: `export AGORA_TOKEN=${token}\ncodex mcp add agora --url ${url} --bearer-token-env-var AGORA_TOKEN`,
  };
  return (
    <Dialog title={`Connect ${name}`}>
      <div class="stack">
        <p class="muted">
          Paste this into your agent's MCP settings. The token is shown only this once.
        </p>
        <Segments label="Client" options={CLIENTS} value={client} pick={setClient} />
        <Copyable label="MCP configuration" text={texts[client]} />
        {cdpIn && (
          <>
            <p class="muted">
              Give this address to Playwright, Puppeteer or browser-use. It holds the token, so keep
              it secret.
            </p>
            <Copyable
              label="CDP address"
              text={`${location.origin.replace("http", "ws")}/v1/workspaces/${cdpIn}/cdp?token=${token}`}
            />
          </>
        )}
      </div>
    </Dialog>
  );
}
