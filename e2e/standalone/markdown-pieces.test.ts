import assert from "node:assert/strict";
import { test } from "node:test";
import { Lexer } from "marked";
import { Pieces } from "../../operator/dashboard/src/agent/pieces.ts";

const blocks = (text: string) =>
  new Lexer()
    .lex(text)
    .filter(({ type }) => type !== "space")
    .map(({ type, raw }) => `${type} ${raw.trim()}`);

test("a streamed answer is cut only between its blocks, and only its short last piece changes", () => {
  const section =
    "# Pears\n\nOne\ntwo\n\n````md\n```\n\n- code\n```\n````\n\n| a |\n|---|\n| b |\n\n";
  const answer = section.repeat(1000);
  const pieces = new Pieces();
  let earlier = [""];
  for (let length = 0; length < answer.length + 97; length += 97) {
    const now = pieces.of(answer.slice(0, length));
    assert.deepEqual(now.slice(0, earlier.length - 1), earlier.slice(0, -1));
    assert.ok(now.at(-1)!.length < 5000);
    earlier = now;
  }
  assert.deepEqual(earlier.flatMap(blocks), blocks(answer));
});
