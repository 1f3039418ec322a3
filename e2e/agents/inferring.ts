// An ACP agent whose every action is chosen by a language model, served by llama.cpp at LLAMA_URL.
// Decoding is held to the shape of an action; which action, and all that it says, is the model's.
import { serve, type Turn } from "./core.ts";

const STEPS_PER_TURN = 4;

type Action =
  | { action: "write"; text: string; path: string }
  | { action: "read"; path: string }
  | { action: "run"; command: string }
  | { action: "complete_task" };

const shape = (action: string, ...fields: string[]) => ({
  type: "object",
  properties: {
    action: { const: action },
    ...Object.fromEntries(
      fields.map((field) => [field, { type: "string", minLength: 1, maxLength: 60 }]),
    ),
  },
  required: ["action", ...fields],
  additionalProperties: false,
});
const SCHEMA = {
  oneOf: [
    shape("write", "text", "path"),
    shape("read", "path"),
    shape("run", "command"),
    shape("complete_task"),
  ],
};

const example = (task: string, ...actions: Action[]) =>
  [...actions, { action: "complete_task" }].flatMap((action, index) => [
    { role: "user", content: index === 0 ? task : "Result: ok" },
    { role: "assistant", content: JSON.stringify(action) },
  ]);

const messages = [
  {
    role: "system",
    content: "Do each step of the task, one JSON action at a time. Then complete_task.",
  },
  ...example('Write "red" to colour.txt.', { action: "write", text: "red", path: "colour.txt" }),
  ...example("Run `make all`.", { action: "run", command: "make all" }),
  ...example(
    'Write "7" to src/n.\nRun `cat src/n`.',
    { action: "write", text: "7", path: "src/n" },
    { action: "run", command: "cat src/n" },
  ),
];

async function choose(signal: AbortSignal): Promise<Action> {
  const seed = Number(process.env.SEED) * 1000 + messages.length;
  const request = {
    messages,
    seed,
    temperature: 0.5,
    max_tokens: 200,
    response_format: { type: "json_schema", json_schema: { schema: SCHEMA } },
  };
  const response = await fetch(`${process.env.LLAMA_URL}/v1/chat/completions`, {
    method: "POST",
    body: JSON.stringify(request),
    signal,
  });
  const action: Action = JSON.parse((await response.json()).choices[0].message.content);
  messages.push({ role: "assistant", content: JSON.stringify(action) });
  return action;
}

function act(turn: Turn, action: Exclude<Action, { action: "complete_task" }>): Promise<string> {
  if (action.action === "write") return turn.write(action.path, action.text);
  return action.action === "read" ? turn.read(action.path) : turn.run(action.command);
}

serve(async (turn, prompt) => {
  // The last paragraph is the text, which is as much as so small a model can follow.
  const task = prompt.replace(/\n<\/github-\w+>\s*$/, "");
  messages.push({ role: "user", content: task.split("\n\n").at(-1)! });
  for (let step = 0; step < STEPS_PER_TURN && !turn.cancelled.signal.aborted; step++) {
    const action = await choose(turn.cancelled.signal);
    if (action.action === "complete_task") {
      await turn.tool("complete_task");
      break;
    }
    const result = await act(turn, action);
    messages.push({
      role: "user",
      content: `Result: ${["written", ""].includes(result) ? "ok" : result.slice(0, 200)}`,
    });
  }
  return "end_turn";
});
