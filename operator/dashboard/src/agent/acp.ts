// Reads ACP payloads. They reach the page as the agent wrote them, so any field may be missing or of another type.
import { json } from "../ui/format.ts";

export type Fields = Record<string, unknown>;

export const fields = (value: unknown): Fields =>
  typeof value === "object" && value !== null ? (value as Fields) : {};
export const text = (value: unknown) => (typeof value === "string" ? value : "");
export const list = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fields) : []);

/** A content block. Pictures and resources are named, and never loaded. */
export function blockText(value: unknown): string {
  const block = fields(value);
  if (block.type === "text") return text(block.text);
  return `[${[text(block.type), text(block.uri) || text(fields(block.resource).uri)].filter(Boolean).join(": ")}]`;
}

const STATUSES = new Map(
  Object.entries({ in_progress: "In progress", completed: "Completed", failed: "Failed" }),
);

/** Of a tool call or a step of a plan. */
export const statusName = (status: string) => STATUSES.get(status) ?? "Pending";

export interface ToolCall {
  title: string;
  kind: string;
  status: string;
  paths: string[];
  /** What the tool was given, which unlike its title says what it will really do. */
  input: string;
  output: string;
  diffs: { path: string; before: string; after: string }[];
}

export function toolCall(call: Fields): ToolCall {
  const content = list(call.content);
  const said = content
    .filter(({ type }) => type === "content")
    .map((part) => blockText(part.content))
    .join("\n");
  return {
    title: text(call.title) || "A tool call",
    kind: text(call.kind),
    status: text(call.status) || "pending",
    paths: list(call.locations).map(({ path }) => text(path)),
    input: inputText(call.rawInput),
    output: said || (call.rawOutput == null ? "" : json(call.rawOutput)),
    diffs: content
      .filter(({ type }) => type === "diff")
      .map((diff) => ({
        path: text(diff.path),
        before: text(diff.oldText),
        after: text(diff.newText),
      })),
  };
}

/** A lone command is shown as one. With any other field beside it, nothing is left out. */
function inputText(input: unknown): string {
  const { command, description, ...rest } = fields(input);
  if (typeof command === "string" && Object.keys(rest).length === 0) return command;
  return input == null || json(input) === "{}" ? "" : json(input);
}

/** An update to a tool call names only what changed. */
export const updated = (call: Fields, update: Fields): Fields => ({
  ...call,
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => value != null)),
});
