// A pull request, with its reviews.
import assert from "node:assert/strict";
import type { Heads } from "./git.ts";
import { type Act, type Comment, newId, Thread } from "./thread.ts";

export interface Proposal {
  title: string;
  body: string;
  head: string;
  base: string;
  draft: boolean;
}

export type Verdict = "APPROVED" | "CHANGES_REQUESTED" | "COMMENTED" | "DISMISSED";

export interface Review extends Comment {
  state: Verdict;
  commit: string;
}

/** A comment on a line. */
export interface Remark {
  body: string;
  path: string;
  line: number;
  inReplyTo?: number;
}

export interface ReviewComment extends Comment, Remark {
  review: Review;
}

export class Pull extends Thread {
  /** GitHub gives a pull request another id than the issue that it also is. */
  readonly pullId = newId();
  readonly head: string;
  readonly base: string;
  readonly draft: boolean;
  headSha: string;
  baseSha: string;
  merged: (Act & { commit: string }) | undefined;
  readonly reviews: Review[] = [];
  readonly reviewComments: ReviewComment[] = [];

  constructor(number: number, proposal: Proposal, heads: Heads, act: Act) {
    const { title, body, head, base, draft } = proposal;
    super({ number, title, body, author: act.by, assignee: null, pull_request: {} }, act.at);
    this.head = head;
    this.base = base;
    this.draft = draft;
    this.headSha = heads.get(head)!;
    this.baseSha = heads.get(base)!;
  }

  /** An open pull request moves with its branch, and closes if either branch is deleted. A closed one stays as it was. */
  follow(heads: Heads, at: number): void {
    if (this.state !== "open") return;
    const head = heads.get(this.head);
    const base = heads.get(this.base);
    if (!head || !base) {
      this.close(null, { by: this.author, at });
    } else if (head !== this.headSha) {
      this.headSha = head;
      this.baseSha = base;
      this.touch(at);
    }
  }

  review(state: Verdict, body: string, remarks: Remark[], act: Act): Review {
    const review = { id: newId(), state, body, commit: this.headSha, ...act };
    this.reviews.push(review);
    for (const remark of remarks)
      this.reviewComments.push({ id: newId(), review, ...remark, ...act });
    this.touch(act.at);
    return review;
  }

  markMerged(commit: string, act: Act): void {
    assert.equal(this.state, "open", `#${this.number} is not open`);
    this.merged = { commit, ...act };
    this.record({ event: "merged", commit }, act);
    this.close(null, act);
  }

  /** The numbers of the issues that the body names after one of GitHub's closing keywords. */
  get closes(): number[] {
    const keyword = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b/gi;
    return [...this.issue.body.matchAll(keyword)].map((match) => Number(match[1]));
  }
}
