import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";

/** The first Workspace of docs/autonomy.md, so that tests run what a reader would copy. */
export function exampleWorkspace(): any {
  const page = readFileSync(join(import.meta.dirname, "../../docs/autonomy.md"), "utf8");
  const blocks = [...page.matchAll(/^```yaml\n([^]*?)^```/gm)].map(([, text]) => text!);
  return parse(blocks.find((text) => text.includes("kind: Workspace"))!);
}
