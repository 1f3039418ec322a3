// Stands in for the File System Access pickers, which Chromium lets no debugger answer.
//
// Opening goes through an ordinary file input, which `browser_upload` fills. Whatever the page then writes is
// downloaded, so a page never changes a file in the home folder.

import { wrap } from "./wrap.ts";

type Handle = FileSystemFileHandle | FileSystemDirectoryHandle;
type Entries = Map<string, Handle>;

/** Keeps the input from being collected while the page waits for it. */
const waiting = new Set<HTMLInputElement>();

function choose(settings: { multiple: boolean } | { webkitdirectory: true }): Promise<File[]> {
  const input = Object.assign(document.createElement("input"), { type: "file" }, settings);
  waiting.add(input);
  return new Promise<File[]>((resolve, reject) => {
    input.onchange = () => resolve([...input.files!]);
    input.oncancel = () => reject(new DOMException("The user aborted a request.", "AbortError"));
    input.click();
  }).finally(() => waiting.delete(input));
}

function download(file: File): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

/** Like a real handle's, its members are not enumerable. */
function makeHandle<T extends Handle>(prototype: T, members: object): T {
  const granted = async () => "granted";
  const isSameEntry = async (other: unknown) => other === handle;
  const handle: T = Object.create(prototype);
  const common = { queryPermission: granted, requestPermission: granted, isSameEntry };
  const all: Record<PropertyKey, unknown> = { ...common, ...members };
  for (const key of Reflect.ownKeys(all)) Object.defineProperty(handle, key, { value: all[key] });
  return handle;
}

function makeWritable(content: Blob, save: (content: Blob) => void): WritableStream {
  let position = 0;
  const resized = (size: number) =>
    new Blob([content.slice(0, size), new Uint8Array(Math.max(0, size - content.size))]);
  const perform = (chunk: FileSystemWriteChunkType) => {
    const isOrder = typeof chunk === "object" && "type" in chunk && !(chunk instanceof Blob);
    const order: WriteParams = isOrder ? chunk : { type: "write", data: chunk };
    position = order.position ?? position;
    if (order.type === "truncate") {
      content = resized(order.size ?? 0);
      position = Math.min(position, content.size);
    } else if (order.type === "write") {
      const data = new Blob([order.data ?? ""]);
      content = new Blob([resized(position), data, content.slice(position + data.size)]);
      position += data.size;
    }
  };
  const stream = new WritableStream({ write: perform, close: () => save(content) });
  const write = (chunk: FileSystemWriteChunkType) => {
    const writer = stream.getWriter();
    const written = writer.write(chunk);
    writer.releaseLock();
    return written;
  };
  return Object.assign(stream, {
    write,
    seek: (position: number) => write({ type: "seek", position }),
    truncate: (size: number) => write({ type: "truncate", size }),
  });
}

function fileHandle(file: File): FileSystemFileHandle {
  const save = (content: Blob) => {
    // With a type of its own, Chromium might add an extension to the name.
    download(new File([content], file.name, { type: "application/octet-stream" }));
    file = new File([content], file.name, { type: file.type });
  };
  return makeHandle(FileSystemFileHandle.prototype, {
    kind: "file",
    name: file.name,
    getFile: async () => file,
    createWritable: async (options?: FileSystemCreateWritableOptions) =>
      makeWritable(options?.keepExistingData ? file : new Blob(), save),
  });
}

/** Holds the `files`, whose paths all have the folder's name at `depth`. */
function folderHandle(name: string, files: File[], depth: number): FileSystemDirectoryHandle {
  const entries: Entries = new Map();
  const stepsOf = (file: File) => file.webkitRelativePath.split("/").slice(depth + 1);
  for (const [child, inside] of Map.groupBy(files, (file) => stepsOf(file)[0]!)) {
    const isFile = stepsOf(inside[0]!).length === 1;
    entries.set(child, isFile ? fileHandle(inside[0]!) : folderHandle(child, inside, depth + 1));
  }
  const getter = (kind: FileSystemHandleKind, create: (name: string) => Handle) => {
    return async (child: string, options?: { create?: boolean }) => {
      if (options?.create && !entries.has(child)) entries.set(child, create(child));
      const found = entries.get(child);
      if (found?.kind === kind) return found;
      throw new DOMException(
        `There is no ${kind} named ${child}.`,
        found ? "TypeMismatchError" : "NotFoundError",
      );
    };
  };
  const lister = (list: () => Iterable<unknown>) =>
    async function* () {
      yield* list();
    };
  const handle = makeHandle(FileSystemDirectoryHandle.prototype, {
    kind: "directory",
    name,
    getFileHandle: getter("file", (child) => fileHandle(new File([], child))),
    getDirectoryHandle: getter("directory", (child) => folderHandle(child, [], 0)),
    removeEntry: () =>
      Promise.reject(new DOMException("Files cannot be removed.", "NotAllowedError")),
    resolve: async (wanted: Handle): Promise<string[] | null> =>
      wanted === handle ? [] : pathTo(wanted, entries),
    keys: lister(() => entries.keys()),
    values: lister(() => entries.values()),
    entries: lister(() => entries),
    [Symbol.asyncIterator]: lister(() => entries),
  });
  return handle;
}

async function pathTo(wanted: Handle, entries: Entries): Promise<string[] | null> {
  for (const [name, entry] of entries) {
    if (entry === wanted) return [name];
    const rest = entry.kind === "directory" && (await entry.resolve(wanted));
    if (rest) return [name, ...rest];
  }
  return null;
}

/** Chromium itself refuses a picker without a click or a key, or in another origin's frame. */
function wrapPicker<Options>(name: string, pick: (options?: Options) => Promise<unknown>): void {
  wrap(name, ([options]: [Options?], proceed) => {
    const isOwnOrigin = [...location.ancestorOrigins].every(
      (ancestor) => ancestor === window.origin,
    );
    return navigator.userActivation.isActive && isOwnOrigin ? pick(options) : proceed();
  });
}

export function standInForPickers(): void {
  wrapPicker<{ multiple?: boolean }>("showOpenFilePicker", async (options) => {
    const files = await choose({ multiple: Boolean(options?.multiple) });
    return files.map(fileHandle);
  });
  wrapPicker("showDirectoryPicker", async () => {
    const files = await choose({ webkitdirectory: true });
    return folderHandle(files[0]?.webkitRelativePath.split("/")[0] ?? "", files, 0);
  });
  wrapPicker<{ suggestedName?: string }>("showSaveFilePicker", async (options) =>
    fileHandle(new File([], options?.suggestedName || "download")),
  );
}
