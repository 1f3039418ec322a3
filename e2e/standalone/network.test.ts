// Standalone mode's network rules, and what Chromium makes of the proxy.
import "../lib/own-network.ts";
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { NetworkSite, waysOfAPage, webRtcTo } from "../lib/network-site.ts";
import { OWN_ADDRESS } from "../lib/own-network.ts";
import { soon } from "../lib/poll.ts";
import { POD_AGENT, Standalone } from "../lib/standalone.ts";

const folder = await mkdtemp(join(tmpdir(), "network-"));
const home = await NetworkSite.start("home", "127.0.0.1");
const vault = await NetworkSite.start("the vault", OWN_ADDRESS);
const HOME = `http://localhost:${home.port}/`;
const VAULT_HOST = `${OWN_ADDRESS}:${vault.port}`;
const VAULT = `http://${VAULT_HOST}/`;

const pod = await Standalone.start({ args: ["--deny", "10.0.0.0/8, *.ads.example,"] });
const agent = await pod.cursor({ name: "agent", permissions: ["browser", "process"] });
after(async () => {
  home[Symbol.dispose]();
  vault[Symbol.dispose]();
  await Promise.all([pod.stop(), rm(folder, { recursive: true })]);
});

const navigate = (url: string) => agent.tool("browser_navigate", { url });
const evaluate = (expression: string) => agent.tool("browser_eval", { expression });
const page = (html: string) => `${HOME}?html=${encodeURIComponent(html)}`;
const curl = (url: string) => ({ command: "curl", args: ["--silent", "--show-error", url] });

test("a denied host is out of a page's reach in every way, though Chromium has the machine's network", async () => {
  assert.match(await navigate(HOME), /This is home/);
  for (const [way, script] of Object.entries(waysOfAPage(VAULT_HOST))) {
    assert.match(await evaluate(script), /failed/, way);
  }
  await evaluate(webRtcTo(OWN_ADDRESS, vault.port));
  assert.match(
    await agent.tool("desktop_exec", curl(VAULT)),
    /network_denied.*--deny lists "10.0.0.0\/8"/,
  );
  assert.equal(vault.contacts, 0);
});

test("a link to a refused host leads to a page that says why, for the agent and for a person", async () => {
  for (const link of [VAULT, VAULT.replace("http", "https")]) {
    const ref = /\[(e\d+)\] link/.exec(await navigate(page(`<a href="${link}">Go</a>`)))![1];
    assert.match(await agent.tool("browser_click", { ref }), /did not load: network_denied/);
    await soon("the page to explain", async () => {
      assert.match(
        await evaluate("document.body.innerText"),
        /10.99.0.1 is not allowed.*--deny lists.*Try again/s,
      );
      return true;
    });
  }
});

test("a page whose own requests are refused loads, and the reply names a few of the hosts", async () => {
  const scripts = [1, 2, 3, 4, 5].map((n) => `<script src=//host${n}.ads.example/a.js></script>`);
  const reply = await navigate(page(scripts.join("")));
  assert.match(reply, /This is home/);
  assert.equal(reply.match(/may not reach host\d.ads.example/g)?.length, 3);
});

test("a site that is down fails as it would without a proxy", async () => {
  for (const scheme of ["http", "https"]) {
    await assert.rejects(navigate(`${scheme}://localhost:1234/`), /net::ERR_CONNECTION_REFUSED/);
  }
  await navigate(HOME);
  assert.match(await evaluate(waysOfAPage("localhost:1234").fetch!), /failed/);
  assert.match(await agent.tool("desktop_exec", curl("http://localhost:1234/")), /^exit code 7/);
});

test("a page that holds 200 requests open leaves room for another cursor's", async () => {
  await navigate(HOME);
  await evaluate(
    `for (let n = 0; n < 200; n++) void fetch("http://n" + n + ".localhost:${home.port}/endless").then((reply) => reply.text())`,
  );
  await soon("all of them to be open", () => home.streams.size === 200);
  const other = await pod.cursor({ name: "other" });
  assert.match(
    await other.tool("browser_open", { url: `http://127.0.0.1:${home.port}/` }),
    /This is home/,
  );
  await navigate("about:blank");
});

test("a browser that is left alone asks for no host of its own", async () => {
  await using closed = await Standalone.start({
    args: ["--public", "false", "--allow", "localhost"],
  });
  const form = `<form><input name=email autocomplete=email><input type=password><textarea>Helo</textarea></form>`;
  await closed.admin.tool("browser_open", { url: page(form) });
  await closed.admin.tool("browser_eval", {
    expression: "new Promise((resolve) => setTimeout(resolve, 5000))",
  });
  assert.deepEqual((await closed.admin.must("GET", "W/network/status")).refused, []);
});

test("rules that the API sets apply at once and outlast a restart, and only an admin sets them", async () => {
  assert.equal((await agent.api("PUT", "W/network", {})).status, 403);
  const conflict = await pod.admin.api("POST", "W/network/allow", { host: VAULT_HOST });
  assert.match(conflict.body.error, /deny lists "10.0.0.0\/8", which wins/);
  const rules = await pod.admin.must("PUT", "W/network", { public: false, allow: [VAULT_HOST] });
  for (let restarts = 0; restarts < 2; restarts++) {
    assert.deepEqual(await agent.must("GET", "W/network"), rules);
    assert.match(await navigate(VAULT), /This is the vault/);
    await assert.rejects(navigate(HOME), /--public is false/);
    assert.match(await agent.tool("desktop_exec", curl(HOME)), /network_denied/);
    assert.match(await agent.tool("desktop_exec", curl(`${pod.url}/v1/health`)), /"ok":true/);
    await pod.restart();
  }
});

test("rules that the API set end for good when the flags change", async () => {
  const first = await Standalone.start({ args: ["--public", "false"] });
  const { stateDir } = first;
  await first.admin.must("PUT", "W/network", { public: true });
  await first.restart();
  assert.match(first.log, /set through the API replace those of the flags/);
  await first.end("SIGTERM");
  await (await Standalone.start({ stateDir, args: ["--deny", "ads.example"] })).end("SIGTERM");
  await using again = await Standalone.start({ stateDir, args: ["--public", "false"] });
  assert.equal((await again.admin.must("GET", "W/network")).public, false);
});

test("the manual's tunnel takes a program that knows no proxy to an allowed host", async () => {
  await using open = await Standalone.start();
  const tunnel = `socat - "PROXY:127.0.0.1:${VAULT_HOST},proxyport=\${HTTPS_PROXY##*:}"`;
  const script = `(printf 'GET / HTTP/1.0\\r\\n\\r\\n'; sleep 1) | ${tunnel}`;
  const reply = await open.admin.tool("desktop_exec", { command: "sh", args: ["-c", script] });
  assert.match(reply, /This is the vault/);
});

test("a private authority is trusted by the browser and by programs for as long as it is given", async () => {
  const openssl = (words: string) =>
    execFileSync("openssl", words.split(" "), { cwd: folder, stdio: "pipe" });
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  openssl(`${request} -keyout ca.key -out ca.crt -subj /CN=Corp`);
  openssl(
    `${request} -keyout site.key -out site.crt -subj /CN=site -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE`,
  );
  const read = (name: string) => readFileSync(join(folder, name), "utf8");
  await using site = createServer({ key: read("site.key"), cert: read("site.crt") }, (_, reply) =>
    reply.setHeader("connection", "close").end("Trusted"),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const url = `https://localhost:${(site.address() as AddressInfo).port}/`;
  // As a Windows tool exports it.
  const file = join(folder, "exported.pem");
  writeFileSync(file, `\ufeffsubject=CN = Corp\n${read("ca.crt")}`.replaceAll("\n", "\r\n"));

  const trusting = await Standalone.start({ args: ["--ca-file", file] });
  try {
    assert.match(await trusting.admin.tool("browser_open", { url }), /Trusted/);
    assert.match(await trusting.admin.tool("desktop_exec", curl(url)), /Trusted/);
  } finally {
    await trusting.end("SIGTERM");
  }
  await using wary = await Standalone.start({ stateDir: trusting.stateDir });
  await assert.rejects(
    wary.admin.tool("browser_open", { url: `${url}?again` }),
    /ERR_CERT_AUTHORITY_INVALID/,
  );
  assert.match(await wary.admin.tool("desktop_exec", curl(url)), /^exit code 60/);
});

test("a bad flag is refused by name, before anything starts", () => {
  writeFileSync(join(folder, "empty.pem"), "no certificate");
  for (const [flags, cause] of [
    [["--allow", "https://shop.example"], /"https:\/\/shop.example" is a URL/],
    [["--deny", "10.0.0.0/40"], /"10.0.0.0\/40" is not a host/],
    [["--proxy", "http://ann:hunter2@proxy:3128"], /only a host and a port/],
    [["--ca-file", join(folder, "empty.pem")], /empty.pem holds no certificate/],
    [["--browser-arg=--proxy-server=proxy:3128"], /network.proxy/],
  ] as const) {
    const args = ["standalone", "--listen", "127.0.0.1:0", "--state-dir", folder, ...flags];
    const { status, stderr } = spawnSync(POD_AGENT, args, { encoding: "utf8", timeout: 20_000 });
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});
