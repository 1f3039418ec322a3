// Faults in the control plane, while an agent works throughout. Nothing that it was told is done may be lost.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { eventually, helm, kubectl, type Namespace, run } from "../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../lib/desk.ts";
import { restoreChart, TEST_LABEL } from "../lib/leftovers.ts";
import { controllerMetric, killContainer, leader, servers, SYSTEM } from "../lib/servers.ts";

const SIGNING_KEY = "a key for signing";

/** Prints every call, and refuses each the first time. */
const RECEIVER = `const seen = new Set();
require("http").createServer(async (request, reply) => {
  const body = await require("stream/consumers").text(request);
  console.log(JSON.stringify({ signature: request.headers["agora-signature"], body }));
  reply.writeHead(seen.has(body) ? 204 : 500).end();
  seen.add(body);
}).listen(8080)`;

function plainPod(name: string, script: string): object {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  const container = {
    name: "main",
    image: "localhost/agora-example:latest",
    imagePullPolicy: "Never",
    command: ["node", "-e", script],
    securityContext,
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name },
    spec: { containers: [container], terminationGracePeriodSeconds: 1 },
  };
}

describe("with an agent at work", () => {
  let ns: Namespace;
  let worker: Desk;
  let working: Promise<void>;
  const stop = new AbortController();
  const acknowledged: string[] = [];

  const upgrade = (values: object) =>
    helm(
      "upgrade",
      "agora",
      "charts/agora",
      ...SYSTEM,
      "--reuse-values",
      "--wait",
      "--timeout",
      "5m",
      "--set-json",
      JSON.stringify(values),
    );

  async function work(): Promise<void> {
    for (let step = 0; !stop.signal.aborted; step++) {
      await worker.shell(`echo step-${step}. >> steps`).then(
        () => acknowledged.push(`step-${step}.`),
        () => {},
      );
      await setTimeout(500);
    }
  }

  async function assertStillWorking(): Promise<void> {
    const before = acknowledged.length;
    await eventually("the agent's next step", () => acknowledged.length > before);
  }

  async function webhookCalls(): Promise<any[]> {
    return (await ns.kubectl("logs", "receiver"))
      .split("\n")
      .filter((line) => line.includes(ns.name))
      .map((line) => JSON.parse(line));
  }

  before(async () => {
    ns = await namespaceWithShop("faults");
    await ns.apply(plainPod("receiver", RECEIVER));
    const metadata = { name: ns.name, labels: { [TEST_LABEL]: "true" } };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata,
      stringData: { "signing-key": SIGNING_KEY },
    };
    await run("kubectl", ["create", ...SYSTEM, "--filename", "-"], JSON.stringify(secret));
    const receiver = await ns.until("pod/receiver", "have an address", (status) => status.podIP);
    await upgrade({
      controller: { replicas: 2 },
      webhook: { url: `http://${receiver.status.podIP}:8080/`, secretName: ns.name },
    });
    await eventually("the old controller to hand over", async () =>
      JSON.stringify((await leader()).spec).includes(ns.name),
    );
    worker = await Desk.signedIn(ns, "worker");
    working = work();
  });

  after(async () => {
    stop.abort();
    await restoreChart();
    await kubectl("delete", "secret", ns.name, ...SYSTEM);
    await ns.delete();
  });

  test("a request for a person reaches the webhook, signed, after a retry", async () => {
    await ns.tool("worker", await ns.cursor("stuck", { workspace: "worker" }), "human_request", {
      reason: "Approve the payment",
    });
    await ns.until(
      "workspace/worker",
      "record the delivery",
      (status) => status.needsHuman[0]?.notified,
    );
    const [refused, accepted] = await webhookCalls();
    assert.equal(accepted.body, refused.body);
    const [, time, signature] = /^t=(\d+),v1=(\w+)$/.exec(accepted.signature)!;
    assert.equal(
      signature,
      createHmac("sha256", SIGNING_KEY).update(`${time}.${accepted.body}`).digest("hex"),
    );
    const { type, cursor, reason, url } = JSON.parse(accepted.body);
    assert.deepEqual(
      [type, cursor, reason],
      ["human.requested", ns.id("stuck"), "Approve the payment"],
    );
    assert.ok(url.includes(ns.id("worker")), url);
  });

  test("a suspend, a resume and a fork each finish though the leader is lost", async () => {
    await using desk = await Desk.signedIn(ns, "interrupted");
    const depose = async () =>
      kubectl("delete", "pod", (await leader()).metadata.name, ...SYSTEM, "--wait=false");
    await Promise.all([desk.change({ replicas: 0 }), killContainer(await leader(), "controller")]);
    await desk.phase("Suspended");
    await Promise.all([desk.change({ replicas: 1 }), depose()]);
    await desk.assertIntact();

    await desk.shell("head -c 30M /dev/urandom > large; sha256sum large > sum");
    await using fork = await Desk.declare(ns, "fork", {
      forkFrom: { workspace: "interrupted" },
      storage: { onDelete: "Delete" },
    });
    await ns.kubectl(
      "wait",
      "workspace/fork",
      "--for",
      "jsonpath={.status.podIP}",
      "--timeout",
      "3m",
    );
    await depose();
    await fork.condition(/^Forked=True/);
    assert.match(await fork.shell("sha256sum --check sum"), /large: OK/);
    await fork.visit();
    await fork.assertIntact();
    await desk.assertIntact();
  });

  test("a gateway is killed", async () => {
    await killContainer((await servers("gateway"))[0], "gateway");
    await assertStillWorking();
  });

  test("an object that cannot be decoded stops no other", async () => {
    await ns.workspace("garbled");
    await ns.phase("workspace/garbled", "Created");
    await ns.kubectl(
      "patch",
      "workspace",
      "garbled",
      "--subresource",
      "status",
      "--type",
      "merge",
      "--patch",
      '{"status":{"viewers":99999999999}}',
    );
    await eventually(
      "it to be counted",
      async () => (await controllerMetric("agora_undecodable_total")) > 0,
    );
    await ns.workspace("sound");
    await ns.phase("workspace/sound", "Created");
  });

  test("a stranger's pod under a workspace's name is neither used nor deleted", async () => {
    const stranger: any = plainPod("workspace-squatted-0", "setInterval(() => {}, 1000)");
    stranger.metadata.labels = { "agora.dev/workspace": "squatted" };
    await ns.apply(stranger);
    await using desk = await Desk.declare(ns, "squatted");
    await assert.rejects(desk.tool("cursor_status"), /workspace-squatted.*Agora did not make it/);
    await ns.kubectl("delete", "pod", "workspace-squatted-0");
    await desk.phase("Active");
  });

  test("the API server restarts, and its watches resume", async () => {
    const pod = await worker.pod();
    await run("e2e/cluster/restart-api", []);
    await assertStillWorking();
    await worker.tool("cursor_report", { text: "after the restart" });
    await ns.until(
      "cursor/worker",
      "show the report",
      (status) => status.progress?.message === "after the restart",
    );
    await worker.tool("cursor_spawn", { name: "late" });
    await ns.workspace("late");
    await ns.phase("workspace/late", "Created");
    assert.equal((await worker.pod()).metadata.uid, pod.metadata.uid);
  });

  test("every step that was acknowledged ran exactly once", async () => {
    stop.abort();
    await working;
    const steps: string[] = (await worker.api("GET", "/files/steps")).body.trim().split("\n");
    assert.equal(new Set(steps).size, steps.length);
    assert.deepEqual(
      acknowledged.filter((step) => !steps.includes(step)),
      [],
    );
    await worker.assertIntact();
    assert.equal((await webhookCalls()).length, 2, "no later leader called the webhook again");
  });
});
