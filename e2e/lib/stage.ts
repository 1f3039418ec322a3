// What the live view's tests share: a workspace whose agent shows a test page, and a browser to watch it with.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import type { Size } from "../../operator/dashboard/src/viewer/protocol.ts";
import { soon } from "./poll.ts";
import { type Caller, type Options, Standalone } from "./standalone.ts";
import { StreamClient } from "./stream-client.ts";
import { ViewerSite } from "./viewer-site.ts";

export type Colour = [red: number, green: number, blue: number];

/** The viewing browser finds this name on loopback, and does not count it as a secure context. */
export const INSECURE_HOST = "viewer.test";
const VIEWER_FLAGS = [
  `--host-resolver-rules=MAP ${INSECURE_HOST} 127.0.0.1`,
  "--allow-loopback-in-peer-connection",
  "--disable-features=WebRtcHideLocalIpsWithMdns",
  "--no-proxy-server",
];
const COLOUR_TOLERANCE = 6;

export class Stage {
  readonly pod: Standalone;
  readonly site: ViewerSite;
  readonly agent: Caller;
  #browser: Promise<Browser> | undefined;

  private constructor(pod: Standalone, site: ViewerSite, agent: Caller) {
    this.pod = pod;
    this.site = site;
    this.agent = agent;
  }

  static async start(options?: Options): Promise<Stage> {
    const pod = await Standalone.start(options);
    const pages = new Map([
      ["/stage", readFileSync(join(import.meta.dirname, "stage.html"), "utf8")],
    ]);
    const agent = await pod.cursor({ workspace: "default", name: "performer" });
    return new Stage(pod, await new ViewerSite(pod.url, pages).start(), agent);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async stop(): Promise<void> {
    await (await this.#browser)?.close();
    this.site.stop();
    await this.pod.stop();
  }

  cursor(name: string): Promise<Caller> {
    return this.pod.cursor({ workspace: "default", name });
  }

  /** Opens stage.html in a new tab. */
  async openPage(agent = this.agent): Promise<void> {
    await agent.tool("browser_open", { url: `${this.site.url}/stage` });
  }

  /** Evaluates an expression in the agent's tab. */
  async run(expression: string, agent = this.agent): Promise<any> {
    const [json = ""] = (
      await agent.tool("browser_eval", { expression: `(${expression}) ?? null` })
    ).split("\n");
    return JSON.parse(json);
  }

  async paint(colour: Colour, agent = this.agent): Promise<void> {
    await this.run(`paint("rgb(${colour})")`, agent);
  }

  async resize(size: Size): Promise<void> {
    await this.pod.admin.must("POST", "W/resize", size);
  }

  async viewerToken(options: { control?: boolean; ttl_seconds?: number } = {}): Promise<string> {
    return (
      await this.pod.admin.must("POST", "/v1/viewer-tokens", { workspace: "default", ...options })
    ).token;
  }

  streamUrl(route: string, token: string, origin = this.pod.url): string {
    return `${origin}/v1/workspaces/default/stream/${route}?token=${token}`;
  }

  async client(
    route: "ws" | "jpeg",
    options: { control?: boolean; ttl_seconds?: number } = {},
  ): Promise<StreamClient> {
    return StreamClient.open(this.streamUrl(route, await this.viewerToken(options)));
  }

  async newPage(options: BrowserContextOptions = {}): Promise<Page> {
    this.#browser ??= chromium.launch({ executablePath: "/usr/bin/chromium", args: VIEWER_FLAGS });
    const page = await (
      await this.#browser
    ).newPage({ viewport: { width: 1300, height: 880 }, ...options });
    page.setDefaultTimeout(60_000);
    return page;
  }

  /** Opens a share link, and waits for its first picture. */
  async watch(
    page: Page,
    options: Record<string, string> = {},
    origin = this.pod.url,
  ): Promise<void> {
    const link = new URLSearchParams({
      workspace: "default",
      token: await this.viewerToken(),
      ...options,
    });
    await page.goto(`${origin}/view#${link}`);
    await page.waitForSelector('.viewer[data-status="live"]');
  }

  /** Changes the screen, twice in quick succession at the end, and waits for the page to show the last. */
  async showsChanges(page: Page, selector?: string): Promise<void> {
    await this.paint([220, 40, 60]);
    await shows(page, [220, 40, 60], selector);
    await this.paint([30, 180, 90]);
    await this.paint([40, 70, 210]);
    await shows(page, [40, 70, 210], selector);
  }
}

export const uses = (page: Page, transport: string) =>
  page.waitForSelector(`.viewer[data-status="live"][data-transport="${transport}"]`);

/** Waits until the middle of the canvas, image or video has this colour. */
export async function shows(page: Page, colour: Colour, selector = "canvas"): Promise<void> {
  await soon(`the viewer to show ${colour}`, async () => {
    const seen = await page.$eval(selector, (picture: HTMLCanvasElement) => {
      const context = new OffscreenCanvas(9, 9).getContext("2d");
      context?.drawImage(picture, 0, 0, 9, 9);
      return [...(context?.getImageData(4, 4, 1, 1).data ?? [])];
    });
    assert.ok(
      colour.every(
        (value, channel) => Math.abs(value - (seen[channel] ?? NaN)) <= COLOUR_TOLERANCE,
      ),
      `it shows ${seen}`,
    );
    return true;
  });
}
