// Saves all of a session's transcript as one text file.
import { Download } from "lucide-preact";
import type { AgentEvent } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { saveFile } from "../ui/save.ts";
import { usePage } from "../workspace/context.ts";
import { type Fields, statusName, text, toolCall } from "./acp.ts";
import { readPage } from "./feed.ts";
import { type Entry, Transcript } from "./transcript.ts";

const SPEAKERS = { user: "Prompt", agent: "Agent", thought: "Thinking" };

export function DownloadButton({ session, title }: { session: string; title: string }) {
  const { workspace } = usePage();
  const download = async () => {
    const { entries } = new Transcript(await readAll(workspace.id, session));
    const parts = [title, ...entries.map(describe)].map((part) => `${part}\n\n`);
    saveFile(new Blob(parts, { type: "text/plain;charset=utf-8" }), title, "txt");
  };
  return (
    <Button class="quiet" icon={Download} label="Download the transcript" onClick={download} />
  );
}

async function readAll(workspace: string, session: string): Promise<AgentEvent[]> {
  const pages: AgentEvent[][] = [];
  let before: number | undefined;
  do {
    const page = await readPage(workspace, session, before);
    pages.unshift(page.events);
    before = page.earlier;
  } while (before !== undefined);
  return pages.flat();
}

function describe(entry: Entry): string {
  switch (entry.type) {
    case "user":
    case "agent":
    case "thought":
      return `[${SPEAKERS[entry.type]}]\n${entry.text}`;
    case "tool":
      return `[Tool: ${statusName(text(entry.call.status))}]\n${describeCall(entry.call)}`;
    case "plan": {
      const steps = entry.steps.map(
        (step) => `${statusName(text(step.status))}: ${text(step.content)}`,
      );
      return `[Plan]\n${steps.join("\n")}`;
    }
    case "decision":
      return `[${entry.text}]${entry.call ? `\n${describeCall(entry.call)}` : ""}`;
    case "note":
      return `[${entry.text}]`;
  }
}

function describeCall(call: Fields): string {
  const { title, paths, diffs, input, output } = toolCall(call);
  const changes = diffs.map(
    ({ path, before, after }) => `${path} before:\n${before}\n${path} after:\n${after}`,
  );
  const lines = [title, ...paths, ...changes, input && `Input: ${input}`];
  return [...lines, output && `Output: ${output}`].filter(Boolean).join("\n");
}
