// Credentials that are typed, for a page that hashes the password itself, and then a search for them everywhere.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { after, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { BareClient } from "../lib/cdp.ts";
import {
  assertNoCanary,
  assertNoCanaryUnder,
  CANARY,
  codeOf,
  EVERY_PERMISSION,
  fillSecret,
  form,
  PASSWORD,
  PASSWORD_FIELD,
  SEED,
  Vaulted,
} from "../lib/credentials.ts";
import { soon } from "../lib/poll.ts";

const workspace = await Vaulted.start(({ port }) => {
  const origins = [`http://localhost:${port}`, `http://127.0.0.1:${port}`];
  const values = { username: "ann", password: PASSWORD, totp: SEED, token: `${CANARY}-token` };
  return [
    { name: "vault", origins, typed: true, values },
    { name: "twin", origins, typed: true, values: { password: "W".repeat(PASSWORD.length) } },
    { name: "shop", origins: ["http://shop.test"], values },
  ];
});
after(() => workspace.stop());
const { site, pod } = workspace;
const [ann, caller] = await workspace.cursor("ann", ["vault", "twin", "shop"], EVERY_PERMISSION);

const ORIGIN = `http://localhost:${site.port}`;
const HASHING = site.page(
  `${form(PASSWORD_FIELD, "")}<input aria-label=Notes><style>* { caret-color: transparent }</style>
  <button onclick="const field = document.forms[0].password; field.type = 'text';
    shown.replaceChildren(field.value, Object.assign(document.createElement('input'), { value: field.value }))">Show</button>
  <p id=shown></p>
  <script>document.forms[0].onsubmit = async (event) => {
    event.preventDefault();
    sessionStorage.kept = event.target.password.value;
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(event.target.password.value));
    await fetch("/in", { method: "POST", body: new Uint8Array(hash).toHex() });
    sessionStorage.clear();
  }</script>`,
  ORIGIN,
);
const SEALED = /typed credential's value was put in this page/;
const SCRIPTED = /Nothing was typed.*script or a debugger has been in this page/;
const refusedFill = (page: string) =>
  ann.refused("fill", { ref: refOf(page, "Password"), secret: "vault.password" });

test("a page that hashes the password gets the real one, and takes no script until it has gone", async () => {
  const page = await ann.use("open", { url: HASHING });
  const reply = await fillSecret(ann, page, "Password", "vault.password", true);
  assert.match(reply, /with vault.password and pressed Enter/);
  await soon("the hash", () => site.posts.length > 0);
  assert.equal(site.last.raw, createHash("sha256").update(PASSWORD).digest("hex"));
  const [bob] = await workspace.cursor("bob", []);
  assert.match(await bob.refused("eval", { expression: "1", tab: tabOf(page) }), SEALED);
  assert.match(await ann.refused("eval", { expression: "1" }), SEALED);

  using client = await BareClient.open(caller);
  const isSeen = async () =>
    JSON.stringify(await client.send("Target.getTargets")).includes(HASHING);
  assert.ok(!(await isSeen()));
  await ann.use("action", { action: "reload" });
  assert.equal(await ann.value("document.forms[0].password.value"), "");
  await soon("the client to see the tab", isSeen);
  assert.partialDeepStrictEqual((await workspace.uses())[0], { name: "vault", by: "typing" });
});

test("it is not typed where an agent's script or client has been", async () => {
  const page = await ann.visit(HASHING);
  await ann.value("0");
  assert.match(await refusedFill(page), SCRIPTED);

  await ann.value(`window.popup = open("${HASHING}"), 0`);
  const popup = tabOf(
    await soon(
      "the popup",
      async () => /A new tab opened.*/.exec(await ann.use("press", { keys: "Shift" }))?.[0],
    ),
  );
  await ann.use("action", { action: "focus", tab: popup });
  assert.match(await refusedFill(await ann.use("action", { action: "reload" })), SCRIPTED);
  await ann.use("action", { action: "close" });

  await ann.value(
    `location = URL.createObjectURL(new Blob(['${PASSWORD_FIELD}'], { type: "text/html" })), 0`,
  );
  await ann.use("wait", { url: "blob:" });
  assert.match(await refusedFill(await ann.use("snapshot")), /a script has made this document/);

  using client = await BareClient.open(caller);
  const { sessionId } = await client.page(HASHING);
  await client.send("Page.addScriptToEvaluateOnNewDocument", { source: "0" }, sessionId);
  assert.match(
    await refusedFill(await ann.use("action", { action: "reload" })),
    /Disconnect the CDP client/,
  );
  await client.send("Target.detachFromTarget", { sessionId });
  assert.match(await refusedFill(await ann.use("snapshot")), SCRIPTED);
  await fillSecret(
    ann,
    await ann.use("action", { action: "reload" }),
    "Password",
    "vault.password",
  );
});

test("a page from a service worker must be loaded again from its server", async () => {
  const url = site.page(form(PASSWORD_FIELD), `http://127.0.0.1:${site.port}`);
  await ann.visit(url);
  await ann.value(
    `navigator.serviceWorker.register("/worker.js"); await navigator.serviceWorker.ready; 0`,
  );
  assert.match(await refusedFill(await ann.visit(url)), /service worker/);
  await fillSecret(
    ann,
    await ann.use("action", { action: "reload" }),
    "Password",
    "vault.password",
    true,
  );
  assert.equal(site.last.fields.password, PASSWORD);
});

test("pictures are the same whatever the value, even when the page shows it", async () => {
  const pictureOf = async (entry: object) => {
    const page = await ann.visit(HASHING);
    await ann.use("fill", { ref: refOf(page, "Password"), ...entry });
    assertNoCanary("a reply", await ann.click(page, "Show"));
    return (await ann.send("browser_screenshot", { format: "png" })).image!.data;
  };
  const picture = await pictureOf({ secret: "vault.password" });
  assert.ok(picture === (await pictureOf({ secret: "twin.password" })));
  assert.ok(picture !== (await pictureOf({ text: "W".repeat(PASSWORD.length) })));
});

test("it cannot be copied, dragged, pasted or changed in part", async () => {
  const page = await ann.visit(HASHING);
  const [field, notes] = [refOf(page, "Password"), refOf(page, "Notes")];
  await fillSecret(ann, page, "Password", "vault.password");
  await ann.click(page, "Show");
  await ann.use("press", { ref: field, keys: "End Backspace Home x ctrl+a" });
  assert.match(await ann.refused("press", { keys: "ctrl+c" }), /Copying is refused/);
  await ann.use("action", { action: "focus" });
  await ann.use("click", { ref: field, count: 3 });
  await caller.tool("desktop_clipboard", { text: "before" });
  const [window] = await caller.data("desktop_windows");
  await caller.tool("desktop_key", { window: window.id, keys: "ctrl+a ctrl+c" });
  assert.match(await caller.tool("desktop_clipboard"), /before/);
  await ann.use("drag", { ref: field, to_ref: notes });
  await ann.use("click", { ref: field, count: 3 });
  await ann.use("click", { ref: notes, button: "middle" });
  assert.doesNotMatch(await ann.use("snapshot", { ref: notes }), /hidden|Canary/);
  site.posts.length = 0;
  await ann.use("press", { ref: field, keys: "Enter" });
  await soon("the hash", () => site.posts.length > 0);
  assert.equal(site.last.raw, createHash("sha256").update(PASSWORD).digest("hex"));
});

test("DevTools counts as a script, and closes while a page holds a value", async () => {
  const page = await ann.visit(HASHING);
  const [window] = await caller.data("desktop_windows");
  const width = async () => {
    const { image } = await ann.send("browser_screenshot", { format: "png" });
    return Buffer.from(image!.data, "base64").toString("hex", 16, 24);
  };
  const whole = await width();
  await caller.tool("desktop_key", { window: window.id, keys: "F12" });
  await soon("DevTools to take its room", async () => (await width()) !== whole);
  assert.match(await refusedFill(page), /Close DevTools/);
  await caller.tool("desktop_key", { window: window.id, keys: "F12" });
  await soon("a fill", async () =>
    fillSecret(ann, await ann.visit(HASHING), "Password", "vault.password"),
  );
  await caller.tool("desktop_key", { window: window.id, keys: "F12" });
  await soon("DevTools to be closed", async () =>
    /DevTools was closed/.test(await ann.use("press", { keys: "Shift" })),
  );
  await soon("the page to have its room", async () => (await width()) === whole);
});

test("codes go in split boxes, and what the site repeats is a stand-in", async () => {
  const boxes = [1, 2, 3, 4, 5, 6].map(
    (n) => `<input name=d${n} maxlength=1 aria-label="Digit ${n}">`,
  );
  await fillSecret(
    ann,
    await ann.visit(site.page(form(boxes.join("")), ORIGIN)),
    "Digit 1",
    "vault.totp",
    true,
  );
  assert.ok([codeOf(SEED), codeOf(SEED, 1)].includes(Object.values(site.last.fields).join("")));
  await fillSecret(
    ann,
    await ann.visit(site.page(form(PASSWORD_FIELD, "action=/wrong"), ORIGIN)),
    "Password",
    "vault.password",
    true,
  );
  assert.equal(site.last.fields.password, PASSWORD);
  assert.match(await ann.value("document.title"), /^Ag0-/);
});

test("a field that would cut the value is refused", async () => {
  const short = "<input type=password aria-label=Password maxlength=12>";
  assert.match(await refusedFill(await ann.visit(site.page(short, ORIGIN))), /too short/);
});

test("a form that history sends again is still watched", async () => {
  const page = await ann.visit(site.page(form(PASSWORD_FIELD, "action=/wrong"), ORIGIN));
  await fillSecret(ann, page, "Password", "vault.password", true);
  await ann.visit(HASHING);
  await ann.visit(site.page("", ORIGIN));
  await ann.use("eval", { expression: "history.go(-2)" });
  site.posts.length = 0;
  await soon("the form to be sent again", async () => {
    await ann.send("browser_eval", { expression: "location.reload()" });
    return site.posts.length > 0;
  });
  assert.equal(site.last.fields.password, PASSWORD);
  await soon("the answer", async () => /^Ag0-/.test(await ann.value("document.title")));
});

test("no value is in a process's environment, a log, an event, a checkpoint or any file", async () => {
  const fields = `${PASSWORD_FIELD}<input name=token aria-label=Access>`;
  for (const [name, origin] of [
    ["shop", "http://shop.test"],
    ["vault", ORIGIN],
  ]) {
    for (const isSent of [true, false]) {
      const page = await ann.use("open", { url: site.page(form(fields, "action=/wrong"), origin) });
      await fillSecret(ann, page, "Access", `${name}.token`);
      await fillSecret(ann, page, "Password", `${name}.password`, isSent);
    }
    assert.deepEqual(site.last.fields, { password: PASSWORD, token: `${CANARY}-token` });
  }
  await caller.tool("desktop_exec", {
    command: "sh",
    args: ["-c", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > processes; true"],
  });
  await pod.admin.must("POST", "W/checkpoint", {});
  assertNoCanary("an event", await pod.admin.must("GET", "/v1/events?workspace=default"));
  assertNoCanary("an action", await pod.admin.must("GET", "W/actions?last=1000"));
  await pod.end("SIGTERM");
  assertNoCanary("the log", pod.log);
  assert.ok((await assertNoCanaryUnder(pod.stateDir)) > 50);
});
