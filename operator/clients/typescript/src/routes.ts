// The API's routes as types, and the rules that put values into their addresses.
import type { paths } from "./api.generated.js";
import type { CallOptions } from "./types.js";

export type Method = "GET" | "POST" | "PUT" | "DELETE";

/** The routes that have this method, as the OpenAPI document spells them. */
export type Route<M extends Method> = {
  [R in keyof paths]: paths[R] extends Record<Lowercase<M>, object> ? R : never;
}[keyof paths];

type Operation<M extends Method, R extends keyof paths> = paths[R][Lowercase<M>];
type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;

export type Input<M extends Method, R extends keyof paths> = CallOptions &
  (Operation<M, R> extends { parameters: infer Places; requestBody?: infer Body }
    ? Omit<Places, "header" | "cookie"> & { body?: Json<Body> }
    : never);

export type Output<M extends Method, R extends keyof paths> =
  Operation<M, R> extends { responses: infer Replies }
    ? Json<Replies[Exclude<keyof Replies, "default">]>
    : never;

export interface Places {
  path?: Record<string, unknown> | undefined;
  query?: Record<string, unknown> | undefined;
}

/** Fills in a route. No value can lead to another route, or add to the query. */
export function address(route: string, { path = {}, query = {} }: Places): string {
  const filled = route.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = path[name];
    if (typeof value !== "string") throw new TypeError(`the ${name} must be a string`);
    return name === "path" ? filePath(value) : segment(name, value);
  });
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== null) search.set(name, String(value));
  }
  return search.size === 0 ? filled : `${filled}?${search}`;
}

/** Proxies resolve `.` and `..` however they are written, so those cannot be sent. */
function segment(name: string, value: string): string {
  if (["", ".", ".."].includes(value) || value.includes("/") || /\p{Surrogate}/u.test(value)) {
    throw new TypeError(`${JSON.stringify(value)} is not allowed in the ${name}`);
  }
  return encodeURIComponent(value);
}

function filePath(path: string): string {
  const names = namesIn(path);
  if (names.length === 0) throw new TypeError("the path must name something in the home folder");
  return names.map((name) => segment("path", name)).join("/");
}

/** The names along a path in home. Home itself has none. */
export function namesIn(path: string): string[] {
  if (path.startsWith("/")) {
    throw new TypeError(`${JSON.stringify(path)} must be relative to the workspace's home folder`);
  }
  const names = path.split("/");
  if (names[0] === "~") names.shift();
  return names.filter((name) => name !== "" && name !== ".");
}
