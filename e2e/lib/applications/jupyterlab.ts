// JupyterLab with a Python kernel, on a folder of its own.
import { randomUUID } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { cached, run } from "../peers.ts";
import { type Application, freePort, serve, temporaryFolder } from "./application.ts";

const JUPYTERLAB = "jupyterlab==4.7.0";

export interface JupyterLab extends Application {
  /** The folder that its file browser shows, which starts empty. */
  readonly folder: string;
}

/** Its `url` carries the token that signs a browser in. */
export async function startJupyterLab(): Promise<JupyterLab> {
  const packages = await cached(JUPYTERLAB, (folder) =>
    run("python3", ["-m", "pip", "install", "--target", folder, JUPYTERLAB]),
  );
  await using cleanup = new AsyncDisposableStack();
  const home = await temporaryFolder(cleanup, "jupyterlab");
  const folder = join(home, "notebooks");
  await mkdir(folder);
  const port = await freePort();
  const token = randomUUID();
  await serve(cleanup, {
    program: "python3",
    args: [
      "-m",
      "jupyterlab",
      "--no-browser",
      "--allow-root",
      "--ip=127.0.0.1",
      `--port=${port}`,
      "--ServerApp.port_retries=0",
      `--ServerApp.root_dir=${folder}`,
      `--IdentityProvider.token=${token}`,
      // These three keep it from asking the internet for news, updates and extensions.
      "--LabApp.news_url=",
      "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
      "--LabApp.extension_manager=readonly",
    ],
    home,
    env: {
      PYTHONPATH: packages,
      JUPYTER_PATH: join(packages, "share/jupyter"),
      JUPYTER_CONFIG_PATH: join(packages, "etc/jupyter"),
      JUPYTERLAB_DIR: join(packages, "share/jupyter/lab"),
    },
    probe: `http://127.0.0.1:${port}/api`,
  });
  const running = cleanup.move();
  return {
    url: `http://127.0.0.1:${port}/lab?token=${token}`,
    folder,
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
