// Every route of the OpenAPI document, tried by every kind of caller. The workspace is held suspended, so a call that
// is let in changes nothing.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { after, before, test } from "node:test";
import { ADMIN_TOKEN, api, eventually, GATEWAY_URL, kubectl, Namespace } from "../lib/cluster.ts";
import { EventReader, serviceAccount } from "../lib/gateway.ts";

const UNKNOWN = ["no token", "nonsense", "forged cursor", "forged viewer"] as const;
const CLUSTER_ADMINS = ["admin token"] as const;
const ADMINS = [...CLUSTER_ADMINS, "admin"] as const;
const OPERATORS = [...ADMINS, "operator"] as const;
const VIEWERS = [...OPERATORS, "viewer"] as const;
const PEOPLE = [...VIEWERS, "no role", "admin elsewhere"] as const;
const ABLE = ["cursor with every permission"] as const;
const OWN = [...ABLE, "cursor with none"] as const;
/** For routes that a cursor's own pod judges: the foreign cursor reaches its own workspace, never ours. */
const ABLE_ANYWHERE = [...ABLE, "foreign cursor"] as const;
const CURSORS = [...OWN, "foreign cursor"] as const;
const EVERYONE = [
  ...UNKNOWN,
  ...PEOPLE,
  ...CURSORS,
  "viewer token",
  "foreign viewer token",
] as const;
type Caller = (typeof EVERYONE)[number];

/** Who is let in. `W` is `/v1/workspaces/{id}` and `C` is `/v1/cursors/{id}`. */
const TABLE: [readonly Caller[], string][] = [
  [EVERYONE, "GET /v1/health"],
  [[...PEOPLE, ...CURSORS], "GET /v1/me, GET /v1/system, GET /v1/openapi.json, GET /v1/workspaces"],
  [PEOPLE, "GET /v1/modules, GET /v1/autonomy"],
  [PEOPLE, "GET /v1/retained-volumes, GET /v1/profiles, GET /v1/pools"],
  [ADMINS, "DELETE /v1/retained-volumes/{id}, DELETE /v1/profiles/{id}"],
  [CLUSTER_ADMINS, "PUT /v1/modules/{id}, PUT /v1/autonomy"],
  [VIEWERS, "POST /v1/viewer-tokens, GET /v1/viewer-tokens, DELETE /v1/viewer-tokens/{id}"],

  [
    [...VIEWERS, ...OWN],
    "GET W, GET W/checkpoints, GET W/locks, GET W/board, GET /v1/events, GET /v1/events/stream, GET /v1/cursors",
  ],
  [[...VIEWERS, ...OWN], "GET W/network, GET W/network/status"],
  [[...VIEWERS, ...OWN], "GET W/actions"],
  [
    VIEWERS,
    "GET W/credentials, GET W/recordings, GET W/recordings/{part}, GET W/pictures/{picture}",
  ],
  [ADMINS, "PUT W/network, POST W/network/allow"],
  [[...VIEWERS, ...ABLE], "GET W/tabs"],
  [
    [...VIEWERS, ...ABLE, "viewer token"],
    "GET W/stream/ws, GET W/stream/jpeg, POST W/stream/webrtc",
  ],
  [[...OPERATORS, ...OWN], "POST W/start, POST W/resume, POST W/thaw, POST /mcp"],
  [
    [...OPERATORS, ...ABLE],
    "POST W/suspend, POST W/freeze, POST W/checkpoint, POST W/restore, POST W/resize, POST W/layout",
  ],
  [
    [...OPERATORS, ...ABLE],
    "DELETE W/checkpoints/{checkpoint}, POST W/control-take, POST W/control-return, POST W/tools/{tool}, POST /v1/cursors",
  ],
  [[...OPERATORS, ...ABLE], "GET W/files, GET W/files/{path}, PUT W/files/{path}"],
  [[...OPERATORS, ...ABLE], "GET W/cdp, GET W/cdp/json/version"],
  [[...ADMINS, ...ABLE], "POST W/fork"],
  [[...ADMINS, ...ABLE_ANYWHERE], "POST /v1/workspaces"],
  [ADMINS, "DELETE W"],

  [[...VIEWERS, ...CURSORS], "GET C, GET C/logs, POST C/wait"],
  [
    [...OPERATORS, ...ABLE_ANYWHERE],
    "DELETE C, POST C/cancel, POST C/pause, POST C/resume, POST C/message, POST C/transfer",
  ],

  [
    VIEWERS,
    "GET W/agent, GET W/agent/events, GET W/agent/sessions/{sid}/transcript, GET W/agent/binding, GET W/agent/policy, GET W/agent/role, GET W/agent/delivery",
  ],
  [VIEWERS, "GET W/agent/host-connection, GET W/agent/autonomy, GET W/agent/loop"],
  [VIEWERS, "GET W/agent/loop/runs/{run}/diff"],
  [OPERATORS, "GET W/repository/bundle"],
  [
    OPERATORS,
    "POST W/agent, DELETE W/agent, POST W/agent/sessions/{sid}/resume, POST W/agent/messages, POST W/agent/cancel",
  ],
  [
    OPERATORS,
    "POST W/agent/permissions, POST W/agent/authenticate, GET W/agent/login, POST W/agent/login/code",
  ],
  [OPERATORS, "PUT W/agent/autonomy, POST W/agent/loop, DELETE W/agent/loop"],
  [
    ADMINS,
    "PUT W/agent/binding, PUT W/agent/policy, PUT W/agent/role, PUT W/agent/delivery, PUT W/agent/host-connection, DELETE W/agent/host-connection",
  ],
];

const spelledOut = (route: string) =>
  route.replace(/ W\b/, " /v1/workspaces/{id}").replace(/ C\b/, " /v1/cursors/{id}");
const ROWS = new Map(
  TABLE.flatMap(([callers, routes]) =>
    routes.split(", ").map((route) => [spelledOut(route), callers] as const),
  ),
);

let ns: Namespace;
let elsewhere: Namespace;
let tokens: Record<Caller, string | null>;

const viewerToken = async (name: string): Promise<string> =>
  (await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id(name), control: true } })).body
    .token;
/** One token's claims under another's signature. */
const spliced = (claims: string, signature: string) =>
  `${claims.split(".")[0]}.${signature.split(".")[1]}`;

before(async () => {
  [ns, elsewhere] = await Promise.all([
    Namespace.create("auth"),
    Namespace.create("auth-elsewhere"),
  ]);
  await Promise.all(["held", "foreign"].map((name) => ns.workspace(name, { replicas: 0 })));
  await elsewhere.workspace("theirs");
  const permissions = ["desktop", "browser", "process", "spawn", "message", "workspace", "cdp"];
  const [able, none, foreign, link, foreignLink, viewer, operator, admin, noRole, adminElsewhere] =
    await Promise.all([
      ns.cursor("able", { workspace: "held", permissions }),
      ns.cursor("unable", { workspace: "held", permissions: [] }),
      ns.cursor("foreigner", { workspace: "foreign", permissions }),
      viewerToken("held"),
      viewerToken("foreign"),
      serviceAccount(ns, "viewer", "viewer"),
      serviceAccount(ns, "operator", "operator"),
      serviceAccount(ns, "admin", "admin"),
      serviceAccount(ns, "no-role"),
      serviceAccount(elsewhere, "admin", "admin"),
    ]);
  tokens = {
    "no token": null,
    nonsense: "nonsense",
    "forged cursor": spliced(able, foreign),
    "forged viewer": spliced(link, foreignLink),
    "admin token": ADMIN_TOKEN,
    admin,
    operator,
    viewer,
    "no role": noRole,
    "admin elsewhere": adminElsewhere,
    "cursor with every permission": able,
    "cursor with none": none,
    "foreign cursor": foreign,
    "viewer token": link,
    "foreign viewer token": foreignLink,
  };
});
after(() => Promise.all([ns.delete(), elsewhere.delete()]));

/** A request for `route` that is refused, if at all, only for who sends it, and that makes or removes nothing. */
function example(route: string): { method: string; path: string; body: unknown } {
  const [method, template] = route.split(" ") as [string, string];
  const workspace = ns.id(route === spelledOut("DELETE W") ? "absent" : "held");
  const path = template
    .replace("workspaces/{id}", `workspaces/${workspace}`)
    .replace("cursors/{id}", `cursors/${ns.id("able")}`)
    .replace("viewer-tokens/{id}", `viewer-tokens/${workspace}.${"0".repeat(16)}`)
    .replace(/(retained-volumes|profiles)\/\{id\}/, `$1/${ns.id("absent")}`)
    .replace("{tool}", "browser_tabs")
    .replace(/\{.*?\}/g, "absent");
  const bodies: Record<string, object> = {
    "POST /v1/viewer-tokens": { workspace },
    "POST /v1/cursors": { workspace },
    "POST /v1/workspaces": { name: workspace },
    [spelledOut("POST W/fork")]: { name: "held" },
  };
  const query = /^\/(mcp|v1\/events.*|v1\/cursors|v1\/viewer-tokens)$/.test(template)
    ? `?workspace=${workspace}`
    : "";
  return { method, path: path + query, body: method === "GET" ? undefined : (bodies[route] ?? {}) };
}

test("the table has a row for every route of the OpenAPI document, and no other", async () => {
  const paths: Record<string, object> = (await api("GET", "/v1/openapi.json")).body.paths;
  const routes = Object.entries(paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => `${method.toUpperCase()} ${path}`),
  );
  assert.deepEqual([...ROWS.keys()].sort(), routes.sort());
});

test("each route lets in its callers, gives 401 to unknown ones and 403 to the rest", async () => {
  const wrong: string[] = [];
  const isUnknown = (caller: Caller) => UNKNOWN.some((unknown) => unknown === caller);
  const check = async (route: string, allowed: readonly Caller[], caller: Caller) => {
    const { method, path, body } = example(route);
    const reply = await api(method, path, { token: tokens[caller], body });
    const refusal = isUnknown(caller) ? 401 : 403;
    const expected = allowed.includes(caller) ? "in" : refusal;
    const got = [401, 403, 405].includes(reply.status) || reply.status >= 500 ? reply.status : "in";
    if (got !== expected)
      wrong.push(
        `${route} as ${caller}: expected ${expected}, got ${reply.status} ${reply.body.error}`,
      );
  };
  const known = EVERYONE.filter((caller) => !isUnknown(caller));
  for (const [route, allowed] of ROWS) {
    await Promise.all(known.map((caller) => check(route, allowed, caller)));
  }
  // A forged token is refused only after a wait, so these try all the routes at once.
  for (const caller of UNKNOWN) {
    await Promise.all([...ROWS].map(([route, allowed]) => check(route, allowed, caller)));
  }
  assert.deepEqual(wrong, []);
});

test("a token in the query opens streams and CDP, and nothing else", async () => {
  for (const route of ROWS.keys()) {
    const { method, path, body } = example(route);
    const { status } = await api(
      method,
      `${path}${path.includes("?") ? "&" : "?"}token=${ADMIN_TOKEN}`,
      { token: null, body },
    );
    assert.equal(
      status,
      /\/(stream\/|cdp)/.test(route) ? 409 : route.endsWith("/health") ? 200 : 401,
      route,
    );
  }
});

test("the agent routes, and only they, also answer under /api", async () => {
  const status = async (path: string, token = ADMIN_TOKEN) =>
    (await api("GET", `/api/${path}`, { token })).status;
  assert.deepEqual(
    [await status("modules"), await status("autonomy"), await status("workspaces")],
    [200, 200, 404],
  );
  const agent = `workspaces/${ns.id("held")}/agent`;
  assert.deepEqual([await status(agent), await status(agent, tokens["no role"]!)], [409, 403]);
});

test("lists hold only what the caller may see", async () => {
  const ids = async (path: string, caller: Caller) =>
    (await api("GET", path, { token: tokens[caller] })).body.items
      .map((item: any) => item.id)
      .sort();
  assert.deepEqual(await ids("/v1/workspaces", "viewer"), [ns.id("foreign"), ns.id("held")]);
  assert.deepEqual(await ids("/v1/workspaces", "admin elsewhere"), [elsewhere.id("theirs")]);
  assert.deepEqual(await ids("/v1/workspaces", "no role"), []);
  assert.deepEqual(await ids("/v1/workspaces", "foreign cursor"), [ns.id("foreign")]);
  assert.deepEqual(
    await ids("/v1/cursors", "viewer"),
    ["able", "foreigner", "unable"].map((name) => ns.id(name)),
  );
  assert.deepEqual(await ids("/v1/cursors", "admin elsewhere"), []);
  assert.deepEqual(await ids("/v1/cursors", "cursor with none"), [ns.id("unable")]);
  assert.equal(
    (await api("GET", `/v1/cursors/${ns.id("able")}`, { token: tokens["foreign cursor"] })).status,
    404,
  );
});

test("a service account's bare names are in its own namespace", async () => {
  assert.equal(
    (await api("GET", "/v1/workspaces/theirs", { token: tokens["admin elsewhere"] })).body.id,
    elsewhere.id("theirs"),
  );
});

test("a share link gives no more than its maker has, for a day at most", async () => {
  const make = (caller: Caller, more: object) =>
    api("POST", "/v1/viewer-tokens", {
      token: tokens[caller],
      body: { workspace: ns.id("held"), ...more },
    });
  assert.equal((await make("viewer", { control: true })).status, 403);
  assert.equal((await make("operator", { control: true })).status, 201);
  assert.match((await make("operator", { ttl_seconds: 86_401 })).body.error, /ttl_seconds/);
  const { token, url } = (await make("viewer", { ttl_seconds: 1 })).body;
  assert.equal(url, `${GATEWAY_URL}/view#workspace=${ns.id("held")}&token=${token}`);
  await eventually("the link to expire", async () => {
    return /expired/.test(
      (await api("GET", `/v1/workspaces/${ns.id("held")}/stream/jpeg`, { token })).body.error,
    );
  });
});

test("a role for one named workspace opens no other", async () => {
  const token = await serviceAccount(ns, "named");
  const rules = [
    {
      apiGroups: ["agora.dev"],
      resources: ["workspaces/control"],
      resourceNames: ["held"],
      verbs: ["create"],
    },
  ];
  await ns.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    metadata: { name: "named" },
    rules,
  });
  await ns.kubectl(
    "create",
    "rolebinding",
    "named",
    "--role=named",
    `--serviceaccount=${ns.name}:named`,
  );
  const post = async (path: string, body = {}) => (await api("POST", path, { token, body })).status;
  await eventually(
    "the role to count",
    async () => (await post("/v1/workspaces/held/start")) === 409,
  );
  assert.equal(await post("/v1/workspaces/foreign/start"), 403);
  assert.equal(await post("/v1/cursors/able/transfer", { workspace: "foreign" }), 403);
});

test("a watch shows changes in the caller's namespaces alone, and ends when its token is revoked", async () => {
  using watch = await EventReader.open(
    "/v1/workspaces?watch=1",
    await serviceAccount(elsewhere, "watcher", "viewer"),
  );
  await watch.until("the first listing", ({ type }) => type === "synced");
  await ns.workspace("unseen");
  await elsewhere.workspace("fleeting");
  await ns.kubectl("delete", "workspace", "unseen");
  await elsewhere.kubectl("delete", "workspace", "fleeting");
  await watch.until("the deletion", ({ type }) => type === "deleted");
  assert.deepEqual(
    [...new Set(watch.events.map(({ type, data }) => `${type} ${data.id ?? ""}`))],
    [
      `workspace ${elsewhere.id("theirs")}`,
      "synced ",
      `workspace ${elsewhere.id("fleeting")}`,
      `deleted ${elsewhere.id("fleeting")}`,
    ],
  );
  await elsewhere.kubectl("delete", "serviceaccount", "watcher");
  await eventually("the watch to end", () => watch.ended);
});

test("a workspace's key signs for its own cursors, and for no other's", async () => {
  const root = await kubectl(
    "get",
    "secret/agora-keys",
    "--namespace",
    "agora-system",
    "--output",
    "jsonpath={.data.root\\.key}",
  );
  const key = createHmac("sha256", atob(root))
    .update(`workspace\0${(await ns.find("workspace/foreign")).metadata.uid}`)
    .digest();
  const statusAs = async (cursor: string) => {
    const claims = {
      w: ns.id("foreign"),
      c: ns.id(cursor),
      n: (await ns.find(`cursor/${cursor}`)).metadata.uid,
    };
    const body = Buffer.from(JSON.stringify(claims)).toString("base64url");
    const token = `agc_${body}.${createHmac("sha256", key).update(`agc_\0${body}`).digest("base64url")}`;
    return (await api("GET", "/v1/me", { token })).status;
  };
  assert.deepEqual([await statusAs("foreigner"), await statusAs("able")], [200, 401]);
});

test("a workspace or cursor made again under its name honours no earlier token", async () => {
  const refused = (path: string, token: string) =>
    eventually(
      "the old token to be refused",
      async () => (await api("GET", path, { token })).status === 401,
    );
  await ns.workspace("again");
  const [link, first] = [
    await viewerToken("again"),
    await ns.cursor("again", { workspace: "again" }),
  ];
  await ns.kubectl("delete", "cursor", "again");
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "Cursor",
    metadata: { name: "again" },
    spec: { workspace: "again" },
  });
  await refused("/v1/me", first);
  const second = await eventually("a new token", async () =>
    [await ns.token("again")].find((token) => token !== first),
  );
  assert.equal((await api("GET", "/v1/me", { token: second })).body.id, ns.id("again"));

  await ns.kubectl("delete", "workspace", "again");
  await ns.workspace("again");
  await refused("/v1/me", second);
  await refused(`/v1/workspaces/${ns.id("again")}/stream/jpeg?wake=0`, link);
});
