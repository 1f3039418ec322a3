// The Python client through the Ingress: the examples of docs/python.md that need a cluster, and suspends.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { cdpAddress } from "../../lib/cdp-cluster.ts";
import { eventually, GATEWAY_URL, type Namespace, run } from "../../lib/cluster.ts";
import { namespaceWithShop } from "../../lib/desk.ts";
import { serviceAccount } from "../../lib/gateway.ts";
import { example } from "../../lib/manual.ts";
import { Pool } from "../../lib/pool.ts";
import { installWheel, type Wheel } from "../../lib/python.ts";

describe("the Python client on a cluster", () => {
  let ns: Namespace;
  let wheel: Wheel;

  before(async () => {
    [ns, wheel] = await Promise.all([namespaceWithShop("python"), installWheel()]);
  });
  after(() => Promise.all([ns.delete(), wheel[Symbol.asyncDispose]()]));

  const runExample = (heading: string, env: Record<string, string>) =>
    wheel.run(example("python.md", heading, "python"), env);

  async function asServiceAccount(name: string, role: string): Promise<Record<string, string>> {
    const file = join(wheel.folder, `${name}.token`);
    await writeFile(file, await serviceAccount(ns, name, role));
    return { AGORA_URL: GATEWAY_URL, AGORA_TOKEN_FILE: file };
  }

  test("creates a workspace, suspends it, and wakes it with a call", async () => {
    const env = await asServiceAccount("maker", "admin");
    assert.match(await runExample("Workspaces and cursors", env), /button "Sign in"/);
    await eventually("the workspace to go", async () => !(await ns.find("workspace/research")));
  });

  test("follows events through a suspend, and wakes it with a large stream", async () => {
    const output = await wheel.runFile("client_suspend.py", await asServiceAccount("a", "admin"));
    assert.match(output, /^conflict\nforbidden\n/);
    assert.match(output, /workspace\.suspended.* workspace\.started.* cursor\.done/);
  });

  describe("with a profile that is signed in", () => {
    before(async () => {
      await ns.apply(example("pools.md", "Sign in once", "yaml"));
      await ns.cursor("shopper", { workspace: "sign-in", permissions: ["browser"] });
      assert.match(await run("e2e/example/run-agent", [ns.name, "sign-in"]), /Signed in as demo/);
    });

    test("gives Playwright a signed-in page from a Cursor's Secret, or its CDP address alone", async () => {
      await ns.cursor("script", { workspace: "sign-in", permissions: ["cdp"] });
      const { data } = await ns.find("secret/script-token");
      const secret = Object.entries<string>(data).map(([name, value]) => [name, atob(value)]);
      for (const env of [
        { ...Object.fromEntries(secret), AGORA_URL: GATEWAY_URL },
        { AGORA_CDP_URL: await cdpAddress(ns, "script") },
      ]) {
        assert.match(await runExample("A signed-in page", env), /Signed in as demo/);
      }
    });

    test("claims a signed-in desktop from a pool with a service account", async () => {
      await ns.kubectl("delete", "workspace", "sign-in");
      await Pool.declare(ns, "browsers", { replicas: 0, template: { profile: "shop" } });
      await runExample("A desktop from a pool", await asServiceAccount("claimer", "claimer"));
      await eventually("the result", async () => {
        const { items } = JSON.parse(await ns.kubectl("get", "cursors", "--output=json"));
        return items.some((cursor: any) => cursor.status?.result?.shipped === true);
      });
    });
  });
});
