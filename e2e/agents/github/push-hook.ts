// Git's proc-receive hook, which refuses pushes in GitHub's words. No other hook can choose the reason that the
// client prints beside a rejected branch. The protocol is described in githooks(5).
import { readSync, writeSync } from "node:fs";
import { matchesGlob } from "node:path";

export interface PushRules {
  /** The patterns of the protected branches. */
  protect: string[];
  /** While this is set, every push breaks a rule that it describes. */
  violation?: string;
}

function read(length: number): string {
  const bytes = Buffer.alloc(length);
  for (let filled = 0; filled < length;) {
    const count = readSync(0, bytes, filled, length - filled, null);
    if (count === 0) throw new Error("git closed the hook's input");
    filled += count;
  }
  return bytes.toString();
}

function receive(): string[] {
  const packets = [];
  for (;;) {
    const length = parseInt(read(4), 16);
    if (length === 0) return packets;
    packets.push(read(length - 4).trimEnd());
  }
}

function send(packets: string[]): void {
  for (const packet of packets)
    writeSync(1, (Buffer.byteLength(packet) + 4).toString(16).padStart(4, "0") + packet);
  writeSync(1, "0000");
}

function judge(ref: string, { protect, violation }: PushRules): string[] {
  if (violation !== undefined) {
    writeSync(2, `error: GH013: Repository rule violations found for ${ref}.\n\n`);
    writeSync(2, `- ${violation}\n\n`);
    return [`ng ${ref} push declined due to repository rule violations`];
  }
  if (protect.some((pattern) => matchesGlob(ref, `refs/heads/${pattern}`))) {
    writeSync(2, `error: GH006: Protected branch update failed for ${ref}.\n\n`);
    writeSync(2, "- Changes must be made through a pull request.\n");
    return [`ng ${ref} protected branch hook declined`];
  }
  return [`ok ${ref}`, "option fall-through"];
}

const rules: PushRules = JSON.parse(process.env.PUSH_RULES!);
receive();
send(["version=1"]);
send(receive().flatMap((command) => judge(command.split(" ")[2]!, rules)));
