import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
const { site } = browsing;
after(() => browsing.stop());

const visit = (html: string) => agent.visit(site.page(html));
const log = () => agent.value("log");

describe("an action's reply shows", () => {
  test("a slow save, a validation message, a dialog and a new tab", async () => {
    const page = await agent.visit("http://site.test/effects.html");
    const saved = await agent.click(page, "Save");
    assert.match(saved, /\+ Saved/);
    assert.doesNotMatch(saved, /Still waiting/);
    assert.match(await agent.click(page, "Send"), /Invalid textbox "Email": Please fill/);
    assert.match(await agent.click(page, "Remove"), /confirm "Remove it\?"/);
    assert.match(await agent.refused("snapshot"), /browser_dialog/);
    await agent.use("dialog", { accept: false });
    const tab = tabOf(await agent.click(page, "Help"));
    assert.deepEqual(await log(), ["saved", false]);
    assert.match(await agent.use("snapshot", { tab }), /Title: Covered/);
    await agent.use("action", { action: "close", tab });
  });

  test("the end of a debounce, a request and another timer", async () => {
    const page = await visit(`<input aria-label=Search id=q><p id=out></p><script>let timer;
      const search = async () => { await (await fetch("/slow?ms=700")).text(); setTimeout(() => out.append("Found " + q.value), 200); };
      q.onkeyup = () => { clearTimeout(timer); timer = setTimeout(search, 300); };</script>`);
    assert.match(await agent.fill(page, "Search", "pear"), /\+ Found pear$/m);
    assert.match(await agent.use("type", { text: "s" }), /Found pears$/m);
  });

  test("its effect on a page that polls, ticks and animates for ever", async () => {
    const page =
      await visit(`<style>@keyframes spin { to { rotate: 1turn } }</style><p id=clock style="animation:spin 1s infinite"></p>
      <button onclick="setTimeout(() => this.after('Done'), 300)">Go</button><script>
      (async () => { for (;;) await (await fetch("/slow?ms=30&t=" + Date.now())).text(); })();
      (function tick() { clock.textContent = performance.now(); requestAnimationFrame(tick); })();
      (function again() { setTimeout(again, 20); })(); new EventSource("/never");</script>`);
    assert.match(await agent.click(page, "Go"), /\+ Done/);
  });

  test("a panel that slides in", async () => {
    const page = await visit(`<button onclick="drawer.style.left = 0">Menu</button>
      <nav id=drawer style="position:fixed;top:50px;left:-900px;width:200px;transition:left .4s"><a href=/a>Account</a></nav>`);
    assert.match(await agent.click(page, "Menu"), /\+ \[e\d+\] link "Account"/);
  });

  test("a request that failed or has not ended, and that nothing happened", async () => {
    const page = await visit(
      `<button onclick="fetch('/status/500', { method: 'POST' }); fetch('/never')">Save</button><button>Idle</button>`,
    );
    assert.match(
      await agent.click(page, "Save"),
      /failed: POST \S+ 500\nStill waiting for GET \S+never/,
    );
    assert.match(await agent.click(page, "Idle"), /Nothing changed/);
  });

  test("a navigation with its status, and history works", async () => {
    const page = await visit(
      `<form action=/status/404><input name=body aria-label=Words></form><a href="/status/204">Stay</a>`,
    );
    assert.match(await agent.click(page, "Stay"), /HTTP 204 with no page/);
    assert.match(
      await agent.use("fill", { ref: refOf(page, "Words"), text: "Lost", submit: true }),
      /HTTP 404\nURL: .*body=Lost\n.*\nLost/,
    );
    assert.match(await agent.refused("click", { ref: refOf(page, "Stay") }), /stale/);
    assert.match(await agent.use("action", { action: "back" }), /textbox "Words"/);
    assert.match(await agent.use("action", { action: "forward" }), /Lost/);
    assert.match(await agent.refused("action", { action: "forward" }), /no page to go forward to/);
    assert.match(await agent.visit("http://site.test/status/503"), /HTTP 503/);
    assert.match(
      await agent.refused("navigate", { url: "https://site.test/" }),
      /did not load: net::ERR_SSL/,
    );
    assert.match(
      await agent.visit(site.page(`<script>location = "/slow?ms=600"</script>`)),
      /At last/,
    );
  });

  test("a prompt, and a page that asks before it is left", async () => {
    const page = await visit(
      `<button onclick="this.after(prompt('Name?')); onbeforeunload = (e) => e.preventDefault()">Ask</button>`,
    );
    await agent.click(page, "Ask");
    assert.match(await agent.use("dialog", { accept: true, text: "Ann" }), /\+ Ann/);
    assert.match(await agent.visit("http://site.test/whoami"), /beforeunload/);
    assert.match(await agent.use("dialog", { accept: true }), /Cookies/);
    assert.match(await agent.refused("dialog", { accept: true }), /No dialog/);
  });
});

describe("an action is refused, and the page gets nothing, when its target", () => {
  test("is in a row that has been reused, even after a new snapshot", async () => {
    const bob = refOf(await agent.visit("http://site.test/reused-rows.html"), /in "Bob"/);
    await agent.value("prepend()");
    assert.match(await agent.refused("click", { ref: bob }), /stale.*"Bob"/);
    const page = await agent.use("snapshot");
    assert.match(await agent.refused("click", { ref: bob }), /stale/);
    await agent.click(page, /in "Bob"/);
    assert.deepEqual(await log(), ["Bob"]);
  });

  test("is covered, at first or as the pointer arrives", async () => {
    const ref = refOf(await agent.visit("http://site.test/covered.html"), "Buy");
    assert.match(await agent.refused("click", { ref }), /covered by div "We use cookies"/);
    assert.deepEqual(await log(), []);
    const page =
      await visit(`<button style="margin:200px" onmouseover="ad.hidden = false" onclick="log.push('buy')">Buy</button>
      <div id=ad hidden style="position:fixed;inset:0" onmousedown="log.push('ad')" onclick="log.push('ad')">Advert</div>`);
    assert.match(
      await agent.refused("click", { ref: refOf(page, "Buy") }),
      /covered by div "Advert"/,
    );
    assert.deepEqual(await log(), []);
  });

  test("is a field or a focused button behind a dialog, or a button that is typed into", async () => {
    const page =
      await visit(`<input aria-label=Name oninput="log.push('input')"><button id=b onclick="log.push('pay')">Pay</button>
      <div id=sheet hidden style="position:fixed;inset:0"><p style="margin:0;height:50px">Session over</p></div>`);
    assert.match(
      await agent.refused("type", { ref: refOf(page, "Pay"), text: "a b" }),
      /not a text field/,
    );
    await agent.value("b.focus(); sheet.hidden = false");
    assert.match(
      await agent.refused("press", { ref: refOf(page, "Pay"), keys: "Enter" }),
      /covered by div "Session over"/,
    );
    assert.match(await agent.refused("fill", { ref: refOf(page, "Name"), text: "Ann" }), /covered/);
    assert.deepEqual(await log(), []);
  });

  test("is disabled, hidden, gone, renamed or unknown", async () => {
    const page =
      await visit(`<script>onmousedown = () => log.push("press")</script><button disabled>Off</button>
      <div role=button aria-disabled=true>Soft</div><button id=a>Hide</button><button id=b>Gone</button><button id=c>Pay 5</button>`);
    await agent.value("a.hidden = true; b.remove(); c.textContent = 'Pay 500'");
    const causes = {
      Off: /disabled/,
      Soft: /disabled/,
      Hide: /hidden/,
      Gone: /left the page/,
      "Pay 5": /now button "Pay 500"/,
    };
    for (const [name, cause] of Object.entries(causes))
      assert.match(await agent.refused("click", { ref: refOf(page, name) }), cause);
    assert.match(await agent.refused("click", { ref: "e999999" }), /not a ref of tab/);
    assert.match(await agent.refused("click", { ref: "#pay" }), /not a ref/);
    assert.match(await agent.refused("click", { x: 5 }), /both x and y/);
    assert.match(await agent.refused("click", { x: 5, y: 9000 }), /outside the viewport/);
    assert.deepEqual(await log(), []);
  });
});

describe("input", () => {
  test("fills a field that takes another name as it gets the focus", async () => {
    const page = await visit(`<input placeholder=Search onfocus="placeholder = 'Type a city'">`);
    await agent.fill(page, "Search", "Oslo");
    assert.equal(await agent.value("document.querySelector('input').value"), "Oslo");
  });

  test("fills each kind of field, and says when the text was not kept", async () => {
    const page = await agent.visit("http://site.test/fields.html");
    assert.match(
      await agent.refused("fill", { ref: refOf(page, "Account"), text: "B" }),
      /read-only/,
    );
    assert.match(
      await agent.refused("fill", { ref: refOf(page, "Born"), text: "3 May" }),
      /YYYY-MM-DD/,
    );
    await agent.fill(page, "Born", "1990-05-03");
    await agent.fill(page, "Alarm", "07:30");
    assert.match(await agent.fill(page, "Code", "12345"), /cut to its first 3/);
    await agent.fill(page, "Editor", "new text");
    await agent.fill(page, "Search", "ñ 漢字 😀");
    await agent.fill(page, "Code", "");
    assert.deepEqual(await log(), ["1990-05-03", "07:30", "123", "new text", "ñ 漢字 😀", ""]);
  });

  test("does not submit a text that was cut, and shows a change at the end of a long one", async () => {
    const page = await visit(
      `<form onsubmit="log.push('sent')"><input aria-label=Code maxlength=3></form><textarea aria-label=Essay></textarea>`,
    );
    assert.match(
      await agent.use("fill", { ref: refOf(page, "Code"), text: "12345", submit: true }),
      /did not press Enter\.\nThe text was cut/,
    );
    await agent.fill(page, "Essay", "x".repeat(400));
    assert.match(await agent.use("type", { text: "y" }), /length=401/);
    assert.deepEqual(await log(), []);
  });

  test("is trusted, with the right buttons, keys and modifiers", async () => {
    const page = await visit(`<button>Hit</button><input aria-label=Text id=t value=ab><script>
      for (const type of ["dblclick", "contextmenu"]) addEventListener(type, (e) => { e.preventDefault(); log.push([type, e.isTrusted, e.shiftKey].join()); });
      onkeydown = (e) => { if (e.ctrlKey) log.push([e.key, e.code, e.isTrusted].join()); return e.key !== "!"; };</script>`);
    await agent.use("click", { ref: refOf(page, "Hit"), count: 2, modifiers: "shift" });
    await agent.use("click", { ref: refOf(page, "Hit"), button: "right" });
    assert.match(
      await agent.use("type", { ref: refOf(page, "Text"), text: "C<é😀" }),
      /value="abC<é😀"/,
    );
    assert.match(await agent.use("type", { text: "!" }), /took none/);
    assert.match(await agent.use("press", { keys: "ctrl+a x y Backspace" }), /value="x"/);
    assert.deepEqual(await log(), [
      "dblclick,true,true",
      "contextmenu,true,false",
      "Control,ControlLeft,true",
      "a,KeyA,true",
    ]);
  });

  test("still reaches a button that moves as the pointer arrives, and nothing else", async () => {
    const page =
      await visit(`<button style="margin:300px" onmouseover="this.style.margin = 0">Shy</button>
      <script>onclick = onmousedown = (e) => { log.push(e.target.localName); };</script>`);
    await agent.click(page, "Shy");
    assert.deepEqual(await log(), ["button", "button"]);
  });

  test("chooses options with one trusted change", async () => {
    const options = "<option>A<option disabled>B<option value=c>Sea<option>D";
    const page =
      await visit(`<select aria-label=One>${options}</select><select aria-label=Many multiple>${options}</select><select aria-label=List size=2>${options}</select>
      <script>onchange = ({ target, isTrusted }) => log.push([...target.selectedOptions].map((o) => o.value).join("+") + " " + isTrusted)</script>`);
    const choices = [
      ["One", "D"],
      ["One", "c"],
      ["One", "A"],
      ["Many", "A", "D"],
      ["Many"],
      ["List", "D"],
    ];
    for (const [name, ...values] of choices)
      await agent.use("select", { ref: refOf(page, name!), values });
    assert.match(
      await agent.refused("select", { ref: refOf(page, "One"), values: ["B"] }),
      /disabled/,
    );
    assert.match(
      await agent.refused("select", { ref: refOf(page, "One"), values: ["Z"] }),
      /no option "Z".*"Sea"/,
    );
    assert.deepEqual(await log(), ["D true", "c true", "A true", "A+D true", " true", "D true"]);
  });

  test("hovers, and scrolls the box that it is aimed at", async () => {
    const page =
      await visit(`<style>#m:not(:hover) a { display: none }</style><div id=m><button>Menu</button><a href=/a>Item</a></div>
      <div id=box style="height:400px;overflow:auto"><p style="height:900px;margin:0">Terms</div><p style="height:3000px">`);
    assert.match(await agent.use("hover", { ref: refOf(page, "Menu") }), /\+ \[e\d+\] link "Item"/);
    assert.match(
      await agent.use("scroll", { ref: refOf(page, /scrollable/), dy: 120 }),
      /y=120\/500/,
    );
    await agent.use("scroll", { dy: 50 });
    assert.deepEqual(await agent.value("[box.scrollTop, scrollY]"), [120, 50]);
    assert.match(await agent.use("scroll", { dx: 50 }), /nothing scrolled/);
  });

  test("drags and drops, even to a target that is off the screen", async () => {
    for (const gap of [50, 3000]) {
      const page =
        await visit(`<p draggable=true ondragstart="event.dataTransfer.setData('text', 'pear')">Pear</p><div style="height:${gap}px"></div>
        <button ondragover="event.preventDefault()" ondrop="this.after('Got ' + event.dataTransfer.getData('text'))">Basket</button>`);
      assert.match(
        await agent.use("drag", { ref: refOf(page, "Pear"), to_ref: refOf(page, "Basket") }),
        /\+ Got pear/,
      );
    }
  });
});

describe("the other tools", () => {
  test("wait for text, and say so when it does not come", async () => {
    await visit("<p id=p>Working</p>");
    assert.match(
      await agent.refused("wait", { text: "Finished", timeout_ms: 100 }),
      /did not see "Finished"/,
    );
    const waiting = agent.use("wait", { text: "finished", gone: "Working", timeout_ms: 40_000 });
    await agent.value("setTimeout(() => p.textContent = 'Finished', 300)");
    assert.match(await waiting, /\+ Finished/);
  });

  test("evaluate promises, functions and errors, and read the logs", async () => {
    await visit(
      `<script>console.warn("Low", { stock: 2 }, null); fetch("/status/418"); missing()</script>`,
    );
    const values = {
      "await Promise.resolve(null)": null,
      "Promise.resolve({ a: [1] })": { a: [1] },
      "() => 'é'": "é",
      "const n = 2; n": 2,
    };
    for (const [expression, value] of Object.entries(values))
      assert.deepEqual(await agent.value(expression), value);
    assert.match(
      await agent.refused("eval", { expression: "Promise.reject(new Error('No'))" }),
      /threw: Error: No/,
    );
    const logs = await agent.use("logs");
    for (const line of [
      /console.warning Low Object \{stock: 2\} null/,
      /uncaught ReferenceError: missing/,
      /status\/418 418/,
    ])
      assert.match(logs, line);
  });

  test("emulate a device until told otherwise, and picture it", async () => {
    const page = await visit(
      `<body style="margin:0;height:2000px"><button style="width:120px;height:40px;margin-top:1500px">Far</button>`,
    );
    const size = async (input: object) => {
      const png = Buffer.from(
        (await agent.send("browser_screenshot", input)).image!.data,
        "base64",
      );
      return [png.readUInt32BE(16), png.readUInt32BE(20)];
    };
    const settings =
      "[innerWidth, matchMedia('(prefers-color-scheme: dark)').matches, new Date(0).getHours(), navigator.onLine, navigator.language]";
    const normal = await agent.value(settings);
    await agent.use("emulate", {
      width: 400,
      height: 300,
      dark: true,
      timezone: "Asia/Tokyo",
      offline: true,
      locale: "de-DE",
    });
    assert.deepEqual(await agent.value(settings), [400, true, 9, false, "de-DE"]);
    assert.deepEqual(await size({}), [400, 300]);
    assert.equal((await size({ full_page: true }))[1], 2000);
    assert.deepEqual(await size({ ref: refOf(page, "Far") }), [120, 40]);
    assert.match(await agent.refused("emulate", { timezone: "Mars/Base" }), /timezone was refused/);
    await agent.use("emulate");
    assert.deepEqual(await agent.value(settings), normal);
  });
});
