// The routes under /pulls.
import { type Call, type Routes, sorted } from "./call.ts";
import { sameName } from "./people.ts";
import type { Proposal, Pull } from "./pull.ts";
import { invalidRequest, json, notFound, Refusal, validationFailed } from "./replies.ts";
import { refusePull, type Repository } from "./repository.ts";
import { oldestFirst } from "./thread.ts";
import { now } from "./time.ts";
import { accountCanPush } from "./tokens.ts";

const FIELD_TYPES = { title: "string", head: "string", base: "string", draft: "boolean" };
const LONGEST = { title: 256, body: 65_536 };
const NO_CHANGES = { commits: 0, changed_files: 0, additions: 0, deletions: 0 };

const invalid = (field: string) =>
  validationFailed({ resource: "PullRequest", field, code: "invalid" });

function find(call: Call) {
  const repository = call.repository();
  const pull = repository.pull(Number(call.parameters.pull_number));
  if (!pull) throw notFound();
  return { repository, pull };
}

/** The branch in "owner:branch", unless that owner is another, whose forks the stand-in does not have. */
function ownBranch(repository: Repository, label: string): string | undefined {
  const [owner = "", branch] = label.split(":");
  return sameName(owner, repository.owner) ? branch : undefined;
}

function readProposal(call: Call, repository: Repository): Proposal {
  const input = call.input();
  const missing = ["base", "head"].filter((field) => input[field] === undefined);
  if (missing.length > 0) {
    const names = missing.map((field) => `"${field}"`).join(", ");
    throw invalidRequest(`${names} ${missing.length > 1 ? "weren't" : "wasn't"} supplied.`);
  }
  const fields: Record<string, any> = { ...input, body: input.body ?? "" };
  for (const [field, type] of Object.entries({ ...FIELD_TYPES, body: "string" })) {
    const value = fields[field];
    if (value !== undefined && typeof value !== type)
      throw invalidRequest(`For 'properties/${field}', ${JSON.stringify(value)} is not a ${type}.`);
  }

  const { title = "", body, base, draft = false } = fields;
  if (draft && !call.state.settings.supportsDrafts)
    throw new Refusal(422, "Draft pull requests are not supported in this repository.");
  if (title.trim() === "")
    throw validationFailed({ resource: "Issue", field: "title", code: "missing_field" });
  for (const [field, most] of Object.entries(LONGEST)) {
    const message = `${field} is too long (maximum is ${most} characters)`;
    if ([...fields[field]].length > most)
      throw validationFailed({ resource: "Issue", field, code: "custom", message });
  }
  const head = fields.head.includes(":") ? ownBranch(repository, fields.head) : fields.head;
  if (head === undefined) throw invalid("head");
  return { title, body, head, base, draft };
}

function sortKey(pull: Pull, sort: string): number {
  if (sort === "updated") return pull.updatedAt;
  return sort === "popularity" ? pull.comments.length : pull.createdAt;
}

export const pullRoutes: Routes = {
  "GET /repos/{owner}/{repo}/pulls"(call) {
    const repository = call.repository();
    call.require("pull_requests", "read");
    const { state = "open", head = "", base, sort = "created" } = call.request.query;
    const { direction = sort === "created" ? "desc" : "asc" } = call.request.query;
    const found = repository.pulls.filter(
      (pull) =>
        (state === "all" || pull.state === state) &&
        // GitHub ignores a `head` that has no owner, and lists the pull requests of every branch.
        (!head.includes(":") || pull.head === ownBranch(repository, head)) &&
        pull.base === (base ?? pull.base),
    );
    const ordered = sorted(found, (pull) => sortKey(pull, sort), direction);
    return call.page(ordered, (pull) => call.shapes.pullRequestSimple(repository, pull));
  },

  async "POST /repos/{owner}/{repo}/pulls"(call) {
    const repository = call.repository();
    call.require("pull_requests", "write");
    const { git, people } = call.state;
    const grant = call.grant();
    const proposal = readProposal(call, repository);
    const { head, base } = proposal;
    if (!call.may("contents", "read")) throw refusePull("not all refs are readable");
    if (!accountCanPush(grant, people)) throw refusePull("must be a collaborator");

    const heads = await git.heads();
    if (!heads.has(base)) throw invalid("base");
    if (!heads.has(head)) throw invalid("head");
    const size = await git.compare(heads.get(base)!, heads.get(head)!);
    if (!size) throw refusePull(`The ${head} branch has no history in common with ${base}`);
    if (size.commits === 0) throw refusePull(`No commits between ${base} and ${head}`);

    const pull = repository.openPull(proposal, heads, { by: grant.login, at: now() });
    const location = call.shapes.pullRequestSimple(repository, pull).url;
    return json(201, call.shapes.pullRequest(repository, pull, size, null), { location });
  },

  async "GET /repos/{owner}/{repo}/pulls/{pull_number}"(call) {
    const { repository, pull } = find(call);
    if (!call.may("contents", "read")) call.require("pull_requests", "read");
    const { git } = call.state;
    const open = pull.state === "open";
    const base = (open && (await git.heads()).get(pull.base)) || pull.baseSha;
    const head = pull.headSha;
    const size = await git.compare(base, head);
    const mergeable = open && size ? await git.mergesCleanly(base, head) : null;
    return json(200, call.shapes.pullRequest(repository, pull, size ?? NO_CHANGES, mergeable));
  },

  "GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews"(call) {
    const { repository, pull } = find(call);
    call.require("pull_requests", "read");
    return call.page(oldestFirst(pull.reviews), (review) =>
      call.shapes.pullRequestReview(repository, pull, review),
    );
  },

  "GET /repos/{owner}/{repo}/pulls/{pull_number}/comments"(call) {
    const { repository, pull } = find(call);
    call.require("pull_requests", "read");
    const { sort, direction = "asc" } = call.request.query;
    const found = pull.reviewComments.filter(({ at }) => at >= call.since);
    const ordered = sorted(found, ({ at }) => at, sort ? direction : "asc");
    return call.page(ordered, (comment) =>
      call.shapes.pullRequestReviewComment(repository, pull, comment),
    );
  },
};
