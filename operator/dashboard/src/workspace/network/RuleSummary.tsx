// The rules that are not lists. They are changed in the Workspace or through the API.
import { usePage } from "../context.ts";
import type { Rules } from "./requests.ts";

export function RuleSummary({ rules }: { rules: Rules }) {
  const { workspace } = usePage();
  const { proxy } = rules;
  const login = proxy?.secret_name ? `, with the login in the Secret ${proxy.secret_name}` : "";
  const facts = {
    Internet: rules.public ? "Open, except denied hosts" : "Closed, except allowed hosts",
    "Private hosts": workspace.config.sandbox
      ? "Closed, since this is a sandbox"
      : "Closed, except allowed hosts",
    Proxy: proxy ? proxy.url + login : "The chart's, if it has one",
    Direct: rules.direct
      ? "On: programs use the pod's own network"
      : "Off: programs must use the pod's proxy",
  };
  return (
    <dl class="rule-summary">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt class="muted">{name}</dt>
          <dd class="text">{value}</dd>
        </div>
      ))}
    </dl>
  );
}
