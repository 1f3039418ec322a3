// Shared by the benchmarks. A target is a ratio to a baseline measured in the same run, so it holds on any machine.
import { readdirSync, readFileSync } from "node:fs";

export function percentile(samples: number[], fraction: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(position)];
  const above = sorted[Math.ceil(position)];
  if (below === undefined || above === undefined) throw new Error("there are no samples");
  return below + (above - below) * (position % 1);
}

export const median = (samples: number[]) => percentile(samples, 0.5);

/** Milliseconds that `action` takes. */
export async function timed(action: () => unknown): Promise<number> {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** Each contender's median. They take turns, a different one first each round, so noise falls on all alike. */
export async function interleave<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const entries = Object.entries<() => Promise<number>>(contenders);
  const runs = entries.map(([name, measure]) => ({ name, measure, samples: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    const first = round % runs.length;
    for (const run of [...runs.slice(first), ...runs.slice(0, first)])
      run.samples.push(await run.measure());
  }
  return Object.fromEntries(runs.map((run) => [run.name, median(run.samples)])) as Record<
    Name,
    number
  >;
}

/** A file under /proc/PID, or nothing if the process has ended. */
export function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** The numbers in /proc/PID/stat from the state (field 3) on. */
function stat(pid: number): number[] {
  const line = procFile(pid, "stat");
  return line
    .slice(line.lastIndexOf(")") + 2)
    .split(" ")
    .map(Number);
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** `root` and all its descendants. */
export function processTree(root: number): number[] {
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const children = Map.groupBy(pids, (pid) => stat(pid)[1]);
  const below = (pid: number): number[] => [pid, ...(children.get(pid) ?? []).flatMap(below)];
  return below(root);
}

/** Proportional set size in MiB: a shared page is divided among the processes that map it. */
export function pssMib(pids: number[]): number {
  return (
    sum(pids.map((pid) => Number(/^Pss:\s+(\d+)/m.exec(procFile(pid, "smaps_rollup"))?.[1] ?? 0))) /
    1024
  );
}

/** Milliseconds of CPU used so far, in steps of 10, counting the children that these processes have reaped. */
export function cpuMs(pids: number[]): number {
  return sum(pids.flatMap((pid) => stat(pid).slice(11, 15))) * 10;
}

/** Percent of one core that the processes use while `action` runs. */
export async function cpuPercent(pids: () => number[], action: () => unknown): Promise<number> {
  const before = cpuMs(pids());
  const elapsed = await timed(action);
  return ((cpuMs(pids()) - before) / elapsed) * 100;
}

export interface Row {
  name: string;
  unit: string;
  ours: number;
  baseline: number;
  /** What the baseline is. */
  against: string;
  /** Bounds on `ours / baseline`. A row with neither only informs. */
  atMost?: number;
  atLeast?: number;
}

/** Prints a Markdown table, and makes the process exit with 1 if a target is missed. */
export function report(title: string, rows: Row[]): void {
  const figure = (value: number) =>
    Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 4 });
  console.log(
    `\n## ${title}\n\n| Measure | Agora | Baseline | Ratio | Target |\n|---|---|---|---|---|`,
  );
  for (const { name, unit, ours, baseline, against, atMost, atLeast } of rows) {
    const ratio = ours / baseline;
    const met = ratio <= (atMost ?? Infinity) && ratio >= (atLeast ?? 0);
    const bound =
      atMost !== undefined ? `≤ ${atMost}` : atLeast !== undefined ? `≥ ${atLeast}` : undefined;
    const target = bound ? `${bound}: ${met ? "met" : "MISSED"}` : "";
    if (bound && !met) process.exitCode = 1;
    console.log(
      `| ${name} | ${figure(ours)} ${unit} | ${figure(baseline)} ${unit} (${against}) | ${figure(ratio)} | ${target} |`,
    );
  }
}
