// The routes under /issues, which also know pull requests.
import { type Call, type Routes, sorted } from "./call.ts";
import { sameName } from "./people.ts";
import { json, notFound, validationFailed } from "./replies.ts";
import { oldestFirst, type Thread } from "./thread.ts";

function find(call: Call) {
  const repository = call.repository();
  const thread = repository.thread(Number(call.parameters.issue_number));
  call.require(thread?.isPull ? "pull_requests" : "issues", "read");
  if (!thread) throw notFound();
  return { repository, thread };
}

function isAssigned({ assignee }: Thread, wanted: string | undefined): boolean {
  if (wanted === undefined) return true;
  if (assignee === null) return wanted === "none";
  return wanted === "*" || sameName(assignee, wanted);
}

function sortKey(thread: Thread, sort: string | undefined): number {
  if (sort === "updated") return thread.updatedAt;
  return sort === "comments" ? thread.comments.length : thread.createdAt;
}

export const issueRoutes: Routes = {
  "GET /repos/{owner}/{repo}/issues"(call) {
    const repository = call.repository();
    call.require("issues", "read");
    const { state = "open", assignee, creator, sort, direction = "desc" } = call.request.query;
    const invalid = (field: string, value: string) =>
      validationFailed({ resource: "Issue", code: "invalid", field, value });
    if (!["open", "closed", "all"].includes(state)) throw invalid("state", state);
    const { threads } = repository;
    if (assignee !== undefined && assignee !== "*" && assignee !== "none") {
      const accounts = [...Object.keys(call.state.people), ...threads.map((it) => it.assignee)];
      if (!accounts.some((login) => login !== null && sameName(login, assignee)))
        throw invalid("assignee", assignee);
    }

    const seesPulls = call.may("pull_requests", "read");
    const found = threads.filter(
      (thread) =>
        (seesPulls || !thread.isPull) &&
        (state === "all" || thread.state === state) &&
        isAssigned(thread, assignee) &&
        sameName(thread.author, creator ?? thread.author) &&
        thread.updatedAt >= call.since,
    );
    const ordered = sorted(found, (thread) => sortKey(thread, sort), direction);
    return call.page(ordered, (thread) => call.shapes.issue(repository, thread));
  },

  "GET /repos/{owner}/{repo}/issues/{issue_number}"(call) {
    const { repository, thread } = find(call);
    return json(200, call.shapes.issue(repository, thread));
  },

  "GET /repos/{owner}/{repo}/issues/{issue_number}/comments"(call) {
    const { repository, thread } = find(call);
    const comments = oldestFirst(thread.comments).filter(({ at }) => at >= call.since);
    return call.page(comments, (comment) => call.shapes.issueComment(repository, thread, comment));
  },

  "GET /repos/{owner}/{repo}/issues/{issue_number}/events"(call) {
    const { repository, thread } = find(call);
    return call.page(thread.events, (event) => call.shapes.issueEvent(repository, event));
  },
};
