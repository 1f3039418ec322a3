import assert from "node:assert/strict";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";

const MAX_TABS = 4;
const browsing = await Browsing.start({ args: [`--max-tabs=${MAX_TABS}`] });
const [ann, bob] = [await browsing.agent("ann"), await browsing.agent("bob")];
const { site, pod } = browsing;
after(() => browsing.stop());

const FORM = `<input aria-label=Name id=field><button onclick="log.push(field.value)">Send</button>`;

describe("agents that share a browser", () => {
  test("each work in their own tab, in parallel, though only one tab is in front", async () => {
    assert.match(await ann.refused("snapshot"), /no tab yet/);
    const work = async (agent: typeof ann, name: string) => {
      const page = await agent.use("open", { url: site.page(FORM) });
      for (let round = 0; round < 3; round++) {
        await agent.use("type", { ref: refOf(page, "Name"), text: name });
        await agent.click(page, "Send");
      }
      assert.deepEqual(await agent.value("log"), [name, name.repeat(2), name.repeat(3)]);
      assert.ok((await agent.send("browser_screenshot", {})).image);
    };
    await Promise.all([work(ann, "ann"), work(bob, "bob")]);
    const tabs = await ann.use("tabs");
    assert.match(tabs, new RegExp(`owner=${ann.id} \\(you\\) current$`, "m"));
    assert.match(tabs, new RegExp(`owner=${bob.id}$`, "m"));
    const bobs = tabOf(tabs.split("\n").find((line) => line.endsWith(bob.id))!);
    assert.match(await ann.refused("action", { action: "close", tab: bobs }), /belongs to/);
    assert.match(await ann.refused("snapshot", { tab: 99 }), /no tab:99/);
  });

  test("are not held up by another's dialog or endless script, and navigating ends either", async () => {
    const page = await bob.visit(site.page(FORM));
    assert.match(await ann.visit("http://site.test/dialog-on-load.html"), /confirm "Continue\?"/);
    assert.match(await bob.fill(page, "Name", "first"), /value="first"/);
    await ann.visit(site.page("Calm"));
    await ann.value(
      `setTimeout(() => { fetch("/spinning"); setTimeout(() => { for (;;); }, 100); })`,
    );
    await soon("the script to start", () => site.requests.includes("/spinning"));
    assert.match(await bob.fill(page, "Name", "second"), /value="second"/);
    assert.match(await ann.visit(site.page("Free")), /Free/);
    await ann.visit(site.page("<script>for (;;) alert('Again')</script>"));
    assert.match(await ann.visit(site.page("Free again")), /Free again/);
  });

  test("can leave a page whose script begins to hang only as they leave", async () => {
    await ann.value(`setTimeout(() => { for (;;); }, 500)`);
    assert.match(await ann.visit("http://site.test/slow"), /At last/);
    await ann.visit(site.page("<script>onpagehide = () => { for (;;); }</script>Clinging"));
    assert.match(await ann.use("action", { action: "reload" }), /Clinging/);
    assert.match(await ann.use("action", { action: "back" }), /At last/);
    await ann.use("action", { action: "forward" });
    assert.match(await ann.visit(site.page("Free")), /Free/);
  });

  test("share cookies, except in an isolated tab", async () => {
    await ann.visit("http://site.test/cookie?set=user=ann");
    assert.match(await bob.visit("http://site.test/whoami"), /user=ann/);
    assert.match(
      await bob.use("open", { url: "http://site.test/whoami", isolated: true }),
      /Cookies: none/,
    );
    await bob.visit("http://site.test/cookie?set=user=bob");
    assert.match(await bob.use("action", { action: "close" }), /Your current tab is/);
    assert.match(await bob.use("action", { action: "reload" }), /user=ann/);
  });

  test("cannot pass max_tabs, even through a page, but get the room of an agent that has ended", async () => {
    const cat = await browsing.agent("cat");
    const attempts = await Promise.all([1, 2, 3, 4].map(() => cat.send("browser_open", {})));
    assert.deepEqual(attempts.map(({ code }) => code).toSorted(), [
      "limit_reached",
      "limit_reached",
      undefined,
      undefined,
    ]);
    const page = await ann.visit(site.page("<a href=/whoami target=_blank>Pop</a>"));
    assert.match(await ann.click(page, "Pop"), /tried to open a new tab.*max_tabs of 4/);
    await cat.send("cursor_complete", { result: "done" });
    await soon("the tabs to be released", async () =>
      (await ann.use("tabs")).includes("owner=none"),
    );
    const tab = tabOf(await ann.click(page, "Pop"));
    assert.equal((await ann.use("tabs")).split("\n").length, MAX_TABS);
    assert.match(await ann.use("action", { action: "focus", tab }), /Cookies/);
    await ann.use("eval", { expression: "setTimeout(close)" });
    await soon("the tab to close", async () => !(await ann.use("tabs")).includes(`[tab:${tab}]`));
  });

  test("are told whether a script's tab closed or moved on before it gave a value", async () => {
    const never = (script: string) => ({ expression: `${script}, new Promise(() => {})` });
    await bob.visit(site.page(FORM));
    assert.match(await bob.use("eval", never("location.reload()")), /navigated away/);
    const tab = tabOf(await bob.use("open", { url: site.page(FORM) }));
    const refusal = bob.refused("eval", never(`document.title = "Waiting"`));
    await soon("the script", async () => (await bob.use("tabs")).includes("Waiting"));
    await bob.use("action", { action: "close", tab });
    assert.match(await refusal, /has closed; see browser_tabs/);
  });
});

describe("files", () => {
  test("that are downloaded land in the home folder, and replace nothing", async () => {
    const page = await ann.visit("http://site.test/effects.html");
    assert.match(await ann.click(page, "Export"), /Downloaded Downloads\/report.csv/);
    assert.match(await ann.click(page, "Export"), /Downloaded Downloads\/report \(1\).csv/);
    assert.match(
      await ann.visit("http://site.test/attachment"),
      /Downloaded Downloads\/invoice.txt/,
    );
    assert.match(
      await ann.click(await ann.visit(site.page("<a href=/attachment>Get</a>")), "Get"),
      /invoice \(1\).txt/,
    );
    assert.equal(await readFile(join(pod.home, "Downloads/report (1).csv"), "utf8"), "a,b");
  });

  test("are uploaded through an input, a button or an open chooser", async () => {
    await pod.admin.fetch("W/files/note.txt", { method: "PUT", body: "Dear Bob" });
    const page = await ann.visit("http://site.test/effects.html");
    await ann.use("upload", { ref: refOf(page, "Attach"), files: ["note.txt"] });
    assert.match(await ann.click(page, "Attach"), /browser_upload/);
    assert.match(await ann.refused("upload", { files: ["note.txt", "note.txt"] }), /only one/);
    await ann.use("upload", { files: [join(pod.home, "Downloads/report.csv")] });
    assert.deepEqual(await ann.value("log"), ["note.txt", "report.csv"]);
    const ref = refOf(
      await ann.visit(site.page("<label>Letter <input type=file id=f hidden></label>")),
      "Letter",
    );
    assert.match(await ann.refused("upload", { ref, files: ["note.txt", "note.txt"] }), /only one/);
    assert.match(await ann.use("upload", { ref, files: ["~/note.txt"] }), /value="note.txt"/);
    assert.equal(await ann.value("f.files[0].text()"), "Dear Bob");
  });

  test("outside the home folder cannot be uploaded or opened", async () => {
    const secret = join(pod.stateDir, "outside.txt");
    await writeFile(secret, "secret", { mode: 0o644 });
    await symlink(secret, join(pod.home, "link"));
    await mkdir(join(pod.home, "folder"));
    const ref = refOf(await ann.visit(site.page("<input type=file id=f>")), "f");
    for (const file of ["../outside.txt", secret, "link", "folder", "missing"])
      await ann.refused("upload", { ref, files: [file] });
    for (const url of [`file://${secret}`, "chrome://version", "view-source:http://site.test/"]) {
      assert.match(await ann.refused("navigate", { url }), /cannot be opened/);
    }
    await ann.value(`location = "file://${secret}"`);
    assert.deepEqual(await ann.value("[location.protocol, f.files.length]"), ["http:", 0]);
  });
});
