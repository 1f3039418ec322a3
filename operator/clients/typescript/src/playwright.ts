// The two things for which Playwright assumes that the browser shares its disk.
// Only Playwright's types are imported, and none of them is in a signature, so the package works without it.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import type { CDPSession, Download, ElementHandle, Frame, Locator } from "playwright-core";
import { AgoraError, hasCode } from "./errors.js";
import { checkLocalFile, type Files } from "./files.js";
import type { CallOptions } from "./types.js";

/** Playwright's `Download`. */
export interface PlaywrightDownload {
  path(): Promise<string | null>;
  page(): unknown;
}

/** Playwright's `Locator`. */
export interface PlaywrightLocator {
  elementHandle(): Promise<unknown>;
  page(): unknown;
}

/** Waits until a download has ended, and gives its path in the workspace's home. */
export async function pathInHome(given: PlaywrightDownload): Promise<string> {
  const download = given as Download;
  // Playwright names a local file that does not exist, after the download's id.
  const guid = basename(await download.path());
  const browser = download.page().context().browser();
  if (!browser) throw new TypeError("this download is not from a browser in a workspace");
  const session = await browser.newBrowserCDPSession();
  try {
    const send = session.send as (method: string, params: object) => Promise<unknown>;
    const reply = await send.call(session, "Agora.getDownload", { guid });
    return (reply as { path: string }).path;
  } finally {
    await release(session);
  }
}

export async function setInputFiles(
  files: Files,
  given: PlaywrightLocator,
  localPaths: readonly string[],
  options: CallOptions,
): Promise<string[]> {
  const locator = given as Locator;
  if (localPaths.length === 0) {
    await locator.setInputFiles([]);
    return [];
  }
  // Mistakes are found before a long upload. The input is found afresh after it, as the page may have changed.
  for (const localPath of localPaths) await checkLocalFile(localPath);
  await (await findInput(locator, localPaths.length)).dispose();

  const paths = [];
  for (const localPath of localPaths) paths.push(await uploadOnce(files, localPath, options));

  const input = await findInput(locator, paths.length);
  try {
    await giveFiles(input, paths);
  } finally {
    await input.dispose();
  }
  return paths;
}

/**
 * The folder is named after the content. So a file keeps its name, never replaces another that a page
 * has yet to read, and takes no more room when it is sent again.
 */
async function uploadOnce(files: Files, localPath: string, { signal }: CallOptions) {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(localPath, { signal })) hash.update(chunk);
  const path = `Uploads/${hash.digest("hex").slice(0, 32)}/${basename(localPath)}`;
  try {
    await files.stat(path, { signal });
    return path;
  } catch (error) {
    if (!hasCode(error, "not_found")) throw error;
  }
  try {
    await files.upload(localPath, path, { onlyNew: true, signal });
  } catch (error) {
    // Someone else has just sent the same file.
    if (!hasCode(error, "conflict")) throw error;
  }
  return path;
}

/** As in Playwright, a label stands for its control. */
async function findInput(locator: Locator, count: number): Promise<ElementHandle> {
  return locator.evaluateHandle((element, count) => {
    const target = element.matches("input") ? element : element.closest("label")?.control;
    const input = target as HTMLInputElement | null | undefined;
    if (input?.type !== "file") throw new Error("the locator is not a file input or its label");
    if (input.webkitdirectory) throw new Error("this input takes a folder, not files");
    if (count > 1 && !input.multiple) throw new Error("this input takes only one file");
    return input;
  }, count);
}

/**
 * A handle means nothing to another CDP session. So the input is put under a random name in its frame,
 * where that session picks it up. This reaches hidden inputs and closed-off frames alike.
 */
async function giveFiles(input: ElementHandle, files: string[]): Promise<void> {
  const session = await sessionFor(await input.ownerFrame());
  const name = randomUUID();
  try {
    await input.evaluate((element, name) => void Reflect.set(globalThis, name, element), name);
    const objectId = await pickUp(session, name);
    await session.send("DOM.setFileInputFiles", { objectId, files });
  } finally {
    await release(session);
  }
}

/** Only a frame in a process of its own has a session. Any other is reached through an ancestor's. */
async function sessionFor(frame: Frame | null): Promise<CDPSession> {
  if (!frame) throw new AgoraError("the input has left the page");
  const context = frame.page().context();
  const parent = frame.parentFrame();
  if (!parent) return context.newCDPSession(frame.page());
  return context.newCDPSession(frame).catch(() => sessionFor(parent));
}

async function pickUp(session: CDPSession, name: string): Promise<string> {
  const contexts: number[] = [];
  session.on("Runtime.executionContextCreated", ({ context }) => contexts.push(context.id));
  await session.send("Runtime.enable");
  const expression = `{ const input = globalThis["${name}"]; delete globalThis["${name}"]; input }`;
  for (const contextId of contexts) {
    // Another frame may go away in the meantime.
    const reply = await session.send("Runtime.evaluate", { expression, contextId }).catch(() => {});
    if (reply?.result.subtype === "node" && reply.result.objectId) return reply.result.objectId;
  }
  throw new AgoraError("the input has left the page");
}

/** A session ends with its page, which may have moved on by now. */
async function release(session: CDPSession): Promise<void> {
  await session.detach().catch(() => {});
}
