// A snapshot has what a person reads on the page, and nothing else.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { body, refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
const { site } = browsing;
after(() => browsing.stop());

const open = (name: string) => agent.visit(`http://site.test/${name}.html`);
const visit = (html: string) => agent.visit(site.page(html));
const log = () => agent.value("log");

describe("text keeps", () => {
  test("the white space of code, however the page writes it", async () => {
    assert.deepEqual(body(await open("preformatted")), [
      "if x:",
      "    a()",
      "b()",
      "col1      col2",
    ]);
    const page =
      await visit(`<pre><b>def</b> <i>f</i>():\n\t<b>pass</b>\n\n    <a href=/g>g</a>()</pre>
      <p>  loose \n  words </p><div>&nbsp;&nbsp;<span>two&nbsp;&nbsp;apart</span></div>
      <table><tr><td>7<td style="white-space:pre-wrap">    return a | b\n</td></table>
      <div style="position:relative;height:40px"><p style="position:absolute;top:20px">second<p style="position:absolute;top:0">first</div>`);
    const lines = [
      "def f():",
      "\tpass",
      "",
      '    link "g"',
      "()",
      "loose words",
      "  two  apart",
      "7 |     return a | b",
    ];
    assert.deepEqual(body(page), [...lines, "first", "second"]);
  });

  test("what is struck, raised or set apart", async () => {
    const lines = [
      "Kettle ~~80~~ 70",
      "Delivery ~~Monday~~ Friday",
      "Toaster $12^(99)",
      "Dose 10^(3) units",
      "Sizes 4 6",
    ];
    assert.deepEqual(body(await open("prices")), lines);
    const page = await visit(`<p>H<sub>2</sub>O, un<b>broken</b>, <s>all <b>of</b> it</s>
      <p>$5<span style="position:relative;top:-6px;font-size:9px">49</span><p><s><a href=/old>Old offer</a></s>
      <p><math><msup><mi>x</mi><mn>2</mn></msup><mo>+</mo><mfrac><mn>1</mn><mn>3</mn></mfrac></math>`);
    assert.deepEqual(body(page), [
      "H_(2)O, unbroken, ~~all of it~~",
      "$5 49",
      'link "Old offer" struck',
      "x^(2)+(1)/(3)",
    ]);
    assert.match(await agent.use("find", { query: "h2o" }), /1 match/);
  });

  test("the signs that CSS and graphics draw", async () => {
    assert.deepEqual(body(await open("drawn-text")), [
      "Invoice 7 Overdue",
      "Balance -25",
      "Upload (progress: 30 of 100)",
      "Backups (image: Not included)",
      "7. No refunds",
    ]);
    const page =
      await visit(`<style>body { counter-reset: part } h2 { counter-increment: part; counter-reset: rule }
      h2::before { content: counter(part, upper-roman) ". " } i::before { content: "\\e900" } b::after { content: attr(data-n) }
      p::before { counter-increment: rule; content: counter(part) "." counter(rule) " " }</style>
      <h2>Scope</h2><p>Alone<h2>Terms</h2><p><i></i>First<p>Seats: <b data-n=4></b></p>
      <ol type=a reversed><li><div>Two</div><li>One</ol><ul><li>Plain</ul>`);
    const lines = [
      "## I. Scope",
      "1.1 Alone",
      "## II. Terms",
      "2.1 First",
      "2.2 Seats: 4",
      "b. Two",
      "a. One",
      "Plain",
    ];
    assert.deepEqual(body(page), lines);
  });
});

describe("a table has", () => {
  test("an empty cell where the page has put only `&nbsp;`", async () => {
    const page = await visit(
      "<table><tr><th>Mo<th>Tu<th>We<tr><td>&nbsp;<td>&nbsp;<td>1<tr><td>2&nbsp;<td>&nbsp;<td>&nbsp;</table>",
    );
    assert.deepEqual(body(page), ["Mo | Tu | We", "| | 1", "2 | |"]);
  });

  test("each cell in its own column", async () => {
    const rows = body(await open("table")).map((row) => row.split("|").map((cell) => cell.trim()));
    assert.deepEqual(rows, [
      ["Account", "Item", "Debit", "Credit"],
      ["Shop", "Rent", "500", ""],
      ["", "Refund", "", "70"],
      ["", "", "", "30"],
      ["Balance", "", "", "400"],
    ]);
  });

  test("one row a line, with its controls in place", async () => {
    const lines = ['link "Name" | link "Qty" | Note', 'link "Pears" | | ripe', 'link "Figs" | 3 |'];
    assert.deepEqual(body(await open("linked-table")), lines);
    const page =
      await visit(`<div role=grid><div role=row style="display:flex"><div role=gridcell>a|b [e1]</div><div role=gridcell></div>
      <div role=gridcell><input type=checkbox aria-label=Write> checked</div></div></div>`);
    assert.deepEqual(body(page), ['a\\|b \\[e1] | | checkbox "Write" · checked']);
    assert.match(
      await agent.click(page, "Write"),
      /^~ a.* checkbox "Write" checked focused · checked$/m,
    );
  });
});

describe("what a person cannot see", () => {
  test("is left out", async () => {
    assert.deepEqual(body(await open("hidden-text")), ["Pears cost 3.40."]);
    const page =
      await visit(`<p>Seen<span style="opacity:0">UNSEEN</span><span style="color:#fefefe">UNSEEN</span>
      <div style="background:navy"><p style="color:navy">UNSEEN</div><p style="opacity:0"><a href=/x>UNSEEN</a>
      <p style="position:absolute;width:1px;height:1px;overflow:hidden">UNSEEN<p style="position:absolute;clip:rect(0,0,0,0)">UNSEEN
      <p style="margin-left:-9999px;width:99px">UNSEEN<p style="text-indent:100%;white-space:nowrap;overflow:hidden">UNSEEN
      <p style="color:oklch(1 0 0)">UNSEEN<p style="zoom:.01">UNSEEN</p><svg height=9><text y=9 fill=none>UNSEEN</text></svg>
      <div style="height:20px;overflow:hidden"><p style="margin-top:30px">UNSEEN</div><div style="max-height:20px;line-height:20px;overflow:hidden"><br>UNSEEN</div>
      <p style="position:absolute;backface-visibility:hidden;transform:rotateY(180deg)">UNSEEN<p style="filter:opacity(0)">UNSEEN<p style="content-visibility:hidden">UNSEEN</p>
      <div style="margin-left:400px;width:200px;overflow:hidden"><p style="position:relative;left:-100%">UNSEEN</div>
      <form><textarea name=trap aria-label=UNSEEN style="position:absolute;left:-9999px"></textarea></form>`);
    assert.deepEqual(body(page), ["Seen"]);
  });

  test("includes text under a blank box, until the box moves off it", async () => {
    const under = (text: string, style = "") =>
      `<div style="position:relative"><p>${text}</p><div style="position:absolute;inset:0;background:#eee;${style}"></div></div>`;
    const page =
      await visit(`${under("Prize")}${under("Tinted", "opacity:.5")}${under("Above", "z-index:-1")}
      ${under("Half shown", "width:30px")}${under("Blended", "mix-blend-mode:multiply")}
      <button onclick="document.querySelector('div div').style.width = 0">Scratch</button>`);
    assert.deepEqual(body(page), ["Tinted", "Above", "Half shown", "Blended", 'button "Scratch"']);
    assert.match(await agent.click(page, "Scratch"), /^\+ Prize$/m);
  });

  test("does not name a row either", async () => {
    const row = (name: string) =>
      `<li><span style="opacity:0">UNSEEN</span>${name} <button>Edit</button>`;
    assert.deepEqual(body(await visit(row("Ann") + row("Bob"))), [
      "Ann",
      'button "Edit" in "Ann"',
      "Bob",
      'button "Edit" in "Bob"',
    ]);
  });

  test("is not mistaken for what only seems so", async () => {
    const page =
      await visit(`<div style="font-size:0"><span style="font-size:14px">Reset</span></div>
      <p style="background:linear-gradient(red,blue);background-clip:text;color:transparent">Gradient</p>
      <div style="position:relative"><div style="position:absolute;inset:0;background:black"></div><p style="position:relative;color:white">Hero</div>
      <div style="position:relative"><canvas></canvas><span style="position:absolute;left:0;color:transparent">Layer</span></div>
      <div style="overflow:hidden;width:200px"><div style="display:flex;translate:-200px"><p style="flex:0 0 200px"></p><p style="flex:0 0 200px">Slide</div></div>
      <label style="position:relative">Gift <input type=checkbox style="position:absolute;opacity:0"></label>
      <p style="margin-top:2000px;opacity:0;transition:opacity 1s">Fades in`);
    assert.deepEqual(body(page), [
      "Reset",
      "Gradient",
      "Hero",
      "canvas",
      "Layer",
      "Slide",
      'checkbox "Gift"',
      "Fades in",
    ]);
  });

  test("includes each digit of a code", async () => {
    const page = await open("split-code");
    const typed = await agent.use("type", { ref: refOf(page, "Digit 1"), text: "493817" });
    assert.equal(typed.match(/secret filled/g)?.length, 6);
    assert.doesNotMatch(typed + (await agent.use("snapshot")), /value=/);
    const drawn =
      await visit(`<div><b>4</b><b>9</b><b>3</b><b>8</b><input autocomplete=one-time-code value=4938 aria-label=Code></div>
      <p><input size=2 maxlength=2 value=12 aria-label=Day><input size=2 maxlength=2 value=11 aria-label=Month>`);
    assert.deepEqual(body(drawn), [
      'textbox "Code" secret filled',
      'textbox "Day" value="12"',
      'textbox "Month" value="11"',
    ]);
  });
});

describe("a control is listed and works when it", () => {
  test("is named by hidden words, a title or itself", async () => {
    assert.deepEqual(body(await open("names")), [
      'button "Favourite"',
      'button "One more seat"',
      "Crew",
      'button "Dismiss Crew"',
    ]);
  });

  test("is a checkbox that its label stands in for", async () => {
    assert.match(
      await agent.click(await open("offscreen-checkbox"), "I accept the terms"),
      /checkbox "I accept the terms" checked/,
    );
    const wrapped = await visit(
      `<label><span style="position:absolute;width:1px;height:1px;overflow:hidden"><input type=checkbox></span>Gift</label>`,
    );
    assert.match(await agent.click(wrapped, "Gift"), /checked/);
    for (const style of [
      "position:absolute;clip:rect(0,0,0,0)",
      "width:0;height:0",
      "appearance:none;margin:0",
      "opacity:0",
    ]) {
      const page = await visit(`<label><input type=radio style="${style}"> Express</label>`);
      assert.deepEqual(body(page), ['radio "Express"'], style);
      assert.match(await agent.click(page, "Express"), /checked/);
    }
  });

  test("is an area of an image map", async () => {
    assert.match(await agent.click(await open("image-map"), "Study"), /URL: .*#study/);
  });

  test("lies far along a page that runs from right to left, or beside a frozen column", async () => {
    await agent.click(await open("rtl"), "שלח");
    assert.deepEqual(await log(), ["sent"]);
    const page = await open("frozen-column");
    for (const name of ["Archive", "Edit"]) await agent.click(page, name);
    assert.deepEqual(await log(), ["archive", "edit"]);
  });

  test("has a label with marks, or a hint", async () => {
    const page =
      await visit(`<label><input type=radio>10<sup>3</sup> units</label><label>Born <input placeholder=DD/MM></label>
      <label><input type=checkbox><span style="text-decoration:line-through">Milk</span></label>`);
    assert.deepEqual(body(page), [
      'radio "10^(3) units"',
      'textbox "Born" placeholder="DD/MM"',
      'checkbox "Milk"',
      "~~Milk~~",
    ]);
  });

  test("has suggestions", async () => {
    const page = await open("datalist");
    assert.match(page, /suggestions=\["NX-4 \(North yard\)","SQ-9 \(South quay\)"\]/);
    assert.match(await agent.fill(page, "Depot", "south"), /suggestions=\["SQ-9 \(South quay\)"\]/);
  });
});

describe("a control is marked as unusable", () => {
  test("in an inert part, whose text is still read", async () => {
    assert.deepEqual(body(await open("inert")).slice(1, 4), [
      "## Step 1 (done)",
      "Total due 48.00",
      'button "Change" disabled',
    ]);
  });

  test("behind a modal dialog, until that closes", async () => {
    const opened = await agent.click(await open("modal"), "Remove account");
    assert.match(opened, /outside the dialog cannot be used/);
    assert.match(
      await agent.use("snapshot"),
      /button "Pay now" disabled by dialog\n[^]*button "Remove"$/,
    );
    await agent.click(opened, "Cancel");
    assert.doesNotMatch(await agent.use("snapshot"), /disabled/);
    const page = await visit(
      `<button>Pay</button><div style="position:fixed;inset:0"><div role=dialog aria-modal=true><button>OK</button></div></div>`,
    );
    assert.deepEqual(body(page), ['button "Pay" disabled by dialog', "dialog", 'button "OK"']);
  });
});

describe("an embedded document is read and used in place", () => {
  test("in a frame of the same origin, with its listeners", async () => {
    const page = await open("same-origin-frame");
    assert.deepEqual(body(page).slice(1, 5), [
      'textbox "Name" value="Old"',
      'textbox "Password" secret filled',
      'checkbox "Newsletter" checked',
      'combobox "Size" value="S" options=["S","L"]',
    ]);
    assert.match(await agent.fill(page, "Name", "New"), /value="New"/);
    assert.match(
      await agent.use("select", { ref: refOf(page, "Size"), values: ["L"] }),
      /value="L"/,
    );
    assert.match(
      await agent.click(page, "Newsletter"),
      /~ \[e\d+\] checkbox "Newsletter" focused$/m,
    );
    assert.match(
      await agent.fill(await open("frame-editor"), /textbox/, "New letter"),
      /value="New letter"/,
    );
  });

  test("where no script may run", async () => {
    const page = await open("sandboxed-frame");
    assert.match(await agent.fill(page, "Reply", "Thanks"), /^Filled .*\n~ .*value="Thanks"/);
    assert.match(await agent.click(page, "Quoted text"), /^Clicked .*\n~ .*expanded\n\+ Hello$/);
  });

  test("in an object, and in a frame that is turned", async () => {
    assert.match(
      await agent.click(await open("object-embed"), "Agree"),
      /^Clicked .*\nNothing changed/,
    );
    await agent.click(await open("turned-frame"), "Keep");
    assert.deepEqual(await log(), [1]);
  });

  test("as a PDF, which is fetched only once", async () => {
    assert.match(
      await agent.click(await open("pdf-link"), "March invoice"),
      /\[PDF page 1 of 1\]\n[^]*amount due 418\.20/,
    );
    assert.equal(site.requests.filter((path) => path === "/invoice.pdf").length, 1);
    assert.match(
      await open("pdf-embed"),
      /# Invoice\n.*iframe\n\[PDF page 1 of 1\]\n[^]*418\.20[^]*\nEnd$/,
    );
  });
});
