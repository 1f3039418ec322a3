// Every request goes through here, so that a read never wakes a workspace and a 401 always leads to sign-in.
import type { paths } from "#api";
import { signal } from "@preact/signals";
import createClient from "openapi-fetch";
import { learnClock } from "./clock.ts";
import type { Api } from "./types.ts";

/** Whether the gateway has refused this page's cookie, or the lack of one. */
export const unauthorized = signal(false);

export class ApiError extends Error {
  readonly code: Api["Code"];

  constructor({ error, code }: Api["Error"]) {
    super(error);
    this.code = code;
  }
}

export const hasCode = (error: unknown, code: Api["Code"]) =>
  error instanceof ApiError && error.code === code;

/** An address to read from, which wakes nothing unless it has a `wake` of its own. */
export function readUrl(path: string, query: Record<string, string | number> = {}): string {
  const url = new URL(path, location.href);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  if (!url.searchParams.has("wake")) url.searchParams.set("wake", "0");
  return url.href;
}

/** As `fetch`, but any failure is an `ApiError`. */
export async function send(input: string | Request, init?: RequestInit): Promise<Response> {
  const asked = new Request(input, init);
  const request =
    asked.method === "GET" ? new Request(readUrl(asked.url), { signal: asked.signal }) : asked;
  const response = await fetch(request).catch(() => {
    throw new ApiError({ code: "unavailable", error: "the gateway cannot be reached" });
  });
  learnClock(response);
  if (response.status === 401) unauthorized.value = true;
  if (!response.ok) throw await refusal(response);
  return response;
}

/** An ingress controller's own error page is not JSON. */
async function refusal(response: Response): Promise<ApiError> {
  const body: Api["Error"] | undefined = await response.json().catch(() => undefined);
  if (typeof body?.error === "string") return new ApiError(body);
  return proxyRefusal(response.status, response.headers.get("server"));
}

/** Words a refusal that is not Agora's own. `server` is the header in which a proxy names itself. */
export function proxyRefusal(status: number, server: string | null): ApiError {
  const proxy = `a proxy in front of Agora${server ? ` (${server.slice(0, 60)})` : ""}`;
  const refusal = (code: Api["Code"], cause: string) =>
    new ApiError({ code, error: `${cause} (HTTP ${status})` });
  if (status === 413) return refusal("too_large", `${proxy} refuses a request this large`);
  if ([408, 504, 524].includes(status))
    return refusal("unavailable", `${proxy} gave up waiting, so the call may have run`);
  if (status < 500) return refusal("unavailable", `${proxy} refused the request`);
  return refusal("unavailable", `${proxy} says that the gateway is not answering`);
}

export const api = createClient<paths>({ fetch: send });

/** The options of a call whose path has an `{id}`. */
export const at = (id: string) => ({ params: { path: { id } } });

export async function body<T>(reply: Promise<{ data?: T }>): Promise<T> {
  const { data } = await reply;
  if (data === undefined) throw new ApiError({ code: "internal", error: "the reply was empty" });
  return data;
}

export const items = async <T>(reply: Promise<{ data?: { items: T[] } }>) =>
  (await body(reply)).items;
