// The stand-in for GitHub answers as GitHub's published descriptions say. Every REST reply here is checked against them.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { buildSchema, isInterfaceType, isObjectType, parse, validate } from "graphql";
import { GitHub, type Issue, LOGIN, TOKEN } from "../agents/github.ts";
import { findRoute, ROUTES } from "../agents/github/api.ts";
import { publishedGraphql, RestDescription } from "../agents/github/description.ts";
import { gitEnvironment } from "../agents/github/git.ts";
import { SCHEMA_FILE } from "../agents/github/graphql-route.ts";
import { now } from "../agents/github/time.ts";
import { startGitea } from "../lib/applications/gitea.ts";

const SHOP = "/repos/acme/shop";
const PULLS = `${SHOP}/pulls`;
const PROPOSAL = { title: "Count the pears", head: "work", base: "main" };
const BY_TOKEN = "Resource not accessible by personal access token";
const BY_APP = "Resource not accessible by integration";
const EDITS = `query ($name: String = "shop", $number: Int = 1, $first: Int, $last: Int, $after: String) {
  repository(owner: "acme", name: $name) {
    issue(number: $number) {
      body title createdAt lastEditedAt
      userContentEdits(first: $first, last: $last, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { editedAt deletedAt diff editor { __typename login } }
      }
    }
  }
}`;

const description = await RestDescription.load();

/** Calls the API with one token, and checks each reply against the description. */
class Client {
  readonly #url: string;
  readonly #token: string | null;

  constructor(url: string, token: string | null = TOKEN) {
    this.#url = url;
    this.#token = token;
  }

  as(token: string | null): Client {
    return new Client(this.#url, token);
  }

  /** It is a POST if there is an input, which is sent as it is if it is a string. */
  async send(path: string, input?: object | string) {
    const method = input === undefined ? "GET" : "POST";
    const url = new URL(path, this.#url);
    const response = await fetch(url, {
      method,
      headers: {
        // The stand-in loses a request that comes on a connection which has been idle.
        connection: "close",
        ...(this.#token !== null && { authorization: `Bearer ${this.#token}` }),
      },
      body: typeof input === "string" ? input : JSON.stringify(input),
    });
    const { status, headers } = response;
    const body: any = await response.json();
    assert.ok(Math.abs(Date.parse(headers.get("date")!) - Date.now()) < 60_000);
    const plain = url.pathname.replace(/^\/api(\/v3)?/, "").replace("/repositories/1", SHOP);
    const route = findRoute(method, plain)?.route;
    if (route && route !== "POST /graphql") description.assertReply(route, status, body);
    else if (status !== 200) description.assertIs("basic-error", body);
    return { status, headers, body };
  }

  async must(path: string, input?: object): Promise<any> {
    const { status, body } = await this.send(path, input);
    assert.ok(status < 300, `${path} gave ${status}: ${JSON.stringify(body)}`);
    return body;
  }

  async numbers(path: string): Promise<number[]> {
    return (await this.must(path)).map(({ number }: any) => number);
  }

  /** The status and the most specific words of a refusal, in one line. */
  async refusal(path: string, input?: object | string): Promise<string> {
    const { status, body } = await this.send(path, input);
    const [error = body] = body.errors ?? [];
    return `${status} ${error.message ?? `${error.field} ${error.code}`}`;
  }
}

async function start(t: TestContext, ...issues: Issue[]) {
  const github = await GitHub.start();
  t.after(() => github.close());
  github.issues["acme/shop"] = issues;
  return { github, api: new Client(github.url) };
}

/** An empty checkout, with the means to run git in it. Git's failures carry its `stderr`. */
async function checkout(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "checkout-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const env = gitEnvironment({ "user.name": "Test", "user.email": "test@example.test" });
  const git = async (...args: string[]) =>
    (await promisify(execFile)("git", args, { cwd: folder, env })).stdout.trim();
  const commit = async (path: string, content: string | Buffer) => {
    writeFileSync(join(folder, path), content);
    await git("add", path);
    await git("commit", "--message", path);
    return git("rev-parse", "HEAD");
  };
  await git("init");
  return { git, commit };
}

const cloneUrl = (github: GitHub, token = TOKEN) =>
  `${github.url.replace("//", `//x-access-token:${token}@`)}/acme/shop.git`;

function jwt(github: GitHub, claims: object = {}, key = github.app.privateKey): string {
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const usual = { iss: github.app.id, iat: now() - 60, exp: now() + 540 };
  const signed = `${encode({ alg: "RS256", typ: "JWT" })}.${encode({ ...usual, ...claims })}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), key).toString("base64url")}`;
}

function assertAge(timestamp: string, seconds: number): void {
  assert.match(timestamp, /:\d\dZ$/);
  const age = now() - Date.parse(timestamp) / 1000;
  assert.ok(age >= seconds && age < seconds + 30, `${timestamp} is ${age} s old, not ${seconds}`);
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

test("the GraphQL schema is a part of GitHub's", async () => {
  const published = await publishedGraphql();
  assert.deepEqual(validate(published, parse(EDITS)), []);
  for (const type of Object.values(buildSchema(readFileSync(SCHEMA_FILE, "utf8")).getTypeMap())) {
    const real: any = published.getType(type.name);
    assert.equal(real?.constructor, type.constructor, type.name);
    if (!isObjectType(type) && !isInterfaceType(type)) continue;
    for (const { name } of type.getInterfaces())
      assert.ok(real.getInterfaces().includes(published.getType(name)), `${type.name} is ${name}`);
    for (const field of Object.values(type.getFields())) {
      const place: string = `${type.name}.${field.name}`;
      const realField = real.getFields()[field.name];
      assert.equal(`${realField?.type}`, `${field.type}`, place);
      for (const argument of field.args) {
        const realArgument = realField.args.find(({ name }: any) => name === argument.name);
        assert.equal(`${realArgument?.type}`, `${argument.type}`, `${place}(${argument.name})`);
      }
    }
  }
});

test("GraphQL gives an issue's whole revisions, newest first", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "one", author: "stranger" });
  const issue = async (variables: object) =>
    (await api.must("/graphql", { query: EDITS, variables })).data.repository.issue;
  const edits = async (variables: object) =>
    (await issue(variables)).userContentEdits.nodes.map(
      ({ diff, editor }: any) => `${diff} ${editor.__typename} ${editor.login}`,
    );
  assert.deepEqual(await edits({ first: 9 }), []);
  assert.equal((await issue({ first: 9 })).lastEditedAt, null);

  github.editIssue(1, "two", { by: "colleague", secondsAgo: 200 });
  github.editIssue(1, "three", { by: "github-actions[bot]", secondsAgo: 100 });
  github.deleteRevision(1, 1);
  const all = ["three Bot github-actions", "null User colleague", "one User stranger"];
  assert.deepEqual(await edits({ first: 9 }), all);
  assert.deepEqual(await edits({ last: 1 }), all.slice(2));
  const { body, lastEditedAt, userContentEdits } = await issue({ first: 2 });
  const { nodes, pageInfo } = userContentEdits;
  assert.deepEqual([body, pageInfo.hasNextPage], ["three", true]);
  assertAge(lastEditedAt, 100);
  assertAge(nodes[1].deletedAt, 0);
  assert.deepEqual(await edits({ first: 2, after: pageInfo.endCursor }), all.slice(2));
});

test("GraphQL's errors come with the status 200 and a type", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "" });
  const error = async (variables: object, caller = api) =>
    (await caller.must("/graphql", { query: EDITS, variables })).errors[0].type;
  assert.equal(await error({ name: "gone" }), "NOT_FOUND");
  assert.equal(await error({ number: 9 }), "NOT_FOUND");
  assert.equal(await error({}, api.as(github.installationToken({}))), "FORBIDDEN");
  assert.equal(await error({}), "MISSING_PAGINATION_BOUNDARIES");
  assert.equal(await error({ first: 101 }), "EXCESSIVE_PAGINATION");
  assert.equal(await error({ first: 1, after: "x" }), "INVALID_CURSOR_ARGUMENTS");
  assert.match(await api.refusal("/graphql", { query: "{ pears }" }), /^200 .*pears/);
  assert.match(await api.refusal("/graphql", {}), /^200 A query attribute/);
  github.graphqlLimitedUntil = now() + 60;
  assert.equal(await error({ first: 1 }), "RATE_LIMITED");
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

test("git takes a large push, and refuses one in GitHub's words", async (t) => {
  const { github, api } = await start(t);
  for (const name of ["one", "two"]) github.addSubmodule(`lib/${name}`, `../${name}.git`);
  github.commit("a", "1", { branch: "agora/work" });
  const pull = github.openPull("agora/work", { secondsAgo: 900 });
  const { git, commit } = await checkout(t);
  const reader = github.fineGrainedToken({ contents: "read" });
  await git("pull", cloneUrl(github, reader), "agora/work");
  assert.match(await git("ls-tree", "HEAD", "lib/one"), /^160000 commit/);
  assert.match(await git("show", "HEAD:.gitmodules"), /one\.git[^]*two\.git/);

  const sha = await commit("large", randomBytes(3 << 20));
  const push = (branch: string, token = TOKEN) =>
    git("push", cloneUrl(github, token), `HEAD:refs/heads/${branch}`);
  const before = github.refs();
  await assert.rejects(push("x", reader), /Write access to repository not granted[^]*403/);
  assert.deepEqual(github.requests.at(-1)!.query, { service: "git-receive-pack" });
  await assert.rejects(push("x", github.classicToken("stranger")), /denied to stranger/);
  await assert.rejects(push("x", github.installationToken({}, { repositories: [] })), /not found/);
  github.revoke(reader);
  await assert.rejects(git("fetch", cloneUrl(github, reader)), /Authentication failed/);
  const accept = github.rejectPushes("Commits must have verified signatures.");
  await assert.rejects(push("x"), /GH013[^]*signatures[^]*\(push declined due to repository rule/);
  accept();
  github.protect("ma*");
  await assert.rejects(push("main"), /GH006[^]*\(protected branch hook declined\)/);
  assert.deepEqual(github.refs(), before);

  await push("agora/work", github.installationToken());
  assert.equal(github.requests.at(-1)!.headers["transfer-encoding"], "chunked");
  const [{ number, head, updated_at }] = await api.must(PULLS);
  assert.deepEqual([number, head.sha], [pull, sha]);
  assertAge(updated_at, 0);
});

test("a request can be held, failed or dropped, before or after it takes effect", async (t) => {
  const { github, api } = await start(t);
  const create = (head: string) => {
    github.commit("a", head, { branch: head });
    return api.send(PULLS, { ...PROPOSAL, head });
  };
  const made = () => github.pulls().map(({ head }) => head);

  github.fail(`POST ${PULLS}`, "before", { status: 502 });
  assert.equal((await create("failed")).status, 502);
  github.drop(/^POST .*pulls$/, "after");
  await assert.rejects(create("dropped"), /fetch failed/);
  assert.equal(github.requests.at(-1)!.status, undefined);
  assert.deepEqual(made(), ["dropped"]);

  const before = github.hold(({ body }) => body?.head === "held", "before");
  const after = github.hold(`POST ${PULLS}`, "after");
  const reply = create("held");
  await before.reached;
  assert.deepEqual(made(), ["dropped"]);
  before.release();
  await after.reached;
  assert.deepEqual(made(), ["dropped", "held"]);
  after.release({ status: 504 });
  assert.equal((await reply).status, 504);
  assert.equal((await create("plain")).status, 201);

  const { git } = await checkout(t);
  await git("pull", cloneUrl(github), "plain");
  github.drop("POST /acme/shop.git/git-receive-pack", "after");
  await assert.rejects(git("push", cloneUrl(github), "HEAD:refs/heads/arrived"));
  assert.ok(github.refs()["refs/heads/arrived"]);
});

test("the commits can be on another server", async (t) => {
  await using gitea = await startGitea();
  const account = { name: "acme", password: "correct-horse-battery" };
  await gitea.register(account);
  await gitea.api(account, "POST", "/user/repos", { name: "shop", private: true });
  const url = `${gitea.url}acme/shop.git`;
  const login = `${account.name}:${account.password}`;
  using github = await GitHub.start("127.0.0.1", {
    git: { url, authorization: `Basic ${btoa(login)}` },
  });
  github.issues["acme/shop"] = [];
  const api = new Client(github.url);
  assert.equal((await api.must(SHOP)).clone_url, url);
  assert.equal(await api.refusal(PULLS, PROPOSAL), "422 head invalid");

  const { git, commit } = await checkout(t);
  const origin = url.replace("//", `//${login}@`);
  const push = async (text: string) => {
    const sha = await commit("a", text);
    await git("push", origin, "HEAD:refs/heads/work");
    return sha;
  };
  await git("pull", origin, "main");
  const first = await push("1");
  const { number, head } = await api.must(PULLS, PROPOSAL);
  assert.equal(head.sha, first);
  const second = await push("2");
  assert.equal((await api.must(PULLS))[0].head.sha, second);
  const squashed = github.mergePull(number);
  assert.equal(await git("ls-remote", origin, "main"), `${squashed}\trefs/heads/main`);
});
