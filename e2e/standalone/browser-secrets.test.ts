import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start({
  args: ["--autostart-url=http://start.test/whoami?api_key=hush-start"],
});
const [ann, bob] = [await browsing.agent("ann"), await browsing.agent("bob")];
const { site, pod } = browsing;
after(() => browsing.stop());

/** Everything that tells of tabs, other than a call on one. */
async function listings(): Promise<string> {
  const paths = ["W", "W/tabs", "W/checkpoints", "/v1/events?workspace=default"];
  const bodies = await Promise.all(paths.map((path) => pod.admin.must("GET", path)));
  const tools = [await bob.send("browser_tabs", {}), await bob.send("desktop_windows", {})];
  return JSON.stringify([bodies, tools, await pod.admin.must("POST", "W/checkpoint", {}), pod.log]);
}

describe("secrets in addresses", () => {
  test("are hidden in replies, logs, lists and events", async () => {
    const next = encodeURIComponent("https://app.test/?token=hush-nested&page=2");
    const opened = await ann.use("open", {
      url: `http://staff:hush-basic@site.test/whoami?next=${next}&lang=de#id_token=hush-id`,
    });
    assert.match(opened, /token%3D\*%26page%3D2&lang=de#id_token=\*/);
    const seen = [opened, await ann.use("logs"), await ann.use("screenshot"), await listings()];

    const link = await ann.use("open", { url: "http://site.test/token-url.html" });
    seen.push(await ann.click(link, "Finish sign-in"), await listings());

    const long = `http://staff:hush-${"long".repeat(200)}@site.test/status/204`;
    seen.push(
      await ann.visit(long),
      await ann.refused("navigate", { url: "http://staff:hush/1@site.test/" }),
    );
    assert.doesNotMatch(seen.join("\n"), /hush|tok-5150/);
  });

  test("cannot be guessed by waiting or filtering", async () => {
    await ann.visit(
      `${site.page("<script>fetch('/status/404?token=hush-fetch')</script>")}#access_token=hush-url`,
    );
    assert.match(await ann.use("wait", { url: "#access_token=" }), /Saw/);
    assert.match(
      await ann.refused("wait", { url: "access_token=h", timeout_ms: 1 }),
      /did not see/,
    );
    await soon("the request", async () => /token=\* 404/.test(await ann.use("logs")));
    assert.match(await ann.use("logs", { filter: "token=h" }), /Nothing has been logged/);
  });

  test("are told from source code on a page", async () => {
    const code = "fetch('/api?token=abc&password=x'); get(`https://a.test/?token=${token}`)";
    assert.ok((await ann.visit(site.page(`<p>${code}</p>`))).includes(code));
  });

  test("are still there when the tab is reopened", async () => {
    const tab = tabOf(
      await ann.use("open", {
        url: "http://site.test/plain.html?token=hush-query#access_token=hush-hash",
      }),
    );
    const { id } = await pod.admin.must("POST", "W/checkpoint", {});
    await pod.admin.must("POST", "W/suspend", {});
    assert.doesNotMatch(JSON.stringify(await pod.admin.must("GET", "W/tabs")), /hush/);
    const address = () => ann.use("eval", { tab, expression: "location.href" });
    assert.match(await address(), /token=hush-query#access_token=hush-hash/);
    assert.doesNotMatch(
      JSON.stringify(await pod.admin.must("POST", "W/restore", { checkpoint: id })),
      /hush/,
    );
    assert.match(await address(), /token=hush-query#access_token=hush-hash/);
  });
});
