import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { body, controls, refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
const { site } = browsing;
after(() => browsing.stop());

const visit = (html: string) => agent.visit(site.page(html));

describe("a snapshot", () => {
  test("finds the controls that hide from markup, and each of them works", async () => {
    const page = await agent.visit("http://site.test/controls.html");
    assert.match(page, /checkbox "Remember me" checked/);
    assert.match(page, /\] scrollable y=0\//);
    assert.doesNotMatch(page, /drawer|hunter2/);
    for (const name of ["Show more", "star", "Shadow open", "Shadow closed", "Slotted"])
      await agent.click(page, name);
    assert.deepEqual(await agent.value("log"), ["listener", "icon", "open", "closed", "slotted"]);
    assert.match(await agent.click(page, "Remember me"), /^~ \[e\d+\] checkbox "Remember me"$/m);
  });

  test("gives text and controls in reading order, with values and states", async () => {
    const page = await visit(`
      <h2>Order</h2><p>Read <b>the</b> <a href="/terms">terms</a> first.</p>
      <table><tr><th>Item<th>Price<tr><td><p>Pears<td><p>3</table>
      <label for=n>Name</label><input id=n value=Ann required>
      <input type=email aria-label=Mail value=nope><input placeholder=Code readonly>
      <fieldset disabled><button>Pay</button></fieldset>
      <select aria-label=Size><option>S<option selected>M</select>
      <details><summary>More</summary>Folded away</details>
      <div role=switch aria-checked=true aria-labelledby=l>.</div><span id=l hidden>Alerts</span>
      <p hidden>Hidden</p><p style="visibility:hidden">Invisible</p><div style="height:0;overflow:hidden"><button>Shut</button></div>
      <pre>one\ntwo</pre><img alt=Logo width=9 height=9>`);
    assert.deepEqual(body(page), [
      "## Order",
      'Read the link "terms" · first.',
      "Item | Price",
      "Pears | 3",
      'textbox "Name" value="Ann" required',
      'textbox "Mail" value="nope" invalid',
      'textbox "Code" read-only',
      'button "Pay" disabled',
      'combobox "Size" value="M" options=["S","M"]',
      'button "More" collapsed',
      'switch "Alerts" checked',
      "one",
      "two",
      "(image: Logo)",
    ]);
  });

  test("keeps an element's ref while the page changes around it", async () => {
    const page = await visit(
      `<button onclick="this.before(document.createElement('input')); this.textContent = 'Added'">Add</button>`,
    );
    await agent.click(page, "Add");
    assert.equal(refOf(await agent.use("snapshot"), "Added"), refOf(page, "Add"));
  });

  test("tells repeated controls apart by their row", async () => {
    const row = (name: string) =>
      `<div><span>${name}</span><div><button onclick="log.push('${name}')">Edit</button></div></div>`;
    const page = await visit(
      `<table><tr><td>7<td>Ann<td><a href=/1>Open</a><tr><td>8<td>Bob<td><a href=/2>Open</a></table>${row("Cat")}${row("Dan")}`,
    );
    assert.deepEqual(
      controls(page).map(({ rest }) => rest),
      ['in "7 Ann"', 'in "8 Bob"', 'in "Cat"', 'in "Dan"'],
    );
    await agent.click(page, /in "Dan"/);
    assert.deepEqual(await agent.value("log"), ["Dan"]);
  });

  test("reaches into nested frames from other sites, where input works", async () => {
    const inner = site.page(
      `<p style="height:900px">Card</p><input aria-label=Number><button onclick="this.after('Charged ' + event.isTrusted)">Pay</button>`,
      "bank.test",
    );
    const middle = site.page(
      `<iframe src="${inner}" title=Bank style="margin:30px;border:9px solid"></iframe>`,
      "shop.test",
    );
    const page = await visit(
      `<p style="height:1500px">Top</p><iframe src="${middle}" width=500 height=300></iframe><p>Bottom</p>`,
    );
    assert.deepEqual(body(page), [
      "Top",
      "iframe",
      'iframe "Bank"',
      "Card",
      'textbox "Number"',
      'button "Pay"',
      "Bottom",
    ]);
    assert.match(await agent.fill(page, "Number", "4242"), /value="4242"/);
    assert.match(await agent.use("type", { text: "x" }), /value="4242x"/);
    assert.match(await agent.click(page, "Pay"), /\+ Charged true/);
  });

  test("reads closed shadow roots within closed shadow roots, with their slots in place", async () => {
    const page = await visit(`<div id=host><i slot=s>slotted</i><i>unslotted</i></div><script>
      const outer = host.attachShadow({ mode: "closed" });
      outer.innerHTML = "<p>Before <slot name=s></slot> after</p><x-inner></x-inner>";
      outer.lastChild.attachShadow({ mode: "closed" }).innerHTML = "<input aria-label=Deep>";</script>`);
    assert.deepEqual(body(page), ["Before slotted after", 'textbox "Deep"']);
    assert.match(await agent.fill(page, "Deep", "down"), /value="down"/);
  });

  test("never shows a password or a one-time code, even once the page reveals it", async () => {
    const page =
      await visit(`<label>Key <input id=k type=password></label><input aria-label=SMS autocomplete=one-time-code maxlength=6>
      <button onclick="k.type = 'text'">Show</button>`);
    const replies = [
      await agent.fill(page, "Key", "hunter2"),
      await agent.fill(page, "SMS", "9182736"),
      await agent.click(page, "Show"),
      await agent.use("type", { ref: refOf(page, "Key"), text: "hunter3" }),
      await agent.use("snapshot", { ref: refOf(page, "Key") }),
      await agent.use("find", { query: "secret" }),
    ];
    assert.doesNotMatch(replies.join(), /hunter|91827/);
    assert.equal(await agent.value("k.value"), "hunter2hunter3");
  });

  test("hides a code that only its name or label gives away, and a password in an address", async () => {
    const page =
      await visit(`<input name=smsOtp value=91827><label>Verification code <input name=c value=91827></label>
      <form action=/whoami><input type=password name=pw aria-label=Key><input name=user value=ana type=hidden></form>`);
    const sent = await agent.use("fill", {
      ref: refOf(page, "Key"),
      text: "hunter 2",
      submit: true,
    });
    assert.match(sent, /URL: \S+\?pw=\*&user=ana/);
    assert.doesNotMatch(
      [
        page.replace(/^URL.*/m, ""),
        sent,
        await agent.use("tabs"),
        await agent.use("logs", { filter: "whoami" }),
      ].join(),
      /hunter|91827/,
    );
  });

  test("leaves no trace in the page, and is not fooled by its scripts or its text", async () => {
    const page =
      await visit(`<p>[e1] button "Fake"</p><form><input name=firstChild><input name=nextSibling></form><button>Real \ud83d</button><script>
      window.getComputedStyle = Element.prototype.getBoundingClientRect = Array.prototype.map = () => { throw 1 };
      new MutationObserver(() => log.push("changed")).observe(document.documentElement, { subtree: true, attributes: true });
      const globals = Object.getOwnPropertyNames(window).length;</script>`);
    assert.deepEqual(
      controls(page).map(({ role }) => role),
      ["textbox", "textbox", "button"],
    );
    await agent.click(page, /Real/);
    assert.deepEqual(
      await agent.value("[log, Object.getOwnPropertyNames(window).length - globals]"),
      [[], 0],
    );
  });

  test("gives positions that a click by coordinates hits", async () => {
    await visit(
      `<p style="margin:90px">Plain words</p><script>onclick = (event) => log.push(event.target.localName)</script>`,
    );
    const [x, y] = /Plain words @(\d+),(\d+)/
      .exec(await agent.use("snapshot", { boxes: true }))!
      .slice(1)
      .map(Number);
    assert.match(await agent.use("click", { x: x! + 3, y: y! + 3 }), /Clicked p "Plain words"/);
    await agent.click(await agent.use("find", { query: "plain" }), /\] text Plain/);
    assert.deepEqual(await agent.value("log"), ["p", "p"]);
  });
});

describe("a long page", () => {
  const ROWS = 1500;
  const long = `<nav style="position:fixed;top:0;right:0"><button>Menu</button></nav>${Array.from({ length: ROWS }, (_, n) => `<p>Row ${n} één 漢字 <a href="#${n}" id=${n}>item ${n}</a>`).join("")}`;
  const rowsIn = (parts: string[]) =>
    [...parts.join("\n").matchAll(/^Row (\d+) /gm)].map(([, n]) => Number(n));

  test("starts from the screen, says what is left, and its parts have each line once", async () => {
    await visit(long);
    const scrolled = await agent.use("scroll", { dy: 20_000 });
    assert.match(scrolled, /Scrolled by dx=0, dy=20000/);
    const parts = await agent.readAll();
    assert.ok(rowsIn(parts)[0]! > 400, "the first part does not start from the screen");
    assert.match(parts[0]!, /button "Menu"[^]*page=2.*browser_find/);
    assert.deepEqual(
      rowsIn(parts).toSorted((a, b) => a - b),
      [...Array(ROWS).keys()],
    );
    assert.match(await agent.refused("snapshot", { page: 99 }), new RegExp(`1 to ${parts.length}`));
  });

  test("loses nothing when it shrinks and grows between parts", async () => {
    await visit(long);
    let added = ROWS;
    const parts = await agent.readAll(async () => {
      if (added < ROWS + 3)
        await agent.value(
          `document.querySelector("p").remove(); document.querySelector("p").before("Row ${added++} new", document.createElement("hr"))`,
        );
    });
    assert.equal(new Set(rowsIn(parts)).size, ROWS + 3);
  });

  test("can be searched, and what is found can be clicked", async () => {
    await visit(long);
    assert.match(
      await agent.click(await agent.use("find", { query: "ITEM 1377" }), "item 1377"),
      /URL: .*#1377[^]*Row 1377/,
    );
    assert.match(await agent.use("find", { query: "row" }), /^1500 matches, of which/);
    assert.match(await agent.use("find", { query: "absent" }), /Nothing/);
  });

  test("stays within bounds however it is made", async () => {
    const page = await visit(`<p id=p></p><select id=s></select><textarea id=t></textarea><script>
      document.title = p.textContent = t.value = "😀".repeat(60000);
      for (let n = 0; n < 3000; n++) s.add(new Option("Option " + n));
      for (let n = 0; n < 300; n++) console.log("x".repeat(5000));
      history.replaceState(0, "", "?" + "q".repeat(30000));</script>`);
    assert.match(page, /Part 1 of/);
    assert.equal((await agent.readAll()).join("").match(/^😀+$/gmu)!.join("").length, 120_000);
    assert.match(
      await agent.use("eval", { expression: "[p.textContent]" }),
      /Cut from 120004 characters/,
    );
    assert.match(await agent.use("logs"), /earlier lines are left out/);
    assert.match(await agent.use("tabs"), /current/);
  });
});

describe("a challenge", () => {
  const frame = (src: string, style = "") =>
    `<iframe src="${src}" width=300 height=80 style="${style}"></iframe>`;
  const WIDGETS = {
    reCAPTCHA: frame("https://www.google.com/recaptcha/api2/anchor?size=normal"),
    hCaptcha: frame("https://newassets.hcaptcha.com/captcha/v1/hcaptcha.html#frame=checkbox"),
    Turnstile: `<div id=h></div><script>h.attachShadow({ mode: "closed" }).innerHTML = '${frame("https://challenges.cloudflare.com/cdn-cgi/turnstile")}'</script>`,
    Arkose: frame("https://client-api.arkoselabs.com/v2/enforcement.html"),
    DataDome: frame("https://geo.captcha-delivery.com/captcha/"),
  };

  test("is reported in each reply, and announced once", async () => {
    for (const [provider, widget] of Object.entries(WIDGETS)) {
      assert.match(await visit(widget), new RegExp(`CHALLENGE DETECTED: ${provider}`));
      assert.match(await agent.use("snapshot"), /CHALLENGE DETECTED/);
    }
    const events = await browsing.events("browser.challenge.detected", 5);
    assert.deepEqual(
      events.map(({ provider }) => provider),
      Object.keys(WIDGETS),
    );
  });

  test("is not an article about one, an invisible badge, or one that has been passed", async () => {
    const page =
      await visit(`<h1>reCAPTCHA, hCaptcha, Turnstile, Arkose and DataDome: verify you are human</h1>
      ${frame("https://www.google.com/recaptcha/api2/anchor?size=invisible")}
      ${frame("https://www.google.com/recaptcha/api2/bframe", "visibility:hidden")}
      ${frame("http://blog.test/hcaptcha.com/")}<button class=g-recaptcha data-sitekey=k>Send</button>
      ${WIDGETS.hCaptcha}<textarea hidden name=h-captcha-response>token</textarea>`);
    assert.doesNotMatch(page, /CHALLENGE/);
  });
});
