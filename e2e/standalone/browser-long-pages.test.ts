// The shortcuts that make a long page quick to read never change what is read.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { body } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
const { site } = browsing;
after(() => browsing.stop());

const filler = (count: number) => "<div></div>".repeat(count);
const visit = (html: string) => agent.visit(site.page(html));

describe("elements that look alike in the markup are told apart by", () => {
  const twins = (first = "", second = "") =>
    `<div><p ${first}>Shown</p><p ${second}>UNSEEN</p></div>`;
  const style = (css: string) => `<style>${css}</style>`;
  const lastTwin = "[...document.querySelectorAll('p')].at(-1)";
  const cases = {
    "their position": style("p:nth-child(2) { opacity: 0 }") + twins(),
    "a sibling": style("p + p { color: white }") + twins(),
    "an id": style("#b { font-size: 0 }") + twins("id=a", "id=b"),
    "an attribute's value":
      style('p[data-state="off, now"], .unused:hover { opacity: 0 }') +
      twins("data-state=on", 'data-state="off, now"'),
    "a class with signs in it":
      style(".even\\:gone:nth-child(even) { opacity: 0 }") +
      twins("class=even:gone", "class=even:gone"),
    "a class that they lack": style("p:not(.unused):last-child { opacity: 0 }") + twins(),
    "what they hold": style("p:has(b) { opacity: 0 }") + "<p>Shown</p><p>UNSEEN<b></b></p>",
    "their parents":
      style("div:last-of-type { --ink: white } p { color: var(--ink) }") +
      "<div><p>Shown</div><div><p>UNSEEN</div>",
    "a style attribute": twins("style=opacity:1", "style=opacity:0"),
    "a nested rule":
      style("div { & p { &:last-child { @media screen { opacity: 0 } } } }") + twins(),
    "an imported sheet": style('@import "data:text/css,p + p { opacity: 0 }";') + twins(),
    "an adopted sheet": `${twins()}<script>const sheet = new CSSStyleSheet();
      sheet.replaceSync("p + p { opacity: 0 }"); document.adoptedStyleSheets = [sheet]</script>`,
    "a sheet from another site": `<link rel=stylesheet href=http://other.test/hide-second.css>${twins()}`,
    "an animation": `${twins()}<script>${lastTwin}.animate({ opacity: 0 }, { fill: "forwards" })</script>`,
    "their container's size": `${style("section { container-type: inline-size } section + section { width: 99px } @container (width < 100px) { p { opacity: 0 } }")}
      <section><p>Shown</section><section><p>UNSEEN</section>`,
    "a value that an attribute gives":
      style("p { opacity: attr(data-n type(<number>)) }") + twins("data-n=1", "data-n=0"),
    "a shadow root's sheet": `<div><template shadowrootmode=open>${style("::slotted(p:last-child) { opacity: 0 }")}<slot></slot></template>
      <p>Shown</p><p>UNSEEN</p></div>`,
    "a sign before one": `${style("p:last-child::before { content: 'Shown' }")}<div><p></p><p></p></div>`,
    "a sign from an attribute": `${style("p::after { content: attr(data-sign) }")}<p data-sign=""></p><p data-sign=Shown></p>`,
  };
  for (const [cause, html] of Object.entries(cases)) {
    test(cause, async () => {
      await visit(filler(400) + html);
      assert.deepEqual(body(await agent.use("snapshot")), ["Shown"]);
    });
  }
});

test("an action's reply has a new element that only listens, even far down a large page", async () => {
  const page =
    await visit(`<button>Add</button>${filler(9000)}<main style="margin-top:3000px"></main><script>
    document.querySelector("button").addEventListener("click", () => {
      const item = Object.assign(document.createElement("div"), { textContent: "Undo" });
      item.addEventListener("click", () => {});
      document.querySelector("main").append(item);
    })</script>`);
  assert.match(await agent.click(page, "Add"), /^\+ \[e\d+\] clickable "Undo"$/m);
});
