// The list of steps, with the log's gaps in their places.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { words } from "../ui/format.ts";
import { authorOf, type Gap, hasFailed, type Step, subjectOf } from "./history.ts";

const MOVES: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };
const END_PX = 20;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const CALENDAR = new Intl.DateTimeFormat([], { dateStyle: "full" });

interface Props {
  steps: Step[];
  gaps: Gap[];
  chosen: number | undefined;
  choose: (id: number) => void;
  children: ComponentChildren;
}

export function Steps({ steps, gaps, chosen, choose, children }: Props) {
  const list = useRef<HTMLDivElement>(null);
  const chosenRow = () => list.current?.querySelector<HTMLElement>("[aria-current=true]");
  // The list follows new steps while it is scrolled to its end.
  const isAtEnd = useRef(false);
  const noteScroll = () => {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = list.current ?? {};
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < END_PX;
  };
  const newest = steps.at(-1)?.id;
  useLayoutEffect(() => {
    if (isAtEnd.current) list.current?.scrollTo({ top: list.current.scrollHeight });
  }, [newest]);
  useLayoutEffect(() => {
    chosenRow()?.scrollIntoView({ block: "center" });
    chosenRow()?.focus();
    noteScroll();
  }, []);
  useLayoutEffect(() => {
    chosenRow()?.scrollIntoView({ block: "nearest" });
    if (list.current?.contains(document.activeElement)) chosenRow()?.focus();
  }, [chosen]);
  const move = (event: KeyboardEvent) => {
    const by = MOVES[event.key];
    if (by === undefined) return;
    event.preventDefault();
    const to = steps.findIndex(({ id }) => id === chosen) + by;
    const step = steps[Math.max(0, Math.min(steps.length - 1, to))];
    if (step) choose(step.id);
  };
  const rows: ComponentChildren[] = [];
  let lastDay = "";
  for (const item of [...steps, ...gaps].sort((a, b) => a.id - b.id)) {
    if ("reason" in item) {
      rows.push(
        <li key={`${item.id} ${item.cursor}`} class="replay-gap">
          {item.message}
        </li>,
      );
      continue;
    }
    const day = CALENDAR.format(new Date(item.time));
    if (day !== lastDay) {
      rows.push(
        <li key={`day ${item.id}`} class="replay-day">
          {day}
        </li>,
      );
    }
    lastDay = day;
    rows.push(<Row key={item.id} step={item} isChosen={item.id === chosen} choose={choose} />);
  }
  return (
    <div ref={list} class="replay-steps" onScroll={noteScroll}>
      {children}
      <ol aria-label="Steps" onKeyDown={move}>
        {rows}
      </ol>
      {steps.length === 0 && <p class="replay-note">There are no steps to show.</p>}
    </div>
  );
}

function Row(props: { step: Step; isChosen: boolean; choose: (id: number) => void }) {
  const { step, isChosen, choose } = props;
  return (
    <li>
      <button
        class="replay-step"
        data-failed={hasFailed(step)}
        aria-current={isChosen}
        tabindex={isChosen ? 0 : -1}
        onClick={() => choose(step.id)}
      >
        <time datetime={step.time}>{CLOCK.format(new Date(step.time))}</time>
        <span class="replay-what">
          <bdi class="replay-tool">
            {step.step && `${step.step}. `}
            {step.tool}
          </bdi>
          {hasFailed(step) && <span class="replay-outcome">{words(step.outcome)}</span>}
          <bdi class="replay-author">{authorOf(step)}</bdi>
        </span>
        <bdi class="replay-subject">{subjectOf(step)}</bdi>
      </button>
    </li>
  );
}
