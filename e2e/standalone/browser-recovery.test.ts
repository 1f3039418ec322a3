import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { processTree } from "../lib/bench.ts";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { unlessGone } from "../lib/passing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start({ args: ["--autostart-url=http://start.test/whoami"] });
const [ann, bob] = [await browsing.agent("ann"), await browsing.agent("bob")];
const { site, pod } = browsing;
after(() => browsing.stop());

const commandOf = (pid: number) =>
  unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "";

/** This workspace's own Chromium processes of one kind. */
const chromiums = (kind: RegExp) => processTree(pod.pid).filter((pid) => kind.test(commandOf(pid)));
const MAIN = /^(?![^]*--type=)[^]*--remote-debugging-pipe/;
const RENDERER = /--type=renderer/;

const savedCookies = () => readFileSync(join(pod.stateDir, "profile/agora-cookies.json"), "utf8");
const savedTabs = () =>
  globSync(join(pod.stateDir, "profile/agora-tabs/*/*.json"))
    .map((file) => unlessGone(() => readFileSync(file, "utf8")))
    .join();
const cookiesOf = async (agent: typeof ann, host = "site.test") =>
  /Cookies: (.*)/.exec(await agent.visit(`http://${host}/whoami`))![1];

describe("the browser", () => {
  test("opens autostart_urls, with its renderers in the sandbox", async () => {
    await soon("the first tab", async () =>
      /start.test\/whoami owner=none/.test(await ann.use("tabs")),
    );
    await ann.use("snapshot", { tab: 1 });
    const namespaces = (pid: number) =>
      /NSpid:(.*)/
        .exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]!
        .trim()
        .split(/\s+/).length;
    const depths = chromiums(RENDERER).flatMap((pid) => unlessGone(() => namespaces(pid)) ?? []);
    assert.ok(depths.length > 0 && depths.every((depth) => depth > namespaces(pod.pid)));
  });

  test("keeps logins, logouts and each agent's tabs through a kill", async () => {
    await ann.use("open", {
      url: "http://site.test/cookie?set=session=1;HttpOnly&set=old=1;Max-Age=999",
    });
    await pod.restart();
    await ann.visit("http://site.test/cookie?set=fresh=2&set=old=;Max-Age=0");
    const annsTab = tabOf(await ann.use("open", { url: site.page("Ann's page") }));
    await ann.use("open", { url: site.page("Ann's other page") });
    await ann.use("action", { action: "focus", tab: annsTab });
    await bob.use("open", { url: site.page("Bob's page") });
    await soon(
      "the cookies to be saved",
      () => savedCookies().includes("fresh") && !savedCookies().includes('"old"'),
    );
    const tabs = await ann.use("tabs");
    await pod.restart("SIGKILL");
    assert.match(await ann.use("snapshot"), /Ann's page/);
    assert.match(await bob.use("snapshot"), /Bob's page/);
    await soon("the same tabs", async () => (await ann.use("tabs")) === tabs);
    assert.equal(await cookiesOf(bob), "session=1; fresh=2");
    assert.equal(await cookiesOf(bob, "sub.site.test"), "none");
  });

  for (const signal of ["SIGKILL", "SIGTERM"] as const) {
    test(`comes back by itself after ${signal}, with its tabs, and old refs are refused`, async () => {
      const before = await ann.visit(site.page("<button>Pay</button><input aria-label=Note>"));
      const ref = refOf(before, "Pay");
      await ann.fill(before, "Note", signal);
      await soon("the text to be saved", () => savedTabs().includes(signal));
      const starts = (await browsing.events("browser.started")).length;
      process.kill(chromiums(MAIN)[0]!, signal);
      await browsing.events("browser.started", starts + 1);
      const page = await ann.use("snapshot");
      assert.match(page, new RegExp(`was reloaded, as the browser restarted[^]*value="${signal}"`));
      assert.match(await ann.refused("click", { ref }), /stale/);
      await ann.click(page, "Pay");
      assert.equal(await cookiesOf(bob), "session=1; fresh=2");
    });
  }

  test("says that a tab has crashed, and a reload brings it back", async () => {
    await ann.visit(site.page("Fragile"));
    for (const pid of chromiums(RENDERER)) unlessGone(() => process.kill(pid, "SIGKILL"));
    await soon("the crash to be seen", async () =>
      /has crashed/.test(await ann.refused("snapshot")),
    );
    await browsing.events("browser.tab.crashed");
    assert.match(await ann.use("action", { action: "reload" }), /Fragile/);
    assert.match(await bob.visit(site.page("Elsewhere")), /Elsewhere/);
  });

  test("takes no more of an agent's keys once a person has control", async () => {
    const page = await ann.visit(site.page(`<input aria-label=Text oninput="fetch('/typing')">`));
    const typing = ann.send("browser_type", { ref: refOf(page, "Text"), text: "x".repeat(4000) });
    await soon("typing to start", () => site.requests.includes("/typing"));
    await pod.admin.must("POST", "W/control-take", {});
    const length = () =>
      pod.admin.tool("browser_eval", {
        tab: tabOf(current),
        expression: "document.querySelector('input').value.length",
      });
    const current = (await ann.use("tabs")).split("\n").find((line) => line.includes("current"))!;
    const typed = await length();
    assert.ok((await typing).error);
    await pod.admin.must("POST", "W/control-return", {});
    assert.ok(Number(typed) < 4000);
    assert.equal(await length(), typed);
  });
});

test("two cookies of one name are sent in the same order after a restart", async () => {
  await bob.use("open", { url: "http://www.order.test/cookie?set=id=older" });
  await bob.visit("http://www.order.test/cookie?set=id=newer;Domain=order.test;Max-Age=999");
  await pod.restart();
  assert.equal(await cookiesOf(bob, "www.order.test"), "id=older; id=newer");
});
