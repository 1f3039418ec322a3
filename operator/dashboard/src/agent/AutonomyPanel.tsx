// The unattended loop: how it stands, the checklist that it must pass, and its recent runs.
import { CircleAlert, CircleCheck, Play, RefreshCw, Square } from "lucide-preact";
import type { VNode } from "preact";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useNow, useQuery } from "../state/query.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { openDialog } from "../ui/Dialog.tsx";
import { count, duration, sentence } from "../ui/format.ts";
import { Ago, Badge, Loaded, type Tone, WebLink } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { BindingDialog, HostDialog, PolicyDialog } from "./settings.tsx";

/** The checklist runs git, so events do not refresh it. */
const CHECKLIST_MS = 5000;
const CHECKS: Record<Api["CheckId"], string> = {
  forgeCapabilityEnabled: "Workspaces may reach GitHub",
  hostConnectionAuthorized: "GitHub accepts the token",
  agentAvailable: "An agent is available",
  autonomyEnabled: "Autonomy is enabled",
  agentBound: "An agent is bound",
  policySet: "A policy is set",
  branchReady: "The branch is ready",
  noUnsavedWork: "No unsaved work would be lost",
};
const TERMINALS: Record<Api["Terminal"], Tone> = {
  Completed: "good",
  Idle: "plain",
  Cancelled: "plain",
  EndTurn: "urgent",
  MaxIterations: "urgent",
  BlockedPolicy: "urgent",
  BlockedAwaitingInput: "urgent",
  BlockedRateLimited: "urgent",
  BlockedPrecondition: "urgent",
  BlockedHostUnavailable: "urgent",
  Failed: "bad",
};

export function AutonomyPanel() {
  const { workspace, pulse } = usePage();
  const loop = useQuery(
    () => body(api.GET("/v1/workspaces/{id}/agent/loop", at(workspace.id))),
    pulse,
  );
  const installation = useQuery(() => body(api.GET("/v1/autonomy")), pulse).data;
  const checklist = useQuery(
    () => body(api.GET("/v1/workspaces/{id}/agent/autonomy", at(workspace.id))),
    useNow(CHECKLIST_MS),
  );
  return (
    <Loaded query={loop}>
      {(report) => (
        <>
          <Loop
            report={report}
            ready={checklist.data?.items.every(({ satisfied }) => satisfied) ?? false}
          />
          <h2>Checklist</h2>
          <Loaded query={checklist}>
            {({ items }) => (
              <ol class="list" aria-label="Checklist">
                {items.map((check) => (
                  <Check key={check.id} check={check} installation={installation} />
                ))}
              </ol>
            )}
          </Loaded>
          {report.runs.length > 0 && (
            <>
              <h2>Runs</h2>
              <ul class="list" aria-label="Runs">
                {report.runs.map((run) => (
                  <Run key={run.ended_at} run={run} />
                ))}
              </ul>
            </>
          )}
        </>
      )}
    </Loaded>
  );
}

function Loop({
  report: { active, task, terminal, reason, completed = 0, next_poll_at },
  ready,
}: {
  report: Api["LoopReport"];
  ready: boolean;
}) {
  const { workspace, rights } = usePage();
  const here = at(workspace.id);
  const next =
    active &&
    !task &&
    next_poll_at &&
    `looks again in ${duration(Date.parse(next_poll_at) - Date.now())}`;
  return (
    <section class="loop stack tight" aria-label="Loop">
      <div class="row">
        <h2 class="grow">Unattended loop</h2>
        <Badge tone={task ? "info" : active ? "good" : "plain"} busy={Boolean(task)}>
          {task ? "Working" : active ? "Active" : "Inactive"}
        </Badge>
      </div>
      {task ? (
        <p>
          <TaskLink task={task} />
          <span class="muted small-print text"> on {task.branch}</span>
        </p>
      ) : terminal ? (
        <p class="text">
          <Badge tone={TERMINALS[terminal]}>{terminal}</Badge> {reason && sentence(reason)}
        </p>
      ) : (
        <p class="muted">
          A bound agent works through the issues that are assigned to it, under a policy.
        </p>
      )}
      <p class="muted small-print">
        {[`${count(completed, "task")} completed`, next].filter(Boolean).join(" · ")}
      </p>
      {rights.operate && (
        <div class="row">
          {active || task ? (
            <Button
              key="cancel"
              icon={Square}
              onClick={() => api.DELETE("/v1/workspaces/{id}/agent/loop", here)}
            >
              Cancel
            </Button>
          ) : (
            <Button
              key="activate"
              class="primary"
              icon={Play}
              disabled={!ready}
              onClick={() =>
                api.PUT("/v1/workspaces/{id}/agent/autonomy", { ...here, body: { active: true } })
              }
            >
              Activate
            </Button>
          )}
          {active && !task && (
            <Button
              icon={RefreshCw}
              onClick={() => api.POST("/v1/workspaces/{id}/agent/loop", here)}
            >
              Look now
            </Button>
          )}
          {!active && !ready && <p class="muted small-print">Satisfy the checklist first.</p>}
        </div>
      )}
    </section>
  );
}

function Check({
  check: { id, satisfied, remedy },
  installation,
}: {
  check: Api["Check"];
  installation: Api["Autonomy"] | undefined;
}) {
  const { workspace, rights } = usePage();
  const everywhere = useRights({});
  const edit = (verb: string, dialog: VNode) =>
    rights.administer && (
      <Button class={satisfied ? "small quiet" : "small"} onClick={() => openDialog(dialog)}>
        {satisfied ? "Change" : verb}
      </Button>
    );
  const enabled = installation?.enabled;
  const actions: Partial<Record<Api["CheckId"], VNode | false>> = {
    hostConnectionAuthorized: edit("Connect", <HostDialog id={workspace.id} />),
    agentBound: edit("Bind", <BindingDialog id={workspace.id} />),
    policySet: edit("Set policy", <PolicyDialog id={workspace.id} />),
    autonomyEnabled: everywhere.administer && installation?.pinned === false && (
      <Button
        class={enabled ? "small quiet" : "small"}
        onClick={() => api.PUT("/v1/autonomy", { body: { enabled: !enabled } })}
      >
        {enabled ? "Disable everywhere" : "Enable autonomy"}
      </Button>
    ),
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
        <p>{CHECKS[id] ?? id}</p>
        {remedy && <p class="muted small-print text">{sentence(remedy)}</p>}
      </div>
      {actions[id]}
    </li>
  );
}

const TaskLink = ({ task }: { task: Api["Task"] }) => (
  <WebLink class="text" url={task.url}>
    #{task.number} {task.title}
  </WebLink>
);

function Run({ run: { task, terminal, reason, turns, decisions, ended_at } }: { run: Api["Run"] }) {
  return (
    <li>
      <div class="grow stack snug">
        <div class="row">
          <p class="grow clip">
            <TaskLink task={task} />
          </p>
          <Badge tone={TERMINALS[terminal]}>{terminal}</Badge>
        </div>
        <p class="text clamp" title={reason}>
          {sentence(reason)}
        </p>
        <p class="muted small-print">
          <Ago time={ended_at} /> · {count(turns, "turn")} · {count(decisions.length, "decision")}
        </p>
      </div>
    </li>
  );
}
