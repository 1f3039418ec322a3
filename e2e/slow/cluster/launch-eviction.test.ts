// The real Claude Code and Codex, launched in a pod that is then evicted.
import { IMAGE } from "./network-clients/image.ts";
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Model } from "../../agents/model.ts";
import { Authority } from "../../lib/authority.ts";
import { api, eventually, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { Internet } from "../../lib/internet.ts";
import { forwardingTo, PublicSites } from "../../lib/public-sites.ts";

const ns = await Namespace.create("launch-eviction");
const cleanUp = new AsyncDisposableStack();
const internet = cleanUp.use(await Internet.start());
const sites = cleanUp.use(await PublicSites.start(internet));
const model = await Model.start();
sites.add("model.test", cleanUp.use(new Authority("The vendor")), forwardingTo(model.url));

const STYLES = ["claude", "codex"];
const moduleName = (style: string) => `${ns.name}-${style}`;
const MODULES = STYLES.map(moduleName);
const agora = (tool: string, input: object) => ({ server: "agora", tool, input });
let desk: Desk;

before(async () => {
  await ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "keys", labels: { "agora.dev/usable": "true" } },
    stringData: {
      ANTHROPIC_BASE_URL: "http://model.test",
      OPENAI_BASE_URL: "http://model.test/v1",
      ANTHROPIC_API_KEY: "made-up-api-key",
      CODEX_API_KEY: "made-up-api-key",
    },
  });
  for (const style of STYLES) {
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "AgentModule",
      metadata: { name: moduleName(style) },
      spec: {
        enabled: true,
        image: IMAGE,
        secretName: "keys",
        launch: { command: [style], style },
      },
    });
  }
  const network = { public: false, allow: ["model.test"] };
  desk = await Desk.declare(ns, "desk", { start: true, modules: MODULES, network });
  await desk.phase("Active");
});

after(async () => {
  await using _ = cleanUp;
  await Promise.all([ns.delete(), ns.kubectl("delete", "agentmodule", ...MODULES)]);
});

for (const style of STYLES) {
  test(`the real ${style} goes on with its conversation in the pod that follows an eviction`, async () => {
    const claim = agora("board_post", { kind: "claim", topic: `before-the-eviction-${style}` });
    const wait = agora("events_wait", { types: ["control.returned"] });
    Object.assign(model, { script: [claim, ...Array(10).fill(wait)], requests: [] });
    const goal = "Find the cheapest flight";
    await ns.cursor(style, { workspace: "desk", goal, launch: { adapter: moduleName(style) } });
    await eventually("its second request", () => model.requests.length >= 2);

    const isResumed = (request: string) => request.includes("may or may not have taken effect");
    const evicted = (await desk.pod()).metadata;
    await ns.kubectl("delete", "pod", evicted.name, "--wait=false");
    await eventually("the pod to go", async () => {
      const current = await desk.pod().catch(() => undefined);
      return current?.metadata.uid !== evicted.uid;
    });
    model.script = Array(12).fill(agora("cursor_complete", { result: 42 }));
    // Nothing calls the workspace here, so the new pod has to start the agent by itself.
    const resumed = await eventually("a request from the new pod", () =>
      model.requests.find(isResumed),
    );
    for (const sent of [goal, `before-the-eviction-${style}`])
      assert.ok(resumed.includes(sent), sent);

    const path = `/v1/cursors/${ns.id(style)}`;
    const { status, reason, result } = await eventually("the cursor to end", async () =>
      [(await api("GET", path)).body].find((cursor) => cursor.ended_at),
    );
    assert.deepEqual({ status, result }, { status: "done", result: 42 }, reason);
    assert.notEqual((await desk.pod()).metadata.uid, evicted.uid);
    assert.match(
      String((await api("GET", `${path}/logs?follow=1`)).body),
      /before-the-eviction[^]*resuming the agent, 1 of[^]*> cursor_complete/,
    );
  });
}
