// The TypeScript client, installed from its tarball, against a real pod-agent.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { after, before, describe, test } from "node:test";
import { inspect } from "node:util";
import { AttachmentSite, digest, INVOICE } from "../lib/attachment-site.ts";
import { answer, FaultyDoor, hangUp, refuse, staySilent } from "../lib/faulty-door.ts";
import { soon } from "../lib/poll.ts";
import { podWithShopLogin } from "../lib/shop-login.ts";
import { Standalone } from "../lib/standalone.ts";
import { examples, Project } from "../lib/typescript-client.ts";

const TOUR = [
  ...["Get a signed-in page", "Files", "Downloads and large uploads", "Tools"],
  ...["Puppeteer and other clients", "Events", "Other routes", "Errors and retries"],
  "Ask for a person",
  "Finish",
];

const MISTAKES = `
import { Agora, type Schemas } from "agora-client";
const agora = new Agora();
const cursor = await agora.cursor();
// @ts-expect-error
await cursor.call("browser_opne");
// @ts-expect-error
await cursor.call("browser_navigate");
// @ts-expect-error
await cursor.call("browser_navigate", { url: 1 });
// @ts-expect-error
await agora.createCursor({ permissions: ["root"] });
// @ts-expect-error
await agora.request("GET", "/v1/workspaces/{id}");
// @ts-expect-error
await agora.request("DELETE", "/v1/me");
const saved: Schemas["Checkpoint"] = await agora.request("POST", "/v1/workspaces/{id}/checkpoint", {
  path: { id: "a" },
  body: { label: "b" },
});
// @ts-expect-error
(await agora.request("GET", "/v1/health")).missing;
`;

const notExecuted = refuse(503, "not_executed", { "retry-after": "0" });

let project: Project;
let pod: Standalone;
let sdk: any;

const client = (options: object = {}) =>
  new sdk.Agora({ url: pod.url, token: pod.token, workspace: "default", ...options });
const local = (name: string) => join(project.folder, name);

before(async () => {
  [project, pod] = await Promise.all([Project.create(), Standalone.start()]);
  // It loads before Playwright is there.
  sdk = await project.load();
  await project.add("playwright-core", "puppeteer-core", "@types/node");
});
after(() => Promise.all([project[Symbol.asyncDispose](), pod.stop()]));

describe("the manual", { concurrency: true }, () => {
  test("its examples have the right types, and mistakes do not", async () => {
    const others = ["In a pod", "Claim from a pool", "Workspaces", "Credentials"].map((it) =>
      examples(it),
    );
    const sources = [examples(...TOUR), ...others, MISTAKES];
    await project.checkTypes(sources, "--skipLibCheck", "--types", "node");
  });

  test("its example lists credentials and grants one", async () => {
    await using own = await podWithShopLogin();
    const env = { AGORA_URL: own.url, AGORA_TOKEN: own.token, AGORA_WORKSPACE: "default" };
    const output = await project.run(examples("Credentials"), env);
    assert.match(output, /^\[ 'shop' \]\n[^]*shop\.password for https:\/\/shop\.example/);
  });

  test("its examples run, from a signed-in page to the result", async () => {
    using site = await AttachmentSite.start();
    await pod.admin.tool("browser_open", { url: `${site.url}/sign-in` });
    const source = examples(...TOUR)
      .replaceAll("https://shop.example.com", site.url)
      .replace('"research"', '"default"');
    const person = async () => {
      const asked = "/v1/events?workspace=default&types=human.requested&wait_ms=50000";
      const [{ cursor }] = (await pod.admin.must("GET", asked)).items;
      await pod.admin.must("POST", "W/control-return", { cursor, note: "You are in" });
      return cursor;
    };
    const env = { AGORA_URL: pod.url, AGORA_TOKEN: pod.token };
    const [printed, cursor] = await Promise.all([project.run(source, env), person()]);

    assert.match(printed, /^Signed in as demo\nUploads\/copy.txt 5\nUploads\/list #1.txt 5\n/);
    assert.match(printed, /link "Invoice"[^]*image\/png \d{4,}\n.*Chrome\/[^]*'Shop'/);
    assert.match(printed, /missing.csv: there is no such file/);
    assert.ok(printed.includes(`Help is needed at ${pod.url}/`), printed);
    assert.match(printed, /done You are in$/);
    assert.equal(await readFile(local("invoice.pdf"), "utf8"), INVOICE);
    assert.deepEqual(site.received, [["invoice.pdf", digest(INVOICE)]]);
    assert.deepEqual((await pod.admin.must("GET", `/v1/cursors/${cursor}`)).result, {
      order: 1042,
    });
  });
});

test("the tarball has the product's version", async () => {
  const { version } = await client().request("GET", "/v1/system");
  assert.equal(project.tarball, `agora-client-${version}.tgz`);
});

test("untidy settings work, and wrong ones are named without being repeated", async () => {
  const { id, token } = await pod.cursor({ goal: "Buy pears" });
  const cdp = `${pod.url.replace("http", "ws")}/v1/workspaces/default/cdp?token=${token}`;
  assert.equal(await project.run(examples("In a pod"), { AGORA_CDP_URL: cdp }), `${id} Buy pears`);
  for (const ending of ["/", "//", "/mcp", "/mcp/", "/v1", "/mcp?workspace=default", " \n"]) {
    assert.equal((await client({ url: pod.url + ending, token: `${token}\r\n` }).me()).id, id);
  }
  for (const [options, message] of [
    [{ url: token }, /whole address/],
    [{ url: "localhost:7788" }, /whole address/],
    [{ url: `http://me:${token}@localhost` }, /no user or password/],
    [{ token: `${token}\n${token}` }, /line break/],
    [{ token: "" }, /token must be a string that is not empty/],
    [{ retries: Infinity }, /retries must be a whole number/],
  ] as const) {
    const named = (error: Error) => message.test(error.message) && !inspect(error).includes(token);
    assert.throws(() => client(options), named);
  }
  await assert.rejects(client().cursor(), /not a cursor's/);
  await assert.rejects(client({ token: "wrong" }).me(), { code: "unauthorized", status: 401 });
  await assert.rejects(client({ token }).workspace().cdpUrl(), { code: "forbidden" });
  await assert.rejects(client().workspace("..").info(), TypeError);
  await assert.rejects(client().workspace().call("browser_navigate"), /url/);
});

test("a token file is read for each call", async () => {
  const agora = client({ token: undefined, tokenFile: local("token") });
  await assert.rejects(agora.me(), /token file gave no token: ENOENT/);
  for (const { id, token } of [await pod.cursor(), await pod.cursor()]) {
    await writeFile(local("token"), `${token}\n`);
    assert.equal((await agora.me()).id, id);
  }
});

test("a cursor is managed by its id", async () => {
  const agora = client();
  const cursor = await agora.createCursor();
  const ended = agora.waitForCursor(cursor.id);
  assert.equal((await agora.pauseCursor(cursor.id)).status, "paused");
  await agora.resumeCursor(cursor.id);
  await agora.messageCursor(cursor.id, "Give up");
  assert.match((await cursor.call("cursor_inbox")).text, /Give up/);
  await cursor.fail("As asked");
  assert.equal((await ended).reason, "As asked");
  assert.ok((await agora.cursors("default")).some(({ id }: any) => id === cursor.id));
  await agora.deleteCursor(cursor.id);
  await assert.rejects(agora.getCursor(cursor.id), { code: "not_found" });
  await assert.rejects(agora.createCursor({ pool: undefined }), TypeError);
});

test("printing a client shows no token", async () => {
  const agora = client();
  const cursor = await agora.createCursor();
  const all = [agora, agora.workspace(), cursor, await cursor.info(), cursor.events()];
  const printed = inspect(all, { depth: null, showHidden: true });
  for (const token of [pod.token, cursor.token]) {
    assert.ok(!(printed + JSON.stringify(all)).includes(token));
  }
});

test("only not_executed is repeated, and only so often", async () => {
  using door = await FaultyDoor.before(pod.url);
  const call = (options = {}, signal?: AbortSignal) =>
    client({ url: door.url, ...options })
      .workspace()
      .call("workspace_info", {}, { signal });
  door.next("POST", notExecuted, refuse(503, "not_executed"));
  assert.equal((await call()).data.id, "default");
  assert.equal(door.seen.splice(0).length, 3);

  door.next("POST", ...Array(6).fill(notExecuted));
  await assert.rejects(call(), { code: "not_executed" });
  assert.equal(door.seen.splice(0).length, 6);

  const html = { "content-type": "text/html", server: "nginx" };
  for (const [fault, expected, options] of [
    [refuse(503, "unavailable"), { name: "ApiError", message: "the reason for unavailable" }],
    [refuse(504, "timeout"), { code: "timeout" }],
    [refuse(429, "pool_full", { "retry-after": "5" }), { retryAfterMs: 5000 }],
    [refuse(503, "not_executed", { "retry-after": "3600" }), { code: "not_executed" }],
    [answer(503, html, "<h1>not_executed</h1>"), { name: "ProxyError", message: /nginx.*503/ }],
    [answer(200, html, "<h1>Sign in</h1>"), { name: "ProxyError", message: /check the URL/ }],
    [answer(308, { location: pod.url }, ""), { name: "ProxyError", message: /redirects/ }],
    [answer(502, { "content-type": "application/json" }, "null"), { name: "ProxyError" }],
    [hangUp, { name: "TransportError" }],
  ] as [any, object, object?][]) {
    door.next("POST", fault);
    await assert.rejects(call(options), expected);
    assert.equal(door.seen.splice(0).length, 1);
  }

  door.next("POST", staySilent, refuse(503, "not_executed", { "retry-after": "50" }));
  await assert.rejects(call({ timeoutMs: 200 }), { name: "TransportError", message: /silent/ });
  await assert.rejects(call({}, AbortSignal.timeout(800)), { name: "TimeoutError" });
  assert.equal(door.seen.length, 2);
});

test("any name stays text in a path", async () => {
  const { files } = client().workspace();
  const names = [
    "a b",
    "50%",
    "%2e%2e",
    "%2F",
    "q?wake=0",
    "#1",
    "a+b&c;d",
    "x\\y",
    "{id}",
    "né\n😀",
  ];
  for (const name of names) {
    await files.write(`names/${name}`, name);
    assert.equal(await readFile(join(pod.home, "names", name), "utf8"), name);
  }
  const listed = await files.list("~/names/");
  const contents = await Promise.all(listed.map((entry: any) => files.readText(entry.id)));
  assert.deepEqual(contents.sort(), names.sort());
  for (const path of ["../suspend", "a/../../tabs", "/etc/passwd", "", "\ud800"]) {
    await assert.rejects(files.write(path, ""), TypeError);
  }
  await assert.rejects(files.read("names"), /is a folder/);
  await assert.rejects(files.list("names/50%"), /is a file/);
});

test("a file is replaced whole or not at all, and a stream is sent once", async () => {
  using door = await FaultyDoor.before(pod.url);
  const { files } = client({ url: door.url }).workspace();
  const bytes = randomBytes(3 << 20);
  await writeFile(local("big"), bytes);
  door.next("PUT", notExecuted);
  await files.upload(local("big"), "big");
  door.next("GET", notExecuted);
  await files.write("streamed", Readable.toWeb(createReadStream(local("big"))));
  assert.equal(digest(await files.read("streamed")), digest(bytes));

  const stream = createReadStream(local("big"));
  door.next("PUT", notExecuted);
  await assert.rejects(files.write("big", stream), { code: "not_executed" });
  await assert.rejects(files.write("big", stream), /has been read from/);
  assert.equal(door.count("PUT"), 4);
  async function* failing() {
    yield bytes.subarray(0, 2 << 20);
    throw new Error("the source failed");
  }
  await assert.rejects(files.write("big", failing()), { message: "the source failed" });
  await assert.rejects(files.write("big", createReadStream(local("absent"))), { code: "ENOENT" });
  await assert.rejects(files.write("big", { a: 1 }), TypeError);
  const direct = client().workspace().files;
  await assert.rejects(direct.write("big", new Blob([bytes]), { onlyNew: true }), { status: 409 });
  assert.equal(digest(await files.read("big")), digest(bytes));

  await files.download("big", local("saved/big"));
  door.next("GET", (_, response) => {
    response.writeHead(200, { "content-type": "application/octet-stream" });
    response.write("a part", () => response.destroy());
  });
  await assert.rejects(files.download("big", local("saved/big")), { name: "TransportError" });
  assert.deepEqual(await readdir(local("saved")), ["big"]);
  assert.equal(digest(await readFile(local("saved/big"))), digest(bytes));
});

test("a wait for a person ends only with its own answer, a withdrawal or the cursor's end", async () => {
  const workspace = client().workspace();
  const [mine, other] = [await client().createCursor(), await client().createCursor()];
  const request = await mine.askPerson("Sign in");
  await other.askPerson("Solve this");
  await workspace.returnControl({ cursor: other.id });
  await workspace.takeControl();
  await workspace.returnControl({ outcome: "later" });
  await workspace.returnControl({ cursor: mine.id, outcome: "declined", note: "No" });
  assert.deepEqual(await request.wait(), {
    outcome: "declined",
    note: "No",
    by: { kind: "admin" },
  });

  const withdrawn = await mine.askPerson("Again");
  await Promise.all([assert.rejects(withdrawn.wait(), /withdrawn/), withdrawn.withdraw()]);
  const last = await mine.askPerson("Once more");
  await Promise.all([
    assert.rejects(last.wait(), { code: "cursor_ended" }),
    client().cancelCursor(mine.id),
  ]);
});

test("events resume after an outage and a suspend, name a gap, and wake nothing", async () => {
  using door = await FaultyDoor.before(pod.url);
  const workspace = client().workspace();
  const { id: first } = await client().createCursor();
  const stop = new AbortController();
  const options = { types: ["cursor.created"], signal: stop.signal };
  const { items } = await pod.admin.must("GET", "/v1/events?workspace=default&last=1");
  const events = client({ url: door.url })
    .workspace()
    .events({ ...options, since: 0 });
  const next = async () => (await events.next()).value;

  const gap = { from: 1, to: items[0].id - 1 };
  const page = JSON.stringify({ items: [], gap, next: gap.to });
  door.next("GET", answer(200, { "content-type": "application/json" }, page), hangUp);
  assert.deepEqual(await next(), { type: "gap", id: gap.to, ...gap });
  assert.equal((await next()).cursor, first);

  await workspace.suspend();
  const polls = door.seen.length;
  const waiting = next();
  await soon("a look at the log", () => door.seen.length > polls);
  assert.equal((await workspace.info()).status, "suspended");
  const { id: second } = await client().createCursor();
  assert.equal((await waiting).cursor, second);

  const aborted = next();
  stop.abort(new Error("enough"));
  await assert.rejects(aborted, { message: "enough" });
});
