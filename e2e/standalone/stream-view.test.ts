// What a person sees in the viewer, decoded by a real browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { soon } from "../lib/poll.ts";
import { INSECURE_HOST, shows, Stage, uses } from "../lib/stage.ts";

let stage: Stage;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
});
after(() => stage.stop());

const canvasSize = (page: Page) =>
  page.$eval("canvas", ({ width, height }) => `${width}x${height}`);

/** The canvas's peak signal-to-noise ratio, in decibels of brightness, against a lossless screenshot. */
async function sharpness(page: Page): Promise<number> {
  const { image } = await stage.agent.must("POST", "W/tools/desktop_screenshot");
  return page.$eval(
    "canvas",
    async (canvas, png) => {
      const pixels = (picture: CanvasImageSource) => {
        const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        context?.drawImage(picture, 0, 0);
        return context?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      };
      const truth = pixels(
        await createImageBitmap(
          new Blob([Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))]),
        ),
      );
      const seen = pixels(canvas);
      const difference = (index: number) => (truth[index] ?? 0) - (seen[index] ?? 0);
      let error = 0;
      for (let red = 0; red < truth.length; red += 4)
        error +=
          (0.21 * difference(red) + 0.72 * difference(red + 1) + 0.07 * difference(red + 2)) ** 2;
      return 10 * Math.log10(255 ** 2 / (error / (truth.length / 4)));
    },
    image.data as string,
  );
}

for (const transport of ["webrtc", "websocket", "jpeg"]) {
  test(`${transport} shows the last change in true colours, through resizes to an odd size and back`, async () => {
    await using page = await stage.newPage();
    await stage.watch(page, { transport });
    await uses(page, transport);
    await stage.showsChanges(page);
    for (const [width, height] of [
      [1001, 703],
      [1280, 800],
    ] as const) {
      await stage.resize({ width, height });
      await soon("the new size", async () => (await canvasSize(page)) === `${width}x${height}`);
      await stage.showsChanges(page);
    }
    await uses(page, transport);
  });
}

test("small text is sharp once the screen is still", async (t) => {
  await using page = await stage.newPage();
  await stage.watch(page, { transport: "websocket" });
  using witness = await stage.client("ws");
  await stage.run("prose(), roll(61)");
  await soon(
    "scrolling to use up the bit rate",
    () => Buffer.concat(witness.pictures).length > 1_500_000,
  );
  await stage.run("rest()");
  await soon("sharp text", async () => {
    const decibels = await sharpness(page);
    assert.ok(decibels > 40, `${decibels} dB`);
    t.diagnostic(`${decibels.toFixed(1)} dB`);
    return true;
  });
});

test("a page that is not a secure context falls back to JPEG", async () => {
  await using page = await stage.newPage();
  await stage.watch(page, { transport: "websocket" }, `http://${INSECURE_HOST}:${stage.site.port}`);
  await uses(page, "jpeg");
  await stage.showsChanges(page);
});

test("the viewer comes back after a gateway restart, without waking anything", async () => {
  await using page = await stage.newPage();
  await stage.watch(page, { transport: "websocket" }, stage.site.url);
  assert.doesNotMatch(stage.site.handshakes.at(-1) ?? "", /wake=0/);
  stage.site.stop();
  await page.getByText("The server cannot be reached.").waitFor();
  await stage.paint([250, 200, 20]);
  await stage.site.start();
  await shows(page, [250, 200, 20]);
  assert.match(stage.site.handshakes.at(-1) ?? "", /wake=0/);
});

test("a link with a wrong token, a damaged one or none says so in a person's words", async () => {
  await using page = await stage.newPage();
  const notices = {
    "&token=agv_wrong": "This link does not work",
    "&token=agv_cut%20short)": "incomplete or damaged",
    "": "You may not see this screen",
  };
  for (const [token, notice] of Object.entries(notices)) {
    await page.goto(`${stage.pod.url}/view#workspace=default${token}`);
    await page.getByRole("alert").getByText(notice).waitFor();
    assert.doesNotMatch(await page.getByRole("alert").innerText(), /token|Bearer/);
  }
});

test("a link that is revoked while open loses its picture, says so and stops trying", async () => {
  await using page = await stage.newPage();
  await page.clock.install();
  const { id, token } = await stage.pod.admin.must("POST", "/v1/viewer-tokens", {
    workspace: "default",
  });
  await stage.paint([220, 40, 60]);
  await stage.watch(page, { token, transport: "jpeg" });
  await shows(page, [220, 40, 60]);
  await stage.pod.admin.must("DELETE", `/v1/viewer-tokens/${id}`);
  await page.getByRole("alert").getByText("It has expired or been revoked.").waitFor();
  await shows(page, [0, 0, 0]);
  assert.equal(await page.getByRole("button").count(), 0);

  await page.evaluate(
    () =>
      void Object.assign(window, {
        attempts: 0,
        WebSocket: function () {
          (window as any).attempts++;
        },
      }),
  );
  await page.clock.runFor(60_000);
  assert.equal(await page.evaluate("attempts"), 0);
});

test("a link that is revoked while the gateway is away ends when that is back, and its token is in no address", async () => {
  await using page = await stage.newPage();
  const { id, token } = await stage.pod.admin.must("POST", "/v1/viewer-tokens", {
    workspace: "default",
  });
  const [handshakes, requests] = [stage.site.handshakes.length, stage.site.requests.length];
  await stage.watch(page, { token, transport: "jpeg" }, stage.site.url);
  stage.site.stop();
  await stage.pod.admin.must("DELETE", `/v1/viewer-tokens/${id}`);
  await stage.site.start();
  await page.getByRole("alert").getByText("It has expired or been revoked.").waitFor();
  await shows(page, [0, 0, 0]);
  for (const addresses of [
    stage.site.handshakes.slice(handshakes),
    stage.site.requests.slice(requests),
  ]) {
    assert.notEqual(addresses.length, 0);
    assert.doesNotMatch(addresses.join(), /token|agv_/);
  }
});

test("a plain img plays the multipart stream", async () => {
  await using page = await stage.newPage();
  await page.goto(`${stage.site.url}/stage`);
  const src = stage.streamUrl("jpeg", await stage.viewerToken(), stage.site.url);
  await page.evaluate((src) => void document.body.append(Object.assign(new Image(), { src })), src);
  await stage.showsChanges(page, "img");
});

test("a posted WebRTC offer gets video, which stops when the peer goes", async () => {
  await using page = await stage.newPage();
  await page.goto(`${stage.site.url}/stage`);
  await page.evaluate(
    async (url) => {
      const peer = new RTCPeerConnection();
      const srcObject = new MediaStream([
        peer.addTransceiver("video", { direction: "recvonly" }).receiver.track,
      ]);
      document.body.append(
        Object.assign(document.createElement("video"), { srcObject, muted: true, autoplay: true }),
      );
      await peer.setLocalDescription();
      await new Promise(
        (resolve) => (peer.onicecandidate = ({ candidate }) => candidate ?? resolve(null)),
      );
      const reply = await fetch(url, {
        method: "POST",
        body: JSON.stringify({ sdp: peer.localDescription?.sdp }),
      });
      await peer.setRemoteDescription({ type: "answer", sdp: (await reply.json()).sdp });
    },
    stage.streamUrl("webrtc", await stage.viewerToken(), stage.site.url),
  );
  await stage.showsChanges(page, "video");
  await page.close();
  await soon(
    "capture to stop",
    () => !readFileSync(`/proc/${stage.pod.pid}/maps`, "utf8").includes("agora-capture"),
  );
});

test("pointers show each cursor's name and colour where it acted, on the desktop or in a tab", async () => {
  await using page = await stage.newPage();
  await stage.watch(page, { transport: "jpeg" });
  const pointsAt = (name: string, { x, y }: { x: number; y: number }) =>
    soon(`the pointer of ${name}`, async () => {
      const [screen, tip] = await Promise.all([
        page.locator("canvas").boundingBox(),
        page.locator(".viewer-pointer", { hasText: name }).boundingBox(),
      ]);
      assert.ok(
        screen && tip && Math.hypot(tip.x - screen.x - x, tip.y - screen.y - y) < 3,
        JSON.stringify({ screen, tip, x, y }),
      );
      return true;
    });

  const mover = await stage.cursor("mover");
  await mover.tool("desktop_move", { x: 900, y: 600 });
  await pointsAt("mover", { x: 900, y: 600 });
  const colour = await page
    .locator(".viewer-pointer", { hasText: "mover" })
    .evaluate(({ style }) => style.color);
  const { color } = await stage.pod.admin.must("GET", `/v1/cursors/${mover.id}`);
  assert.equal(colour, `rgb(${[...Buffer.from(color.slice(1), "hex")].join(", ")})`);

  await stage.run("reset()");
  await stage.agent.tool("browser_click", { x: 200, y: 150 });
  await pointsAt(
    "performer",
    await stage.run("{ x: 200 + screenX, y: 150 + screenY + outerHeight - innerHeight }"),
  );
});

test("following a cursor shows its background tab, and leaves the screen alone", async () => {
  const [hidden, front] = [await stage.cursor("hidden"), await stage.cursor("front")];
  await stage.openPage(hidden);
  await stage.paint([150, 30, 200], hidden);
  await hidden.tool("browser_click", { x: 100, y: 100 });
  await stage.openPage(front);
  await front.tool("browser_action", { action: "focus" });
  await stage.paint([20, 160, 160], front);

  await using follower = await stage.newPage();
  await using bystander = await stage.newPage();
  await stage.watch(follower, { transport: "websocket" });
  await stage.watch(bystander, { transport: "jpeg" });
  await follower.getByLabel("Follow a cursor").selectOption({ label: "Follow hidden" });
  await shows(follower, [150, 30, 200]);
  await stage.paint([240, 130, 10], hidden);
  await shows(follower, [240, 130, 10]);
  await shows(bystander, [20, 160, 160]);
  await soon(
    "its pointer alone",
    async () => String(await follower.locator(".viewer-pointer").allInnerTexts()) === "hidden",
  );

  await follower.getByLabel("Follow a cursor").selectOption({ label: "Whole screen" });
  await shows(follower, [20, 160, 160]);
});

test("a followed tab stays in view when it is switched away from on the screen", async () => {
  const [other, followed] = [await stage.cursor("other"), await stage.cursor("followed")];
  await other.tool("browser_open", { url: `${stage.site.url}/stage#other` });
  await stage.paint([200, 40, 40], other);
  await followed.tool("browser_open", { url: `${stage.site.url}/stage#followed` });
  await stage.paint([40, 40, 200], followed);

  await using page = await stage.newPage();
  await stage.watch(page, { transport: "websocket" });
  await shows(page, [40, 40, 200]);
  await other.tool("desktop_click", { x: 300, y: 300 });
  await other.tool("desktop_key", { keys: "ctrl+shift+Tab" });
  await shows(page, [200, 40, 40]);
  await page.getByLabel("Follow a cursor").selectOption({ label: "Follow followed" });
  await shows(page, [40, 40, 200]);
});

test("a followed tab that cannot be pictured gets a notice, and no other picture", async () => {
  const [asking, front] = [await stage.cursor("asking"), await stage.cursor("in-front")];
  await stage.openPage(asking);
  await stage.paint([150, 30, 200], asking);
  await asking.tool("browser_click", { x: 100, y: 100 });
  await stage.openPage(front);
  await front.tool("browser_action", { action: "focus" });
  await stage.paint([20, 160, 160], front);
  await asking.tool("browser_eval", { expression: "void setTimeout(() => confirm('Pay?'))" });

  await using page = await stage.newPage();
  await stage.watch(page, { transport: "jpeg" });
  await shows(page, [20, 160, 160]);
  await page.getByLabel("Follow a cursor").selectOption({ label: "Follow asking" });
  await page.getByText("Its tab is waiting for the answer to a dialog.").waitFor();
  await shows(page, [0, 0, 0]);
  await page.getByLabel("Follow a cursor").selectOption({ label: "Whole screen" });
  await shows(page, [20, 160, 160]);
});

test("a watch-only link waits while the workspace is asleep, and shows it once a link with control wakes it", async () => {
  await using driver = await stage.newPage();
  await using watcher = await stage.newPage();
  await stage.watch(driver, {
    token: await stage.viewerToken({ control: true }),
    transport: "jpeg",
  });
  await stage.pod.admin.must("POST", "W/suspend");
  await watcher.goto(
    `${stage.pod.url}/view#workspace=default&transport=jpeg&token=${await stage.viewerToken()}`,
  );
  await watcher.getByText("This workspace is asleep").waitFor();
  assert.equal(await watcher.getByRole("button").count(), 0);
  assert.equal((await stage.pod.admin.must("GET", "/v1/workspaces/default")).status, "suspended");

  await driver.getByRole("button", { name: "Wake it" }).click();
  await uses(driver, "jpeg");
  await uses(watcher, "jpeg");
});
