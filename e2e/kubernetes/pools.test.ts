// The manifests of docs/pools.md, applied as written, and one race for members. slow/cluster/pools-* have the rest.
import "../lib/on-node.ts";
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { eventually, type Namespace, run } from "../lib/cluster.ts";
import { namespaceWithShop } from "../lib/desk.ts";
import { serviceAccount } from "../lib/gateway.ts";
import { example } from "../lib/manual.ts";
import { assertEachHasItsOwn, Claim, gatewayReplicas, Pool } from "../lib/pool.ts";

const manifest = (heading: string) => example("pools.md", heading, "yaml");

describe("the manual's pool", () => {
  let ns: Namespace;
  let pool: Pool;

  /** The example's agent fills in the form where the page's reader would. */
  async function signIn(): Promise<void> {
    await ns.cursor("shopper", { workspace: "sign-in", permissions: ["browser"] });
    assert.match(await run("e2e/example/run-agent", [ns.name, "sign-in"]), /Signed in as demo/);
  }

  before(async () => {
    ns = await namespaceWithShop("pools");
    pool = new Pool(ns, "browsers");
    await ns.apply(manifest("Sign in once"));
    await ns.apply(manifest("Declare a pool"));
    await signIn();
    await ns.kubectl("delete", "workspace", "sign-in");
    await pool.filled(2);
  });
  after(() => ns.delete());

  test("gives each agent of a Job a signed-in desktop of its own", async () => {
    await ns.apply(manifest("A Job whose agents each get a desktop"));
    const { status } = await ns.until(
      "job/shoppers",
      "end",
      (it) => it.succeeded === 3 || it.failed,
    );
    const logs = await ns.kubectl("logs", "--selector=job-name=shoppers", "--tail=-1");
    assert.equal(status.failed, undefined, logs);

    const members = await eventually("three results", async () => {
      const { items } = JSON.parse(await ns.kubectl("get", "cursors", "--output=json"));
      const done = items.filter((it: any) => it.status?.result === "Order 1042 has shipped");
      return done.length === 3 && done.map((it: any) => it.status.workspace);
    });
    assert.equal(new Set(members).size, 3);
  });

  test("gives racing claims, through each gateway and by a Cursor, a member each", async () => {
    const token = await serviceAccount(ns, "racer", "claimer");
    const replicas = await gatewayReplicas();
    assert.equal(replicas.length, 2);
    const byCurl = async (url: string) => {
      const script = example("pools.md", "Claim a desktop", "sh");
      const env = { AGORA_URL: url, AGORA_TOKEN: token };
      const reply = JSON.parse(await run("sh", ["-c", script], "", env));
      return new Claim(ns, reply.workspace.split(".")[1], reply.token, reply.id);
    };
    const byCursor = async () => {
      await ns.apply(manifest("Claim a desktop"));
      return pool.claimOf("buyer");
    };
    await pool.filled(2);

    const claims = await Promise.all([...replicas.map(byCurl), byCursor()]);
    await assertEachHasItsOwn(claims);
    await pool.shows({ claims: 6 });
  });
});
