// A reply says only what is known, and input does what was meant.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { body, refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
const { site } = browsing;
after(() => browsing.stop());

const open = (name: string) => agent.visit(`http://site.test/${name}.html`);
const visit = (html: string) => agent.visit(site.page(html));
const log = () => agent.value("log");

describe("a reply tells of", () => {
  test("a message that came and went, during the call or after it", async () => {
    assert.match(
      await agent.click(await open("toast-now"), "Save"),
      /came and went: "Not saved: quota exceeded"$/,
    );
    await visit(`<p>Outbox</p><script>async function flash() {
      const note = document.body.appendChild(Object.assign(document.createElement("p"), { textContent: "Not sent" }));
      await (await fetch("/slow?ms=1200")).text(); note.remove(); fetch("/flashed");
    }</script>`);
    await agent.value("void flash()");
    await soon("the message to go", () => site.requests.includes("/flashed"));
    assert.match(await agent.use("snapshot"), /came and went: "Not sent"/);
    assert.doesNotMatch(await agent.use("snapshot"), /came and went/);
    await agent.value(`void flash().then(() => document.body.append("Over"))`);
    assert.match(await agent.use("wait", { text: "Over" }), /came and went: "Not sent"/);
  });

  test("a change of look, but not the pointer's own highlight", async () => {
    assert.match(
      await agent.click(await open("ticked-label"), "bug"),
      /The look of \[e\d+\] link "bug" changed/,
    );
    const page =
      await visit(`<style>button:hover { color: red } .on { background: gold }</style><button>Idle</button>
      <button onclick="fetch('/slow?ms=300').then(() => this.classList.toggle('on'))">Star</button><button onclick="lamp.className = 'on'">Light</button><div><p id=lamp>Lamp</div>`);
    assert.match(await agent.click(page, "Idle"), /Nothing changed/);
    for (let click = 0; click < 2; click++)
      assert.match(await agent.click(page, "Star"), /The look of .*"Star" changed/);
    assert.match(await agent.click(page, "Light"), /may look different/);
    assert.match(await agent.use("press", { keys: "shift+Tab" }), /focus is now on button "Star"/);
    assert.doesNotMatch(
      await agent.click(await visit("<canvas></canvas><button>Draw</button>"), "Draw"),
      /Nothing changed/,
    );
  });

  test("only the validation messages that were shown", async () => {
    assert.doesNotMatch(await agent.click(await open("silent-check"), "Check"), /Invalid/);
    const page = await visit(
      `<input id=f required aria-label=Name><button onclick="f.reportValidity()">Report</button>`,
    );
    assert.match(await agent.click(page, "Report"), /Invalid textbox "Name"/);
  });

  test("a wheel that moved something other than a scroll bar", async () => {
    await visit(
      `<div style="height:600px;overflow:hidden" onwheel="map.style.translate = '0 -50px'"><p id=map style="height:600px">Map</div>`,
    );
    assert.doesNotMatch(await agent.use("scroll", { dy: 50 }), /nothing scrolled/);
  });

  test("each change that an action makes far off the screen", async () => {
    const filler = "<p>Filler".repeat(200);
    const page =
      await visit(`<style>#show:checked ~ main .extra { visibility: visible } .extra { visibility: hidden } .sale .old { text-decoration: line-through }
      #show:checked ~ main dialog { display: block; position: fixed; top: 99px }</style>
      <input type=checkbox id=show aria-label=Show><button id=go>Go</button><main>${filler}<section><p class=extra>Extra</p><p id=text>One</p><p class=old>80</p>
      <p><input id=field aria-label=Field></p><ol id=list><li>Last</ol><ul><li><p id=who>Ann</p><p><button>Drop</button><li><p>Bob<p><button>Drop</button></ul></section>
      <section><dialog>Pop</dialog></section></main><script>const steps = [() => text.firstChild.data = "Two", () => field.value = "set", () => document.body.className = "sale",
      () => list.insertAdjacentHTML("afterbegin", "<li>First"), () => who.textContent = "Cat"]; go.onclick = () => steps.shift()()</script>`);
    for (const change of [/\+ Two/, /value="set"/, /\+ ~~80~~/, /\+ 2\. Last/, /"Drop" in "Cat"/]) {
      assert.match(await agent.click(page, "Go"), change);
    }
    assert.match(await agent.click(page, "Show"), /\+ Extra[^]*\+ Pop/);
  });

  test("a reading that is only partial", async () => {
    await visit(`<p>Top</p><div id=deep></div><button>Idle</button><script>
      let inner = deep; for (let n = 0; n < 450; n++) inner = inner.appendChild(document.createElement("div"));
      inner.append("Buried");</script>`);
    assert.match(
      await agent.use("find", { query: "Buried" }),
      /^The part that was read does not have[^]*Only part/,
    );
    assert.match(await agent.refused("wait", { gone: "Buried", timeout_ms: 1 }), /Only part/);
    assert.match(await agent.click(await agent.use("snapshot"), "Idle"), /Only part/);
  });

  test("what is far down in a field, and that an editor draws only part of its text", async () => {
    const page = await visit(`<textarea aria-label=Essay>${"word ".repeat(100)} needle</textarea>
      <div contenteditable aria-label=Code><div>first</div><div contenteditable=false style="height:900px"></div><div>last</div></div>`);
    assert.match(page, /"Code" value="first\\n\[… not drawn[^"]*\]\\nlast" partial/);
    assert.match(await agent.use("find", { query: "needle" }), /1 match/);
    assert.match(await agent.refused("wait", { gone: "needle", timeout_ms: 1 }), /did not see/);
  });

  test("nothing that would confirm a guess at a hidden secret", async () => {
    assert.match(
      await visit("<p>Open https://files.example/r?token=abcdef0123456789abcd"),
      /token=\*/,
    );
    assert.match(await agent.use("find", { query: "token=abc" }), /^Nothing/);
  });

  test("what is in the last of many frames", async () => {
    await visit(
      Array.from({ length: 45 }, (_, n) => `<iframe height=40 srcdoc="Note ${n}."></iframe>`).join(
        "",
      ),
    );
    assert.match(await agent.refused("wait", { gone: "Note 44.", timeout_ms: 1 }), /did not see/);
    assert.match(await agent.use("find", { query: "Note 44." }), /1 match/);
  });
});

test("a click on a row never goes to a button that the row shows as the pointer arrives", async () => {
  const page = await visit(`<style>#row:not(:hover) button { display: none }</style>
    <div id=row role=treeitem style="position:relative;margin:200px;width:300px" onclick="log.push(event.target.localName)">main.py
    <button style="position:absolute;left:100px;top:0;width:100px;height:100%">Stage</button></div>`);
  await agent.click(page, "main.py");
  assert.deepEqual(await log(), ["div"]);
});

describe("browser_fill", () => {
  test("replaces all of an editor's text", async () => {
    const filled = await agent.fill(await open("code-editor"), "Query", "SELECT 1;");
    assert.match(filled, /^Filled .*\.\n(~ .*\n)?- DELETE FROM drafts;\n(~ .*\n)?\+ SELECT 1;$/);
    assert.match(await agent.fill(await open("edit-context"), "Source", "new"), /value="new"/);
    const code = "if x:\n\n    y(1)";
    const page = await visit(
      `<div contenteditable aria-label=Notes style="white-space:pre">old</div>`,
    );
    assert.ok((await agent.fill(page, "Notes", code)).includes(`value=${JSON.stringify(code)}`));
  });

  test("types a code over its boxes", async () => {
    assert.doesNotMatch(
      await agent.fill(await open("split-code"), "Digit 1", "493817"),
      /cut|changed/,
    );
    assert.equal(await agent.value("code()"), "493817");
  });

  test("submits a value that the page has formatted, and never one that it has turned into another", async () => {
    const refused = await agent.use("fill", {
      ref: refOf(await open("number"), "Amount"),
      text: "12,50",
      submit: true,
    });
    assert.match(
      refused,
      /did not press Enter\.\nThe page changed the text to "1250", which is another value/,
    );
    assert.deepEqual(await log(), []);
    const page = await visit(
      `<form onsubmit="log.push(f.value); return false"><input id=f aria-label=Value oninput="this.value = becomes"></form>`,
    );
    const same = {
      "1234.5": "1,234.50",
      "4242424242424242": "4242 4242 4242 4242",
      "555-123-4567": "(555) 123 4567",
      "sw1a 1aa": "SW1A 1AA",
    };
    const other = {
      "1250": "12.50",
      "-5": "5",
      "a.b@c.example": "ab@c.example",
      "00123": "123",
      "150": "100",
    };
    for (const [text, becomes] of Object.entries({ ...other, ...same })) {
      await agent.value(`becomes = ${JSON.stringify(becomes)}`);
      await agent.use("fill", { ref: refOf(page, "Value"), text, submit: true });
    }
    assert.deepEqual((await log()).toSorted(), Object.values(same).toSorted());
  });
});

describe("a picture", () => {
  const sizeOf = async (input: object = {}) => {
    const png = Buffer.from((await agent.send("browser_screenshot", input)).image!.data, "base64");
    return [png.readUInt32BE(16), png.readUInt32BE(20)] as const;
  };

  test("fits a model, and a point in it is clicked where it shows", async () => {
    await visit(
      `<body style="margin:0;height:9000px"><button style="position:absolute;left:2700px;top:1500px;width:60px;height:60px" onclick="log.push('far')">Far</button>`,
    );
    assert.ok(Math.max(...(await sizeOf({ full_page: true }))) <= 2000);
    await agent.use("emulate", { width: 3000, height: 1800 });
    const [width, height] = await sizeOf();
    assert.ok(width * height <= 1_150_000);
    await agent.use("click", { x: (2730 / 3000) * width, y: (1530 / 1800) * height });
    assert.deepEqual(await log(), ["far"]);
    await agent.use("emulate");
  });

  test("of a zoomed page gives its points too", async () => {
    await open("page-zoom");
    await agent.send("desktop_click", { x: 900, y: 600 });
    await agent.send("desktop_key", { keys: "ctrl+plus ctrl+plus ctrl+plus" });
    await soon("the zoom", async () => (await agent.value("devicePixelRatio")) === 1.5);
    await sizeOf();
    assert.match(await agent.use("click", { x: 412, y: 150 }), /Clicked button "Keep"/);
    assert.equal(
      body(await agent.use("snapshot", { boxes: true }))[0],
      'button "Keep" @300,0,225,300',
    );
    assert.deepEqual(await sizeOf({ ref: refOf(await agent.use("snapshot"), "Keep") }), [150, 200]);
  });
});
