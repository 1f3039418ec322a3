// The Python client as a user gets it: built into a wheel, and installed outside the checkout.
import { execFile } from "node:child_process";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const CACHE = process.env.AGORA_CACHE ?? join(homedir(), ".cache/agora");
/** `e2e/install python` makes this. It has the client's dependencies, Playwright and the frameworks. */
export const PYTHON = join(CACHE, "python/bin/python");
const SOURCE = join(import.meta.dirname, "../../operator/clients/python");
const LONGEST_RUN_MS = 300_000;

const execute = promisify(execFile);

export interface Wheel extends AsyncDisposable {
  /** The wheel's file name. */
  name: string;
  /** Where programs run. It is removed with the wheel. */
  folder: string;
  /** Gives what the code prints. Of Agora's variables, it sees only those in `env`. */
  run(code: string, env?: Record<string, string>, args?: string[]): Promise<string>;
  /** The same for a program in e2e/python/. */
  runFile(name: string, env?: Record<string, string>, args?: string[]): Promise<string>;
}

export async function installWheel(): Promise<Wheel> {
  const folder = await mkdtemp(join(tmpdir(), "agora-python-"));
  const wheels = join(folder, "wheels");
  const packages = join(folder, "packages");
  const pip = (...args: string[]) =>
    execute(PYTHON, ["-m", "pip", ...args, "--no-deps", "--no-index", "--no-cache-dir"]);
  // As with `python -m build`, the wheel comes from the source archive, which must hold all that it needs.
  const archiving = ["-m", "hatchling", "build", "--target", "sdist", "--directory", folder];
  await execute(PYTHON, archiving, { cwd: SOURCE });
  const archive = join(folder, (await readdir(folder))[0]!);
  await pip("wheel", "--no-build-isolation", "--wheel-dir", wheels, archive);
  const name = (await readdir(wheels))[0]!;
  await pip("install", "--target", packages, join(wheels, name));

  const inherited = Object.entries(process.env).filter(([key]) => !key.startsWith("AGORA_"));
  async function python(args: string[], env: Record<string, string>): Promise<string> {
    const { stdout } = await execute(PYTHON, ["-B", ...args], {
      cwd: folder,
      env: { ...Object.fromEntries(inherited), PYTHONPATH: packages, ...env },
      timeout: LONGEST_RUN_MS,
      maxBuffer: 64 << 20,
    });
    return stdout;
  }
  return {
    name,
    folder,
    run: (code, env = {}, args = []) => python(["-c", code, ...args], env),
    runFile: (file, env = {}, args = []) =>
      python([join(import.meta.dirname, "../python", file), ...args], env),
    [Symbol.asyncDispose]: () => rm(folder, { recursive: true, force: true }),
  };
}
