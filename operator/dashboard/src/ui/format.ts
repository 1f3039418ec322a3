// Values as a person reads them.
import type { Api } from "../api/types.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** `needs_human` as "Needs human". */
export const words = (name: string) => capital(name.replaceAll("_", " "));

/** A first word such as `spec.forkFrom` is a name, and keeps its case. */
export const sentence = (text: string) =>
  (/^[a-z]+( |$)/.test(text) ? capital(text) : text) + (/[.!?]$/.test(text) ? "" : ".");

export const explain = (error: unknown) =>
  sentence(error instanceof Error ? error.message : String(error));

export const count = (n: number, noun: string) =>
  `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** An id without its namespace. */
export const bare = (id: string) => id.slice(id.indexOf(".") + 1);

/** A user's name without the prefix that RBAC knows it by. */
export const person = (name: string) => name.slice(name.lastIndexOf(":") + 1);

export function actorName(actor: Api["Actor"]): string {
  if (actor.kind === "admin") return "The admin";
  if (actor.kind === "cursor") return bare(actor.name);
  return /^guest:[0-9a-f]{16}$/.test(actor.name) ? "A guest" : person(actor.name);
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.floor(seconds / 3600)} h`
    : `${Math.floor(seconds / 86_400)} days`;
}

export const moment = (time: string) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function bytes(n: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${Number((n / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function usage({
  input_tokens = 0,
  output_tokens = 0,
  turns,
  cost_usd,
  duration_ms,
}: Api["Usage"]): string {
  const tokens =
    input_tokens + output_tokens > 0 &&
    `${compact.format(input_tokens)} in, ${compact.format(output_tokens)} out`;
  const cost = cost_usd != null && `$${cost_usd.toFixed(cost_usd < 0.01 ? 4 : 2)}`;
  return [tokens, turns && count(turns, "turn"), cost, duration_ms && duration(duration_ms)]
    .filter(Boolean)
    .join(" · ");
}

export const json = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value, null, 2);
