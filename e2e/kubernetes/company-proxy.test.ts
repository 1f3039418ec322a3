// A company's proxy and certificate authority, as docs/network.md sets them up, with Squid as the proxy.
import "../lib/on-node.ts";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { GitHub, TOKEN } from "../agents/github.ts";
import { Authority } from "../lib/authority.ts";
import { procFile } from "../lib/bench.ts";
import { changeChart, createBesideChart, removeBesideChart } from "../lib/chart.ts";
import {
  ADMIN_TOKEN,
  api,
  eventually,
  GATEWAY_URL,
  kubectl,
  Namespace,
  run,
} from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";
import { Internet, NODE_ADDRESS } from "../lib/internet.ts";
import { restoreChart } from "../lib/leftovers.ts";
import { providerAt } from "../lib/oidc.ts";
import { soon } from "../lib/poll.ts";
import { privateService } from "../lib/private-service.ts";
import { forwardingTo, PublicSites } from "../lib/public-sites.ts";
import { processesIn } from "../lib/servers.ts";
import { type Login, Squid, SQUID_SOURCE } from "../lib/squid.ts";

/** Every password holds this, which stays the same when the password is escaped for a URL or for JSON. */
const MARK = randomBytes(8).toString("hex");
const login = (username: string) => ({ username, password: `p@ss:w/rd %41#${MARK}${username}` });
const COMPANY = login("company");
const TEAM = login("team");
const PERSON = login("person");
const CURL = "curl --silent --show-error --max-time 20";

const ns = await Namespace.create("company-proxy");
const cleanUp = new AsyncDisposableStack();
const internet = cleanUp.use(await Internet.start());
const sites = cleanUp.use(await PublicSites.start(internet));
const authority = cleanUp.use(new Authority("The company"));
const github = cleanUp.use(await GitHub.start());
const [vault] = await privateService(ns, "vault");
cleanUp.use(vault);
const provider = providerAt("https://id.test", `${GATEWAY_URL}/auth/callback`, {
  ana: { email: "ana@example.com" },
});
const webhookCalls: any[] = [];

// Each client has a site of its own, so a line in Squid's log can come from no other.
for (const name of ["browser", "curl", "module", "team", "outage"]) {
  sites.add(`${name}.test`, authority, (_, response) => {
    response.setHeader("content-type", "text/html").end(`This is the site for ${name}`);
  });
}
sites.add("git.test", authority, forwardingTo(github.url));
sites.add("clone.test", authority, forwardingTo(github.url));
sites.add("github.test", authority, forwardingTo(github.url));
sites.add("gateway.test", authority, forwardingTo(GATEWAY_URL));
sites.add("id.test", authority, provider.answer);
sites.add("webhook.test", authority, (request, response) => {
  void text(request).then((body) => {
    webhookCalls.push(JSON.parse(body));
    response.writeHead(204).end();
  });
});
sites.add("stranger.test", cleanUp.use(new Authority("A stranger")), (_, response) => {
  response.end("This is the stranger");
});

internet.names.set("proxy.test", NODE_ADDRESS);
// Only Squid knows the name `kubernetes.test`.
const hosts = { ...sites.hosts, "kubernetes.test": NODE_ADDRESS };
const squid = cleanUp.use(await Squid.start([COMPANY, TEAM, PERSON], hosts));
const PROXY_URL = `http://proxy.test:${squid.port}`;

let desk: Desk;

before(async () => {
  await Promise.all([
    createBesideChart("Secret", "proxy-login", COMPANY),
    createBesideChart("ConfigMap", "corp-ca", { "ca.crt": authority.certificate }),
    createBesideChart("Secret", "oidc-client", { "client-secret": provider.client.secret }),
    createBesideChart("Secret", "webhook-key", { "signing-key": "a key for signing" }),
    usableSecret("github", { token: TOKEN }),
    ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "AgentModule",
      metadata: { name: ns.name },
      spec: {
        enabled: true,
        image: "localhost/agora-example:latest",
        acp: { command: ["node", "/app/scripted.mjs"] },
        launch: { command: ["node", "--eval", "eval(process.env.AGORA_GOAL)"] },
      },
    }),
  ]);
  await changeChart({
    workspaces: {
      network: { proxy: { url: PROXY_URL, secretName: "proxy-login" }, caConfigMap: "corp-ca" },
    },
    oidc: { issuer: "https://id.test", clientId: provider.client.id, secretName: "oidc-client" },
    webhook: { url: "https://webhook.test/", secretName: "webhook-key" },
  });
  desk = await Desk.declare(ns, "desk", {
    start: true,
    modules: [ns.name],
    network: {},
    repository: { url: "https://clone.test/acme/shop.git", secretName: "github" },
  });
  // A browser's first start can outlast a call on a busy machine.
  await eventually("the browser to start", () => navigate("data:text/html,ready"));
});

after(async () => {
  await using _ = cleanUp;
  await api("PUT", "/v1/autonomy", { body: { enabled: false } });
  await Promise.all([ns.delete(), kubectl("delete", "agentmodule", ns.name), restoreChart()]);
  await removeBesideChart();
});

const navigate = (url: string) => desk.tool("browser_navigate", { url });

function usableSecret(name: string, stringData: object): Promise<string> {
  const metadata = { name, labels: { "agora.dev/usable": "true" } };
  return ns.apply({ apiVersion: "v1", kind: "Secret", metadata, stringData });
}

let launches = 0;
/** Launches the module's agent, and resolves to the value of `expression` there, or to its error. */
async function inModule(expression: string): Promise<string> {
  const name = `agent-${++launches}`;
  const goal = `Promise.resolve(${expression})
    .catch((error) => String(error.cause ?? error))
    .then((value) => console.log("said:", JSON.stringify(value)))`;
  await ns.cursor(name, { workspace: "desk", goal, launch: { adapter: ns.name } });
  return eventually(`${name} to print`, async () => {
    const { body } = await api("GET", `/v1/cursors/${ns.id(name)}/logs`);
    return /^said: (.*)\n/m.exec(body)?.[1];
  });
}

const moduleFetches = (url: string) => inModule(`fetch("${url}").then((reply) => reply.text())`);

/** Waits for Squid to log that it served `target`, a URL or a tunnel's `host:port`, to this user. */
async function logged({ username }: Login, target: string): Promise<void> {
  await soon(`Squid to log ${target} for ${username}`, () => {
    const lines = squid.log.filter((line) => line.target === target);
    const served = lines.some((line) => line.username === username && line.status === 200);
    assert.ok(served, JSON.stringify(lines));
    return true;
  });
}

/** Squid made a tunnel to `host` for this user, and no request came there any other way. */
async function assertTunnelled(user: Login, host: string): Promise<void> {
  await logged(user, `${host}:443`);
  assert.deepEqual(new Set(sites.visitsTo(host).map(({ from }) => from)), new Set([SQUID_SOURCE]));
}

describe("the chart's proxy and authority serve", () => {
  test("the browser, over TLS and over plain HTTP", async () => {
    assert.match(await navigate("https://browser.test/"), /the site for browser/);
    assert.match(await navigate("http://browser.test/plain"), /the site for browser/);
    await logged(COMPANY, "http://browser.test/plain");
    await assertTunnelled(COMPANY, "browser.test");
  });

  test("curl", async () => {
    assert.match(await desk.shell(`${CURL} https://curl.test/`), /the site for curl/);
    assert.match(await desk.shell(`${CURL} http://curl.test/plain`), /the site for curl/);
    await logged(COMPANY, "http://curl.test/plain");
    await assertTunnelled(COMPANY, "curl.test");
  });

  test("git", async () => {
    const url = `https://x-access-token:${TOKEN}@git.test/acme/shop.git`;
    const reply = await desk.shell(`git clone --quiet ${url} /tmp/shop && cat /tmp/shop/README`);
    assert.match(reply, /^first$/m);
    await assertTunnelled(COMPANY, "git.test");
  });

  test("a module's agent", async () => {
    assert.match(await moduleFetches("https://module.test/"), /the site for module/);
    await assertTunnelled(COMPANY, "module.test");
  });

  test("the unattended loop, which clones the repository and takes a task from GitHub", async () => {
    github.issues["acme/shop"] = [{ number: 1, body: "Run `cp README ../worked`." }];
    await api("PUT", "/v1/autonomy", { body: { enabled: true } });
    const autonomy = {
      active: true,
      agent: ns.name,
      hostConnection: { url: "https://github.test", repository: "acme/shop", secretName: "github" },
      policy: [{ id: "all", kind: "execute", decision: "allow" }],
    };
    await desk.change({ autonomy });
    await ns.until("workspace/desk", "do the task", (status) => status.autonomy?.completed === 1);
    assert.equal((await desk.api("GET", "/files/worked")).body, "first");
    await assertTunnelled(COMPANY, "clone.test");
    await assertTunnelled(COMPANY, "github.test");
    await desk.change({ autonomy: null });
  });

  test("the gateway, when a person signs in with OIDC", async () => {
    using folder = mkdtempDisposableSync(join(tmpdir(), "person-"));
    const jar = join(folder.path, "cookies");
    // The person is outside the company, and so reaches the provider directly.
    const browse = (...args: string[]) =>
      run("curl", [
        ...["--silent", "--show-error", "--fail", "--location", "--noproxy", "*"],
        ...["--cookie", jar, "--cookie-jar", jar, "--cacert", authority.file],
        ...["--resolve", `id.test:443:${sites.hosts["id.test"]}`, ...args],
      ]);
    const form = await browse(
      ...["--output", "/dev/null", "--write-out", "%{url_effective}"],
      `${GATEWAY_URL}/auth/login?next=/v1/me`,
    );
    assert.match(form, /^https:\/\/id\.test\/interaction\//);
    assert.match(await browse("--data", "account=ana", form), /"oidc:ana@example.com"/);

    await logged(COMPANY, "id.test:443");
    const exchanges = sites.visitsTo("id.test").filter(({ path }) => path === "/token");
    assert.deepEqual(
      exchanges.map(({ from }) => from),
      [SQUID_SOURCE],
    );
  });

  test("the controller, when it calls the webhook", async () => {
    const token = await ns.cursor("stuck", { workspace: "desk" });
    await ns.tool("desk", token, "human_request", { reason: "Approve the payment" });
    await eventually("the webhook's call", () =>
      webhookCalls.some(({ reason }) => reason === "Approve the payment"),
    );
    await assertTunnelled(COMPANY, "webhook.test");
  });
});

describe("the agora command goes through a proxy", () => {
  const userInfo = `${PERSON.username}:${encodeURIComponent(PERSON.password)}`;
  const proxy = `http://${userInfo}@${NODE_ADDRESS}:${squid.port}`;

  /** Lists the workspaces, with no setting of the machine's own. */
  function listWorkspaces(settings: Record<string, string>): Promise<string> {
    const variables = Object.entries({ PATH: process.env.PATH, ...settings });
    const command = ["agora", "workspaces", "--namespace", ns.name];
    const assignments = variables.map(([name, value]) => `${name}=${value}`);
    return run("env", ["--ignore-environment", ...assignments, ...command]);
  }

  /** The same, with a kubeconfig that names a server which only Squid can find. */
  async function assertListsByKubeconfig(cluster: object, settings: Record<string, string>) {
    const config = JSON.parse(await kubectl("config", "view", "--flatten", "--output=json"));
    const target = `kubernetes.test:${new URL(config.clusters[0].cluster.server).port}`;
    const server = { server: `https://${target}`, "tls-server-name": "kubernetes" };
    Object.assign(config.clusters[0].cluster, server, cluster);
    using folder = mkdtempDisposableSync(join(tmpdir(), "kubeconfig-"));
    const KUBECONFIG = join(folder.path, "config");
    writeFileSync(KUBECONFIG, JSON.stringify(config));
    assert.match(await listWorkspaces({ KUBECONFIG, ...settings }), /\.desk /);
    await logged(PERSON, target);
  }

  test("to a gateway's URL, and trusts the authority in SSL_CERT_FILE", async () => {
    const settings = {
      AGORA_URL: "https://gateway.test",
      AGORA_TOKEN: ADMIN_TOKEN,
      HTTPS_PROXY: proxy,
    };
    assert.match(await listWorkspaces({ ...settings, SSL_CERT_FILE: authority.file }), /\.desk /);
    await assertTunnelled(PERSON, "gateway.test");
    await assert.rejects(listWorkspaces(settings), /certificate/);
  });

  test("that a kubeconfig's proxy-url names", () =>
    assertListsByKubeconfig({ "proxy-url": proxy }, {}));

  test("that HTTPS_PROXY names, with a kubeconfig", () =>
    assertListsByKubeconfig({}, { HTTPS_PROXY: proxy }));
});

describe("with the chart's proxy", () => {
  test("a site that another authority has signed is still refused", async () => {
    const url = "https://stranger.test/";
    await assert.rejects(navigate(url), /ERR_CERT_AUTHORITY_INVALID/);
    assert.match(await desk.shell(`${CURL} ${url}`), /SSL certificate problem/);
    assert.match(await desk.shell(`git ls-remote ${url}`), /certificate verification failed/);
    assert.match(await moduleFetches(url), /unable to verify the first certificate/);
    assert.deepEqual(sites.visitsTo("stranger.test"), []);
  });

  test("a private host is still refused, and the proxy never hears of it", async () => {
    const address = (await ns.find("service/vault")).spec.clusterIP;
    internet.names.set("vault.test", address);
    for (const host of ["vault", "vault.test", address]) {
      await assert.rejects(navigate(`http://${host}/`), /private host/);
      assert.match(await desk.shell(`${CURL} https://${host}/`), /network_denied.*private host/);
    }
    assert.equal(vault.contacts, 0);

    await setRules({ allow: ["vault"] });
    assert.match(await desk.shell(`${CURL} http://vault/`), /This is vault/);
    // Once a later request is in the log, any of these would be too.
    await desk.shell(`${CURL} http://curl.test/later`);
    await logged(COMPANY, "http://curl.test/later");
    const told = squid.log.filter(({ target }) => /vault/.test(target) || target.includes(address));
    assert.deepEqual(told, []);
  });

  test("nothing gets out while the proxy is down", async () => {
    await squid.stop();
    const before = sites.connections.length;
    try {
      for (const url of ["https://outage.test/", "http://outage.test/"]) {
        await assert.rejects(navigate(url), /proxy.*cannot be reached/);
        assert.match(await desk.shell(`${CURL} ${url}`), /proxy.*cannot be reached/);
      }
      assert.doesNotMatch(await moduleFetches("https://outage.test/"), /the site/);
      assert.deepEqual(sites.connections.slice(before), []);
    } finally {
      await squid.resume();
    }
    assert.match(await desk.shell(`${CURL} https://outage.test/`), /the site for outage/);
  });

  test("its password is shown to no program and in no manifest", () => assertHidden(COMPANY));
});

describe("a workspace's own proxy", () => {
  test("is used with the login in its own Secret", async () => {
    await usableSecret("team-login", TEAM);
    await setRules({ proxy: { url: PROXY_URL, secret_name: "team-login" } });
    assert.match(await navigate("https://team.test/"), /the site for team/);
    assert.match(await desk.shell(`${CURL} http://team.test/plain`), /the site for team/);
    await logged(TEAM, "http://team.test/plain");
    await assertTunnelled(TEAM, "team.test");
  });

  test("has its password shown to no program and in no manifest", () => assertHidden(TEAM));

  test("never gets the chart's login", async () => {
    await setRules({ proxy: { url: PROXY_URL } });
    await assert.rejects(navigate("https://team.test/"), /asks for a username and password/);
  });

  test("is named as the cause when it refuses the password", async () => {
    await usableSecret("wrong-login", { ...TEAM, password: "wrong" });
    await setRules({ proxy: { url: PROXY_URL, secret_name: "wrong-login" } });
    const cause = /proxy .*\(proxy\.test:\d+\) refused the username and password/;
    for (const url of ["https://team.test/", "http://team.test/"]) {
      await assert.rejects(navigate(url), cause);
      assert.match(await desk.shell(`${CURL} ${url}`), cause);
    }
  });
});

/** Resolves once the pod has the new rules. */
async function setRules(rules: object): Promise<void> {
  const reply = await desk.api("PUT", "/network", rules);
  assert.equal(reply.status, 200, JSON.stringify(reply.body));
}

async function assertHidden({ username, password }: Login): Promise<void> {
  const pod = await desk.pod();
  const places = {
    "a program's environment": await desk.shell("env"),
    "a module's environment": await inModule("process.env"),
    "the pod's processes": environmentsAndArguments(pod),
  };
  for (const [place, shown] of Object.entries(places)) assert.match(shown, /HTTPS_PROXY/, place);
  const records = {
    "the pod's manifest": JSON.stringify(pod),
    "the Workspace": JSON.stringify(await ns.find("workspace/desk")),
    "the API's rules": JSON.stringify((await desk.api("GET", "/network")).body),
    "the pod's logs": await ns.kubectl("logs", pod.metadata.name, "--all-containers"),
  };
  for (const [place, shown] of Object.entries({ ...places, ...records })) {
    for (const form of [MARK, btoa(password), btoa(`${username}:${password}`)]) {
      assert.ok(!shown.includes(form), `the password is in ${place}`);
    }
  }
}

/** What the node sees of every process in the pod's containers, Chromium and the pod-agent among them. */
function environmentsAndArguments(pod: any): string {
  return processesIn(pod)
    .map((pid) => procFile(pid, "environ") + procFile(pid, "cmdline"))
    .join("\n");
}
