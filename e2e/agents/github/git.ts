// The commits, which all repositories share. They are in a bare repository here, or on another server that it mirrors.
// Requests use the asynchronous methods. The synchronous ones are for tests.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Act } from "./thread.ts";

export const DEFAULT_BRANCH = "main";

/** The commit of each branch, by the branch's short name. */
export type Heads = ReadonlyMap<string, string>;

/** A git server in another process. One in this process could not answer while a synchronous method waits for it. */
export interface Remote {
  /** The address to clone from. */
  url: string;
  /** The value of the Authorization header for an account that can push. */
  authorization: string;
}

/** A file's text, or the commit that a submodule is at. */
export type Entry = { path: string; text: string } | { path: string; commit: string };

export interface Comparison {
  commits: number;
  changed_files: number;
  additions: number;
  deletions: number;
}

/** The variables that give git these settings, and keep this machine's own from it. */
export function gitEnvironment(settings: Record<string, string>): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
  };
  const all = Object.entries({ "gc.auto": "0", "maintenance.auto": "false", ...settings });
  for (const [index, [key, value]] of all.entries()) {
    env[`GIT_CONFIG_KEY_${index}`] = key;
    env[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: `${all.length}` };
}

const LIST_REFS = ["for-each-ref", "--format=%(objectname)\t%(refname)"];

function parseRefs(listing: string): [name: string, commit: string][] {
  return [...listing.matchAll(/^(\w+)\t(.+)$/gm)].map((match) => [match[2]!, match[1]!]);
}

export class Git {
  readonly folder = mkdtempSync(join(tmpdir(), "github-"));
  readonly remote: Remote | undefined;
  readonly #env: NodeJS.ProcessEnv;
  readonly #onRead: (heads: Heads) => void;
  #readsStarted = 0;
  #latest: { read: number; heads: Heads } = { read: 0, heads: new Map() };

  /** `onRead` gets the branches whenever they have been read, and never an older state after a newer one. */
  constructor(remote: Remote | undefined, onRead: (heads: Heads) => void) {
    this.remote = remote;
    this.#onRead = onRead;
    this.#env = gitEnvironment({
      "user.name": "Test",
      "user.email": "test@example.test",
      ...(remote && { "http.extraHeader": `Authorization: ${remote.authorization}` }),
    });
    this.runSync(["init", "--bare", "--template=", `--initial-branch=${DEFAULT_BRANCH}`]);
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  async heads(): Promise<Heads> {
    const read = ++this.#readsStarted;
    const args = this.remote ? ["ls-remote", "--heads", this.remote.url] : LIST_REFS;
    return this.#accept(read, await this.#run(args));
  }

  /** What `head` adds to `base`, or nothing if the two commits share no history. */
  async compare(base: string, head: string): Promise<Comparison | undefined> {
    if (this.remote)
      await this.#run(["fetch", "--no-tags", "--no-write-fetch-head", this.remote.url, base, head]);
    if (!(await this.#holds(["merge-base", base, head]))) return undefined;
    const [count, summary] = await Promise.all([
      this.#run(["rev-list", "--count", `${base}..${head}`]),
      this.#run(["diff", "--shortstat", `${base}...${head}`]),
    ]);
    const before = (word: string) => Number(new RegExp(`(\\d+) ${word}`).exec(summary)?.[1] ?? 0);
    return {
      commits: Number(count),
      changed_files: before("file"),
      additions: before("insertion"),
      deletions: before("deletion"),
    };
  }

  /** The two commits must have been compared, which fetches them. */
  mergesCleanly(base: string, head: string): Promise<boolean> {
    return this.#holds(["merge-tree", "--write-tree", base, head]);
  }

  runSync(args: string[], input = ""): string {
    const options = { cwd: this.folder, env: this.#env, input, maxBuffer: Infinity };
    return execFileSync("git", args, { ...options, stdio: "pipe", encoding: "utf8" }).trimEnd();
  }

  /** Brings the bare repository up to date with the other server, if there is one. */
  mirrorSync(): void {
    if (this.remote) this.runSync(["fetch", "--prune", this.remote.url, "+refs/*:refs/*"]);
  }

  refsSync(): Record<string, string> {
    this.mirrorSync();
    return Object.fromEntries(parseRefs(this.runSync(LIST_REFS)));
  }

  headsSync(): Heads {
    this.mirrorSync();
    return this.#accept(++this.#readsStarted, this.runSync(LIST_REFS));
  }

  /** Makes a commit on `branch`, which starts from the default branch if it is new. */
  commitSync(branch: string, entries: Entry[], message: string, { by, at }: Act): string {
    const heads = this.headsSync();
    const parent = heads.get(branch) ?? heads.get(DEFAULT_BRANCH);
    const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}`;
    const lines = [`commit refs/heads/${branch}`, "mark :1"];
    lines.push(`committer ${by} <${by}@example.test> ${at} +0000`, data(`${message}\n`));
    if (parent) lines.push(`from ${parent}`);
    for (const entry of entries) {
      const path = JSON.stringify(entry.path);
      if ("commit" in entry) lines.push(`M 160000 ${entry.commit} ${path}`);
      else lines.push(`M 100644 inline ${path}`, data(entry.text));
    }
    const commit = this.runSync(["fast-import", "--quiet"], `${lines.join("\n")}\n\nget-mark :1\n`);
    this.#publishSync(branch, commit);
    return commit;
  }

  /** Puts all that the commit `head` changes onto `branch` as one commit. It throws on a conflict. */
  squashSync(branch: string, head: string, message: string): string {
    const base = this.headsSync().get(branch);
    assert.ok(base, `there is no branch ${branch}`);
    const tree = this.runSync(["merge-tree", "--write-tree", base, head]);
    const commit = this.runSync(["commit-tree", "-p", base, tree], `${message}\n`);
    this.runSync(["update-ref", `refs/heads/${branch}`, commit, base]);
    this.#publishSync(branch, commit);
    return commit;
  }

  deleteBranchSync(branch: string): void {
    this.runSync(["update-ref", "-d", `refs/heads/${branch}`]);
    this.#publishSync(branch, "");
  }

  #publishSync(branch: string, commit: string): void {
    if (this.remote) this.runSync(["push", this.remote.url, `${commit}:refs/heads/${branch}`]);
    this.headsSync();
  }

  #accept(read: number, listing: string): Heads {
    if (read > this.#latest.read) {
      const heads = new Map<string, string>();
      for (const [name, commit] of parseRefs(listing))
        if (name.startsWith("refs/heads/")) heads.set(name.slice("refs/heads/".length), commit);
      this.#latest = { read, heads };
      this.#onRead(heads);
    }
    return this.#latest.heads;
  }

  async #run(args: string[]): Promise<string> {
    const options = { cwd: this.folder, env: this.#env, maxBuffer: Infinity };
    return (await promisify(execFile)("git", args, options)).stdout;
  }

  /** Runs a command that answers no with the exit code 1. */
  async #holds(args: string[]): Promise<boolean> {
    try {
      await this.#run(args);
      return true;
    } catch (error) {
      if ((error as { code?: unknown }).code === 1) return false;
      throw error;
    }
  }
}
