// Gitea with an empty SQLite database, and its API for preparing and checking what a test does in the browser.
import assert from "node:assert/strict";
import { copyFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  type Application,
  condaPackage,
  freePort,
  serve,
  temporaryFolder,
  unprivilegedOwner,
} from "./application.ts";

const GITEA = "gitea=1.25.5";

export interface Account {
  name: string;
  password: string;
}

export interface Gitea extends Application {
  /** Calls `/api/v1<path>`, which must succeed, and returns its JSON. */
  api(account: Account, method: string, path: string, body?: object): Promise<any>;
  /** Makes an account by posting the registration form. */
  register(account: Account): Promise<void>;
}

const settings = (port: number) => `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`;

export async function startGitea(): Promise<Gitea> {
  // Its only dependency is git, which the host has.
  const prefix = await condaPackage(GITEA, ["--no-deps"]);
  await using cleanup = new AsyncDisposableStack();
  const home = await temporaryFolder(cleanup, "gitea");
  const port = await freePort();
  const url = `http://127.0.0.1:${port}/`;
  const program = join(home, "gitea");
  const config = join(home, "app.ini");
  await writeFile(config, settings(port));

  // Gitea refuses to run as root. It runs from a copy, because another user cannot read root's cache.
  await copyFile(join(prefix, "bin/gitea"), program);
  const user = await unprivilegedOwner(home, config);
  const args = ["web", "--work-path", home, "--config", config];
  await serve(cleanup, {
    program,
    args,
    home,
    env: { PATH: "/usr/bin:/bin" },
    probe: `${url}api/healthz`,
    ...user,
  });

  const running = cleanup.move();
  return {
    url,
    async api({ name, password }, method, path, body) {
      const headers = {
        authorization: `Basic ${btoa(`${name}:${password}`)}`,
        "content-type": "application/json",
      };
      const response = await fetch(`${url}api/v1${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
      });
      const text = await response.text();
      assert.ok(response.ok, `${method} ${path} gave ${response.status}: ${text}`);
      return text && JSON.parse(text);
    },
    async register({ name, password }) {
      const body = new URLSearchParams({
        user_name: name,
        email: `${name}@example.com`,
        password,
        retype: password,
      });
      const response = await fetch(`${url}user/sign_up`, {
        method: "POST",
        body,
        redirect: "manual",
      });
      assert.equal(response.status, 303, `${name} was not registered`);
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
