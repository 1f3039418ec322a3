// A standalone workspace whose browser finds the pages that the Python client's examples and tests open.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Standalone } from "./standalone.ts";

const INPUT = `<label>Receipt <input type="file" hidden
    onchange="document.querySelector('output').value = 'Got ' + this.files[0]?.name"></label>
  <output></output>`;

const PAGES: Record<string, string> = {
  "/invoices": `<a href="/invoice">Invoice</a>${INPUT}
    <iframe id="same" src="/input"></iframe><iframe id="other" src="http://other.test/nested"></iframe>`,
  "/nested": `${INPUT}<iframe src="/input"></iframe>`,
  "/input": INPUT,
};

export async function workspaceWithShop(cleanUp: AsyncDisposableStack): Promise<Standalone> {
  const shop = createServer(({ url = "", headers }, response) => {
    if (url === "/invoice") {
      response.writeHead(200, { "content-disposition": "attachment; filename=invoice.txt" });
      return response.end("Paid");
    }
    if (url === "/sign-in") response.setHeader("set-cookie", "user=demo");
    response.setHeader("content-type", "text/html; charset=utf-8");
    response.end(PAGES[url] ?? (headers.cookie ? "Signed in as demo" : "Signed out"));
  });
  await once(shop.listen(0, "127.0.0.1"), "listening");
  cleanUp.defer(() => shop.close().closeAllConnections());

  const { port } = shop.address() as AddressInfo;
  const args = [`--host-resolver-rules=MAP * 127.0.0.1:${port}`, "--no-proxy-server"];
  return cleanUp.use(await Standalone.start({ args: args.map((arg) => `--browser-arg=${arg}`) }));
}
