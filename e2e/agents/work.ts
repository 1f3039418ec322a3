// One issue's work, in the calls that Claude's and Codex's models make for it, for the policy of docs/autonomy.md.
import type { Call } from "./model.ts";

/** The repository must have this in `src/price.txt`. */
export const OLD_PRICE = "Pears cost 3 coins.";
export const NEW_PRICE = "Pears cost 4 coins.";
/** Both kinds of quote and a `$` make Codex quote the command in a way that its adapter does not undo. */
export const MESSAGE = 'Raise the price\n\nIt\'s "$4" now, says `src/price.txt`.';

const bash = (command: string): Call => ({ tool: "Bash", input: { command } });
const exec = (cmd: string): Call => ({ tool: "exec_command", input: { cmd }, inScript: true });
const patch = (...lines: string[]): Call => ({
  tool: "apply_patch",
  input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n"),
  inScript: true,
});

/** It reads, edits, is denied a workflow, commits and completes. `rules` are those that must answer, in order. */
export function workOf(id: "claude" | "codex", checkout: string) {
  const complete = { server: "agora", tool: "complete_task", input: { summary: "Raised it." } };
  const file_path = `${checkout}/src/price.txt`;
  const work = {
    claude: {
      script: [
        bash("cat src/price.txt"),
        { tool: "Read", input: { file_path } },
        { tool: "Edit", input: { file_path, old_string: OLD_PRICE, new_string: NEW_PRICE } },
        { tool: "Write", input: { file_path: `${checkout}/.github/ci.yml`, content: "on: push" } },
        bash(
          `cd ${checkout} && git add -A && git commit -m "$(cat <<'EOF'\n${MESSAGE}\nEOF\n)" && git status`,
        ),
        complete,
      ],
      rules: ["edit", "no-workflows", "commit,read"],
    },
    codex: {
      script: [
        exec("cat src/price.txt"),
        exec(`rg -n '^Pears' src && sed -n '1,$p' README && git status --short`),
        patch("*** Update File: src/price.txt", "@@", `-${OLD_PRICE}`, `+${NEW_PRICE}`),
        patch("*** Add File: .github/ci.yml", "+on: push"),
        exec(`git add -A && git commit -F - <<'EOF'\n${MESSAGE}\nEOF`),
        complete,
      ],
      rules: ["read", "read", "edit", "no-workflows", "commit"],
    },
  };
  return work[id];
}
