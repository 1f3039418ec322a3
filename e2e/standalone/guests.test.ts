// What a person or a guest leaves behind, and what becomes of a share link.
import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, describe, test } from "node:test";
import { soon } from "../lib/poll.ts";
import { Stage } from "../lib/stage.ts";
import { StreamClient } from "../lib/stream-client.ts";

const CONTROL = 0xffe3;

let stage: Stage;
before(async () => {
  stage = await Stage.start();
  await stage.openPage();
});
after(() => stage.stop());

describe("the clipboard", () => {
  let person: StreamClient;

  function chord(client: StreamClient, letter: string): void {
    client.input({ action: "key", keysym: CONTROL, down: true });
    client.tap(letter.charCodeAt(0));
    client.input({ action: "key", keysym: CONTROL, down: false });
  }

  /** What a person's Copy gets. */
  async function copyOf(client: StreamClient): Promise<string> {
    const earlier = client.count("clipboard");
    client.input({ action: "copy" });
    await soon("the copy", () => client.count("clipboard") > earlier);
    return client.events.findLast((event) => event.type === "clipboard")!.text;
  }

  async function pastePassword(): Promise<void> {
    person.click(600, 400);
    person.input({ action: "set_clipboard", text: "hunter2" });
    chord(person, "v");
    await soon("the paste", async () =>
      (await stage.agent.tool("browser_snapshot")).includes("hunter2"),
    );
  }

  const read = () => stage.agent.tool("desktop_clipboard");
  const selection = async (name: string) =>
    (
      await stage.pod.admin.data("desktop_exec", {
        command: "xclip",
        args: ["-selection", name, "-o"],
      })
    ).stdout;

  beforeEach(async () => {
    await stage.run("reset()");
    await stage.agent.tool("desktop_clipboard", { text: "the agent's own" });
    person = await stage.client("jpeg", { control: true });
  });
  const returnControl = () => stage.pod.admin.must("POST", "W/control-return");
  afterEach(() => {
    person.socket.close();
    return returnControl();
  });

  test("loses a pasted password when control is returned, for agents, their programs and other guests", async () => {
    await stage.pod.admin.must("POST", "W/control-take");
    await pastePassword();
    assert.equal((await stage.agent.attempt("desktop_clipboard")).body.code, "locked");
    await stage.pod.admin.must("POST", "W/control-return");
    using guest = await stage.client("jpeg", { control: true });
    assert.equal(await copyOf(guest), "the agent's own");
    await returnControl();
    assert.deepEqual(
      [await read(), await selection("primary")],
      ["the agent's own", "the agent's own"],
    );
  });

  test("loses it when the takeover expires", async () => {
    await stage.pod.admin.must("POST", "W/control-take");
    await pastePassword();
    const { next } = await stage.agent.must("GET", "/v1/events?last=0");
    await stage.pod.admin.must("POST", "W/control-take", { ttl_ms: 1 });
    await stage.agent.must("GET", `/v1/events?types=control.returned&since=${next}&wait_ms=20000`);
    assert.equal(await copyOf(person), "the agent's own");
  });

  test("loses what a guest pasted after taking control by a click, before an agent can paste it into a page", async () => {
    await pastePassword();
    await returnControl();
    await stage.agent.tool("browser_press", { keys: "ctrl+a ctrl+v" });
    assert.equal(await stage.run("field.value"), "the agent's own");
  });

  test("loses what a page copies a moment after the person's click, when control has been returned", async () => {
    await stage.run(
      `void (field.onclick = () => setTimeout(() => navigator.clipboard.writeText("API-KEY").then(() => (field.value = "copied")), 800))`,
    );
    await stage.pod.admin.must("POST", "W/control-take");
    person.click(600, 400);
    await soon("the click", () =>
      stage.pod.admin
        .tool("browser_eval", { tab: 1, expression: "seen.length" })
        .then((count) => count !== "0"),
    );
    await stage.pod.admin.must("POST", "W/control-return");
    await soon("the page's copy", async () => (await stage.run("field.value")) === "copied");
    await stage.run("void (field.onclick = null)");
    assert.equal(await read(), "the agent's own");
  });

  test("gives a guest their own text and a busy agent its own", async () => {
    let isBusy = true;
    const readings = new Set<string>();
    const agent = (async () => {
      while (isBusy)
        readings.add(
          (await stage.agent.attempt("desktop_clipboard")).body.text ?? "the agent's own",
        );
    })();
    try {
      await pastePassword();
      chord(person, "a");
      chord(person, "c");
      assert.equal(await copyOf(person), "hunter2");
      await returnControl();
    } finally {
      isBusy = false;
      await agent;
    }
    assert.deepEqual([...readings, await read()], ["the agent's own", "the agent's own"]);
  });

  test("loses what a guest copied in an app, and gets back what an agent had copied there", async () => {
    await stage.run(`field.value = "copied by the agent"`);
    await stage.agent.tool("desktop_click", { x: 600, y: 400 });
    await stage.agent.tool("desktop_key", { keys: "ctrl+a ctrl+c" });
    await soon("the agent's copy", async () => (await read()) === "copied by the agent");
    person.click(600, 400);
    chord(person, "a");
    person.input({ action: "text", text: "s3cret" });
    chord(person, "a");
    chord(person, "c");
    await soon("the guest's copy", async () => (await copyOf(person)) === "s3cret");
    await returnControl();
    assert.deepEqual(
      [await read(), await selection("primary")],
      ["copied by the agent", "copied by the agent"],
    );
  });
});

describe("a share link", () => {
  const make = (more: object = {}) =>
    stage.pod.admin.must("POST", "/v1/viewer-tokens", { workspace: "default", ...more });
  const listed = async () =>
    (await stage.pod.admin.must("GET", "/v1/viewer-tokens?workspace=default")).items;
  const statusOf = async (token: string) => {
    const response = await fetch(stage.streamUrl("jpeg", token));
    await response.body?.cancel();
    return response.status;
  };

  test("is listed without its token, and revoking it closes its streams and no other", async () => {
    const [{ token, url, ...doomed }, spared] = [await make({ control: true }), await make()];
    assert.ok(url.includes(token));
    assert.deepEqual(
      (await listed()).find(({ id }: any) => id === doomed.id),
      doomed,
    );
    using socket = await StreamClient.open(stage.streamUrl("jpeg", token));
    using other = await StreamClient.open(stage.streamUrl("jpeg", spared.token));
    const image = await fetch(stage.streamUrl("jpeg", token));

    await stage.pod.admin.must("DELETE", `/v1/viewer-tokens/${doomed.id}`);
    assert.equal((await soon("the socket to close", () => socket.closed)).code, 4401);
    await image.arrayBuffer();
    assert.deepEqual([await statusOf(token), other.closed], [401, undefined]);
    assert.equal(
      (await stage.pod.admin.api("DELETE", `/v1/viewer-tokens/${doomed.id}`)).status,
      404,
    );

    await stage.pod.restart("SIGKILL");
    assert.deepEqual([await statusOf(token), (await listed()).at(-1).id], [401, spared.id]);
  });

  test("ends with the admin token that made it", async () => {
    const { token } = await make();
    await rm(join(stage.pod.stateDir, "admin.token"));
    await stage.pod.restart();
    assert.deepEqual([await statusOf(token), await listed()], [401, []]);
  });

  test("that only watches neither starts nor thaws the workspace, and one with control does", async () => {
    const [watcher, controller] = [await make(), await make({ control: true })];
    for (const [action, status] of [
      ["suspend", "suspended"],
      ["freeze", "frozen"],
    ]) {
      await stage.pod.admin.must("POST", `W/${action}`);
      assert.deepEqual(
        [await statusOf(watcher.token), (await stage.pod.admin.must("GET", "W")).status],
        [409, status],
      );
      assert.deepEqual(
        [await statusOf(controller.token), await statusOf(watcher.token)],
        [200, 200],
      );
    }
  });
});

test("an ended cursor's tab makes way for a new one, unless a person has typed in it", async () => {
  await using small = await Stage.start({ args: ["--max-tabs=2"] });
  const [first, second] = [await small.cursor("first"), await small.cursor("second")];
  for (const agent of [first, second]) await small.openPage(agent);
  await first.tool("browser_action", { action: "focus" });
  const [used] = (await first.must("GET", "W/tabs")).items;
  for (const agent of [first, second]) await agent.tool("cursor_complete", { result: "done" });
  using person = await small.client("jpeg", { control: true });
  person.click(600, 400);
  person.input({ action: "text", text: "half a letter" });
  await soon("the typing", async () =>
    (await small.pod.admin.tool("browser_snapshot", { tab: used.id })).includes("half a letter"),
  );
  await small.pod.admin.must("POST", "W/control-return");
  await small.openPage();
  assert.equal((await small.agent.must("GET", "W/tabs")).items[0].id, used.id);
});
