// The GitHub stand-in's REST API answers as GitHub's published description says.
import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";
import { GitHub, LOGIN, TOKEN } from "../agents/github.ts";
import { ROUTES } from "../agents/github/api.ts";
import { now } from "../agents/github/time.ts";
import {
  SHOP,
  PULLS,
  PROPOSAL,
  BY_TOKEN,
  BY_APP,
  description,
  start,
  assertAge,
} from "../lib/github-client.ts";

function jwt(github: GitHub, claims: object = {}, key = github.app.privateKey): string {
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const usual = { iss: github.app.id, iat: now() - 60, exp: now() + 540 };
  const signed = `${encode({ alg: "RS256", typ: "JWT" })}.${encode({ ...usual, ...claims })}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), key).toString("base64url")}`;
}

test("the description refuses a missing field, an unknown one and a wrong type", async (t) => {
  const { api } = await start(t, { number: 1, body: "" });
  const issue = await api.must(`${SHOP}/issues/1`);
  for (const change of [{ title: undefined }, { titel: "x" }, { created_at: "yesterday" }])
    assert.throws(() => description.assertIs("issue", { ...issue, ...change }), /not a valid/);
});

test("every route answers, also as on Enterprise Server, and refuses a revoked token and in an outage", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "Pears" });
  github.commit("a", "1", { branch: "theirs" });
  const pull = github.openPull("theirs");
  github.comment(1, "And plums.");
  github.reviewComment(pull, "Why?");
  const values: Record<string, unknown> = {
    owner: "acme",
    repo: "shop",
    username: LOGIN,
    issue_number: 1,
    pull_number: pull,
    installation_id: github.app.installationId,
  };
  const revoked = github.classicToken();
  github.revoke(revoked);

  for (const [index, prefix] of ["", "/api/v3"].entries()) {
    const head = `work-${index}`;
    github.commit("b", "2", { branch: head });
    for (const route of Object.keys(ROUTES)) {
      const [method, template = ""] = route.split(" ");
      const inRoot = template.replace(/\{(\w+)\}/g, (_, name) => `${values[name]}`);
      const path = (prefix + inRoot).replace("/v3/graphql", "/graphql");
      const input = method === "POST" ? { ...PROPOSAL, head, query: "{ __typename }" } : undefined;
      const caller = route.includes("installation") ? api.as(jwt(github)) : api;
      assert.notDeepEqual(await caller.must(path, input), [], route);
      assert.match(await api.as(revoked).refusal(path, input), /^401 /, route);
      github.outage = { status: 503 };
      assert.equal(await caller.refusal(path, input), "503 Server Error");
      github.outage = undefined;
    }
  }
  assert.equal(await api.refusal("/api/v3/graphql", {}), "404 Not Found");
});

test("a caller needs a token and a User-Agent, and sees only the token's repositories", async (t) => {
  const { github, api } = await start(t);
  assert.equal((await api.must("/user")).login, LOGIN);
  assert.equal(await api.as("stale").refusal("/user"), "401 Bad credentials");
  assert.equal(await api.as(null).refusal("/user"), "401 Requires authentication");
  assert.equal(await api.as(github.installationToken()).refusal("/user"), `403 ${BY_APP}`);
  const elsewhere = github.fineGrainedToken({}, { repositories: ["acme/other"] });
  for (const token of [null, elsewhere])
    assert.equal(await api.as(token).refusal(SHOP), "404 Not Found");
  assert.equal(await api.refusal("/repos/acme/gone"), "404 Not Found");

  const [anonymous] = await once(get(`${github.url}/user`, { agent: false }), "response");
  assert.equal(anonymous.resume().statusCode, 403);
  const etag = (await api.send(SHOP)).headers.get("etag")!;
  const headers = { authorization: `token ${TOKEN}`, "if-none-match": etag };
  assert.equal((await fetch(github.url + SHOP, { headers })).status, 304);
  github.outage = { status: 403, headers: { "x-ratelimit-remaining": "0" } };
  assert.match(await api.refusal(SHOP), /^403 API rate limit exceeded/);
});

test("a repository shows the account's abilities and not the token's, and keeps its id when renamed", async (t) => {
  const { github, api } = await start(t);
  const push = async (token: string) => (await api.as(token).must(SHOP)).permissions.push;
  assert.equal(await push(github.fineGrainedToken({ contents: "read" })), true);
  assert.equal(await push(github.classicToken("stranger")), false);
  assert.equal(await push(github.installationToken()), false);

  github.issues["acme/other"] = [];
  github.issues["acme/store"] = github.issues["acme/shop"]!;
  const { id, full_name, clone_url } = await api.must("/repos/ACME/store");
  assert.deepEqual([id, full_name, clone_url], [1, "acme/store", `${github.url}/acme/store.git`]);
  assert.equal((await api.must("/repos/acme/other")).id, 2);
});

test("only a caller that can push learns an account's role", async (t) => {
  const { github, api } = await start(t);
  const path = (login: string) => `${SHOP}/collaborators/${encodeURIComponent(login)}/permission`;
  github.people.triager = { role: "triage", association: "MEMBER" };
  const app = api.as(github.installationToken({}));
  const expected = {
    maintainer: "admin admin",
    "private-member": "write write",
    triager: "read triage",
    stranger: "read read",
  };
  for (const [login, role] of Object.entries(expected)) {
    const { permission, role_name } = await app.must(path(login));
    assert.equal(`${permission} ${role_name}`, role);
  }
  for (const login of ["github-actions[bot]", "nobody"])
    assert.equal(await api.refusal(path(login)), `404 ${login} is not a user`);
  const stranger = api.as(github.classicToken("stranger"));
  assert.match(await stranger.refusal(path(LOGIN)), /^403 Must have push access/);
});

test("issues are filtered, sorted and paged, with pull requests among them", async (t) => {
  const { github, api } = await start(
    t,
    { number: 1, body: "" },
    { number: 2, body: "", pull_request: {} },
    { number: 3, body: "", assignee: "someone" },
    { number: 4, body: "", state: "closed" },
    { number: 5, body: "", assignee: null, secondsAgo: 5 },
  );
  github.comment(1, "Soon?");
  const expected = {
    "": [5, 3, 2, 1],
    "assignee=robot&direction=asc": [1, 2],
    "assignee=none": [5],
    "assignee=*&state=all": [4, 3, 2, 1],
    "state=closed": [4],
    "sort=updated": [1, 5, 3, 2],
    [`since=${new Date(Date.now() - 600_000).toISOString()}`]: [5, 1],
  };
  for (const [query, numbers] of Object.entries(expected))
    assert.deepEqual(await api.numbers(`${SHOP}/issues?${query}`), numbers, query);
  assert.equal(await api.refusal(`${SHOP}/issues?state=ajar`), "422 state invalid");
  assert.equal(await api.refusal(`${SHOP}/issues?assignee=nobody`), "422 assignee invalid");

  github.pageSize = 2;
  const pages = [];
  let next: string | undefined = `/api/v3${SHOP}/issues?state=all&per_page=100`;
  while (next) {
    const { body, headers } = await api.send(next);
    pages.push(body.map(({ number }: any) => number).join());
    next = /<([^>]+)>; rel="next"/.exec(headers.get("link")!)?.[1];
  }
  assert.deepEqual(pages, ["5,4", "3,2", "1"]);
  assert.equal(github.requests.at(-1)!.url.pathname, "/api/v3/repositories/1/issues");
  assert.equal(github.requests.at(-1)!.path, `${SHOP}/issues`);

  const blind = api.as(github.fineGrainedToken({ contents: "write" }));
  assert.equal(await blind.refusal(`${SHOP}/issues`), `403 ${BY_TOKEN}`);
  for (const part of ["", "/comments", "/events"]) {
    assert.equal(await api.refusal(`${SHOP}/issues/9${part}`), "404 Not Found");
    assert.equal(await blind.refusal(`${SHOP}/issues/1${part}`), `403 ${BY_TOKEN}`);
  }
});

test("an issue tells who did what to it, and when", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "", author: "private-member" });
  github.renameIssue(1, "Pears", { by: "stranger", secondsAgo: 500 });
  github.assign(1, "stranger", { by: "colleague", secondsAgo: 400 });
  github.closeIssue(1, { reason: "not_planned", secondsAgo: 300 });
  assert.equal((await api.must(`${SHOP}/issues/1`)).state_reason, "not_planned");
  github.reopenIssue(1, { by: "colleague", secondsAgo: 200 });
  github.comment(1, "Stale.", { by: "github-actions[bot]", secondsAgo: 100 });

  const issue = await api.must(`${SHOP}/issues/1`);
  assert.deepEqual(
    [issue.body, issue.author_association, issue.state_reason, issue.comments, issue.closed_at],
    [null, "CONTRIBUTOR", "reopened", 1, null],
  );
  assertAge(issue.created_at, 3600);
  assertAge(issue.updated_at, 100);
  assert.equal((await api.must(`${SHOP}/issues/1/comments`))[0].user.type, "Bot");

  const events = await api.must(`${SHOP}/issues/1/events`);
  assert.deepEqual(
    events.map(({ event, actor, assigner }: any) => [event, actor.login, assigner?.login]),
    [
      ["assigned", LOGIN, "maintainer"],
      ["renamed", "stranger", undefined],
      ["unassigned", LOGIN, "colleague"],
      ["assigned", "stranger", "colleague"],
      ["closed", "maintainer", undefined],
      ["reopened", "colleague", undefined],
    ],
  );
  // The route's schema lets nearly any event pass as some kind, and has no kind for closing or reopening.
  for (const event of events) description.assertIs("issue-event", event);
  for (const event of events.slice(0, 4)) description.assertIs(`${event.event}-issue-event`, event);
});

test("a pull request is refused for the token first, and then for what is wrong with it", async (t) => {
  const { github, api } = await start(t);
  github.commit("a", "1", { branch: "work" });
  github.git("branch", "same", "main");
  github.git("branch", "apart", github.git("commit-tree", "-m", "Apart", "work^{tree}"));
  github.supportsDrafts = false;
  const reading = { contents: "write", pull_requests: "read" } as const;
  const blind = github.fineGrainedToken({ pull_requests: "write" });
  const cases: [token: string, input: object | string, refusal: string][] = [
    [github.fineGrainedToken(reading), {}, `403 ${BY_TOKEN}`],
    [github.installationToken(reading), {}, `403 ${BY_APP}`],
    [blind, PROPOSAL, "422 not all refs are readable"],
    [github.classicToken("stranger"), PROPOSAL, "422 must be a collaborator"],
    [TOKEN, "{", "400 Problems parsing JSON"],
    [TOKEN, {}, `422 Invalid request.\n\n"base", "head" weren't supplied.`],
  ];
  for (const [token, input, refusal] of cases)
    assert.equal(await api.as(token).refusal(PULLS, input), refusal);
  const changes: [object, string][] = [
    [{ title: undefined }, "title missing_field"],
    [{ title: "x".repeat(257) }, "title is too long (maximum is 256 characters)"],
    [{ body: "x".repeat(65_537) }, "body is too long (maximum is 65536 characters)"],
    [{ draft: "yes" }, `Invalid request.\n\nFor 'properties/draft', "yes" is not a boolean.`],
    [{ draft: true }, "Draft pull requests are not supported in this repository."],
    [{ head: "gone" }, "head invalid"],
    [{ head: "stranger:work" }, "head invalid"],
    [{ base: "gone" }, "base invalid"],
    [{ head: "same" }, "No commits between main and same"],
    [{ head: "apart" }, "The apart branch has no history in common with main"],
  ];
  for (const [change, refusal] of changes)
    assert.equal(await api.refusal(PULLS, { ...PROPOSAL, ...change }), `422 ${refusal}`);

  const both = await Promise.all([api.send(PULLS, PROPOSAL), api.send(PULLS, PROPOSAL)]);
  assert.deepEqual(both.map(({ status }) => status).sort(), [201, 422]);
  assert.equal(
    await api.refusal(PULLS, { ...PROPOSAL, head: "acme:work" }),
    "422 A pull request already exists for acme:work.",
  );
  const nothing = api.as(github.fineGrainedToken({}));
  assert.equal(await nothing.refusal(PULLS), `403 ${BY_TOKEN}`);
  for (const part of ["", "/reviews", "/comments"]) {
    assert.equal(await nothing.refusal(`${PULLS}/10001${part}`), `403 ${BY_TOKEN}`);
    assert.equal(await api.refusal(`${PULLS}/9${part}`), "404 Not Found");
  }
});

test("a pull request follows its branch and its reviews until it is merged or closed", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "" });
  for (const branch of ["work", "other"]) github.commit(`src/${branch}`, "1\n", { branch });
  const work = github.openPull("work", { body: "Closes #1", draft: true, secondsAgo: 900 });
  const other = github.openPull("other", { by: "colleague", secondsAgo: 800 });
  const latest = async () => (await api.must(`${PULLS}?sort=updated&direction=desc`))[0];
  assert.deepEqual(await api.numbers(`${SHOP}/issues`), [other, work, 1]);
  assert.deepEqual(await api.numbers(`${PULLS}?head=acme:work&base=main`), [work]);
  assert.deepEqual(await api.numbers(`${PULLS}?head=work`), [other, work]);
  assert.deepEqual(await api.numbers(`${PULLS}?sort=updated`), [work, other]);

  github.comment(work, "Thanks.", { secondsAgo: 700 });
  assertAge((await latest()).updated_at, 700);
  const comments = [{ path: "src/work", line: 1, body: "Two." }];
  github.review(work, "CHANGES_REQUESTED", "Not yet.", { comments, secondsAgo: 600 });
  assertAge((await latest()).updated_at, 600);
  const [remark] = await api.must(`${PULLS}/${work}/comments`);
  github.reviewComment(work, "Three.", { by: "stranger", inReplyTo: remark.id, secondsAgo: 500 });
  const reviews = await api.must(`${PULLS}/${work}/reviews`);
  const [, answer] = await api.must(`${PULLS}/${work}/comments`);
  assert.deepEqual(
    [reviews[0].state, answer.pull_request_review_id, answer.path, answer.author_association],
    ["CHANGES_REQUESTED", reviews[1].id, "src/work", "NONE"],
  );
  assert.equal((await api.must(`${SHOP}/issues/${work}/comments`))[0].body, "Thanks.");

  const sha = github.commit("src/work", "2\n", { branch: "work" });
  const moved = await api.must(`${PULLS}/${work}`);
  assert.deepEqual([moved.head.sha, moved.commits, moved.mergeable], [sha, 2, true]);
  assertAge(moved.updated_at, 0);

  const squashed = github.mergePull(work);
  github.commit("late", "3", { branch: "work" });
  const merged = await api.must(`${PULLS}/${work}`);
  assert.deepEqual([merged.merged, merged.merge_commit_sha], [true, squashed]);
  assert.equal(merged.head.sha, sha);
  assert.equal(github.git("log", "--format=%s", "main"), `Merge work (#${work})\nAdd README`);
  assert.equal((await api.must(`${SHOP}/issues/1`)).state, "closed");
  assert.equal((await api.must(`${SHOP}/issues/${work}/events`))[0].commit_id, squashed);

  github.commit("src/other", "theirs\n");
  assert.equal((await api.must(`${PULLS}/${other}`)).mergeable_state, "dirty");
  github.closePull(other);
  const again = (await api.must(PULLS, { ...PROPOSAL, head: "other" })).number;
  github.deleteBranch("other");
  assert.deepEqual(await api.numbers(`${PULLS}?state=closed`), [again, other, work]);
});

test("an App needs a valid JWT, and gets tokens that are no wider than it asks", async (t) => {
  const { github, api } = await start(t);
  github.issues["acme/other"] = [];
  assert.match(github.app.privateKey, /^-----BEGIN RSA PRIVATE KEY-----/);
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const otherKey = privateKey.export({ type: "pkcs1", format: "pem" }).toString();
  const refusals: [string, RegExp][] = [
    [TOKEN, /^401 A JSON web token could not be decoded/],
    [jwt(github, {}, otherKey), /^401 A JSON web token could not be decoded/],
    [jwt(github, { iss: "agora" }), /^401 'Issuer'/],
    [jwt(github, { iss: 1 }), /^404 Integration not found/],
    [jwt(github, { iat: now() + 60 }), /^401 'Issued at'/],
    [jwt(github, { exp: now() - 1 }), /^401 'Expiration time' .* future time/],
    [jwt(github, { exp: now() + 660 }), /^401 'Expiration time' .* too far/],
  ];
  for (const [token, refusal] of refusals)
    assert.match(await api.as(token).refusal(`${SHOP}/installation`), refusal);

  const app = api.as(jwt(github, { iss: github.app.clientId }));
  const path = (await app.must(`${SHOP}/installation`)).access_tokens_url;
  const narrow = await app.must(path, { repositories: ["shop"], permissions: { issues: "read" } });
  assert.match(narrow.token, /^ghs_/);
  assert.deepEqual(narrow.permissions, { issues: "read", metadata: "read" });
  assertAge(narrow.expires_at, -3600);
  await api.as(narrow.token).must(`${SHOP}/issues`);
  assert.equal(await api.as(narrow.token).refusal(PULLS), `403 ${BY_APP}`);
  assert.equal(await api.as(narrow.token).refusal("/repos/acme/other"), "404 Not Found");

  github.app.permissions = { contents: "read" };
  github.app.repositories = ["acme/shop"];
  assert.equal(await app.refusal("/repos/acme/other/installation"), "404 Not Found");
  assert.equal(await app.refusal("/app/installations/1/access_tokens", {}), "404 Not Found");
  assert.match(await app.refusal(path, { repositories: ["other"] }), /^422 .* one repository/);
  assert.match(await app.refusal(path, { permissions: { contents: "write" } }), /^422 .* granted/);
  assert.match(await app.refusal(path, { permissions: { contents: "all" } }), /^422 .* action/);
  github.app.tokenLifetime = 0;
  assert.equal(await api.as((await app.must(path, {})).token).refusal(SHOP), "401 Bad credentials");
  github.app.suspended = true;
  assert.ok((await app.must(`${SHOP}/installation`)).suspended_at);
  assert.equal(await app.refusal(path, {}), "403 This installation has been suspended");
});
