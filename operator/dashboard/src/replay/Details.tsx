// All that the log has of one step. Pages and agents wrote it, so it is only ever text, and never a link.
import { words } from "../ui/format.ts";
import { authorOf, hasFailed, type Step } from "./history.ts";

export function Details({ step }: { step: Step }) {
  const given = JSON.stringify(step.arguments, null, 2);
  const facts = {
    By: authorOf(step),
    When: `${new Date(step.time).toLocaleString()}, for ${step.duration_ms.toLocaleString("en")} ms`,
    Target: step.target,
    Page: step.url && `${step.url} (tab ${step.tab})`,
    Step: step.step && `${step.step} of a call of browser_steps`,
    Commands: step.count,
    Request: step.request_id,
  };
  return (
    <div class="replay-details">
      <h3>
        <bdi>{step.tool}</bdi>
        {hasFailed(step) && <span class="replay-outcome">{words(step.outcome)}</span>}
      </h3>
      {step.summary && (
        <pre class="replay-reply" data-failed={hasFailed(step)}>
          {step.summary}
        </pre>
      )}
      <dl>
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  <bdi>{value}</bdi>
                </dd>
              </div>
            ),
        )}
        {given !== "{}" && (
          <div>
            <dt>Arguments</dt>
            <dd>
              <pre>{given}</pre>
            </dd>
          </div>
        )}
      </dl>
    </div>
  );
}
