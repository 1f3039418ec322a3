// What the tests of the unattended loop share.
import type { TestContext } from "node:test";
import { GitHub, type Issue } from "../agents/github.ts";
import { eventually, loopAt, loopEnds, SCRIPTED, startWith, storedTranscript } from "./agents.ts";
import type { Standalone } from "./standalone.ts";

export const ANYTHING = ["read", "write", "execute"].map((kind) => ({
  id: kind,
  kind,
  decision: "allow",
}));

export async function host(t: TestContext, ...issues: Issue[]): Promise<GitHub> {
  const github = await GitHub.start();
  t.after(() => github.close());
  github.issues["acme/shop"] = issues;
  return github;
}

/** The lines that make the scripted agent commit a file. */
export const committing = (path: string, text = "x") =>
  `Write "${text}" to ${path}.\nRun \`git add . && git commit -qm Work\`.`;

/** An issue whose work is the file NUMBER.txt. */
export const task = (number: number): Issue => ({ number, body: committing(`${number}.txt`) });

export const activeLoop = (github: GitHub, autonomy: object = {}) =>
  loopAt(github, SCRIPTED, { active: true, policy: ANYTHING, ...autonomy });

export const startDelivering = (github: GitHub) =>
  startWith(activeLoop(github, { delivery: "pullRequest" }));

export const report = (pod: Standalone) => pod.admin.must("GET", "W/agent/loop");

/** Each run's issue and terminal, oldest first. */
export const runs = async (pod: Standalone): Promise<string[]> =>
  (await report(pod)).runs.map((run: any) => `${run.task.number} ${run.terminal}`).reverse();

/**
 * Has the loop look at its queue, and gives its report once it rests again with this terminal. The loop must be at rest.
 * A change of a setting makes it look too, so pass that as `cause`.
 */
export async function look(
  pod: Standalone,
  terminal = "Idle",
  cause: () => Promise<unknown> = () => pod.admin.must("POST", "W/agent/loop"),
): Promise<any> {
  const before = (await report(pod)).next_poll_at;
  await cause();
  await eventually("the look", async () => (await report(pod)).next_poll_at !== before);
  return loopEnds(pod, terminal);
}

export async function activate(pod: Standalone, terminal = "Idle"): Promise<any> {
  await pod.admin.must("PUT", "W/agent/autonomy", { active: true });
  return loopEnds(pod, terminal);
}

export const checklistItem = async (pod: Standalone, id: string) =>
  (await pod.admin.must("GET", "W/agent/autonomy")).items.find((item: any) => item.id === id);

export async function promptOf(pod: Standalone, run: { session: string }): Promise<string> {
  const events = await storedTranscript(pod, run.session);
  return events.find(({ type }) => type === "user_message").text;
}

/** What the scripted agent said in a run, which includes the reply to each tool that it was told to call. */
export async function saidIn(pod: Standalone, run: { session: string }): Promise<string[]> {
  const updates = (await storedTranscript(pod, run.session)).map(({ payload }) => payload?.update);
  return updates
    .filter((update) => update?.sessionUpdate === "agent_message_chunk")
    .map((update) => update.content.text);
}
