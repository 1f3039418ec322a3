// A stream's WebSocket as any client would use it, recording all that arrives.
import type {
  Input,
  StreamEvent,
  StreamRequest,
} from "../../operator/dashboard/src/viewer/protocol.ts";
import { eventually } from "./poll.ts";

/** Whether an H.264 access unit starts with the sequence parameters, as a keyframe does. */
export const isKeyframe = (unit: Buffer) => (unit.readUInt8(4) & 0x1f) === 7;

export class StreamClient {
  readonly socket: WebSocket;
  readonly events: StreamEvent[] = [];
  readonly pictures: Buffer[] = [];
  closed: { code: number; reason: string } | undefined;

  private constructor(url: string) {
    this.socket = new WebSocket(url.replace("http", "ws"));
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) =>
      typeof data === "string"
        ? this.events.push(JSON.parse(data))
        : this.pictures.push(Buffer.from(data));
    this.socket.onclose = ({ code, reason }) => (this.closed = { code, reason });
  }

  /** Connects, and waits for the first picture. */
  static async open(url: string): Promise<StreamClient> {
    const client = new StreamClient(url);
    await eventually("a first picture", () => client.pictures.length > 0 || client.closed, {
      intervalMs: 20,
    });
    if (client.pictures.length === 0)
      throw new Error(`the stream closed with ${JSON.stringify(client.closed)}`);
    return client;
  }

  send(request: StreamRequest): void {
    this.socket.send(JSON.stringify(request));
  }

  input(...inputs: Input[]): void {
    for (const input of inputs) this.send({ type: "input", ...input });
  }

  click(x: number, y: number): void {
    this.input(
      { action: "move", x, y },
      { action: "button", button: 1, down: true },
      { action: "button", button: 1, down: false },
    );
  }

  tap(keysym: number): void {
    this.input({ action: "key", keysym, down: true }, { action: "key", keysym, down: false });
  }

  count(type: StreamEvent["type"]): number {
    return this.events.filter((event) => event.type === type).length;
  }

  [Symbol.dispose](): void {
    this.socket.close();
  }
}
