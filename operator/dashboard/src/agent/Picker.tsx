// The agents that a session can be started with.
import { Bot } from "lucide-preact";
import { useRef } from "preact/hooks";
import { api, at, items } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { sentence } from "../ui/format.ts";
import { Badge } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { CredentialChoices } from "../workspace/credentials/CredentialChoices.tsx";
import { granting } from "../workspace/credentials/query.ts";
import { agentName, endingTheSession, type Overview } from "./sessions.tsx";

const CAUSES: Record<Api["Unavailability"], string> = {
  capabilityNotEnabled: "Off",
  executableNotFound: "Not found",
  restartRequired: "Needs a restart",
};

interface Props {
  overview: Overview;
  /** Shows the current session. */
  opened: () => void;
}

export function Picker({ overview, opened }: Props) {
  const { agents, binding, isReserved } = overview;
  const { workspace, rights } = usePage();
  const choices = useRef<HTMLFormElement>(null);
  const ticked = () => new FormData(choices.current ?? undefined).getAll("credentials") as string[];
  const mayStart = rights.operate && !isReserved && agents.some(({ available }) => available);
  return (
    <>
      <h2>New session</h2>
      {binding && <p class="muted">This workspace is bound to {agentName(overview, binding)}.</p>}
      {isReserved && (
        <p class="muted">
          The unattended loop is working on a task. No session can be started or resumed until it
          has finished, or is cancelled in the Autonomy tab.
        </p>
      )}
      <ul class="list" aria-label="Agents">
        {agents
          .filter(({ id }) => !binding || id === binding)
          .map((agent) => (
            <Agent
              key={agent.id}
              agent={agent}
              overview={overview}
              opened={opened}
              ticked={ticked}
            />
          ))}
      </ul>
      {mayStart && (
        <form ref={choices} class="session-grants" onSubmit={(event) => event.preventDefault()}>
          <CredentialChoices workspace={workspace.id} />
        </form>
      )}
    </>
  );
}

function Agent({
  agent: { id, display_name, available, unavailability, detail, remedy },
  overview,
  opened,
  ticked,
}: { agent: Api["AgentDescriptor"]; ticked: () => string[] } & Props) {
  const { workspace, rights } = usePage();
  const everywhere = useRights({});
  const start = async () => {
    const body = { agent: id, ...granting(ticked()) };
    await api.POST("/v1/workspaces/{id}/agent", { ...at(workspace.id), body });
    opened();
  };
  const restart = async () => {
    await api.POST("/v1/workspaces/{id}/suspend", at(workspace.id));
    await api.POST("/v1/workspaces/{id}/resume", at(workspace.id));
  };
  return (
    <li>
      <span class="tile" data-tone={available ? "info" : "plain"}>
        <Bot />
      </span>
      <div class="grow">
        <p class="text">
          <strong>{display_name}</strong>{" "}
          {unavailability && <Badge tone="plain">{CAUSES[unavailability]}</Badge>}
        </p>
        {!available && (
          <p class="muted small-print text">
            {[detail, remedy].flatMap((part) => (part ? [sentence(part)] : [])).join(" ")}
          </p>
        )}
      </div>
      {available && rights.operate && !overview.isReserved && (
        <Button
          class="primary small"
          onClick={() => endingTheSession(workspace.id, "Cancel it and start", start)}
        >
          Start
        </Button>
      )}
      {unavailability === "capabilityNotEnabled" && everywhere.administer && (
        <EnableButton id={id} name={display_name} />
      )}
      {unavailability === "restartRequired" && rights.operate && (
        <Button
          class="small"
          label="Restart workspace"
          onClick={() => endingTheSession(workspace.id, "Cancel it and restart", restart)}
        >
          Restart
        </Button>
      )}
    </li>
  );
}

/** A module may also be off because the workspace does not list it, and then the cluster's switch is no help. */
function EnableButton({ id, name }: { id: string; name: string }) {
  const modules = useQuery(() => items(api.GET("/v1/modules"))).data;
  if (modules?.find((module) => module.id === id)?.enabled !== false) return null;
  const enable = async () => {
    await api.PUT("/v1/modules/{id}", { ...at(id), body: { enabled: true } });
  };
  const dialog = (
    <FormDialog title="Enable this agent?" verb="Enable everywhere" submit={enable}>
      <p class="text">
        This switch is for the whole cluster. Every workspace that may use {name}, in any namespace,
        gets it the next time that it starts.
      </p>
    </FormDialog>
  );
  return (
    <Button class="small" onClick={() => openDialog(dialog)}>
      Enable
    </Button>
  );
}
