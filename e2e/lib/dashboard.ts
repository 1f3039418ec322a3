// What the dashboard's tests share: a signed-in page that must raise no error, and the accessibility check.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import axe from "axe-core";
import type { Locator, Page } from "playwright-core";
import { ADMIN_TOKEN, type Namespace } from "./cluster.ts";
import type { FrontDoor } from "./front-door.ts";

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true };
/** Markup that would run, load something or close its container, then a word too long for any line. */
export const HOSTILE = `</p></pre><img src=x onerror="window.attacked=1"><script>window.attacked=1</script><b id=planted>${"W".repeat(80)}`;

/** A page that closes with the test, and fails it on an uncaught error or a breach of the Content Security Policy. */
export async function newPage(
  t: TestContext,
  door: FrontDoor,
  device: object = DESKTOP,
): Promise<Page> {
  const page = await door.newPage({ reducedMotion: "reduce", ...device });
  const errors: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => errors.push(String(error.stack)));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy") && page.url().startsWith(door.url))
      errors.push(message.text());
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}

/** Opens `link`, which is a fragment, and signs in there: through the provider, or as "admin" with the admin token. */
export async function signIn(
  page: Page,
  door: FrontDoor,
  account: string,
  link = "#/",
): Promise<void> {
  await page.goto(`${door.url}/${link}`);
  if (account === "admin") {
    await page.getByText("Use a token instead").click();
    await page.getByLabel("Token").fill(ADMIN_TOKEN);
    await page.keyboard.press("Enter");
  } else {
    await page.getByRole("link", { name: "Continue with single sign-on" }).click();
    await door.answerProvider(page, account);
  }
  await page.getByRole("banner", { includeHidden: true }).waitFor({ state: "attached" });
}

export function grant(
  ns: Namespace,
  role: "viewer" | "operator" | "admin",
  account: string,
): Promise<string> {
  return ns.kubectl(
    "create",
    "rolebinding",
    account,
    `--clusterrole=agora-${role}`,
    `--user=oidc:${account}@example.com`,
  );
}

export const button = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true });

/** A double click on `first` that is slow enough for `then` to appear, and whose second click lands on that. */
export async function doubleClickOnto(first: Locator, then: Locator): Promise<void> {
  await first.click();
  await then.hover();
  await then.page().mouse.down({ clickCount: 2 });
  await then.page().mouse.up({ clickCount: 2 });
}

export async function choose(page: Page, subject: string, choice: string): Promise<void> {
  await button(page, `Actions for ${subject}`).click();
  await page.getByRole("menuitem", { name: choice, exact: true }).click();
}

export async function openTab(page: Page, name: string): Promise<Locator> {
  await page.getByRole("tab", { name }).click();
  return page.getByRole("tabpanel", { name });
}

/** In light and in dark: axe finds nothing serious or critical, and nothing is wider than the window. */
export async function assertAccessible(page: Page): Promise<void> {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations }: axe.AxeResults = await page.evaluate(() =>
      (window as any).axe.run({ preload: false, resultTypes: ["violations"] }),
    );
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    assert.deepEqual(
      serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${colorScheme} ${id}: ${node.html} ${node.failureSummary}`),
      ),
      [],
    );
  }
  const tooWide = await page.evaluate((width) => {
    const boxes = [...document.querySelectorAll("[role=tabpanel], [role=log], dialog")];
    return (
      document.documentElement.scrollWidth > width ||
      boxes.some((box) => box.scrollWidth > box.clientWidth)
    );
  }, page.viewportSize()!.width);
  assert.ok(!tooWide, "the page scrolls sideways");
}

/** `HOSTILE` is shown letter for letter within `part`, and none of it became an element or ran. */
export async function assertInert(part: Locator): Promise<void> {
  await part.getByText(HOSTILE).first().waitFor();
  assert.equal(await part.page().locator("#planted, img[src=x], body script").count(), 0);
  assert.equal(await part.page().evaluate(() => "attacked" in window), false);
}
