// Clients that stop halfway through a request, on the pod-agent's own port.
import assert from "node:assert/strict";
import { connect } from "node:net";
import { after, describe, test } from "node:test";
import { eventually } from "../lib/poll.ts";
import { Standalone } from "../lib/standalone.ts";

const pod = await Standalone.start();
after(() => pod.stop());

/** Sends `start` and then a space a second, and resolves to the reply once the server has answered or hung up. */
async function dribble(start: string, limitSeconds: number): Promise<string> {
  const socket = connect(Number(new URL(pod.url).port), "127.0.0.1").on("error", () => {});
  let reply = "";
  socket.on("data", (chunk) => (reply += chunk)).write(start);
  const drip = setInterval(() => socket.write(" "), 1000);
  try {
    await eventually("the server to give up", () => socket.closed || reply.endsWith("}"), {
      timeoutMs: (limitSeconds + 10) * 1000,
    });
    return reply;
  } finally {
    clearInterval(drip);
    socket.destroy();
  }
}

describe("a slow client", { concurrency: true }, () => {
  test("has 10 s for its headers", async () => {
    assert.equal(await dribble("POST /mcp HTTP/1.1\r\nHost: pod\r\nSlow:", 10), "");
  });

  for (const path of ["/mcp", "/v1/cursors"]) {
    test(`has 30 s for a body to ${path}`, async () => {
      const headers = `Host: pod\r\nAuthorization: Bearer ${pod.token}\r\nContent-Type: application/json\r\nContent-Length: 1000`;
      assert.match(
        await dribble(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n{`, 30),
        /400[^]*within 30 s/,
      );
    });
  }
});
