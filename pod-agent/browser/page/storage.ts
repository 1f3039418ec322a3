// Reads and writes an origin's local storage, in a hidden page of that origin.
//
// A page may store half a surrogate pair, which JSON's readers refuse. So in names and values, U+FFFD and four hex
// digits stand for such a half, or for U+FFFD itself.

/** A name, the value that the item must have now, and its new value. Null stands for no item. */
type Write = [name: string, before: string | null, after: string | null];

function escaped(text: string): string {
  return text.replace(
    /[\ud800-\udfff\ufffd]/gu,
    (unit) => `\ufffd${unit.charCodeAt(0).toString(16)}`,
  );
}

function unescaped(text: string): string {
  return text.replace(/\ufffd([0-9a-f]{4})/g, (_, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
}

function item(name: string): string | null {
  const value = localStorage.getItem(unescaped(name));
  return value === null ? null : escaped(value);
}

/** A navigation may have ended elsewhere, as on an error page or at the HTTPS twin of an origin. */
function checkAt(origin: string): void {
  if (self.origin !== origin) throw new Error(`this page is not at ${origin}`);
}

/** Those of the items `names` that exist, or all the items. */
export function read(origin: string, names: string[] | null): [string, string][] {
  checkAt(origin);
  const all = () =>
    Array.from({ length: localStorage.length }, (_, index) =>
      escaped(localStorage.key(index) ?? ""),
    );
  const found: [string, string][] = [];
  for (const name of names ?? all()) {
    const value = item(name);
    if (value !== null) found.push([name, value]);
  }
  return found;
}

function attempt([name, before, after]: Write): boolean {
  if (item(name) !== before) return false;
  try {
    if (after === null) localStorage.removeItem(unescaped(name));
    else localStorage.setItem(unescaped(name), unescaped(after));
    return true;
  } catch {
    return false;
  }
}

/** Gives the names of the items that it did not write, because a page has just changed them or the storage is full. */
export function write(origin: string, writes: Write[]): string[] {
  checkAt(origin);
  return writes.filter((write) => !attempt(write)).map(([name]) => name);
}
