// What an issue and a pull request have in common: a text with its revisions, events and comments.
import assert from "node:assert/strict";
import { LOGIN, MAINTAINER } from "./people.ts";

/** A test may change these fields directly. That leaves no revision or event, as if they had always been so. */
export interface Issue {
  number: number;
  body: string;
  title?: string;
  /** It is `LOGIN` unless given, and null means nobody. */
  assignee?: string | null;
  state?: string;
  /** With this the issue is listed as a pull request, though the routes for pull requests do not know it. */
  pull_request?: object;
  /** It is the maintainer unless given. */
  author?: string;
  /** Who assigned the issue as it was made. It is the maintainer unless given. */
  assignedBy?: string;
  /** The issue's age when the stand-in first looks at it. Without this it was made an hour before the stand-in started. */
  secondsAgo?: number;
}

/** Who did something, and when. */
export interface Act {
  by: string;
  at: number;
}

export interface Revision extends Act {
  text: string;
  deleted?: Act;
}

export interface Comment extends Act {
  id: number;
  body: string;
}

export type CloseReason = "completed" | "not_planned" | "duplicate";

type Change =
  | { event: "assigned" | "unassigned"; assignee: string }
  | { event: "renamed"; from: string; to: string }
  | { event: "closed"; reason: CloseReason | null }
  | { event: "reopened" }
  | { event: "merged"; commit: string };

export type Event = Act & Change & { id: number };

// GitHub's ids have outgrown 32 bits.
let lastId = 5_000_000_000;
export const newId = () => ++lastId;

export const oldestFirst = <T extends Act>(acts: T[]) => acts.toSorted((a, b) => a.at - b.at);

export class Thread {
  readonly id = newId();
  readonly issue: Issue;
  readonly createdAt: number;
  updatedAt: number;
  readonly comments: Comment[] = [];
  readonly #revisions: Revision[] = [];
  readonly #events: Event[] = [];
  readonly #firstEventId = newId();
  /** The assignee at the start, kept once `assign` has replaced it. */
  #first: { assignee: string | null } | undefined;

  constructor(issue: Issue, createdAt: number) {
    this.issue = issue;
    this.createdAt = createdAt;
    this.updatedAt = createdAt;
  }

  get number(): number {
    return this.issue.number;
  }

  get title(): string {
    return this.issue.title ?? `Task ${this.number}`;
  }

  get author(): string {
    return this.issue.author ?? MAINTAINER;
  }

  get assignee(): string | null {
    return this.issue.assignee === undefined ? LOGIN : this.issue.assignee;
  }

  get state(): string {
    return this.issue.state ?? "open";
  }

  get isPull(): boolean {
    return this.issue.pull_request !== undefined;
  }

  get closed(): Act | undefined {
    if (this.state === "open") return undefined;
    const closing = this.#events.findLast(({ event }) => event === "closed");
    return closing ?? { by: MAINTAINER, at: this.createdAt };
  }

  get stateReason(): CloseReason | "reopened" | null {
    if (this.isPull) return null;
    const last = this.#events.findLast(({ event }) => event === "closed" || event === "reopened");
    if (this.state === "open") return last ? "reopened" : null;
    return last?.event === "closed" ? last.reason : "completed";
  }

  get events(): Event[] {
    const { assignee } = this.#first ?? this;
    const events = oldestFirst(this.#events);
    if (assignee === null) return events;
    const by = this.issue.assignedBy ?? MAINTAINER;
    const id = this.#firstEventId;
    return [{ id, event: "assigned", assignee, by, at: this.createdAt }, ...events];
  }

  /** The original text comes first and the present one last. There are none until the first edit. */
  get revisions(): Revision[] {
    const newest = this.#revisions.at(-1);
    return newest ? this.#revisions.with(-1, { ...newest, text: this.issue.body }) : [];
  }

  touch(at: number): void {
    this.updatedAt = Math.max(this.updatedAt, at);
  }

  record(change: Change, act: Act): void {
    this.#events.push({ id: newId(), ...change, ...act });
    this.touch(act.at);
  }

  edit(text: string, act: Act): void {
    if (text === this.issue.body) return;
    const previous = this.#revisions.pop() ?? { by: this.author, at: this.createdAt };
    this.#revisions.push({ ...previous, text: this.issue.body }, { text, ...act });
    this.issue.body = text;
    this.touch(act.at);
  }

  deleteRevision(index: number, act: Act): void {
    const revision = this.#revisions.slice(0, -1)[index];
    assert.ok(revision, `#${this.number} has no earlier revision ${index}`);
    revision.deleted = act;
  }

  rename(title: string, act: Act): void {
    if (title === this.title) return;
    this.record({ event: "renamed", from: this.title, to: title }, act);
    this.issue.title = title;
  }

  assign(assignee: string | null, act: Act): void {
    const previous = this.assignee;
    if (assignee === previous) return;
    this.#first ??= { assignee: previous };
    if (previous !== null) this.record({ event: "unassigned", assignee: previous }, act);
    if (assignee !== null) this.record({ event: "assigned", assignee }, act);
    this.issue.assignee = assignee;
  }

  comment(body: string, act: Act): number {
    const id = newId();
    this.comments.push({ id, body, ...act });
    this.touch(act.at);
    return id;
  }

  close(reason: CloseReason | null, act: Act): void {
    if (this.state === "closed") return;
    this.record({ event: "closed", reason }, act);
    this.issue.state = "closed";
  }

  reopen(act: Act): void {
    if (this.state === "open") return;
    this.record({ event: "reopened" }, act);
    this.issue.state = "open";
  }
}
