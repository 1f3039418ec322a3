// Replies say what a person would notice, and no more.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { body, refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";

const browsing = await Browsing.start();
after(() => browsing.stop());
const { site } = browsing;
const agent = await browsing.agent();

/** A page that draws all of itself again after each click, as one made of templates does. */
const redrawing = (template: string) =>
  site.page(`<div id=app></div><script>
    let count = 0, fruit = ["Pears", "Apples", "Plums"];
    const draw = () => (app.innerHTML = \`${template}\`);
    draw();
    addEventListener("click", draw);</script>`);

test("a control that is drawn again the same is no change, and keeps its ref", async () => {
  const page = await agent.visit(
    redrawing(
      `<p>Count: \${count}</p><button onclick="count++">Add</button><a href="/help">Help</a>`,
    ),
  );
  for (const count of [1, 2]) {
    const changes = (await agent.click(page, "Add")).split("\n").slice(1);
    assert.deepEqual(changes, [`- Count: ${count - 1}`, `+ Count: ${count}`]);
  }
});

test("in a list that is drawn again, each ref stays with its own row", async () => {
  const remove = `<button onclick="log.push(fruit.splice(fruit.indexOf(this.parentNode.firstChild.data), 1)[0])">Remove</button>`;
  const page = await agent.visit(
    redrawing(`<ul>\${fruit.map((name) => \`<li>\${name}${remove}\`).join("")}</ul>`),
  );
  assert.doesNotMatch(await agent.click(page, /in "Pears"/), /^[+~] /m);
  assert.match(await agent.refused("click", { ref: refOf(page, /in "Pears"/) }), /stale/);
  await agent.click(page, /in "Plums"/);
  assert.deepEqual(await agent.value("log"), ["Pears", "Plums"]);
});

test("a control that looks the same but is about something else gets a new ref", async () => {
  for (const card of [
    `<p>\${fruit[count]}</p><button onclick="count++">Buy</button>`,
    `<p>Order item \${count}?</p><p>It cannot be undone.</p><button onclick="count++">Buy</button>`,
    `<p>Invoice \${1041 + count}</p><a href="#" onclick="count++">Buy</a>`,
    `<button data-id=\${count} onclick="count++">Buy</button>`,
  ]) {
    const page = await agent.visit(redrawing(card));
    assert.match(await agent.click(page, "Buy"), /^\+ \[e\d+\] \w+ "Buy"/m);
    assert.match(await agent.refused("click", { ref: refOf(page, "Buy") }), /stale/);
  }
});

test("a sentence with links is one line, and a menu's links and a form's fields keep their own", async () => {
  const page = await agent.visit(
    site.page(`<p>Read the <a href="#t">terms</a> and <b>the <a href="#p">policy</a></b> first.<br>Then go on.
      <nav><a href="#a">Home</a> | <a href="#b">Shop</a></nav><p>Send <input aria-label=Sum> to <a href="#c">Ann</a>`),
  );
  assert.deepEqual(body(page), [
    'Read the link "terms" · and the link "policy" · first.',
    "Then go on.",
    'link "Home"',
    "|",
    'link "Shop"',
    "Send",
    'textbox "Sum"',
    "to",
    'link "Ann"',
  ]);
  assert.match(await agent.click(page, "policy"), /#p/);
  await agent.use("wait", { text: "the terms and the policy first", timeout_ms: 1000 });
});
