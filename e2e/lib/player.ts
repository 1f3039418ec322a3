// Looks at a workspace's recordings as a person would: in a browser's own player.
import assert from "node:assert/strict";
import { type Browser, chromium } from "playwright-core";
import type { Caller } from "./standalone.ts";

/** A page whose buttons paint it, each in the colour of its name. */
export const PALETTE = `<script>paint = (colour) => (document.documentElement.style.background = colour)</script>
  ${["red", "lime", "blue", "yellow"].map((colour) => `<button onclick="paint('${colour}')">${colour}</button>`).join("")}`;
const NAMES = ["black", "blue", "lime", "cyan", "red", "magenta", "yellow", "white"];

/** Runs in a page. It gives the pixel in the middle of a video or a picture. */
export function middleOf(source: HTMLVideoElement | HTMLImageElement): number[] {
  const canvas = new OffscreenCanvas(9, 9).getContext("2d")!;
  canvas.drawImage(source, 0, 0, 9, 9);
  return [...canvas.getImageData(4, 4, 1, 1).data];
}

export const nameOf = ([red, green, blue]: number[]) =>
  NAMES[4 * Number(red! > 127) + 2 * Number(green! > 127) + Number(blue! > 127)]!;

export class Player {
  readonly #browser: Browser;

  private constructor(browser: Browser) {
    this.#browser = browser;
  }

  static async start(): Promise<Player> {
    return new Player(await chromium.launch({ executablePath: "/usr/bin/chromium" }));
  }

  /** The colour that shows an action's result: that of its picture, or of the video at its time. */
  async colourOf(reader: Caller, { scene }: any): Promise<string> {
    if (scene.picture) {
      const jpeg = await download(reader, `W/pictures/${scene.picture}`, "image/jpeg");
      await using page = await this.#browser.newPage();
      await page.goto(jpeg);
      return nameOf(await page.locator("img").evaluate(middleOf as any));
    }
    const { items } = await reader.must("GET", "W/recordings");
    const time = Date.parse(scene.time) + 10;
    const part = items.findLast(({ start }: any) => Date.parse(start) <= time);
    const [colour] = await this.coloursOf(reader, part, [time - Date.parse(part.start)]);
    return colour!;
  }

  /** The colours at these milliseconds of a part. The video must be as long as the listing says. */
  async coloursOf(reader: Caller, part: any, times: number[]): Promise<string[]> {
    const mp4 = await download(reader, `W/recordings/${part.id}`, "video/mp4");
    await using page = await this.#browser.newPage();
    await page.setContent("<video muted></video>");
    const video = page.locator("video");
    const seconds = await video.evaluate(async (video: HTMLVideoElement, mp4) => {
      video.src = URL.createObjectURL(await (await fetch(mp4)).blob());
      await new Promise((loaded, failed) => {
        video.onloadeddata = loaded;
        video.onerror = () => failed(new Error(video.error?.message));
      });
      return video.duration;
    }, mp4);
    assert.ok(seconds * 1000 + 5 >= Date.parse(part.end) - Date.parse(part.start), `${seconds} s`);
    const colours = [];
    for (const time of times) {
      await video.evaluate((video: HTMLVideoElement, time) => {
        video.currentTime = time / 1000;
        return new Promise((seeked) => (video.onseeked = () => seeked(null)));
      }, time);
      colours.push(nameOf(await video.evaluate(middleOf as any)));
    }
    return colours;
  }

  stop(): Promise<void> {
    return this.#browser.close();
  }
}

/** A file as a `data:` address. */
async function download(reader: Caller, path: string, type: string): Promise<string> {
  const reply = await reader.fetch(path);
  assert.deepEqual([reply.status, reply.headers.get("content-type")], [200, type]);
  return `data:${type};base64,${Buffer.from(await reply.arrayBuffer()).toString("base64")}`;
}
