// Real GTK apps read as text and used by ref. e2e/slow/desktop-toolkits.test.ts has the other toolkits.
import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";
import { AppReader, focusOf } from "../lib/app-reader.ts";
import { agentOf } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";
import { Desk } from "../lib/x-desktop.ts";

const desk = await Desk.start();
const { pod } = desk;
after(() => pod.stop());
let reader: AppReader;
beforeEach(async () => (reader = new AppReader(await pod.cursor())));
afterEach(() => desk.clear());

const FORM =
  "zenity --forms --text=Order --add-entry=Name --add-password=Key --add-combo=Size --combo-values='S|L'";
const withoutRefs = (text: string) => text.replace(/\[e\d+\] /g, "").split("\n");
const pidOf = (reply: string) => Number(/pid (\d+)/.exec(reply)![1]);
const signal = (name: string, pid: number) =>
  reader.use("exec", { command: "kill", args: [`-${name}`, `${pid}`] });

test("a form reads in order, is filled by ref, and never shows its password", async () => {
  const launched = await reader.launch("sh", "-c", `exec ${FORM} >order`);
  assert.deepEqual(
    withoutRefs(launched)
      .slice(1)
      .map((line) => line.replace(" focused", "")),
    [
      "Order",
      'textbox "Name"',
      'textbox "Key" secret',
      'combobox "Size"',
      'button "Cancel"',
      'button "OK"',
    ],
  );
  await reader.type("Name", "a slip");
  assert.match(await reader.type("Name", 'Añn [e1] "x"'), /^~ .* value="Añn \[e1\] \\"x\\""/m);
  const typed = await reader.type("Key", "hunter2");
  assert.match(typed, /"Key" secret filled/);
  assert.doesNotMatch(typed + (await reader.use("snapshot", { ref: reader.ref("Key") })), /hunter/);
  const { items: logged } = await pod.admin.must("GET", "W/actions?last=3");
  assert.deepEqual(
    logged.slice(0, 2).map((action: any) => [action.target, action.arguments.text]),
    [
      ['textbox "Name"', 'Añn [e1] "x"'],
      ['textbox "Key"', "[hidden]"],
    ],
  );
  assert.match(await reader.click("Size"), /menuitem "L"/);
  assert.match(await reader.refused("click", { ref: reader.ref("OK") }), /covered by an open menu/);
  await reader.click("L");
  const ok = reader.ref("OK");
  assert.match(await reader.click("OK"), /^Closed \[win:\d+\]/m);
  assert.equal(await desk.file("order"), 'Añn [e1] "x"|hunter2|L\n');
  assert.match(await reader.refused("click", { ref: ok }), /stale/);
});

test("a field is named by the label beside it, though its app ties another to it", async () => {
  await reader.launch("sh", "-c", "exec zenity --password --username >login");
  await reader.type("Username:", "Ann");
  await reader.type("Password:", "hunter2\n");
  assert.equal(await desk.file("login"), "Ann|hunter2\n");
});

test("a long list gives the rows in view, which are scrolled and chosen by ref", async () => {
  const rows = Array.from({ length: 900 }, (_, n) => `'Item ${n + 1}' ${n + 1}`).join(" ");
  const launched = await reader.launch(
    "sh",
    "-c",
    `exec zenity --list --column=Name --column=Number ${rows} >chosen`,
  );
  assert.match(launched, /cell "Item 2" \| 2\n[^]*Rows 1 to \d+ of 900/);
  const scrolled = await reader.use("scroll", { ref: reader.ref(/table/), dy: 200 });
  const first = Number(/^\+ \[Rows (\d+) to \d+ of 900/m.exec(scrolled)![1]);
  assert.ok(first > 150, scrolled);
  assert.match(await reader.refused("click", { ref: reader.ref("Item 2") }), /stale/);
  await reader.click(`Item ${first + 1}`);
  await reader.click("OK");
  assert.equal(await desk.file("chosen"), `Item ${first + 1}\n`);
});

test("each box of a checklist can be ticked", async () => {
  await reader.launch(
    "sh",
    "-c",
    "exec zenity --list --checklist --column=Buy --column=Fruit FALSE Pears FALSE Plums >ticked",
  );
  assert.match(await reader.click(/checkbox "Plums"/), /checkbox "Plums" checked/);
  await reader.click("OK");
  assert.equal(await desk.file("ticked"), "Plums\n");
});

test("menus and dialogs are followed, and what is disabled or behind a dialog is refused", async () => {
  const window = focusOf(await reader.launch("mousepad"));
  const editor = reader.ref(/textbox/);
  await reader.click("Edit");
  assert.match(await reader.refused("click", { ref: reader.ref(/"Undo/) }), /is disabled/);
  await reader.key("Escape");
  await reader.type(/textbox/, "one\ntwo\n");
  const asked = await reader.use("window", { window, action: "close" });
  assert.match(asked, /still open[^]*^Opened [^]*button "Don't Save"/m);
  assert.match(await reader.refused("type", { ref: editor, text: "x" }), /disabled by a dialog/);
  await reader.click("Don't Save");
  await reader.use("wait", { window, gone: true });
});

test("an action on a ref meets the lock on its window, and is made with the cursor's own pointer", async () => {
  const window = focusOf(await reader.launch("sh", "-c", `exec ${FORM}`));
  const other = await pod.cursor();
  await other.tool("control_surface", { op: "acquire", surface: `win:${window}` });
  assert.equal(
    (await reader.caller.attempt("desktop_click", { ref: reader.ref("OK") })).body.code,
    "locked",
  );
  await other.tool("control_surface", { op: "release", surface: `win:${window}` });
  await reader.click("Name");
  const position = { action: "cursor_position" };
  assert.notEqual(await reader.caller.tool("computer", position), "X=0,Y=0");
  assert.equal(await other.tool("computer", position), "X=0,Y=0");
});

test("an app that has no tree, or hangs, gets a reply that points to a screenshot", async () => {
  await reader.launch("xterm");
  assert.match(await reader.refused("snapshot"), /does not describe itself.*desktop_screenshot/);
  const pid = pidOf(await reader.launch("sh", "-c", `exec ${FORM}`));
  await signal("STOP", pid);
  assert.match(await reader.refused("snapshot"), /busy or hung.*desktop_screenshot/);
  await signal("CONT", pid);
  assert.match(await reader.use("snapshot"), /textbox "Name"/);
});

test("a wait ends when a window or a text comes or goes, and says what it did not see", async () => {
  await reader.use("exec", { command: "mkfifo", args: ["news"] });
  await reader.launch("sh", "-c", "exec zenity --progress --title=Copying --text=Starting <>news");
  assert.match(
    await reader.refused("wait", { text: "Finished", timeout_ms: 200 }),
    /did not see "Finished" appear/,
  );
  const waiting = reader.use("wait", { window: "copying", text: "Finished", gone: "Starting" });
  await reader.use("exec", { command: "sh", args: ["-c", "echo '# Finished' >news"] });
  assert.match(await waiting, /^- Starting\n\+ Finished$/m);
  assert.match(await reader.refused("wait"), /give window, text or gone/);
});

test("two cursors that launch one editor get a window each", async () => {
  const other = new AppReader(await pod.cursor());
  const windows = [
    focusOf(await reader.launch("mousepad")),
    focusOf(await other.launch("mousepad")),
  ];
  assert.notEqual(windows[0], windows[1]);
});

test("no ref is given again after a restart", async () => {
  await reader.launch("sh", "-c", `exec ${FORM}`);
  const old = reader.ref("OK");
  await pod.restart();
  await reader.launch("sh", "-c", `exec ${FORM}`);
  assert.match(await reader.refused("click", { ref: old }), /stale/);
});

test("an app that shrinks a page is told so, and so is the page's cursor, whose old points are refused", async () => {
  const browser = agentOf(await pod.cursor());
  await browser.use("open", { url: "data:text/html,<button>Go</button>" });
  await browser.send("browser_screenshot", {});
  assert.match(await reader.launch("xterm"), /^Resized .* 639x800 .*Chromium.*, from 1280x800$/im);
  await soon("the page to shrink", async () => (await browser.value("outerWidth")) === 639);
  assert.match(
    await browser.refused("click", { x: 20, y: 20 }),
    /from 1280x800 to 639x800.*new screenshot/,
  );
  assert.match(await browser.use("snapshot"), /window has changed from 1280x800 to 639x800/);
  assert.doesNotMatch(await browser.use("snapshot"), /has changed/);
});
