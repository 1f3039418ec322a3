// What the jobs benchmark needs of a job.
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import type { Application } from "../applications/application.ts";
import type { AgoraModel } from "./agora-model.ts";
import type { Brief } from "./model.ts";
import type { PlaywrightModel } from "./playwright-model.ts";

/**
 * A site, and a script for each tool. A script makes as few calls as the rules in `model.ts` allow, and among such
 * scripts it is the one that is sent the fewest bytes. It ends by checking its result without the tool, which adds
 * nothing to the figures because only calls are measured. A script can be run many times, each in a new browser.
 */
export interface Job extends Brief, AsyncDisposable {
  readonly name: string;
  withAgora(model: AgoraModel): Promise<void>;
  withPlaywright(model: PlaywrightModel): Promise<void>;
}

/** Starts a server on loopback that answers every request with the HTML that `render` gives for it. */
export async function servePages(
  render: (request: IncomingMessage) => string | Promise<string>,
): Promise<Application> {
  const server = createServer(async (request, response) => {
    const html = await render(request);
    response.writeHead(200, { "content-type": "text/html; charset=utf-8" });
    // The empty icon keeps the browser from asking for one, which the tools would wait for or report.
    response.end(`<!doctype html><link rel="icon" href="data:,">${html}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
