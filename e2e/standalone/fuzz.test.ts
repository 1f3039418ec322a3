// Seeded nonsense for every tool and route. The answer may be a refusal, but never a crash or an internal error.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

const SCALARS = [
  ...[0, 1, -1, 0.5, 255, 2 ** 31 - 1, -(2 ** 31), 2 ** 32 - 1, 2 ** 53, 1e308, true, false],
  ...[
    "",
    " ",
    "\0",
    "-",
    "--x",
    "../..",
    "tab:1",
    "win:0",
    "e1",
    "e99999999999",
    "parent",
    "ctrl+",
    "+",
    "é́😀\u202e",
    "%s{}",
    "9y",
    "x".repeat(5000),
  ],
];
/** Arguments that would only make the test wait, or run something. */
const FIXED: Record<string, unknown> = {
  wait_ms: 0,
  timeout_ms: 1,
  duration: 0,
  command: "true",
  repeat: 1,
};
const SLOW = /^(browser_wait|workspace_op|human_request|cursor_complete|cursor_fail)$/;

let seed = 1;
const pick = <T>(choices: T[]): T => choices[(seed = (seed * 48271) % 2147483647) % choices.length];

/** A value of about the schema's shape, so that most of them get past the parser. */
function nonsense(schema: any): unknown {
  if (pick([...Array(20).keys()]) === 0) return pick([...SCALARS, [], {}]);
  if (schema.anyOf) return nonsense(schema.anyOf[0]);
  if (schema.enum) return pick(schema.enum);
  if (schema.items) return Array.from({ length: pick([0, 1, 2]) }, () => nonsense(schema.items));
  if (schema.properties) {
    const given = Object.keys(schema.properties).filter(
      (name) => name in FIXED || schema.required?.includes(name) || pick([true, false, false]),
    );
    return Object.fromEntries(
      given.map((name) => [name, FIXED[name] ?? nonsense(schema.properties[name])]),
    );
  }
  const [type] = [schema.type].flat();
  const fitting = SCALARS.filter(
    (value) => typeof value === (type === "integer" ? "number" : type),
  );
  return pick(fitting.length > 0 ? fitting : SCALARS);
}

let site: TestSite;
let pod: Standalone;
before(async () => {
  site = await TestSite.start();
  pod = await Standalone.start({ args: site.browserArgs.map((flag) => `--browser-arg=${flag}`) });
});
after(async () => {
  await pod.stop();
  site.stop();
});

test("no arguments to any tool break the pod-agent", async () => {
  const agent = await pod.cursor({
    permissions: ["browser", "desktop", "process", "spawn", "message", "workspace"],
  });
  const listing = await agent.fetch("/mcp", {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
  });
  const { tools } = ((await listing.json()) as any).result;
  assert.ok(tools.length > 50);
  const url = site.page("<button>One</button><input>");
  await agent.tool("browser_open", { url });
  const broken = [];
  for (const { name, inputSchema } of tools.filter(({ name }: any) => !SLOW.test(name))) {
    for (let round = 0; round < 12; round++) {
      const input = nonsense(inputSchema) as object;
      const { status, body } = await agent.attempt(name, input);
      if (status === 500) broken.push([name, JSON.stringify(input).slice(0, 300), body.error]);
    }
  }
  assert.deepEqual(broken, []);
  assert.match(await (await pod.cursor()).tool("browser_open", { url }), /button "One"/);
});

test("no id, query or token breaks the pod-agent", async () => {
  const broken = [];
  for (const value of SCALARS.map((scalar) => encodeURIComponent(scalar))) {
    const queries = ["since", "last", "types", "workspace", "wake"].map(
      (name) => `/v1/events?${name}=${value}`,
    );
    for (const path of [
      `/v1/cursors/x${value}`,
      `/v1/workspaces/x${value}`,
      `W/files/x${value}`,
      ...queries,
    ]) {
      const { status, body } = await pod.admin.api("GET", path);
      if (status >= 500) broken.push([path.slice(0, 100), body.error]);
    }
    for (const prefix of ["agc_", "agv_", "aga_"]) {
      assert.equal(
        (
          await pod.admin.fetch("/v1/me", {
            headers: { authorization: `Bearer ${prefix}${value}.${value}` },
          })
        ).status,
        401,
      );
    }
  }
  assert.deepEqual(broken, []);
});
