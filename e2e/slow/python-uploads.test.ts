// The Python client sends a file that is too large for Playwright itself.
import { test } from "node:test";
import { workspaceWithShop } from "../lib/python-shop.ts";
import { installWheel } from "../lib/python.ts";

test("60 MB reach hidden inputs in every kind of frame, by both of Playwright's APIs", async () => {
  await using cleanUp = new AsyncDisposableStack();
  await using wheel = await installWheel();
  const pod = await workspaceWithShop(cleanUp);
  const { token } = await pod.cursor({ permissions: ["cdp"] });
  const env = { AGORA_URL: pod.url, AGORA_TOKEN: token };
  await wheel.runFile("client_playwright.py", env, ["http://shop/invoices", String(60 << 20)]);
});
