// The JSON of each resource, with every field that GitHub's description requires. Each method is named for its schema.
import { DEFAULT_BRANCH } from "./git.ts";
import { accountId, associationOf, atLeast, isBot, type Role } from "./people.ts";
import { Pull, type Review, type ReviewComment } from "./pull.ts";
import type { Repository } from "./repository.ts";
import type { State } from "./state.ts";
import type { Comment, Event, Thread } from "./thread.ts";
import { optionalTimestamp, timestamp } from "./time.ts";
import type { Permissions } from "./tokens.ts";

/** The path under a repository of each of its fields that ends in `_url`. */
const REPOSITORY_LINKS = {
  archive: "{archive_format}{/ref}",
  assignees: "assignees{/user}",
  blobs: "git/blobs{/sha}",
  branches: "branches{/branch}",
  collaborators: "collaborators{/collaborator}",
  comments: "comments{/number}",
  commits: "commits{/sha}",
  compare: "compare/{base}...{head}",
  contents: "contents/{+path}",
  contributors: "contributors",
  deployments: "deployments",
  downloads: "downloads",
  events: "events",
  forks: "forks",
  git_commits: "git/commits{/sha}",
  git_refs: "git/refs{/sha}",
  git_tags: "git/tags{/sha}",
  hooks: "hooks",
  issue_comment: "issues/comments{/number}",
  issue_events: "issues/events{/number}",
  issues: "issues{/number}",
  keys: "keys{/key_id}",
  labels: "labels{/name}",
  languages: "languages",
  merges: "merges",
  milestones: "milestones{/number}",
  notifications: "notifications{?since,all,participating}",
  pulls: "pulls{/number}",
  releases: "releases{/id}",
  stargazers: "stargazers",
  statuses: "statuses/{sha}",
  subscribers: "subscribers",
  subscription: "subscription",
  tags: "tags",
  teams: "teams",
  trees: "git/trees{/sha}",
};

const USER_LINKS = {
  events: "events{/privacy}",
  followers: "followers",
  following: "following{/other_user}",
  gists: "gists{/gist_id}",
  organizations: "orgs",
  received_events: "received_events",
  repos: "repos",
  starred: "starred{/owner}{/repo}",
  subscriptions: "subscriptions",
};

const ACCOUNTS_MADE = "2020-01-01T00:00:00Z";

function links(base: string, paths: Record<string, string>): object {
  return Object.fromEntries(
    Object.entries(paths).map(([name, path]) => [`${name}_url`, `${base}/${path}`]),
  );
}

function hrefs(addresses: Record<string, string>): object {
  return Object.fromEntries(Object.entries(addresses).map(([name, href]) => [name, { href }]));
}

const ids = (kind: string, id: number) => ({ id, node_id: `${kind}_${btoa(`${id}`)}` });

export const abilities = (role: Role) => ({
  admin: atLeast(role, "admin"),
  maintain: atLeast(role, "maintain"),
  push: atLeast(role, "write"),
  triage: atLeast(role, "triage"),
  pull: atLeast(role, "read"),
});

/** GitHub leaves out what was not granted, and always grants the reading of metadata. */
export function appPermissions(permissions: Permissions): object {
  const granted = Object.entries(permissions).filter(([, level]) => level !== "none");
  return { ...Object.fromEntries(granted), metadata: "read" };
}

export class Shapes {
  readonly #state: State;
  readonly #api: string;
  readonly #web: string;
  readonly #repositories = new Map<Repository, object>();

  constructor(state: State, api: string) {
    this.#state = state;
    this.#api = api;
    this.#web = state.settings.url;
  }

  simpleUser(login: string) {
    const url = `${this.#api}/users/${encodeURIComponent(login)}`;
    const page = isBot(login) ? `apps/${login.replace("[bot]", "")}` : login;
    return {
      login,
      ...ids(isBot(login) ? "BOT" : "U", accountId(login)),
      type: isBot(login) ? "Bot" : "User",
      site_admin: false,
      url,
      html_url: `${this.#web}/${page}`,
      avatar_url: `${this.#web}/avatars/u/${accountId(login)}`,
      gravatar_id: "",
      ...links(url, USER_LINKS),
    };
  }

  publicUser(login: string): object {
    return {
      ...this.simpleUser(login),
      user_view_type: "public",
      name: null,
      company: null,
      blog: "",
      location: null,
      email: null,
      hireable: null,
      bio: null,
      public_repos: 0,
      public_gists: 0,
      followers: 0,
      following: 0,
      created_at: ACCOUNTS_MADE,
      updated_at: ACCOUNTS_MADE,
    };
  }

  /** A page of pull requests holds the repository twice for each, so it is worked out once for a reply. */
  repository(repository: Repository): object {
    const shape = this.#repositories.get(repository) ?? this.#repository(repository);
    this.#repositories.set(repository, shape);
    return shape;
  }

  issue(repository: Repository, thread: Thread): object {
    const { api, web } = this.#addresses(repository);
    const url = `${api}/issues/${thread.number}`;
    const html_url = `${web}/${thread.isPull ? "pull" : "issues"}/${thread.number}`;
    const pull = thread instanceof Pull ? thread : undefined;
    const asPull = {
      draft: pull?.draft ?? false,
      pull_request: {
        url: `${api}/pulls/${thread.number}`,
        html_url,
        diff_url: `${html_url}.diff`,
        patch_url: `${html_url}.patch`,
        merged_at: optionalTimestamp(pull?.merged?.at),
      },
    };
    return {
      ...ids("I", thread.id),
      ...this.#thread(thread),
      url,
      html_url,
      repository_url: api,
      ...links(url, { labels: "labels{/name}", comments: "comments", events: "events" }),
      comments: thread.comments.length,
      state_reason: thread.stateReason,
      closed_by: thread.closed ? this.simpleUser(thread.closed.by) : null,
      ...(thread.isPull && asPull),
    };
  }

  issueComment(repository: Repository, thread: Thread, comment: Comment): object {
    const { api, web } = this.#addresses(repository);
    const page = `${web}/${thread.isPull ? "pull" : "issues"}/${thread.number}`;
    return {
      ...ids("IC", comment.id),
      ...this.#writtenBy(comment.by),
      body: comment.body,
      url: `${api}/issues/comments/${comment.id}`,
      html_url: `${page}#issuecomment-${comment.id}`,
      issue_url: `${api}/issues/${thread.number}`,
      created_at: timestamp(comment.at),
      updated_at: timestamp(comment.at),
    };
  }

  issueEvent(repository: Repository, event: Event): object {
    const { api } = this.#addresses(repository);
    const common = {
      ...ids("E", event.id),
      url: `${api}/issues/events/${event.id}`,
      actor: this.simpleUser(event.by),
      event: event.event,
      commit_id: null,
      commit_url: null,
      created_at: timestamp(event.at),
      performed_via_github_app: null,
    };
    switch (event.event) {
      case "assigned":
      case "unassigned": {
        // In the events of one issue GitHub gives the assignee as the actor. Only `assigner` tells who acted.
        const assignee = this.simpleUser(event.assignee);
        return { ...common, actor: assignee, assignee, assigner: common.actor };
      }
      case "renamed":
        return { ...common, rename: { from: event.from, to: event.to } };
      case "closed":
      case "reopened":
        return common;
      case "merged":
        return { ...common, commit_id: event.commit, commit_url: `${api}/commits/${event.commit}` };
    }
  }

  pullRequestSimple(repository: Repository, pull: Pull) {
    const { api, web } = this.#addresses(repository);
    const self = `${api}/pulls/${pull.number}`;
    const html = `${web}/pull/${pull.number}`;
    const issue = `${api}/issues/${pull.number}`;
    const related = {
      issue,
      comments: `${issue}/comments`,
      commits: `${self}/commits`,
      review_comments: `${self}/comments`,
      review_comment: `${api}/pulls/comments{/number}`,
      statuses: `${api}/statuses/${pull.headSha}`,
    };
    const side = (ref: string, sha: string) => ({
      label: `${repository.owner}:${ref}`,
      ref,
      sha,
      user: this.#organization(repository),
      repo: this.repository(repository),
    });
    return {
      ...ids("PR", pull.pullId),
      ...this.#thread(pull),
      url: self,
      html_url: html,
      diff_url: `${html}.diff`,
      patch_url: `${html}.patch`,
      ...Object.fromEntries(Object.entries(related).map(([name, url]) => [`${name}_url`, url])),
      _links: hrefs({ self, html, ...related }),
      head: side(pull.head, pull.headSha),
      base: side(pull.base, pull.baseSha),
      draft: pull.draft,
      merged_at: optionalTimestamp(pull.merged?.at),
      merge_commit_sha: pull.merged?.commit ?? null,
      auto_merge: null,
      requested_reviewers: [],
      requested_teams: [],
    };
  }

  /** `mergeable` is null while GitHub has not worked it out. */
  pullRequest(repository: Repository, pull: Pull, size: object, mergeable: boolean | null): object {
    const known = mergeable ? "clean" : "dirty";
    return {
      ...this.pullRequestSimple(repository, pull),
      ...size,
      merged: pull.merged !== undefined,
      merged_by: pull.merged ? this.simpleUser(pull.merged.by) : null,
      mergeable,
      mergeable_state: mergeable === null ? "unknown" : known,
      maintainer_can_modify: false,
      comments: pull.comments.length,
      review_comments: pull.reviewComments.length,
    };
  }

  pullRequestReview(repository: Repository, pull: Pull, review: Review): object {
    const { api, web } = this.#addresses(repository);
    const html = `${web}/pull/${pull.number}#pullrequestreview-${review.id}`;
    const pull_request = `${api}/pulls/${pull.number}`;
    return {
      ...ids("PRR", review.id),
      ...this.#writtenBy(review.by),
      body: review.body,
      state: review.state,
      commit_id: review.commit,
      submitted_at: timestamp(review.at),
      html_url: html,
      pull_request_url: pull_request,
      _links: hrefs({ html, pull_request }),
    };
  }

  pullRequestReviewComment(repository: Repository, pull: Pull, comment: ReviewComment): object {
    const { api, web } = this.#addresses(repository);
    const self = `${api}/pulls/comments/${comment.id}`;
    const html = `${web}/pull/${pull.number}#discussion_r${comment.id}`;
    const pull_request = `${api}/pulls/${pull.number}`;
    return {
      ...ids("PRRC", comment.id),
      ...this.#writtenBy(comment.by),
      body: comment.body,
      pull_request_review_id: comment.review.id,
      in_reply_to_id: comment.inReplyTo,
      path: comment.path,
      line: comment.line,
      original_line: comment.line,
      side: "RIGHT",
      subject_type: "line",
      diff_hunk: `@@ -0,0 +${comment.line} @@`,
      commit_id: pull.headSha,
      original_commit_id: comment.review.commit,
      created_at: timestamp(comment.at),
      updated_at: timestamp(comment.at),
      url: self,
      html_url: html,
      pull_request_url: pull_request,
      _links: hrefs({ self, html, pull_request }),
    };
  }

  installation(repository: Repository): object {
    const { app } = this.#state;
    const account = this.#organization(repository);
    const made = timestamp(repository.createdAt);
    return {
      id: app.installationId,
      app_id: app.id,
      app_slug: app.slug,
      client_id: app.clientId,
      account,
      target_id: account.id,
      target_type: account.type,
      repository_selection: app.repositories ? "selected" : "all",
      permissions: appPermissions(app.permissions),
      events: [],
      single_file_name: null,
      access_tokens_url: `${this.#api}/app/installations/${app.installationId}/access_tokens`,
      repositories_url: `${this.#api}/installation/repositories`,
      html_url: `${this.#web}/organizations/${account.login}/settings/installations/${app.installationId}`,
      created_at: made,
      updated_at: made,
      suspended_at: app.suspended ? made : null,
      suspended_by: app.suspended ? account : null,
    };
  }

  #addresses({ name }: Repository) {
    return { api: `${this.#api}/repos/${name}`, web: `${this.#web}/${name}` };
  }

  #organization(repository: Repository) {
    return { ...this.simpleUser(repository.owner), type: "Organization" };
  }

  #writtenBy(login: string): object {
    return {
      user: this.simpleUser(login),
      author_association: associationOf(this.#state.people, login),
    };
  }

  #thread(thread: Thread): object {
    const assignee = thread.assignee === null ? null : this.simpleUser(thread.assignee);
    return {
      number: thread.number,
      title: thread.title,
      // GitHub gives an empty body as null.
      body: thread.issue.body || null,
      state: thread.state,
      ...this.#writtenBy(thread.author),
      assignee,
      assignees: assignee ? [assignee] : [],
      labels: [],
      milestone: null,
      locked: false,
      created_at: timestamp(thread.createdAt),
      updated_at: timestamp(thread.updatedAt),
      closed_at: optionalTimestamp(thread.closed?.at),
    };
  }

  #repository(repository: Repository): object {
    const { api, web } = this.#addresses(repository);
    const { hostname } = new URL(web);
    const open = repository.threads.filter(({ state }) => state === "open").length;
    const made = timestamp(repository.createdAt);
    return {
      ...ids("R", repository.id),
      name: repository.name.split("/")[1],
      full_name: repository.name,
      owner: this.#organization(repository),
      private: true,
      visibility: "private",
      default_branch: DEFAULT_BRANCH,
      url: api,
      html_url: web,
      clone_url: this.#state.git.remote?.url ?? `${web}.git`,
      git_url: `git://${hostname}/${repository.name}.git`,
      ssh_url: `git@${hostname}:${repository.name}.git`,
      svn_url: web,
      mirror_url: null,
      ...links(api, REPOSITORY_LINKS),
      description: null,
      homepage: null,
      language: null,
      license: null,
      fork: false,
      archived: false,
      disabled: false,
      has_issues: true,
      has_discussions: false,
      has_downloads: false,
      has_pages: false,
      has_projects: false,
      has_wiki: false,
      size: 0,
      forks: 0,
      forks_count: 0,
      stargazers_count: 0,
      watchers: 0,
      watchers_count: 0,
      open_issues: open,
      open_issues_count: open,
      created_at: made,
      updated_at: made,
      pushed_at: made,
    };
  }
}
