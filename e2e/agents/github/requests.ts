// A request as the routes see it, and as the log keeps it.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import type { Repositories } from "./repository.ts";

export interface LoggedRequest {
  method: string;
  /** It is the same however the route was reached: without Enterprise Server's prefix, and with a repository's name. */
  path: string;
  query: Record<string, string>;
  url: URL;
  headers: IncomingHttpHeaders;
  /** The token or JWT, from either kind of Authorization header. */
  token: string | undefined;
  /** The body, if it is JSON. */
  body: any;
  /** The status of the reply, once one has been sent. */
  status?: number;
}

export interface Incoming extends LoggedRequest {
  bytes: Buffer;
}

function tokenIn(authorization = ""): string | undefined {
  const [, scheme, value] = /^(bearer|token|basic) +(\S+)$/i.exec(authorization) ?? [];
  if (scheme?.toLowerCase() !== "basic") return value;
  const [user, password] = Buffer.from(value!, "base64").toString().split(":");
  return password || user;
}

function plainPath(path: string, repositories: Repositories): string {
  if (path === "/api/graphql") return "/graphql";
  // Enterprise Server has no GraphQL under the REST API's prefix.
  if (path === "/api/v3/graphql") return path;
  return path.replace(/^\/api\/v3(?=\/)/, "").replace(/^\/repositories\/(\d+)/, (whole, id) => {
    const repository = repositories.all().find((it) => it.id === Number(id));
    return repository ? `/repos/${repository.name}` : whole;
  });
}

export function parseJson(bytes: Buffer): any {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

export async function readRequest(
  message: IncomingMessage,
  origin: string,
  repositories: Repositories,
): Promise<{ logged: LoggedRequest; bytes: Buffer }> {
  const bytes = await buffer(message);
  const url = new URL(message.url!, origin);
  const logged = {
    method: message.method!,
    path: plainPath(url.pathname, repositories),
    query: Object.fromEntries(url.searchParams),
    url,
    headers: message.headers,
    token: tokenIn(message.headers.authorization),
    body: parseJson(bytes),
  };
  return { logged, bytes };
}
