// Standalone mode's own page for a handover, reached by the link that the agent is given or by a share link.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";

let stage: Stage;
before(async () => {
  stage = await Stage.start();
  await stage.agent.tool("browser_open", { url: "data:text/html,<input autofocus>" });
});
after(() => stage.stop());

const answer = () => stage.agent.tool("events_wait", { types: ["control.returned"] });

test("the agent's link lets in only the admin, who can finish after a reload", async () => {
  const { url } = await stage.agent.data("human_request", { reason: "Type the word" });
  await using page = await stage.newPage();
  await page.goto(url);
  await page.getByLabel("Admin token").fill("a-guess");
  await page.keyboard.press("Enter");
  await page.getByText("not this workspace's admin token").waitFor();
  await page.getByLabel("Admin token").fill(stage.pod.token);
  await page.keyboard.press("Enter");

  await page.locator('.viewer[data-status="live"]').waitFor();
  await page.getByRole("button", { name: "Take control" }).dblclick();
  await page.keyboard.type("correct horse");
  await soon("the words", async () =>
    (await stage.agent.tool("browser_snapshot")).includes("correct horse"),
  );
  await page.reload();
  await page.getByRole("button", { name: "Done" }).click();
  assert.match(await answer(), /outcome="done"/);
});

test("a guest who has taken control by a click is offered the asker's work, and can answer after a reload", async () => {
  await stage.agent.tool("human_request", { reason: "Type another" });
  await using page = await stage.newPage();
  await stage.watch(page, { token: await stage.viewerToken({ control: true }) });
  await page.locator('.viewer[data-interactive="true"]').waitFor();
  await page.getByText("performer needs you").waitFor();
  await page.locator("canvas").click();
  const show = page.getByRole("button", { name: "Show its work" });
  await show.click();
  await show.waitFor({ state: "detached" });
  await page.reload();
  await page.getByRole("button", { name: "Done" }).click();
  assert.match(await answer(), /outcome="done"/);
});
