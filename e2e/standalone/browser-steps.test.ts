// Several browser tools in one call: one reply, and no step that should not have run.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { agentOf, Browsing } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start();
after(() => browsing.stop());
const { pod, site } = browsing;
const agent = await browsing.agent();

const click = (target: string) => ({ tool: "click", target });
const fill = (name: string, text: string) => ({
  tool: "fill",
  target: `textbox "${name}"`,
  arguments: { text },
});
const steps = (...steps: object[]) => agent.use("steps", { steps });
const stopped = (...steps: object[]) => agent.refused("steps", { steps });
const button = (name: string, more = "") =>
  `<button onclick="log.push('${name}'); ${more}">${name}</button>`;

test("a form is filled in one call, whose reply has each step and the change as a whole", async () => {
  const page = await agent.visit(
    site.page(`<input aria-label=Name><select aria-label=Size><option>S<option>L</select>
      <label><input type=checkbox> Gift</label><p id=state>Unsaved</p>
      ${button("Check", "state.textContent = 'Looks fine'")}${button("Save", "state.textContent = 'Saved'")}
      <button>Idle</button>`),
  );
  const reply = await steps(
    fill("Name", "Ann"),
    { tool: "browser_select", arguments: { target: 'combobox "Size"', values: "L" } },
    { tool: "click", arguments: { ref: refOf(page, "Gift") } },
    click('button "Check"'),
    click("button 'Save'"),
    click('"Idle"'),
  );
  assert.deepEqual(reply.replace(/\[e\d+\] /g, "").split("\n"), [
    '1. Filled textbox "Name".',
    '2. Chose in combobox "Size".',
    '3. Clicked checkbox "Gift".',
    '4. Clicked button "Check".',
    '   It showed "Looks fine", which has gone since.',
    '5. Clicked button "Save".',
    '6. Clicked button "Idle".',
    "   Nothing changed on the page.",
    "- Unsaved",
    '~ textbox "Name" value="Ann"',
    '~ combobox "Size" value="L" options=["S","L"]',
    '~ checkbox "Gift" checked',
    "+ Saved",
  ]);
  assert.match(await agent.click(page, "Idle"), /Nothing changed/);
});

test("targets are found on the page as it is by then, in frames too, and a new page is given whole", async () => {
  const last = site.page(`<h1>Done</h1>`);
  const frame = site.page(`<a href="${last}" target=_top>Finish</a>`, "other.test");
  const second = site.page(`<iframe src="${frame}"></iframe>`);
  const reply = await steps(
    { tool: "navigate", arguments: { url: site.page(`<a href="${second}">Next</a>`) } },
    click('link "Next"'),
    click('link "Finish"'),
  );
  assert.match(reply, new RegExp(`^2\\. Clicked .* URL: ${second}$`, "m"));
  assert.ok(reply.endsWith(`URL: ${last}\nTitle: Test\n# Done`), reply);
});

test("a run that ends in a search gives no snapshot, and the next reply makes up for it", async () => {
  const url = site.page(`<p>Intro<p>More<p>Far away${button("Go")}`);
  const found = await steps(
    { tool: "navigate", arguments: { url } },
    { tool: "find", arguments: { query: "button" } },
  );
  assert.ok(found.includes(url) && !found.includes("Intro"), found);
  assert.match(await steps(click('button "Go"')), /Intro/);
});

test("an ambiguous or missing target stops the steps, and the reply says what was done and what fits", async () => {
  const row = (name: string) => `<li>${name} <button onclick="log.push('${name}')">Remove</button>`;
  await agent.visit(
    site.page(
      `<input aria-label=Note><ul>${row("Pears")}${row("Apples")}</ul>${button("Pay now")}`,
    ),
  );
  const refusal = await stopped(
    fill("Note", "x"),
    click('button "Remove"'),
    click('button "Pay now"'),
  );
  assert.match(
    refusal,
    /^1\. Filled .*\nStopped at step 2 of 3 \(click\), so step 3 was not run: .*ambiguous/,
  );
  assert.match(
    refusal,
    /button "Remove" in "Pears"\n.*button "Remove" in "Apples"\n~ .* value="x"/,
  );
  assert.match(await stopped(click('button "Pay"')), /no control is button "Pay"[^]*"Pay now"/);
  await steps(click('button "Remove" in "Apples"'));
  assert.deepEqual(await agent.value("log"), ["Apples"]);
});

test("a form is not sent after a field has lost some of its text, or left after it was found invalid or its site failed", async () => {
  await agent.visit(
    site.page(
      `<form><input aria-label=Code maxlength=3><input aria-label=City required><button>Send</button></form>${button("Leave")}`,
    ),
  );
  assert.match(
    await stopped(fill("Code", "12345"), click('button "Leave"')),
    /was cut[^]*Stopped at step 1 of 2/,
  );
  assert.match(
    await stopped(click('button "Send"'), click('button "Leave"')),
    /Invalid .*City[^]*Stopped at step 1 of 2/,
  );
  assert.deepEqual(await agent.value("log"), []);
  assert.match(await stopped(click('button "Send"')), /Invalid .*City/);
  const failing = { tool: "navigate", arguments: { url: "http://site.test/status/500?body=Oops" } };
  assert.match(
    await stopped(failing, { tool: "action", arguments: { action: "back" } }),
    /HTTP 500\nStopped at step 1[^]*Oops/,
  );
});

test("a fault in any step's arguments is found before the first is run", async () => {
  await agent.visit(site.page(button("Go")));
  const faults: [object, RegExp][] = [
    [{ tool: "desktop_exec" }, /tool must be one of open, /],
    [{ tool: "steps" }, /tool must be one of/],
    [{ tool: "fill", arguments: { text: "a" } }, /missing field `ref`/],
    [{ tool: "click", target: "Go" }, /is not a target/],
    [{ ...click('button "Go"'), arguments: { ref: "e1" } }, /not both/],
    [{ tool: "navigate", target: 'link "a"' }, /takes no target/],
    [{ tool: "click", arguments: [1] }, /must be an object/],
    [{ tool: "screenshot" }, /only the last step/],
  ];
  for (const [step, cause] of faults) {
    const refusal = await stopped(click('button "Go"'), step, click('button "Go"'));
    assert.match(refusal, cause);
    assert.match(refusal, /^step 2: .* Nothing was done\.$/);
  }
  assert.match(await stopped(), /1 to 50/);
  assert.match(await stopped(...Array(51).fill(click('button "Go"'))), /1 to 50/);
  assert.deepEqual(await agent.value("log"), []);
});

test("results are in the reply, which stays within its bound and loses no line of a last snapshot", async () => {
  const lines = Array.from({ length: 900 }, (_, n) => `Line ${n} of a long page`);
  await agent.visit(site.page(lines.map((line) => `<p>${line}`).join("")));
  const long = { tool: "eval", arguments: { expression: "'x'.repeat(9000)" } };
  let read = await steps(long, { tool: "eval", arguments: { expression: "6 * 7" } }, long, {
    tool: "snapshot",
  });
  assert.match(read, /Cut to fit this reply\.\]\n2\. 42\n3\. /);
  const count = Number(/Part 1 of (\d+)/.exec(read)![1]);
  for (let page = 2; page <= count; page++) read += await agent.use("snapshot", { page });
  assert.deepEqual(read.match(/Line \d+ of a long page/g), lines);
  const { image } = await agent.send("browser_steps", { steps: [{ tool: "screenshot" }] });
  assert.equal(image?.mime_type, "image/png");
});

test("a dialog is answered by the next step, and stops any other", async () => {
  await agent.visit(site.page(button("Ask", "log.push(confirm('Sure?'))")));
  await steps(click('button "Ask"'), { tool: "dialog", arguments: { accept: true } });
  assert.match(
    await stopped(click('button "Ask"'), click('button "Ask"')),
    /Stopped at step 2.*dialog/,
  );
  await agent.use("dialog", { accept: false });
  assert.deepEqual(await agent.value("log"), ["Ask", true, "Ask", false]);
});

test("each step meets the locks that it would meet alone", async () => {
  const holder = await pod.cursor();
  const tab = tabOf(await holder.tool("browser_open", { url: site.page(button("Pay")) }));
  await holder.tool("control_surface", { op: "acquire", surface: `tab:${tab}` });
  const reply = await agent.send("browser_steps", {
    tab,
    steps: [{ tool: "find", arguments: { query: "Pay" } }, click('button "Pay"')],
  });
  assert.equal(reply.code, "locked");
  assert.match(reply.error!, /^1\. 1 match[^]*Stopped at step 2/);
  assert.deepEqual(await agentOf(holder).value("log"), []);
  await holder.tool("cursor_complete");
});

test("a takeover ends the steps, even in a wait", async () => {
  await agent.visit(site.page(button("First", "fetch('/first')") + button("Second")));
  const running = stopped(
    click('button "First"'),
    { tool: "wait", arguments: { text: "never", timeout_ms: 45_000 } },
    click('button "Second"'),
  );
  await soon("the first click", () => site.requests.includes("/first"));
  await pod.admin.must("POST", "W/control-take");
  await pod.admin.must("POST", "W/control-return");
  assert.match(await running, /Stopped at step [12] of 3 .*stopped partway/);
  assert.deepEqual(await agent.value("log"), ["First"]);
});

test("steps that would outlast the call stop in time to say how far they got", async () => {
  const cursor = await pod.cursor();
  await cursor.tool("browser_open", { url: site.page("Slow") });
  const pause = {
    tool: "eval",
    arguments: { expression: "new Promise((done) => setTimeout(done, 600))" },
  };
  // The gateway sends this header when the front door cuts replies short.
  const reply = await cursor.fetch("W/tools/browser_steps", {
    method: "POST",
    headers: { "agora-longest-reply": "13" },
    body: JSON.stringify({ steps: Array(50).fill(pause) }),
  });
  const { code, error }: any = await reply.json();
  assert.equal(code, "timeout");
  assert.match(error, /^1\. [^]*Stopped at step \d of 50 .*send the rest in another/);
});
