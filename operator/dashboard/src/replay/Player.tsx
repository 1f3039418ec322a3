// A list of steps beside the chosen one's moment. The dashboard and an exported file both show this.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../ui/format.ts";
import { Details } from "./Details.tsx";
import { hasFailed, type History, type LoadMedia, type Step } from "./history.ts";
import { Stage } from "./Stage.tsx";
import { Steps } from "./Steps.tsx";

interface Props {
  history: History;
  load: LoadMedia;
  /** The controls before the filter for failures, and after it. */
  filter: ComponentChildren;
  tools?: ComponentChildren;
  /** What stands above the first step. */
  earlier?: ComponentChildren;
}

export function Player({ history, load, filter, tools, earlier }: Props) {
  const [onlyFailures, setOnlyFailures] = useState(false);
  const failures = history.steps.filter(hasFailed);
  const [showsHelpers, setShowsHelpers] = useState(false);
  const isListed = (step: Step) => showsHelpers || !step.helper || hasFailed(step);
  const steps = onlyFailures ? failures : history.steps.filter(isListed);
  // Whoever opens this most likely wants to know what went wrong last.
  const [chosenId, choose] = useState((failures.at(-1) ?? steps.at(-1))?.id);
  const chosen = steps.find(({ id }) => id === chosenId) ?? steps.at(-1);
  return (
    <div class="replay">
      <div class="replay-bar">
        {filter}
        <label>
          <input
            type="checkbox"
            checked={onlyFailures}
            onChange={(event) => setOnlyFailures(event.currentTarget.checked)}
          />
          Only failures
        </label>
        {history.steps.some((step) => step.helper) && (
          <label>
            <input
              type="checkbox"
              checked={showsHelpers}
              onChange={(event) => setShowsHelpers(event.currentTarget.checked)}
            />
            Libraries' own scripts
          </label>
        )}
        <span class="replay-count" role="status">
          {count(history.steps.length, "step")}, {failures.length.toLocaleString("en")} failed
        </span>
        {tools}
      </div>
      <Steps steps={steps} gaps={history.gaps} chosen={chosen?.id} choose={choose}>
        {earlier}
      </Steps>
      <div class="replay-moment" role="region" aria-label="Chosen step" tabindex={0}>
        {chosen && (
          <>
            <Stage step={chosen} parts={history.parts} load={load} />
            <Details step={chosen} />
          </>
        )}
      </div>
    </div>
  );
}

interface FilterProps {
  /** Names by id. */
  cursors: Map<string, string>;
  /** A cursor's id, or "" for all. */
  value: string;
  pick: (cursor: string) => void;
}

/** Cursors that share a name are told apart by their ids. */
export function CursorChoice({ cursors, value, pick }: FilterProps) {
  const byName = [...Map.groupBy(cursors, ([, name]) => name)];
  byName.sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
  return (
    <select aria-label="Cursor" value={value} onChange={(event) => pick(event.currentTarget.value)}>
      <option value="">All cursors</option>
      {byName.flatMap(([name, namesakes]) =>
        namesakes.map(([id]) => (
          <option key={id} value={id} label={namesakes.length > 1 ? `${name} (${id})` : name} />
        )),
      )}
    </select>
  );
}
