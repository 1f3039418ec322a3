// From the chart's TURN secret to what a viewer is told, through the gateway and a pod.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";
import { api, kubectl, Namespace } from "../../lib/cluster.ts";
import { FrontDoor } from "../../lib/front-door.ts";
import { SYSTEM } from "../../lib/servers.ts";

const SECRET = "shared with the TURN server";

test("a viewer gets a password that the chart's secret made, and no pod has that secret", async (t) => {
  await using ns = await Namespace.create("turn");
  await ns.workspace("demo");
  await kubectl(
    "create",
    "secret",
    "generic",
    ns.name,
    ...SYSTEM,
    `--from-literal=secret=${SECRET}`,
  );
  t.after(() => kubectl("delete", "secret", ns.name, ...SYSTEM));
  await using door = await FrontDoor.start({}, [
    "workspaces.iceServers={turn://127.0.0.1:3478}",
    `workspaces.turnSecretName=${ns.name}`,
  ]);

  const { token } = (
    await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("demo"), control: true } })
  ).body;
  await using page = await door.newPage();
  await page.goto(`${door.url}/view`);
  const hello = await page.evaluate(
    ([url, token]) =>
      new Promise<string>(
        (resolve) => (new WebSocket(url, ["agora", token]).onmessage = ({ data }) => resolve(data)),
      ),
    [`${door.url.replace("https", "wss")}/v1/workspaces/${ns.id("demo")}/stream/jpeg`, token] as [
      string,
      string,
    ],
  );
  const server = new URL(JSON.parse(hello).ice_servers[0]);
  const user = decodeURIComponent(server.username);
  assert.equal(
    decodeURIComponent(server.password),
    createHmac("sha1", SECRET).update(user).digest("base64"),
  );
  assert.ok(parseInt(user) <= Date.now() / 1000 + 600, user);
  assert.doesNotMatch(JSON.stringify(await ns.pods("demo")), /TURN|ICE_SERVERS/);
});
