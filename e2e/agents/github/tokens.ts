// GitHub's three kinds of token, and what each may do.
import { randomBytes } from "node:crypto";
import { atLeast, LOGIN, type People, roleOf, sameName } from "./people.ts";
import { now } from "./time.ts";

export const TOKEN = "ghp_standInToken0123456789";

export type Level = "none" | "read" | "write";
export type Area = "contents" | "issues" | "pull_requests";
/** An area that is left out has the level `none`. */
export type Permissions = Partial<Record<Area, Level>>;

export const EVERYTHING: Permissions = {
  contents: "write",
  issues: "write",
  pull_requests: "write",
};

export interface Grant {
  kind: "classic" | "fine-grained" | "installation";
  login: string;
  permissions: Permissions;
  /** The full names of the repositories that the token is limited to, if it is. */
  repositories?: string[];
  expiresAt?: number;
}

export const covers = (held: Level | undefined, wanted: Level) =>
  held === "write" || wanted === "none" || held === wanted;

export function reaches(grant: Grant, repository: string, people: People): boolean {
  if (grant.kind !== "installation" && roleOf(people, grant.login) === "none") return false;
  return grant.repositories?.some((name) => sameName(name, repository)) ?? true;
}

/** A person's token can do no more than the person, whatever its permissions say. */
export const accountCanPush = (grant: Grant, people: People) =>
  grant.kind === "installation" || atLeast(roleOf(people, grant.login), "write");

export const notAccessible = (grant: Grant) =>
  `Resource not accessible by ${grant.kind === "installation" ? "integration" : "personal access token"}`;

function newToken(kind: Grant["kind"]): string {
  const random = (length: number) => randomBytes(length).toString("hex").slice(0, length);
  switch (kind) {
    case "classic":
      return `ghp_${random(36)}`;
    case "fine-grained":
      return `github_pat_${random(22)}_${random(59)}`;
    case "installation":
      // These were once 40 characters long. They now hold an App's id and a JWT, and so have dots and dashes.
      return `ghs_1_${random(36)}.${random(300)}-${random(40)}.${random(86)}`;
  }
}

export class Tokens {
  readonly #grants = new Map<string, Grant>([
    [TOKEN, { kind: "classic", login: LOGIN, permissions: EVERYTHING }],
  ]);

  issue(grant: Grant): string {
    const token = newToken(grant.kind);
    this.#grants.set(token, grant);
    return token;
  }

  revoke(token: string): void {
    this.#grants.delete(token);
  }

  /** Gives nothing for a token that is unknown, revoked or expired, which GitHub does not tell apart. */
  find(token: string): Grant | undefined {
    const grant = this.#grants.get(token);
    return now() < (grant?.expiresAt ?? Infinity) ? grant : undefined;
  }
}
