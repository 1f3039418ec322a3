// Tools take arguments as models send them, and their schemas pass OpenAI's own converter for strict mode.
// pod-agent/api/tests/arguments.rs tries every spelling of every argument; this shows the results in real programs.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { cached, Mcp, run } from "../lib/peers.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

const OPENAI = "openai@7.79.0";
const EVERY_PERMISSION = ["browser", "desktop", "process", "spawn", "message", "workspace"];
/** Those that both OpenAI's strict mode and Gemini know. */
const KEYWORDS = [
  "type",
  "description",
  "enum",
  "anyOf",
  "properties",
  "required",
  "additionalProperties",
  "items",
  "minItems",
  "maxItems",
];
/** This is 0.55 of Playwright MCP's list, which `make bench` measures afresh. */
const BROWSER_LIST_BYTES = 11_659;
const FORM = `<input aria-label=Code><select aria-label=Size><option>S<option>42</select>
  <button oncontextmenu="this.textContent = 'Menu'; return false" onclick="this.textContent = 'Pressed'">Go</button>`;

const openai = await cached(OPENAI, (folder) =>
  run("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", OPENAI]),
);
const { toStrictJsonSchema } = createRequire(join(openai, "index.js"))("openai/lib/transform");

const site = await TestSite.start();
const pod = await Standalone.start({
  args: site.browserArgs.map((flag) => `--browser-arg=${flag}`),
});
after(async () => {
  await pod.stop();
  site.stop();
});

async function listTools(permissions: string[]) {
  await using mcp = await Mcp.agora(pod.url, (await pod.cursor({ permissions })).token);
  return (await mcp.client.listTools()).tools;
}

const tools = await listTools(EVERY_PERMISSION);
const schemaOf = (name: string): any => tools.find((tool) => tool.name === name)!.inputSchema;
const refOf = (snapshot: string, name: string) =>
  new RegExp(`\\[(\\w+)\\] \\w+ "${name}"`).exec(snapshot)![1];

function assertValid(schema: object, value: unknown): void {
  assert.equal(
    new AjvJsonSchemaValidator().getValidator(schema)(value).errorMessage,
    undefined,
    JSON.stringify(value),
  );
}

/** A schema and all those within it. */
function parts(schema: any): any[] {
  const inner = [
    ...Object.values(schema.properties ?? {}),
    ...(schema.anyOf ?? []),
    ...(schema.items ? [schema.items] : []),
  ];
  return [schema, ...inner.flatMap(parts)];
}

/** What a model in strict mode must send for `value`: every property, with null for those that it does not use. */
function inFull(schema: any, value: any): unknown {
  if (value === undefined) return null;
  const { properties, items } = schema.anyOf?.[0] ?? schema;
  if (items) return value.map((item: unknown) => inFull(items, item));
  if (!properties || typeof value === "string") return value;
  return Object.fromEntries(
    Object.keys(properties).map((name) => [name, inFull(properties[name], value[name])]),
  );
}

/** Calls a tool over REST with the arguments as written, since JavaScript cannot tell 1000.0 from 1000. */
async function overRest(agent: Caller, tool: string, json: string): Promise<string> {
  const reply: any = await (
    await agent.fetch(`W/tools/${tool}`, { method: "POST", body: json })
  ).json();
  return reply.text ?? reply.error;
}

async function overMcp(agent: Caller, tool: string, json: string): Promise<string> {
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "${tool}", "arguments": ${json}}}`;
  const reply: any = await (await agent.fetch("/mcp", { method: "POST", headers, body })).json();
  return reply.result.content[0].text;
}

for (const [transport, send] of Object.entries({ REST: overRest, MCP: overMcp })) {
  test(`over ${transport}, a value that can mean one thing is taken, and any other is refused by name`, async () => {
    const agent = await pod.cursor();
    const call = (tool: string, json: string) => send(agent, tool, json);
    const page = await call("browser_open", `{"url": "${site.page(FORM)}", "isolated": "false"}`);
    const tab = /tab:\d+/.exec(page)![0];
    assert.match(
      await call(
        "browser_fill",
        `{"ref": "${refOf(page, "Code")}", "text": 90210, "tab": "${tab}"}`,
      ),
      /90210/,
    );
    await call(
      "browser_select",
      `{"ref": "${refOf(page, "Size")}", "values": 42, "tab": ${tab.slice(4)}.0}`,
    );
    assert.equal(
      await agent.tool("browser_eval", { expression: "+document.querySelector('select').value" }),
      "42",
    );
    assert.match(
      await call(
        "browser_click",
        `{"ref": "${refOf(page, "Go")}", "button": "Right", "count": "1", "x": null}`,
      ),
      /Menu/,
    );
    assert.match(
      await call(
        "desktop_exec",
        `{"command": "echo", "args": " 007  1.50", "timeout_ms": 30000.0}`,
      ),
      / 007 {2}1\.50/,
    );
    assert.match(
      await call("desktop_exec", `{"command": "echo", "args": "[\\"one\\", 2]"}`),
      /one 2/,
    );
    assert.match(
      await call(
        "desktop_screenshot",
        `{"region": "{\\"x\\": 0, \\"y\\": 0, \\"width\\": 30.0, \\"height\\": \\"20\\"}"}`,
      ),
      /30x20/,
    );
    assert.match(await call("cursor_status", `{"status": "Thinking"}`), /thinking/);

    const refusals = [
      ["browser_wait", `{"timeout_ms": "3s"}`, `timeout_ms: expected a whole number, not "3s"`],
      [
        "browser_click",
        `{"ref": "e1", "button": "primary"}`,
        `button: expected one of left, middle, right, not "primary"`,
      ],
      [
        "browser_click",
        `{"ref": "e1", "count": -1}`,
        "count: expected a whole number from 0 to 255, not -1",
      ],
      [
        "browser_type",
        `{"text": 4111111111111111111111}`,
        "text: this number has too many digits to be read exactly; put it in quotes",
      ],
      ["browser_navigate", `{"url": null}`, "missing field `url`"],
      [
        "desktop_screenshot",
        `{"region": [0, 0, 9, 9]}`,
        "region: expected an object with the fields x, y, width, height, not a list",
      ],
      [
        "computer",
        `{"actions": [{"type": "click", "x": 1.5, "y": 1}]}`,
        "actions[0].x: expected a whole number, not 1.5",
      ],
    ] as const;
    for (const [tool, json, reason] of refusals)
      assert.equal(await call(tool, json), `bad arguments to ${tool}: ${reason}`);
  });
}

test("every tool's schema converts to strict mode, and has only what OpenAI and Gemini take", () => {
  assert.ok(tools.length > 50);
  for (const { name, inputSchema } of tools) {
    for (const part of parts(toStrictJsonSchema(inputSchema))) {
      const where = `${name}: ${JSON.stringify(part)}`;
      assert.deepEqual(
        Object.keys(part).filter((keyword) => !KEYWORDS.includes(keyword)),
        [],
        where,
      );
      assert.ok("type" in part !== "anyOf" in part, where);
      if (part.enum) assert.ok(part.type === "string" && !part.enum.includes(null), where);
      if (part.items || part.properties) assert.equal(typeof part.type, "string", where);
    }
    const nestedObjects = parts(inputSchema)
      .slice(1)
      .filter((part) => part.type === "object");
    assert.ok(
      nestedObjects.every((part) => Object.keys(part.properties).length > 0),
      name,
    );
  }
});

test("a call in strict mode, with null for all that it does not use, works as the short one does", async () => {
  const agent = await pod.cursor();
  await using mcp = await Mcp.agora(pod.url, agent.token);
  const strictly = (name: string, short: object) => {
    const strict = toStrictJsonSchema(schemaOf(name));
    const input = inFull(strict, short) as object;
    assertValid(strict, input);
    return mcp.call(name, input);
  };
  const page = await strictly("browser_open", { url: site.page(FORM) });
  assert.match(await strictly("browser_click", { ref: refOf(page, "Go") }), /Pressed/);
  const step = {
    tool: "fill",
    target: 'textbox "Code"',
    arguments: '{"text": "7", "submit": true}',
  };
  assert.match(await strictly("browser_steps", { steps: [step] }), /pressed Enter/);
  const repeatable: [string, object][] = [
    ["browser_snapshot", {}],
    ["browser_tabs", {}],
    ["desktop_screenshot", { region: { x: 0, y: 0, width: 30, height: 20 } }],
    ["desktop_exec", { command: "pwd" }],
    ["computer", { actions: [{ type: "move", x: 30, y: 40 }, { action: "cursor_position" }] }],
    ["board_read", {}],
  ];
  for (const [name, short] of repeatable)
    assert.equal(await strictly(name, short), await mcp.call(name, short));
  await strictly("cursor_spawn", { name: "child", budget: { max_depth: 1 } });
  assert.match(await strictly("cursor_list", {}), /child/);
  await strictly("cursor_complete", { result: "done" });
  assert.equal((await pod.admin.must("GET", `/v1/cursors/${agent.id}`)).result, "done");
});

test("a result is any JSON, for a client that checks the schema too, and is kept as it came", async () => {
  for (const result of [
    '{"a": 1}',
    "300",
    1.5,
    false,
    { price: "12", stops: [null, { at: "Lima" }], none: null },
    [["a", 1], [{ b: 2 }]],
  ]) {
    assertValid(schemaOf("cursor_complete"), { result });
    const agent = await pod.cursor();
    await agent.tool("cursor_complete", { result });
    assert.deepEqual((await pod.admin.must("GET", `/v1/cursors/${agent.id}`)).result, result);
  }
});

test("the list for a browser-only cursor stays small", async (t) => {
  const bytes = Buffer.byteLength(JSON.stringify(await listTools(["browser"])));
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes <= BROWSER_LIST_BYTES, `${bytes} bytes`);
});

test("a tool is closed to the world only if it can neither read a page nor start anything", () => {
  const open = tools.filter(({ annotations }) => annotations?.openWorldHint !== false);
  const isOfScreen = ({ name }: { name: string }) => /^(browser_|desktop_|computer)/.test(name);
  assert.deepEqual(open.filter(isOfScreen), tools.filter(isOfScreen));
  assert.deepEqual(
    open.filter((tool) => !isOfScreen(tool)).map(({ name }) => name),
    [
      "file_list",
      "file_read",
      "file_write",
      "cursor_spawn",
      "cursor_control",
      "workspace_create",
      "workspace_op",
    ],
  );
});

test("only tools that can end, remove or run something count as destructive", () => {
  const destructive = tools.filter(
    ({ annotations }) => !annotations?.readOnlyHint && annotations?.destructiveHint !== false,
  );
  const ofTeam = destructive
    .map(({ name }) => name)
    .filter((name) => !/^(browser_|desktop_|computer)/.test(name));
  assert.deepEqual(ofTeam, [
    "file_write",
    "cursor_spawn",
    "cursor_complete",
    "cursor_fail",
    "cursor_control",
    "workspace_op",
  ]);
  assert.ok(
    ["browser_click", "desktop_exec", "computer"].every((name) =>
      destructive.some((tool) => tool.name === name),
    ),
  );
});
