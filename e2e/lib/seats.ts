// What the tests of input seats type into, and a run of short-lived cursors.
import assert from "node:assert/strict";
import { soon } from "./poll.ts";
import { type Agent, becomes, type Desk, middle, type XWindow } from "./x-desktop.ts";

/** A Chromium window of its own, filled by a text area. */
export async function editor(agent: Agent): Promise<XWindow & { value: () => Promise<string> }> {
  const title = agent.desk.name();
  const page = `<title>${title}</title><textarea style="width:95vw;height:95vh"></textarea>`;
  await agent.call("browser_open", {
    url: `data:text/html;charset=utf-8,${encodeURIComponent(page)}`,
    isolated: true,
  });
  const window = await soon("its window", async () =>
    (await agent.windows()).find((other) => other.title.startsWith(`${title} `)),
  );
  const value = async () => {
    const { text } = await agent.call("browser_eval", {
      expression: `'=' + encodeURIComponent(document.querySelector('textarea').value) + '='`,
    });
    return decodeURIComponent(/=(\S*)=/.exec(text)?.[1] ?? text);
  };
  return { ...window, value };
}

/** A page takes clicks only once it has been drawn, so this clicks until one lands. */
export async function clickInto(agent: Agent, window: XWindow): Promise<void> {
  await soon("the text area to take a click", async () => {
    await agent.call("desktop_click", middle(await agent.box(window.id)));
    return (
      await agent.call("browser_eval", { expression: "document.activeElement.tagName" })
    ).text.includes("TEXTAREA");
  });
}

/** An even number of cursors each take a seat, type, and end while they hold Shift. Every key must arrive. */
export async function recycleSeats(desk: Desk, turns: number): Promise<void> {
  const owner = await desk.agent();
  const page = await editor(owner);
  await clickInto(owner, page);
  const dialog = await owner.launch("sh", "-c", "exec zenity --entry >recycled");
  for (let turn = 0; turn < turns; turn++) {
    const agent = await desk.agent();
    await agent.call("desktop_type", { text: "x", window: (turn % 2 ? page : dialog).id });
    await agent.call("desktop_key", { keys: "shift", action: "down" });
    await agent.end();
  }
  await owner.call("desktop_key", { keys: "Enter", window: dialog.id });
  await becomes("both texts", () => Promise.all([page.value(), desk.file("recycled")]), [
    "x".repeat(turns / 2),
    `${"x".repeat(turns / 2)}\n`,
  ]);
  assert.deepEqual(await desk.events("desktop.restarted"), []);
}
