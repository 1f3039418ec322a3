// Each event in words.
import type { Api, WorkspaceEvent } from "../../../api/types.ts";
import { actorName, bare, capital, count } from "../../../ui/format.ts";
import type { Tone } from "../../../ui/parts.tsx";
import { reasonFor } from "../../network/reasons.ts";
import { type Names, reasonInWords, STATUS } from "../words.ts";

type Line = [title: string, detail?: string | null | undefined, tone?: Tone];

/** Every type needs a line here, or the type check fails. */
const LINES: { [Event in WorkspaceEvent as Event["type"]]: (event: Event, who: Names) => Line } = {
  "workspace.started": () => ["The workspace started", null, "good"],
  "workspace.active": () => ["The workspace is in use again"],
  "workspace.idle": () => ["The workspace went idle"],
  "workspace.frozen": () => ["The workspace was frozen"],
  "workspace.suspended": () => ["The workspace was suspended"],
  "workspace.resized": ({ width, height }) => [`The screen is now ${width}×${height}`],
  "workspace.layout.changed": ({ layout }) => [LAYOUTS[layout]],
  "workspace.out_of_memory": ({ message }) => ["The desktop ran short of memory", message, "bad"],
  "checkpoint.created": () => ["A checkpoint was taken"],
  "checkpoint.restored": () => ["A checkpoint was restored", null, "info"],
  "cursor.created": ({ cursor, parent }, who) => [
    parent ? `${who(parent)} spawned ${who(cursor)}` : `${who(cursor)} joined`,
  ],
  "cursor.status": ({ cursor, status }, who) => [
    `${who(cursor)} is ${status === "needs_human" ? "waiting for a person" : STATUS[status].toLowerCase()}`,
  ],
  "cursor.progress": ({ cursor, text, percent }, who) => [
    `${who(cursor)} reported${percent == null ? "" : ` ${percent}%`}`,
    text,
  ],
  "cursor.message": ({ cursor, from }, who) => [`${who(from)} sent ${who(cursor)} a message`],
  "cursor.transferred": ({ cursor, workspace }, who) => [
    `${who(cursor)} was moved`,
    `Now in ${bare(workspace)}`,
  ],
  "cursor.done": ({ cursor }, who) => [`${who(cursor)} finished`, null, "good"],
  "cursor.failed": ({ cursor, reason }, who) => [
    `${who(cursor)} failed`,
    reasonInWords(reason, who),
    "bad",
  ],
  "cursor.cancelled": ({ cursor, reason }, who) => [
    `${who(cursor)} was cancelled`,
    reasonInWords(reason, who),
  ],
  "board.posted": ({ cursor, kind, topic }, who) => [`${who(cursor)} ${POSTS[kind]}`, topic],
  "lock.acquired": ({ holder, surface }, who) => [
    `${actor(holder, who)} locked ${surfaceName(surface)}`,
  ],
  "lock.released": ({ holder, surface }, who) => [
    `${actor(holder, who)} unlocked ${surfaceName(surface)}`,
  ],
  "human.requested": ({ cursor, reason }, who) => [
    `${who(cursor)} asked for a person`,
    reason,
    "urgent",
  ],
  "human.withdrawn": ({ cursor }, who) => [`${who(cursor)} no longer needs a person`],
  "control.taken": ({ by }, who) => [`${actor(by, who)} took control`, null, "info"],
  "control.returned": (event, who) => [returnOfControl(event, who), event.note, "info"],
  "browser.started": () => ["The browser started"],
  "browser.crashed": ({ reason }) => ["The browser crashed", reason, "bad"],
  "browser.tab.opened": ({ tab, cursor, url }, who) => [`${who(cursor)} opened tab ${tab}`, url],
  "browser.tab.closed": ({ tab }) => [`Tab ${tab} closed`],
  "browser.tab.crashed": ({ tab, reason }) => [`Tab ${tab} crashed`, reason, "bad"],
  "browser.challenge.detected": ({ provider, url }) => [
    `A page asks for proof of being human (${capital(provider)})`,
    url,
    "urgent",
  ],
  "browser.download.finished": ({ path }) => ["A download finished", path],
  "credential.used": ({ cursor, name, key, origin, by }, who) => [
    `${who(cursor)} used ${name}.${key}`,
    `${CREDENTIAL_USES[by]} ${origin}`,
    "info",
  ],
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

/** By the first word of an event's type. */
export const SUBJECTS = {
  app: "Apps",
  board: "Board",
  browser: "Browser",
  checkpoint: "Checkpoints",
  credential: "Credentials",
  cursor: "Cursors",
  desktop: "Display",
  lock: "Locks",
  network: "Network",
  human: "Requests for a person",
  control: "Takeovers",
  window: "Windows",
  workspace: "Workspace",
} satisfies Record<Subject<WorkspaceEvent["type"]>, string>;

type Subject<Type> = Type extends `${infer First}.${string}` ? First : never;

const LAYOUTS: Record<Api["Layout"], string> = {
  tile: "Windows are now side by side",
  max: "Each window now fills the screen",
  float: "Windows now float",
};

const POSTS: Record<Api["PostKind"], string> = {
  claim: "claimed some work",
  finding: "posted a finding",
  note: "posted a note",
  release: "gave up some work",
  done: "finished some work",
};

const CREDENTIAL_USES: Record<Api["CredentialUse"], string> = {
  request: "Sent to",
  typing: "Typed into a page of",
  http_authentication: "Sent as HTTP authentication to",
};

const actor = (by: Api["Actor"], who: Names) =>
  by.kind === "cursor" ? who(by.name) : actorName(by);

function surfaceName(surface: string): string {
  if (surface === "workspace") return "the whole workspace";
  return surface.startsWith("tab:") ? surface.replace(":", " ") : "a window";
}

function returnOfControl(
  { by, expired, cursor, outcome }: Extract<WorkspaceEvent, { type: "control.returned" }>,
  who: Names,
): string {
  const name = actor(by, who);
  const asker = cursor ? who(cursor) : "every cursor that asked";
  if (expired) return `${name} went away, so control returned by itself`;
  if (outcome === "done") return `${name} helped ${asker} and returned control`;
  if (outcome === "declined") return `${name} declined to help ${asker}`;
  return `${name} returned control`;
}

/** A pod of another version may send a type that this page has not heard of. */
export function describe(event: WorkspaceEvent, who: Names): Line {
  if (Object.hasOwn(LINES, event.type)) return LINES[event.type](event as never, who);
  return [capital(event.type.replace(/[._]/g, " "))];
}

/** The cursors that did it, or that it happened to. */
export function cursorsOf(event: WorkspaceEvent): string[] {
  const ids = [
    "cursor" in event && event.cursor,
    "parent" in event && event.parent,
    "from" in event && event.from,
    "holder" in event && event.holder.kind === "cursor" && event.holder.name,
    "by" in event && typeof event.by === "object" && event.by.kind === "cursor" && event.by.name,
  ];
  return ids.filter((id) => typeof id === "string");
}
