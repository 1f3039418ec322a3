// The live view beside the usual GStreamer pipeline, on the same display with the same x264 rate control.
// CPU counts the pod-agent, Xvfb and the baseline's process, but not the apps or the viewers.
// BENCH_SECONDS sets the length of each sample.
import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import type { Size } from "../../operator/dashboard/src/viewer/protocol.ts";
import { cpuPercent, median, report, type Row } from "../lib/bench.ts";
import { displayOf, type Frame, type Recording, ximagesrc } from "../lib/gstreamer.ts";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";
import type { StreamClient } from "../lib/stream-client.ts";

const SECONDS = Number(process.env.BENCH_SECONDS ?? 10);
const WARM_UP_MS = 2000;
const SIZES = [
  { width: 1280, height: 800 },
  { width: 1920, height: 1080 },
];
const [LETTER, BACKSPACE] = ["M".charCodeAt(0), 0xff08];
const AGAINST = "ximagesrc";

type Contender = () => Promise<Recording>;

const stage = await Stage.start();
const display = await displayOf(stage);

const ours =
  (viewers: number): Contender =>
  async () => {
    const clients = await Promise.all(Array.from({ length: viewers }, () => stage.client("ws")));
    const frames = clients[0]?.pictures.map((data) => ({ at: 0, data })) ?? [];
    clients[0]?.socket.addEventListener(
      "message",
      ({ data }) =>
        typeof data === "string" || frames.push({ at: performance.now(), data: Buffer.from(data) }),
    );
    return {
      frames,
      pids: [],
      [Symbol.dispose]: () => clients.forEach((client) => client.socket.close()),
    };
  };

const baseline =
  (pixels: number): Contender =>
  () =>
    ximagesrc(display, pixels);

/** Measures a contender while `act` is called ten times a second. */
async function measure(contender: Contender, act = () => {}) {
  using recording = await contender();
  const acting = setInterval(act, 100);
  await setTimeout(WARM_UP_MS);
  const before = recording.frames.length;
  const cpu = await cpuPercent(
    () => [stage.pod.pid, display.xvfb, ...recording.pids],
    () => setTimeout(SECONDS * 1000),
  );
  clearInterval(acting);
  const frames = recording.frames.slice(before);
  const kilobits = (frames.reduce((bytes, { data }) => bytes + data.length, 0) * 8) / 1000;
  return { cpu, rate: kilobits / SECONDS, fps: frames.length / SECONDS };
}

async function compare(
  name: string,
  atMost: number,
  rival: Contender,
  act?: () => void,
): Promise<Row[]> {
  const [mine, theirs] = [await measure(ours(1), act), await measure(rival, act)];
  return [
    {
      name: `CPU, ${name}`,
      unit: "%",
      ours: mine.cpu,
      baseline: theirs.cpu,
      against: AGAINST,
      atMost,
    },
    {
      name: `Bandwidth, ${name}`,
      unit: "kbit/s",
      ours: mine.rate,
      baseline: theirs.rate,
      against: AGAINST,
    },
    {
      name: `Frames, ${name}`,
      unit: "a second",
      ours: mine.fps,
      baseline: theirs.fps,
      against: AGAINST,
    },
  ];
}

/** Decodes the frames, and gives the total brightness of each one's top left corner. */
function corners(frames: Frame[], { width, height }: Size): number[] {
  const side = 64;
  const pipeline = `-q fdsrc ! h264parse ! openh264dec ! videocrop right=${width - side} bottom=${height - side} ! fdsink sync=false`;
  const input = Buffer.concat(frames.map(({ data }) => data));
  const pictures = execFileSync("gst-launch-1.0", pipeline.split(" "), {
    input,
    maxBuffer: Infinity,
  });
  const bytes = side * side * 1.5;
  if (pictures.length !== frames.length * bytes)
    throw new Error(`${pictures.length / bytes} of ${frames.length} frames decoded`);
  return frames.map((_, index) =>
    pictures
      .subarray(index * bytes, index * bytes + side * side)
      .reduce((sum, value) => sum + value, 0),
  );
}

/** The median time from sending a key to receiving the first frame whose pixels show it. */
async function keyLatency(contender: Contender, person: StreamClient, size: Size): Promise<number> {
  using recording = await contender();
  await setTimeout(WARM_UP_MS);
  const presses: number[] = [];
  for (let count = 0; count < SECONDS * 4; count++) {
    presses.push(performance.now());
    person.tap(count % 2 ? BACKSPACE : LETTER);
    // Steps of 7 ms spread the presses evenly over the baseline's frame time.
    await setTimeout(200 + ((count * 7) % 33));
  }
  const frames = [...recording.frames];
  const brightness = corners(frames, size);
  return median(
    presses.map((pressed) => {
      const before = brightness[frames.findLastIndex(({ at }) => at < pressed)] ?? NaN;
      const shown = frames.find(
        ({ at }, index) => at >= pressed && Math.abs((brightness[index] ?? NaN) - before) > 2000,
      );
      return (shown?.at ?? Infinity) - pressed;
    }),
  );
}

async function inTerminal(person: StreamClient, size: Size, rival: Contender): Promise<Row[]> {
  await stage.agent.tool("desktop_launch", { command: "xterm", args: ["-e", "cat"] });
  person.click(400, 400);
  const latency = {
    ours: await keyLatency(ours(1), person, size),
    baseline: await keyLatency(rival, person, size),
  };
  const rows = [
    ...(await compare("still screen", 0.02, rival)),
    ...(await compare("typing", 0.25, rival, () =>
      person.tap(97 + Math.floor(Math.random() * 26)),
    )),
    { name: "Key press to its frame", unit: "ms", ...latency, against: AGAINST, atMost: 0.6 },
  ];
  person.input({ action: "text", text: "\n" }, { action: "key", keysym: 0xffe3, down: true });
  person.tap("d".charCodeAt(0));
  person.send({ type: "return_control" });
  await soon("control to be returned", async () => {
    return (await stage.pod.admin.must("GET", "W")).controlled_by === null;
  });
  return rows;
}

async function inBrowser(person: StreamClient, rival: Contender): Promise<Row[]> {
  await stage.run("prose(), roll(12)");
  // Input holds the stream at 30 frames a second.
  const interact = () => person.input({ action: "release" });
  const rows = await compare("scrolling", 0.7, rival, interact);
  const [one, ten] = [await measure(ours(1), interact), await measure(ours(10), interact)];
  return [
    ...rows,
    {
      name: "CPU, scrolling, ten viewers",
      unit: "%",
      ours: ten.cpu,
      baseline: one.cpu,
      against: "one viewer",
      atMost: 1.2,
    },
    {
      name: "Bandwidth each, ten viewers",
      unit: "kbit/s",
      ours: ten.rate,
      baseline: one.rate,
      against: "one viewer",
    },
  ];
}

async function atEachSize(
  scene: string,
  run: (size: Size, rival: Contender) => Promise<Row[]>,
): Promise<void> {
  for (const size of SIZES) {
    await stage.resize(size);
    report(
      `Live view of ${scene}, ${size.width}×${size.height}`,
      await run(size, baseline(size.width * size.height)),
    );
  }
}

try {
  using person = await stage.client("jpeg", { control: true });
  person.send({ type: "pictures", enabled: false });
  await atEachSize("a terminal", (size, rival) => inTerminal(person, size, rival));
  await stage.openPage();
  await atEachSize("a page of small text", (_, rival) => inBrowser(person, rival));
} finally {
  await stage.stop();
}
