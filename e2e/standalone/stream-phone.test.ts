// Signing in to a page in the workspace from a phone.
import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";
import type { Page } from "playwright-core";
import { Person, PHONE, spot } from "../lib/person.ts";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";

const FORM = `<form style="margin: 300px 700px; display: grid; gap: 40px; width: 180px">
  <input id="user" autocomplete="username"><input id="pass" type="password"></form>`;
/** A field's text is 13.3 pixels tall, so this makes it 16. */
const READABLE = 1.2;

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

let stage: Stage;
let person: Person;
let user: Box;
let pass: Box;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
  person = new Person(stage);
});
beforeEach(async () => {
  await person.returnControl();
  await stage.run(`reset(), void (document.body.innerHTML = ${JSON.stringify(FORM)})`);
  [user, pass] = await stage.run(`[user, pass].map((input) => {
    const { x, y, width, height } = input.getBoundingClientRect();
    return { x: x + screenX, y: y + screenY + outerHeight - innerHeight, width, height };
  })`);
});
after(() => stage.stop());

const scaleOf = async (page: Page) => (await page.locator("canvas").boundingBox())!.width / 1280;
const tapOn = async (page: Page, { x, y }: Box) =>
  page.touchscreen.tap(...(await spot(page, x + 90, y + 10)));
const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).tap();

function isReadable(page: Page, field: Box): Promise<true> {
  return soon("the field to be in sight and readable", async () => {
    const room = (await page.locator(".viewer-stage").boundingBox())!;
    const [left, top] = await spot(page, field.x, field.y);
    const [right, bottom] = await spot(page, field.x + field.width, field.y + field.height);
    const floor = Math.min(room.y + room.height, await page.evaluate(() => visualViewport!.height));
    const facts = JSON.stringify({ room, left, top, right, bottom });
    assert.ok(left >= room.x && right <= room.x + room.width, facts);
    assert.ok(top >= room.y && bottom <= floor, facts);
    assert.ok((await scaleOf(page)) >= READABLE, facts);
    return true;
  });
}

/** Moves two fingers apart, to three times their distance. */
async function spread(page: Page, [x, y]: [number, number]): Promise<void> {
  const session = await page.context().newCDPSession(page);
  for (const reach of [20, 30, 45, 60]) {
    await session.send("Input.dispatchTouchEvent", {
      type: reach === 20 ? "touchStart" : "touchMove",
      touchPoints: [
        { id: 0, x: x - reach, y },
        { id: 1, x: x + reach, y },
      ],
    });
  }
  await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

test("the focused field is readable upright, sideways and above the keyboard, and taps still land", async () => {
  await using page = await person.open(PHONE);
  await tapOn(page, user);
  await isReadable(page, user);
  await page.touchscreen.tap(...(await spot(page, pass.x + 30, pass.y + 7)));
  await person.sees("[seen.at(-1).x, seen.at(-1).y]", [pass.x + 30, pass.y + 7]);
  await press(page, "Keyboard");
  for (const height of [340, 150]) {
    await page.setViewportSize({ width: 844, height });
    await isReadable(page, pass);
  }
  await page.setViewportSize(PHONE.viewport);
  await press(page, "Fit the whole screen");
  await soon("the whole screen", async () => (await scaleOf(page)) === 390 / 1280);
});

test("the field stays in sight when the keyboard covers the page, as Safari's does", async () => {
  await using page = await person.open(PHONE);
  await tapOn(page, pass);
  await press(page, "Keyboard");
  await page.evaluate(() => {
    Object.defineProperty(visualViewport, "height", { value: 300 });
    visualViewport!.dispatchEvent(new Event("resize"));
  });
  await isReadable(page, pass);
});

test("where no field is known, the keyboard brings the last tap close", async () => {
  await using page = await person.open(PHONE);
  const place = { x: 100, y: 600, width: 180, height: 20 };
  await tapOn(page, place);
  await press(page, "Keyboard");
  await isReadable(page, place);
});

test("pinching zooms the picture about the fingers, and never the page, even for one who only watches", async () => {
  await using watcher = await stage.newPage(PHONE);
  await stage.watch(watcher, { transport: "jpeg" });
  await using controller = await person.open(PHONE);
  for (const page of [watcher, controller]) {
    const middle = await spot(page, 800, 400);
    await spread(page, middle);
    await soon("the zoom", async () => Math.abs((await scaleOf(page)) - (3 * 390) / 1280) < 0.02);
    assert.ok(Math.abs((await spot(page, 800, 400))[0] - middle[0]) < 8);
    assert.equal(await page.evaluate(() => visualViewport!.scale), 1);
  }
  assert.deepEqual(await stage.run("seen"), []);
});

test("a word that is being composed goes into its own field when the next is tapped", async () => {
  await using page = await person.open(PHONE);
  const session = await page.context().newCDPSession(page);
  const compose = (text: string) =>
    session.send("Input.imeSetComposition", { text, selectionStart: 3, selectionEnd: 3 });
  await tapOn(page, user);
  await isReadable(page, user);
  await press(page, "Keyboard");
  await compose("ada");
  await page.waitForSelector("textarea[data-composing]");
  await tapOn(page, pass);
  await compose("pwd");
  await press(page, "Tab");
  await person.sees("[user.value, pass.value]", ["ada", "pwd"]);
});

test("a password manager's values are typed into the focused field, and kept nowhere", async () => {
  await using page = await person.open(PHONE);
  const form = page.getByRole("dialog");
  const secret = form.locator('input[type="password"][autocomplete="current-password"]');
  for (const [field, name] of [
    [user, "username"],
    [pass, "password"],
  ] as const) {
    await tapOn(page, field);
    await isReadable(page, field);
    if (field === user) await press(page, "Keyboard");
    await press(page, "Password");
    await form.getByText(`the ${name} field of ${stage.site.url}`).waitFor();
    assert.equal(await secret.inputValue(), "");

    await secret.fill(await stage.viewerToken());
    await form.getByRole("button", { name: "Type the password" }).press("Enter");
    await form.getByRole("alert").getByText("a token for Agora itself").waitFor();

    await form.locator('input[autocomplete="username"]').fill("ada");
    await secret.fill("córrect <horse>");
    await secret.press("Enter");
    await form.waitFor({ state: "detached" });
    await page.waitForSelector(".viewer textarea:focus");
  }
  await page.keyboard.insertText("!");
  await person.sees("[user.value, pass.value]", ["ada", "córrect <horse>!"]);
  assert.doesNotMatch(await stage.pod.admin.tool("desktop_clipboard"), /horse/);
});
