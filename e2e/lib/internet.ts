// A stand-in for the internet on the embedded node: addresses that count as public, and a name server for `.test`.
// A test that uses it imports `on-node.ts` first.
import { execFileSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";

/** These are set aside for documentation, and exist only in the node's own network namespace. */
export const PUBLIC_ADDRESS = "203.0.113.10";
export const OTHER_PUBLIC_ADDRESS = "203.0.113.11";
export const NODE_ADDRESS = "10.250.0.1";
/** The cluster's resolver forwards `.test` to this port. */
const NAME_SERVER_PORT = 5300;

const HEADER_BYTES = 12;
const TYPE_A = 1;
const ANSWERED = 0x8180;
const NO_SUCH_NAME = 0x8183;

export class Internet {
  /** The address of each name, or a function that gives it anew for each query. */
  readonly names = new Map<string, string | (() => string)>();
  /** Every name that has been asked for. */
  readonly queries: string[] = [];
  readonly #socket = createSocket("udp4");

  static async start(): Promise<Internet> {
    for (const address of [PUBLIC_ADDRESS, OTHER_PUBLIC_ADDRESS]) {
      execFileSync("ip", ["address", "replace", `${address}/32`, "dev", "lo"]);
    }
    const internet = new Internet();
    const socket = internet.#socket;
    socket.on("message", (query, from) =>
      socket.send(internet.#answer(query), from.port, from.address),
    );
    await once(socket.bind(NAME_SERVER_PORT, "127.0.0.1"), "listening");
    return internet;
  }

  #answer(query: Buffer): Buffer {
    const labels = [];
    let end = HEADER_BYTES;
    for (let length; (length = query.readUInt8(end++)); end += length) {
      labels.push(query.toString("ascii", end, end + length));
    }
    const name = labels.join(".").toLowerCase();
    this.queries.push(name);
    const known = this.names.get(name);
    const reply = Buffer.from(query.subarray(0, end + 4));
    reply.writeUInt16BE(known ? ANSWERED : NO_SUCH_NAME, 2);
    reply.fill(0, 6, HEADER_BYTES);
    if (!known || query.readUInt16BE(end) !== TYPE_A) return reply;

    reply.writeUInt16BE(1, 6);
    const address = (typeof known === "string" ? known : known()).split(".").map(Number);
    // A pointer to the question's name, type A, class IN, no time to live, and four bytes.
    const record = [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 0, 0, 4, ...address];
    return Buffer.concat([reply, Buffer.from(record)]);
  }

  [Symbol.dispose](): void {
    this.#socket.close();
  }
}
