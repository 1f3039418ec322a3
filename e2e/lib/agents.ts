// Standalone workspaces with agent modules, and a reader of their sessions' events.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { type GitHub, TOKEN } from "../agents/github.ts";
import { processTree, procFile } from "./bench.ts";
import { eventually as patiently } from "./poll.ts";
import { serverSentEvents } from "./sse.ts";
import { type Caller, type Options, Standalone } from "./standalone.ts";

export const eventually: typeof patiently = (what, check, options) =>
  patiently(what, check, { intervalMs: 50, ...options });

/** Programs run as `nobody`, who may not reach the checkout or the cache, so what they need is put here. */
export const STAGE = mkdtempSync(join(tmpdir(), "agora-stage-"));
chmodSync(STAGE, 0o755);
process.on("exit", () => rmSync(STAGE, { recursive: true, force: true }));

/** By hard links where it can be. */
export function stage(source: string, name: string): string {
  const target = join(STAGE, name);
  mkdirSync(dirname(target), { recursive: true });
  execFileSync("sh", [
    "-c",
    'cp -al "$0" "$1" 2>/dev/null || { rm -rf "$1"; cp -a "$0" "$1"; }',
    realpathSync(source),
    target,
  ]);
  return target;
}

export const NODE = stage(process.execPath, "bin/node");
for (const [library] of execFileSync("ldd", [process.execPath], { encoding: "utf8" }).matchAll(
  /(?<==> )\S+/g,
)) {
  if (!/^(\/usr)?\/lib/.test(library)) stage(library, `lib/${basename(library)}`);
}

/** This Node.js would look for OpenSSL's settings where it was installed. */
export const ENV = { OPENSSL_CONF: "/dev/null" };

/** The command that runs an agent of e2e/agents. */
export function bundled(name: string): string[] {
  const outfile = join(STAGE, `${name}.mjs`);
  buildSync({
    entryPoints: [join(import.meta.dirname, `../agents/${name}.ts`)],
    outfile,
    bundle: true,
    minify: true,
    platform: "node",
    format: "esm",
  });
  return [NODE, outfile];
}

export const SCRIPTED = {
  id: "scripted",
  enabled: true,
  env: ENV,
  acp: { command: bundled("scripted") },
};

/** `declared` is the content of the --modules file. */
export function startWith(declared: object, options: Options = {}): Promise<Standalone> {
  const file = join(STAGE, `${randomUUID()}.json`);
  writeFileSync(file, JSON.stringify(declared), { mode: 0o600 });
  return Standalone.start({ ...options, args: ["--modules", file, ...(options.args ?? [])] });
}

export const repositoryAt = (github: GitHub) => ({
  url: `${github.url}/acme/shop.git`,
  token: TOKEN,
});

/** Everything that the loop needs, but for being active. */
export function loopAt(github: GitHub, module: { id: string }, autonomy: object = {}) {
  const host_connection = { url: github.url, repository: "acme/shop", token: TOKEN };
  return {
    modules: [module],
    repository: repositoryAt(github),
    switches: { autonomy: true },
    autonomy: { agent: module.id, host_connection, policy: [], poll_every: "1h", ...autonomy },
  };
}

/** Empty if the process has ended. */
export const commandLine = (pid: number) => procFile(pid, "cmdline").replaceAll("\0", " ");

export const commandLines = (pod: Standalone) => processTree(pod.pid).map(commandLine);

export const running = (pod: Standalone, text: string) =>
  commandLines(pod).filter((line) => line.includes(text)).length;

/** The output of a shell script that must succeed, which a person runs in the workspace's home. */
export async function shell(pod: Standalone, script: string): Promise<string> {
  const variables = ["AUTHOR", "COMMITTER"].flatMap((role) => [
    `GIT_${role}_NAME=Person`,
    `GIT_${role}_EMAIL=person@example.test`,
  ]);
  const launch = { adapter: "command", command: ["env", ...variables, "sh", "-ec", script] };
  const { id } = await pod.admin.must("POST", "/v1/cursors", { launch });
  const output = await logOf(pod.admin, id);
  const { reason } = await pod.admin.must("GET", `/v1/cursors/${id}`);
  if (!reason.includes("exit code 0")) throw new Error(reason);
  return output.trim();
}

/** Follows a launched agent's log until its processes are gone. */
export const logOf = async (caller: Caller, id: string) =>
  (await caller.fetch(`/v1/cursors/${id}/logs?follow=1`)).text();

export const sessionOf = async (pod: Standalone) =>
  (await pod.admin.must("GET", "W/agent")).session;

export function sessionIn(pod: Standalone, state: string): Promise<any> {
  return eventually(`the session to be ${state}`, async () => {
    const session = await sessionOf(pod);
    if (session?.state !== state) throw new Error(JSON.stringify(session));
    return session;
  });
}

/** The events on all pages of a session's transcript. */
export async function storedTranscript(pod: Standalone, session: string): Promise<any[]> {
  const path = `W/agent/sessions/${session}/transcript`;
  let page = await pod.admin.must("GET", path);
  const events = page.events;
  while (page.earlier !== null) {
    page = await pod.admin.must("GET", `${path}?before=${page.earlier}`);
    events.unshift(...page.events);
  }
  return events;
}

/** Collects a session's events until the pod goes away. */
export class Transcript {
  readonly events: any[] = [];
  readonly #pod: Standalone;

  constructor(pod: Standalone, query = "", headers = {}) {
    this.#pod = pod;
    const follow = async () => {
      for await (const { data } of serverSentEvents(
        await pod.admin.fetch(`W/agent/events${query}`, { headers }),
      ))
        this.events.push(JSON.parse(data));
    };
    follow().catch(() => {});
  }

  of(type: string): any[] {
    return this.events.filter((event) => event.type === type);
  }

  get said(): string[] {
    const updates = this.of("session_update").map(({ payload }) => payload.update);
    return updates
      .filter((update) => update.sessionUpdate === "agent_message_chunk")
      .map((update) => update.content.text);
  }

  /** The `count`th event of a type. */
  nth(type: string, count = 1): Promise<any> {
    return eventually(`${type} number ${count}`, () => {
      if (this.of(type).length < count) throw new Error(JSON.stringify(this.events.slice(-3)));
      return this.of(type)[count - 1];
    });
  }

  until(what: string, matches: (event: any) => unknown): Promise<any> {
    return eventually(what, () => this.events.find(matches));
  }

  /** Sends a prompt of `lines`, and gives its turn's stop reason. */
  async turn(...lines: string[]): Promise<string> {
    const ended = this.nth("turn_ended", this.of("turn_ended").length + 1);
    await this.#pod.admin.must("POST", "W/agent/messages", { text: lines.join("\n") });
    return (await ended).stop_reason;
  }
}

/** The loop's report, once no task is under way and its terminal is this one, or any. */
export function loopEnds(pod: Standalone, terminal?: string, options = {}): Promise<any> {
  return eventually(
    `the loop to end as ${terminal}`,
    async () => {
      const report = await pod.admin.must("GET", "W/agent/loop");
      if (report.task || report.terminal !== (terminal ?? report.terminal ?? "any"))
        throw new Error(JSON.stringify(report));
      return report;
    },
    options,
  );
}
