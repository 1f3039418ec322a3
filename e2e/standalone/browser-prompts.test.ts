import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, describe, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { agentOf } from "../lib/browsing.ts";
import { soon } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";
import { StreamClient } from "../lib/stream-client.ts";
import { TestSite } from "../lib/test-site.ts";

const PASSWORD = "open:sesame-7";
let orders = 0;

/** Every host under `office.test`: a staff area, a form that takes orders, and a redirect to an app. */
const office = createServer(({ url, method, headers }, response) => {
  const send = (status: number, body: string, more = {}) =>
    response
      .writeHead(status, { "content-type": "text/html", "cache-control": "no-store", ...more })
      .end(body);
  if (url === "/private") {
    if (headers.authorization === `Basic ${btoa(`staff:${PASSWORD}`)}`)
      return send(200, "Staff list");
    return send(401, "Keep out", { "www-authenticate": 'Basic realm="Staff"' });
  }
  if (url === "/meeting") return send(302, "", { location: "meetapp://127.0.0.1/room" });
  if (url === "/order")
    return send(200, method === "POST" ? `Order ${++orders} <a href=/>Home</a>` : "No order");
  return send(
    200,
    `<form method=post action=/order><button>Buy</button></form> <a href=/private>Staff area</a>
     <a href=/meeting>Meet</a> <button onclick="fetch('/private').then(async r => out.append(await r.text()))">Fetch</button>
     <button onclick="out.innerHTML = '<iframe src=/private></iframe>'">Embed</button> <p id=out></p>`,
  );
});
await once(office.listen(0, "127.0.0.1"), "listening");
const site = await TestSite.start();
const hosts = `MAP *.office.test 127.0.0.1:${(office.address() as AddressInfo).port}, MAP * 127.0.0.1:${site.port}`;
const pod = await Standalone.start({
  args: [`--browser-arg=--host-resolver-rules=${hosts}`, "--browser-arg=--no-proxy-server"],
});
const ann = agentOf(await pod.cursor({ name: "ann", permissions: ["browser"] }));
after(async () => {
  site.stop();
  office.close().closeAllConnections();
  await pod.stop();
});

/** A page in a secure context, which most of these functions need. */
const secure = (html: string) => site.page(html, "localhost");

describe("the browser", () => {
  test("starts workers, nested ones and those of frames included, and worklets", async () => {
    const blob = `const blob = (code) => URL.createObjectURL(new Blob([code], { type: "text/javascript" }));`;
    const frame = site.page(`<script>${blob} new Worker(blob("postMessage('Framed')")).onmessage =
      ({ data }) => parent.postMessage(data, "*")</script>`);
    await ann.visit(
      secure(`<p id=out></p><iframe src="${frame}"></iframe><script>${blob}
        const show = ({ data }) => { log.push(data); if (log.length === 3) out.append(log.sort().join(" ")) };
        onmessage = show;
        const inner = blob("fetch('http://localhost/never'); postMessage('Nested')");
        new Worker(blob("new Worker('" + inner + "').onmessage = ({ data }) => postMessage(data)")).onmessage = show;
        new AudioContext().audioWorklet.addModule(blob("")).then(() => show({ data: "Worklet" }));
      </script>`),
    );
    assert.doesNotMatch(
      await ann.use("wait", { text: "Framed Nested Worklet", timeout_ms: 45_000 }),
      /Still waiting/,
    );
  });

  test("draws WebGL in a process that is in the sandbox", async () => {
    assert.match(await ann.visit("http://site.test/webgl.html"), /Map ready/);
    const pid = execFileSync("pgrep", ["-f", `type=gpu-process.*${pod.stateDir}`], {
      encoding: "utf8",
    }).trim();
    const filters = async (of: string) =>
      /Seccomp_filters:\s(\d+)/.exec(await readFile(`/proc/${of}/status`, "utf8"))![1];
    assert.ok(Number(await filters(pid)) > Number(await filters("self")));
  });

  test("does not call itself automated", async () => {
    assert.match(await ann.visit("http://site.test/webdriver.html"), /^Sign in$/m);
  });

  test("says that it blocked a popup", async () => {
    const reply = await ann.visit(site.page("<script>open('/whoami')</script>Shop"));
    assert.match(reply, /popup for http:\/\/site.test\/whoami, and it was blocked/);
    const frame = `<iframe sandbox=allow-scripts srcdoc="<button onclick=window.open('/whoami')>Pop</button>"></iframe>`;
    assert.match(await ann.click(await ann.visit(site.page(frame)), "Pop"), /it was blocked/);
  });
});

describe("a request for one of Chromium's prompts", () => {
  test("is refused and named, and the page goes on taking input", async () => {
    const cases = [
      [
        "app-link",
        "Open in the app",
        /to open "meetapp:\/\/127.0.0.1\/join" in another program/,
        "Join in the browser",
      ],
      ["passkey", "Sign in with a passkey", /for a passkey[^]*NotAllowedError/, "Try another way"],
      ["print", "Print receipt", /asked to print, and was refused/, "Next order"],
      ["permission", "Turn on alerts", /to show notifications[^]*Alerts: denied/, "Other"],
    ] as const;
    for (const [name, asks, note, next] of cases) {
      const page = await ann.visit(`http://localhost/${name}.html`);
      assert.match(await ann.click(page, asks), note);
      await ann.click(page, next);
      assert.equal(await ann.value("log.length"), 1, name);
    }
  });

  test("gives the page the error of a person who declines", async () => {
    const cases = [
      [
        "new Promise((_, no) => navigator.geolocation.getCurrentPosition(_, no))",
        /for the location[^]*Ended 1/,
      ],
      ["navigator.clipboard.readText()", /read the clipboard[^]*Ended NotAllowedError/],
      ["navigator.mediaDevices.getUserMedia({ video: true })", /camera or microphone[^]*Ended Not/],
      ["navigator.mediaDevices.getDisplayMedia()", /share the screen[^]*Ended NotAllowedError/],
      ["navigator.usb.requestDevice({ filters: [] })", /to a device[^]*Ended NotFoundError/],
    ] as const;
    const button = ([call]: (typeof cases)[number], index: number) =>
      `<button onclick="${call}.catch((e) => out.textContent = 'Ended ' + (e.name ?? e.code) + ' in ${index}')">Ask ${index}</button>`;
    const page = await ann.visit(secure(`${cases.map(button).join("")}<p id=out></p>`));
    for (const [index, [, ending]] of cases.entries()) {
      const reply = await ann.click(page, `Ask ${index}`);
      const later = reply.includes("+ Ended") ? "" : await ann.use("wait", { text: `in ${index}` });
      assert.match(reply + later, ending);
    }
  });

  test("is refused at load, from another site's frame, from a timer and from a new tab", async () => {
    const frame = site.page("<script>print()</script>Advert", "other.test");
    assert.match(await ann.visit(site.page(`<iframe src="${frame}"></iframe>`)), /asked to print/);
    await ann.visit(
      site.page(
        "<script>setTimeout(() => { print(); document.body.append('Later') }, 900)</script>Now",
      ),
    );
    assert.match(await ann.use("wait", { text: "Later" }), /asked to print/);
    const opener = await ann.visit(site.page(`<a target=_blank href="${frame}">Receipt</a>`));
    const tab = tabOf(await ann.click(opener, "Receipt"));
    assert.match(await ann.use("snapshot", { tab }), /asked to print[^]*Advert/);
    await ann.use("action", { action: "close", tab });
  });

  test("that still raises the prompt has it closed, even in a tab that is not in front", async () => {
    const page = await ann.visit("http://a.office.test/");
    const bob = agentOf(await pod.cursor({ name: "bob" }));
    await bob.use("open", {
      url: site.page(`<button onclick="document.execCommand('print')">Print</button>`),
    });
    const meeting = await ann.click(page, "Meet");
    assert.match(meeting, /meetapp:\/\/127.0.0.1\/room" in another program/);
    assert.match(
      await bob.click(await bob.use("snapshot"), "Print"),
      /prompt of Chromium's own.*was dismissed/,
    );
    assert.equal((await bob.use("tabs")).split("\n").length, 2);
    await bob.use("action", { action: "close" });
  });

  test("is not blamed when a tab has no page to take input", async () => {
    const page = await ann.visit(site.page("<a href=/status/204 target=_blank>Empty</a>"));
    const tab = tabOf(await ann.click(page, "Empty"));
    assert.match(
      await ann.refused("press", { keys: "Tab", tab }),
      /cannot reach the page. This tab has loaded no page/,
    );
    await ann.use("action", { action: "close", tab });
  });

  test("for Chromium's menu or a field's pop-up is mentioned, and a page's own menu opens", async () => {
    const page = await ann.visit(
      site.page(`<button>Plain</button> <select aria-label=Room><option>Red<option>Blue</select>
        <button oncontextmenu="this.after('Own menu'); return false">Rich</button>`),
    );
    assert.match(
      await ann.use("click", { ref: refOf(page, "Plain"), button: "right" }),
      /no menu of its own/,
    );
    assert.match(await ann.click(page, "Room"), /field's pop-up/);
    const own = await ann.use("click", { ref: refOf(page, "Rich"), button: "right" });
    assert.match(own, /Own menu/);
    assert.doesNotMatch(own, /no menu/);
  });
});

describe("a prompt that a person left open", () => {
  const leaveOpen = async (script: string) => {
    const page = await ann.visit(
      secure(`<button onclick="log.push('next')">Next</button> <input aria-label=Name>
        <select aria-label=Room><option>Red<option>Blue</select>
        <div style="height: 200vh" onclick="fetch('/clicked').then(() => ${script})"></div>`),
    );
    await ann.use("action", { action: "focus" });
    const { token } = await pod.admin.must("POST", "/v1/viewer-tokens", {
      workspace: "default",
      control: true,
    });
    using person = await StreamClient.open(
      `${pod.url}/v1/workspaces/default/stream/jpeg?token=${token}`,
    );
    const asked = site.requests.length;
    person.click(600, 500);
    await soon("the person's click", () => site.requests.includes("/clicked", asked));
    await pod.admin.must("POST", "W/control-return");
    // Unlike input, this would neither refuse nor close a prompt that is on its way.
    await soon("the prompt", async () =>
      (await ann.use("action", { action: "focus" })).includes("covers this tab"),
    );
    return page;
  };

  test("makes every kind of input an error, until it is dismissed", async () => {
    const page = await leaveOpen(
      "navigator.credentials.get({ publicKey: { challenge: new Uint8Array(16) } })",
    );
    const [next, name, room] = ["Next", "Name", "Room"].map((control) => refOf(page, control));
    const inputs = [
      ["click", { ref: next }],
      ["click", { x: 20, y: 20 }],
      ["fill", { ref: name, text: "Ann" }],
      ["type", { ref: name, text: "Ann" }],
      ["press", { keys: "Escape" }],
      ["select", { ref: room, values: ["Blue"] }],
      ["drag", { ref: next, to_ref: name }],
      ["scroll", {}],
    ] as const;
    for (const [tool, input] of inputs)
      assert.match(
        await ann.refused(tool, input),
        /Input cannot reach the page.*browser_dialog/,
        tool,
      );
    assert.match(await ann.refused("dialog", { accept: true }), /Only a person/);
    assert.match(await ann.use("dialog", { accept: false }), /was dismissed/);
    await ann.click(page, "Next");
    assert.deepEqual(await ann.value("log"), ["next"]);
  });

  test("is named though it stops the page's scripts, and a reload closes it", async () => {
    await leaveOpen("print()");
    await ann.click(await ann.use("action", { action: "reload" }), "Next");
    assert.deepEqual(await ann.value("log"), ["next"]);
  });
});

test("a takeover gives a page its own functions back", async () => {
  await ann.visit(
    site.page("<script>setInterval(() => (document.title = `${print}`), 50)</script>"),
  );
  await pod.admin.must("POST", "W/control-take");
  await soon("the page's own print", async () =>
    (await ann.use("tabs")).includes("function print()"),
  );
  await pod.admin.must("POST", "W/control-return");
});

describe("a server that wants a name and password", () => {
  const right = { accept: true, text: `staff:${PASSWORD}` };

  test("for a page gets them from browser_dialog, and asks again if they are wrong", async () => {
    assert.match(
      await ann.visit("http://b.office.test/private"),
      /http:\/\/b.office.test wants a name and password/,
    );
    assert.match(await ann.refused("dialog", { accept: true }), /name:password/);
    assert.match(
      await ann.use("dialog", { accept: true, text: "staff:guess" }),
      /wants a name and password/,
    );
    const reply = await ann.use("dialog", right);
    assert.match(reply, /Staff list/);
    assert.doesNotMatch(reply + (await ann.use("logs")), /sesame|wants a name/);
  });

  test("can be declined", async () => {
    assert.match(
      await ann.click(await ann.visit("http://c.office.test/"), "Staff area"),
      /wants a name and password/,
    );
    assert.doesNotMatch(await ann.use("dialog", { accept: false }), /wants a name/);
    await ann.use("press", { keys: "Tab" });
  });

  test("for a request or a frame gets them when the action is repeated", async () => {
    for (const control of ["Fetch", "Embed"]) {
      const page = await ann.visit(`http://${control}.office.test/`);
      assert.match(await ann.click(page, control), /wants a name and password/);
      assert.match(await ann.use("dialog", right), /Repeat/);
      assert.match(await ann.click(page, control), /Staff list/);
    }
  });
});

describe("what a page holds", () => {
  test("is not lost to a close without its warning", async () => {
    const page = await ann.use("open", { url: "http://site.test/unsaved.html" });
    const isOpen = async () => (await ann.use("tabs")).includes(`[tab:${tabOf(page)}]`);
    await ann.click(page, "Draft");
    await ann.fill(page, "Draft", "Dear Bob");
    assert.match(await ann.use("action", { action: "close" }), /still open.*may not be saved/);
    await ann.use("dialog", { accept: false });
    assert.match(await ann.use("snapshot"), /Dear Bob/);
    await ann.use("action", { action: "close" });
    assert.match(await ann.use("dialog", { accept: true }), /The tab has closed/);
    assert.equal(await isOpen(), false);
  });

  test("is never submitted again by a reload, the history or its address", async () => {
    const answer = await ann.click(await ann.visit("http://d.office.test/"), "Buy");
    assert.match(await ann.refused("action", { action: "reload" }), /would send the form again/);
    await ann.click(answer, "Home");
    assert.match(await ann.use("action", { action: "back" }), /The form was not sent again/);
    assert.match(await ann.refused("action", { action: "reload" }), /would send the form again/);
    assert.match(await ann.use("action", { action: "back" }), /Buy/);
    assert.match(await ann.use("action", { action: "forward" }), /The form was not sent again/);
    assert.match(await ann.visit("http://d.office.test/order"), /No order/);
    await ann.click(await ann.visit("http://d.office.test/"), "Buy");
    assert.match(await ann.visit("http://d.office.test/order"), /No order/);
    assert.match(await ann.use("action", { action: "reload" }), /No order/);
    assert.equal(orders, 2);
  });
});
