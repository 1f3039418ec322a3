// Clicks, typing and screenshots through the HTTP API, beside xdotool and ImageMagick on the same display.
import { interleave, report, timed } from "../lib/bench.ts";
import { Desk } from "../lib/x-desktop.ts";
import { eventually } from "../lib/poll.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 21);
const TEXT = "The Quick Brown Fox (42) jumps over a lazy dog; #~! ".repeat(20).slice(0, 1000);
const CLICK_REPORT_LENGTH = 6;

const desk = await Desk.start();
try {
  const agent = await desk.agent();
  await agent.launch("xterm", "-e", "sh", "-c", "ls -lR /usr/lib | head -n 500; sleep 3600");
  const terminal = await agent.terminal();
  // From here on the terminal reports each press of a button as typed text.
  await agent.sh(`printf '\\033[?9h' >/dev/$(ps -o tty= --ppid ${terminal.pid} | tr -d " ")`);

  // Agora replies only once the app is at rest, and xdotool at once. So both are timed until the app has the input.
  const timeUntil = async (hasArrived: () => Promise<boolean>, send: () => Promise<unknown>) => {
    let sending: Promise<unknown> | undefined;
    const elapsed = await timed(() => {
      sending = send();
      return eventually("the input to arrive", hasArrived, { timeoutMs: 30_000, intervalMs: 1 });
    });
    await sending;
    return elapsed;
  };
  const timeGrowth = async (length: number, send: () => Promise<unknown>) => {
    const wanted = (await terminal.typed()).length + length;
    return timeUntil(async () => (await terminal.typed()).length === wanted, send);
  };
  const ourClick = () => agent.call("desktop_click", { x: 900, y: 400 });
  await desk.x("xdotool", "mousemove", "900", "400");
  const peersClick = () => desk.x("xdotool", "click", "--delay", "0", "1");
  const click = await interleave(ROUNDS, {
    ours: () => timeGrowth(CLICK_REPORT_LENGTH, ourClick),
    peer: () => timeGrowth(CLICK_REPORT_LENGTH, peersClick),
    reply: () => timed(ourClick),
  });

  /** Times `type`, and fails unless every character arrived. */
  const lossless = async (type: () => Promise<unknown>) => {
    const expected = (await terminal.typed()) + TEXT;
    return timeUntil(async () => (await terminal.typed()) === expected, type);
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
      name: "… until its reply, with the app at rest",
      unit: "ms",
      ours: click.reply,
      baseline: click.peer,
      against: "the same",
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
