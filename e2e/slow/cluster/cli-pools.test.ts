// The `agora` command with pools and named profiles. The tests follow one pool and its profile, in order.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { hasClaim, makeClaim } from "../../lib/claims.ts";
import { eventually, Namespace, run } from "../../lib/cluster.ts";
import { cookieTrail } from "../../lib/cookie-trail.ts";
import { credential, storeLogin } from "../../lib/credential-secrets.ts";
import { serviceAccount } from "../../lib/gateway.ts";

const SITES = ["bank.test", "mail.test", "shop.test", "wiki.test"];

const ns = await Namespace.create("cli-pools");
process.env.AGORA_NAMESPACE = ns.name;
const trail = await cookieTrail(SITES);
after(async () => {
  trail[Symbol.dispose]();
  await ns.delete();
});

const agora = (...args: string[]) => run("agora", args);
const json = async (...args: string[]) => JSON.parse(await agora("--json", ...args));
/** Runs the command on a terminal, and types `answer`. */
const answering = (answer: string, command: string) =>
  run("script", ["--quiet", "--return", "--command", `agora ${command}`, "/dev/null"], answer);
const cells = (table: string) => table.split("\n").map((line) => line.split(/ {3,}/));

const pool = (name: string, spec: object) =>
  ns.apply({ apiVersion: "agora.dev/v1alpha1", kind: "WorkspacePool", metadata: { name }, spec });

test("a pool that cannot start says why, in the list and to a claim", async () => {
  await pool("broken", { template: { image: "forbidden.test/desktop" } });
  await ns.condition("workspacepool/broken", /^Ready=False/);
  await eventually("the cause", async () =>
    /cannot start\n.*broken: .*forbidden\.test\/desktop/.test(await agora("pools")),
  );
  await assert.rejects(agora("claim", "broken"), /error: .*forbidden\.test\/desktop/);
  await assert.rejects(agora("claim", "missing"), /error: there is no pool .*missing/);
  await assert.rejects(agora("claim", "broken", "--permissions", "root"), /root.*browser/);
  await ns.kubectl("delete", "workspacepool/broken");
});

test("a claim prints a token for a waiting member, and a full pool refuses the next", async () => {
  await storeLogin(ns, "shop", { password: "made-up-horse" });
  const template = { profile: "work", credentials: [credential("shop")] };
  await pool("browsers", { replicas: 1, max: 1, keepAfter: "1s", template });
  await eventually("a member", async () => (await json("pools")).items[0]?.waiting === 1);
  assert.deepEqual(cells(await agora("pools")), [
    ["POOL", "WAITING", "STARTING", "CLAIMED", "MAX", "MISSED", "PROFILE", "NOTE"],
    [ns.id("browsers"), "1/1", "0", "0", "1", "0", "work"],
  ]);
  assert.match(await agora("workspaces"), /unclaimed in the pool browsers$/);

  const claimer = { AGORA_TOKEN: await serviceAccount(ns, "job", "claimer") };
  const asked = ["claim", "browsers", "--goal", "Sign in", "--permissions", "browser"];
  await assert.rejects(agora(...asked, "--credentials", "shop, mail"), /"mail"; it has shop/);
  const token = await run("agora", [...asked, "--credentials", "shop"], "", claimer);
  const me = JSON.parse(await run("agora", ["api", "GET", "/v1/me"], "", { AGORA_TOKEN: token }));
  assert.deepEqual([me.goal, me.permissions, me.credentials], ["Sign in", ["browser"], ["shop"]]);
  await ns.tool(me.workspace.split(".")[1], token, "browser_open", { url: trail.start });

  assert.match(await agora("workspaces"), /claimed from the pool browsers$/);
  await eventually("the pool to be full", async () =>
    /0\/1 +0 +1 .*full$/.test(await agora("pools")),
  );
  await assert.rejects(agora("claim", "browsers"), /error: .*browsers/);
});

test("a profile is listed with its members and sites, and a member blocks erasing it", async () => {
  await eventually("the sites", async () => (await agora("sites", "work")) === SITES.join("\n"));
  const [member] = (await json("workspaces")).items;
  assert.deepEqual(cells(await agora("profiles")), [
    ["PROFILE", "MEMBERS", "SITES", "USED BY"],
    [ns.id("work"), "1", "4", member.name],
  ]);
  assert.deepEqual((await json("profiles")).items, [await json("sites", "work")]);

  const blocked = new RegExp(`error: .*${member.name}`);
  await assert.rejects(answering("y\n", "erase work"), blocked);
  await assert.rejects(agora("erase", "work", "--yes"), blocked);
  assert.equal(await hasClaim(ns, "profile-work"), true);
});

test("erasing asks first, and only a yes on a terminal is agreement", async () => {
  await ns.kubectl("delete", "workspacepool/browsers");
  const [cursor] = (await json("cursors")).items;
  await agora("api", "POST", `/v1/cursors/${cursor.id}/cancel`, "{}");
  await eventually("the member to go", async () => (await json("workspaces")).items.length === 0);

  await assert.rejects(run("agora", ["erase", "work"], "y\n"), /no terminal.*--yes/);
  for (const answer of ["\n", "no\n", "yesterday\n"])
    await assert.rejects(answering(answer, "erase work"), /was not erased/);
  assert.equal(await hasClaim(ns, "profile-work"), true);

  const said = await answering("y\n", "erase work");
  assert.match(said, /bank\.test, mail\.test, shop\.test and 1 more/);
  assert.match(
    said,
    new RegExp(`Erase the profile ${ns.id("work")} .*erased ${ns.id("work")}`, "s"),
  );
  assert.equal(await hasClaim(ns, "profile-work"), false);
});

test("--yes erases unasked, and a wrong name is refused by name", async () => {
  await makeClaim(ns, "profile-unused");
  assert.equal(await agora("sites", "unused"), "");
  await assert.rejects(agora("erase", "../unused", "--yes"), /must be 1 to 63 lower-case/);
  await assert.rejects(
    run("agora", ["sites", "unused"], "", { AGORA_NAMESPACE: undefined }),
    /there is no profile demo\.unused/,
  );
  assert.equal((await json("erase", "unused", "--yes")).id, ns.id("unused"));
  await assert.rejects(agora("erase", "unused", "--yes"), /there is no profile .*unused/);
});
