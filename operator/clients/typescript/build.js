// Generates the API's types, checks the sources against them, and compiles the package into dist/.
import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

const here = import.meta.dirname;
const repository = join(here, "../../..");
const apiDocument = join(repository, "docs/openapi.json");
const generator = join(repository, "node_modules/openapi-typescript/bin/cli.js");
const compiler = join(repository, "node_modules/typescript/bin/tsc");

/** Standard output is left to `npm pack`, whose callers read the tarball's name from it. */
function run(program, args) {
  const stdio = ["ignore", process.stderr, process.stderr];
  const { error, status } = spawnSync(program, args, { cwd: here, stdio });
  if (error) throw error;
  if (status !== 0) process.exit(1);
}

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

const { version } = readJson(apiDocument).info;
if (readJson(join(here, "package.json")).version !== version) {
  throw new Error(`Agora is at ${version}: set that version in ${join(here, "package.json")}`);
}

if (!existsSync(generator) || !existsSync(compiler)) {
  // This npm would otherwise inherit the `--dry-run` or `--omit` of the one that packs.
  run("npm", ["ci", "--prefix", repository, "--include=dev", "--dry-run=false", "--no-audit"]);
}

rmSync(join(here, "dist"), { recursive: true, force: true });
run(process.execPath, [
  generator,
  apiDocument,
  "--default-non-nullable=false",
  "--output=src/api.generated.ts",
]);
run(process.execPath, [compiler]);
copyFileSync(join(repository, "LICENSE"), join(here, "LICENSE"));
