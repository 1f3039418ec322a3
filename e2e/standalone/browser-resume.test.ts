import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { type BrowserAgent, controls, refOf, tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { unlessGone } from "../lib/passing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start();
const { site, pod } = browsing;
after(() => browsing.stop());

const folder = join(pod.stateDir, "profile/agora-tabs");
const files = () => globSync("*/*.json", { cwd: folder });
const saved = () =>
  files()
    .map((name) => unlessGone(() => readFileSync(join(folder, name), "utf8")))
    .join();
const asked = (path: string) => site.requests.filter((request) => request === path).length;
const numbers = (reply: string) => controls(reply).map(({ ref }) => Number(ref.slice(1)));

/** A new cursor with one tab, and the reply that opened it. */
async function open(url: string, options = {}): Promise<[BrowserAgent, string]> {
  const agent = await browsing.agent(`agent-${crypto.randomUUID().slice(0, 8)}`);
  return [agent, await agent.use("open", { url, ...options })];
}

const closeTab = (agent: BrowserAgent) => agent.use("action", { action: "close" });

/** Each case prepares a tab and returns its check, so that all share one restart. */
type Case = () => Promise<() => Promise<void>>;

function across(
  title: string,
  interruption: () => Promise<unknown>,
  cases: Record<string, Case>,
): void {
  test(title, async (t) => {
    const checks = [];
    for (const [name, prepare] of Object.entries(cases))
      checks.push({ name, check: await prepare() });
    await interruption();
    for (const { name, check } of checks) await t.test(name, check);
  });
}

const oldRefsAreRefused: Case = async () => {
  const [agent, first] = await open("http://site.test/before-resume.html");
  const before = await agent.click(first, "Next");
  return async () => {
    const refusal = await agent.refused("click", { ref: refOf(before, "Cancel") });
    assert.match(refusal, /was reloaded, as [^]*is stale/);
    const now = await agent.use("snapshot");
    assert.doesNotMatch(now, /reloaded/);
    assert.ok(
      Math.min(...numbers(now)) > Math.max(...numbers(before)) &&
        Math.max(...numbers(now)) < 10_000,
      now,
    );
    assert.match(await agent.refused("click", { ref: refOf(before, "Cancel") }), /is stale/);
    assert.deepEqual(await agent.value("log"), []);
    await closeTab(agent);
  };
};

const valueStaysJson: Case = async () => {
  const [agent] = await open("http://site.test/plain.html");
  return async () => {
    const { text, note } = await agent.send("browser_eval", { expression: "[1 + 1]" });
    assert.equal(text, "[2]");
    assert.match(note!, /was reloaded/);
    await closeTab(agent);
  };
};

const answerIsNotAskedForAgain =
  (method: string, path: string, target = "_self"): Case =>
  async () => {
    const form = site.page(
      `<form method=${method} action=${path} target=${target}><input name=body aria-label=Sum></form>`,
    );
    const [agent, page] = await open(form);
    const sent = await agent.use("fill", { ref: refOf(page, "Sum"), text: "Paid", submit: true });
    if (target === "_blank") await agent.use("action", { action: "focus", tab: tabOf(sent) });
    return async () => {
      const now = await agent.use("snapshot");
      assert.match(now, /was reloaded.*The form was not sent again/);
      assert.ok(now.includes(`URL: ${target === "_blank" ? "about:blank" : form}`), now);
      assert.doesNotMatch(now, /value=/);
      assert.equal(asked(path), 1);
      await closeTab(agent);
    };
  };

describe("a reloaded tab", () => {
  across("after a suspend", () => pod.restart(), {
    "refuses old refs, and says why once": oldRefsAreRefused,
    "a script's value is still plain JSON": valueStaysJson,
    "does not post a form again": answerIsNotAskedForAgain("post", "/status/203"),
    "does not get a form's answer again": answerIsNotAskedForAgain("get", "/status/206"),
    "does not get a form's answer again in the tab that the form opened": answerIsNotAskedForAgain(
      "get",
      "/status/207",
      "_blank",
    ),

    "has its session storage from the start, but only once": async () => {
      const [agent, page] = await open("http://site.test/session-login.html");
      await agent.click(page, "Sign in");
      return async () => {
        assert.match(await agent.use("snapshot"), /session storage was kept[^]*Signed in/);
        await agent.value("sessionStorage.clear()");
        assert.match(await agent.use("action", { action: "reload" }), /Signed out/);
        await closeTab(agent);
      };
    },

    "has its unsent text, but no secret": async () => {
      const [agent] = await open("http://site.test/drafts.html");
      await agent.use("wait", { text: "State: none" });
      const page = await agent.use("snapshot");
      await agent.click(page, "Subscribe");
      const entries = {
        Name: "Ann",
        Note: "Two\n  lines",
        Letter: "Dear Bob",
        Open: "o",
        Closed: "c",
        Late: "l",
      };
      const secrets = { Password: "hunter2", Number: "4242 4242 4242 4242" };
      for (const [name, text] of Object.entries({ ...entries, ...secrets }))
        await agent.fill(page, name, text);
      await agent.fill(page, /Amount.*Pears/, "3");
      await agent.use("select", { ref: refOf(page, "Size"), values: ["L"] });
      await agent.click(page, "Gift");
      return async () => {
        assert.doesNotMatch(saved(), /hunter2|4242/);
        const now = await agent.use("snapshot");
        assert.match(now, /entered in 9 fields was put back. The text of 2 fields is lost/);
        const line = (name: string) => controls(now).find((control) => control.name === name)!.rest;
        for (const [name, text] of Object.entries(entries))
          assert.ok(line(name).includes(`value=${JSON.stringify(text)}`), now);
        assert.match(line("Size"), /value="L"/);
        assert.deepEqual(
          [line("Gift"), line("Subscribe"), line("Password"), line("Number")],
          ["checked", "", "secret", ""],
        );
        assert.match(now, /State: l/);
        assert.deepEqual(
          await agent.value(
            "[...rows.rows].map((row) => row.innerText.trim() + row.querySelector('input').value)",
          ),
          ["Plums", "Pears3"],
        );
        assert.deepEqual(await agent.value("log"), ["name changed", "size changed"]);
        assert.deepEqual([asked("/status/201"), asked("/status/202")], [0, 1]);
        await closeTab(agent);
      };
    },

    "submits nothing in answer to the text that comes back": async () => {
      const submit = "if (sessionStorage.isArmed) { form.requestSubmit(); form.submit(); }";
      const [agent, page] = await open(
        site.page(`<form action=/status/208><input aria-label=Text oninput="${submit}"></form>`),
      );
      await agent.fill(page, "Text", "unsent");
      await agent.value("sessionStorage.isArmed = 1");
      return async () => {
        assert.match(await agent.use("snapshot"), /"Text" value="unsent"/);
        await closeTab(agent);
        assert.equal(asked("/status/208"), 0);
      };
    },

    "keeps a login that a credentialless frame has a cookie beside": async () => {
      const [agent] = await open("http://login.test/cookie?set=sid=real");
      await agent.visit(
        site.page(`<iframe credentialless src="/cookie?set=sid=anonymous"></iframe>`, "login.test"),
      );
      await agent.use("wait", { text: "Done" });
      await agent.visit("http://login.test/whoami");
      return async () => {
        assert.match(await agent.use("snapshot"), /Cookies: sid=real$/m);
        await closeTab(agent);
      };
    },

    "keeps nothing if it is isolated": async () => {
      const [agent, page] = await open(
        site.page("<input aria-label=Text oninput='sessionStorage.text = value'>"),
        { isolated: true },
      );
      await agent.fill(page, "Text", "off-the-record");
      return async () => {
        assert.doesNotMatch(saved(), /off-the-record/);
        assert.match(await agent.use("logs"), /was reloaded.*It is isolated/);
        await closeTab(agent);
      };
    },
  });

  across("after a kill", () => pod.restart("SIGKILL"), {
    "has its frames' storage and text, and fills no field of another record": async () => {
      const inner = site.page(
        `Loads: <script>document.write(sessionStorage.n = +(sessionStorage.n ?? 0) + 1)</script> <input aria-label=Inner>`,
        "other.test",
      );
      const record = `<h1>Ticket <script>document.write(sessionStorage.n = +(sessionStorage.n ?? 0) + 1)</script></h1>`;
      const [agent] = await open(
        site.page(
          `${record}<textarea aria-label=Reply></textarea><iframe src="${inner}"></iframe>`,
        ),
      );
      await agent.use("wait", { text: "Loads: 1" });
      const page = await agent.use("snapshot");
      await agent.fill(page, "Reply", "for ticket 1");
      await agent.fill(page, "Inner", "framed");
      await soon(
        "all to be saved",
        () =>
          /other.test in /.test(saved()) && /for ticket 1/.test(saved()) && /framed/.test(saved()),
      );
      return async () => {
        const now = await agent.use("snapshot");
        assert.match(now, /1 field was put back. What was entered in 1 field has not come back/);
        assert.match(now, /Ticket 2\n.*"Reply"\n[^]*Loads: 2\n.*"Inner" value="framed"/);
        await closeTab(agent);
      };
    },

    "gives no ref of a large reading again, nor a closed tab's id": async () => {
      const [agent] = await open(site.page("<button>Go</button>".repeat(2500)));
      const [other, closed] = await open("about:blank");
      await closeTab(other);
      return async () => {
        assert.ok(Math.min(...numbers(await agent.use("snapshot"))) > 2500);
        assert.ok(tabOf(await other.use("open")) > tabOf(closed));
        await closeTab(agent);
      };
    },
  });

  test("after a checkpoint is restored goes on from its last ref, even if it had closed", async () => {
    const [agent, page] = await open("http://site.test/before-resume.html");
    const { id } = await pod.admin.must("POST", "W/checkpoint", {});
    const later = await agent.click(page, "Next");
    await closeTab(agent);
    await pod.admin.must("POST", "W/restore", { checkpoint: id });
    const now = await agent.use("snapshot");
    assert.match(now, /was reloaded, as a checkpoint was restored/);
    assert.ok(numbers(now)[0]! > Math.max(...numbers(later)), now);
    await soon("the files of closed tabs to go", () => !/Dear Bob|framed/.test(saved()));
  });
});
