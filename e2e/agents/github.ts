// A stand-in for GitHub on this machine: the issues API with its paging, and real git over HTTP, both behind one token.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { closingWhenIdle } from "../lib/idle.ts";

export const TOKEN = "ghp_standInToken0123456789";
export const LOGIN = "robot";

export interface Issue {
  number: number;
  body: string;
  title?: string;
  assignee?: string;
  state?: string;
  pull_request?: object;
}

export class GitHub {
  url = "";
  /** By repository, oldest first. Every repository has the same commits. Two names for one list are a renaming. */
  readonly issues: Record<string, Issue[]> = {};
  /** While set, the answer to every request of the API. */
  outage: { status: number; headers?: Record<string, string> } | undefined;
  apiRequests = 0;
  /** GitHub may give fewer than were asked for. */
  pageSize = 100;
  readonly #folder = mkdtempSync(join(tmpdir(), "github-"));
  readonly #server = createServer(
    closingWhenIdle((request, response) => void this.#answer(request, response)),
  );

  static async start(host = "127.0.0.1"): Promise<GitHub> {
    const github = new GitHub();
    github.#git("init", "--initial-branch=main");
    github.commit("README", "first");
    await once(github.#server.listen(0, host), "listening");
    github.url = `http://${host}:${(github.#server.address() as AddressInfo).port}`;
    return github;
  }

  commit(path: string, text: string): void {
    writeFileSync(join(this.#folder, path), text);
    this.#git("add", path);
    this.#git(
      "-c",
      "user.name=Test",
      "-c",
      "user.email=test@example.test",
      "commit",
      "--message",
      `Add ${path}`,
    );
  }

  close(): void {
    this.#server.close().closeAllConnections();
    rmSync(this.#folder, { recursive: true });
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #git(...args: string[]): void {
    execFileSync("git", args, { cwd: this.#folder });
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url!, this.url);
    const json = (status: number, body: unknown, headers = {}) =>
      void response.writeHead(status, headers).end(JSON.stringify(body));
    const inRepository = /\.git(\/.*)/.exec(url.pathname)?.[1];
    const expected = inRepository ? `Basic ${btoa(`x-access-token:${TOKEN}`)}` : `Bearer ${TOKEN}`;
    if (request.headers.authorization !== expected)
      return json(
        401,
        { message: "Bad credentials" },
        { "www-authenticate": 'Basic realm="GitHub"' },
      );
    if (inRepository) return this.#serveGit(inRepository, url, request, response);

    this.apiRequests++;
    if (!request.headers["user-agent"])
      return json(403, { message: "Please make sure your request has a User-Agent header" });
    if (this.outage) return json(this.outage.status, { message: "Not now" }, this.outage.headers);
    if (url.pathname === "/user") return json(200, { login: LOGIN });
    const [, name = "", list] = /^\/repos\/([^/]+\/[^/]+)(\/issues)?$/.exec(url.pathname) ?? [];
    const issues = this.issues[name];
    if (!issues) return json(404, { message: "Not Found" });
    return list
      ? json(200, ...this.#page(issues, url))
      : json(200, { id: Object.values(this.issues).indexOf(issues) + 1, full_name: name });
  }

  #page(issues: Issue[], url: URL): [object[], object] {
    const query = Object.fromEntries(url.searchParams);
    const whole = issues.map((issue) => ({
      title: `Task ${issue.number}`,
      assignee: LOGIN,
      state: "open",
      html_url: `${this.url}/issues/${issue.number}`,
      ...issue,
    }));
    const found = whole.filter(
      ({ assignee, state }) =>
        assignee === (query.assignee ?? assignee) && state === (query.state ?? "open"),
    );
    if (query.direction !== "asc") found.reverse();
    const [page, size] = [
      Number(query.page ?? 1),
      Math.min(Number(query.per_page ?? 30), this.pageSize),
    ];
    const link = (to: number, relation: string) =>
      `<${url.origin}${url.pathname}?${new URLSearchParams({ ...query, page: `${to}` })}>; rel="${relation}"`;
    const links = [
      page > 1 && link(page - 1, "prev"),
      page * size < found.length && link(page + 1, "next"),
    ].filter(Boolean);
    return [
      found.slice((page - 1) * size, page * size),
      links.length > 0 ? { link: links.join(", ") } : {},
    ];
  }

  async #serveGit(
    path: string,
    url: URL,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: join(this.#folder, ".git"),
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: request.headers["git-protocol"] as string,
      PATH_INFO: path,
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin.on("error", () => {}));
    const reply = await buffer(backend.stdout);
    const end = reply.indexOf("\r\n\r\n");
    response
      .writeHead(
        200,
        reply
          .subarray(0, end)
          .toString()
          .split("\r\n")
          .flatMap((line) => line.split(": ")),
      )
      .end(reply.subarray(end + 4));
  }
}
