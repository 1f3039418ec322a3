// A standalone workspace with the credential `shop`, which the manual's examples grant.
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Standalone } from "./standalone.ts";

export async function podWithShopLogin(): Promise<Standalone> {
  const stateDir = await mkdtemp(join(tmpdir(), "agora-"));
  const file = join(stateDir, "credentials.json");
  const shop = { name: "shop", origins: ["https://shop.example"], values: { password: "made up" } };
  await writeFile(file, JSON.stringify({ credentials: [shop] }), { mode: 0o600 });
  return Standalone.start({ stateDir, args: ["--credentials", file] });
}
