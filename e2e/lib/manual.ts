// Lets a test run the manual's own examples, so that they cannot drift from the product.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** The first code block in `language` under a heading of a page in docs/. */
export function example(page: string, heading: string, language: string): string {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), "utf8");
  const section = text.split(/^##+ /m).find((candidate) => candidate.startsWith(`${heading}\n`));
  const code = section?.split(`\`\`\`${language}\n`)[1]?.split("```")[0];
  return code ?? assert.fail(`docs/${page} has no ${language} block under "${heading}"`);
}
