// A standalone workspace with credentials, and the means to look for their values where they must not be.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BrowserAgent, refOf } from "./browser-agent.ts";
import { agentOf } from "./browsing.ts";
import { soon } from "./poll.ts";
import { SignInSite } from "./sign-in-site.ts";
import { type Caller, Standalone } from "./standalone.ts";

/** Every secret value has this in it, so that one search finds any of them in any escaping. */
export const CANARY = "Canary7Qx";
export const PASSWORD = `${CANARY} &=+"é\\<%`;
export const SEED = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
export const EVERY_PERMISSION = "desktop browser process spawn message workspace cdp".split(" ");

export interface Credential {
  name: string;
  origins: string[];
  typed?: boolean;
  values: Record<string, string>;
}

/** The code of RFC 6238, worked out without Agora. */
export function codeOf(seed: string, stepsAgo = 0): string {
  const bits = [...seed].map((it) =>
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".indexOf(it).toString(2).padStart(5, "0"),
  );
  const key = Buffer.from(
    bits
      .join("")
      .match(/.{8}/g)!
      .map((byte) => parseInt(byte, 2)),
  );
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000) - stepsAgo));
  const hash = createHmac("sha1", key).update(step).digest();
  return String((hash.readUInt32BE(hash[19]! & 15) & 0x7fffffff) % 1e6).padStart(6, "0");
}

/** The canary as text, in UTF-16, and at each of its three places in Base64. */
const SPELLINGS = [
  Buffer.from(CANARY),
  Buffer.from(CANARY, "utf16le"),
  ...[0, 1, 2].map((skip) => Buffer.from(btoa(CANARY.slice(skip, skip + 6)))),
];

export function assertNoCanary(where: string, seen: unknown): void {
  const bytes = Buffer.isBuffer(seen) ? seen : Buffer.from(JSON.stringify(seen));
  for (const spelling of SPELLINGS) {
    const at = bytes.indexOf(spelling);
    assert.ok(
      at < 0,
      `${where} has a value: ${bytes.subarray(Math.max(0, at - 200), at + 50).toString()}`,
    );
  }
}

/** Returns how many files it has searched. */
export async function assertNoCanaryUnder(folder: string, names = /./): Promise<number> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries
    .filter((it) => it.isFile() && names.test(it.name))
    .map((it) => join(it.parentPath, it.name));
  for (const file of files) assertNoCanary(file, await readFile(file));
  return files.length;
}

export const form = (fields: string, attributes = "action=/in") =>
  `<form method=post ${attributes}>${fields}<button>Sign in</button></form>`;
export const PASSWORD_FIELD = "<input type=password name=password aria-label=Password>";

export function fillSecret(
  agent: BrowserAgent,
  page: string,
  field: string | RegExp,
  secret: string,
  submit = false,
) {
  return agent.use("fill", { ref: refOf(page, field), secret, submit });
}

export class Vaulted {
  readonly pod: Standalone;
  readonly site: SignInSite;
  readonly #folder: string;

  private constructor(pod: Standalone, site: SignInSite, folder: string) {
    this.pod = pod;
    this.site = site;
    this.#folder = folder;
  }

  /** Every name leads to the site. `127.0.0.1` and `localhost` are themselves. */
  static async start(credentialsFor: (site: SignInSite) => Credential[]): Promise<Vaulted> {
    const site = await SignInSite.start();
    const folder = await mkdtemp(join(tmpdir(), "credentials-"));
    const file = join(folder, "credentials.json");
    await writeFile(file, JSON.stringify({ credentials: credentialsFor(site) }));
    const rules = `MAP * 127.0.0.1:${site.port}, EXCLUDE 127.0.0.1, EXCLUDE localhost`;
    const args = ["--credentials", file, `--browser-arg=--host-resolver-rules=${rules}`];
    return new Vaulted(await Standalone.start({ args }), site, folder);
  }

  /** Returns once the workspace lists the keys of the first. */
  async declare(credentials: Credential[]): Promise<void> {
    await writeFile(join(this.#folder, "next"), JSON.stringify({ credentials }));
    await rename(join(this.#folder, "next"), join(this.#folder, "credentials.json"));
    await soon("the new credentials", async () => {
      const { items } = await this.pod.admin.must("GET", "W/credentials");
      assert.deepEqual(items[0].keys, Object.keys(credentials[0]!.values).sort());
      return true;
    });
  }

  async cursor(
    name: string,
    credentials: string[],
    permissions?: string[],
  ): Promise<[BrowserAgent, Caller]> {
    const caller = await this.pod.cursor({ name, credentials, permissions });
    return [agentOf(caller), caller];
  }

  async uses(): Promise<any[]> {
    const path = "/v1/events?workspace=default&types=credential.used";
    return (await this.pod.admin.must("GET", path)).items;
  }

  async stop(): Promise<void> {
    this.site.stop();
    await this.pod.stop();
    await rm(this.#folder, { recursive: true });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
