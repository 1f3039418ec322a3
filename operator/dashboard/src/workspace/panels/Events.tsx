// The event log as a timeline, newest first.
import { Activity } from "lucide-preact";
import { useState } from "preact/hooks";
import type { WorkspaceEvent } from "../../api/types.ts";
import { actorName, bare, count, person, words } from "../../ui/format.ts";
import { Empty, type Tone } from "../../ui/parts.tsx";
import { KEPT_EVENTS, useCursorNames, usePage } from "../context.ts";
import { reasonFor } from "../network/reasons.ts";

type Names = (id: string | null | undefined) => string;
type Line = [title: string, detail?: string | null | undefined, tone?: Tone];

/** Every type needs a line here, or the type check fails. */
const LINES: { [Event in WorkspaceEvent as Event["type"]]: (event: Event, who: Names) => Line } = {
  "workspace.started": () => ["The workspace started", null, "good"],
  "workspace.active": () => ["The workspace is in use again"],
  "workspace.idle": () => ["The workspace went idle"],
  "workspace.frozen": () => ["The workspace was frozen"],
  "workspace.suspended": () => ["The workspace was suspended"],
  "workspace.resized": ({ width, height }) => [`The screen is now ${width}×${height}`],
  "workspace.layout.changed": ({ layout }) => [`The layout is now ${layout}`],
  "checkpoint.created": () => ["A checkpoint was taken"],
  "checkpoint.restored": ({ checkpoint }) => ["A checkpoint was restored", checkpoint, "info"],
  "cursor.created": ({ cursor, parent }, who) => [
    parent ? `${who(parent)} spawned ${who(cursor)}` : `${who(cursor)} joined`,
  ],
  "cursor.status": ({ cursor, status }, who) => [
    `${who(cursor)} is ${status === "needs_human" ? "waiting for a person" : status}`,
  ],
  "cursor.progress": ({ cursor, text, percent }, who) => [
    `${who(cursor)} reported${percent == null ? "" : ` ${percent}%`}`,
    text,
  ],
  "cursor.message": ({ cursor, from }, who) => [
    `${who(cursor)} got a message`,
    `From ${person(from)}`,
  ],
  "cursor.transferred": ({ cursor, workspace }, who) => [
    `${who(cursor)} was moved`,
    `Now in ${bare(workspace)}`,
  ],
  "cursor.done": ({ cursor }, who) => [`${who(cursor)} finished`, null, "good"],
  "cursor.failed": ({ cursor, reason }, who) => [`${who(cursor)} failed`, reason, "bad"],
  "cursor.cancelled": ({ cursor, reason }, who) => [`${who(cursor)} was cancelled`, reason],
  "board.posted": ({ cursor, kind, topic }, who) => [
    `${who(cursor)} posted on the board`,
    `${words(kind)}: ${topic}`,
  ],
  "lock.acquired": ({ holder, surface }) => [`${actorName(holder)} locked ${surface}`],
  "lock.released": ({ holder, surface }) => [`${actorName(holder)} released ${surface}`],
  "human.requested": ({ cursor, reason }, who) => [
    `${who(cursor)} asked for a person`,
    reason,
    "urgent",
  ],
  "control.taken": ({ by }) => [`${actorName(by)} took control`, null, "info"],
  "control.returned": ({ by, expired, note }) => [
    expired ? "The takeover expired" : `${actorName(by)} returned control`,
    note,
    "info",
  ],
  "browser.started": () => ["The browser started"],
  "browser.crashed": ({ reason }) => ["The browser crashed", reason, "bad"],
  "browser.tab.opened": ({ tab, cursor, url }, who) => [`${who(cursor)} opened tab ${tab}`, url],
  "browser.tab.closed": ({ tab }) => [`Tab ${tab} closed`],
  "browser.tab.crashed": ({ tab, reason }) => [`Tab ${tab} crashed`, reason, "bad"],
  "browser.challenge.detected": ({ provider, url }) => [
    `A page shows a challenge from ${provider}`,
    url,
    "urgent",
  ],
  "browser.download.finished": ({ path }) => ["A download finished", path],
  "network.denied": ({ host, port, rule, count: times }) => [
    `${host}:${port} was refused${times > 1 ? `, ${count(times, "time")} so far` : ""}`,
    reasonFor(rule),
    "urgent",
  ],
  "desktop.restarted": ({ reason }) => ["The display restarted", reason, "bad"],
  "window.opened": ({ title }) => ["A window opened", title],
  "window.closed": () => ["A window closed"],
  "app.launched": ({ cursor, command }, who) => [`${who(cursor)} launched an app`, command],
  "app.exited": ({ command, status }) => ["An app ended", `${command}: ${status}`],
};

/** A pod of another version may send a type that this page has not heard of. */
function describe(event: WorkspaceEvent, who: Names): Line {
  return Object.hasOwn(LINES, event.type) ? LINES[event.type](event as never, who) : [event.type];
}

export function Events() {
  const { events } = usePage();
  const nameOf = useCursorNames();
  const [subject, setSubject] = useState("");
  if (events.length === 0) return <Empty icon={Activity} title="No events yet" />;
  const subjects = [...new Set([subject, ...events.map(({ type }) => type.split(".")[0] ?? "")])]
    .filter(Boolean)
    .sort();
  return (
    <>
      <div class="row">
        <h2 class="grow">Events</h2>
        <select
          class="small"
          aria-label="Subject"
          value={subject}
          onChange={(event) => setSubject(event.currentTarget.value)}
        >
          <option value="">Everything</option>
          {subjects.map((name) => (
            <option key={name} value={name}>
              {words(name)}
            </option>
          ))}
        </select>
      </div>
      <ol class="timeline">
        {events
          .filter(({ type }) => type.startsWith(subject))
          .reverse()
          .map((event) => {
            const [title, detail, tone = "plain"] = describe(event, (id) =>
              id ? nameOf(id) : "Someone",
            );
            return (
              <li key={event.id} data-tone={tone}>
                <div class="grow" title={event.type}>
                  <p class="text">{title}</p>
                  {detail && <p class="text muted small-print clamp">{detail}</p>}
                </div>
                <time class="muted small-print" datetime={event.time} title={event.time}>
                  {clock.format(new Date(event.time))}
                </time>
              </li>
            );
          })}
      </ol>
      {events.length === KEPT_EVENTS && (
        <p class="muted small-print">
          These are the last {KEPT_EVENTS}. “agora events” has the rest.
        </p>
      )}
    </>
  );
}

const clock = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
