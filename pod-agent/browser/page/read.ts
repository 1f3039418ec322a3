// One reading of this document.

import { findChallenges } from "./challenges.ts";
import { shorten } from "./dom.ts";
import { forgetSuspects, hasSuspects } from "./hints.ts";
import { withLabelIndex } from "./labels.ts";
import { otherEffects } from "./looks.ts";
import { updateMasked } from "./masks.ts";
import { beginReading } from "./memory.ts";
import { takePassed } from "./passing.ts";
import { patchTo } from "./patch.ts";
import { nextNumber, numberFrom, resolve } from "./refs.ts";
import { RUNS_SCRIPTS } from "./time.ts";
import { Walk } from "./walk.ts";
import { catchUp, observe, stamp } from "./watch.ts";
import { type Options, Writer } from "./write.ts";

interface Request extends Options {
  first: number;
  known: number;
  /** The number of the last patch that arrived. */
  held: number;
  /** Nothing is taken from earlier readings. */
  isFresh: boolean;
}

function walkFrom(root: Element, distrusted: number): Walk {
  const walk = new Walk(root, distrusted);
  walk.roots.forEach(observe);
  return updateMasked(walk.masks) ? new Walk(root, distrusted) : walk;
}

export function read(request: Request) {
  catchUp();
  numberFrom(request.first, request.known);
  forgetSuspects();
  const root = request.root === null ? document.documentElement : resolve(request.root);
  const distrusted =
    request.root === null ? beginReading(request.isFresh || !RUNS_SCRIPTS) : Infinity;
  const { walk, writer } = withLabelIndex(() => {
    const walk = root && walkFrom(root, distrusted);
    return { walk, writer: new Writer(walk?.items ?? [], request) };
  });
  return {
    url: shorten(location.href, 16_384),
    title: shorten(document.title, 200).toWellFormed(),
    isPdf: document.contentType === "application/pdf",
    patch: patchTo(writer.lines, request.held),
    frames: writer.frames,
    next: nextNumber(),
    isCut: !!walk?.isCut,
    hasSuspects: hasSuspects(),
    challenges: findChallenges(writer.frames.map(({ ref }) => resolve(ref))),
    scroll: [
      Math.round(scrollY),
      Math.max(0, (document.scrollingElement?.scrollHeight ?? 0) - innerHeight),
    ],
    stamp: stamp(),
    passed: takePassed(),
    effects: otherEffects(),
  };
}
