// Pairs the controls of a snapshot with those of Chromium's accessibility tree, and lists what differs.
import type { Page } from "playwright-core";
import { type BrowserAgent, controls } from "../browser-agent.ts";
import { type Box, type Described, STATES, type TreeControl, treeControls } from "./tree.ts";

export type Difference =
  | { kind: "role" | "name"; ours: Described; theirs: TreeControl }
  | { kind: "state"; ours: Described; theirs: TreeControl; state: string }
  | { kind: "missing"; theirs: TreeControl }
  | { kind: "extra"; ours: Described };

/** How far, in pixels over all four numbers, two boxes of one element may differ through rounding. */
const SAME_BOX = 6;

async function snapshotControls(agent: BrowserAgent): Promise<Described[]> {
  const parts = [await agent.use("snapshot", { boxes: true })];
  const count = Number(/^\[Part 1 of (\d+)/m.exec(parts[0]!)?.[1] ?? 1);
  for (let page = 2; page <= count; page++)
    parts.push(await agent.use("snapshot", { boxes: true, page }));
  return controls(parts.join("\n")).map(({ role, name, rest }) => {
    const words = rest.replaceAll(/"(?:[^"\\]|\\.)*"/g, "").split(" ");
    const box = words
      .find((word) => word.startsWith("@"))
      ?.slice(1)
      .split(",")
      .map(Number) ?? [0, 0, 0, 0];
    const states = STATES.map(([word]) => word).filter((word) => words.includes(word));
    return { role, name: name.replace(/\s+/g, " ").trim(), states, box: box as Box };
  });
}

const distance = (a: Described, b: Described) =>
  a.box.reduce((sum, value, index) => sum + Math.abs(value - b.box[index]!), 0);

/** Takes out of both sets the pairs that `fit`, the nearest first. */
function takePairs(
  ours: Set<Described>,
  theirs: Set<TreeControl>,
  fit: (a: Described, b: Described) => boolean,
) {
  const candidates = [...ours].flatMap((a) =>
    [...theirs].filter((b) => fit(a, b)).map((b) => ({ ours: a, theirs: b })),
  );
  const pairs = [];
  for (const pair of candidates.sort(
    (a, b) => distance(a.ours, a.theirs) - distance(b.ours, b.theirs),
  )) {
    if (!ours.has(pair.ours) || !theirs.has(pair.theirs)) continue;
    ours.delete(pair.ours);
    theirs.delete(pair.theirs);
    pairs.push(pair);
  }
  return pairs;
}

/** `page` must show what the agent's tab shows, at the same size. `agreed` counts the controls that are alike in every way. */
export async function compare(
  agent: BrowserAgent,
  page: Page,
): Promise<{ agreed: number; differences: Difference[] }> {
  const ours = new Set(await snapshotControls(agent));
  const theirs = new Set(await treeControls(page));
  const pairs = [
    ...takePairs(
      ours,
      theirs,
      (a, b) => a.role === b.role && a.name === b.name && distance(a, b) <= SAME_BOX,
    ),
    ...takePairs(ours, theirs, (a, b) => a.role === b.role && distance(a, b) <= SAME_BOX),
    // Text that differs between two loads, such as a time, moves what follows it.
    ...takePairs(ours, theirs, (a, b) => a.role === b.role && a.name === b.name),
    ...takePairs(ours, theirs, (a, b) => distance(a, b) <= SAME_BOX),
  ];

  const differences: Difference[] = [];
  let agreed = 0;
  for (const pair of pairs) {
    const before = differences.length;
    if (pair.ours.role !== pair.theirs.role) differences.push({ kind: "role", ...pair });
    if (pair.ours.name !== pair.theirs.name) differences.push({ kind: "name", ...pair });
    for (const state of new Set(pair.ours.states).symmetricDifference(
      new Set(pair.theirs.states),
    )) {
      differences.push({ kind: "state", ...pair, state });
    }
    if (differences.length === before) agreed++;
  }
  for (const control of theirs) differences.push({ kind: "missing", theirs: control });
  for (const control of ours) differences.push({ kind: "extra", ours: control });
  return { agreed, differences };
}

export function explain(difference: Difference): string {
  const line = ({ role, name, states, box }: Described) =>
    [role, JSON.stringify(name), ...states, `@${box.map(Math.round)}`].join(" ");
  const ours = "ours" in difference ? line(difference.ours) : "nothing";
  const theirs = "theirs" in difference ? line(difference.theirs) : "nothing";
  const markup = "theirs" in difference ? `\n    ${difference.theirs.element.html}` : "";
  return `${difference.kind}: Agora has ${ours}; Chromium has ${theirs}${markup}`;
}
