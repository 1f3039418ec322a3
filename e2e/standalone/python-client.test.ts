// The Python client, from its installed wheel. The examples of docs/python.md run as written.
// Those that need a cluster are in slow/cluster/python-client.test.ts.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Authority } from "../lib/authority.ts";
import { example } from "../lib/manual.ts";
import { soon } from "../lib/poll.ts";
import { workspaceWithShop } from "../lib/python-shop.ts";
import { installWheel, type Wheel } from "../lib/python.ts";
import { podWithShopLogin } from "../lib/shop-login.ts";
import type { Standalone } from "../lib/standalone.ts";

describe("the Python client", () => {
  const cleanUp = new AsyncDisposableStack();
  let wheel: Wheel;
  let pod: Standalone;

  before(async () => {
    [wheel, pod] = await Promise.all([
      installWheel().then((installed) => cleanUp.use(installed)),
      workspaceWithShop(cleanUp),
    ]);
  });
  after(() => cleanUp.disposeAsync());

  async function asCursor(): Promise<Record<string, string>> {
    const { token } = await pod.cursor({ permissions: ["browser", "cdp"] });
    return { AGORA_URL: pod.url, AGORA_TOKEN: token };
  }

  const runExample = async (heading: string) =>
    wheel.run(example("python.md", heading, "python"), await asCursor());

  test("has the product's version and its types, and needs no Playwright", async () => {
    const { info } = await pod.admin.must("GET", "/v1/openapi.json");
    assert.equal(wheel.name, `agora_client-${info.version}-py3-none-any.whl`);
    const code = `import sys, pathlib, agora_client
print(pathlib.Path(agora_client.__file__).with_name("py.typed").exists(), "playwright" in sys.modules)`;
    assert.equal(await wheel.run(code), "True False\n");
  });

  test("repeats only what was not executed, and names each fault", async () => {
    await wheel.runFile("client_faults.py");
  });

  test("handles files, cursors and requests for a person", async () => {
    const env = { AGORA_URL: pod.url, AGORA_TOKEN: pod.token, WORKSPACE_HOME: pod.home };
    await wheel.runFile("client_workspace.py", env);
  });

  test("lists credentials and grants one", async () => {
    await using own = await podWithShopLogin();
    const env = { AGORA_URL: own.url, AGORA_TOKEN: own.token, AGORA_WORKSPACE: "default" };
    const output = await wheel.run(example("python.md", "Credentials", "python"), env);
    assert.match(output, /^\['shop'\]\n[^]*shop\.password for https:\/\/shop\.example/);
  });

  test("trusts a private authority only when told to", async () => {
    using authority = new Authority("Company");
    await using server = createServer(authority.issue("localhost"), (_, response) =>
      response.writeHead(200, { "content-type": "application/json" }).end('{"kind": "admin"}'),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `https://localhost:${(server.address() as AddressInfo).port}`;
    const code = `import os, sys
from agora_client import Agora, TransportError
url, authority = sys.argv[1:]
try:
    Agora(url, "token").me()
except TransportError as error:
    print(error)
print(Agora(url, "token", ca_file=authority).me()["kind"])
os.environ["SSL_CERT_FILE"] = authority
print(Agora(url, "token").me()["kind"])`;
    assert.match(
      await wheel.run(code, {}, [url, authority.file]),
      /is not trusted.*SSL_CERT_FILE or ca_file\nadmin\nadmin\n$/,
    );
  });

  test("runs the manual's examples of tools, files, events and errors", async () => {
    assert.match(await runExample("Tools"), /Signed out[^]*'url': 'http:\/\/shop\/'/);
    assert.equal(readFileSync(join(wheel.folder, "shop.png")).toString("latin1", 1, 4), "PNG");
    assert.match(await runExample("Files"), /^Two for one .*50% off\?\.txt.*copy\.txt/);
    assert.match(await runExample("Events"), /^opened tab \d+\n$/);
    assert.match(await runExample("Errors"), /^404 not_found .*missing\.txt/);
  });

  test("runs the manual's request for a person", async () => {
    const answer = async () => {
      const { cursor } = await soon("the request", async () => {
        const { needs_you } = await pod.admin.must("GET", "W");
        return needs_you.find((request: any) => request.reason === "Sign in to the shop");
      });
      await pod.admin.must("POST", "W/control-return", { cursor, note: "You are in" });
    };
    const [output] = await Promise.all([runExample("Ask for a person"), answer()]);
    assert.match(output, /^Please open http:\/\/\S+\ndone You are in\n$/);
  });

  test("gives Playwright a signed-in page", async () => {
    await pod.admin.tool("browser_open", { url: "http://shop/sign-in" });
    assert.equal(await runExample("A signed-in page"), "Signed in as demo\n");
  });

  test("gives Playwright its downloads and uploads", async () => {
    assert.equal(await runExample("Playwright's downloads and uploads"), "Got invoice.txt\n");
    assert.equal(readFileSync(join(wheel.folder, "invoice.txt"), "utf8"), "Paid");
  });
});
