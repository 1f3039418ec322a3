// What a pool refuses, and what it says then.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, Namespace, type Reply, run } from "../../lib/cluster.ts";
import { serviceAccount } from "../../lib/gateway.ts";
import { MemberHistory, Pool } from "../../lib/pool.ts";

function assertRefused(reply: Reply, status: number, code: string, error: RegExp): void {
  assert.deepEqual([reply.status, reply.body.code], [status, code], JSON.stringify(reply.body));
  assert.match(reply.body.error, error);
}

const cursorObject = (name: string, spec: object) => ({
  apiVersion: "agora.dev/v1alpha1",
  kind: "Cursor",
  metadata: { name },
  spec,
});

describe("a pool", { concurrency: 3 }, () => {
  let ns: Namespace;
  before(async () => void (ns = await Namespace.create("pool-refusals")));
  after(() => ns.delete());

  test("whose members cannot start says why, backs off, and recovers when it is put right", async () => {
    await using pool = await Pool.declare(ns, "broken", { replicas: 0 });
    using history = await MemberHistory.begin(pool);
    await pool.change({ replicas: 2, template: { image: "localhost/missing:1" } });
    await ns.condition(pool.object, /^Ready=False MembersCannotStart: .*localhost\/missing:1/s);
    const first = (await ns.find(pool.object)).status.failure;

    assertRefused(await pool.ask(), 503, "unavailable", /broken.*localhost\/missing:1/s);
    await pool.declareCursor("hopeful");
    await ns.condition("cursor/hopeful", /^Ready=False MembersCannotStart: .*missing:1/s);
    const { items } = (await api("GET", `/v1/pools?namespace=${ns.name}`)).body;
    assert.match(items.find((it: any) => it.name === "broken").problem, /localhost\/missing:1/);

    const { status } = await ns.until(
      pool.object,
      "fail again",
      (it) => it.failure.count > first.count,
    );
    const made = history.versions().map(([it]) => Date.parse(it.metadata.creationTimestamp));
    assert.equal(made.length, 3, "two were made at first, and one to try again");
    // Kubernetes rounds its times down to a second.
    assert.ok(made[2]! + 1000 >= Date.parse(first.retryAt));
    assert.ok(Date.parse(status.failure.retryAt) - made[2]! >= 60_000, "the wait has doubled");

    await pool.change({ replicas: 1, template: { image: null } });
    await (await pool.claimOf("hopeful")).tool("cursor_status");
    await ns.condition(pool.object, /^Ready=True Filled/);
  });

  test("at its max refuses a claim that can be repeated, and keeps a Cursor waiting", async () => {
    await using pool = await Pool.declare(ns, "small", { replicas: 1, max: 1, keepAfter: "1s" });
    using history = await MemberHistory.begin(pool);
    const first = await pool.claim();
    const refusal = await pool.ask();
    assertRefused(refusal, 429, "pool_full", /small.*\b1\b/s);
    assert.ok(Number(refusal.headers.get("retry-after")) > 0);
    await ns.condition(pool.object, /^Ready=True AtMax/);

    await pool.declareCursor("patient");
    await ns.condition("cursor/patient", /^Ready=False PoolFull/);
    await first.finish();
    await (await pool.claimOf("patient")).finish();
    const third = await eventually("room for the refused claim", () => pool.claim());
    await third.tool("cursor_status");
    assert.equal(Math.max(...history.counts()), 1);
    await pool.shows({ claims: 3 });
  });

  test("with room for one serves one of three claims at once, and refuses the others", async () => {
    await using pool = await Pool.declare(ns, "last", { replicas: 0, max: 1 });
    const replies = await Promise.all([pool.ask(), pool.ask(), pool.ask()]);
    assert.deepEqual(replies.map((reply) => reply.status).sort(), [201, 429, 429]);
  });

  test("is claimed only with the permission to claim, which gives nothing else", async () => {
    await using pool = await Pool.declare(ns, "guarded", { replicas: 0 });
    await using other = await Pool.declare(ns, "other", { replicas: 0 });
    async function accountWith(name: string, ...rules: object[]): Promise<string> {
      await ns.apply({
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "Role",
        metadata: { name },
        rules: rules.map((rule) => ({ apiGroups: ["agora.dev"], verbs: ["create"], ...rule })),
      });
      const subject = `--serviceaccount=${ns.name}:${name}`;
      await ns.kubectl("create", "rolebinding", name, `--role=${name}`, subject);
      return serviceAccount(ns, name);
    }
    const declareAs = (account: string, target: Pool) => {
      const user = `--as=system:serviceaccount:${ns.name}:${account}`;
      const args = ["create", `--namespace=${ns.name}`, user, "--dry-run=server", "--filename=-"];
      return run("kubectl", args, JSON.stringify(cursorObject("tried", { pool: target.name })));
    };
    const onePool = { resources: ["workspacepools/claim"], resourceNames: ["guarded"] };
    const claimer = await accountWith("claimer", onePool);
    await accountWith("declarer", onePool, { resources: ["cursors"] });
    const viewer = await serviceAccount(ns, "viewer", "viewer");
    const driver = await accountWith("driver", { resources: ["workspaces/control", "cursors"] });
    await serviceAccount(ns, "operator", "operator");

    for (const token of [viewer, driver])
      assertRefused(await pool.ask({ token }), 403, "forbidden", /workspacepools\/claim/);
    for (const closed of [other, new Pool(ns, "absent")])
      assertRefused(await closed.ask({ token: claimer }), 403, "forbidden", /claim/);
    const fields = { permissions: ["workspace"] };
    assertRefused(await pool.ask({ token: claimer, fields }), 403, "forbidden", /control/);
    await assert.rejects(declareAs("driver", pool), /workspacepools\/claim/);
    await assert.rejects(declareAs("declarer", other), /workspacepools\/claim/);
    await declareAs("declarer", pool);
    await declareAs("operator", other);
    assert.deepEqual([await pool.members(), await other.members()], [[], []]);

    const claim = await pool.claim({ token: claimer });
    await claim.tool("cursor_status");
    assertRefused(await pool.ask({ token: claim.token }), 403, "forbidden", /cursor/);
    await assert.rejects(ns.tool(claim.name, claimer, "browser_tabs"), /forbidden/);
    const list = (token: string) => api("GET", `/v1/pools?namespace=${ns.name}`, { token });
    assert.deepEqual([(await list(claimer)).status, (await list(viewer)).status], [403, 200]);
  });

  test("spends no member on a claim with a mistake in it, and names the mistake", async () => {
    await using pool = await Pool.declare(ns, "asked", { replicas: 1 });
    await pool.filled(1);
    const mistakes: [object, RegExp][] = [
      [{ workspace: ns.id("desk") }, /pool.*workspace|workspace.*pool/],
      [{ parent: ns.id("boss") }, /parent/],
      [{ pool: "Not A Name" }, /pool/],
      [{ permissions: ["root"] }, /root/],
    ];
    for (const [fields, error] of mistakes)
      assertRefused(await pool.ask({ fields }), 400, "invalid_argument", error);
    const tooLong = await pool.ask({ fields: { goal: "g".repeat(20_000) } });
    assert.match(tooLong.body.error, /goal/);

    const both = cursorObject("both", { pool: "asked", workspace: "desk" });
    await assert.rejects(ns.apply(both), /pool.*workspace|workspace.*pool/);
    await pool.claim();
    await pool.shows({ claims: 1, claimedReplicas: 1, missed: 0 });
  });

  test("that does not exist is refused by name, and a Cursor waits for it", async () => {
    await using pool = new Pool(ns, "late");
    assertRefused(await pool.ask(), 404, "not_found", new RegExp(`pool ${ns.id("late")}`));
    await pool.declareCursor("early");
    await ns.condition("cursor/early", /^Ready=False PoolNotFound: .*late/);
    await Pool.declare(ns, "late", { replicas: 0 });
    await (await pool.claimOf("early")).tool("cursor_status");
  });

  test("with a mistake in its manifest is refused, with the field named", async () => {
    const mistakes: [object, RegExp][] = [
      [{ template: { forkFrom: { workspace: "desk" } } }, /template.*forkFrom/],
      [{ template: { replicas: 0 } }, /template.*replicas/],
      [{ template: { width: -1 } }, /spec\.template\.width/],
      [{ replicas: 3, max: 2 }, /replicas.*max|max.*replicas/],
      [{ replicas: -1 }, /spec\.replicas/],
      [{ keepAfter: "never" }, /keepAfter/],
      [{ keepAfter: "soon" }, /keepAfter/],
    ];
    for (const [spec, error] of mistakes)
      await assert.rejects(Pool.declare(ns, "mistaken", spec), error);
    await assert.rejects(Pool.declare(ns, "n".repeat(60)), /name/);
  });

  test("with a forbidden image names it, and makes no member", async () => {
    const template = { image: "elsewhere.test/desktop:1" };
    await using pool = await Pool.declare(ns, "forbidden", { template });
    await ns.condition(pool.object, /^Ready=False ImageNotAllowed: .*elsewhere\.test\/desktop:1/);
    assertRefused(await pool.ask(), 503, "unavailable", /elsewhere\.test\/desktop:1/);
    await pool.declareCursor("refused");
    await ns.condition("cursor/refused", /^Ready=False ImageNotAllowed/);
    assert.deepEqual(await pool.members(), []);
  });
});
