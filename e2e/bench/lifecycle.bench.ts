// Wake, thaw and fork on the cluster, each beside the least that the same work could take.
// ROUNDS=1 HOME_MB=20 make a quick run.
import assert from "node:assert/strict";
import { interleave, median, pssMib, report, timed } from "../lib/bench.ts";
import { eventually } from "../lib/cluster.ts";
import { Desk, namespaceWithShop, SHOP } from "../lib/desk.ts";
import { controllerPeakMb, processesIn } from "../lib/servers.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 7);
const HOME_MB = Number(process.env.HOME_MB ?? 500);
const NOW = "date +%s%3N";
/** Writes the time in microseconds every 10 ms. A freeze is the longest gap, with any wait for a processor. */
const TICKER = `exec 3<> <(:); until [ -e /tmp/stop ]; do echo \${EPOCHREALTIME/./}; read -t 0.01 -u 3; done > /tmp/ticks; rm /tmp/stop`;
const LONGEST_GAP = `touch /tmp/stop; awk 'NR > 1 && $1 - last > gap { gap = $1 - last } { last = $1 } END { print "gap", int(gap / 1000) }' /tmp/ticks`;
/** Headless, which spares the floor an X server. The time is taken at the page's first line. */
const LOAD_PAGE = `chromium --headless --no-first-run --disable-background-networking --disable-component-update --disable-gpu \
  --password-store=basic --user-data-dir=/home/agora/floor --dump-dom ${SHOP} 2>/dev/null | { grep -q -m 1 Sign && ${NOW}; cat >/dev/null; }`;

await using ns = await namespaceWithShop("bench");
const storage = { onDelete: "Delete" };
const desk = await Desk.signedIn(ns, "measured", { storage });
const { spec } = await desk.pod();
const runners = processesIn(await desk.pod(), "agora-runner");
assert.ok(runners.length > 0, "the pod has no runner");
const runnerMb = pssMib(runners) * 1.048576;

/** From the creation of a pod with only the desktop's container and volume until `script` prints the time. */
async function barePod(script: string): Promise<number> {
  const desktop = spec.containers.find((container: any) => container.name === "desktop");
  const containers = [{ ...desktop, command: ["sh", "-c", script] }];
  const volumes = spec.volumes.filter((volume: any) =>
    desktop.volumeMounts.some((mount: any) => mount.name === volume.name),
  );
  await ns.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "bare" },
    spec: { ...spec, nodeName: undefined, restartPolicy: "Never", containers, volumes },
  });
  const created = Date.now();
  await ns.kubectl(
    "wait",
    "pod/bare",
    "--for",
    "jsonpath={.status.phase}=Succeeded",
    "--timeout",
    "3m",
  );
  const printed = Number(await ns.kubectl("logs", "bare"));
  await ns.kubectl("delete", "pod", "bare");
  assert.ok(printed > 0, "the bare pod printed no time");
  return printed - created;
}

const call = () => timed(() => desk.tool("browser_eval", { expression: "1" }));
const thaw = await interleave(ROUNDS * 5, {
  ordinary: call,
  frozen: () => desk.operate("freeze").then(call),
});

await desk.suspend();
const wake = await interleave(ROUNDS, {
  floor: () => barePod(LOAD_PAGE),
  async ours() {
    const time = await timed(async () => assert.match(await desk.tool("browser_snapshot"), /Sign/));
    await desk.suspend();
    return time;
  },
});

await desk.shell(
  `rm -rf floor; mkdir large; head -c ${HOME_MB}M /dev/urandom | split --bytes 5M - large/part; sync`,
);
const memoryBefore = await controllerPeakMb();
let forks = 0;
const freezes: number[] = [];
const copies: number[] = [];

/** How long the source took to send its last copy, by its own log. */
async function lastCopyMs(): Promise<number> {
  const log = await ns.kubectl("logs", (await desk.pod()).metadata.name, "--container", "agent");
  return JSON.parse(log.split("\n").findLast((line) => line.includes("exported a copy"))!).took_ms;
}

const fork = await interleave(Math.min(ROUNDS, 3), {
  async floor() {
    const pipe = await desk.shell(
      `start=$(${NOW}); tar -c large | tar -x -C /tmp; sync -f /tmp; echo "took $(($(${NOW}) - start))"; rm -r /tmp/large`,
    );
    return Number(/took (\d+)/.exec(pipe)![1]) + (await barePod(NOW));
  },
  async ours() {
    const name = `fork${forks++}`;
    await desk.shell("rm -f /tmp/ticks");
    await desk.tool("desktop_launch", { command: "bash", args: ["-c", TICKER], wait_ms: 200 });
    const time = await timed(async () => {
      await desk.operate("fork", { name });
      assert.equal((await new Desk(ns, name, "").api("GET", "/files/large")).status, 200);
    });
    freezes.push(Number(/gap (\d+)/.exec(await desk.shell(LONGEST_GAP))![1]));
    copies.push(await lastCopyMs());
    await ns.kubectl("delete", "workspace", name);
    await eventually("its volume to go", async () => !(await ns.find(`pvc/workspace-${name}`)));
    return time;
  },
});

report("Lifecycle", [
  {
    name: "Wake to first browser result",
    unit: "ms",
    ours: wake.ours,
    baseline: wake.floor,
    against: "bare pod and Chromium",
    atMost: 1.25,
  },
  {
    name: "Time that a thaw adds",
    unit: "ms",
    ours: Math.max(0, thaw.frozen - thaw.ordinary),
    baseline: thaw.ordinary,
    against: "one call",
    atMost: 2,
  },
  {
    name: `Fork of a ${HOME_MB} MB home`,
    unit: "ms",
    ours: fork.ours,
    baseline: fork.floor,
    against: "tar pipe and a pod start",
    atMost: 1.5,
  },
  {
    name: "Freeze of the fork's running source",
    unit: "ms",
    ours: median(freezes),
    baseline: median(copies),
    against: "the copy's time",
    atMost: 0.2,
  },
  {
    name: "Growth of the controller's peak memory",
    unit: "MB",
    ours: (await controllerPeakMb()) - memoryBefore,
    baseline: HOME_MB,
    against: "copied",
    atMost: 0.1,
  },
  {
    name: "PSS of a pod's idle runner",
    unit: "MB",
    ours: runnerMb,
    baseline: 3,
    against: "its budget",
    atMost: 1,
  },
]);
