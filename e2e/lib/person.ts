// A person with a control link, and what their input does to the stage's first tab.
import assert from "node:assert/strict";
import type { BrowserContextOptions, Page } from "playwright-core";
import { soon } from "./poll.ts";
import type { Stage } from "./stage.ts";

export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };

/** Where a pixel of the workspace's screen is in the viewer's window. */
export async function spot(page: Page, x: number, y: number): Promise<[number, number]> {
  const box = await page.locator("canvas").boundingBox();
  assert.ok(box);
  return [box.x + ((x + 0.5) * box.width) / 1280, box.y + ((y + 0.5) * box.height) / 800];
}

export class Person {
  readonly #stage: Stage;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  async open(options: BrowserContextOptions = {}, origin?: string): Promise<Page> {
    const page = await this.#stage.newPage(options);
    const token = await this.#stage.viewerToken({ control: true });
    await this.#stage.watch(page, { token, transport: "jpeg" }, origin);
    await page.waitForSelector('.viewer[data-interactive="true"]');
    return page;
  }

  /** Waits for an expression to have a value. The admin asks, since a person's input stops agents. */
  async sees(expression: string, expected: unknown): Promise<void> {
    await soon(expression, async () => {
      const text = await this.#stage.pod.admin.tool("browser_eval", { tab: 1, expression });
      assert.deepEqual(JSON.parse(text.split("\n")[0] ?? ""), expected);
      return true;
    });
  }

  async returnControl(): Promise<void> {
    await this.#stage.pod.admin.must("POST", "W/control-return");
  }
}
