// From `kubectl apply` to an agent using a logged-in desktop, with the example's own manifests and agent.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { chromium } from "playwright-core";
import { api, eventually, GATEWAY_TLS_URL, helm, Namespace, run } from "../lib/cluster.ts";

/** The background of the shop's account page, which its sign-in page does not have. */
const SIGNED_IN_GREEN = [0x1f, 0x9d, 0x55];

/** Runs in the viewer's browser: the share of a PNG's pixels that are near a colour. */
async function shareOfColour({
  png,
  colour,
}: {
  png: number[];
  colour: number[];
}): Promise<number> {
  const bitmap = await createImageBitmap(new Blob([new Uint8Array(png)]));
  const context = new OffscreenCanvas(64, 64).getContext("2d")!;
  context.drawImage(bitmap, 0, 0, 64, 64);
  const { data } = context.getImageData(0, 0, 64, 64);
  const pixels = Array.from({ length: 64 * 64 }, (_, index) =>
    data.subarray(index * 4, index * 4 + 3),
  );
  return (
    pixels.filter((pixel) =>
      pixel.every((value, channel) => Math.abs(value - colour[channel]!) < 24),
    ).length / pixels.length
  );
}

describe("the main job", () => {
  let ns: Namespace;
  let token: string;
  let firstPod: string;
  let firstTab: string;
  const runAgent = (step: string) => run("e2e/example/run-agent", [ns.name, step]);

  before(async () => void (ns = await Namespace.create("main-job")));
  after(() => ns.delete());

  test("a declared workspace and cursor cost no pod and no volume", async () => {
    assert.match(await helm("status", "agora", "--namespace", "agora-system"), /STATUS: deployed/);
    await ns.kubectl(
      "apply",
      "--filename",
      "e2e/example/site.yaml",
      "--filename",
      "e2e/example/workspace.yaml",
    );
    token = await ns.token("shopper");
    await ns.phase("workspace/demo", "Created");
    assert.deepEqual(await ns.pods("demo"), []);
    assert.equal(await ns.kubectl("get", "persistentvolumeclaims", "--output", "name"), "");
  });

  test("a wrong or missing token gets 401 and wakes nothing", async () => {
    const altered =
      token.slice(0, -8) +
      [...token.slice(-8)].map((character) => (character === "A" ? "E" : "A")).join("");
    const body = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "browser_tabs", arguments: {} },
    };
    for (const wrong of [null, "nonsense", altered]) {
      for (const path of ["/mcp", `/v1/workspaces/${ns.id("demo")}/tools/browser_tabs`]) {
        const reply = await api("POST", path, { token: wrong, body });
        assert.deepEqual(
          [reply.status, reply.body.code],
          [401, "unauthorized"],
          `${path} with ${wrong}`,
        );
      }
    }
    const workspace = await ns.find("workspace/demo");
    assert.equal(workspace.metadata.annotations?.["agora.dev/wake"], undefined);
    assert.equal(workspace.status.phase, "Created");
  });

  test("the first call of an agent in a sibling pod wakes the workspace, and it signs in", async () => {
    await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
    assert.match(await runAgent("sign-in"), /Signed in as demo/);
    firstPod = (await ns.pods("demo"))[0].metadata.uid;
    firstTab = /tab:\d+/.exec(await ns.tool("demo", token, "browser_tabs"))![0];
  });

  test("scaling to zero straight after the login removes the pod, and calls do not bring it back", async () => {
    await ns.kubectl("scale", "workspace", "demo", "--replicas=0");
    await ns.phase("workspace/demo", "Suspended");
    const held = await api("POST", `/v1/workspaces/${ns.id("demo")}/tools/browser_tabs`, {
      token,
      body: {},
    });
    assert.equal(held.status, 409);
    assert.deepEqual(await ns.pods("demo"), []);
  });

  test("scaling back reopens the tab for its owner, still signed in", async () => {
    await ns.kubectl("scale", "workspace", "demo", "--replicas=1");
    await ns.condition("workspace/demo", /^Running=True/);
    assert.notEqual((await ns.pods("demo"))[0].metadata.uid, firstPod);
    // The shop counts a session's visits, so a second one shows that the new browser sent the old cookie.
    assert.match(
      await ns.tool("demo", token, "browser_snapshot"),
      /Signed in as demo[^]*Visit 2 of this session/,
    );
    assert.match(await ns.tool("demo", token, "browser_tabs"), new RegExp(`${firstTab}\\b`));
  });

  test("a browser sees the page in the live view, through the Ingress with TLS", async () => {
    const link = new URL(
      (await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("demo") } })).body.url,
    );
    await using browser = await chromium.launch({
      executablePath: await run("which", ["chromium"]),
    });
    const page = await browser.newPage({ ignoreHTTPSErrors: true });
    await page.goto(GATEWAY_TLS_URL + link.pathname + link.search + link.hash);
    await eventually("the account page to fill the view", async () => {
      const png = [...(await page.screenshot())];
      return (await page.evaluate(shareOfColour, { png, colour: SIGNED_IN_GREEN })) > 0.3;
    });
  });

  test("kubectl shows the agent done, with its result", async () => {
    await runAgent("finish");
    const cursor = await ns.until("cursor/shopper", "hold a result", (status) => status.result);
    assert.equal(cursor.status.result, "Order 1042 has shipped");
    assert.match(await ns.kubectl("get", "cursors"), /^shopper .*\bdone\b/im);
  });
});

describe("a mistake in a manifest", { concurrency: true }, () => {
  let ns: Namespace;
  before(async () => void (ns = await Namespace.create("mistakes")));
  after(() => ns.delete());

  test("is refused at kubectl apply, with the field named", async () => {
    await assert.rejects(ns.workspace("demo", { width: -1 }), /spec\.width/);
    await assert.rejects(ns.workspace("demo", { replicas: 2 }), /spec\.replicas/);
    await assert.rejects(ns.workspace("demo", { idleAfter: "soon" }), /spec\.idleAfter/);
    await assert.rejects(ns.workspace("demo", { widht: 800 }), /spec\.widht/);
    await assert.rejects(
      ns.cursor("agent", { workspace: "demo", permissions: ["root"] }),
      /spec\.permissions/,
    );
    await assert.rejects(ns.cursor("agent", { goal: "Work nowhere" }), /spec\.workspace/);
  });

  test("that names a missing image shows as a condition", async () => {
    await ns.workspace("no-image", { start: true, image: "localhost/missing:1" });
    await ns.condition(
      "workspace/no-image",
      /^Ready=False .*pull.*localhost\/missing:1|^Ready=False .*localhost\/missing:1.*pull/is,
    );
  });

  test("that names a missing storage class shows as a condition", async () => {
    await ns.workspace("no-class", { start: true, storage: { className: "missing" } });
    await ns.condition("workspace/no-class", /^Ready=False .*storage ?class.*missing/is);
  });
});
