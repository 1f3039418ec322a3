// The routes that tell who the caller is, and what an account may do in a repository.
import type { Routes } from "./call.ts";
import { isBot, type Role, roleOf, sameName } from "./people.ts";
import { json, Refusal } from "./replies.ts";
import { abilities } from "./shapes.ts";
import { accountCanPush, notAccessible } from "./tokens.ts";

/** The field `permission` is older than the roles `triage` and `maintain`. */
const LEGACY_PERMISSION: Record<Role, string> = {
  none: "none",
  read: "read",
  triage: "read",
  write: "write",
  maintain: "write",
  admin: "admin",
};

export const accountRoutes: Routes = {
  "GET /user"(call) {
    const grant = call.grant();
    if (grant.kind === "installation") throw new Refusal(403, notAccessible(grant));
    return json(200, call.shapes.publicUser(grant.login));
  },

  "GET /repos/{owner}/{repo}"(call) {
    const repository = call.repository();
    return json(200, {
      ...call.shapes.repository(repository),
      // These are the account's abilities, whatever the token may do. For an installation all are false.
      permissions: abilities(roleOf(call.state.people, call.grant().login)),
      network_count: 0,
      subscribers_count: 0,
    });
  },

  "GET /repos/{owner}/{repo}/collaborators/{username}/permission"(call) {
    call.repository();
    const { people } = call.state;
    if (!accountCanPush(call.grant(), people))
      throw new Refusal(403, "Must have push access to view collaborator permission.");
    const asked = call.parameters.username!;
    const login = Object.keys(people).find((known) => sameName(known, asked));
    if (!login || isBot(login)) throw new Refusal(404, `${asked} is not a user`);
    const role = roleOf(people, login);
    const role_name = role === "none" ? "" : role;
    return json(200, {
      permission: LEGACY_PERMISSION[role],
      role_name,
      user: { ...call.shapes.simpleUser(login), permissions: abilities(role), role_name },
    });
  },
};
