// The workspace's browser is an ordinary one: e2e/pages/platform.html gives the same answers there as in a stock Chromium.
import { OWN_ADDRESS } from "../lib/own-network.ts";
import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { json } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { agentOf } from "../lib/browsing.ts";
import { openStockChromium } from "../lib/stock-chromium.ts";

const PAGE = readFileSync(join(import.meta.dirname, "../pages/platform.html"));
const FONT = readFileSync("/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf");
const GREEN = "00ff00ff";

/** What each probe gives when its feature works. Two browsers that fail alike must not pass. */
const SUCCESSES = {
  "dedicated worker": 42,
  "blob worker": 42,
  "module worker": 42,
  "nested worker": 42,
  "importScripts in a worker": 42,
  "twenty workers at once": 20,
  "shared worker": [1, 2],
  "service worker": 42,
  "module service worker": 42,
  "audio worklet": 0.5,
  "paint worklet": "paint(green)",
  WebAssembly: 42,
  "WebAssembly in a worker": 42,
  "streamed WebAssembly": 42,
  "shared memory": 42,
  localStorage: "kept",
  sessionStorage: "kept",
  "keys in storage": [["answer"], ["answer"]],
  cookies: { script: "script=1; store=2", server: "script=1; store=2; server=3" },
  IndexedDB: "kept",
  "cache storage": "kept",
  "private file system": "kept",
  "storage bucket": "kept",
  "storage quota": true,
  "web lock": 1,
  "broadcast channel": 42,
  "same-origin frame": "The web platform",
  "srcdoc frame": "The web platform",
  "same-site frame": "localhost",
  "cross-site frame": "127.0.0.1",
  "worker in a cross-site frame": 42,
  "service worker in a cross-site frame": 42,
  "frame in a cross-site frame": 2,
  "sandboxed frame": "null",
  "sandboxed frame without scripts": "still",
  "content security policy": "EvalError",
  "same-origin policy": "TypeError",
  "popup without a click": true,
  "cross-origin fetch": "shared",
  "synchronous request": "hello",
  "HTTP cache": true,
  "server-sent events": "hello",
  WebSocket: "hello",
  "WebSocket in a worker": "hello",
  WebRTC: "hello",
  "2D canvas": GREEN,
  "image formats": [32, 32, 32],
  "SVG image": GREEN,
  "WebGL 1": GREEN,
  "WebGL 2": GREEN,
  "WebGL in a worker": GREEN,
  "web font": true,
  animation: "finished",
  "view transition": "finished",
  observers: [true, 42],
  "recorded video": 32,
  "media source": 32,
  WebCodecs: 32,
  "media formats": ["probably", "probably", "probably", "probably"],
  "sound without a click": "NotAllowedError",
  digest: "ba7816bf",
  signature: true,
  "compression streams": "hello",
  "number formats": "1.234,5",
  "debugger statement": 42,
  "navigator.webdriver": false,
  "PDF viewer": true,
  visibility: "visible",
  "replaced functions": [],
  "user activation": false,
};

/** These answers depend on the machine or on Chromium's version, so they need only be alike and not be failures. */
const DESCRIPTIONS = [
  "kinds of worklet",
  "WebGL extensions",
  "WebGPU adapter",
  "system fonts",
  "identity",
  "media queries",
  "permissions",
  "globals",
  "members of navigator",
];

type Answers = Record<string, unknown>;
const posted = new EventEmitter<{ answers: [Answers] }>();

async function respond(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const { pathname, searchParams } = new URL(request.url!, "http://localhost");
  switch (pathname) {
    case "/":
      return response.writeHead(200, { "content-type": "text/html" }).end(PAGE);
    case "/echo": {
      const { body, ...headers } = Object.fromEntries(searchParams);
      return response.writeHead(200, headers).end(body);
    }
    case "/cookies":
      return response.end(request.headers.cookie);
    case "/unique":
      return response.writeHead(200, { "cache-control": "max-age=600" }).end(randomUUID());
    case "/font.ttf":
      return response.end(FONT);
    case "/answers":
      posted.emit("answers", (await json(request)) as Answers);
      return response.end();
    default:
      return response.writeHead(404).end();
  }
}

/** Accepts a WebSocket, and sends it one text message. */
function greet(request: IncomingMessage, socket: Duplex): void {
  const key = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash("sha1").update(key).digest("base64");
  socket.on("error", () => socket.destroy()).resume();
  socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
  socket.write(`Sec-WebSocket-Accept: ${accept}\r\n\r\n`);
  socket.end(Buffer.from("\x81\x05hello", "latin1"));
}

async function listen(): Promise<number> {
  const server = createServer(respond).on("upgrade", greet);
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

const url = `http://localhost:${await listen()}/?otherPort=${await listen()}&ownAddress=${OWN_ADDRESS}`;

async function nextAnswers(): Promise<Answers> {
  const [answers] = await once(posted, "answers", { signal: AbortSignal.timeout(150_000) });
  return answers;
}

async function stockAnswers(): Promise<Answers> {
  const answers = nextAnswers();
  await using _chromium = await openStockChromium(url);
  return await answers;
}

async function agoraAnswers(): Promise<Answers> {
  await using pod = await loopbackWorkspace();
  const agent = agentOf(await pod.cursor());
  const [answers] = await Promise.all([nextAnswers(), agent.visit(url)]);
  await agent.use("wait", { text: "Finished", timeout_ms: 45_000 });
  return answers;
}

let stock: Answers;
before(async () => (stock = await stockAnswers()));

test("every probe succeeds in a stock Chromium", () => {
  const results = { ...stock };
  for (const name of DESCRIPTIONS) {
    assert.doesNotMatch(JSON.stringify(stock[name]), /^"FAILED/, name);
    delete results[name];
  }
  assert.deepEqual(results, SUCCESSES);
});

test("every probe gives the same answer in the workspace's browser", async () => {
  assert.deepEqual(await agoraAnswers(), stock);
});
