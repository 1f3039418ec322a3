// A client of the GitHub stand-in, which checks every REST reply against GitHub's published description.
import assert from "node:assert/strict";
import { type TestContext } from "node:test";
import { GitHub, type Issue, TOKEN } from "../agents/github.ts";
import { findRoute } from "../agents/github/api.ts";
import { RestDescription } from "../agents/github/description.ts";
import { now } from "../agents/github/time.ts";

export const SHOP = "/repos/acme/shop";
export const PULLS = `${SHOP}/pulls`;
export const PROPOSAL = { title: "Count the pears", head: "work", base: "main" };
export const BY_TOKEN = "Resource not accessible by personal access token";
export const BY_APP = "Resource not accessible by integration";
export const EDITS = `query ($name: String = "shop", $number: Int = 1, $first: Int, $last: Int, $after: String) {
  repository(owner: "acme", name: $name) {
    issue(number: $number) {
      body title createdAt lastEditedAt
      userContentEdits(first: $first, last: $last, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { editedAt deletedAt diff editor { __typename login } }
      }
    }
  }
}`;

export const description = await RestDescription.load();

/** Calls the API with one token, and checks each reply against the description. */
export class Client {
  readonly #url: string;
  readonly #token: string | null;

  constructor(url: string, token: string | null = TOKEN) {
    this.#url = url;
    this.#token = token;
  }

  as(token: string | null): Client {
    return new Client(this.#url, token);
  }

  /** It is a POST if there is an input, which is sent as it is if it is a string. */
  async send(path: string, input?: object | string) {
    const method = input === undefined ? "GET" : "POST";
    const url = new URL(path, this.#url);
    const response = await fetch(url, {
      method,
      headers: {
        // The stand-in loses a request that comes on a connection which has been idle.
        connection: "close",
        ...(this.#token !== null && { authorization: `Bearer ${this.#token}` }),
      },
      body: typeof input === "string" ? input : JSON.stringify(input),
    });
    const { status, headers } = response;
    const body: any = await response.json();
    assert.ok(Math.abs(Date.parse(headers.get("date")!) - Date.now()) < 60_000);
    const plain = url.pathname.replace(/^\/api(\/v3)?/, "").replace("/repositories/1", SHOP);
    const route = findRoute(method, plain)?.route;
    if (route && route !== "POST /graphql") description.assertReply(route, status, body);
    else if (status !== 200) description.assertIs("basic-error", body);
    return { status, headers, body };
  }

  async must(path: string, input?: object): Promise<any> {
    const { status, body } = await this.send(path, input);
    assert.ok(status < 300, `${path} gave ${status}: ${JSON.stringify(body)}`);
    return body;
  }

  async numbers(path: string): Promise<number[]> {
    return (await this.must(path)).map(({ number }: any) => number);
  }

  /** The status and the most specific words of a refusal, in one line. */
  async refusal(path: string, input?: object | string): Promise<string> {
    const { status, body } = await this.send(path, input);
    const [error = body] = body.errors ?? [];
    return `${status} ${error.message ?? `${error.field} ${error.code}`}`;
  }
}

export async function start(t: TestContext, ...issues: Issue[]) {
  const github = await GitHub.start();
  t.after(() => github.close());
  github.issues["acme/shop"] = issues;
  return { github, api: new Client(github.url) };
}

export function assertAge(timestamp: string, seconds: number): void {
  assert.match(timestamp, /:\d\dZ$/);
  const age = now() - Date.parse(timestamp) / 1000;
  assert.ok(age >= seconds && age < seconds + 30, `${timestamp} is ${age} s old, not ${seconds}`);
}
