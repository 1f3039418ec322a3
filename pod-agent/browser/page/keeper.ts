// Runs from the start of every document, in an isolated world of its own. It tells the pod-agent
// what a reload would lose, and puts that back afterwards. `src/memory` is the other side.

import { repeat } from "./keeper/clock.ts";
import { type Draft, currentDrafts, watchEdits } from "./keeper/drafts.ts";
import { send } from "./keeper/messages.ts";
import { placedCount, startRestoring, waitingDrafts } from "./keeper/restore.ts";
import { reportStorage } from "./keeper/storage.ts";

export { changeWasSent } from "./keeper/drafts.ts";
export { adoptRoot, takeHost } from "./keeper/roots.ts";
export { seed } from "./keeper/storage.ts";

const REPORT_EVERY_MS = 1000;
const MAX_URL = 16_384;
const MAX_DRAFTS_LENGTH = 1_000_000;
/** Pages of the machine or the browser are never reopened, so nothing of theirs is kept. */
const IS_OF_THE_WEB = /^(https?|about|data|blob):$/.test(location.protocol);

const address = () => location.href.slice(0, MAX_URL);
let reported = { url: address(), drafts: "[]", count: 0, withheld: 0, placed: 0 };

/** Where this frame is among those of its tab. It is empty for the top one. */
function placeOf(frame: Window): string {
  const { parent } = frame;
  if (parent === frame) return "";
  const siblings = Array.from({ length: parent.length }, (_, index) => parent[index]);
  return `${placeOf(parent)}/${siblings.indexOf(frame)}`;
}

function reportDrafts(): void {
  const { drafts, withheld } = currentDrafts();
  const all: Draft[] = [...drafts, ...waitingDrafts()];
  let room = MAX_DRAFTS_LENGTH;
  const kept = [];
  for (const json of all.map((draft) => JSON.stringify(draft))) {
    if (json.length > room) continue;
    room -= json.length;
    kept.push(json);
  }
  const now = {
    url: address(),
    drafts: `[${kept.join()}]`,
    count: kept.length,
    withheld: withheld + all.length - kept.length,
    placed: placedCount(),
  };
  const keys = Object.keys(now) as (keyof typeof now)[];
  if (keys.every((key) => now[key] === reported[key])) return;
  reported = now;
  send("drafts", now);
}

/** Sends whatever has changed since the last report. */
export function report(): void {
  if (!IS_OF_THE_WEB) return;
  reportStorage();
  reportDrafts();
}

export function restore(url: string, drafts: string): void {
  startRestoring(url, drafts, reportDrafts);
}

function watch(): void {
  watchEdits();
  repeat(REPORT_EVERY_MS, () => {
    report();
    return true;
  });
  // A sign-in often stores something just before it leaves for another site.
  window.navigation.addEventListener("navigate", (event) => {
    if (!event.destination.sameDocument) reportStorage();
  });
  addEventListener("pagehide", () => {
    reportStorage();
    if (window !== top) send("gone");
  });
}

send("hello", { url: address(), place: placeOf(window) });
if (IS_OF_THE_WEB) watch();
