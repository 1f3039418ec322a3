// Sends a reading's lines as a patch to the last one's, because carrying all of a long page takes as long as reading it.

export interface Patch {
  number: number;
  /** How many lines stay at the start and at the end. */
  head: number;
  tail: number;
  /** The lines between, each with its line break. */
  middle: string;
}

let sent = { number: 0, lines: [] as string[] };

/** `held` is the number of the last patch that arrived. */
export function patchTo(lines: string[], held: number): Patch {
  const old = held === sent.number ? sent.lines : [];
  const most = Math.min(old.length, lines.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === lines[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === lines.at(-1 - tail)) tail++;
  sent = { number: sent.number + 1, lines };
  const middle = [...lines.slice(head, lines.length - tail), ""].join("\n").toWellFormed();
  return { number: sent.number, head, tail, middle };
}
