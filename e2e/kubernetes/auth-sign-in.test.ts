// Signing in with a real browser and a real OIDC provider, through the Ingress with TLS, against two replicas.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cookie, Page } from "playwright-core";
import { ADMIN_TOKEN, eventually, GATEWAY_TLS_URL, Namespace } from "../lib/cluster.ts";
import { FrontDoor } from "../lib/front-door.ts";
import { gatewayLog, serviceAccount } from "../lib/gateway.ts";
import { IDLE_MS } from "../lib/idle.ts";

const groups = (count: number) => [...Array.from({ length: count }, () => randomUUID()), "on-call"];
const ACCOUNTS = {
  ana: { email: "ana@example.com", email_verified: true, groups: ["on-call"] },
  "many-groups": { email: "many@example.com", groups: groups(120) },
  "too-many-groups": { email: "too-many@example.com", groups: groups(1400) },
  unverified: { email: "ana@example.com", email_verified: false },
};
/** Long enough for any one test on a busy machine. */
const SESSION_SECONDS = 30;

let door: FrontDoor;
let ns: Namespace;
let firstCookies: Cookie[];

before(async () => {
  ns = await Namespace.create("sign-in");
  await ns.workspace("held", { replicas: 0 });
  await ns.kubectl(
    "create",
    "rolebinding",
    "on-call",
    "--clusterrole=agora-operator",
    "--group=oidc:on-call",
  );
  door = await FrontDoor.start(ACCOUNTS, [
    `gateway.sessionLife=${SESSION_SECONDS}s`,
    "gateway.tokenAudiences={agora}",
  ]);
  await using page = await signIn("ana");
  firstCookies = await page.context().cookies(door.url);
});
after(() => Promise.all([door?.close(), ns.delete()]));

/** Returns on the dashboard, unless `next` says otherwise. */
async function signIn(account: string, next = "/"): Promise<Page> {
  const page = await door.newPage();
  await page.goto(`${door.url}/auth/login?next=${encodeURIComponent(next)}`);
  await door.answerProvider(page, account);
  return page;
}

/** A request as the dashboard makes it. */
function call(
  page: Page,
  method: string,
  path: string,
  body?: object,
): Promise<{ status: number; body: any }> {
  return page.evaluate(
    async ({ method, path, body }) => {
      const response = await fetch(path, { method, body: JSON.stringify(body) });
      return { status: response.status, body: await response.json().catch(() => undefined) };
    },
    { method, path, body },
  );
}

/** The reason that the gateway gave the sign-in page. */
async function refusal(page: Page, navigate: () => Promise<unknown>): Promise<string> {
  const redirected = page.waitForRequest(/sign_in_error=/);
  await navigate();
  const reason = new URL((await redirected).url()).searchParams.get("sign_in_error")!;
  await page.waitForLoadState();
  assert.equal((await call(page, "GET", "/v1/me")).status, 401);
  return reason;
}

test("a person signs in, returns to the page that they wanted, and has their group's role on every replica", async () => {
  await using page = await signIn("ana", "/view#from=mail");
  assert.equal(page.url(), `${door.url}/view#from=mail`);
  const me = { kind: "user", name: "oidc:ana@example.com", groups: ["oidc:on-call"] };
  for (let turn = 0; turn < 6; turn++)
    assert.deepEqual((await call(page, "GET", "/v1/me")).body, me);
  assert.equal(
    (await call(page, "GET", `/auth/role?workspace=${ns.id("held")}`)).body.role,
    "operator",
  );
  assert.equal((await call(page, "POST", `/v1/workspaces/${ns.id("held")}/start`)).status, 409);
  assert.equal((await call(page, "DELETE", `/v1/workspaces/${ns.id("held")}`)).status, 403);

  const cookies = (await page.context().cookies(door.url)).map(({ name, httpOnly, secure }) => ({
    name,
    httpOnly,
    secure,
  }));
  assert.deepEqual(cookies, [{ name: "__Host-agora-session", httpOnly: true, secure: true }]);
  const copy = await page.context().cookies(door.url);
  assert.equal((await call(page, "POST", "/auth/logout")).status, 204);
  assert.equal((await call(page, "GET", "/v1/me")).status, 401);

  await page.context().addCookies(copy);
  const statuses = () =>
    Promise.all(Array.from({ length: 6 }, async () => (await call(page, "GET", "/v1/me")).status));
  await eventually("every replica to refuse a copy of the cookie", async () =>
    (await statuses()).every((status) => status === 401),
  );
  assert.ok(Date.now() / 1000 < copy[0]!.expires - 2, "the session ran out by itself");
});

test("a sign-in succeeds at the moment when the provider closes an idle connection", async () => {
  // Of three sign-ins, two reach the same replica.
  for (let turn = 0; turn < 3; turn++) {
    if (turn > 0) await sleep(IDLE_MS);
    await using page = await signIn("ana");
    assert.equal((await call(page, "GET", "/v1/me")).status, 200);
  }
});

test("a sign-in never returns to another site", async () => {
  await using page = await signIn("ana", `//${new URL(GATEWAY_TLS_URL).host}/`);
  assert.equal(new URL(page.url()).origin, door.url);
});

test("a person in many groups signs in, and one in too many is told so", async () => {
  await using page = await signIn("many-groups");
  assert.equal((await call(page, "GET", "/v1/me")).body.groups.length, 121);
  await using other = await door.newPage();
  await other.goto(`${door.url}/auth/login`);
  assert.match(
    await refusal(other, () => door.answerProvider(other, "too-many-groups")),
    /have the provider send fewer/,
  );
});

test("a declined sign-in, an unverified address and another browser's callback each end with a reason", async () => {
  for (const [account, reason] of [
    ["", /declined/],
    ["unverified", /not verified/],
  ] as const) {
    await using page = await door.newPage();
    await page.goto(`${door.url}/auth/login`);
    assert.match(await refusal(page, () => door.answerProvider(page, account)), reason);
  }
  await using page = await door.newPage();
  await page.goto(`${door.url}/auth/login`);
  assert.match(
    await refusal(page, () => page.goto(`${door.url}/auth/callback?code=any&state=another`)),
    /began elsewhere/,
  );
});

test("a page of a sibling origin cannot use the cookie, for a call or a WebSocket", async () => {
  await using page = await signIn("ana");
  const workspace = `${door.url}/v1/workspaces/${ns.id("held")}`;
  // The same host on another port is the same site, so the browser does send the cookie.
  const sibling = `https://${door.host}:1/`;
  await page.route(sibling, (route) =>
    route.fulfill({ contentType: "text/html", body: "<title>Sibling</title>" }),
  );
  await page.context().grantPermissions(["local-network-access"]);
  await page.goto(sibling);
  for (const path of ["/stream/ws", "/cdp"]) {
    const failure = page.waitForEvent("console", (message) => message.text().includes(path));
    await page.evaluate((url) => void new WebSocket(url), workspace.replace("https", "wss") + path);
    assert.match((await failure).text(), /403/);
  }
  const reply = page.waitForResponse(`${workspace}/start`);
  await page.setContent(
    `<form method="post" action="${workspace}/start"><button>Go</button></form>`,
  );
  await page.getByRole("button").click();
  assert.equal((await reply).status(), 403);
});

test("the admin token and a Kubernetes token for our audience sign in, and no other token does", async () => {
  await using page = await door.newPage();
  await page.goto(`${door.url}/view`);
  const withToken = async (token: string) =>
    (await call(page, "POST", "/auth/token", { token })).status;
  assert.equal(await withToken(await serviceAccount(ns, "robot", "viewer")), 401);
  assert.equal(await withToken(await ns.cursor("agent", { workspace: "held" })), 403);
  const pasted = await ns.kubectl("create", "token", "robot", "--audience=agora");
  assert.equal(await withToken(pasted), 204);
  const cookie = (await page.context().cookies(door.url))
    .map(({ value }) => value)
    .join("")
    .slice("ags_".length);
  const readings = [cookie, Buffer.from(cookie.split(".")[0]!, "base64url").toString("latin1")];
  assert.ok(
    cookie.length > pasted.length && !readings.some((text) => text.includes(pasted.slice(-40))),
    "the cookie shows the token",
  );
  assert.equal(
    (await call(page, "GET", "/v1/me")).body.name,
    `system:serviceaccount:${ns.name}:robot`,
  );
  assert.equal(await withToken(` ${ADMIN_TOKEN}\n`), 204);
  assert.equal((await call(page, "GET", "/v1/me")).body.kind, "admin");
});

test("the audit log names who did what, and holds no token", async () => {
  await using page = await signIn("ana");
  const { token } = (await call(page, "POST", "/v1/viewer-tokens", { workspace: ns.id("held") }))
    .body;
  await call(page, "GET", `/v1/workspaces/${ns.id("held")}/stream/jpeg?token=${token}`);
  await eventually("the lines", async () => {
    const log = await gatewayLog(door.selector);
    const lines = log
      .filter((line) => line.target === "audit")
      .map((line) => `${line.caller}: ${line.action} ${line.workspace} ${line.status}`);
    assert.ok(![token, ADMIN_TOKEN, "ags_"].some((secret) => JSON.stringify(log).includes(secret)));
    assert.ok(
      lines.includes(`user oidc:ana@example.com: POST /v1/viewer-tokens ${ns.id("held")} 201`),
    );
    assert.ok(
      lines.includes(
        `user oidc:ana@example.com: DELETE /v1/workspaces/${ns.id("held")} ${ns.id("held")} 403`,
      ),
    );
    return lines.some((line) => line.startsWith(`viewer of ${ns.id("held")}: GET`));
  });
});

test("replacing every replica fails no call, and a watch resumes by itself", async () => {
  await using page = await door.newPage({
    extraHTTPHeaders: { authorization: `Bearer ${ADMIN_TOKEN}` },
  });
  await page.goto(`${door.url}/view`);
  const seen = await page.evaluateHandle((namespace) => {
    const seen = { listings: 0, statuses: new Set<number>() };
    new EventSource(`/v1/workspaces?watch=1&namespace=${namespace}`).addEventListener(
      "synced",
      () => seen.listings++,
    );
    setInterval(() => void fetch("/v1/me").then(({ status }) => seen.statuses.add(status)), 100);
    return seen;
  }, ns.name);
  await eventually("the first listing", () => seen.evaluate(({ listings }) => listings === 1));
  const old = (
    await door.kubectl("get", "pods", "--selector", door.selector, "--output", "name")
  ).split("\n");
  await door.kubectl("rollout", "restart", `deployment/${door.release}-gateway`);
  await door.kubectl("wait", "--for=delete", "--timeout=3m", ...old);
  await eventually("a second listing", () => seen.evaluate(({ listings }) => listings > 1));
  assert.deepEqual(await seen.evaluate(({ statuses }) => [...statuses]), [200]);
});

test("a session ends on time, even if its browser keeps the cookie", async () => {
  await using page = await door.newPage();
  await page.context().addCookies(firstCookies.map((cookie) => ({ ...cookie, expires: -1 })));
  await page.goto(`${door.url}/view`);
  await eventually("the session to end", async () =>
    /sign in again/.test((await call(page, "GET", "/v1/me")).body.error),
  );
});
