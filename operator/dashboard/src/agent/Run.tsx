// A run of the unattended loop: how it ended, what it changed, and where that work is.
import { FileDiff, GitPullRequest } from "lucide-preact";
import { api, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button } from "../ui/Button.tsx";
import { Dialog, openDialog } from "../ui/Dialog.tsx";
import { count, sentence } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Ago, Badge, Contained, Copyable, Loaded, type Tone, WebLink } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { Counts, PatchView } from "./PatchView.tsx";

const ENDINGS: Record<Api["Terminal"], [string, Tone]> = {
  Completed: ["Completed", "good"],
  Idle: ["Nothing to do", "plain"],
  Cancelled: ["Cancelled", "plain"],
  EndTurn: ["Left unfinished", "urgent"],
  MaxIterations: ["Out of turns or time", "urgent"],
  BlockedPolicy: ["Stopped by the policy", "urgent"],
  BlockedAwaitingInput: ["Needed a person", "urgent"],
  BlockedRateLimited: ["Hit a rate limit", "urgent"],
  BlockedPrecondition: ["Set-up problem", "urgent"],
  BlockedHostUnavailable: ["GitHub unavailable", "urgent"],
  BlockedModelUnavailable: ["Model unavailable", "urgent"],
  BlockedPushRejected: ["Push rejected", "urgent"],
  BlockedPullRequest: ["Pull request blocked", "urgent"],
  Failed: ["Failed", "bad"],
};
const OCCASIONS: Record<Api["Occasion"], string> = {
  assigned: "Assigned",
  reopened: "Reopened",
  reviewed: "After a review",
};

export function Ending({ terminal }: { terminal: Api["Terminal"] }) {
  const [label, tone] = ENDINGS[terminal];
  return <Badge tone={tone}>{label}</Badge>;
}

export const TaskLink = ({ task }: { task: Api["Task"] }) => (
  <WebLink class="text" url={task.url}>
    #{task.number} {task.title}
  </WebLink>
);

export function Run({ run }: { run: Api["Run"] }) {
  const { id, task, terminal, reason, summary, work, pull_request, turns, decisions } = run;
  const { workspace, rights } = usePage();
  const showDiff = (id: number) =>
    openDialog(
      <DiffDialog workspace={workspace.id} run={id} task={task} mayFetch={rights.operate} />,
    );
  return (
    <li class="run">
      <div class="grow stack snug">
        <div class="row">
          <p class="grow">
            <TaskLink task={task} />
          </p>
          <Ending terminal={terminal} />
        </div>
        <p>
          <LongText>{sentence(reason)}</LongText>
        </p>
        {summary && !reason.includes(summary) && (
          <p>
            <LongText>{`The agent's summary: ${summary}`}</LongText>
          </p>
        )}
        <p class="muted small-print">
          <Ago time={run.ended_at} /> · {OCCASIONS[task.occasion ?? "assigned"]} ·{" "}
          {count(turns, "turn")} · {count(decisions.length, "decision")}
        </p>
        <p class="muted small-print">
          <span class="text">{task.branch}</span>
          {work && <Totals work={work} />}
        </p>
        <div class="row outputs">
          {/* A pod that has outlived an upgrade gives its runs no ids, and has no diffs. */}
          {id !== undefined && (
            <Button class="small" icon={FileDiff} onClick={() => showDiff(id)}>
              Show diff
            </Button>
          )}
          {pull_request && (
            <WebLink class="button small" url={pull_request.url}>
              <GitPullRequest />
              Pull request #{pull_request.number}
            </WebLink>
          )}
          {work?.uncommitted && <Badge tone="urgent">Left uncommitted work</Badge>}
        </div>
        {rights.operate && work?.commits !== 0 && (
          <FetchCommand workspace={workspace.id} branch={task.branch} />
        )}
      </div>
    </li>
  );
}

function Totals({ work: { commits, files, additions, deletions } }: { work: Api["Work"] }) {
  if (commits === 0) return <> · no commits</>;
  return (
    <>
      {` · ${count(commits, "commit")} · ${count(files, "file")} · `}
      <Counts additions={additions} deletions={deletions} />
    </>
  );
}

/** The branch's name comes from a pod and goes into a person's shell, so only a plain one is offered. */
function FetchCommand({ workspace, branch }: { workspace: string; branch: string }) {
  if (!/^agora\/[\w/-]+$/.test(branch)) return null;
  return <Copyable label={`Command for ${branch}`} text={`agora fetch ${workspace} ${branch}`} />;
}

interface DiffProps {
  workspace: string;
  run: number;
  task: Api["Task"];
  mayFetch: boolean;
}

function DiffDialog({ workspace, run, task, mayFetch }: DiffProps) {
  const params = { path: { id: workspace, run: String(run) } };
  const query = useQuery(() =>
    body(api.GET("/v1/workspaces/{id}/agent/loop/runs/{run}/diff", { params })),
  );
  const leftovers = task.branch.replace("agora/", "agora/leftovers/");
  return (
    <Dialog title={`Changes for #${task.number}`} wide>
      <Contained>
        <Loaded query={query}>
          {({ committed, uncommitted }) => (
            <div class="stack">
              <section class="stack tight" aria-label="Committed">
                <h3 class="text">Committed on {task.branch}</h3>
                <PatchView diff={committed} empty="This run committed no changes." />
              </section>
              {uncommitted && (
                <section class="stack tight uncommitted" aria-label="Not committed">
                  <h3>Not committed</h3>
                  <p class="muted text">
                    The agent left these changes in the checkout. They are saved on {leftovers},
                    which is not pushed.
                  </p>
                  {mayFetch && <FetchCommand workspace={workspace} branch={leftovers} />}
                  <PatchView diff={uncommitted} empty="No file differs from the last commit." />
                </section>
              )}
            </div>
          )}
        </Loaded>
      </Contained>
    </Dialog>
  );
}
