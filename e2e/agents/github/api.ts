// Finds the route for a request of the API, and does what GitHub does for every route.
import { hash } from "node:crypto";
import { accountRoutes } from "./account-routes.ts";
import { appRoutes } from "./app-routes.ts";
import { Call, type Routes } from "./call.ts";
import { graphqlRoute } from "./graphql-route.ts";
import { issueRoutes } from "./issue-routes.ts";
import { pullRoutes } from "./pull-routes.ts";
import { failureReply, notFound, Refusal, type Reply } from "./replies.ts";
import type { Incoming } from "./requests.ts";
import type { State } from "./state.ts";
import { now } from "./time.ts";

export const ROUTES: Routes = {
  ...accountRoutes,
  ...issueRoutes,
  ...pullRoutes,
  ...appRoutes,
  ...graphqlRoute,
};

const PATTERNS = Object.keys(ROUTES).map((route) => ({
  route,
  pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`),
}));

export function findRoute(method: string, path: string) {
  for (const { route, pattern } of PATTERNS) {
    const match = pattern.exec(`${method} ${path}`);
    if (!match) continue;
    const parameters: Record<string, string> = {};
    for (const [name, value] of Object.entries(match.groups ?? {}))
      parameters[name] = decodeURIComponent(value);
    return { route, parameters };
  }
  return undefined;
}

async function route(state: State, request: Incoming): Promise<Reply> {
  if (!request.headers["user-agent"])
    throw new Refusal(
      403,
      "Request forbidden by administrative rules. Please make sure your request has a User-Agent header",
    );
  if (state.settings.outage) return failureReply(state.settings.outage);
  const found = findRoute(request.method, request.path);
  if (!found) throw notFound();
  // Another server does not report its pushes, so the pull requests learn of them when someone asks.
  if (state.git.remote && /\/(issues|pulls)\b/.test(found.route)) await state.git.heads();
  return ROUTES[found.route]!(new Call(state, request, found.parameters));
}

export async function answerApi(state: State, request: Incoming): Promise<Reply> {
  let reply: Reply;
  try {
    reply = await route(state, request);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    reply = error.reply;
  }

  // GitHub sends these with its errors too, so their presence does not mean that a limit was reached.
  const headers: Reply["headers"] = {
    "x-ratelimit-limit": "5000",
    "x-ratelimit-remaining": "4999",
    "x-ratelimit-reset": `${now() + 3600}`,
    "x-ratelimit-resource": request.path === "/graphql" ? "graphql" : "core",
    ...reply.headers,
  };
  if (request.method === "GET" && reply.status === 200) {
    headers.etag = `W/"${hash("sha256", reply.body)}"`;
    if (request.headers["if-none-match"] === headers.etag)
      return { status: 304, headers, body: "" };
  }
  return { ...reply, headers };
}
