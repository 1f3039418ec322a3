// A whole handover in a second browser engine.
import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

test("in Firefox, a person takes control, types a password and says that it is done", async (t) => {
  const site = await TestSite.start();
  t.after(() => site.stop());
  const pod = await Standalone.start({
    args: site.browserArgs.map((flag) => `--browser-arg=${flag}`),
  });
  t.after(() => pod.stop());
  const agent = await pod.cursor({ name: "shopper" });
  const login = await agent.tool("browser_open", {
    url: site.page(`<input id="pass" type="password" aria-label="Password">`),
  });
  await agent.tool("browser_click", { ref: refOf(login, "Password") });
  await agent.tool("human_request", { reason: "Sign in to the shop" });
  const { url } = await pod.admin.must("POST", "/v1/viewer-tokens", {
    workspace: "default",
    control: true,
  });

  await using firefox = await puppeteer.launch({
    browser: "firefox",
    executablePath: "/usr/bin/firefox-esr",
    timeout: 60_000,
  });
  const page = await firefox.newPage();
  await page.setViewport({ width: 1280, height: 800 });
  await page.goto(new URL(url, pod.url).href);
  await page.waitForSelector('.viewer[data-status="live"]');
  const press = (name: string) =>
    page.locator(`::-p-xpath(//button[normalize-space()="${name}"])`).click();
  await press("Take control");
  await page.keyboard.type("Correct horse!");
  await press("Done");

  assert.match(await agent.tool("events_wait", { types: ["control.returned"] }), /outcome="?done/);
  const typed = { tab: tabOf(login), expression: `pass.value === "Correct horse!"` };
  assert.match(await agent.tool("browser_eval", typed), /^true/);
});
