// Agora as it was at an earlier commit, for a bench that measures what a change costs.
import { mkdir, rename, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { cached, run } from "./peers.ts";

const REPO = join(import.meta.dirname, "../..");

/** The last commit in which a workspace's traffic went through no proxy. */
export const LAST_WITHOUT_PROXY = "824c269";

/** The folder of that commit's optimised binaries. The first call builds them, which takes as long as `make build`. */
export async function builtAt(commit: string): Promise<string> {
  const id = (await run("git", ["-C", REPO, "rev-parse", "--verify", `${commit}^{commit}`])).trim();
  const folder = await cached(`agora-${id}`, async (folder) => {
    const source = join(folder, "source");
    await mkdir(source);
    await run("git", ["-C", REPO, "archive", "--output", join(source, "source.tar"), id]);
    await run("tar", ["--extract", "--directory", source, "--file", join(source, "source.tar")]);
    await symlink(join(REPO, "node_modules"), join(source, "node_modules"));
    // Cargo could take two checkouts' crates for the same, so this one has a target folder of its own.
    const env = { ...process.env, CARGO_TARGET_DIR: join(source, "target") };
    await run(
      "make",
      ["--directory", source, "--assume-old=install", "--assume-old=needs-build", "build-release"],
      env,
    );
    await rename(join(source, "dist/bin"), join(folder, "bin"));
    await rm(source, { recursive: true });
  });
  return join(folder, "bin");
}
