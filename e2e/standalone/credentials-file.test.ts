// The --credentials file, and granting what it holds to cursors.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmod, mkdir, mkdtemp, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { SCRIPTED, startWith } from "../lib/agents.ts";
import { soon } from "../lib/poll.ts";
import { POD_AGENT, Standalone } from "../lib/standalone.ts";

const run = promisify(execFile);
const CANARY = "canary-7f3a9c";
const folder = await mkdtemp(join(tmpdir(), "agora-credentials-"));
after(() => rm(folder, { recursive: true }));

const entry = (name: string, values = `username: ann, password: ${CANARY}`) =>
  `  - {name: ${name}, origins: ["https://${name}.example"], values: {${values}}}\n`;
const listing = (...names: string[]) =>
  `credentials:\n${names.map((name) => entry(name)).join("")}`;

async function written(name: string, text: string): Promise<string> {
  await writeFile(join(folder, name), text);
  return join(folder, name);
}

const start = (file: string) => Standalone.start({ args: ["--credentials", file] });

async function namesIn(pod: Standalone): Promise<string[]> {
  const { items } = await pod.admin.must("GET", "W/credentials");
  return items.map(({ name }: any) => name);
}

describe("the file", { concurrency: true }, () => {
  test("is followed through an edit, a rename, a swapped link, a fault and its deletion", async () => {
    const file = await written("followed.yaml", listing("first"));
    await using pod = await start(file);
    const has = (...names: string[]) =>
      soon(`[${names}]`, async () => `${await namesIn(pod)}` === `${names}`);
    const cursor = await pod.cursor({ credentials: ["first"] });

    await writeFile(file, `\ufeff${listing("edited").replaceAll("\n", "\r\n")}`);
    await has("edited");
    assert.match(await cursor.tool("cursor_status"), /first: the workspace has no such credential/);
    await symlink(await written("target.yaml", listing("linked")), `${file}.new`);
    await rename(`${file}.new`, file);
    await has("linked");

    await rename(await written("bad.yaml", `credentials:\n${entry("a", `pin: "${CANARY}`)}`), file);
    await soon("the complaint", () => pod.log.includes("the earlier ones stay: line"));
    assert.deepEqual(await namesIn(pod), ["linked"]);
    await rm(file);
    await has();
    await writeFile(file, listing("first"));
    await has("first");
    assert.match(await cursor.tool("cursor_status"), /first\.password/);
    assert.equal(pod.log.match(/the earlier ones stay/g)?.length, 1);
    assert.ok(!pod.log.includes(CANARY));
  });

  test("may be a pipe, which is read once", async () => {
    const pipe = join(folder, "pipe");
    await run("mkfifo", [pipe]);
    const [pod] = await Promise.all([start(pipe), writeFile(pipe, listing("shop"))]);
    await using _ = pod;
    assert.deepEqual(await namesIn(pod), ["shop"]);
  });

  test("stops the start if it is bad, with a cause and no value", async () => {
    for (const [text, cause] of [
      [listing("shop", "shop"), /line 3: the name "shop" is used twice/],
      [listing("shop").replace("values", CANARY), /line 2, column \d+: unknown field; .*values/],
      [listing("shop").replace("https://", ""), /must begin with https:\/\//],
      [`credentials: ${CANARY}`, /line 1, column \d+: expected a list/],
      ["#".repeat(2 ** 20 + 1), /longer than 1048576 bytes/],
      [undefined, /there is no such file/],
    ] as const) {
      const file = text ? await written("refused.yaml", text) : join(folder, "absent.yaml");
      const options = { args: ["--credentials", file], stateDir: join(folder, "unused") };
      await assert.rejects(Standalone.start(options), ({ message }: Error) => {
        assert.match(message, cause);
        return message.includes(file) && !message.includes(CANARY);
      });
    }
  });

  test("is refused among the workspace's own files, even through a link", async () => {
    const stateDir = join(folder, "state");
    await mkdir(join(stateDir, "home"), { recursive: true });
    const inside = await written("state/home/logins.yaml", listing("shop"));
    await symlink(inside, join(folder, "link.yaml"));
    for (const file of [inside, join(folder, "link.yaml")]) {
      const started = Standalone.start({ args: ["--credentials", file], stateDir });
      await assert.rejects(started, /among the workspace's own files/);
    }
  });

  test("draws a warning exactly when the workspace's programs can read it", async () => {
    await chmod(folder, 0o755);
    for (const mode of [0o644, 0o600]) {
      const file = await written(`mode-${mode}.yaml`, listing("shop"));
      await chmod(file, mode);
      await using pod = await start(file);
      await soon("the last line of the start", () => pod.log.includes("isolates nothing"));
      const isReadable = mode === 0o644 || process.getuid!() !== 0;
      assert.equal(pod.log.includes(`programs can read ${file}`), isReadable);
    }
  });
});

describe("a grant", () => {
  let pod: Standalone;
  const grantOf = async (id: string) =>
    (await pod.admin.must("GET", `/v1/cursors/${id}`)).credentials;

  before(async () => {
    const text = listing("bank", "shop") + entry("mail", `password: ${CANARY}, totp: ${CANARY}!`);
    const args = ["--credentials", await written("granted.yaml", text)];
    pod = await startWith({ modules: [SCRIPTED] }, { args });
  });
  after(() => pod.stop());

  test("is listed by cursor_status as references, and is none by default", async () => {
    const cursor = await pod.cursor({ credentials: ["shop", "mail"] });
    const { text, data } = await cursor.must("POST", "W/tools/cursor_status", {});
    assert.match(text, /browser_fill.*secret/);
    assert.match(text, /^- shop\.password, shop\.username for https:\/\/shop\.example$/m);
    assert.match(text, /^- mail\.password, mail\.totp for .*; problem: its totp /m);
    assert.ok(!text.includes("bank") && !text.includes(CANARY));
    assert.deepEqual(data.credentials, ["mail", "shop"]);
    assert.doesNotMatch(await (await cursor.cursor()).tool("cursor_status"), /credential/);
    assert.doesNotMatch(await (await pod.cursor()).tool("cursor_status"), /credential/);
  });

  test("can be chosen from what the agora command lists", async () => {
    const agora = join(dirname(POD_AGENT), "agora");
    const env = { AGORA_URL: pod.url, AGORA_TOKEN: pod.token };
    const { stdout } = await run(agora, ["credentials", "default"], { env });
    assert.match(stdout, /^shop +password,username +no +https:\/\/shop\.example$/m);
    assert.match(stdout, /^mail: its totp /m);
    assert.ok(!stdout.includes(CANARY));
  });

  test("of an unknown name is refused with the names to choose from", async () => {
    const asked = { credentials: ["shop", "shop.password"] };
    const { status, body } = await pod.admin.api("POST", "/v1/cursors", asked);
    assert.equal(status, 400);
    assert.match(body.error, /no credential named "shop.password"; it has bank, shop, mail$/);
    const parent = await pod.cursor({ credentials: ["shop"] });
    assert.match((await parent.attempt("cursor_spawn", asked)).body.error, /; you may use shop$/);
    assert.equal((await parent.data("cursor_list")).length, 1);
  });

  test("is at most the parent's, after a move and a restart too", async () => {
    const parent = await pod.cursor({ credentials: ["shop", "mail"] });
    const asked = { credentials: ["shop", "mail", "bank"] };
    const { text, data } = await parent.must("POST", "W/tools/cursor_spawn", asked);
    assert.match(text, /may use the credentials: mail, shop\.\nIt did not get .*: bank\./);
    assert.deepEqual((await parent.must("POST", "/v1/cursors", asked)).credentials, [
      "mail",
      "shop",
    ]);
    const other = await pod.cursor({ credentials: ["shop", "bank"] });
    await pod.admin.must("POST", `/v1/cursors/${data.id}/transfer`, { parent: other.id });
    await pod.restart();
    assert.deepEqual(await grantOf(data.id), ["shop"]);
    assert.match(await other.tool("cursor_get", { cursor: data.id }), /^credentials: shop$/m);
  });

  test("to a session lasts through its resume, and the next session has none", async () => {
    const begin = (fields: object) =>
      pod.admin.api("POST", "W/agent", { agent: "scripted", ...fields });
    assert.equal((await begin({ credentials: ["shopp"] })).status, 400);
    const { id, cursor } = (await begin({ credentials: ["shop"] })).body;
    assert.deepEqual(await grantOf(cursor), ["shop"]);
    assert.equal(await grantOf((await begin({})).body.cursor), undefined);
    const resumed = await pod.admin.must("POST", `W/agent/sessions/${id}/resume`);
    assert.deepEqual(await grantOf(resumed.cursor), ["shop"]);
  });
});
