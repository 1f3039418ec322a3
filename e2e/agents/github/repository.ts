// A repository's issues and pull requests. The issues are the test's own plain objects.
import type { Heads } from "./git.ts";
import { sameName } from "./people.ts";
import { type Proposal, Pull } from "./pull.ts";
import { validationFailed } from "./replies.ts";
import { type Act, type Issue, Thread } from "./thread.ts";
import { now } from "./time.ts";

/** Pull requests are numbered from here, clear of the issues that a test adds later. */
const FIRST_PULL = 10_001;

export const refusePull = (message: string) =>
  validationFailed({ resource: "PullRequest", code: "custom", message });

export class Repository {
  readonly id: number;
  readonly createdAt: number;
  /** The latest of its names. */
  name = "";
  issues: Issue[] = [];
  readonly pulls: Pull[] = [];
  readonly #threads = new WeakMap<Issue, Thread>();

  constructor(id: number, createdAt: number) {
    this.id = id;
    this.createdAt = createdAt;
  }

  get owner(): string {
    return this.name.split("/")[0]!;
  }

  get threads(): Thread[] {
    return [...this.issues.map((issue) => this.#threadOf(issue)), ...this.pulls];
  }

  thread(number: number): Thread | undefined {
    return this.threads.find((thread) => thread.number === number);
  }

  pull(number: number): Pull | undefined {
    return this.pulls.find((pull) => pull.number === number);
  }

  /** Both branches must be among `heads`. */
  openPull(proposal: Proposal, heads: Heads, act: Act): Pull {
    const { head, base } = proposal;
    if (this.pulls.some((it) => it.state === "open" && it.head === head && it.base === base))
      throw refusePull(`A pull request already exists for ${this.owner}:${head}.`);
    const number = Math.max(FIRST_PULL, ...this.threads.map((thread) => thread.number + 1));
    const pull = new Pull(number, proposal, heads, act);
    this.pulls.push(pull);
    return pull;
  }

  #threadOf(issue: Issue): Thread {
    let thread = this.#threads.get(issue);
    if (!thread) {
      const { secondsAgo } = issue;
      thread = new Thread(issue, secondsAgo === undefined ? this.createdAt : now() - secondsAgo);
      this.#threads.set(issue, thread);
    }
    return thread;
  }
}

export class Repositories {
  readonly issues: Record<string, Issue[]> = {};
  readonly #known: Repository[] = [];
  readonly #byName = new Map<string, Repository>();
  readonly #createdAt = now() - 3600;

  /** A repository keeps its id and its pull requests when its list is replaced, or is given a second name. */
  all(): Repository[] {
    const present = new Set<Repository>();
    for (const [name, issues] of Object.entries(this.issues)) {
      let repository = this.#byName.get(name) ?? this.#known.find((it) => it.issues === issues);
      if (!repository) {
        repository = new Repository(this.#known.length + 1, this.#createdAt);
        this.#known.push(repository);
      }
      repository.name = name;
      repository.issues = issues;
      this.#byName.set(name, repository);
      present.add(repository);
    }
    return [...present];
  }

  named(name: string): Repository | undefined {
    this.all();
    const known = Object.keys(this.issues).find((key) => sameName(key, name));
    return known === undefined ? undefined : this.#byName.get(known);
  }
}
