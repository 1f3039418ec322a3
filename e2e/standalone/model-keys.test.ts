// The relay that adds a model's key to a module's requests. The real programs are in slow/vendors-keys.test.ts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, beforeEach, test } from "node:test";
import { parseEnv } from "node:util";
import { gzipSync } from "node:zlib";
import { ONLY_STAND_INS, searchForKey } from "../agents/search.ts";
import { eventually, logOf, SCRIPTED, startWith } from "../lib/agents.ts";
import type { Standalone } from "../lib/standalone.ts";

const CANARY = `canary-${randomUUID()}`;
const KEYS = Object.fromEntries(
  [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
  ].map((name) => [name, `${CANARY}-${name}`]),
);

let received: IncomingMessage[] = [];
let answer: RequestListener;
const server = createServer((asked, reply) => {
  received.push(asked);
  answer(asked, reply);
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");
const HOST = `127.0.0.1:${(server.address() as AddressInfo).port}`;
beforeEach(() => {
  received = [];
  answer = async (asked, reply) => reply.end(`got ${await text(asked)}`);
});

/** A module that is known by its style, and runs its goal as a shell script. */
const claudeLike = (id: string, env: object, fields: object = {}) => ({
  id,
  enabled: true,
  env: { ANTHROPIC_BASE_URL: `http://${HOST}/gateway/`, ...env },
  launch: { command: ["sh", "-c", 'eval "$AGORA_GOAL"'], style: "claude" },
  ...fields,
});

const pod = await startWith({
  modules: [
    claudeLike("keyed", {
      ...KEYS,
      OPENAI_BASE_URL: `http://${HOST}/openai`,
      ANTHROPIC_CUSTOM_HEADERS: "X-Team: shop",
      OTHER_TOKEN: "for-the-program",
    }),
    claudeLike("keyless", {}),
    claudeLike("mistyped", { ...KEYS, ANTHROPIC_BASE_URL: "models.test" }),
  ],
});
after(() => pod.stop());

const launch = (pod: Standalone, adapter: string, goal: string) =>
  pod.admin.must("POST", "/v1/cursors", { goal, launch: { adapter } });
const output = async (pod: Standalone, adapter: string, script: string) =>
  logOf(pod.admin, (await launch(pod, adapter, script)).id);

/** Starts a program that waits, and gives its variables. */
async function run(pod: Standalone, adapter: string) {
  const file = join(pod.home, randomUUID());
  const { id } = await launch(pod, adapter, `env >${file}.new; mv ${file}.new ${file}; sleep 600`);
  const variables = await eventually("its variables", () => readFileSync(file, "utf8"));
  return { id, env: parseEnv(variables.replace(/^AGORA_GOAL=.*$/m, "")) as Record<string, string> };
}

const { env } = await run(pod, "keyed");

/** Unlike `fetch`, this sends its path and its headers as they are. */
function open(path: string, headers: object = {}, method = "POST", own = env) {
  const all = { "x-api-key": own.ANTHROPIC_API_KEY ?? "", ...headers };
  return request(new URL(own.ANTHROPIC_BASE_URL!).origin, { method, path, headers: all });
}

async function call(...args: Parameters<typeof open>) {
  const [reply] = await once(open(...args).end(), "response");
  return { status: reply.statusCode, headers: reply.headers, body: await text(reply) };
}

test("each key reaches its vendor's server in its stand-in's place, and the program finds none", async () => {
  for (const [name, key] of Object.entries(KEYS)) {
    const isOpenAi = /^(CODEX|OPENAI)/.test(name);
    const url = isOpenAi
      ? `${env.OPENAI_BASE_URL}/responses`
      : `${env.ANTHROPIC_BASE_URL}/v1/messages?beta=true`;
    const [header, scheme] =
      name === "ANTHROPIC_API_KEY" ? ["x-api-key", ""] : ["authorization", "Bearer "];
    const headers = { [header]: scheme + env[name], "anthropic-version": "1" };
    const reply = await fetch(url, { method: "POST", headers, body: "this" });
    assert.equal(await reply.text(), "got this");
    const sent = received.at(-1)!;
    assert.deepEqual(
      [sent.url, sent.headers[header], sent.headers["anthropic-version"], sent.headers["x-team"]],
      isOpenAi
        ? ["/openai/responses", scheme + key, "1", undefined]
        : ["/gateway/v1/messages?beta=true", scheme + key, "1", "shop"],
    );
  }
  assert.equal(env.OTHER_TOKEN, "for-the-program");
  assert.match(await output(pod, "keyed", searchForKey(CANARY, pod.stateDir)), ONLY_STAND_INS);
  assert.equal(await output(pod, "keyed", "printenv CODEX_API_KEY"), "[hidden]\n");
  assert.ok(!pod.log.includes(CANARY));
});

test("a module without a key gets its own base URL, and one with a bad URL is refused", async () => {
  const printed = await output(pod, "keyless", "printenv ANTHROPIC_BASE_URL ANTHROPIC_API_KEY");
  assert.equal(printed, `http://${HOST}/gateway/\n`);
  const { body } = await pod.admin.api("POST", "/v1/cursors", { launch: { adapter: "mistyped" } });
  assert.match(body.error, /ANTHROPIC_BASE_URL is not an http or https address/);
});

test("a stand-in is good only at its own relay, and only while its run lasts", async () => {
  const other = await run(pod, "keyed");
  for (const key of ["", other.env.ANTHROPIC_API_KEY, env.OPENAI_API_KEY, KEYS.ANTHROPIC_API_KEY])
    assert.equal((await call("/v1/messages", { "x-api-key": key })).status, 401);
  assert.equal(received.length, 0);

  answer = (_, reply) => reply.write("data: for ever\n\n");
  const [reply] = await once(open("/v1/messages", {}, "POST", other.env).end(), "response");
  const cutOff = assert.rejects(text(reply), /aborted/);
  await pod.admin.must("DELETE", `/v1/cursors/${other.id}`);
  await cutOff;
  await eventually("the port to close", () =>
    assert.rejects(call("/v1/models", {}, "GET", other.env), /ECONNREFUSED/).then(() => true),
  );
});

test("only calls to a model pass, and no path or header leads them elsewhere", async () => {
  for (const line of [
    "POST /api/oauth/claude_cli/create_api_key",
    "GET /v1/organizations/api_keys",
    "POST /v1/messages/../organizations/api_keys",
    "GET /v1/models/..",
    "GET /v1/models/a%2f..%2f..%2ffiles",
    "POST //elsewhere.test/v1/messages",
    "POST /@elsewhere.test/v1/messages",
    "TRACE /v1/messages",
    "DELETE /v1/models/a",
  ]) {
    const [method, path] = line.split(" ");
    const { status, body } = await call(path!, {}, method);
    assert.deepEqual([status, /only calls to a model/.test(body)], [403, true], line);
  }
  const minted = await fetch(`${env.OPENAI_BASE_URL}/realtime/client_secrets`, {
    method: "POST",
    headers: { authorization: `Bearer ${env.OPENAI_API_KEY}` },
  });
  assert.equal(minted.status, 403);
  assert.equal(
    (await call("/v1/messages", { "content-length": 65 << 20, connection: "close" })).status,
    413,
  );
  assert.equal(received.length, 0);

  const names = ["host", "x-forwarded-host", "x-target-url", "x-team", "cookie", "authorization"];
  const headers = Object.fromEntries(names.map((name) => [name, "elsewhere.test"]));
  await call("http://elsewhere.test/v1/messages?api_base=elsewhere.test", headers);
  await call("/v1/models/model-1.5?limit=5", {}, "GET");
  assert.deepEqual(
    received.map(({ url, headers }) => headers.host! + url),
    [`${HOST}/gateway/v1/messages`, `${HOST}/gateway/v1/models/model-1.5?limit=5`],
  );
  assert.doesNotMatch(received[0]!.rawHeaders.join(), /elsewhere/);
});

test("a key follows no redirect, and does not come back in a reply", async () => {
  const key = KEYS.ANTHROPIC_API_KEY!;
  const cases: [number, object, string | Buffer, number, RegExp][] = [
    [307, { location: `http://${HOST}/moved` }, "", 502, /follows no redirect/],
    [401, {}, `Wrong key: ${key.slice(0, 30)}...`, 401, /401 Unauthorized; check the key/],
    [429, { "retry-after": "7", "request-id": key }, `Slow, ${key}.`, 429, /^Slow, \[hidden\]\.$/],
    [200, { "set-cookie": key }, `event: error\ndata: ${key}\n\n`, 200, /data: \[hidden\]\n\n$/],
    [400, { "content-encoding": "gzip" }, gzipSync(key), 502, /compressed/],
  ];
  for (const [status, headers, body, shownStatus, shown] of cases) {
    answer = (_, reply) => reply.writeHead(status, { ...headers }).end(body);
    const reply = await call("/v1/messages", { "accept-encoding": "gzip" });
    assert.equal(reply.status, shownStatus);
    assert.match(reply.body, shown);
    assert.equal(reply.headers["retry-after"], status === 429 ? "7" : undefined);
    assert.doesNotMatch(JSON.stringify(reply), /canary/);
  }
  assert.equal(received.length, cases.length);
});

test("a request and its reply both stream", async () => {
  answer = (asked, reply) => asked.pipe(reply);
  const asking = open("/v1/messages");
  asking.write("first\n");
  const [reply] = await once(asking, "response");
  assert.equal(String(await once(reply, "data")), "first\n");
  asking.end("second");
  assert.equal(await text(reply), "second");
});

test("the network rules hold for the model's server, and never close the relay", async () => {
  const ask = `curl -s -d hello -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages"`;
  await pod.admin.must("PUT", "W/network", { public: false });
  assert.match(await output(pod, "keyed", ask), /Agora's relay: .*127\.0\.0\.1/);
  assert.equal(received.length, 0);
  await pod.admin.must("PUT", "W/network", { public: false, allow: [HOST] });
  assert.equal(await output(pod, "keyed", ask), "got hello");
});

test("a sign-in's token moves out of the module's home, and no program can put another in its place", async () => {
  const token = `sk-ant-oat-${CANARY}`;
  const printed = { prefix: "sk-ant-oat", variable: "CLAUDE_CODE_OAUTH_TOKEN" };
  const login = { command: ["true"], token: printed };
  await using own = await startWith({ modules: [claudeLike("claude", SCRIPTED.env, { login })] });
  const inHome = join(own.stateDir, "modules/claude/.agora-token");
  await own.end("SIGTERM");
  writeFileSync(inHome, `${token}\n`);
  await own.restart();
  await eventually("the file to go", () => !existsSync(inHome));

  await output(own, "claude", "echo sk-ant-oat-of-a-stranger >~/.agora-token");
  await own.admin.must("POST", "W/checkpoint", {});
  await own.restart();
  const { env } = await run(own, "claude");
  const authorization = `Bearer ${env.CLAUDE_CODE_OAUTH_TOKEN}`;
  await call("/v1/messages", { authorization }, "POST", env);
  assert.equal(received[0]!.headers.authorization, `Bearer ${token}`);
  const holders = execFileSync("grep", ["-rl", CANARY, "."], { cwd: own.stateDir });
  assert.equal(String(holders), "./state/agents/sign-ins.json\n");
});
