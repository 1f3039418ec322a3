// A desktop image that a user has built on Agora's, as docs/install.md describes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { refOf } from "../../lib/browser-agent.ts";
import { run } from "../../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../../lib/desk.ts";

test("a workspace's own image offers its apps, as text too, and the browser, whatever runner it holds", async () => {
  const image = await run("e2e/slow/cluster/own-image/build", []);
  await using ns = await namespaceWithShop("own-image");
  await using desk = await Desk.signedIn(ns, "custom", { image });
  assert.match(await desk.shell("added-app six sevens"), /six sevens/);
  const form = await desk.tool("desktop_launch", {
    command: "zenity",
    args: ["--entry", "--text=Name"],
    wait_ms: 30_000,
  });
  assert.match(
    await desk.tool("desktop_type", { ref: refOf(form, /textbox/), text: "Ann" }),
    /value="Ann"/,
  );

  await desk.suspend();
  await desk.assertIntact();
});
