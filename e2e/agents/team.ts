// A launched agent. With the goal "lead" it launches three of itself in worktrees; each of those shows a page of its own.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const { AGORA_URL, AGORA_TOKEN, AGORA_WORKSPACE, AGORA_GOAL, MODULE, PORT } = process.env;

async function tool(name: string, input: object) {
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${AGORA_TOKEN}` },
    body: JSON.stringify(input),
  };
  const response = await fetch(
    `${AGORA_URL}/v1/workspaces/${AGORA_WORKSPACE}/tools/${name}`,
    request,
  );
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function lead(): Promise<unknown> {
  const spawn = async (goal: string) =>
    (await tool("cursor_spawn", { goal, launch: { adapter: MODULE }, worktree: { branch: goal } }))
      .data.id;
  const cursors = await Promise.all(["red", "green", "blue"].map(spawn));
  for (;;) {
    const children: { ended_at?: string; result?: string; reason?: string }[] = (
      await tool("cursor_wait", { cursors })
    ).data;
    if (children.every((child) => child.ended_at))
      return children.map((child) => child.result ?? child.reason);
  }
}

async function show(): Promise<unknown> {
  const page = `${AGORA_GOAL} ${readFileSync("README", "utf8")} ${PORT} ${process.cwd()}`;
  await once(
    createServer((_, response) => response.end(page))
      .listen(Number(PORT), "127.0.0.1")
      .unref(),
    "listening",
  );
  await tool("browser_open", { url: `http://127.0.0.1:${PORT}/` });
  const { text } = await tool("browser_snapshot", {});
  return text.includes(page) ? page : text;
}

await tool("cursor_complete", { result: await (AGORA_GOAL === "lead" ? lead() : show()) });
process.exit();
