// Snapshots and clicks beside Playwright MCP and agent-browser, on the same Chromium and pages.
// Agora and Playwright MCP are called through the official MCP client; agent-browser through its command.
// PAGE chooses the pages whose names contain it.
import assert from "node:assert/strict";
import { interleave, pssMib, report, type Row, timed } from "../lib/bench.ts";
import { BrowserAgent, refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { loadUnread } from "../lib/fresh-page.ts";
import { agentBrowser, documentation, Mcp, miniwobPages } from "../lib/peers.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 7);
const START_TASK = "(Math.seedrandom('1'), core.EPISODE_MAX_TIME = 1e6, core.startEpisodeReal())";
/** Each tool clicks the first control of the given role and name, which stays on the page. */
const PAGES = [
  {
    name: "small form",
    path: "miniwob/miniwob/login-user.html",
    role: "textbox",
    target: "",
    setUp: START_TASK,
  },
  { name: "mid-size page", path: "python/library/json.html", role: "link", target: "Basic Usage" },
  {
    name: "Python stdtypes",
    path: "python/library/stdtypes.html",
    role: "link",
    target: "Truth Value Testing",
    isLarge: true,
  },
  {
    name: "rustdoc Vec",
    path: "rust/std/vec/struct.Vec.html",
    role: "link",
    target: "Indexing",
    isLarge: true,
  },
].filter(({ name }) => name.includes(process.env.PAGE ?? ""));

await using browsing = await Browsing.start({
  folders: { miniwob: await miniwobPages(), ...(await documentation()) },
});
const { pod, site } = browsing;
await using agora = await Mcp.agora(
  pod.url,
  (await pod.cursor({ permissions: ["browser"] })).token,
);
await using playwright = await Mcp.playwright(site.browserArgs);
await using native = await agentBrowser(site.browserArgs);
const agent = new BrowserAgent("bench", async (tool, input) => ({
  text: await agora.call(tool, input),
}));

function best(peers: { playwright: number; native: number }) {
  return peers.playwright < peers.native
    ? { baseline: peers.playwright, against: "Playwright MCP" }
    : { baseline: peers.native, against: "agent-browser" };
}

function peerRef(snapshot: string, role: string, name: string): string {
  const line = snapshot
    .split("\n")
    .find((line) => line.includes(`- ${role}${name && ` "${name}"`}`));
  return /ref=(\w+)/.exec(line ?? "")?.[1] ?? assert.fail(`a peer shows no ${role} ${name}`);
}

const evaluators = {
  ours: (expression: string) => agent.use("eval", { expression }),
  playwright: (expression: string) =>
    playwright.call("browser_evaluate", { function: `() => ${expression}` }),
  native: (expression: string) => native.call("eval", expression),
};

async function measure({
  name,
  path,
  role,
  target,
  setUp,
  isLarge,
}: (typeof PAGES)[number]): Promise<Row[]> {
  const url = `http://site.test/${path}`;
  await agent.visit(url);
  await playwright.call("browser_navigate", { url });
  await native.call("open", url);

  /** Times `read` on a page that has just loaded and that nothing has read. */
  async function timeFirst(
    tool: keyof typeof evaluators,
    read: () => Promise<unknown>,
  ): Promise<number> {
    await loadUnread(evaluators[tool], url);
    if (setUp) await evaluators[tool](setUp);
    return timed(read);
  }
  const first = await interleave(ROUNDS, {
    ours: () => timeFirst("ours", () => agent.use("snapshot")),
    whole: () => timeFirst("ours", () => agent.readAll()),
    playwright: () => timeFirst("playwright", () => playwright.call("browser_snapshot")),
    native: () => timeFirst("native", () => native.call("snapshot")),
  });
  const snapshots = {
    playwright: await playwright.call("browser_snapshot"),
    native: await native.call("snapshot"),
  };
  const repeated = await interleave(isLarge ? ROUNDS : 3 * ROUNDS, {
    ours: () => timed(() => agent.use("snapshot")),
    playwright: () => timed(() => playwright.call("browser_snapshot")),
    native: () => timed(() => native.call("snapshot")),
  });
  const whole = (await agent.readAll()).join("\n");
  const bytes = {
    playwright: Buffer.byteLength(snapshots.playwright),
    native: Buffer.byteLength(snapshots.native),
  };
  const ours = refOf(whole, new RegExp(`\\] ${role} "${target && `${target}"`}`));
  const click = await interleave(ROUNDS, {
    ours: () => timed(() => agent.use("click", { ref: ours })),
    playwright: async () => {
      const ref = peerRef(await playwright.call("browser_snapshot"), role, target);
      return timed(() => playwright.call("browser_click", { target: ref }));
    },
    native: async () => {
      const ref = peerRef(await native.call("snapshot"), role, target);
      return timed(() => native.call("click", `@${ref}`).then(() => native.call("snapshot")));
    },
  });
  const wholePage: Row[] = [
    {
      name: `Whole page, ${name}`,
      unit: "kB",
      ours: Buffer.byteLength(whole) / 1000,
      ...best({ playwright: bytes.playwright / 1000, native: bytes.native / 1000 }),
      atMost: 0.5,
    },
    {
      name: `Whole page, first reading, ${name}`,
      unit: "ms",
      ours: first.whole,
      ...best(first),
      atMost: 1,
    },
  ];
  return [
    { name: `First snapshot, ${name}`, unit: "ms", ours: first.ours, ...best(first), atMost: 0.5 },
    {
      name: `Repeated snapshot, ${name}`,
      unit: "ms",
      ours: repeated.ours,
      ...best(repeated),
      atMost: 0.5,
    },
    ...(isLarge ? wholePage : []),
    {
      name: `Click, ${name}`,
      unit: "ms",
      ours: click.ours,
      baseline: click.playwright,
      against: "Playwright MCP",
      atMost: isLarge ? 0.06 : 0.15,
    },
    {
      name: `Click, ${name}`,
      unit: "ms",
      ours: click.ours,
      baseline: click.native,
      against: "agent-browser, with a snapshot",
      atMost: 1,
    },
  ];
}

// The figures count only if the same settings still wait for what a click starts.
const slow = `<button onclick="setTimeout(() => fetch('/slow').then((r) => r.text()).then((text) => this.after(text)), 300)">Go</button>`;
assert.match(await agent.click(await agent.visit(site.page(slow)), "Go"), /At last/);

const rows: Row[] = [];
for (const page of PAGES) rows.push(...(await measure(page)));
const lists = { ours: await agora.toolListBytes(), baseline: await playwright.toolListBytes() };
rows.push({
  name: "tools/list, browser-only cursor",
  unit: "bytes",
  ...lists,
  against: "Playwright MCP",
  atMost: 0.55,
});
for (let tab = 1; tab < 8; tab++)
  await agent.use("open", { url: `http://site.test/${PAGES[tab % PAGES.length]!.path}` });
rows.push({
  name: "Pod-agent PSS, 8 tabs",
  unit: "MB",
  ours: pssMib([pod.pid]) * 1.048576,
  baseline: 40,
  against: "budget",
  atMost: 1,
});
report("Browser tools", rows);
