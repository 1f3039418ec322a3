// The routes that an App calls with its JWT.
import type { Call, Routes } from "./call.ts";
import { sameName } from "./people.ts";
import { invalidRequest, json, notFound, Refusal } from "./replies.ts";
import type { Repository } from "./repository.ts";
import { appPermissions } from "./shapes.ts";
import { now, timestamp } from "./time.ts";
import { covers, type Level, type Permissions } from "./tokens.ts";

function installedOn({ state }: Call): Repository[] {
  const names = state.app.repositories;
  if (!names) return state.repositories.all();
  return names.flatMap((name) => state.repositories.named(name) ?? []);
}

/** The repositories that the request limits the token to, if it does. Their names are without the owner. */
function chosenRepositories(call: Call): Repository[] | undefined {
  const { repositories: names = [], repository_ids: ids = [] } = call.input();
  if (!Array.isArray(names) || !Array.isArray(ids))
    throw invalidRequest("'repositories' and 'repository_ids' must be arrays.");
  const installed = installedOn(call);
  const chosen = [
    ...names.map((name) => installed.find((it) => sameName(it.name, `${it.owner}/${name}`))),
    ...ids.map((id) => installed.find((it) => it.id === id)),
  ];
  if (!chosen.every((repository) => repository !== undefined))
    throw new Refusal(
      422,
      "There is at least one repository that does not exist or is not accessible to the parent installation.",
    );
  return chosen.length > 0 ? chosen : undefined;
}

function chosenPermissions(call: Call): Permissions {
  const granted: Record<string, Level> = { ...call.state.app.permissions, metadata: "read" };
  const wanted: Record<string, Level> = call.input().permissions ?? {};
  for (const [area, level] of Object.entries(wanted)) {
    if (level !== "read" && level !== "write")
      throw new Refusal(
        422,
        "There is at least one permission action that is not supported. It should be one of: 'read', 'write' or 'admin'.",
      );
    if (!covers(granted[area], level))
      throw new Refusal(422, "The permissions requested are not granted to this installation.");
  }
  return Object.keys(wanted).length > 0 ? wanted : granted;
}

export const appRoutes: Routes = {
  "GET /repos/{owner}/{repo}/installation"(call) {
    call.state.app.authenticate(call.request.headers.authorization);
    const repository = call.state.repositories.named(call.repositoryName);
    if (!repository || !installedOn(call).includes(repository)) throw notFound();
    return json(200, call.shapes.installation(repository));
  },

  "POST /app/installations/{installation_id}/access_tokens"(call) {
    const { app, tokens } = call.state;
    app.authenticate(call.request.headers.authorization);
    if (Number(call.parameters.installation_id) !== app.installationId) throw notFound();
    if (app.suspended) throw new Refusal(403, "This installation has been suspended");
    const chosen = chosenRepositories(call);
    const permissions = chosenPermissions(call);
    const repositories = chosen?.map(({ name }) => name) ?? app.repositories;
    const expiresAt = now() + app.tokenLifetime;
    const grant = { login: app.login, permissions, repositories, expiresAt };
    return json(201, {
      token: tokens.issue({ kind: "installation", ...grant }),
      expires_at: timestamp(expiresAt),
      permissions: appPermissions(permissions),
      repository_selection: repositories ? "selected" : "all",
      repositories: chosen?.map((repository) => call.shapes.repository(repository)),
    });
  },
};
