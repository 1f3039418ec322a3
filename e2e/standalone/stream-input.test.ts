// A person's input, from a real browser's events to a page in the workspace.
import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";
import type { BrowserContextOptions, CDPSession, Page } from "playwright-core";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";

const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

let stage: Stage;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
});
beforeEach(() => stage.run("reset()"));
after(() => stage.stop());

async function control(options: BrowserContextOptions = {}): Promise<Page> {
  const page = await stage.newPage(options);
  await stage.watch(page, { token: await stage.viewerToken({ control: true }), transport: "jpeg" });
  await page.waitForSelector('.viewer[data-interactive="true"]');
  return page;
}

/** Where a pixel of the workspace's screen is in the viewer's window. */
async function spot(page: Page, x: number, y: number): Promise<[number, number]> {
  const box = await page.locator("canvas").boundingBox();
  assert.ok(box);
  return [box.x + ((x + 0.5) * box.width) / 1280, box.y + ((y + 0.5) * box.height) / 800];
}

async function focused(options?: BrowserContextOptions): Promise<Page> {
  const page = await control(options);
  await page.mouse.click(...(await spot(page, 600, 400)));
  await becomes("seen.length", 2);
  return page;
}

async function becomes(expression: string, expected: unknown): Promise<void> {
  await soon(expression, async () => {
    assert.deepEqual(await stage.run(expression), expected);
    return true;
  });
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
  await using page = await control({ viewport: { width: 640, height: 600 } });
  await page.keyboard.down("Shift");
  await page.mouse.click(...(await spot(page, 400, 300)), { button: "right" });
  await page.keyboard.up("Shift");
  await page.mouse.down();
  await page.mouse.move(...(await spot(page, 800, 500)));
  await page.mouse.up();
  await page.mouse.wheel(0, 100);
  // A wheel event has whole coordinates, which at half size can be a pixel short.
  await becomes(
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
  await becomes("field.value", "Us <>@\n<>@ñÑá€zß@/=#");
});

test("a held key repeats as the person's keyboard does", async () => {
  await using page = await focused();
  for (const key of "xxx") await page.keyboard.down(key);
  await page.keyboard.up("x");
  await becomes("[field.value, [...held]]", ["xxx", []]);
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
  await becomes("field.value", "日本!");
});

test("the usual shortcuts paste from the person's clipboard and copy to it", async () => {
  await using page = await focused({ permissions: ["clipboard-read", "clipboard-write"] });
  await page.evaluate(() => navigator.clipboard.writeText("pasted <b>ñ</b> 🙂"));
  await page.keyboard.press("Control+v");
  await becomes("field.value", "pasted <b>ñ</b> 🙂");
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

test("leaving the view releases the keys that were held", async () => {
  await using page = await focused();
  await page.keyboard.down("Shift");
  await page.keyboard.down("ArrowLeft");
  await becomes("[...held]", ["ShiftLeft", "ArrowLeft"]);
  await page.getByRole("status").click();
  await becomes("[...held]", []);
});

test("on a phone, a tap clicks, a long press right-clicks and a swipe scrolls", async () => {
  await using page = await control(PHONE);
  const session = await page.context().newCDPSession(page);
  const [low, high] = [await spot(page, 600, 700), await spot(page, 600, 300)];
  const now = Date.now() / 1000;
  await touch(session, "touchStart", now, low);
  await touch(session, "touchEnd", now + 0.05);
  await touch(session, "touchStart", now + 1, low);
  await touch(session, "touchEnd", now + 2);
  await touch(session, "touchStart", now + 3, low);
  await touch(session, "touchMove", now + 3.1, high);
  await touch(session, "touchEnd", now + 3.2);
  await becomes(
    "[...new Set(seen.map(({ type, button, deltaY }) => type + (deltaY ? Math.sign(deltaY) : button)))]",
    ["mousedown0", "mouseup0", "mousedown2", "mouseup2", "wheel1"],
  );
  assert.equal(
    await page.evaluate(() => document.documentElement.scrollWidth),
    PHONE.viewport.width,
  );
});

test("on a phone, the on-screen keyboard types, deletes and makes shortcuts", async () => {
  await using page = await control(PHONE);
  await page.touchscreen.tap(...(await spot(page, 600, 400)));
  await page.getByRole("button", { name: "Keyboard" }).tap();
  await page.keyboard.insertText("helloo");
  await page.evaluate(() => document.execCommand("delete"));
  await page.getByRole("button", { name: "ArrowLeft" }).tap();
  await page.keyboard.insertText("-");
  await becomes("field.value", "hell-o");
  await page.getByRole("button", { name: "Ctrl" }).tap();
  await page.getByRole("button", { name: "Ctrl", pressed: true }).waitFor();
  await page.keyboard.insertText("a");
  await page.keyboard.insertText("new");
  await becomes("field.value", "new");
});

test("input prolongs a takeover, but not one that comes after it", async () => {
  const { admin } = stage.pod;
  using person = await stage.client("jpeg", { control: true });
  await admin.must("POST", "W/control-take", { ttl_ms: 60_000 });
  person.input({ action: "move", x: 1, y: 1 });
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
