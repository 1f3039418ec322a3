// A user's project outside the checkout, with the TypeScript client installed from its tarball.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { example } from "./manual.ts";

export const REPO = join(import.meta.dirname, "../..");
export const PACKAGE = "operator/clients/typescript";

/** Rejects with all that the program printed. It inherits none of Agora's variables. */
async function output(cwd: string, program: string, args: string[], env: object = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("AGORA_"));
  const options = { cwd, env: { ...Object.fromEntries(inherited), ...env }, timeout: 300_000 };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) =>
    Promise.reject(new Error(`${error.message}${error.stdout}`)),
  );
  return stdout.trim();
}

/** The examples under these headings of the manual, as one program. */
export function examples(...headings: string[]): string {
  return headings.map((heading) => example("typescript.md", heading, "ts")).join("\n");
}

export class Project {
  readonly folder: string;
  /** The tarball's file name. */
  readonly tarball: string;

  private constructor(folder: string, tarball: string) {
    this.folder = folder;
    this.tarball = tarball;
  }

  static async create(checkout = REPO): Promise<Project> {
    const folder = await mkdtemp(join(tmpdir(), "agora-typescript-"));
    const pack = ["pack", "--silent", "--no-update-notifier", "--pack-destination", folder];
    const tarball = await output(join(checkout, PACKAGE), "npm", pack);
    await writeFile(join(folder, "package.json"), JSON.stringify({ type: "module" }));
    await output(folder, "npm", ["install", "--offline", "--no-audit", `./${tarball}`]);
    return new Project(folder, tarball);
  }

  /** Adds packages that the checkout has installed, which needs no network. */
  async add(...packages: string[]): Promise<void> {
    for (const name of packages) {
      const link = join(this.folder, "node_modules", name);
      await mkdir(dirname(link), { recursive: true });
      await symlink(join(REPO, "node_modules", name), link);
    }
  }

  /** The installed client, for use in the test's own process. */
  load(): Promise<any> {
    return import(join(this.folder, "node_modules/agora-client/dist/index.js"));
  }

  /** Runs a program, and gives what it printed. */
  async run(source: string, env: Record<string, string>): Promise<string> {
    const file = `program-${crypto.randomUUID()}.ts`;
    await writeFile(join(this.folder, file), source);
    return output(this.folder, process.execPath, [file], env);
  }

  async checkTypes(sources: string[], ...flags: string[]): Promise<void> {
    const files = sources.map((_, index) => `consumer-${index}.ts`);
    for (const [index, file] of files.entries()) {
      await writeFile(join(this.folder, file), sources[index]!);
    }
    const strict = ["--strict", "--noUncheckedIndexedAccess", "--exactOptionalPropertyTypes"];
    const target = ["--noEmit", "--module", "nodenext", "--target", "esnext"];
    const compiler = join(REPO, "node_modules/.bin/tsc");
    await output(this.folder, compiler, [...strict, ...target, ...flags, ...files]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}
