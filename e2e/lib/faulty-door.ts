// A proxy in front of a real pod-agent, which can answer a request in its place or break it off.
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";

export type Fault = (incoming: IncomingMessage, response: ServerResponse) => void;

/** Reads the whole request, and then answers it. */
export function answer(status: number, headers: Record<string, string>, body: string): Fault {
  return (incoming, response) =>
    incoming.resume().on("end", () => response.writeHead(status, headers).end(body));
}

/** One of Agora's own errors. */
export function refuse(status: number, code: string, headers: Record<string, string> = {}): Fault {
  const body = JSON.stringify({ error: `the reason for ${code}`, code });
  return answer(status, { "content-type": "application/json", ...headers }, body);
}

export const hangUp: Fault = (incoming) => incoming.socket.destroy();
export const staySilent: Fault = () => {};

export class FaultyDoor {
  url = "";
  /** Each request so far, as its method and path. */
  readonly seen: string[] = [];
  readonly #faults: { method: string; fault: Fault }[] = [];
  readonly #server = createServer();

  static async before(target: string): Promise<FaultyDoor> {
    const door = new FaultyDoor();
    door.#server.on("request", (incoming, response) => door.#serve(target, incoming, response));
    await once(door.#server.listen(0, "127.0.0.1"), "listening");
    door.url = `http://127.0.0.1:${(door.#server.address() as AddressInfo).port}`;
    return door;
  }

  /** The next requests with this method meet these faults, one each. */
  next(method: string, ...faults: Fault[]): void {
    this.#faults.push(...faults.map((fault) => ({ method, fault })));
  }

  count(method: string): number {
    return this.seen.filter((line) => line.startsWith(method)).length;
  }

  #serve(target: string, incoming: IncomingMessage, response: ServerResponse): void {
    const { method, url, headers } = incoming;
    this.seen.push(`${method} ${url}`);
    if (this.#faults[0]?.method === method) return this.#faults.shift()!.fault(incoming, response);
    const onward = request(target + url, { method, headers }, (reply) => {
      pipeline(reply, response.writeHead(reply.statusCode!, reply.headers), () => {});
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    incoming.pipe(onward);
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }
}
