// How a pool looks after the members that wait, and what it says of them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { cpuMs } from "../../lib/bench.ts";
import { changeChart } from "../../lib/chart.ts";
import { api, eventually, type Namespace, REPO, run } from "../../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../../lib/desk.ts";
import { restoreChart } from "../../lib/leftovers.ts";
import { isClaimed, isWaiting, MemberHistory, names, Pool } from "../../lib/pool.ts";
import { controllerMetric, processesIn } from "../../lib/servers.ts";

let ns: Namespace;
before(async () => void (ns = await namespaceWithShop("pool-upkeep")));
after(() => ns.delete());

const podOf = async (member: string) => (await ns.pods(member))[0];

/** Waits until `count` members wait, none of which is one of `old`. */
function replaced(pool: Pool, old: string[]): Promise<any[]> {
  return eventually("new members to wait", async () => {
    const waiting = await pool.filled(old.length);
    return names(waiting).every((name) => !old.includes(name)) && waiting;
  });
}

test("a waiting member is not suspended, and costs no writes and next to no CPU", async () => {
  const template = { profile: "rested", idleAfter: "1s", suspendAfter: "1s", freezeOnIdle: true };
  await using pool = await Pool.declare(ns, "resting", { replicas: 1, max: 1, template });
  const [member] = names(await pool.filled(1));
  const pod = await podOf(member!);
  assert.ok(processesIn(pod, "chromium").length > 0, "its browser has started");

  // An ordinary workspace with the same settings shows that the member has had time to be suspended.
  await using ordinary = await Desk.declare(ns, "ordinary", { ...template, start: true });
  await ordinary.phase("Suspended");

  const work = async () => ({
    cpuMs: cpuMs(processesIn(pod)),
    writes: await controllerMetric("agora_controller_writes_total"),
    reconciles: await controllerMetric("agora_controller_reconciles_total"),
  });
  // Chromium finishes its own start in the background, so the first samples may be higher.
  await eventually(
    "ten seconds with next to no work",
    async () => {
      const earlier = await work();
      await setTimeout(10_000);
      const later = await work();
      const figures = JSON.stringify({ earlier, later });
      assert.ok(later.cpuMs - earlier.cpuMs <= 200, figures);
      assert.ok(later.reconciles - earlier.reconciles <= 2, figures);
      assert.equal(later.writes, earlier.writes, figures);
      return true;
    },
    { timeoutMs: 60_000 },
  );
  assert.equal((await ns.find(`workspace/${member}`)).status.phase, "Active");
  assert.equal((await podOf(member!)).metadata.uid, pod.metadata.uid);

  const claim = await pool.claim();
  assert.equal(claim.name, member);
  assert.match(await claim.tool("browser_open", { url: SHOP }), /Sign in/);
  // Once it is claimed the idle settings count, as soon as its cursor is no longer at work.
  await claim.finish();
  await claim.phase("Suspended");
});

test("a waiting member that loses its pod or is deleted is made good", async () => {
  await using pool = await Pool.declare(ns, "mended", { replicas: 2, max: 2 });
  const [evicted, deleted] = names(await pool.filled(2));
  const { name } = (await podOf(evicted!)).metadata;
  await ns.kubectl("delete", `pod/${name}`, `workspace/${deleted}`);
  await pool.filled(2);
  for (const claim of [await pool.claim(), await pool.claim()])
    assert.match(await claim.tool("browser_open", { url: SHOP }), /Sign in/);
  assert.equal(await ns.find(`pvc/workspace-${deleted}`), undefined);
});

test("a change of template or of images replaces waiting members one by one, and no claimed one", async (t) => {
  await using pool = await Pool.declare(ns, "updated", { replicas: 2 });
  const claim = await pool.claim();
  await claim.tool("browser_open", { url: SHOP });
  const claimedPod = await claim.pod();
  const first = names(await pool.filled(2));
  using history = await MemberHistory.begin(pool);

  await pool.change({ template: { width: 1024 } });
  const second = await replaced(pool, first);
  for (const member of second) assert.equal(member.spec.width, 1024);

  const { desktop } = JSON.parse(readFileSync(join(REPO, "dist/values.json"), "utf8")).images;
  const renamed = `${desktop.repository}:renamed`;
  const images = (...args: string[]) => run("e2e/cluster/in", ["ctr", "images", ...args]);
  await images("tag", "--force", `${desktop.repository}:${desktop.tag}`, renamed);
  t.after(() => restoreChart().then(() => images("remove", renamed)));
  await changeChart({ images: { desktop: { tag: "renamed" } } });
  for (const member of names(await replaced(pool, names(second)))) {
    const { containers } = (await podOf(member)).spec;
    assert.equal(containers.find((it: any) => it.name === "desktop").image, renamed);
  }
  await pool.shows({ updatedReplicas: 2 });

  const isSpare = (member: any) => !isClaimed(member) && !member.metadata.deletionTimestamp;
  assert.equal(Math.min(...history.counts(isWaiting)), 2, "two were waiting throughout");
  assert.equal(Math.max(...history.counts(isSpare)), 3, "one more started at a time");
  assert.equal((await claim.pod()).metadata.uid, claimedPod.metadata.uid);
  assert.match(await claim.tool("browser_snapshot"), /Sign in/);
});

test("a template that cannot start takes no waiting member away", async () => {
  await using pool = await Pool.declare(ns, "spoiled", { replicas: 1 });
  const [good] = names(await pool.filled(1));
  await pool.change({ template: { image: "localhost/missing:1" } });
  await ns.condition(pool.object, /^Ready=False MembersCannotStart/);
  assert.equal((await pool.claim()).name, good);
});

test("kubectl scale changes how many wait, and metrics count them with the claims and misses", async () => {
  await using pool = await Pool.declare(ns, "scaled", { replicas: 0, max: 4 });
  const scale = (count: number) => ns.kubectl("scale", pool.object, `--replicas=${count}`);
  async function assertShown(expected: Record<string, number>): Promise<void> {
    const label = `pool="${ns.id(pool.name)}"`;
    const members = (state: string) =>
      controllerMetric(`agora_pool_members{${label},state="${state}"}`);
    await eventually(`the metrics and the API to show ${JSON.stringify(expected)}`, async () => {
      const metrics = {
        waiting: await members("waiting"),
        claimed: await members("claimed"),
        missed: await controllerMetric(`agora_pool_missed_total{${label}}`),
        claims: await controllerMetric(`agora_pool_claims_total{${label}}`),
      };
      assert.deepEqual(metrics, { ...expected, claims: expected.claimed });
      const { items } = (await api("GET", `/v1/pools?namespace=${ns.name}`)).body;
      const listed = items.find((it: any) => it.name === pool.name);
      assert.partialDeepStrictEqual(listed, { ...expected, starting: 0, problem: null });
      return true;
    });
  }

  const missed = await pool.claim();
  await assertShown({ waiting: 0, claimed: 1, missed: 1 });

  await scale(2);
  await assertShown({ waiting: 2, claimed: 1, missed: 1 });
  const served = await pool.claimByCursor("served");
  await assertShown({ waiting: 2, claimed: 2, missed: 1 });
  const table = await ns.kubectl("get", pool.object);
  assert.match(table, /DESIRED +WAITING +CLAIMED +MAX +MISSED.*\nscaled +2 +2 +2 +4 +1 /);

  await assert.rejects(scale(5), /replicas.*max|max.*replicas/s);
  await scale(0);
  await pool.filled(0);
  await assertShown({ waiting: 0, claimed: 2, missed: 1 });
  for (const claim of [missed, served]) await claim.tool("cursor_status");
});

for (const cascade of ["background", "foreground"]) {
  test(`deleting a pool in the ${cascade} lets a claimed member finish`, async () => {
    await using pool = await Pool.declare(ns, cascade, { replicas: 2, max: 2, keepAfter: "1s" });
    await pool.filled(2);
    const claim = await pool.claim();
    await claim.shell("echo buy pears > notes.txt");

    await ns.kubectl("delete", pool.object, `--cascade=${cascade}`);
    await pool.filled(0);
    assert.equal((await pool.ask()).status, 404);
    assert.match(await claim.shell("cat notes.txt"), /buy pears/);

    await claim.finish();
    await claim.gone();
    await eventually("every volume of the pool to go", async () => {
      const volumes = await ns.kubectl("get", "pvc", "--output=name");
      return !volumes.includes(`workspace-${pool.name}-`);
    });
  });
}
