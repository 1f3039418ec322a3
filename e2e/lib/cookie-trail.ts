// Many sites on the stand-in for the internet, each of which sets a cookie and sends the browser on to the next.
// Only their server runs on the node's network. A test's own Chromium would drop its requests there whenever a pod came or went.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { Internet, PUBLIC_ADDRESS } from "./internet.ts";

/** Chromium gives up after 20 redirects in a row, so a page takes the place of every so many. */
const REDIRECTS = 15;

/** Opening `start` in a workspace leaves a cookie for each of `hosts`. */
export async function cookieTrail(hosts: string[]): Promise<{ start: string } & Disposable> {
  const enter = join(import.meta.dirname, "../cluster/in");
  const server = spawn(enter, [process.execPath, import.meta.filename, ...hosts], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  assert.equal(server.exitCode, null, "the sites' server did not start");
  return { start: `http://${hosts[0]}/`, [Symbol.dispose]: () => void server.stdin.end() };
}

/** It ends with its standard input, and so never outlives the test. */
async function serve(hosts: string[]): Promise<void> {
  const internet = await Internet.start();
  for (const host of hosts) internet.names.set(host, PUBLIC_ADDRESS);
  const server = createServer((request, response) => {
    const step = hosts.indexOf(request.headers.host ?? "") + 1;
    const next = hosts[step] && `http://${hosts[step]}/`;
    response.setHeader("set-cookie", "session=1; Max-Age=3600");
    response.setHeader("content-type", "text/html");
    if (!next) response.end("<p>The end</p>");
    else if (step % REDIRECTS === 1) response.end(`<meta http-equiv=refresh content="0;${next}">`);
    else response.writeHead(302, { location: next }).end();
  });
  await once(server.listen(80, PUBLIC_ADDRESS), "listening");
  process.stdin.on("end", () => process.exit()).resume();
  console.log("listening");
}

if (process.argv[1] === import.meta.filename) await serve(process.argv.slice(2));
