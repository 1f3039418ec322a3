// The forms that the API's replies share: JSON, errors and pages.
import { STATUS_CODES } from "node:http";

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string | Buffer;
}

export function json(status: number, body: unknown, headers: Record<string, string> = {}): Reply {
  return {
    status,
    headers: { "content-type": "application/json; charset=utf-8", ...headers },
    body: JSON.stringify(body),
  };
}

function errorBody(status: number, message: string, errors?: object[]): object {
  return {
    message,
    errors,
    documentation_url: "https://docs.github.com/rest",
    status: `${status}`,
  };
}

/** A route throws this to answer with one of GitHub's errors. */
export class Refusal extends Error {
  readonly reply: Reply;

  constructor(status: number, message: string, errors?: object[]) {
    super(errors ? `${message}: ${JSON.stringify(errors)}` : message);
    this.reply = json(status, errorBody(status, message, errors));
  }
}

export const notFound = () => new Refusal(404, "Not Found");
export const validationFailed = (error: object) => new Refusal(422, "Validation Failed", [error]);
export const invalidRequest = (reason: string) => new Refusal(422, `Invalid request.\n\n${reason}`);

/** An error that a test asks for. Without a `message` it has the one that GitHub gives with that status and headers. */
export interface Failure {
  status: number;
  headers?: Record<string, string>;
  message?: string;
}

function usualMessage({ status, headers = {} }: Failure): string {
  if (status === 401) return "Bad credentials";
  if (headers["x-ratelimit-remaining"] === "0") return "API rate limit exceeded for user ID 1.";
  if (status === 429 || (status === 403 && headers["retry-after"]))
    return "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
  return status >= 500 ? "Server Error" : (STATUS_CODES[status] ?? "Error");
}

export function failureReply(failure: Failure): Reply {
  const { status, headers, message = usualMessage(failure) } = failure;
  return json(status, errorBody(status, message), headers);
}

function positive(text: string | null, otherwise: number): number {
  const number = Number(text);
  return Number.isInteger(number) && number > 0 ? number : otherwise;
}

/** The page of `items` that the query of `url` asks for. Its links are `url` with other page numbers. */
export function page<T>(items: T[], shape: (item: T) => object, url: URL, most: number): Reply {
  const size = Math.min(positive(url.searchParams.get("per_page"), 30), most);
  const number = positive(url.searchParams.get("page"), 1);
  const last = Math.ceil(items.length / size);
  const link = (to: number, relation: string) => {
    const target = new URL(url);
    target.searchParams.set("page", `${to}`);
    return `<${target}>; rel="${relation}"`;
  };
  const links = [];
  if (number > 1) links.push(link(number - 1, "prev"));
  if (number < last) links.push(link(number + 1, "next"), link(last, "last"));
  if (number > 1) links.push(link(1, "first"));
  const shown = items.slice((number - 1) * size, number * size).map(shape);
  return json(200, shown, links.length > 0 ? { link: links.join(", ") } : {});
}
