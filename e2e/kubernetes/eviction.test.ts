// A pod that is deleted while it is working, as when its node is drained.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { ADMIN_TOKEN, eventually, GATEWAY_URL, Namespace } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";
import { gatewayMetric, leader, signalContainer } from "../lib/servers.ts";

const replays = () => gatewayMetric("agora_gateway_replays_total");

/** Reads a little at a time, so that the last megabytes wait in buffers for a while. */
async function slowChecksum(response: Response): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of response.body!) {
    hash.update(chunk);
    await setTimeout(chunk.length / 8000);
  }
  return hash.digest("hex");
}

test("an evicted pod finishes its call and its download, and a call that it turns away is replayed once", async () => {
  await using ns = await Namespace.create("eviction");
  await using desk = await Desk.declare(ns, "evicted");
  const checksum = await desk.shell("head -c 48M /dev/urandom > large; sha256sum large");
  const first = (await desk.pod()).metadata;
  const long = desk.shell("touch began; sleep 12; echo long >> calls; echo finished");
  await eventually("it to begin", async () => (await desk.api("GET", "/files/began")).status < 300);
  const download = await fetch(`${GATEWAY_URL}/v1/workspaces/${ns.id(desk.name)}/files/large`, {
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
  });

  // While the controller is stopped the status stays Active, so the gateway sends the next call
  // to the pod that is draining. That pod is up, since it still has a call and a download.
  const controller = await leader();
  const replaysBefore = await replays();
  let replayed: Promise<string>;
  await signalContainer(controller, "controller", "SIGSTOP");
  try {
    await ns.kubectl("delete", "pod", first.name, "--wait=false");
    await eventually("the drain", async () =>
      /stopping once running calls/.test(await ns.kubectl("logs", first.name, "-c", "agent")),
    );
    replayed = desk.shell("echo replayed >> calls");
    await eventually("the pod to turn it away", async () => (await replays()) > replaysBefore);
  } finally {
    await signalContainer(controller, "controller", "SIGCONT");
  }

  assert.match(await long, /finished/);
  assert.ok(checksum.includes(await slowChecksum(download)), "the download was cut short");
  await replayed;
  assert.match(await desk.shell("echo $(cat calls) end"), /^long replayed end$/m);
  assert.notEqual((await desk.pod()).metadata.uid, first.uid);
});
