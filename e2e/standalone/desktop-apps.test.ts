import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { processTree } from "../lib/bench.ts";
import { soon } from "../lib/poll.ts";
import { type Agent, becomes, box, Desk } from "../lib/x-desktop.ts";

interface Finished {
  exit_code: number | null;
  timed_out: boolean;
  stdout: string;
  stderr: string;
}

const desk = await Desk.start();
afterEach(() => desk.clear());
after(() => desk.pod.stop());

const shell = (script: string) => ({ command: "sh", args: ["-c", script] });
const apps = async (agent: Agent) =>
  (await agent.call<{ pid: number; args: string[] }[]>("desktop_apps")).data;

/** The workspace's processes of this name, zombies too. */
async function processes(name: string): Promise<number[]> {
  const listing = await desk.x("ps", "-o", "pid=,comm=", "-p", processTree(desk.pod.pid).join());
  return [...listing.matchAll(/(\d+) (.*)/g)]
    .filter(([, , command]) => command?.startsWith(name))
    .map(([, pid]) => Number(pid));
}

test("exec gives the exit code and both streams, and passes arguments untouched", async () => {
  const agent = await desk.agent();
  const { data, text } = await agent.call("desktop_exec", {
    command: "sh",
    args: ["-c", 'cat; echo "$1" >&2; exit 3', "sh", "$HOME; é"],
    stdin: "in\n",
  });
  assert.deepEqual(data, { exit_code: 3, timed_out: false, stdout: "in\n", stderr: "$HOME; é\n" });
  assert.equal(text, "exit code 3\nstdout:\nin\nstderr:\n$HOME; é");
});

test("exec keeps only the start and end of a flood", async () => {
  const { data } = await (
    await desk.agent()
  ).call<Finished>("desktop_exec", { command: "seq", args: ["1000000"] });
  assert.match(data.stdout, /^1\n2\n.*\n\[\d+ bytes left out\]\n.*\n1000000\n$/s);
  assert.ok(data.stdout.length < 17_000);
});

test("exec ends at its time limit or its program's end, and leaves nothing behind", async () => {
  const agent = await desk.agent();
  const late = await agent.call<Finished>("desktop_exec", {
    ...shell("trap '' TERM; setsid sleep 600 & sleep 600"),
    timeout_ms: 300,
  });
  assert.deepEqual([late.data.timed_out, late.data.exit_code], [true, null]);
  assert.equal(
    (await agent.call<Finished>("desktop_exec", shell("sleep 600 &"))).data.exit_code,
    0,
  );
  assert.deepEqual(await processes("sleep"), []);
});

test("apps are listed until they end or are stopped, and leave no zombies", async () => {
  const agent = await desk.agent();
  const window = await agent.launch("sh", "-c", "setsid xterm -e sleep 600 >/dev/null 2>&1 &");
  const [script] = await apps(agent);
  assert.deepEqual(script?.args, ["-c", "setsid xterm -e sleep 600 >/dev/null 2>&1 &"]);
  await agent.call("desktop_apps", { action: "stop", pid: script.pid });
  assert.deepEqual(
    [await apps(agent), await processes("xterm"), await processes("sleep")],
    [[], [], []],
  );
  await soon("the event", async () =>
    (await desk.events("window.closed")).some((event) => event.window === window.id),
  );

  const terminal = await agent.terminal();
  await agent.call("desktop_window", { window: terminal.id, action: "close" });
  await becomes(
    "its end",
    async () => [await apps(agent), await processes("xterm"), await processes("cat")],
    [[], [], []],
  );
  await soon("the event", async () =>
    (await desk.events("app.exited")).some(({ pid }) => pid === terminal.pid),
  );
});

test("stopping an app that has just ended, or twice at once, says how it ended", async () => {
  const agent = await desk.agent();
  const stop = async (pid: number | null) =>
    (await agent.call("desktop_apps", { action: "stop", pid })).text;
  const terminal = await agent.terminal();
  await agent.call("desktop_window", { window: terminal.id, action: "kill" });
  await becomes("its end", () => apps(agent), []);
  assert.match(await stop(terminal.pid), /^\d+ had already ended \(exit code \d+\)/);

  const slow = "trap 'sleep 1; exit 7' TERM; echo >trapped; sleep 600 & wait";
  const { data } = await agent.call<{ pid: number }>("desktop_launch", {
    ...shell(slow),
    wait_ms: 0,
  });
  await soon("the trap", () => desk.file("trapped"));
  const [again, first] = (await Promise.all([stop(data.pid), stop(data.pid)])).sort();
  assert.equal(first, `Stopped ${data.pid} (exit code 7).`);
  assert.match(again!, /had already ended \(exit code 7\)/);
});

test("a program that cannot run says why, and running any needs the process permission", async () => {
  const [agent, limited] = [await desk.agent(), await desk.agent(["desktop"])];
  for (const tool of ["desktop_launch", "desktop_exec"]) {
    await assert.rejects(
      agent.call(tool, { command: "no-such-program" }),
      /not_found: there is no program "no-such-program"/,
    );
    await assert.rejects(agent.call(tool, { command: "ls -l" }), /put its arguments in args/);
    await assert.rejects(
      limited.call(tool, { command: "true" }),
      /forbidden: .*process permission/,
    );
  }
  await assert.rejects(
    agent.call("desktop_launch", {
      ...shell("sleep 600 & echo no licence >&2; exit 9"),
      wait_ms: 50_000,
    }),
    /ended at once \(exit code 9\): no licence/,
  );
  await assert.rejects(
    agent.call("desktop_apps", { action: "stop", pid: 1 }),
    /not_found: no launched app has pid 1/,
  );
});

test("another local user cannot connect to the display", async () => {
  const root = process.getuid?.() === 0 ? "env" : "sudo";
  const stranger = [
    "setpriv",
    "--reuid=54321",
    "--regid=54321",
    "--clear-groups",
    "xdpyinfo",
    "-display",
    desk.display,
  ];
  await assert.rejects(desk.x(root, ...stranger), /Authorization required/);
  assert.match(await (await desk.agent()).sh("xdpyinfo"), /dimensions/);
});

test("when Xvfb dies, the desktop comes back at its size, with the apps marked restore", async () => {
  const agent = await desk.agent();
  await desk.act("resize", { width: 900, height: 700 });
  await agent.terminal();
  await agent.call("desktop_launch", {
    command: "xterm",
    args: ["-T", "kept", "-e", "sh", "-c", "exec cat >kept"],
    restore: true,
    wait_ms: 50_000,
  });
  const [xvfb] = await processes("Xvfb");
  assert.ok(xvfb);
  process.kill(xvfb, "SIGKILL");

  const [event] = await soon("the event", async () =>
    desk.events("desktop.restarted").then((events) => events.length > 0 && events),
  );
  assert.equal(event?.reason, "Xvfb ended: killed by SIGKILL");
  const windows = async () => (await agent.windows()).map((window) => [window.title, box(window)]);
  await becomes("the restored app", windows, [["kept", { x: 0, y: 0, width: 900, height: 700 }]]);
  await agent.call("desktop_type", { text: "ещё здесь\n" });
  await becomes("the text", () => desk.file("kept"), "ещё здесь\n");
  assert.match(await desk.x("wmctrl", "-l"), /kept/);
});
