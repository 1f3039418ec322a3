// A person's input, from a real browser's events to a page in the workspace.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, beforeEach, test } from "node:test";
import type { BrowserContextOptions, CDPSession, Page } from "playwright-core";
import { PHONE, Person, spot } from "../lib/person.ts";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };
const MAC = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.15";

const clipboardOf = (page: Page) => page.evaluate(() => navigator.clipboard.readText());

let stage: Stage;
let person: Person;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
  person = new Person(stage);
});
beforeEach(async () => {
  await person.returnControl();
  await stage.run("reset()");
});
after(() => stage.stop());

async function focused(options?: BrowserContextOptions): Promise<Page> {
  const page = await person.open(options);
  await page.mouse.click(...(await spot(page, 600, 400)));
  await person.sees("seen.length", 2);
  return page;
}

/** Presses a key as a layout reports it. Windows reports AltGr as Control and Alt too. */
async function strike(
  page: Page,
  key: string,
  code: string,
  level?: "Shift" | "AltGraph",
): Promise<void> {
  const state = {
    shiftKey: level === "Shift",
    modifierAltGraph: level === "AltGraph",
    ctrlKey: level === "AltGraph",
    altKey: level === "AltGraph",
  };
  await page.evaluate(
    ({ key, code, level, state }) => {
      const send = (type: string, init: KeyboardEventInit) =>
        document.activeElement?.dispatchEvent(
          new KeyboardEvent(type, { cancelable: true, ...init }),
        );
      if (level) send("keydown", { key: level, ...state });
      send("keydown", { key, code, ...state });
      send("keyup", { key, code, ...state });
      if (level) send("keyup", { key: level });
    },
    { key, code, level, state },
  );
}

const touch = (
  session: CDPSession,
  type: "touchStart" | "touchMove" | "touchEnd",
  seconds: number,
  point?: [number, number],
) =>
  session.send("Input.dispatchTouchEvent", {
    type,
    timestamp: seconds,
    touchPoints: point ? [{ x: point[0], y: point[1] }] : [],
  });

test("clicks, drags and the wheel land on the right pixel of a scaled view", async () => {
  await using page = await person.open({ viewport: { width: 640, height: 600 } });
  await page.keyboard.down("Shift");
  await page.mouse.click(...(await spot(page, 400, 300)), { button: "right" });
  await page.keyboard.up("Shift");
  await page.mouse.down();
  await page.mouse.move(...(await spot(page, 800, 500)));
  await page.mouse.up();
  await page.mouse.wheel(0, 100);
  // A wheel event has whole coordinates, which at half size can be a pixel short.
  await person.sees(
    "seen.map(({ type, button, x, y, shiftKey, deltaY }) => [type, deltaY ? Math.sign(deltaY) : button, x, y + (y % 2), shiftKey])",
    [
      ["mousedown", 2, 400, 300, true],
      ["mouseup", 2, 400, 300, true],
      ["mousedown", 0, 400, 300, false],
      ["mouseup", 0, 800, 500, false],
      ["wheel", 1, 800, 500, false],
    ],
  );
});

test("keys come out right from US, Spanish and German layouts", async () => {
  await using page = await focused();
  await page.keyboard.type("Us <>@x");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Enter");
  const spanish = [
    ["<", "IntlBackslash"],
    [">", "IntlBackslash", "Shift"],
    ["@", "Digit2", "AltGraph"],
    ["ñ", "Semicolon"],
    ["Ñ", "Semicolon", "Shift"],
    ["Dead", "Quote"],
    ["á", "KeyA"],
    ["€", "KeyE", "AltGraph"],
  ] as const;
  const german = [
    ["z", "KeyY"],
    ["ß", "Minus"],
    ["@", "KeyQ", "AltGraph"],
    ["/", "Digit7", "Shift"],
    ["=", "Digit0", "Shift"],
    ["#", "Backslash"],
  ] as const;
  for (const [key, code, level] of [...spanish, ...german]) await strike(page, key, code, level);
  await person.sees("field.value", "Us <>@\n<>@ñÑá€zß@/=#");
});

test("a held key repeats as the person's keyboard does", async () => {
  await using page = await focused();
  for (const key of "xxx") await page.keyboard.down(key);
  await page.keyboard.up("x");
  await person.sees("[field.value, [...held]]", ["xxx", []]);
});

test("an input method sends what it commits, once, and none of its drafts", async () => {
  await using page = await focused();
  const session = await page.context().newCDPSession(page);
  for (const text of ["n", "に", "にほん"])
    await session.send("Input.imeSetComposition", {
      text,
      selectionStart: text.length,
      selectionEnd: text.length,
    });
  await session.send("Input.insertText", { text: "日本" });
  await page.keyboard.type("!");
  await person.sees("field.value", "日本!");
});

test("the usual shortcuts paste from the person's clipboard and copy to it", async () => {
  await using page = await focused(CLIPBOARD);
  await page.evaluate(() => navigator.clipboard.writeText("pasted <b>ñ</b> 🙂"));
  await page.keyboard.press("Control+v");
  await person.sees("field.value", "pasted <b>ñ</b> 🙂");
  await page.keyboard.type(" and typed");
  await page.keyboard.press("Control+a");
  await page.keyboard.press("Control+c");
  await soon(
    "the copy",
    async () =>
      (await page.evaluate(() => navigator.clipboard.readText())) ===
      "pasted <b>ñ</b> 🙂 and typed",
  );
});

test("Ctrl+C leaves the person's clipboard alone when it copies nothing", async () => {
  await stage.agent.tool("desktop_clipboard", { text: "the agent's" });
  await using page = await focused(CLIPBOARD);
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  await page.keyboard.press("Control+c");
  // The server answers the copy before it acts on the next key.
  await page.keyboard.type("x");
  await person.sees("field.value", "x");
  assert.equal(await clipboardOf(page), "mine");
});

test("Command+C copies, and begins its write within the key's event as WebKit requires", async () => {
  await using page = await focused({ ...CLIPBOARD, userAgent: MAC });
  await page.evaluate(() => {
    const write = navigator.clipboard.write.bind(navigator.clipboard);
    navigator.clipboard.write = (items) => {
      document.title = `written in ${window.event?.type}`;
      return write(items);
    };
  });
  await page.keyboard.type("from a Mac");
  await page.keyboard.press("Meta+a");
  await page.keyboard.press("Meta+c");
  await soon("the copy", async () => (await clipboardOf(page)) === "from a Mac");
  assert.equal(await page.title(), "written in keydown");
});

test("leaving the view releases the keys that were held", async () => {
  await using page = await focused();
  await page.keyboard.down("Shift");
  await page.keyboard.down("ArrowLeft");
  await person.sees("[...held]", ["ShiftLeft", "ArrowLeft"]);
  await page.locator(".viewer-status").click();
  await person.sees("[...held]", []);
});

test("on a phone, a tap clicks, a long press right-clicks and a swipe scrolls", async () => {
  await using page = await person.open(PHONE);
  const session = await page.context().newCDPSession(page);
  await stage.run("field.remove()");
  const [low, high] = [await spot(page, 600, 700), await spot(page, 600, 300)];
  const now = Date.now() / 1000;
  await touch(session, "touchStart", now, low);
  await touch(session, "touchEnd", now + 0.05);
  await touch(session, "touchStart", now + 1, low);
  await touch(session, "touchEnd", now + 2);
  await touch(session, "touchStart", now + 3, low);
  await touch(session, "touchMove", now + 3.1, high);
  await touch(session, "touchEnd", now + 3.2);
  await person.sees(
    "[...new Set(seen.map(({ type, button, deltaY }) => type + (deltaY ? Math.sign(deltaY) : button)))]",
    ["mousedown0", "mouseup0", "mousedown2", "mouseup2", "wheel1"],
  );
  assert.equal(
    await page.evaluate(() => document.documentElement.scrollWidth),
    PHONE.viewport.width,
  );
});

test("on a phone, the on-screen keyboard types, deletes and makes shortcuts", async () => {
  await using page = await person.open(PHONE);
  await page.touchscreen.tap(...(await spot(page, 600, 400)));
  await page.getByRole("button", { name: "Keyboard" }).tap();
  await page.keyboard.insertText("helloo");
  await page.evaluate(() => document.execCommand("delete"));
  await page.getByRole("button", { name: "ArrowLeft" }).tap();
  await page.keyboard.insertText("-");
  await person.sees("field.value", "hell-o");
  await page.getByRole("button", { name: "Ctrl" }).tap();
  await page.getByRole("button", { name: "Ctrl", pressed: true }).waitFor();
  await page.keyboard.insertText("a");
  await page.keyboard.insertText("new");
  await person.sees("field.value", "new");
});

test("typing goes on through a dropped connection, and no key is lost", async () => {
  await using page = await person.open({}, stage.site.url);
  await page.mouse.click(...(await spot(page, 600, 400)));
  await page.keyboard.type("one ");
  await person.sees("field.value", "one ");
  stage.site.stop();
  await page.getByText("Reconnecting…").waitFor();
  await page.keyboard.type("Two ");
  await stage.site.start();
  await page.waitForSelector('.viewer[data-interactive="true"]');
  await page.keyboard.type("three");
  await person.sees("field.value", "one Two three");

  stage.site.stop();
  await page.getByText("Reconnecting…").waitFor();
  await page.keyboard.type(" secret");
  await person.returnControl();
  await stage.site.start();
  await page.getByRole("alert").getByText("was not sent").waitFor();
  assert.equal(await stage.run("field.value"), "one Two three");
});

test("a second person only watches while the first has control", async () => {
  await using second = await person.open();
  await using first = await focused();
  await second.locator(".viewer-status", { hasText: "Watching" }).waitFor();
  await second.mouse.click(...(await spot(second, 300, 400)));
  await first.keyboard.type("first");
  await person.sees("[field.value, seen.length]", ["first", 2]);
  assert.equal(await second.getByRole("alert").count(), 0);
});

test("input prolongs a takeover, but not one that comes after it", async () => {
  const { admin } = stage.pod;
  using client = await stage.client("jpeg", { control: true });
  await admin.must("POST", "W/control-take", { ttl_ms: 60_000 });
  client.input({ action: "move", x: 1, y: 1 });
  await soon(
    "more time",
    async () =>
      Date.parse((await admin.must("GET", "W/locks")).items[0].expires_at) > Date.now() + 200_000,
  );
  await admin.must("POST", "W/control-take", { ttl_ms: 1500 });
  await soon(
    "control to return",
    async () => (await admin.must("GET", "W/locks")).items.length === 0,
  );
});

test("in a terminal, pasting works, Command+C copies, and only Ctrl+C interrupts", async () => {
  const { window } = await stage.agent.data("desktop_launch", {
    command: "xterm",
    args: ["-e", "sh", "-c", "echo selectable; stty raw -echo; exec cat >typed"],
  });
  const typed = (text: string) =>
    soon(`the terminal to read ${JSON.stringify(text)}`, async () => {
      assert.equal(await readFile(join(stage.pod.home, "typed"), "utf8"), text);
      return true;
    });
  await typed("");
  {
    await using page = await person.open(CLIPBOARD);
    await page.mouse.click(...(await spot(page, window.x + 200, window.y + 200)));
    await page.evaluate(() => navigator.clipboard.writeText("pasted"));
    await page.keyboard.press("Control+v");
    await typed("pasted");
    await page.evaluate(() => navigator.clipboard.writeText("mine"));
    await page.keyboard.press("Control+c");
    await page.keyboard.type("1");
    await typed("pasted\x031");
    assert.equal(await clipboardOf(page), "mine");
  }
  await person.returnControl();
  await using mac = await person.open({ ...CLIPBOARD, userAgent: MAC });
  await mac.mouse.dblclick(...(await spot(mac, window.x + 20, window.y + 8)));
  await soon("the copy", async () => {
    await mac.keyboard.press("Meta+c");
    return (await clipboardOf(mac)) === "selectable";
  });
  await mac.keyboard.type("2");
  await typed("pasted\x0312");
});
