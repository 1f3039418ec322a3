// How long a person waits for the asker's tab after pressing Take control, in the dashboard and through the Ingress.
// The baseline is the wait of a new viewer: the same page, from a click on the workspace's name to its first frame.
import type { Locator, Page } from "playwright-core";
import { interleave, report } from "../lib/bench.ts";
import { eventually, Namespace } from "../lib/cluster.ts";
import { button, DESKTOP, signIn } from "../lib/dashboard.ts";
import { Desk } from "../lib/desk.ts";
import { FrontDoor } from "../lib/front-door.ts";

const ROUNDS = 21;
/** Each tab is filled with one primary colour, which is the index of its channel. */
const ASKERS_CHANNEL = 1;
const OTHERS_CHANNEL = 0;

await using door = await FrontDoor.start({});
await using ns = await Namespace.create("bench-takeover");
const asker = await Desk.declare(ns, "desk");
const other = new Desk(ns, "desk", await ns.cursor("other", { workspace: "desk" }));
const filledWith = (colour: string) => ({ url: `data:text/html,<body bgcolor=${colour}>` });
await eventually("the browser", () => asker.tool("browser_open", filledWith("lime")));
await other.tool("browser_open", filledWith("red"));
await asker.tool("human_request", { reason: "Sign in" });

const page = await door.newPage(DESKTOP);
await signIn(page, door, "admin");
const row = page.getByRole("link", { name: "desk", exact: true }).last();

/** Resolves to the time, on the page's clock, of the first frame that has this colour in its middle. */
function frameOf(page: Page, channel: number): Promise<number> {
  return page.evaluate(async (channel) => {
    const probe = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
    for (;;) {
      const canvas = document.querySelector<HTMLCanvasElement>('[data-status="live"] canvas');
      if (canvas) {
        probe.drawImage(canvas, canvas.width / 2, canvas.height / 2, 1, 1, 0, 0, 1, 1);
        const pixel = probe.getImageData(0, 0, 1, 1).data;
        if (pixel[channel]! > 200 && pixel[1 - channel]! < 60) return performance.now();
      }
      await new Promise(requestAnimationFrame);
    }
  }, channel);
}

async function waitAfterClick(target: Locator, channel: number): Promise<number> {
  await target.evaluate((element) => {
    const note = (event: Event) => Object.assign(window, { clickedAt: event.timeStamp });
    element.addEventListener("click", note, { once: true });
  });
  const [shownAt] = await Promise.all([frameOf(page, channel), target.click()]);
  return shownAt - (await page.evaluate<number>("clickedAt"));
}

/** Leaves the request waiting, the other tab in front, nobody watching, and the page on the list. */
async function reset(): Promise<void> {
  await asker.operate("control-return", { outcome: "later" });
  await page.goto(`${door.url}/#/`);
  await other.tool("browser_action", { action: "focus" });
  await eventually(
    "the view to close",
    async () => (await asker.api("GET", "")).body.viewers === 0,
  );
  await button(page, "Take control").waitFor();
}

const waits = await interleave(ROUNDS, {
  async viewer() {
    await reset();
    return waitAfterClick(row, OTHERS_CHANNEL);
  },
  async fromQueue() {
    await reset();
    return waitAfterClick(button(page, "Take control"), ASKERS_CHANNEL);
  },
  async whileWatching() {
    await reset();
    await waitAfterClick(row, OTHERS_CHANNEL);
    await page.waitForTimeout(1000);
    return waitAfterClick(button(page, "Take control"), ASKERS_CHANNEL);
  },
});

const common = { unit: "ms", baseline: waits.viewer, against: "a new viewer", atMost: 1.5 };
report("From Take control to a frame of the asker's tab", [
  { ...common, name: "Pressed in the queue", ours: waits.fromQueue },
  { ...common, name: "Pressed while watching", ours: waits.whileWatching },
]);
