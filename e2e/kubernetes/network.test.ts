// The promises of docs/network.md, from inside real pods, on a cluster that enforces no NetworkPolicy.
import "../lib/on-node.ts";
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { api, eventually, kubectl, Namespace } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";
import { Internet, NODE_ADDRESS, PUBLIC_ADDRESS } from "../lib/internet.ts";
import { NetworkSite, waysOfAPage, webRtcTo } from "../lib/network-site.ts";
import { privateService } from "../lib/private-service.ts";

const NEWS = "http://news.test/";
const CURL = "curl --silent --max-time 10";
const REFUSAL =
  /may not reach vault:80: it is a private host.* adding "vault" to the Workspace's spec.network.allow/;

const ns = await Namespace.create("network");
const internet = await Internet.start();
const news = await NetworkSite.start("the news", PUBLIC_ADDRESS, 80);
const [vault, vaultAddress] = await privateService(ns, "vault");
internet.names.set("news.test", PUBLIC_ADDRESS);

// This module's agent runs its goal as a script.
const node = ns.name;
await ns.apply({
  apiVersion: "agora.dev/v1alpha1",
  kind: "AgentModule",
  metadata: { name: node },
  spec: {
    enabled: true,
    image: "localhost/agora-example:latest",
    launch: { command: ["node", "--eval", "eval(process.env.AGORA_GOAL)"] },
  },
});
const desk = await Desk.declare(ns, "desk", { modules: [node], network: {} });

after(async () => {
  for (const server of [internet, news, vault]) server[Symbol.dispose]();
  await Promise.all([ns.delete(), kubectl("delete", "agentmodule", node)]);
});

const navigate = (url: string) => desk.tool("browser_navigate", { url });
const evaluate = (expression: string) => desk.tool("browser_eval", { expression });
const attempt = (tool: string, body: object) => desk.api("POST", `/tools/${tool}`, body);

async function setRules(rules: object): Promise<void> {
  const reply = await desk.api("PUT", "/network", rules);
  assert.equal(reply.status, 200, JSON.stringify(reply.body));
}

let launches = 0;
/** Launches the module's agent, and resolves to the first line that its script prints. */
async function inModule(script: string): Promise<string> {
  const name = `agent-${++launches}`;
  await ns.cursor(name, { workspace: "desk", goal: script, launch: { adapter: node } });
  return eventually(`${name} to print`, async () => {
    const { body } = await api("GET", `/v1/cursors/${ns.id(name)}/logs`);
    return /^said: (.*)/m.exec(body)?.[1];
  });
}
const moduleFetches = (url: string) =>
  inModule(
    `fetch("${url}").then((reply) => reply.text(), () => "failed").then((text) => console.log("said:", text))`,
  );

describe("with the default settings", () => {
  test("the internet is open to the browser, programs and modules", async () => {
    await eventually("the browser to start", async () => /the news/.test(await navigate(NEWS)));
    assert.match(await desk.shell(`${CURL} ${NEWS}`), /the news/);
    assert.match(await moduleFetches(NEWS), /the news/);
    await desk.condition(/^NetworkEnforced=True Namespace/);
  });

  test("a navigation or a redirect to a Service is refused, with the host, the rule and the remedy", async () => {
    for (const url of ["http://vault/", `${NEWS}redirect?to=http://vault/`]) {
      const { status, body } = await attempt("browser_navigate", { url });
      assert.deepEqual([status, body.code], [403, "network_denied"]);
      assert.match(body.error, REFUSAL);
    }
    await assert.rejects(navigate("https://vault/"), /may not reach vault:443/);
    await assert.rejects(navigate(`http://vault.${ns.name}.svc.cluster.local./`), /private host/);
    assert.equal(vault.contacts, 0);
  });

  test("no script of a page reaches it", async () => {
    await navigate(NEWS);
    for (const [way, script] of Object.entries(waysOfAPage("vault"))) {
      assert.match(await evaluate(script), /failed/, way);
    }
    assert.match(await evaluate(webRtcTo(vaultAddress, 80)), /tried/);
    assert.equal(vault.contacts, 0);
  });

  test("no spelling of its address does", async () => {
    const bytes = vaultAddress.split(".").map(Number);
    const number = bytes.reduce((sum, byte) => sum * 256 + byte);
    const octal = bytes.map((byte) => `0${byte.toString(8)}`).join(".");
    const hosts = [
      vaultAddress,
      number,
      `0x${number.toString(16)}`,
      octal,
      `[::ffff:${vaultAddress}]`,
    ];
    for (const host of hosts) {
      await assert.rejects(navigate(`http://${host}/`), /private host/, String(host));
      // This sends the host to the proxy exactly as it is written.
      const raw = `${CURL} --request-target 'http://${host}/' ${NEWS}`;
      assert.match(await desk.shell(raw), /network_denied.*private host/, String(host));
    }
    assert.equal(vault.contacts, 0);
  });

  test("a name that changes its address between lookups does not", async () => {
    let lookups = 0;
    internet.names.set("turncoat.test", () => (lookups++ % 2 ? vaultAddress : PUBLIC_ADDRESS));
    const fetch = () => desk.shell(`${CURL} http://turncoat.test/`);
    assert.match(await fetch(), /the news/);
    await eventually("its other address to be refused", async () =>
      /private host/.test(await fetch()),
    );
    assert.equal(vault.contacts, 0);
  });

  test("a program that ignores the proxy reaches nothing, not even a name server", async () => {
    const before = news.contacts;
    const ways = [
      `${CURL} --noproxy '*' http://${vaultAddress}/`,
      `${CURL} --noproxy '*' http://${PUBLIC_ADDRESS}/`,
      `bash -c 'echo >/dev/udp/${vaultAddress}/80'`,
      `bash -c 'echo >/dev/udp/${NODE_ADDRESS}/53'`,
      "getent hosts leak.test",
      "nsenter --target 1 --net true",
      "head --bytes 1 /proc/1/environ",
    ];
    for (const way of ways) assert.doesNotMatch(await desk.shell(way), /^exit code 0/, way);
    const raw = `require("net").connect(80, "${vaultAddress}", () => console.log("said: reached"))
      .on("error", (error) => console.log("said:", error.code))`;
    assert.equal(await inModule(raw), "ENETUNREACH");
    assert.doesNotMatch(await moduleFetches("http://vault/"), /This is vault/);
    assert.deepEqual([vault.contacts, news.contacts - before], [0, 0]);
    assert.ok(!internet.queries.includes("leak.test"));
  });

  test("a program's refusal is explained in the reply, also where the program hides it", async () => {
    const reply = await desk.shell("git ls-remote https://vault/repository.git");
    assert.match(reply, /^network_denied: This workspace may not reach vault:443/m);
    const typo = await desk.shell("git ls-remote https://mistyped.test/repository.git");
    assert.match(typo, /^unavailable: The name mistyped.test has no address/m);
  });

  test("refusals are merged, in the list and in the event log", async () => {
    await desk.shell(`for n in $(seq 50); do ${CURL} http://vault:81/; done >/dev/null`);
    const { refused, enforced } = (await desk.api("GET", "/network/status")).body;
    const rows = refused.filter((row: any) => row.port === 81);
    assert.deepEqual(
      [enforced, rows.map((row: any) => [row.host, row.rule, row.entry, row.count])],
      [true, [["vault", "private", "vault:81", 50]]],
    );
    const { items } = (
      await api("GET", `/v1/events?workspace=${ns.id("desk")}&types=network.denied`)
    ).body;
    assert.equal(items.filter((event: any) => event.port === 81).length, 1);
  });

  test("a server that a module starts on localhost opens in the browser, and the API answers there", async () => {
    await inModule(
      `require("http").createServer((_, reply) => reply.end("Made in a module")).listen(3000, "127.0.0.1", () => console.log("said: up"))`,
    );
    internet.names.set("home.test", "127.0.0.1");
    assert.match(await navigate("http://localhost:3000/"), /Made in a module/);
    assert.match(await navigate("http://home.test:3000/"), /Made in a module/);
    assert.match(await desk.shell(`${CURL} localhost:3000`), /Made in a module/);
    assert.match(await desk.shell(`${CURL} "$(uname --nodename):3000"`), /Made in a module/);
    assert.match(
      await inModule(
        `fetch(process.env.AGORA_URL + "/v1/health").then((reply) => console.log("said:", reply.status))`,
      ),
      /200/,
    );
    // The pod's own loopback, where the pod-agent has its metrics, is another.
    assert.match(await desk.shell(`${CURL} http://home.test:9090/metrics`), /connection refused/);
  });

  test("one program's flood of connections starves neither another program nor the browser", async () => {
    const flood = `const proxy = new URL(process.env.HTTP_PROXY);
      for (let n = 0; n < 2000; n++)
        require("net").connect(proxy.port, proxy.hostname).on("error", () => {})
          .on("data", (reply) => console.log("said:", String(reply).split("\\r")[0]));`;
    assert.match(await inModule(flood), /429/);
    assert.match(await desk.shell(`${CURL} ${NEWS}`), /the news/);
    assert.match(await navigate(`${NEWS}?again`), /the news/);
    await ns.kubectl("delete", "cursor", `agent-${launches}`);
  });
});

describe("a host that is listed", () => {
  test("is reached in every way that a proxy can carry", async () => {
    const allowed = await desk.api("POST", "/network/allow", { host: "Vault" });
    assert.deepEqual(allowed.body.allow, ["vault"]);
    assert.deepEqual((await ns.find("workspace/desk")).spec.network.allow, ["vault"]);
    assert.match(await navigate(`${NEWS}redirect?to=http://vault/`), /This is vault/);
    await navigate(NEWS);
    for (const [way, script] of Object.entries(waysOfAPage("vault"))) {
      assert.match(await evaluate(script), /reached/, way);
    }
    assert.match(await desk.shell(`${CURL} http://vault/`), /This is vault/);
    assert.match(await moduleFetches("http://vault/"), /This is vault/);
    const { refused } = (await desk.api("GET", "/network/status")).body;
    assert.ok(!refused.some((row: any) => row.host === "vault"));
  });

  test("loses its open connections within 2 s of its removal with kubectl", async () => {
    await evaluate(`void fetch("http://vault/endless").then((reply) => reply.text())`);
    await desk.tool("desktop_launch", {
      command: "curl",
      args: ["http://vault/endless"],
      wait_ms: 0,
    });
    await eventually("a WebSocket and two downloads", () => vault.streams.size === 3);
    await desk.change({ network: { allow: [] } });
    await eventually("them to be cut", () => vault.streams.size === 0, {
      timeoutMs: 2000,
      intervalMs: 20,
    });
    const before = vault.requests.length;
    for (const script of Object.values(waysOfAPage("vault")))
      assert.match(await evaluate(script), /failed/);
    await assert.rejects(navigate("http://vault/"), /private host/);
    assert.equal(vault.requests.length, before);
  });

  test("by its range is open to WebRTC over TCP, but no range opens the API server or the pod-agent", async () => {
    await setRules({ allow: ["10.0.0.0/8"] });
    await navigate(NEWS);
    const before = vault.contacts;
    // An attempt hangs up after 2 s, which may be before it has connected.
    await eventually("WebRTC to arrive", async () => {
      await evaluate(webRtcTo(vaultAddress, 80));
      return vault.contacts > before;
    });

    const { podIP } = (await desk.pod()).status;
    const apiPort = new URL(await kubectl("config", "view", "--output", "jsonpath={..server}"))
      .port;
    for (const [place, rule] of [
      ["kubernetes.default:443", /API server/],
      [`${NODE_ADDRESS}:${apiPort}`, /API server/],
      [`${podIP}:7789`, /pod-agent/],
      [`${podIP}:9090`, /pod-agent/],
    ] as const) {
      assert.match(await desk.shell(`${CURL} http://${place}/`), rule, place);
    }
  });

  test("in deny is refused though the internet is open", async () => {
    await setRules({ allow: ["news.test"], deny: ["*.test"] });
    await assert.rejects(navigate(NEWS), /spec.network.deny lists \\"\*.test\\"/);
  });

  test("is all that a workspace without the internet looks up", async () => {
    await setRules({ public: false, allow: ["news.test", "10.9.0.0/16"] });
    const hints = `<link rel=dns-prefetch href=//leak-hint.test><img src=//leak-image.test/>`;
    assert.match(await navigate(`${NEWS}?html=${encodeURIComponent(hints)}`), /the news/);
    await assert.rejects(navigate("http://leak-page.test/"), /spec.network.public is false/);
    assert.match(await desk.shell(`${CURL} http://leak-program.test/`), /public is false/);
    assert.deepEqual(
      internet.queries.filter((name) => name.includes("leak")),
      [],
    );
  });

  test("is all that a workspace which an agent makes can be given", async () => {
    const create = (name: string, config: object) =>
      api("POST", "/v1/workspaces", { token: desk.token, body: { name, config } });
    const greedy = await create("greedy", { network: { allow: ["vault"] } });
    assert.deepEqual([greedy.status, await ns.find("workspace/greedy")], [403, undefined]);
    const { network } = (await create("child", {})).body.config;
    assert.deepEqual([network.public, network.allow], [false, ["news.test", "10.9.0.0/16"]]);
    const own = await api("PUT", `/v1/workspaces/${ns.id("desk")}/network`, {
      token: desk.token,
      body: {},
    });
    assert.equal(own.status, 403);
  });

  test("is not lost when several are allowed at once, and changing a suspended workspace does not wake it", async () => {
    await desk.suspend();
    await setRules({ allow: ["news.test"] });
    const hosts = ["a", "b", "c", "c", "d"];
    const replies = await Promise.all(
      hosts.map((host) => desk.api("POST", "/network/allow", { host })),
    );
    assert.deepEqual(
      replies.map((reply) => reply.status),
      [200, 200, 200, 200, 200],
    );
    await eventually("every replica to know them", async () => {
      assert.deepEqual((await desk.api("GET", "/network")).body.allow.sort(), [
        "a",
        "b",
        "c",
        "d",
        "news.test",
      ]);
      return true;
    });
    assert.deepEqual(await ns.pods("desk"), []);
  });
});

test("a repository at a private host is refused by name, and is tried again once it is allowed", async () => {
  await using coder = await Desk.declare(ns, "coder", {
    start: true,
    network: {},
    repository: { url: "http://vault/shop.git" },
  });
  await coder.condition(/^Degraded=True .*could not clone.*may not reach vault:80/);
  assert.ok(!vault.requests.includes("/shop.git/info/refs"));
  await coder.api("POST", "/network/allow", { host: "vault" });
  await eventually("git to ask for it", () => vault.requests.includes("/shop.git/info/refs"));
});

test("a NetworkPolicy that is deleted or changed is put back", async () => {
  const name = "networkpolicy/workspace-desk";
  const { spec, metadata } = await ns.find(name);
  const isBack = () =>
    eventually("the policy to be back", async () => {
      assert.deepEqual((await ns.find(name)).spec, spec);
      return true;
    });
  await ns.kubectl("delete", name, "--wait=false");
  await isBack();
  assert.notEqual((await ns.find(name)).metadata.uid, metadata.uid);
  await ns.kubectl("patch", name, "--type", "merge", "--patch", `{"spec": {"egress": [{}]}}`);
  await isBack();
  const { resourceVersion } = (await ns.find(name)).metadata;
  await setTimeout(500);
  assert.equal((await ns.find(name)).metadata.resourceVersion, resourceVersion);
});

test("a malformed rule is refused by name, by kubectl and by the API", async () => {
  for (const entry of [
    "https://shop.example/",
    "10.2.0.0/33",
    "10.2.0.256",
    "db:99999",
    "shop.*",
    "a b",
    "",
  ]) {
    const refusal = await ns.workspace("bad", { network: { deny: ["fine", entry] } }).catch(String);
    assert.match(refusal, /spec\.network\.deny\[1\].*must be one host/, entry);
    const { status, body } = await desk.api("PUT", "/network", { deny: [entry] });
    assert.ok(
      status === 400 && body.error.includes(`network.deny is not valid: "${entry}"`),
      body.error,
    );
  }
  const proxy = { url: "http://ann:secret@proxy:3128" };
  await assert.rejects(
    ns.workspace("bad", { network: { proxy } }),
    /spec\.network\.proxy\.url.*only a host and a port/,
  );
  await assert.rejects(
    ns.workspace("bad", { browserArgs: ["--proxy-server=proxy:3128"] }),
    /spec\.network\.proxy/,
  );
  await ns.workspace("loud", {
    network: { allow: ["SHOP.Example", "[FD00::7]:443"], direct: true },
  });
  await ns.condition("workspace/loud", /^Ready=False DirectNotAllowed/);
  await ns.workspace("boxed", { sandbox: true, network: { allow: ["10.2.0.0/16"] } });
  await ns.condition("workspace/boxed", /^Ready=False InvalidSpec.*"10.2.0.0\/16" is private/);
});
