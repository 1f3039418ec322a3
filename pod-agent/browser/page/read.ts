// One reading of this document.

import { findChallenges } from "./challenges.ts";
import { shorten } from "./dom.ts";
import { tableAround } from "./grids.ts";
import { forgetSuspects, hasSuspects } from "./hints.ts";
import { withLabelIndex } from "./labels.ts";
import { otherEffects } from "./looks.ts";
import { updateMasked } from "./masks.ts";
import { beginReading } from "./memory.ts";
import { takePassed } from "./passing.ts";
import { patchTo } from "./patch.ts";
import { nextNumber, numberFrom, resolve } from "./refs.ts";
import { RUNS_SCRIPTS } from "./time.ts";
import { asMarkdown, asTables } from "./transcribe.ts";
import { Transcript } from "./transcript.ts";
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
  form: "snapshot" | "markdown" | "tables";
}

function walkFrom(root: Element, distrusted: number, transcript: Transcript | null): Walk {
  const walk = new Walk(root, distrusted, transcript);
  walk.roots.forEach(observe);
  if (!updateMasked(walk.masks)) return walk;
  transcript?.cells.splice(0);
  return new Walk(root, distrusted, transcript);
}

function readSnapshot(root: Element | null, request: Request) {
  const distrusted =
    request.root === null ? beginReading(request.isFresh || !RUNS_SCRIPTS) : Infinity;
  const walk = root && walkFrom(root, distrusted, null);
  return { walk, writer: new Writer(walk?.items ?? [], request) };
}

function readForFile(root: Element | null, form: "markdown" | "tables") {
  const transcript = new Transcript(form);
  // The ref of anything in a table stands for the table.
  const table = form === "tables" ? tableAround(root) : null;
  const walk = root && walkFrom(table ?? root, Infinity, transcript);
  const [items, { cells }] = [walk?.items ?? [], transcript];
  return {
    walk,
    writer: form === "tables" ? asTables(items, cells, table) : asMarkdown(items, cells),
  };
}

export function read(request: Request) {
  catchUp();
  numberFrom(request.first, request.known);
  forgetSuspects();
  const root = request.root === null ? document.documentElement : resolve(request.root);
  const { walk, writer } = withLabelIndex(() =>
    request.form === "snapshot" ? readSnapshot(root, request) : readForFile(root, request.form),
  );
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
    // A new tab gives its viewport's size until it has been told its window's.
    window: outerHeight === innerHeight ? [0, 0] : [outerWidth, outerHeight],
    stamp: stamp(),
    passed: takePassed(),
    effects: otherEffects(),
  };
}
