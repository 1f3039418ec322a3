// Saves a replay as one HTML file, which has the player, the steps and their video in it, and asks no server for anything.
import { hasCode } from "../api/client.ts";
import { bytes, count } from "../ui/format.ts";
import { saveFile } from "../ui/save.ts";
import { fetched } from "../ui/lazy.tsx";
// A worker is the one thing that Vite bundles into a single script with all that it imports.
import playerUrl from "./exported.tsx?worker&url";
import { type Exported, type MediaKind, momentOf } from "./history.ts";
import { mediaOf, readParts, readSteps } from "./reading.ts";
import styles from "./replay.css?inline";

const MAX_STEPS = 20_000;
const MAX_MEDIA_BYTES = 200_000_000;
const PAGE = 1000;

export async function exportReplay(workspace: string, cursor: string, title: string) {
  const history = await readAll(workspace, cursor, title);
  const media = await embedMedia(workspace, history);
  const player = await fetched(fetch(playerUrl).then(whole));
  const nonce = crypto.getRandomValues(new Uint32Array(4)).join("");
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; img-src blob:; media-src blob:`;
  // Without a `<`, no text from a page or an agent can end the element that holds it.
  const json = JSON.stringify(history).replaceAll("<", "\\u003c");
  const page = [
    `<!doctype html>\n<html lang="en" class="exported">\n<meta charset="utf-8">\n`,
    `<meta http-equiv="Content-Security-Policy" content="${policy}">\n`,
    `<meta name="viewport" content="width=device-width, initial-scale=1">\n`,
    `<title>Agora replay</title>\n<style nonce="${nonce}">${styles}</style>\n<main></main>\n`,
    `<script type="application/json" id="history">${json}</script>\n`,
    ...media,
    `<script nonce="${nonce}" src="data:text/javascript;base64,${await base64(player)}"></script>\n`,
  ];
  saveFile(new Blob(page, { type: "text/html" }), title, "html");
}

function whole(reply: Response): Promise<Blob> {
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.blob();
}

async function readAll(workspace: string, cursor: string, title: string): Promise<Exported> {
  const history: Exported = { title, steps: [], gaps: [], parts: [], notes: [] };
  for (;;) {
    const before = history.steps[0]?.id ?? Number.MAX_SAFE_INTEGER;
    const page = await readSteps(workspace, { cursor, before, last: PAGE });
    history.steps.unshift(...page.items);
    history.gaps.unshift(...page.gaps);
    if (!page.more) break;
    if (history.steps.length >= MAX_STEPS) {
      history.notes.push(`This file has only the last ${count(MAX_STEPS, "step")}.`);
      break;
    }
  }
  history.parts = (await readParts(workspace)).items;
  return history;
}

/** Gives an element for each part and picture that shows a step. The newest steps' come first, in case not all fit. */
async function embedMedia(workspace: string, history: Exported): Promise<Blob[]> {
  const wanted = new Map<string, [MediaKind, string]>();
  for (const step of history.steps.toReversed()) {
    const part = momentOf(step, history.parts)?.part.id;
    if (part) wanted.set(`recordings-${part}`, ["recordings", part]);
    const picture = step.scene?.picture;
    if (picture) wanted.set(`pictures-${picture}`, ["pictures", picture]);
  }
  const load = mediaOf(workspace);
  const elements: Blob[] = [];
  let size = 0;
  for (const [name, [kind, id]] of wanted) {
    if (size >= MAX_MEDIA_BYTES) {
      history.notes.push(`This file has only the last ${bytes(size)} of video and pictures.`);
      break;
    }
    const file = await load(kind, id).catch((error) => {
      if (!hasCode(error, "not_found")) throw error;
    });
    if (!file) continue;
    size += file.size;
    const start = `<script type="application/octet-stream" id="${encodeURIComponent(name)}">`;
    elements.push(new Blob([start, await base64(file), "</script>\n"]));
  }
  return elements;
}

function base64(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(reader.error ?? new Error("a file could not be read"));
    reader.readAsDataURL(file);
  });
}
