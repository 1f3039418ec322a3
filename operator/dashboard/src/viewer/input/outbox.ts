// Sends a person's input, and keeps their keys while control is being taken or the connection is down.
//
// What is kept is sent whole and in order, or not at all, and then the person is told. Clicks are never kept, since
// they were aimed at a picture that may have changed.
import type { Connection, Loss } from "../connection.ts";
import type { Copy, Handover, Input } from "../protocol.ts";
import { MAX_PASTE } from "./keyboard.ts";

/** About 500 keys, each pressed and released. The server takes twice this in a burst. */
const MAX_KEPT = 1000;
const MAX_AGE_MS = 30_000;
/** Input that was sent this long before the server was last heard from counts as having arrived. */
const ROUND_TRIP_MS = 1000;

type Line = Pick<Connection, "send" | "heardAt">;

interface Kept {
  inputs: Input[];
  characters: number;
  since: number;
  /** Something that came between these keys, or after them, could not be kept. */
  hasGap: boolean;
}

const types = (input: Input) => "text" in input || (input.action === "key" && input.down);

export class Outbox {
  readonly #connection: Line;
  readonly #tell: (problem: string) => void;
  /** Whether the server has said, on this connection, who has control. */
  #isReady = false;
  #taking: Promise<boolean> | undefined;
  #kept: Kept | undefined;
  /** Set from a click that was lost until one is sent. Keys are meant for whatever it would have focused. */
  #needsClick = false;
  #typedAt: number | undefined;
  /** Those who wait for a `clipboard` event, oldest first. The server's own queue bounds them. */
  readonly #copies: ((text: string) => void)[] = [];

  constructor(connection: Line, tell: (problem: string) => void) {
    this.#connection = connection;
    this.#tell = tell;
  }

  put(input: Input): void {
    if (input.action === "button" && input.down) this.#needsClick = false;
    if (this.#needsClick && types(input) && !this.#kept)
      return this.#tell("your last click was not sent, so click the field again before you type");
    if (this.#send(input)) return;
    if (input.action === "move" || input.action === "wheel") return;
    if (input.action === "button") {
      if (!input.down) return;
      this.#keeping().hasGap = true;
      this.#needsClick = true;
      return;
    }
    if (!this.#kept && !types(input)) return;
    const kept = this.#keeping();
    kept.characters += "text" in input ? input.text.length : 0;
    kept.hasGap ||= kept.inputs.length >= MAX_KEPT || kept.characters > MAX_PASTE;
    if (!kept.hasGap) kept.inputs.push(input);
    // One input is enough to know later that the person typed.
    else if (types(input)) kept.inputs = [input];
  }

  /** Gives the text, which is empty if there is none or the request fails. */
  copy(action: Copy): Promise<string> {
    if (!this.#send({ action })) return Promise.resolve("");
    return new Promise((resolve) => this.#copies.push(resolve));
  }

  /** A workspace runs untrusted programs, so text that nobody has asked for goes nowhere. */
  answerCopy(text: string): void {
    this.#copies.shift()?.(text);
  }

  abandonCopies(): void {
    for (const resolve of this.#copies.splice(0)) resolve("");
  }

  /** Keeps keys until `taking` says whether this viewer has got control. */
  async awaitControl(taking: Promise<boolean>): Promise<boolean> {
    this.#taking = taking;
    this.#needsClick = false;
    const isGranted = await taking.catch(() => false);
    if (this.#taking !== taking) return isGranted;
    this.#taking = undefined;
    if (!isGranted) this.#discard();
    else if (this.#isReady) this.#deliver();
    return isGranted;
  }

  learnControl({ yours }: Pick<Handover, "yours">): void {
    this.#isReady = true;
    if (this.#taking) return;
    if (yours) this.#deliver();
    else this.#discard();
  }

  /** Keeps keys until the server next says who has control. */
  interrupt(): void {
    this.#isReady = false;
    this.abandonCopies();
  }

  lose({ kind }: Loss): void {
    this.interrupt();
    if (this.#typedAt !== undefined && this.#typedAt > this.#connection.heardAt - ROUND_TRIP_MS)
      this.#tell("the connection dropped as you typed, so check that no key is missing");
    this.#typedAt = undefined;
    if (kind !== "dropped" && !this.#taking) this.#discard();
  }

  #send(input: Input): boolean {
    // The server lets go of everything by itself when a connection ends, so a release never needs to wait.
    if (this.#kept || (this.#taking && input.action !== "release") || !this.#isReady) return false;
    const isSent = this.#connection.send({ type: "input", ...input });
    if (isSent && types(input)) this.#typedAt = performance.now();
    return isSent;
  }

  #keeping(): Kept {
    return (this.#kept ??= { inputs: [], characters: 0, since: performance.now(), hasGap: false });
  }

  #deliver(): void {
    const kept = this.#kept;
    if (!kept) return;
    if (kept.hasGap || performance.now() - kept.since > MAX_AGE_MS) return this.#discard();
    this.#kept = undefined;
    for (const input of kept.inputs) this.put(input);
  }

  #discard(): void {
    if (this.#kept?.inputs.some(types))
      this.#tell("what you typed while you waited was not sent to the workspace");
    this.#kept = undefined;
  }
}
