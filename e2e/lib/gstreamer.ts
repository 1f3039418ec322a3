// The usual GStreamer pipeline for a screen, with the same x264 rate control as Agora's. Benchmarks take it as a baseline.
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { procFile, processTree } from "./bench.ts";
import { soon } from "./poll.ts";
import type { Stage } from "./stage.ts";

export interface Frame {
  at: number;
  data: Buffer;
}

/** Something that is encoding the screen, and its frames so far. */
export interface Recording extends Disposable {
  frames: Frame[];
  pids: number[];
}

export interface Display {
  display: string | undefined;
  /** The id of its server's process. */
  xvfb: number;
}

export async function displayOf({ agent, pod }: Stage): Promise<Display> {
  const printed = await agent.tool("desktop_exec", { command: "printenv", args: ["DISPLAY"] });
  const xvfb = processTree(pod.pid).find((pid) => procFile(pid, "comm") === "Xvfb\n") ?? 0;
  return { display: /:\d+/.exec(printed)?.[0], xvfb };
}

export async function ximagesrc({ display, xvfb }: Display, pixels: number): Promise<Recording> {
  const pipeline = `-q ximagesrc display-name=${display} use-damage=false show-pointer=false ! video/x-raw,framerate=30/1
    ! videoconvert ! video/x-raw,format=I420
    ! x264enc speed-preset=ultrafast tune=zerolatency pass=qual quantizer=20 bitrate=${Math.floor((pixels * 8) / 1000)}
      vbv-buf-capacity=300 option-string=keyint=infinite:qcomp=1
    ! video/x-h264,stream-format=byte-stream,profile=constrained-baseline ! gdppay ! fdsink sync=false`;
  // The display admits only its own user.
  const { uid, gid } = statSync(`/proc/${xvfb}`);
  const env = { ...process.env, GST_REGISTRY: `/tmp/agora-bench-gstreamer-${uid}.bin` };
  const child = spawn("gst-launch-1.0", pipeline.split(/\s+/), {
    uid,
    gid,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const frames: Frame[] = [];
  let unread = Buffer.alloc(0);
  // Each GDP packet has a 62-byte header that gives its type, 1 for a frame, and its length.
  child.stdout.on("data", (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (
      let end;
      unread.length >= 62 && unread.length >= (end = 62 + unread.readUInt32BE(6));
      unread = unread.subarray(end)
    ) {
      if (unread.readUInt16BE(4) === 1)
        frames.push({ at: performance.now(), data: unread.subarray(62, end) });
    }
  });
  await soon("the baseline's first frame", () => frames.length > 0);
  return { frames, pids: [child.pid ?? 0], [Symbol.dispose]: () => child.kill() };
}
