// A standalone workspace whose browser finds the test site under every name.
import { BrowserAgent } from "./browser-agent.ts";
import { soon } from "./poll.ts";
import { type Caller, Standalone } from "./standalone.ts";
import { TestSite } from "./test-site.ts";

export function agentOf(caller: Caller): BrowserAgent {
  return new BrowserAgent(
    caller.id,
    async (tool, input) => (await caller.attempt(tool, input)).body,
  );
}

export class Browsing {
  readonly pod: Standalone;
  readonly site: TestSite;

  private constructor(pod: Standalone, site: TestSite) {
    this.pod = pod;
    this.site = site;
  }

  static async start({ folders = {}, args = [] as string[] } = {}): Promise<Browsing> {
    const site = await TestSite.start(folders);
    const browserArgs = site.browserArgs.map((arg) => `--browser-arg=${arg}`);
    return new Browsing(await Standalone.start({ args: [...browserArgs, ...args] }), site);
  }

  async agent(name = "agent"): Promise<BrowserAgent> {
    return agentOf(await this.pod.cursor({ name }));
  }

  /** All the events of a type, once there are at least `count`. */
  events(type: string, count = 1): Promise<any[]> {
    return soon(`${count} of ${type}`, async () => {
      const { items } = await this.pod.admin.must(
        "GET",
        `/v1/events?workspace=default&types=${type}`,
      );
      return items.length >= count && items;
    });
  }

  async stop(): Promise<void> {
    this.site.stop();
    await this.pod.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
