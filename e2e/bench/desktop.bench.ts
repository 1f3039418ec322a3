// Clicks, typing and screenshots through the HTTP API, beside xdotool and ImageMagick on the same display.
import { interleave, report, timed } from "../lib/bench.ts";
import { Desk } from "../lib/x-desktop.ts";
import { eventually } from "../lib/poll.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 21);
const TEXT = "The Quick Brown Fox (42) jumps over a lazy dog; #~! ".repeat(20).slice(0, 1000);

const desk = await Desk.start();
try {
  const agent = await desk.agent();
  await agent.launch("xterm", "-e", "sh", "-c", "ls -lR /usr/lib | head -n 500; sleep 3600");
  const terminal = await agent.terminal();

  const click = await interleave(ROUNDS, {
    ours: () => timed(() => agent.call("desktop_click", { x: 900, y: 400 })),
    peer: () => timed(() => desk.x("xdotool", "click", "--delay", "0", "1")),
  });

  /** Times `type`, and fails unless every character arrived. */
  const lossless = async (type: () => unknown) => {
    const expected = (await terminal.typed()) + TEXT;
    const elapsed = await timed(type);
    await eventually("the typed text", async () => (await terminal.typed()) === expected, {
      timeoutMs: 30_000,
      intervalMs: 20,
    });
    return elapsed;
  };
  const typing = await interleave(ROUNDS, {
    ours: () => lossless(() => agent.call("desktop_type", { text: TEXT })),
    peer: () => lossless(() => desk.x("xdotool", "type", "--delay", "0", TEXT)),
  });

  const screenshot = await interleave(ROUNDS, {
    ours: () =>
      timed(async () =>
        Buffer.from((await agent.call("desktop_screenshot")).image?.data ?? "", "base64"),
      ),
    peer: () => timed(() => desk.x("import", "-silent", "-window", "root", "png:-")),
  });

  report("Desktop", [
    {
      name: "Click",
      unit: "ms",
      ours: click.ours,
      baseline: click.peer,
      against: "xdotool click --delay 0",
      atMost: 1,
    },
    {
      name: "Type 1,000 ASCII characters",
      unit: "ms",
      ours: typing.ours,
      baseline: typing.peer,
      against: "xdotool type --delay 0",
      atMost: 1,
    },
    {
      name: "PNG screenshot, 1280×800",
      unit: "ms",
      ours: screenshot.ours,
      baseline: screenshot.peer,
      against: "import",
      atMost: 0.25,
    },
  ]);
} finally {
  await desk.pod.stop();
}
