// What the action log and the recorder cost.
import { setTimeout } from "node:timers/promises";
import { cpuPercent, interleave, median, pssMib, report, timed } from "../lib/bench.ts";
import { refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { displayOf, ximagesrc } from "../lib/gstreamer.ts";
import { Stage } from "../lib/stage.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";

const SECONDS = Number(process.env.BENCH_SECONDS ?? 10);
const PARALLEL_CALLS = 8;

/**
 * The log cannot be turned off. So its cost is taken to be all that a logged call costs beyond a request that is not
 * logged. The call is a paused cursor's click, which is logged with its page and target as any other is.
 */
async function click(): Promise<void> {
  await using browsing = await Browsing.start();
  const cursor = await browsing.pod.cursor();
  const url = browsing.site.page("<button onclick='this.textContent++'>0</button>");
  const ref = refOf(await cursor.tool("browser_open", { url }), "0");
  const idle = await browsing.pod.cursor();
  await browsing.pod.admin.must("POST", `/v1/cursors/${idle.id}/pause`);
  const afterPause = (request: () => Promise<unknown>) => async () => {
    await setTimeout(10);
    return timed(request);
  };
  const times = await interleave(400, {
    click: afterPause(() => cursor.tool("browser_click", { ref })),
    logged: afterPause(() => idle.attempt("browser_click", { ref, tab: 1 })),
    unlogged: afterPause(() => idle.api("POST", "/v1/cursors/nobody/wait", {})),
  });
  report("The action log and a small click", [
    {
      name: "What the log adds, at most",
      unit: "ms",
      ours: times.logged - times.unlogged,
      baseline: times.click - (times.logged - times.unlogged),
      against: "the rest of the click",
      atMost: 0.03,
    },
  ]);
}

async function fill(cursors: Caller[], count: number): Promise<void> {
  const share = async (cursor: Caller) => {
    for (let done = 0; done < count / cursors.length; done++)
      await cursor.tool("board_read", { topic: `order-${done}` });
  };
  await Promise.all(cursors.map(share));
}

async function longLog(): Promise<void> {
  await using short = await Standalone.start();
  await using long = await Standalone.start();
  const team = (pod: Standalone) =>
    Promise.all(Array.from({ length: PARALLEL_CALLS }, () => pod.cursor()));
  const [few, many] = [await team(short), await team(long)];
  await fill(few, 1000);
  await fill(many, 10_000);
  const early = pssMib([long.pid]);
  await fill(many, 90_000);
  const late = pssMib([long.pid]);
  const { next, gaps } = await long.admin.must("GET", "W/actions?last=1");
  if (next < 100_000 || gaps.length > 0) throw new Error(`the log ends at ${next}`);

  const read = (reader: Caller, since: number) => () =>
    timed(() => reader.must("GET", `W/actions?since=${since}&limit=100`));
  const times = await interleave(300, {
    short: read(short.admin, 100),
    long: read(long.admin, 50_000),
    ownShort: read(few[0]!, 0),
    ownLong: read(many[0]!, 50_000),
  });
  const page = { unit: "ms", against: "with 1,000", atMost: 1.1 };
  report("A log of 100,000 actions", [
    {
      name: "Memory",
      unit: "MiB",
      ours: late,
      baseline: early,
      against: "with 10,000",
      atMost: 1.1,
    },
    { name: "A page of 100", ours: times.long, baseline: times.short, ...page },
    { name: "A page of one cursor's", ours: times.ownLong, baseline: times.ownShort, ...page },
  ]);
}

/** CPU counts the pod-agent, Xvfb and the baseline's process. An agent types, since a person's typing is not recorded. */
async function video(): Promise<void> {
  await using recorded = await Stage.start({ args: ["--record-video"] });
  await using watched = await Stage.start();
  for (const { agent } of [recorded, watched])
    await agent.tool("desktop_launch", { command: "xterm", args: ["-e", "cat"] });
  const measure = async (stage: Stage, isTyping: boolean, others: number[] = []) => {
    const { xvfb } = await displayOf(stage);
    const work = async (seconds: number) => {
      // Both type the same number of keys, one for each call, however long a call takes.
      for (let key = 0; key < seconds * 4; key++) {
        const typed = isTyping && stage.agent.tool("desktop_type", { text: "abcd"[key % 4] });
        await Promise.all([typed, setTimeout(250)]);
      }
    };
    await work(2);
    return cpuPercent(
      () => [stage.pod.pid, xvfb, ...others],
      () => work(SECONDS),
    );
  };
  const viewer = await watched.client("ws");
  const typing = await interleave(3, {
    recorder: () => measure(recorded, true),
    viewer: () => measure(watched, true),
  });
  viewer.socket.close();
  const still = [];
  for (let round = 0; round < 3; round++) still.push(await measure(recorded, false));
  using baseline = await ximagesrc(await displayOf(watched), 1280 * 800);
  report("Recording, 1280×800", [
    {
      name: "CPU, typing",
      unit: "%",
      ours: typing.recorder,
      baseline: typing.viewer,
      against: "one viewer",
      atMost: 1.15,
    },
    {
      name: "CPU, still screen",
      unit: "%",
      ours: median(still),
      baseline: await measure(watched, false, baseline.pids),
      against: "ximagesrc",
      atMost: 0.02,
    },
  ]);
}

await click();
await longLog();
await video();
