// A named profile without Kubernetes: a keeper, and standalone workspaces that are its members.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type { BrowserAgent } from "./browser-agent.ts";
import { agentOf } from "./browsing.ts";
import { POD_AGENT, Standalone } from "./standalone.ts";

const KEEPER = join(dirname(POD_AGENT), "agora-keeper");

export interface Member {
  pod: Standalone;
  agent: BrowserAgent;
}

export class StandaloneProfile {
  address = "127.0.0.1:0";
  /** What the keeper has written to standard error. */
  log = "";
  readonly folder: string;
  readonly #args: string[];
  readonly #pods: Standalone[] = [];
  #keeper?: ChildProcess;

  private constructor(folder: string, args: string[]) {
    this.folder = folder;
    this.#args = args;
  }

  /** `browserArgs` are for each member. The keeper does not run yet. */
  static async make(browserArgs: string[] = []): Promise<StandaloneProfile> {
    const args = browserArgs.map((arg) => `--browser-arg=${arg}`);
    return new StandaloneProfile(await mkdtemp(join(tmpdir(), "agora-keeper-")), args);
  }

  get keeperPid(): number {
    return this.#keeper!.pid!;
  }

  async startKeeper(): Promise<void> {
    const keeper = spawn(KEEPER, ["--state-dir", this.folder, "--listen", this.address]);
    this.#keeper = keeper;
    keeper.stderr.on("data", (chunk) => (this.log += chunk));
    const ended = once(keeper, "close").then(() => []);
    const [line] = await Promise.race([once(createInterface(keeper.stdout), "line"), ended]);
    assert.ok(line, `the keeper did not start:\n${this.log}`);
    this.address = line.replace("listening on ", "");
  }

  async killKeeper(): Promise<void> {
    if (!this.#keeper || this.#keeper.stderr!.closed) return;
    const closed = once(this.#keeper, "close");
    this.#keeper.kill("SIGKILL");
    await closed;
  }

  /** The keeper must have run, so that it has an address and a key. */
  async member(stateDir?: string, keyOf: StandaloneProfile = this): Promise<Member> {
    const key = join(keyOf.folder, "profile.key");
    const args = [...this.#args, "--keeper", this.address, "--profile-key", key];
    const pod = await Standalone.start({ args, stateDir });
    this.#pods.push(pod);
    return { pod, agent: agentOf(await pod.cursor()) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([this.killKeeper(), ...this.#pods.map((pod) => pod.stop())]);
    await rm(this.folder, { recursive: true, force: true });
    assert.doesNotMatch(this.log, /panicked/);
  }
}
