// The stream routes, as a client that is not our viewer sees them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";
import { isKeyframe, StreamClient } from "../lib/stream-client.ts";
import { ViewerSite } from "../lib/viewer-site.ts";

const JPEG_START = Buffer.from([0xff, 0xd8, 0xff]);
const LEFT_ARROW = 0xff51;

let stage: Stage;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
});
afterEach(() => stage.pod.admin.must("POST", "W/control-return"));
after(() => stage.stop());

/** Evaluates an expression in the agent's tab as the admin, whom a guest's takeover does not stop. */
const peek = async (expression: string) =>
  JSON.parse(await stage.pod.admin.tool("browser_eval", { tab: 1, expression }));

const mapped = (name: string) => readFileSync(`/proc/${stage.pod.pid}/maps`, "utf8").includes(name);
const capturing = () => mapped("agora-capture");

test("nothing is captured until someone watches, nor after the last one leaves", async () => {
  assert.ok(!capturing());
  {
    using client = await stage.client("jpeg");
    assert.deepEqual(client.pictures[0]?.subarray(0, 3), JPEG_START);
    assert.ok(capturing());
    assert.ok(!mapped("libx264"), "a JPEG viewer loads no video encoder");
  }
  await soon("capture to stop", () => !capturing());
});

test("a still screen sends no pictures, yet a late viewer gets a keyframe of it", async () => {
  using first = await stage.client("ws");
  await soon("a whole heartbeat without a picture", async () => {
    const [pictures, beats] = [first.pictures.length, first.count("heartbeat")];
    await soon("two heartbeats", () => first.count("heartbeat") >= beats + 2);
    return first.pictures.length === pictures;
  });
  using late = await stage.client("ws");
  assert.ok(late.pictures[0] && isKeyframe(late.pictures[0]));
});

test("all viewers get the same bytes, from one encode", async () => {
  using one = await stage.client("ws");
  using other = await stage.client("ws");
  await stage.paint([10, 200, 90]);
  await soon(
    "both to get the change",
    () =>
      other.pictures.length > 1 &&
      other.pictures.every((picture) => one.pictures.some((same) => same.equals(picture))),
  );
});

test("a stalled viewer delays nobody, and then skips to a keyframe", async (t) => {
  using proxy = await new ViewerSite(stage.pod.url).start();
  using slow = await StreamClient.open(stage.streamUrl("ws", await stage.viewerToken(), proxy.url));
  using quick = await stage.client("ws");
  const release = proxy.stall();
  t.after(() => stage.run("reset()"));
  await stage.run("noise()");
  await soon(
    "the quick viewer to get 2 MB",
    () => Buffer.concat(quick.pictures).length > 2_000_000,
  );
  await stage.run("rest()");
  release();

  const place = (picture: Buffer) => quick.pictures.findIndex((same) => same.equals(picture));
  await soon(
    "the slow viewer to catch up",
    () => place(slow.pictures.at(-1) ?? JPEG_START) === quick.pictures.length - 1,
  );
  const shared = slow.pictures.filter((picture) => picture.length > 1000 && place(picture) >= 0);
  const skipped = quick.pictures.filter(
    (picture) => !slow.pictures.some((same) => same.equals(picture)),
  );
  assert.ok(Buffer.concat(skipped).length > 1_000_000, "most of the stall was skipped, not queued");
  const afterGap = shared.find((picture) => place(picture) > place(skipped[0] ?? JPEG_START));
  assert.ok(afterGap && isKeyframe(afterGap));
});

test("input from a watch-only token is dropped", async () => {
  await stage.run("reset()");
  using watcher = await stage.client("jpeg");
  using controller = await stage.client("jpeg", { control: true });
  watcher.click(300, 300);
  watcher.input({ action: "text", text: "watcher" }, { action: "copy" });
  // The reply to a bad offer shows that the server has read all of the above.
  watcher.send({ type: "offer", sdp: "" });
  await soon("the offer's refusal", () => watcher.count("problem") === 1);
  controller.click(500, 400);
  controller.input({ action: "text", text: "controller" });
  await soon("the controller's text", async () => (await peek("field.value")) === "controller");
  assert.deepEqual(await peek("seen.map(({ x }) => x)"), [500, 500]);
  assert.equal(watcher.count("clipboard"), 0);
});

test("a disconnect releases the keys that the viewer held", async () => {
  {
    using client = await stage.client("jpeg", { control: true });
    client.click(500, 400);
    client.input({ action: "key", keysym: LEFT_ARROW, down: true });
    await soon("the key to be down", () => peek("held.has('ArrowLeft')"));
  }
  await soon("the key to be up", () => peek("held.size === 0"));
});

test("every kind of stream closes when its token expires", async () => {
  const token = await stage.viewerToken({ ttl_seconds: 6 });
  const [client, multipart] = await Promise.all([
    StreamClient.open(stage.streamUrl("jpeg", token)),
    fetch(stage.streamUrl("jpeg", token)),
  ]);
  assert.ok(Buffer.from(await multipart.arrayBuffer()).includes(JPEG_START));
  assert.deepEqual(await soon("the socket to close", () => client.closed), {
    code: 4401,
    reason: "the token has expired",
  });
  assert.equal((await fetch(stage.streamUrl("jpeg", token))).status, 401);
});

test("a malformed or flooding viewer is closed alone, and told why", async () => {
  using bystander = await stage.client("jpeg");
  const offences: [messages: (string | Uint8Array<ArrayBuffer>)[], reason: RegExp][] = [
    [["not JSON"], /malformed/],
    [['{"type":"dance"}'], /unknown variant `dance`/],
    [['{"type":"input","action":"move","x":-1,"y":0}'], /-1/],
    [[new Uint8Array(4)], /JSON text/],
    [Array(300).fill('{"type":"keyframe"}'), /too many/],
  ];
  for (const [messages, reason] of offences) {
    using offender = await stage.client("jpeg", { control: true });
    for (const message of messages) offender.socket.send(message);
    const closed = await soon("the offender to be closed", () => offender.closed);
    assert.equal(closed.code, 1008);
    assert.match(closed.reason, reason);
  }
  using oversized = await stage.client("jpeg", { control: true });
  oversized.input({ action: "text", text: "x".repeat(2_000_000) });
  await soon("the oversized message to close its socket", () => oversized.closed);

  const pictures = bystander.pictures.length;
  await stage.paint([200, 30, 30]);
  await soon("the bystander's next picture", () => bystander.pictures.length > pictures);
});

test("a bad stream request is refused with its cause", async () => {
  const token = await stage.viewerToken();
  const offer = (sdp: unknown) =>
    fetch(stage.streamUrl("webrtc", token), { method: "POST", body: JSON.stringify({ sdp }) });
  const refusals: [Promise<Response>, RegExp][] = [
    [fetch(`${stage.streamUrl("jpeg", token)}&mode=fast`), /mode.*observation/],
    [fetch(stage.streamUrl("ws", token)), /WebSocket/],
    [offer(7), /sdp/],
    [offer("v=0\r\n"), /one media section/],
    [offer("m=video 9\r\n"), /H\.264/],
    [
      offer("m=video 9\r\na=fmtp:96 packetization-mode=1;profile-level-id=42e01f\r\n"),
      /mid is missing/,
    ],
    [offer("x".repeat(100_000)), /longer than/],
  ];
  for (const [request, cause] of refusals) {
    const reply = await request;
    assert.match((await reply.json()).error, cause);
    assert.equal(reply.status, 400);
  }
});
