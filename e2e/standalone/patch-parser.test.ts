// The dashboard's reading of a run's diff, on patches that real git has made.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { parsePatch } from "../../operator/dashboard/src/agent/patch.ts";

/** The patch between the files that one shell script makes, and what another makes of them. */
function patchOf(before: string, after: string): string {
  const cwd = mkdtempSync(join(tmpdir(), "agora-patch-"));
  const script = `git init -q; ${before}; git add -A; old=$(git write-tree); ${after}; git add -A
    git -c core.quotePath=false diff-tree -r -M --patch $old $(git write-tree)`;
  try {
    return execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8" });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

test("each kind of change is told apart", () => {
  const patch = patchOf(
    "seq 9 > gone; seq 100 120 > old; echo x > script; printf '\\0a' > picture",
    "rm gone; mv old renamed; chmod +x script; printf '\\0b' > picture; touch empty",
  );
  const bare = { isBinary: false, additions: 0, deletions: 0, lines: 0 };
  assert.deepEqual(
    parsePatch(patch).map((file) => ({ ...file, lines: file.lines.length })),
    [
      { ...bare, path: "empty", status: "added", newMode: "100644" },
      { ...bare, path: "gone", status: "deleted", oldMode: "100644", deletions: 9, lines: 10 },
      { ...bare, path: "picture", status: "modified", isBinary: true },
      { ...bare, path: "renamed", status: "renamed", oldPath: "old" },
      { ...bare, path: "script", status: "modified", oldMode: "100644", newMode: "100755" },
    ],
  );
});

test("lines have their numbers, and content that looks like a heading stays content", () => {
  const patch = patchOf(
    "seq 9 > a; echo '-- a/x' >> a",
    String.raw`seq 9 > a; printf '++ b/x\ndiff --git a/y b/y\r\n@@ -1 +1 @@' >> a`,
  );
  assert.deepEqual(
    parsePatch(patch).map(({ lines }) => lines),
    [
      [
        { kind: "remark", text: "@@ -7,4 +7,6 @@" },
        ...[7, 8, 9].map((n) => ({ kind: "context", text: `${n}`, before: n, after: n })),
        { kind: "removed", text: "-- a/x", before: 10 },
        { kind: "added", text: "++ b/x", after: 10 },
        { kind: "added", text: "diff --git a/y b/y\r", after: 11 },
        { kind: "added", text: "@@ -1 +1 @@", after: 12 },
        { kind: "remark", text: "No newline at end of file" },
      ],
    ],
  );
});

test("a path may have spaces, quotes, control codes and any letters", () => {
  const patch = patchOf(
    `seq 9 > 'from "here"'`,
    String.raw`mv from* 'to there'; mkdir 'a b'; touch 'a b/c' 'é"\' "$(printf 'x\t\n\033y')"`,
  );
  assert.deepEqual(
    parsePatch(patch).map(({ path, oldPath }) => [path, oldPath]),
    [
      ["a b/c", undefined],
      ["to there", 'from "here"'],
      ["x\t\n\x1by", undefined],
      ['é"\\', undefined],
    ],
  );
});

test("a patch that is cut off after any line gives the files and lines before the cut", () => {
  const lines = patchOf("seq 5 > a", "seq 3 8 > a; echo new > b").split(/(?<=\n)/);
  const everyLine = (patch: string[]) => parsePatch(patch.join("")).flatMap((file) => file.lines);
  for (let length = 0; length <= lines.length; length++) {
    const kept = everyLine(lines.slice(0, length));
    assert.deepEqual(kept, everyLine(lines).slice(0, kept.length));
  }
  assert.deepEqual(parsePatch(""), []);
});
