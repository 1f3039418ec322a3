// Git over HTTP: GitHub's checks of the token, and then the real `git http-backend`.
import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gitEnvironment } from "./git.ts";
import type { Reply } from "./replies.ts";
import type { Incoming } from "./requests.ts";
import type { State } from "./state.ts";
import { accountCanPush, covers, reaches } from "./tokens.ts";

const GIT_PATH = /^\/([^/]+\/[^/]+?)(?:\.git)?(\/info\/refs|\/git-(?:upload|receive)-pack)$/;

export const isGit = (path: string) => GIT_PATH.test(path);

export function installPushHook(folder: string): void {
  mkdirSync(join(folder, "hooks"));
  const script = '#!/bin/sh\nexec "$NODE" "$PUSH_HOOK"\n';
  writeFileSync(join(folder, "hooks/proc-receive"), script, { mode: 0o755 });
}

/** Git shows a plain text error to its user, after "remote:". */
function refuse(status: number, message: string): Reply {
  const headers: Reply["headers"] = { "content-type": "text/plain; charset=UTF-8" };
  if (status === 401) headers["www-authenticate"] = 'Basic realm="GitHub"';
  return { status, headers, body: `${message}\n` };
}

/** Any name is a repository here, even one that has no list of issues. */
export async function answerGit(state: State, request: Incoming): Promise<Reply> {
  const [, name = "", path = ""] = GIT_PATH.exec(request.path)!;
  const grant = state.tokens.find(request.token ?? "");
  if (!grant || !/^basic /i.test(request.headers.authorization ?? ""))
    return refuse(
      401,
      "Invalid username or token. Password authentication is not supported for Git operations.",
    );
  if (state.git.remote || !reaches(grant, name, state.people))
    return refuse(404, "Repository not found.");

  const service = path === "/info/refs" ? request.query.service : path.slice(1);
  const pushing = service === "git-receive-pack";
  if (!covers(grant.permissions.contents, pushing ? "write" : "read"))
    return refuse(403, "Write access to repository not granted.");
  if (pushing && !accountCanPush(grant, state.people))
    return refuse(403, `Permission to ${name}.git denied to ${grant.login}.`);

  const reply = await runBackend(state, request, path, grant.login);
  // Reading the branches moves the pull requests, which so get the time of the push.
  if (pushing && request.method === "POST") await state.git.heads();
  return reply;
}

async function runBackend(
  { git, pushRules }: State,
  request: Incoming,
  path: string,
  login: string,
): Promise<Reply> {
  const hasRules = pushRules.protect.length > 0 || pushRules.violation !== undefined;
  const env = {
    ...gitEnvironment({
      "uploadpack.allowFilter": "true",
      "uploadpack.allowAnySHA1InWant": "true",
      "receive.fsckObjects": "true",
      ...(hasRules && { "receive.procReceiveRefs": "refs" }),
    }),
    GIT_PROJECT_ROOT: git.folder,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"] as string | undefined,
    PATH_INFO: path,
    QUERY_STRING: request.url.search.slice(1),
    REQUEST_METHOD: request.method,
    REMOTE_USER: login,
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    NODE: process.execPath,
    PUSH_HOOK: join(import.meta.dirname, "push-hook.ts"),
    PUSH_RULES: JSON.stringify(pushRules),
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  // The backend does not read the rest of a request that it refuses.
  backend.stdin.on("error", () => {}).end(request.bytes);
  const output = await buffer(backend.stdout);

  const end = output.indexOf("\r\n\r\n");
  const head = output.subarray(0, end).toString();
  const fields = [...head.matchAll(/^([\w-]+): (.*)$/gm)];
  const { status = "200", ...headers } = Object.fromEntries(
    fields.map((field) => [field[1]!.toLowerCase(), field[2]!]),
  );
  return { status: parseInt(status), headers, body: output.subarray(end + 4) };
}
