// What two cursors share on one display, the clipboard and a window's caret, never misleads either in silence.
import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";
import { AppReader, focusOf } from "../lib/app-reader.ts";
import { refOf } from "../lib/browser-agent.ts";
import { agentOf } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";
import { becomes, Desk } from "../lib/x-desktop.ts";

const desk = await Desk.start();
const { pod } = desk;
after(() => pod.stop());
let ann: AppReader;
let bob: AppReader;
beforeEach(async () => {
  ann = new AppReader(await pod.cursor());
  bob = new AppReader(await pod.cursor());
});
afterEach(() => desk.clear());

const whose = (author: AppReader) =>
  new RegExp(`Nothing was pasted.*another cursor.*${author.caller.id}`);

test("a paste of another cursor's copy is refused once, by keys or by menu, and one's own is not", async () => {
  for (const [reader, text] of [
    [ann, "Ann's"],
    [bob, "Bob's"],
  ] as const) {
    await reader.launch("mousepad");
    await reader.type(/textbox/, text);
    await reader.key("ctrl+a ctrl+c End");
  }
  assert.match(await bob.key("ctrl+v"), /value="Bob'sBob's"/);
  assert.match(await ann.click("Edit"), /clipboard now holds what another cursor copied/);
  assert.match(await ann.refused("click", { ref: ann.ref(/"Paste\s*"/) }), whose(bob));
  await ann.key("Escape");
  assert.match(await ann.key("ctrl+v"), /value="Ann'sBob's"/);
  await ann.use("clipboard", { text: "again" });
  assert.match(await bob.refused("key", { keys: "ctrl+v" }), whose(ann));
});

test("text goes whole to a window that two cursors type in, and the second is told of the first", async () => {
  const window = focusOf(await ann.launch("mousepad"));
  const [a, b] = ["a".repeat(600), "b".repeat(600)];
  await Promise.all([
    ann.use("type", { window, text: `${a}\n` }),
    bob.use("type", { window, text: `${b}\n` }),
  ]);
  assert.deepEqual((await ann.use("snapshot")).match(/^[ab]+$/gm)?.sort(), [a, b]);
  await bob.use("type", { text: "more" });
  assert.match(await ann.use("type", { text: "end" }), /Another cursor .* caret may have moved/);
});

test("text is refused once if a dialog has taken the focus since the cursor's last call", async () => {
  const window = focusOf(await ann.launch("mousepad"));
  assert.match(await bob.use("key", { window, keys: "ctrl+o" }), /^Opened /m);
  assert.match(
    await ann.refused("type", { text: "for the editor" }),
    /Nothing was typed: the dialog/,
  );
  await ann.key("Escape");
  assert.match(await ann.use("type", { text: "for the editor" }), /value="for the editor"/);
});

test("a terminal that stalls while it is sent many different characters gets each one right", async () => {
  const agent = await desk.agent();
  const terminal = await agent.terminal();
  const text = Array.from({ length: 200 }, (_, n) => String.fromCodePoint(0x4e00 + n)).join("");
  await agent.sh(`kill -STOP ${terminal.pid}`);
  // It stalls for longer than a guess at its speed would allow for.
  const resumed = agent.sh(`sleep 3; kill -CONT ${terminal.pid}`);
  await Promise.all([agent.call("desktop_type", { text }), resumed]);
  await becomes("the text", terminal.typed, text);
});

test("the browser's copies and pastes count too", async () => {
  const [one, other] = [agentOf(ann.caller), agentOf(bob.caller)];
  const fields = [];
  for (const [agent, text] of [
    [one, "first"],
    [other, "second"],
  ] as const) {
    const page = await agent.use("open", {
      url: `data:text/html,<input aria-label=Field value=${text}>`,
    });
    fields.push(refOf(page, "Field"));
    await agent.use("press", { ref: fields.at(-1), keys: "ctrl+a ctrl+c" });
    await soon(
      "the copy",
      async () => (await desk.x("xclip", "-selection", "clipboard", "-o")) === text,
    );
  }
  assert.match(await other.use("press", { keys: "End ctrl+v" }), /value="secondsecond"/);
  assert.match(await one.refused("press", { keys: "ctrl+v" }), whose(bob));
  assert.equal(await one.value("document.querySelector('input').value"), "first");
});

test("a click is refused while a menu of Chromium's would swallow it", async () => {
  await ann.caller.tool("browser_open", { url: "data:text/html,Page" });
  await bob.launch("zenity", "--entry");
  const browser = (await pod.admin.data("desktop_windows")).find((window: any) => window.browser);
  await ann.use("window", { window: browser.id, action: "focus" });
  await ann.use("click", { x: browser.x + 50, y: browser.y + 300, button: "right" });
  assert.match(await bob.refused("type", { ref: bob.ref(/textbox/), text: "x" }), /a menu is open/);
  await ann.key("Escape");
  assert.match(await bob.type(/textbox/, "typed"), /value="typed"/);
});
