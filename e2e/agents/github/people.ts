// The accounts that the stand-in knows. Each has the same role in every repository.
import { crc32 } from "node:zlib";

export const LOGIN = "robot";
export const MAINTAINER = "maintainer";

const ROLES = ["none", "read", "triage", "write", "maintain", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Person {
  role: Role;
  /** What GitHub shows beside the person's words. It does not tell whether they can push. */
  association: "OWNER" | "MEMBER" | "COLLABORATOR" | "CONTRIBUTOR" | "NONE";
}

export type People = Record<string, Person>;

export const usualPeople = (): People => ({
  [MAINTAINER]: { role: "admin", association: "OWNER" },
  colleague: { role: "write", association: "COLLABORATOR" },
  // GitHub does not show an App that someone is a member of an organization, if the membership is private.
  "private-member": { role: "write", association: "CONTRIBUTOR" },
  stranger: { role: "read", association: "NONE" },
  "github-actions[bot]": { role: "none", association: "NONE" },
  [LOGIN]: { role: "write", association: "COLLABORATOR" },
});

export const isBot = (login: string) => login.endsWith("[bot]");
export const accountId = (login: string) => crc32(login) >>> 4;
export const atLeast = (role: Role, least: Role) => ROLES.indexOf(role) >= ROLES.indexOf(least);
export const roleOf = (people: People, login: string) => people[login]?.role ?? "none";
export const associationOf = (people: People, login: string) =>
  people[login]?.association ?? "NONE";

/** GitHub compares the names of accounts and repositories without regard to case. */
export const sameName = (one: string, other: string) => one.toLowerCase() === other.toLowerCase();
