// The unattended loop in several workspaces at once.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api, eventually } from "../../lib/cluster.ts";
import { assign, base, coder, must, ns, url } from "../../lib/coders.ts";
import { killContainer } from "../../lib/servers.ts";

test("three autonomous workspaces finish their queues through a restart, then sleep and wake to look again", async () => {
  const names = ["deleted", "crashed", "untouched"];
  const task = (number: number, first = "") => ({
    number,
    body: `${first}\nRun \`echo ${number} >>../worked\`.`,
  });
  const issues = [task(1), task(2, "@wait-for go"), task(3)];
  const pod = async (name: string) => (await ns.pods(name))[0];
  const loop = (name: string) => must("GET", name, "/agent/loop");
  const worked = async (name: string) => String(await must("GET", name, "/files/worked"));
  await api("PUT", "/v1/autonomy", { body: { enabled: true } });
  for (const name of names) {
    assign(name, issues);
    const hostConnection = { url, repository: `acme/${name}`, secretName: "github" };
    const autonomy = {
      active: true,
      agent: coder,
      hostConnection,
      policy: [{ id: "all", kind: "execute", decision: "allow" }],
      pollEvery: "20s",
    };
    await ns.workspace(name, { ...base, autonomy });
  }
  for (const name of names)
    await ns.until(
      `workspace/${name}`,
      "complete a task",
      ({ autonomy }) => autonomy?.completed === 1,
    );
  for (const name of names)
    await eventually("the second task", async () => (await loop(name)).task?.number === 2);
  await Promise.all([
    ns.kubectl("delete", "pod", (await pod("deleted")).metadata.name),
    killContainer(await pod("crashed"), "agent"),
  ]);

  for (const name of names) {
    await eventually("its module", async () =>
      ns.kubectl(
        "exec",
        (await pod(name)).metadata.name,
        "--container",
        `module-${coder}`,
        "--",
        "touch",
        "/home/module/go",
      ),
    );
  }
  for (const name of names) {
    await ns.until(
      `workspace/${name}`,
      "run out of tasks",
      ({ autonomy }) => autonomy.terminal === "Idle",
    );
    assert.equal(await worked(name), "1\n2\n3\n");
  }
  assert.ok((await api("GET", "/v1/autonomy")).body.items.every((item: any) => item.satisfied));

  await ns.kubectl("delete", "workspace", "deleted", "crashed", "--wait=false");
  await must("POST", "untouched", "/tools/browser_open", { url: "data:text/html,kept" });
  const since = (await api("GET", `/v1/events?workspace=${ns.id("untouched")}&last=1`)).body.next;
  await must("POST", "untouched", "/suspend");
  const asleep = () => ns.phase("workspace/untouched", "Suspended");
  await asleep();
  await eventually("a wake", () => pod("untouched"));
  await asleep();
  assign("untouched", [...issues, task(4)]);
  const assignedAt = Date.now();
  await ns.until(
    "workspace/untouched",
    "do the new task",
    ({ autonomy }) => autonomy.completed === 4,
  );
  const { items } = (
    await api(
      "GET",
      `/v1/events?workspace=${ns.id("untouched")}&since=${since}&types=browser.started,workspace.started`,
    )
  ).body;
  assert.deepEqual(
    items.filter(({ time }: any) => Date.parse(time) < assignedAt),
    [],
  );
});
