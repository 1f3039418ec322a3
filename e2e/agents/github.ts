// A stand-in for GitHub on this machine: the REST and GraphQL routes that Agora calls, and real git over HTTP.
// This file is what a test sees of it. The slow tests named github-stand-in hold it to GitHub's published description.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { closingWhenIdle } from "../lib/idle.ts";
import { answerApi } from "./github/api.ts";
import type { App } from "./github/app.ts";
import { answerGit, installPushHook, isGit } from "./github/git-http.ts";
import { DEFAULT_BRANCH, type Entry, type Remote } from "./github/git.ts";
import {
  type Interception,
  Interceptions,
  type Match,
  type Moment,
  type Outcome,
} from "./github/interceptions.ts";
import { LOGIN, MAINTAINER, type People } from "./github/people.ts";
import type { Proposal, Pull, Remark, Verdict } from "./github/pull.ts";
import { type Failure, failureReply } from "./github/replies.ts";
import type { Repository } from "./github/repository.ts";
import { type LoggedRequest, readRequest } from "./github/requests.ts";
import { type Settings, State } from "./github/state.ts";
import type { Act, CloseReason, Issue, Thread } from "./github/thread.ts";
import { now } from "./github/time.ts";
import { EVERYTHING, type Permissions, TOKEN } from "./github/tokens.ts";

export { LOGIN, TOKEN };
export type { Issue, LoggedRequest, Permissions };

/** Unless a test says otherwise, the maintainer acts, now, in acme/shop. */
export interface Doing {
  by?: string;
  secondsAgo?: number;
  repository?: string;
}

export interface Committing extends Doing {
  /** A branch that does not exist starts from `main`, which is also the default. */
  branch?: string;
  message?: string;
}

export interface Held extends Interception {
  /** Lets the request go on, or ends it in another way. */
  release(outcome?: Outcome): void;
}

export class GitHub implements Settings {
  url = "";
  /** While set, the answer to every request of the API. */
  outage: Failure | undefined;
  apiRequests = 0;
  /** GitHub may give fewer than were asked for. */
  pageSize = 100;
  /** Not every plan has draft pull requests. */
  supportsDrafts = true;
  /** Until this time, in seconds since 1970, GraphQL answers that its own rate limit is used up. */
  graphqlLimitedUntil = 0;
  /** Every request of the API and of git, oldest first. */
  readonly requests: LoggedRequest[] = [];
  readonly #state: State;
  readonly #interceptions = new Interceptions();
  readonly #server = createServer(
    closingWhenIdle((request, response) => void this.#serve(request, response)),
  );

  private constructor(remote: Remote | undefined) {
    this.#state = new State(this, remote);
  }

  /** With `git`, the commits are in that repository of another server, which gets a first commit if it has none. */
  static async start(host = "127.0.0.1", options: { git?: Remote } = {}): Promise<GitHub> {
    const github = new GitHub(options.git);
    const { git } = github.#state;
    try {
      installPushHook(git.folder);
      if (!git.remote || !git.headsSync().has(DEFAULT_BRANCH)) github.commit("README", "first");
      await once(github.#server.listen(0, host), "listening");
    } catch (error) {
      git.remove();
      throw error;
    }
    github.url = `http://${host}:${(github.#server.address() as AddressInfo).port}`;
    return github;
  }

  close(): void {
    this.#server.close().closeAllConnections();
    this.#state.git.remove();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** By repository, oldest first. Every repository has the same commits. Two names for one list are a renaming. */
  get issues(): Record<string, Issue[]> {
    return this.#state.repositories.issues;
  }

  /** The accounts by login. A test may add one, or change a role. */
  get people(): People {
    return this.#state.people;
  }

  get app(): App {
    return this.#state.app;
  }

  // Tokens

  /** A token that may do whatever the account may. */
  classicToken(login = LOGIN): string {
    return this.#state.tokens.issue({ kind: "classic", login, permissions: EVERYTHING });
  }

  fineGrainedToken(
    permissions: Permissions,
    { login = LOGIN, repositories }: { login?: string; repositories?: string[] } = {},
  ): string {
    return this.#state.tokens.issue({ kind: "fine-grained", login, permissions, repositories });
  }

  installationToken(
    permissions: Permissions = this.app.permissions,
    { repositories = this.app.repositories }: { repositories?: string[] } = {},
  ): string {
    const { login, tokenLifetime } = this.app;
    const grant = { login, permissions, repositories, expiresAt: now() + tokenLifetime };
    return this.#state.tokens.issue({ kind: "installation", ...grant });
  }

  revoke(token: string): void {
    this.#state.tokens.revoke(token);
  }

  // Issues. These also take the number of a pull request.

  editIssue(number: number, body: string, doing: Doing = {}): void {
    this.#thread(number, doing).edit(body, this.#act(doing));
  }

  renameIssue(number: number, title: string, doing: Doing = {}): void {
    this.#thread(number, doing).rename(title, this.#act(doing));
  }

  /** Revision 0 is the original text. The present one cannot be deleted. */
  deleteRevision(number: number, revision: number, doing: Doing = {}): void {
    this.#thread(number, doing).deleteRevision(revision, this.#act(doing));
  }

  /** Replaces the assignee. Null leaves the issue without one. */
  assign(number: number, assignee: string | null, doing: Doing = {}): void {
    this.#thread(number, doing).assign(assignee, this.#act(doing));
  }

  /** Returns the comment's id. */
  comment(number: number, body: string, doing: Doing = {}): number {
    return this.#thread(number, doing).comment(body, this.#act(doing));
  }

  closeIssue(number: number, doing: Doing & { reason?: CloseReason } = {}): void {
    this.#thread(number, doing).close(doing.reason ?? "completed", this.#act(doing));
  }

  reopenIssue(number: number, doing: Doing = {}): void {
    this.#thread(number, doing).reopen(this.#act(doing));
    // A pull request that is open again catches up with its branch.
    this.#state.git.headsSync();
  }

  // Pull requests

  /** The pull requests as they are now, oldest first. */
  pulls(repository?: string) {
    if (this.#state.git.remote) this.#state.git.headsSync();
    return this.#repository({ repository }).pulls.map((pull) => ({
      number: pull.number,
      title: pull.title,
      body: pull.issue.body,
      draft: pull.draft,
      head: pull.head,
      base: pull.base,
      state: pull.state,
      merged: pull.merged !== undefined,
      author: pull.author,
      sha: pull.headSha,
    }));
  }

  /** Opens a pull request from a branch that exists, and returns its number. */
  openPull(head: string, doing: Doing & Partial<Omit<Proposal, "head">> = {}): number {
    const { title = `Merge ${head}`, body = "", base = DEFAULT_BRANCH, draft = false } = doing;
    const heads = this.#state.git.headsSync();
    for (const branch of [head, base]) assert.ok(heads.has(branch), `there is no branch ${branch}`);
    const proposal = { title, body, head, base, draft };
    return this.#repository(doing).openPull(proposal, heads, this.#act(doing)).number;
  }

  /** Returns the review's id. */
  review(
    number: number,
    state: Verdict,
    body = "",
    doing: Doing & { comments?: Remark[] } = {},
  ): number {
    return this.#pull(number, doing).review(state, body, doing.comments ?? [], this.#act(doing)).id;
  }

  /** Comments on a line, and returns the comment's id. As on GitHub, that also makes a review without a body. */
  reviewComment(
    number: number,
    body: string,
    doing: Doing & Partial<Omit<Remark, "body">> = {},
  ): number {
    const pull = this.#pull(number, doing);
    const { inReplyTo } = doing;
    const answered = pull.reviewComments.find(({ id }) => id === inReplyTo);
    const { path = answered?.path ?? "README", line = answered?.line ?? 1 } = doing;
    pull.review("COMMENTED", "", [{ body, path, line, inReplyTo }], this.#act(doing));
    return pull.reviewComments.at(-1)!.id;
  }

  closePull(number: number, doing: Doing = {}): void {
    this.#pull(number, doing).close(null, this.#act(doing));
  }

  /** Squashes, and returns the new commit. A merge into `main` closes the issues that the body says it closes. */
  mergePull(number: number, doing: Doing = {}): string {
    const pull = this.#pull(number, doing);
    assert.equal(pull.state, "open", `#${number} is not open`);
    const act = this.#act(doing);
    const message = `${pull.title} (#${number})`;
    const commit = this.#state.git.squashSync(pull.base, pull.headSha, message);
    pull.markMerged(commit, act);
    if (pull.base === DEFAULT_BRANCH)
      for (const closed of pull.closes)
        this.#repository(doing).thread(closed)?.close("completed", act);
    return commit;
  }

  // Git

  /** Returns the new commit. */
  commit(path: string, text: string, committing: Committing = {}): string {
    return this.#commit([{ path, text }], `Add ${path}`, committing);
  }

  /** Commits a submodule's entry and its lines of `.gitmodules`. The commit that it is at need not exist. */
  addSubmodule(path: string, url: string, options: Committing & { commit?: string } = {}): string {
    const { branch = DEFAULT_BRANCH, commit = "1".repeat(40) } = options;
    const parent = this.#state.git.headsSync().get(branch) ?? DEFAULT_BRANCH;
    const listed = this.git("ls-tree", parent, ".gitmodules") !== "";
    const others = listed ? `${this.git("show", `${parent}:.gitmodules`)}\n` : "";
    const text = `${others}[submodule "${path}"]\n\tpath = ${path}\n\turl = ${url}\n`;
    const entries = [
      { path: ".gitmodules", text },
      { path, commit },
    ];
    return this.#commit(entries, `Add ${path}`, options);
  }

  deleteBranch(branch: string): void {
    this.#state.git.deleteBranchSync(branch);
  }

  /** The commit of every ref, by its full name. */
  refs(): Record<string, string> {
    return this.#state.git.refsSync();
  }

  /** Runs git in the bare repository, and returns its output. If git is on another server, this is a fresh copy. */
  git(...args: string[]): string {
    const { git } = this.#state;
    git.mirrorSync();
    const output = git.runSync(args);
    if (!git.remote) git.headsSync();
    return output;
  }

  /** Refuses pushes to the branches that match, such as `main` or `agora/*`, until the returned function is called. */
  protect(pattern: string): () => void {
    const { protect } = this.#pushRules();
    protect.push(pattern);
    return () => {
      if (protect.includes(pattern)) protect.splice(protect.indexOf(pattern), 1);
    };
  }

  /** Refuses every push for breaking the rule that `message` describes, until the returned function is called. */
  rejectPushes(message: string): () => void {
    const rules = this.#pushRules();
    rules.violation = message;
    return () => void (rules.violation = undefined);
  }

  // Faults. Each acts on the next request that matches, before or after that request has taken effect.

  hold(match: Match, moment: Moment): Held {
    const { promise, resolve } = Promise.withResolvers<Outcome>();
    const interception = this.#interceptions.add(match, moment, promise, 1);
    return { ...interception, release: (outcome = "proceed") => resolve(outcome) };
  }

  fail(match: Match, moment: Moment, failure: Failure, { times = 1 } = {}): Interception {
    return this.#interceptions.add(match, moment, failure, times);
  }

  /** Closes the connection without a reply. */
  drop(match: Match, moment: Moment, { times = 1 } = {}): Interception {
    return this.#interceptions.add(match, moment, "drop", times);
  }

  #act({ by = MAINTAINER, secondsAgo = 0 }: Doing): Act {
    assert.ok(by in this.people || by === this.app.login, `there is no account ${by}`);
    return { by, at: Math.floor(now() - secondsAgo) };
  }

  #repository({ repository = "acme/shop" }: Doing): Repository {
    const found = this.#state.repositories.named(repository);
    assert.ok(found, `there is no repository ${repository}: give it a list in \`issues\``);
    return found;
  }

  #thread(number: number, doing: Doing): Thread {
    const thread = this.#repository(doing).thread(number);
    assert.ok(thread, `there is no issue #${number}`);
    return thread;
  }

  #pull(number: number, doing: Doing): Pull {
    if (this.#state.git.remote) this.#state.git.headsSync();
    const pull = this.#repository(doing).pull(number);
    assert.ok(pull, `there is no pull request #${number}`);
    return pull;
  }

  #commit(entries: Entry[], usualMessage: string, committing: Committing): string {
    const { branch = DEFAULT_BRANCH, message = usualMessage } = committing;
    return this.#state.git.commitSync(branch, entries, message, this.#act(committing));
  }

  #pushRules() {
    assert.ok(!this.#state.git.remote, "pushes go to the other server, so set its own rules");
    return this.#state.pushRules;
  }

  async #serve(message: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const { logged, bytes } = await readRequest(message, this.url, this.#state.repositories);
      this.requests.push(logged);
      const forGit = isGit(logged.path);
      if (!forGit) this.apiRequests++;
      const answer = () => (forGit ? answerGit : answerApi)(this.#state, { ...logged, bytes });
      const reply = await this.#interceptions.around(logged, answer);
      if (reply === "drop") return void response.destroy();
      logged.status = reply.status;
      response.writeHead(reply.status, reply.headers).end(reply.body);
    } catch (error) {
      // It is no fault if the client went away in the middle of its request, or the test has ended.
      if (!message.complete || !this.#server.listening) return;
      console.error(`the GitHub stand-in failed at ${message.method} ${message.url}:`, error);
      const { status, headers, body } = failureReply({ status: 500 });
      response.writeHead(status, headers).end(body);
    }
  }
}
