// What the workspace was refused, and the rules that decide it. Neither read wakes it or counts as use.
import { Hourglass, Moon } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at, body } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { hasPod } from "../../fleet/lifecycle.tsx";
import { useQuery } from "../../state/query.ts";
import { sentence } from "../../ui/format.ts";
import { Badge, Empty, Loaded, Segments } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { RefusedHosts } from "./RefusedHosts.tsx";
import { readRules } from "./requests.ts";
import { RuleList } from "./RuleList.tsx";
import { RuleSummary } from "./RuleSummary.tsx";

/** The two are shown apart, so that a list which grows in one moves no button in the other. */
const VIEWS = { refused: "Refused hosts", rules: "Rules" };

export function NetworkPanel() {
  const { workspace, pulse } = usePage();
  const isRunning = hasPod(workspace);
  const [view, setView] = useState<keyof typeof VIEWS>(isRunning ? "refused" : "rules");
  const query = useQuery(async () => {
    const [rules, status] = await Promise.all([
      readRules(workspace.id),
      body(api.GET("/v1/workspaces/{id}/network/status", at(workspace.id))),
    ]);
    return { rules, status };
  }, pulse);
  const status = isRunning ? query.data?.status : undefined;
  return (
    <div class="network stack">
      <div class="row">
        <h2 class="grow">Network</h2>
        {status && <Enforcement status={status} />}
      </div>
      {status?.enforced === false && (
        <p class="notice text" data-tone="bad" role="alert">
          <strong>These rules are not enforced.</strong> A program can reach hosts that they forbid.{" "}
          {status.enforcement && sentence(status.enforcement)}
        </p>
      )}
      <Segments label="Show" options={VIEWS} value={view} pick={setView} />
      <Loaded query={query}>
        {({ rules, status: { refused, enforcement } }) => {
          if (view === "rules") {
            return (
              <>
                <RuleSummary rules={rules} />
                <RuleList list="allow" entries={rules.allow} />
                <RuleList list="deny" entries={rules.deny} />
              </>
            );
          }
          // Every answer of a pod says how its rules are enforced.
          if (isRunning && !enforcement) {
            return (
              <Empty icon={Hourglass} title="Waiting for the workspace">
                It has not said which hosts it was refused.
              </Empty>
            );
          }
          return isRunning ? (
            <RefusedHosts refused={refused} rules={rules} />
          ) : (
            <Empty icon={Moon} title="Shown while it runs">
              The list starts empty each time the workspace starts.
            </Empty>
          );
        }}
      </Loaded>
    </div>
  );
}

function Enforcement({ status: { enforced } }: { status: Api["NetworkStatus"] }) {
  if (enforced == null) return <Badge tone="urgent">Enforcement unknown</Badge>;
  return enforced ? <Badge tone="good">Enforced</Badge> : <Badge tone="bad">Not enforced</Badge>;
}
