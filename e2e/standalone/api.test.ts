import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, stat, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import * as latest from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Caller, POD_AGENT, Standalone } from "../lib/standalone.ts";

let pod: Standalone;
before(async () => (pod = await Standalone.start()));
after(() => pod.stop());

const headers = ({ token }: Caller) => ({
  requestInit: { headers: { authorization: `Bearer ${token}` } },
});

test("MCP clients old and new see only their tools, wake nothing, and outlive a restart", async () => {
  const agent = await pod.cursor({ permissions: ["browser"] });
  const [older, newer] = [
    new Client({ name: "old", version: "1" }),
    new latest.Client({ name: "new", version: "2" }, { versionNegotiation: { mode: "auto" } }),
  ];
  await older.connect(new StreamableHTTPClientTransport(new URL("/mcp", pod.url), headers(agent)));
  await newer.connect(
    new latest.StreamableHTTPClientTransport(new URL("/mcp", pod.url), headers(agent)),
  );
  await pod.restart();
  for (const client of [older, newer]) {
    const names = (await client.listTools()).tools.map(({ name }) => name);
    assert.ok(names.includes("browser_open") && names.includes("cursor_complete"));
    assert.ok(
      !names.some((name) =>
        /^desktop_|computer|cursor_spawn|workspace_op|complete_task/.test(name),
      ),
    );
    const refusal: any = await client.callTool({
      name: "desktop_exec",
      arguments: { command: "id" },
    });
    assert.deepEqual(
      [refusal.isError, refusal.content[0].text],
      [true, "desktop_exec needs the process permission, which this cursor lacks"],
    );
    assert.ok(
      !(await client.callTool({ name: "cursor_report", arguments: { text: "hi", percent: null } }))
        .isError,
    );
    await client.close();
  }
  assert.equal((await agent.must("GET", "W")).status, "created");
});

test("every route in the OpenAPI document exists, and refuses a missing, forged or viewer token", async () => {
  const { token } = await pod.admin.must("POST", "/v1/viewer-tokens", { workspace: "default" });
  const forged = (await pod.cursor()).token.replace(/\.(.)/, (_, first) =>
    first === "A" ? ".B" : ".A",
  );
  for (const [template, methods] of Object.entries<object>(
    (await pod.admin.must("GET", "/v1/openapi.json")).paths,
  )) {
    const path = template.replace(/\{\w+\}/g, "default");
    for (const method of Object.keys(methods).map((name) => name.toUpperCase())) {
      const statusFor = async (token: string) =>
        (await new Caller(pod, token, "").api(method, path)).status;
      if (path === "/v1/health") continue;
      assert.deepEqual(
        [await statusFor(""), await statusFor(forged)],
        [401, 401],
        `${method} ${path}`,
      );
      if (!path.includes("/stream/"))
        assert.equal(await statusFor(token), 403, `${method} ${path}`);
    }
  }
  assert.equal((await fetch(`${pod.url}/v1/me?token=${pod.token}`)).status, 401);
  assert.equal((await pod.admin.api("PUT", "/link/v1/declared", {})).status, 401);
  assert.equal((await pod.admin.must("GET", "W")).status, "created");
});

test("a body as people save it works, and a bad one is named", async () => {
  const post = async (body: string) => {
    const response = await pod.admin.fetch("/v1/cursors", { method: "POST", body });
    return [response.status, ((await response.json()) as any).error ?? ""] as const;
  };
  assert.deepEqual(await post('\ufeff{\r\n"name": "saved"\r\n}\r\n'), [201, ""]);
  assert.match((await post('{"name": 3}'))[1], /^name: invalid type/);
  assert.match((await post('{"name": "a",}'))[1], /trailing comma/);
  assert.equal((await post(`{"goal": ${"[".repeat(100_000)}`))[0], 400);
  assert.equal((await post(" ".repeat((8 << 20) + 1)))[0], 413);
  assert.match(
    (await pod.admin.api("POST", "W/resize", { width: 100, height: 800 })).body.error,
    /width must be 320 to 3840/,
  );
  assert.match(
    (
      await pod.admin.api("POST", "/v1/viewer-tokens", {
        workspace: "default",
        ttl_seconds: 90_000,
      })
    ).body.error,
    /86400/,
  );
  assert.deepEqual((await pod.admin.api("GET", "/v1/workspaces/other")).body.code, "not_found");
  assert.deepEqual((await pod.admin.api("PUT", "/v1/cursors")).body.code, "method_not_allowed");
});

test("files stream in and out of home, and nowhere else", async () => {
  const agent = await pod.cursor({ permissions: ["process"] });
  const [contents, path] = [
    randomBytes(20 << 20),
    `W/files/in/${encodeURIComponent("año 1?.bin")}`,
  ];
  assert.equal((await agent.fetch(path, { method: "PUT", body: contents })).status, 200);
  const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
  assert.equal(digest(await (await agent.fetch(path)).bytes()), digest(contents));
  assert.deepEqual(
    (await agent.must("GET", "W/files/in")).items.map(({ id, bytes }: any) => [id, bytes]),
    [["in/año 1?.bin", 20 << 20]],
  );

  await symlink("../admin.token", join(pod.home, "link"));
  await symlink("/etc", join(pod.home, "etc"));
  for (const escape of ["..%2Fadmin.token", "link", "etc/passwd", "%2Fetc%2Fpasswd"]) {
    const { status, body } = await agent.api("GET", `W/files/${escape}`);
    assert.equal(status, 403, escape);
    assert.match(body.error, /outside/);
  }
  assert.equal((await agent.api("PUT", "W/files/..%2Fprofile%2Fx", {})).status, 403);
  assert.equal((await agent.api("GET", "W/files/nothing")).status, 404);
  assert.equal(
    (await (await pod.cursor({ permissions: ["message"] })).api("GET", "W/files/in")).status,
    403,
  );
});

test("standalone mode refuses what it cannot do safely, and says why", async () => {
  const refusal = (...args: string[]) =>
    promisify(execFile)(POD_AGENT, ["standalone", "--state-dir", pod.stateDir, ...args]).then(
      assert.fail as never,
      ({ stderr }) => stderr,
    );
  assert.match(await refusal("--listen", "0.0.0.0:0"), /AGORA_ALLOW_PUBLIC=1/);
  assert.match(await refusal("--listen", "127.0.0.1:0"), /another pod-agent is using it/);
  assert.match(await refusal("--idle-after", "300"), /give a unit/);
  assert.match(
    await refusal("--browser-arg=--remote-debugging-port=9222"),
    /remote-debugging-port/,
  );
  assert.match(
    await refusal("--browser-arg=--gtk-module=/tmp/x.so"),
    /--gtk-module.*--allow-browser-arg/,
  );
  assert.match(
    await refusal(
      "--listen=0.0.0.0:0",
      "--allow-browser-arg=--js-flags",
      "--browser-arg=--js-flags=--jitless",
    ),
    /AGORA_ALLOW_PUBLIC/,
  );
  assert.match(await refusal("--ice-servers=turn://127.0.0.1:3478"), /TURN secret/);
  assert.equal((await stat(join(pod.stateDir, "admin.token"))).mode & 0o777, 0o600);
  assert.match(pod.log, /isolates nothing/);
});

test("programs work from a state folder inside a private one", async (t) => {
  const parent = await mkdtemp(join(tmpdir(), "agora-private-"));
  t.after(() => rm(parent, { recursive: true }));
  await using nested = await Standalone.start({ stateDir: join(parent, "state") });
  await nested.admin.tool("desktop_exec", { command: "sh", args: ["-c", 'id -u > "$HOME/uid"'] });
  assert.notEqual((await readFile(join(nested.home, "uid"), "utf8")).trim(), "0");
});

test("a message with no text is refused, and reaches no inbox", async () => {
  const agent = await pod.cursor();
  for (const text of ["", "   ", "\n\t\u00a0"]) {
    const { status, body } = await pod.admin.api("POST", `/v1/cursors/${agent.id}/message`, {
      text,
    });
    assert.deepEqual([status, body.error], [400, "a message needs text"]);
  }
  const { id } = await pod.admin.must("POST", `/v1/cursors/${agent.id}/message`, { text: " a " });
  assert.equal(id, 1);
});

test("the board is read whole, or from a post onwards", async () => {
  const agent = await pod.cursor();
  const claim = await agent.data("board_post", { kind: "claim", topic: "pears" });
  const note = await agent.data("board_post", { kind: "note", topic: "pears", text: "ripe" });
  const whole = await agent.must("GET", "W/board");
  assert.deepEqual(whole.posts.slice(-2), [claim, note]);
  assert.deepEqual(await agent.must("GET", `W/board?since=${claim.id}`), {
    ...whole,
    posts: [note],
  });
});
