// The event log as a timeline, newest first.
import { Activity } from "lucide-preact";
import { Fragment } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { WorkspaceEvent } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { count } from "../../ui/format.ts";
import { LongText } from "../../ui/LongText.tsx";
import { Empty, Loaded } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { CursorFilter } from "./CursorFilter.tsx";
import { EventHistory, LOGGED_EVENTS } from "./events/history.ts";
import { cursorsOf, describe, SUBJECTS } from "./events/lines.ts";
import { Pager, usePages } from "./Pager.tsx";
import { useNames } from "./words.ts";

const calendar = new Intl.DateTimeFormat([], { dateStyle: "full" });
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

export function Events() {
  const { events } = usePage();
  return events.length === 0 ? <Empty icon={Activity} title="No events yet" /> : <Timeline />;
}

function Timeline() {
  const { workspace, events } = usePage();
  const history = useMemo(() => new EventHistory(workspace.id), [workspace.id]);
  const [subject, setSubject] = useState("");
  const [cursor, setCursor] = useState("");
  const pages = usePages<number>(`${subject} ${cursor}`);
  const view = `${subject} ${cursor} ${pages.start}`;
  const matches = (event: WorkspaceEvent) =>
    event.type.startsWith(subject) && (!cursor || cursorsOf(event).includes(cursor));
  const read = async () => {
    history.add(events);
    return { view, ...(await history.page(pages.start ?? events.at(-1)?.id ?? 0, matches)) };
  };
  const { data, error } = useQuery(read, events, view);
  const page = data?.view === view ? data : undefined;
  return (
    <>
      <h2>Events</h2>
      <div class="narrowing row">
        <select
          class="small"
          aria-label="Subject"
          value={subject}
          onChange={(event) => setSubject(event.currentTarget.value)}
        >
          <option value="">Everything</option>
          {Object.entries(SUBJECTS).map(([name, label]) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
        </select>
        <CursorFilter
          value={cursor}
          mentioned={[...history.known].flatMap(cursorsOf)}
          pick={setCursor}
        />
      </div>
      <Loaded query={{ data: page, error }}>
        {({ events: shown, older, isCut }) => (
          <>
            {shown.length === 0 && <Empty icon={Activity} title="No events match" />}
            <Days events={shown} />
            {older === undefined && (
              <p class="muted small-print">
                {isCut
                  ? `A workspace keeps its last ${count(LOGGED_EVENTS, "event")}. Older ones are gone.`
                  : "There is nothing older."}
              </p>
            )}
          </>
        )}
      </Loaded>
      <Pager of="events" pages={pages} next={page?.older} byAge />
    </>
  );
}

function Days({ events }: { events: WorkspaceEvent[] }) {
  const who = useNames();
  const days = Map.groupBy(events, ({ time }) => calendar.format(new Date(time)));
  return [...days].map(([day, ofDay]) => (
    <Fragment key={day}>
      <h3 class="muted small-print">{day}</h3>
      <ol class="timeline">
        {ofDay.map((event) => {
          const [title, detail, tone = "plain"] = describe(event, who);
          return (
            <li key={event.id} data-tone={tone}>
              <div class="grow">
                <p class="text">{title}</p>
                {detail && (
                  <p class="muted small-print">
                    <LongText>{detail}</LongText>
                  </p>
                )}
              </div>
              <time class="muted small-print" datetime={event.time}>
                {clock.format(new Date(event.time))}
              </time>
            </li>
          );
        })}
      </ol>
    </Fragment>
  ));
}
