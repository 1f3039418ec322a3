// code-server, which is VS Code in a browser, on a git repository of its own.
import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../peers.ts";
import { type Application, condaPackage, freePort, serve, temporaryFolder } from "./application.ts";

const CODE_SERVER = "code-server=4.114.0";

export interface CodeServer extends Application {
  /** The repository that it opens. */
  readonly folder: string;
  /** What its first page asks for. */
  readonly password: string;
}

/** The repository starts with one commit, which holds `files`. */
export async function startCodeServer(files: Record<string, string>): Promise<CodeServer> {
  const prefix = await condaPackage(CODE_SERVER);
  await using cleanup = new AsyncDisposableStack();
  const home = await temporaryFolder(cleanup, "code-server");
  const folder = join(home, "project");
  await mkdir(folder);
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const git = (...args: string[]) =>
    run("git", ["-C", folder, ...args], { PATH: process.env.PATH, HOME: home });
  await git("init", "--initial-branch=main");
  await git("add", ".");
  await git(
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--message=Start",
  );

  // It would otherwise announce every port that another test opens on this machine.
  const data = join(home, "data");
  await mkdir(join(data, "User"), { recursive: true });
  await writeFile(
    join(data, "User/settings.json"),
    JSON.stringify({ "remote.autoForwardPorts": false }),
  );

  const password = randomUUID();
  const address = `127.0.0.1:${await freePort()}`;
  await serve(cleanup, {
    program: join(prefix, "bin/node"),
    args: [
      join(prefix, "share/code-server/out/node/entry.js"),
      `--bind-addr=${address}`,
      `--user-data-dir=${data}`,
      "--disable-telemetry",
      "--disable-update-check",
    ],
    home,
    // Without a gallery it asks the internet nothing about extensions.
    env: { EXTENSIONS_GALLERY: "{}", PASSWORD: password },
    probe: `http://${address}/healthz`,
  });
  const running = cleanup.move();
  return {
    url: `http://${address}/?folder=${folder}`,
    folder,
    password,
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
