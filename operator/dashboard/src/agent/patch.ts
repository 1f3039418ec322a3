// Reads a patch in git's unified format into its files. The patch may have been cut off after any line.

export type Line =
  | { kind: "added"; text: string; after: number }
  | { kind: "removed"; text: string; before: number }
  | { kind: "context"; text: string; before: number; after: number }
  /** The heading of a hunk, or git's remark that a file ends without a newline. */
  | { kind: "remark"; text: string };

export interface FileChange {
  path: string;
  status: "added" | "deleted" | "renamed" | "modified";
  /** Where a renamed file was. */
  oldPath?: string;
  /** In octal. An added file has only the new one, a deleted file only the old, and others both if they differ. */
  oldMode?: string;
  newMode?: string;
  isBinary: boolean;
  additions: number;
  deletions: number;
  lines: Line[];
}

const FILE = "diff --git ";
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;
const HEADER = /^(new file mode|deleted file mode|old mode|new mode|rename from|rename to) (.*)$/s;
const ESCAPES: Record<string, string> = {
  a: "\x07",
  b: "\b",
  t: "\t",
  n: "\n",
  v: "\v",
  f: "\f",
  r: "\r",
};

/** Every line of a file's content starts with a sign or a space, so none can pass for a heading. */
export function parsePatch(patch: string): FileChange[] {
  const files: FileChange[] = [];
  let before = 0;
  let after = 0;
  for (const line of patch.split("\n")) {
    if (line.startsWith(FILE)) {
      const path = pathIn(line.slice(FILE.length));
      files.push({
        path,
        status: "modified",
        isBinary: false,
        additions: 0,
        deletions: 0,
        lines: [],
      });
      continue;
    }
    const file = files.at(-1);
    if (!file) continue;
    const hunk = HUNK.exec(line);
    const text = line.slice(1);
    if (hunk) {
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      file.lines.push({ kind: "remark", text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line.startsWith("+")) {
      file.additions++;
      file.lines.push({ kind: "added", text, after: after++ });
    } else if (line.startsWith("-")) {
      file.deletions++;
      file.lines.push({ kind: "removed", text, before: before++ });
    } else if (line.startsWith(" ")) {
      file.lines.push({ kind: "context", text, before: before++, after: after++ });
    } else if (line.startsWith("\\")) {
      file.lines.push({ kind: "remark", text: text.trim() });
    }
  }
  return files;
}

function readHeader(file: FileChange, line: string): void {
  if (line.startsWith("Binary files ")) file.isBinary = true;
  const [, name, value = ""] = HEADER.exec(line) ?? [];
  switch (name) {
    case "new file mode":
      file.status = "added";
      file.newMode = value;
      break;
    case "deleted file mode":
      file.status = "deleted";
      file.oldMode = value;
      break;
    case "old mode":
      file.oldMode = value;
      break;
    case "new mode":
      file.newMode = value;
      break;
    case "rename from":
      file.status = "renamed";
      file.oldPath = unquoted(value);
      break;
    case "rename to":
      file.path = unquoted(value);
      break;
  }
}

/**
 * The path in `a/PATH b/PATH`. It may hold spaces, so the text is split in the middle. The two differ only for a renamed
 * file, whose paths have lines of their own.
 */
function pathIn(both: string): string {
  const first = unquoted(both.slice(0, (both.length - 1) / 2));
  const second = unquoted(both.slice((both.length + 1) / 2));
  return first.slice(2) === second.slice(2) ? second.slice(2) : both;
}

/** Git quotes a path that has a quote, a backslash or a control code, as C does. It leaves other characters alone. */
function unquoted(path: string): string {
  if (!path.startsWith('"')) return path;
  return path
    .slice(1, -1)
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
}
