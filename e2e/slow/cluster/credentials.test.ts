// A sign-in with a Secret, from a manifest to the site, and where its values are afterwards. The tests run in order.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { api, eventually, kubectl, Namespace } from "../../lib/cluster.ts";
import { comesToList, credential, listed, storeLogin } from "../../lib/credential-secrets.ts";
import { Desk, EVERY_PERMISSION, SHOP } from "../../lib/desk.ts";
import { serve } from "../../lib/pod-server.ts";
import { identity } from "../../lib/released.ts";
import { servers, SYSTEM } from "../../lib/servers.ts";

const canary = () => `canary${randomBytes(12).toString("hex")}`;
const FIRST = canary();
const SECOND = canary();
/** This is no secret. Finding it shows that a search reads what it should. */
const MARKER = canary();

let ns: Namespace;
let desk: Desk;

before(async () => {
  ns = await Namespace.create("credentials");
  await serve(ns, "sign-in-server.ts", ["shop"]);
  await storeLogin(ns, "shop", { username: "ann", password: `${FIRST}\n` });
  const spec = { modules: [], network: { allow: ["shop"] }, credentials: [credential("shop")] };
  await ns.workspace("desk", spec);
  const cursor = { workspace: "desk", permissions: EVERY_PERMISSION, credentials: ["shop"] };
  desk = new Desk(ns, "desk", await ns.cursor("desk", cursor));
});
after(() => ns.delete());

/** Resolves to the login that the site was sent. */
async function signIn(as: Desk): Promise<object> {
  const logins = async () => (await ns.kubectl("logs", "shop")).split("\n").filter(Boolean);
  const earlier = (await logins()).length;
  const page = await eventually("the form", async () => {
    const text = await as.tool("browser_navigate", { url: SHOP });
    return text.includes("Password") && text;
  });
  const ref = (label: string) => new RegExp(`\\[(\\w+)\\] \\w+ "${label}"`).exec(page)![1];
  await as.tool("browser_fill", { ref: ref("User"), secret: "shop.username" });
  await as.tool("browser_fill", { ref: ref("Password"), secret: "shop.password", submit: true });
  return JSON.parse(await eventually("the login", async () => (await logins())[earlier]));
}

/** Whether `bytes` has `value` plain, in Chromium's UTF-16, or in Base64 at any offset. */
function holds(bytes: Buffer, value: string): boolean {
  const inBase64 = [0, 1, 2].map((skipped) => btoa(value.slice(skipped)).slice(0, -4));
  return [value, Buffer.from(value, "utf16le"), ...inBase64].some((form) => bytes.includes(form));
}

function assertClean(place: string, content: string | Buffer): void {
  for (const value of [FIRST, SECOND]) {
    assert.ok(!holds(Buffer.from(content), value), `${place} has a value`);
  }
}

async function assertPodClean(of: Desk): Promise<void> {
  const pod = await of.pod();
  assertClean(`the pod of ${of.name}`, JSON.stringify(pod));
  const log = await ns.kubectl("logs", pod.metadata.name, "--all-containers");
  assert.notEqual(log, "");
  assertClean(`the log of ${of.name}`, log);
}

async function assertVolumeClean(of: Desk): Promise<void> {
  const claim = await ns.find(`persistentvolumeclaim/workspace-${of.name}`);
  const volume = await ns.find(`persistentvolume/${claim.spec.volumeName}`);
  let hasMarker = false;
  const options = { recursive: true, withFileTypes: true } as const;
  for (const file of readdirSync(volume.spec.local.path, options)) {
    if (!file.isFile()) continue;
    const path = join(file.parentPath, file.name);
    const bytes = readFileSync(path);
    assertClean(path, bytes);
    hasMarker ||= holds(bytes, MARKER);
  }
  assert.ok(hasMarker, `the volume of ${of.name} was not read`);
}

test("a declared Cursor signs in with a Secret, and the use is an event", async () => {
  assert.deepEqual(await signIn(desk), { user: "ann", password: FIRST });
  const path = `/v1/events?workspace=${ns.id("desk")}&types=credential.used`;
  const used = await eventually("the event", async () =>
    (await api("GET", path)).body.items.find((event: any) => event.key === "password"),
  );
  const expected = { name: "shop", origin: "http://shop", cursor: ns.id("desk"), by: "request" };
  assert.partialDeepStrictEqual(used, expected);
});

test("a Secret that is changed, unlabelled or deleted counts in the same pod", async () => {
  const pod = await identity(desk);
  // The new key shows when the pod has the change.
  await storeLogin(ns, "shop", { username: "ann", password: SECOND, pin: "918273" });
  await comesToList(desk, /^password,pin,username$/);
  assert.deepEqual(await signIn(desk), { user: "ann", password: SECOND });

  await ns.kubectl("label", "secret", "shop-login", "agora.dev/usable-");
  await comesToList(desk, /shop-login must exist/);
  await assert.rejects(signIn(desk), /shop-login must exist/);
  await ns.kubectl("label", "secret", "shop-login", "agora.dev/usable=true");
  await comesToList(desk, /^password/);
  await ns.kubectl("delete", "secret", "shop-login");
  await desk.condition(/^CredentialsUsable=False SecretNotUsable/);
  await comesToList(desk, /shop-login must exist/);

  await storeLogin(ns, "shop", { username: "ann", password: SECOND });
  await comesToList(desk, /^password,username$/);
  assert.deepEqual(await identity(desk), pod);
});

test("an edit of a live Cursor takes a credential away, and gives it back", async () => {
  const grant = (credentials: string[]) => {
    const patch = JSON.stringify({ spec: { credentials } });
    return ns.kubectl("patch", "cursor", "desk", "--type=merge", "--patch", patch);
  };
  await grant([]);
  await ns.until("cursor/desk", "lose it", (status) => !status.credentials);
  await assert.rejects(signIn(desk), /not been granted/);
  await grant(["shop"]);
  await ns.condition("cursor/desk", /^CredentialsGranted=True/);
  assert.deepEqual(await signIn(desk), { user: "ann", password: SECOND });
});

test("a person's fork has the references, and after it only the Secret has a value", async () => {
  await desk.shell(`echo ${MARKER} > marker`);
  await desk.operate("checkpoint");
  await desk.operate("fork", { name: "copy" });
  const token = await ns.cursor("copy", { workspace: "copy", credentials: ["shop"] });
  const fork = new Desk(ns, "copy", token);
  await fork.condition(/^Forked=True/);
  assert.deepEqual(await signIn(fork), { user: "ann", password: SECOND });
  const live = await listed(desk);

  for (const each of [desk, fork]) {
    await assertPodClean(each);
    await each.suspend();
    await assertVolumeClean(each);
    assert.deepEqual(await listed(each), live);
  }

  const kinds = await kubectl("api-resources", "--namespaced", "--verbs=list", "--output=name");
  const all = await ns.kubectl("get", kinds.replaceAll("\n", ","), "--output=json");
  const objects: any[] = JSON.parse(all).items;
  assert.ok(objects.some((object) => object.kind === "Event"));
  const holders = objects.filter((object) =>
    [FIRST, SECOND].some((value) => holds(Buffer.from(JSON.stringify(object)), value)),
  );
  assert.deepEqual(
    holders.map(({ kind, metadata }) => `${kind}/${metadata.name}`),
    ["Secret/shop-login"],
  );
  for (const { metadata } of [...(await servers("controller")), ...(await servers("gateway"))]) {
    assertClean(metadata.name, await kubectl("logs", ...SYSTEM, metadata.name));
  }
});
