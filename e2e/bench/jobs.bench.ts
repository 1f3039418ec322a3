// Whole jobs beside Playwright MCP: how many calls each takes, how many bytes they return and how long they last.
// Both are called through the official MCP client, by scripts that know only what a model would; `lib/jobs/model.ts`
// has the rules. JOB chooses the jobs whose names contain it. CALLS=1 lists each call, and CALLS=replies its reply too.
import { setTimeout } from "node:timers/promises";
import { LOOPBACK_ONLY, loopbackWorkspace } from "../lib/applications/application.ts";
import { median, report, type Row } from "../lib/bench.ts";
import { AgoraModel } from "../lib/jobs/agora-model.ts";
import { startFormJob } from "../lib/jobs/form.ts";
import { startGiteaJob } from "../lib/jobs/gitea.ts";
import { type Job, servePages } from "../lib/jobs/job.ts";
import type { Call } from "../lib/jobs/model.ts";
import { PlaywrightModel } from "../lib/jobs/playwright-model.ts";
import { startTableJob } from "../lib/jobs/table.ts";
import { Mcp } from "../lib/peers.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 4);
const bytesOf = (call: Call) => Buffer.byteLength(call.reply);
const MEASURES = [
  { name: "Calls", unit: "calls", of: () => 1, atMost: 0.4 },
  { name: "Bytes returned", unit: "kB", of: (call: Call) => bytesOf(call) / 1000, atMost: 0.15 },
  { name: "Time in calls", unit: "ms", of: (call: Call) => call.ms, atMost: 0.5 },
];

/** The calls that one tool made for each job, in one browser. */
type Round = Map<Job, Call[]>;

await using welcome = await servePages(() => "<title>Welcome</title>");
await using gitea = await startGiteaJob();
await using form = await startFormJob();
await using table = await startTableJob("snapshots");
// This only informs. It shows how far the baseline's bytes fall if it spends more calls on the table.
await using rawTable = await startTableJob("responses");
const jobs = [gitea, form, table, rawTable].filter(({ name }) =>
  name.includes(process.env.JOB ?? ""),
);

/** Starts the browser outside the measure, and lets it finish the work that it does after starting. */
async function startBrowser(mcp: Mcp): Promise<void> {
  await mcp.call("browser_navigate", { url: welcome.url });
  await setTimeout(2000);
}

function list(title: string, calls: Call[]): void {
  if (!process.env.CALLS) return;
  console.error(`\n${title}`);
  for (const call of calls) {
    const input = JSON.stringify(call.input).slice(0, 100);
    console.error(`${call.ms.toFixed(0)} ms, ${bytesOf(call)} bytes: ${call.tool} ${input}`);
    if (process.env.CALLS === "replies") console.error(`${call.reply}\n`);
  }
}

// Each round has a new browser, so that it starts signed out with an empty cache, and only one runs at a time.
async function agoraRound(): Promise<Round> {
  await using pod = await loopbackWorkspace();
  await using mcp = await Mcp.agora(pod.url, (await pod.cursor()).token);
  await startBrowser(mcp);
  const round: Round = new Map();
  for (const job of jobs) {
    const model = new AgoraModel(mcp, job, pod.home);
    await job.withAgora(model).finally(() => list(`Agora, ${job.name}`, model.calls));
    round.set(job, model.calls);
  }
  return round;
}

async function playwrightRound(): Promise<Round> {
  await using mcp = await Mcp.playwright(LOOPBACK_ONLY);
  await startBrowser(mcp);
  const round: Round = new Map();
  for (const job of jobs) {
    const model = new PlaywrightModel(mcp, job);
    await job.withPlaywright(model).finally(() => list(`Playwright MCP, ${job.name}`, model.calls));
    round.set(job, model.calls);
  }
  return round;
}

const ours: Round[] = [];
const theirs: Round[] = [];
// The tools take turns, a different one first each round, so noise falls on both alike.
for (let round = 0; round < ROUNDS; round++) {
  if (round % 2 === 0) {
    theirs.push(await playwrightRound());
    ours.push(await agoraRound());
  } else {
    ours.push(await agoraRound());
    theirs.push(await playwrightRound());
  }
}

/** Compares the medians, over the rounds, of what the calls for `counted` add up to. */
function compare(measure: (typeof MEASURES)[number], label: string, counted: Job[]): Row {
  function total(round: Round): number {
    const calls = counted.flatMap((job) => round.get(job)!);
    return calls.reduce((sum, call) => sum + measure.of(call), 0);
  }
  return {
    name: `${measure.name}, ${label}`,
    unit: measure.unit,
    ours: median(ours.map(total)),
    baseline: median(theirs.map(total)),
    against: "Playwright MCP",
  };
}

const rows: Row[] = [];
// The targets are for the three jobs together, so they do not apply to a choice of them.
if (!process.env.JOB)
  for (const measure of MEASURES)
    rows.push({
      ...compare(measure, "all three jobs", [gitea, form, table]),
      atMost: measure.atMost,
    });
for (const job of jobs)
  for (const measure of MEASURES) rows.push(compare(measure, job.name, [job]));
report("Whole jobs", rows);
