// A whole handover on a real site: an agent is stopped by Gitea's sign-in, and a guest with a phone finishes it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startGitea } from "../lib/applications/gitea.ts";
import { refOf } from "../lib/browser-agent.ts";
import { PHONE } from "../lib/person.ts";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";

const ANN = { name: "ann", password: "Correct horse, 9 <pears>" };

test("a password manager on a phone signs an agent in, past another agent's tab and window", async () => {
  await using gitea = await startGitea();
  await gitea.register(ANN);
  await using stage = await Stage.start();
  const { agent } = stage;
  await agent.tool("browser_open", { url: `${gitea.url}user/login` });
  const form = await agent.tool("browser_snapshot");
  await agent.tool("browser_fill", { ref: refOf(form, /textbox "Username/), text: ANN.name });
  await agent.tool("browser_click", { ref: refOf(form, /textbox "Password/) });
  await agent.tool("human_request", { reason: "Gitea wants Ann's password" });

  const other = await stage.cursor("other");
  await other.tool("browser_open", { url: `${gitea.url}user/login` });
  await other.tool("desktop_launch", { command: "xterm", args: ["-maximized"] });

  await using phone = await stage.newPage(PHONE);
  const tap = (name: string) => phone.getByRole("button", { name, exact: true }).tap();
  await stage.watch(phone, { token: await stage.viewerToken({ control: true }) });
  await tap("Take control");
  await tap("Password");
  const dialog = phone.getByRole("dialog");
  await dialog.getByText(`the password field of ${new URL(gitea.url).origin}`).waitFor();
  await dialog.locator('[autocomplete="current-password"]').fill(ANN.password);
  await dialog.locator('[autocomplete="current-password"]').press("Enter");
  await phone.waitForSelector(".viewer textarea:focus");
  await phone.keyboard.press("Enter");
  await soon("Gitea to accept it", async () =>
    (await agent.tool("browser_snapshot")).includes("ann - Dashboard"),
  );
  await tap("Done");
  assert.match(await agent.tool("events_wait", { types: ["control.returned"] }), /outcome="done"/);
});
