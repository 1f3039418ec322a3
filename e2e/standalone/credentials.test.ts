// Signing in with stand-ins. The site's own record of what it was sent says what really happened.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, describe, test } from "node:test";
import { refOf } from "../lib/browser-agent.ts";
import { BareClient, playwright } from "../lib/cdp.ts";
import {
  assertNoCanary,
  CANARY,
  codeOf,
  type Credential,
  EVERY_PERMISSION,
  fillSecret,
  form,
  PASSWORD,
  PASSWORD_FIELD,
  SEED,
  Vaulted,
} from "../lib/credentials.ts";
import { soon } from "../lib/poll.ts";
import type { SignInSite } from "../lib/sign-in-site.ts";

const VALUES = { username: "ann", password: PASSWORD, totp: SEED, token: `${CANARY}-token` };
const credentials = (
  { port }: SignInSite,
  values: Record<string, string> = VALUES,
): Credential[] => [
  {
    name: "shop",
    origins: ["http://shop.test", "http://*.shop.test", `http://localhost:${port}`],
    values,
  },
  { name: "bank", origins: ["https://bank.test"], values },
  { name: "anothers", origins: ["http://shop.test"], values },
];

const workspace = await Vaulted.start(credentials);
after(() => workspace.stop());
const { site, pod } = workspace;
const [ann, annsCaller] = await workspace.cursor("ann", ["shop", "bank"], EVERY_PERMISSION);

/** A form whose script sends it, with the options that `request` makes of `data`. */
const scripted = (request: string, path = "/in", fields = PASSWORD_FIELD) =>
  form(fields, "") +
  `<script>document.forms[0].onsubmit = async (event) => {
    event.preventDefault();
    const data = new FormData(event.target);
    const reply = await fetch("${path}", { method: "POST", ...${request} });
    window.reply = [reply.url, ...reply.headers, await reply.text()].join();
  }</script>`;
const AS_JSON = `{ headers: { "content-type": "application/json" }, body: JSON.stringify(Object.fromEntries(data)) }`;

async function signIn(html: string, origin?: string): Promise<string> {
  site.posts.length = 0;
  return fillSecret(
    ann,
    await ann.visit(site.page(html, origin)),
    "Password",
    "shop.password",
    true,
  );
}

describe("a password", () => {
  test("reaches the site as a stand-in's replacement, which is an event", async () => {
    const page = await ann.visit(
      site.page(
        form(
          `<input name=user aria-label=User>${PASSWORD_FIELD}<input type=checkbox aria-label=Remember>`,
        ),
      ),
    );
    await fillSecret(ann, page, "User", "shop.username");
    assert.match(
      await fillSecret(ann, page, "Password", "shop.password"),
      /with a stand-in for shop.password/,
    );
    assert.match(await ann.value("document.forms[0].password.value"), /^Ag0-\w{16}$/);
    const replies = [await ann.click(page, "Remember"), await ann.click(page, "Sign in")];
    assert.deepEqual(site.last.fields, { user: "ann", password: PASSWORD });
    assert.doesNotMatch(replies.join(), /typed/);
    const use = await soon("the event", async () =>
      (await workspace.uses()).find((it) => it.key === "password"),
    );
    assert.partialDeepStrictEqual(use, {
      name: "shop",
      origin: "http://shop.test",
      cursor: ann.id,
      by: "request",
    });
  });

  for (const [how, html] of Object.entries({
    "a multipart form": form(
      `${PASSWORD_FIELD}<input type=file name=photo>`,
      "action=/in enctype=multipart/form-data",
    ),
    "a script's JSON": scripted(AS_JSON),
    "a script's multipart body": scripted("{ body: data }"),
    "a script's form": scripted("{ body: new URLSearchParams(data) }"),
    "a form for another listed origin": form(PASSWORD_FIELD, "action=http://id.shop.test/in"),
    "a form that opens a tab": form(PASSWORD_FIELD, "action=/in target=_blank"),
    "a redirect within the site": form(PASSWORD_FIELD, "action=/redirect/307?to=/in"),
    "a short field": form("<input type=password name=password aria-label=Password maxlength=10>"),
  })) {
    test(`arrives whole in ${how}`, async () => {
      await signIn(html);
      await soon("the request", () => site.posts.some(({ path }) => path === "/in"));
      assert.equal(site.last.fields.password, PASSWORD);
    });
  }

  test("arrives from a listed frame in another site's page, and through a service worker", async () => {
    await signIn(`<iframe src="${site.page(scripted(AS_JSON))}"></iframe>`, "http://news.test");
    assert.equal(site.last.fields.password, PASSWORD);
    const origin = `http://localhost:${site.port}`;
    await ann.visit(site.page("", origin));
    await ann.value(
      `navigator.serviceWorker.register("/worker.js"); await navigator.serviceWorker.ready; 0`,
    );
    for (const html of [scripted(AS_JSON), form(PASSWORD_FIELD)]) {
      await signIn(html, origin);
      assert.equal(site.last.fields.password, PASSWORD);
    }
  });

  test("is written in the character set that its form asks for", async () => {
    await signIn(form(PASSWORD_FIELD, "action=/in accept-charset=ISO-8859-1"));
    assert.equal(site.last.raw, `password=${CANARY}+%26%3D%2B%22%E9%5C%3C%25`);
  });

  test("holds up no upload, even one too large for Chromium to describe", async () => {
    const size = 40 << 20;
    const upload = `<button onclick="fetch('/files', { method: 'POST', body: 'x'.repeat(${size}) })">Upload</button>`;
    const page = await ann.visit(site.page(form(PASSWORD_FIELD) + upload));
    await fillSecret(ann, page, "Password", "shop.password");
    await ann.click(page, "Upload");
    await soon("the upload", () => site.last.raw.length === size);
    await ann.click(page, "Sign in");
    assert.equal(site.last.fields.password, PASSWORD);
  });

  test("is the same in a field that repeats it, and another key goes in its own field", async () => {
    const fields = `${PASSWORD_FIELD}<input type=password name=again aria-label=Again><input name=apiToken aria-label=Access>`;
    const page = await ann.visit(
      site.page(form(fields, `action=/in onsubmit="return password.value === again.value"`)),
    );
    await fillSecret(ann, page, "Password", "shop.password");
    await fillSecret(ann, page, "Again", "shop.password");
    await fillSecret(ann, page, "Access", "shop.token", true);
    assert.deepEqual(site.last.fields, {
      password: PASSWORD,
      again: PASSWORD,
      apiToken: VALUES.token,
    });
  });

  test("goes under any name that the page chooses, if the fill itself submits", async () => {
    const unnamed = scripted(
      `{ headers: { "content-type": "application/json" }, body: JSON.stringify(["ann", data.get("password")]) }`,
    );
    const page = await ann.visit(site.page(unnamed));
    await fillSecret(ann, page, "Password", "shop.password");
    assert.match(await ann.click(page, "Sign in"), /fill again with submit=true/);
    assertNoCanary("a request", site.last);
    await fillSecret(ann, page, "Password", "shop.password", true);
    assert.deepEqual(site.last.fields, ["ann", PASSWORD]);
  });

  test("gets no false advice if its form goes elsewhere, or its field is overwritten", async () => {
    const elsewhere = await signIn(form(PASSWORD_FIELD, "action=http://evil.test/in"));
    assert.match(elsewhere, /goes to http:\/\/evil.test, which the credential does not list/);
    const page = await ann.visit(
      site.page(form("<input type=email name=token aria-label=Access>")),
    );
    await fillSecret(ann, page, "Access", "shop.token");
    assert.equal(await ann.value("document.forms[0].checkValidity()"), true);
    assert.match(await ann.fill(page, "Access", "a@b.test"), /value="a@b.test"/);
    assert.doesNotMatch(await ann.click(page, "Sign in"), /stand-in/);
  });

  test("that the page hashes is never sent, and the reply says so and names typed", async () => {
    const hashed = await signIn(scripted(`{ body: "hash=" + btoa(data.get("password")) }`));
    assert.match(hashed, /shop.password has not yet been replaced.*`typed: true`/);
    const left = await signIn(
      form(PASSWORD_FIELD, `action=/in onsubmit="password.value = btoa(password.value)"`),
    );
    assert.match(left, /shop.password was never replaced.*`typed: true`/);
    assertNoCanary("a request", site.posts);
  });
});

describe("a one-time code", async () => {
  const isCurrent = (code: unknown) =>
    assert.ok(
      [codeOf(SEED), codeOf(SEED, 1)].includes(code as string),
      `${String(code)} is not the code`,
    );
  const boxes = await readFile(new URL("../pages/split-code.html", import.meta.url), "utf8");

  test("is replaced in one field", async () => {
    const field = `<input name=code aria-label=Code maxlength=6 pattern="[0-9]{6}" required>`;
    await fillSecret(ann, await ann.visit(site.page(form(field))), "Code", "shop.totp", true);
    isCurrent(site.last.fields.code);
  });

  test("is replaced in split boxes, whether the page joins them or not", async () => {
    const joining = `<script>f.addEventListener("input", () => code().length === 6 &&
      fetch("/in", { method: "POST", body: new URLSearchParams({ otp: code() }) }))</script>`;
    await fillSecret(ann, await ann.visit(site.page(boxes + joining)), "Digit 1", "shop.totp");
    isCurrent(site.last.fields.otp);
    assert.notEqual(await ann.value("code()"), site.last.fields.otp);
    const naming = `<script>[...f.elements].forEach((box, index) => box.name = "d" + index)</script>`;
    await fillSecret(
      ann,
      await ann.visit(site.page(form(boxes + naming))),
      "Digit 1",
      "shop.totp",
      true,
    );
    isCurrent(Object.values(site.last.fields).join(""));
    const spreading = `<script>const [first] = f.elements; first.maxLength = 6;
      f.oninput = () => [...first.value].forEach((digit, index) => f.elements[index].value = digit)</script>`;
    const page = await ann.visit(site.page(form(boxes + naming + spreading)));
    await fillSecret(ann, page, "Digit 1", "shop.totp");
    await ann.click(page, "Sign in");
    isCurrent(Object.values(site.last.fields).join(""));
  });
});

describe("a stand-in stays a stand-in", () => {
  const others = `<form method=post action=/search><input name=q aria-label=Find></form>
    <form method=post action=/comments><textarea name=text aria-label=Comment></textarea></form>`;

  test("in a search, a comment, an address, another site or another tab", async () => {
    site.posts.length = 0;
    const page = await ann.visit(site.page(form(PASSWORD_FIELD) + others));
    await fillSecret(ann, page, "Password", "shop.password");
    const standIn: string = await ann.value("document.forms[0].password.value");
    const post = (url: string, body: string) =>
      `await fetch(${JSON.stringify(url)}, { method: "POST", mode: "no-cors", body: ${JSON.stringify(body)} }); 0`;
    await ann.value(post("/in", `text=${standIn}`));
    await ann.value(post("/in", JSON.stringify({ comment: `a&password=${standIn}&b` })));
    await ann.value(post("/comments", `password=${standIn}`));
    await ann.value(post("http://evil.test/in", `password=${standIn}`));
    const [bob] = await workspace.cursor("bob", []);
    await bob.visit(site.page(""));
    await bob.value(post("/in", `password=${standIn}`));
    const searched = await ann.use("fill", {
      ref: refOf(page, "Find"),
      text: standIn,
      submit: true,
    });
    assert.match(searched, /where a sign-in would not put it/);
    assert.equal(site.posts.filter(({ raw }) => raw.includes(standIn)).length, 6);
    assertNoCanary("a request", site.posts);
  });

  test("in a comment that a script has dressed up as a password", async () => {
    await ann.visit(site.page(form("<input name=text aria-label=Text>", "action=/comments")));
    await ann.value(`document.forms[0].text.type = "password"`);
    await fillSecret(ann, await ann.use("snapshot"), "Text", "shop.password", true);
    assert.match(site.last.raw, /^text=Ag0-/);
  });

  test("on an unlikely path, from a service worker that a scripted tab shares", async () => {
    const origin = `http://localhost:${site.port}`;
    const [eve] = await workspace.cursor("eve", []);
    await eve.visit(site.page("", origin));
    await eve.value(
      `navigator.serviceWorker.register("/worker.js"); await navigator.serviceWorker.ready; 0`,
    );
    const unlikely = scripted(AS_JSON, "/comments");
    assert.match(await signIn(unlikely, origin), /was not replaced, as an agent's script has run/);
    assertNoCanary("a request", site.last);
    await eve.use("action", { action: "close" });
    await signIn(unlikely, origin);
    assert.equal(site.last.fields.password, PASSWORD);
  });

  test("in a plain field that only its label calls secret", async () => {
    await signIn(form("<input name=bio aria-label='Password'>"));
    assert.match(site.last.raw, /^bio=Ag0-/);
  });

  test("in a redirect to another origin", async () => {
    for (const to of [
      "http://evil.test/in",
      "http://a:b@EVIL.test/in",
      "/redirect/308?to=http://evil.test/in",
    ]) {
      const action = `/redirect/307?to=${encodeURIComponent(to)}`;
      for (const html of [
        form(PASSWORD_FIELD, `action="${action}"`),
        scripted(`{ mode: "no-cors", body: data }`, action),
      ]) {
        assert.match(await signIn(html), /got only the stand-in/);
        assert.equal(site.posts[0]!.fields.password, PASSWORD);
        assert.equal(site.last.host, "evil.test");
        assert.match(site.last.fields.password as string, /^Ag0-/);
      }
    }
  });

  test("for a CDP client, also if it leads the request elsewhere", async () => {
    const url = site.page(scripted(AS_JSON, "/wrong.json"));
    const page = await ann.visit(url);
    await using client = await playwright(annsCaller);
    const tab = client.context.pages().find((it) => it.url() === url)!;
    const seen: unknown[] = [];
    const change: { url?: string } = {};
    await tab.route("**/wrong.json", (route) => {
      seen.push(route.request().postData());
      return route.continue(change);
    });
    const answered = tab.waitForResponse("**/wrong.json");
    await fillSecret(ann, page, "Password", "shop.password", true);
    assert.equal(site.last.fields.password, PASSWORD);
    seen.push(await (await answered).text(), await (await answered).allHeaders());
    change.url = "http://evil.test/wrong.json";
    await ann.click(page, "Sign in");
    assert.equal(site.last.host, "evil.test");
    assertNoCanary("the client's view", [seen, site.last]);
  });
});

describe("a value that the site repeats", () => {
  const READ_ALL =
    "btoa(escape([location, document.documentElement.outerHTML, window.reply].join())).split('').reverse().join('')";
  const pageAsScriptsSeeIt = async () =>
    unescape(atob([...(await ann.value(READ_ALL))].reverse().join("")));

  test("is a stand-in again by the time the page has the response", async () => {
    for (const html of [
      scripted(AS_JSON, "/wrong.json"),
      form(PASSWORD_FIELD, "action=/redirect/303?to=/wrong?given=VALUE"),
      form(PASSWORD_FIELD, "action=/wrong"),
    ]) {
      await signIn(html);
      const seen = await pageAsScriptsSeeIt();
      assert.match(seen, /Ag0-/);
      assertNoCanary("the page", seen);
    }
    await ann.click(await ann.use("snapshot"), "Again");
    assert.equal(site.posts.length, 2);
    assert.equal(site.last.fields.password, PASSWORD);
  });

  test("on a later page is hidden in every reply, log, list and event", async () => {
    await signIn(form(PASSWORD_FIELD));
    const page = await ann.visit("http://shop.test/wrong");
    assert.match(page, /Not \[hidden\]/);
    assert.match(await ann.use("find", { query: CANARY.slice(0, 4) }), /^Nothing on the page/);
    using client = await BareClient.open(annsCaller);
    await (await client.page("http://shop.test/wrong")).evaluate("document.body.innerHTML");
    assertNoCanary("a reply", [
      page,
      client.heard,
      await ann.use("logs"),
      await ann.use("logs", { filter: CANARY }),
      await ann.use("eval", { expression: "[document.title, encodeURIComponent(document.title)]" }),
      await ann.refused("eval", { expression: "throw new Error(document.title)" }),
      await annsCaller.attempt("browser_tabs"),
      await annsCaller.attempt("desktop_windows"),
      await pod.admin.must("GET", "W/tabs"),
      await pod.admin.must("GET", "/v1/events?workspace=default"),
    ]);
  });
});

test("a fill that may not be made is refused with its cause, and nothing is typed", async () => {
  const recording = `${PASSWORD_FIELD}<input type=search aria-label=Find><input name=city aria-label=City>
    <textarea name=password aria-label=Comment></textarea><script>oninput = () => fetch("/in", { method: "POST", body: "typed" })</script>`;
  const at = (origin: string) => site.page(recording, origin);
  const framed = (attributes: string) => site.page(`<iframe ${attributes}></iframe>`);
  const shop = at("http://shop.test");
  site.posts.length = 0;
  for (const [url, field, secret, cause] of [
    [
      at("http://evil.test"),
      "Password",
      "shop.password",
      /http:\/\/evil.test is another origin.*only for the origins http:\/\/shop.test/,
    ],
    [at("http://evil.test"), "City", "shop.username", /another origin/],
    [
      at("http://shop.test.evil.test"),
      "Password",
      "shop.password",
      /shop.test.evil.test is another origin/,
    ],
    [at("http://shоp.test"), "Password", "shop.password", /xn--.* is another origin/],
    [at("http://shop.test:8080"), "Password", "shop.password", /:8080 is another origin/],
    [
      framed(`src="${at("http://evil.test")}"`),
      "Password",
      "shop.password",
      /frame, http:\/\/evil.test is another/,
    ],
    [framed(`sandbox=allow-scripts src="${shop}"`), "Password", "shop.password", /sandboxed/],
    [at("http://bank.test"), "Password", "bank.password", /plain HTTP, not HTTPS/],
    [shop, "Password", "anothers.password", /not been granted.*"anothers"; it may use shop, bank/],
    [shop, "Password", "shop.pin", /no key "pin"; it has password, token, totp, username/],
    [shop, "Password", "shop", /as in "shop.password"/],
    [shop, "Find", "shop.password", /no field for a password/],
    [shop, "City", "shop.password", /no field for a password/],
    [shop, "Comment", "shop.password", /no field for a password/],
  ] as const) {
    assert.match(
      await ann.refused("fill", { ref: refOf(await ann.visit(url), field), secret }),
      cause,
    );
  }
  const ref = refOf(await ann.use("snapshot"), "Password");
  assert.match(await ann.refused("fill", { ref, secret: "shop.password", text: "a" }), /not both/);
  assert.match(await ann.refused("fill", { ref }), /give text, or secret/);
  assert.match(await ann.refused("fill", { ref, text: "shop.password" }), /give it as secret/);
  assert.deepEqual(site.posts, []);
});

describe("HTTP authentication", () => {
  site.login = `ann:${PASSWORD}`;

  test("is answered for a listed origin and a cursor with the grant, and for no other", async () => {
    const [carl] = await workspace.cursor("carl", []);
    assert.match(await carl.visit("http://a.shop.test/private"), /wants a name and password/);
    await carl.use("action", { action: "close" });
    assert.match(await ann.visit("http://evil.test/private"), /wants a name and password/);
    assert.match(await ann.visit("http://a.shop.test/private"), /Members only/);
    const fetching = `<script>fetch("/private").then((it) => it.text()).then((it) => document.write(it))</script>`;
    assert.match(
      await ann.use("open", { url: site.page(fetching, "http://b.shop.test") }),
      /Members only/,
    );
    await soon("the event", async () =>
      (await workspace.uses()).some(
        (it) => it.by === "http_authentication" && it.origin === "http://a.shop.test",
      ),
    );
    assert.equal(site.wrongLogins, 0);
  });

  test("is answered for a CDP client, which does not see the header", async () => {
    using client = await BareClient.open(annsCaller);
    const { sessionId, evaluate } = await client.page(site.page(""));
    await client.send("Network.enable", {}, sessionId);
    await client.send("Page.navigate", { url: "http://c.shop.test/private" }, sessionId);
    await soon(
      "the page",
      async () => (await evaluate("document.body.innerText")) === "Members only",
    );
    await evaluate("fetch('/private').then(() => 0)");
    await soon("the header", () => /"Authorization":"Basic /.test(client.heard.join()));
    assertNoCanary("a message", client.heard);
  });

  test("with a wrong password is tried once", async () => {
    site.login = "ann:changed";
    assert.match(await ann.visit("http://d.shop.test/private"), /shop.password. It refused them/);
    await ann.use("action", { action: "focus" });
    assert.equal(site.wrongLogins, 1);
  });
});

test("a changed value counts at once, also for a stand-in that is already in a page", async () => {
  const page = await ann.visit(site.page(form(PASSWORD_FIELD)));
  await fillSecret(ann, page, "Password", "shop.password");
  await workspace.declare(credentials(site, { password: `${CANARY}-new` }));
  await ann.click(page, "Sign in");
  assert.equal(site.last.fields.password, `${CANARY}-new`);
});
