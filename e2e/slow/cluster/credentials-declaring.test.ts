// What a manifest may say of credentials, what is shown of them without a pod, and who gets none.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { comesToList, credential, listed, storeLogin } from "../../lib/credential-secrets.ts";
import { Desk } from "../../lib/desk.ts";
import { serviceAccount } from "../../lib/gateway.ts";

const WITH_SHOP = { modules: [], credentials: [credential("shop")] };

let ns: Namespace;

before(async () => {
  ns = await Namespace.create("credentials-declaring");
  await storeLogin(ns, "shop", { username: "ann", password: "open sesame" });
});
after(() => ns.delete());

const namesIn = async (workspace: string) =>
  (await ns.find(`workspace/${workspace}`)).spec.credentials?.map((it: any) => it.name);
const grantOf = async (id: string) =>
  (await api("GET", `/v1/cursors/${id}`)).body.credentials ?? [];

test("kubectl refuses a bad name or origin, and names the field", async () => {
  const apply = (...credentials: object[]) => ns.workspace("checked", { credentials });
  const at = (...origins: string[]) => ({ ...credential("shop"), origins });
  for (const origin of [
    "shop.example",
    "ftp://shop.example",
    "https://shop.example/login",
    "https://ann:sesame@shop.example",
    "https://*",
    "https://*.com",
    "https://shop.*.example",
  ]) {
    await assert.rejects(apply(at(origin)), /credentials\[0\]\.origins\[0\].*must be an origin/);
  }
  await assert.rejects(apply(at()), /origins.*at least 1/);
  await assert.rejects(apply(credential("shop.eu")), /credentials\[0\]\.name/);
  await assert.rejects(apply(credential("shop"), credential("shop")), /Duplicate value/);
  const many = Array.from({ length: 65 }, (_, index) => credential(`c${index}`));
  await assert.rejects(apply(...many), /at most 64/);

  await apply(
    at(
      "HTTPS://Shop.Example/",
      "https://*.shop.example:8443",
      "http://[::1]:80",
      "https://bücher.example",
    ),
  );
  await ns.condition("workspace/checked", /^CredentialsUsable=True/);
  await apply(at("https://shop.example:99999"));
  await ns.condition("workspace/checked", /^CredentialsUsable=False InvalidCredential: .*port/);
});

test("a workspace without a pod follows its Secret, lists its cursors' grants, and is not woken", async () => {
  const desk = await Desk.declare(ns, "resting", { credentials: [credential("late")] });
  assert.match((await listed(desk))[0].problem, /late-login must exist/);
  await desk.condition(/^CredentialsUsable=False SecretNotUsable: credential late:/);
  await desk.condition(/^Ready=True/);
  await storeLogin(ns, "late", { password: Buffer.from([0xff, 0xfe]) });
  await comesToList(desk, /the key password of the Secret late-login is not UTF-8/);
  await storeLogin(ns, "late", { password: "open sesame" });
  await desk.condition(/^CredentialsUsable=True/);
  await comesToList(desk, /^password$/);

  await ns.cursor("sleeper", { workspace: "resting", credentials: ["late"] });
  await ns.condition("cursor/sleeper", /^CredentialsGranted=True/);
  assert.deepEqual(await grantOf(ns.id("sleeper")), ["late"]);
  assert.deepEqual(await grantOf(ns.id("resting")), []);

  assert.equal((await desk.api("PUT", "/network", { allow: ["mail"] })).status, 200);
  assert.deepEqual(await namesIn("resting"), ["late"]);
  assert.equal((await ns.find("workspace/resting")).status.phase, "Created");
});

test("no API caller names a Secret, and a viewer only sees the list", async () => {
  const { credentials } = WITH_SHOP;
  for (const body of [{ credentials }, { config: { credentials } }]) {
    const made = await api("POST", "/v1/workspaces", { body: { name: ns.id("asked"), ...body } });
    assert.match(made.body.error, /unknown field `credentials`/);
  }

  await ns.workspace("guarded", WITH_SHOP);
  const workspace = ns.id("guarded");
  const statuses = async (token: string) => {
    const fill = { ref: "e1", secret: "shop.password" };
    const replies = [
      await api("GET", `/v1/workspaces/${workspace}/credentials`, { token }),
      await api("POST", "/v1/cursors", { token, body: { workspace, credentials: ["shop"] } }),
      await api("POST", `/v1/workspaces/${workspace}/tools/browser_fill`, { token, body: fill }),
      await api("POST", `/v1/workspaces/${workspace}/fork`, { token, body: { name: "taken" } }),
    ];
    return replies.map((reply) => reply.status);
  };
  const link = await api("POST", "/v1/viewer-tokens", { body: { workspace, control: true } });
  const viewer = await serviceAccount(ns, "viewer", "viewer");
  const claimer = await serviceAccount(ns, "claimer", "claimer");
  assert.deepEqual(await statuses(viewer), [200, 403, 403, 403]);
  assert.deepEqual(await statuses(claimer), [403, 403, 403, 403]);
  assert.deepEqual(await statuses(link.body.token), [403, 403, 403, 403]);
});

test("credentials stay behind when an agent forks or a cursor moves, and a mirror shows its own", async () => {
  await using home = await Desk.declare(ns, "home", WITH_SHOP);
  await using annex = await Desk.declare(ns, "annex", WITH_SHOP);
  await ns.cursor("mover", { workspace: "home", credentials: ["shop"] });
  const body = { workspace: ns.id("home"), credentials: ["shop"] };
  const made = (await api("POST", "/v1/cursors", { body })).body;
  const mirror = `cursor/${made.id.split(".")[1]}`;
  const { spec } = await ns.until(mirror, "show it", (status) => status.credentials?.[0]);
  assert.deepEqual(spec.credentials, ["shop"]);

  const transfer = async (workspace: string) => {
    const path = `/v1/cursors/${ns.id("mover")}/transfer`;
    assert.equal((await api("POST", path, { body: { workspace } })).status, 200);
  };
  await transfer(annex.name);
  await ns.condition("cursor/mover", /^CredentialsGranted=False Transferred/);
  assert.deepEqual(await grantOf(ns.id("mover")), []);
  await transfer(home.name);
  await ns.condition("cursor/mover", /^CredentialsGranted=True/);
  assert.deepEqual(await grantOf(ns.id("mover")), ["shop"]);

  const fork = { token: home.token, body: { name: "forked" } };
  assert.equal((await api("POST", `/v1/workspaces/${ns.id("home")}/fork`, fork)).status, 201);
  assert.equal(await namesIn("forked"), undefined);
  await ns.kubectl("delete", "workspace", "forked", "--wait=false");

  await home.suspend();
  assert.deepEqual(await grantOf(made.id), ["shop"]);
});

test("a pool's members have its template's credentials, and a wrong name costs no member", async () => {
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "WorkspacePool",
    metadata: { name: "ready" },
    spec: { replicas: 0, template: { ...WITH_SHOP, sandbox: true } },
  });
  await ns.condition("workspacepool/ready", /^Ready=True/);
  const body = { pool: ns.id("ready"), credentials: ["shpo"] };
  const refused = await api("POST", "/v1/cursors", { body });
  assert.match(refused.body.error, /template of pool .* no credential named "shpo"; it has shop/);

  const token = await ns.cursor("buyer", { pool: "ready", credentials: ["shop"] });
  const member = (await ns.find("cursor/buyer")).status.workspace;
  assert.deepEqual(await namesIn(member), ["shop"]);
  await eventually("the member's pod to grant it", async () =>
    /shop/.test(await ns.tool(member, token, "cursor_status")),
  );
  await comesToList(new Desk(ns, member, token), /^password,username$/);
});
