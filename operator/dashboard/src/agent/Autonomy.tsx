// The unattended loop: how it stands, the checklist that it must pass, and its recent runs.
import { Play, RefreshCw, RotateCcw, Square } from "lucide-preact";
import { serverNow } from "../api/clock.ts";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useNow, useQuery } from "../state/query.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { count, duration, sentence } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Badge, Loaded } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { Check } from "./Checklist.tsx";
import { DeliveryRow } from "./Delivery.tsx";
import { Ending, Run, TaskLink } from "./Run.tsx";
import { useGitHubWait } from "./waiting.tsx";

/** The checklist runs git, so events do not refresh it. */
const CHECKLIST_MS = 5000;

export function Autonomy() {
  const { workspace, pulse } = usePage();
  const loop = useQuery(
    () => body(api.GET("/v1/workspaces/{id}/agent/loop", at(workspace.id))),
    pulse,
  );
  const installation = useQuery(() => body(api.GET("/v1/autonomy")), pulse).data;
  const { watch, notice } = useGitHubWait();
  const checklist = useQuery(
    () => watch(body(api.GET("/v1/workspaces/{id}/agent/autonomy", at(workspace.id)))),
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
          <div class="row apart checklist-head">
            <h2>Checklist</h2>
            {notice}
          </div>
          <Loaded query={checklist}>
            {({ items }) => (
              <ol class="list" aria-label="Checklist">
                {items.map((check) => (
                  <Check key={check.id} check={check} installation={installation} />
                ))}
              </ol>
            )}
          </Loaded>
          {checklist.data?.delivery && (
            <>
              <h2>Delivery</h2>
              <DeliveryRow delivery={checklist.data.delivery} />
            </>
          )}
          {report.runs.length > 0 && (
            <>
              <h2>Runs</h2>
              <ul class="list" aria-label="Runs">
                {report.runs.map((run) => (
                  <Run key={run.id ?? run.ended_at} run={run} />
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
  report: { active, task, terminal, reason, completed = 0, next_poll_at, set_aside = [] },
  ready,
}: {
  report: Api["LoopReport"];
  ready: boolean;
}) {
  const { workspace, rights } = usePage();
  const here = at(workspace.id);
  const activate = () =>
    api.PUT("/v1/workspaces/{id}/agent/autonomy", { ...here, body: { active: true } });
  const stop = async () => void (await api.DELETE("/v1/workspaces/{id}/agent/loop", here));
  const cancel = async () => {
    // A task may have begun since the loop was last read.
    const { task } = await body(api.GET("/v1/workspaces/{id}/agent/loop", here));
    if (!task) return stop();
    openDialog(
      <FormDialog title="Cancel the running task?" verb="Cancel the task" danger submit={stop}>
        <p class="text">
          The agent is working on #{task.number} {task.title}. This stops it and the loop. Its work
          stays on {task.branch}, and activating the loop again continues it.
        </p>
      </FormDialog>,
    );
  };
  const next =
    active &&
    !task &&
    next_poll_at &&
    `looks again in ${duration(Date.parse(next_poll_at) - serverNow())}`;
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
        <div>
          <Ending terminal={terminal} />
          {reason && (
            <p>
              <LongText>{sentence(reason)}</LongText>
            </p>
          )}
        </div>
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
          {!active && !task && (
            <Button class="primary" icon={Play} disabled={!ready} onClick={activate}>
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
          {/* This keeps Cancel at the far end, away from where Activate was. */}
          <p class="grow muted small-print">
            {!active && !ready && "Satisfy the checklist first."}
          </p>
          {(active || task) && (
            <Button icon={Square} onClick={cancel}>
              Cancel
            </Button>
          )}
        </div>
      )}
      {rights.operate && active && !task && set_aside.length > 0 && (
        <div class="row">
          <Button icon={RotateCcw} disabled={!ready} onClick={activate}>
            Retry {set_aside.length === 1 ? `#${set_aside[0]}` : `${set_aside.length} tasks`}
          </Button>
        </div>
      )}
    </section>
  );
}
