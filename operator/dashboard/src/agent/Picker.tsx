// The agents that a session can be started with, and the sessions that can be resumed.
import { Bot, MessageSquare } from "lucide-preact";
import { api, at } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { Ago, Badge } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";

const CAUSES: Record<Api["Unavailability"], string> = {
  capabilityNotEnabled: "Off",
  executableNotFound: "Not found",
  restartRequired: "Needs a restart",
};

export const agentName = ({ agents }: Api["AgentOverview"], id: string) =>
  agents.find((agent) => agent.id === id)?.display_name ?? id;

interface Props {
  overview: Api["AgentOverview"];
  /** Called with the request that replaces the session. */
  opened: (request: Promise<unknown>) => Promise<unknown>;
}

export function Picker({ overview, opened }: Props) {
  const { agents, binding, history } = overview;
  return (
    <>
      <h2>New session</h2>
      {binding && <p class="muted">This workspace is bound to {agentName(overview, binding)}.</p>}
      <ul class="list" aria-label="Agents">
        {agents
          .filter(({ id }) => !binding || id === binding)
          .map((agent) => (
            <Agent key={agent.id} agent={agent} opened={opened} />
          ))}
      </ul>
      {history.length > 0 && <History overview={overview} opened={opened} />}
    </>
  );
}

function Agent({
  agent: { id, display_name, available, unavailability, detail, remedy },
  opened,
}: { agent: Api["AgentDescriptor"] } & Pick<Props, "opened">) {
  const { workspace, rights } = usePage();
  const everywhere = useRights({});
  const start = () =>
    opened(api.POST("/v1/workspaces/{id}/agent", { ...at(workspace.id), body: { agent: id } }));
  // The same cause is given for a module that the workspace does not list, where the switch is no help.
  const isSwitchedOff =
    unavailability === "capabilityNotEnabled" && remedy?.includes("/v1/modules/");
  const enable = () => api.PUT("/v1/modules/{id}", { ...at(id), body: { enabled: true } });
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
        <div class="row">
          <strong class="clip">{display_name}</strong>
          {unavailability && <Badge tone="plain">{CAUSES[unavailability]}</Badge>}
        </div>
        {!available && (
          <p class="muted small-print text">
            {[detail, remedy].flatMap((part) => (part ? [sentence(part)] : [])).join(" ")}
          </p>
        )}
      </div>
      {available && rights.operate && (
        <Button class="primary small" onClick={start}>
          Start
        </Button>
      )}
      {isSwitchedOff && everywhere.administer && (
        <Button class="small" onClick={enable}>
          Enable
        </Button>
      )}
      {unavailability === "restartRequired" && rights.operate && (
        <Button class="small" onClick={restart}>
          Restart workspace
        </Button>
      )}
    </li>
  );
}

function History({ overview, opened }: Props) {
  const { workspace, rights } = usePage();
  const resume = (sid: string) =>
    opened(
      api.POST("/v1/workspaces/{id}/agent/sessions/{sid}/resume", {
        params: { path: { id: workspace.id, sid } },
      }),
    );
  return (
    <>
      <h2>History</h2>
      <ul class="list" aria-label="History">
        {overview.history.map(({ id, agent, title, branch, updated_at }) => (
          <li key={id}>
            <span class="mark">
              <MessageSquare />
            </span>
            <div class="grow">
              <p class="clip">
                <strong>{title || "Untitled session"}</strong>
              </p>
              <p class="muted small-print clip">
                {agentName(overview, agent)} · {branch && `${branch} · `}
                <Ago time={updated_at} />
              </p>
            </div>
            {rights.operate && (
              <Button class="small" onClick={() => resume(id)}>
                Resume
              </Button>
            )}
          </li>
        ))}
      </ul>
    </>
  );
}
