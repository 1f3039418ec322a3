import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { refOf, tabOf } from "../lib/browser-agent.ts";
import { eventually } from "../lib/poll.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

let site: TestSite;
let pod: Standalone;
before(async () => {
  site = await TestSite.start();
  pod = await Standalone.start({ args: site.browserArgs.map((flag) => `--browser-arg=${flag}`) });
});
afterEach(() => pod.admin.must("POST", "W/control-return"));
after(async () => {
  await pod.stop();
  site.stop();
});

const browserWindow = () =>
  eventually("Chromium's window", async () =>
    (await pod.admin.data("desktop_windows")).find(({ browser }: any) => browser),
  );

test("a lock on a tab guards its window, and the reverse", async () => {
  const [holder, other] = [await pod.cursor(), await pod.cursor()];
  const tab = tabOf(await holder.tool("browser_open", { url: site.page("<button>Pay</button>") }));
  const window = await browserWindow();
  const lock = await holder.data("control_surface", {
    op: "acquire",
    surface: `tab:${tab}`,
    ttl_ms: 600_000,
  });
  assert.equal(lock.priority, 10);
  const click = { x: window.x + 300, y: window.y + 300 };
  for (const reply of [
    await other.attempt("desktop_click", click),
    await other.attempt("browser_eval", { tab, expression: "1" }),
  ]) {
    assert.deepEqual([reply.status, reply.body.lock], [409, lock]);
  }
  await holder.tool("desktop_click", click);
  await pod.admin.tool("desktop_click", click);
  await holder.tool("control_surface", { op: "release", surface: `tab:${tab}` });

  await other.tool("control_surface", {
    op: "acquire",
    surface: `win:${window.id}`,
    ttl_ms: 600_000,
  });
  assert.equal(
    (await holder.attempt("browser_press", { keys: "Enter" })).body.lock.surface,
    `win:${window.id}`,
  );
  assert.match(await holder.tool("browser_snapshot"), /Pay/);
  await other.tool("cursor_complete");
  await holder.tool("browser_press", { keys: "Enter" });
  await holder.tool("cursor_complete");
  assert.deepEqual((await pod.admin.must("GET", "W/locks")).items, []);
  assert.ok(!(await pod.admin.must("GET", "W/tabs")).items.some(({ owner }: any) => owner));
});

test("once control is taken, no more of an agent's typing lands in the browser", async () => {
  const agent = await pod.cursor();
  const page = await agent.tool("browser_open", {
    url: site.page(`<textarea aria-label="Notes" onkeydown="fetch('/status/200')"></textarea>`),
  });
  const length = async () =>
    await pod.admin.tool("browser_eval", {
      tab: tabOf(page),
      expression: "document.querySelector('textarea').value.length",
    });
  await agent.tool("browser_click", { ref: refOf(page, "Notes") });
  const typing = agent.attempt("browser_type", { text: "abcdefghij".repeat(190) });
  await eventually("typing to begin", () => site.requests.includes("/status/200"), {
    intervalMs: 1,
  });

  await pod.admin.must("POST", "W/control-take");
  const atTakeover = await length();
  assert.equal((await typing).body.lock.surface, "workspace");
  assert.equal((await agent.attempt("browser_eval", { expression: "1" })).status, 409);
  assert.equal((await agent.attempt("desktop_key", { keys: "a" })).status, 409);
  await agent.tool("browser_screenshot");
  assert.equal(await length(), atTakeover);
  await pod.admin.must("POST", "W/control-return");
  await agent.tool("cursor_complete");
});

test("taking control ends a program that an agent is running", async () => {
  const agent = await pod.cursor();
  const running = agent.attempt("desktop_exec", {
    command: "sh",
    args: ["-c", "echo $$ > pid; exec sleep 45"],
    timeout_ms: 50_000,
  });
  const pid = await eventually(
    "it to start",
    async () => Number(await readFile(join(pod.home, "pid"), "utf8")) || undefined,
  );
  await pod.admin.must("POST", "W/control-take");
  assert.match((await running).body.error, /stopped partway: admin has taken control/);
  await eventually(
    "it to end",
    () =>
      readFile(`/proc/${pid}/stat`).then(
        () => false,
        () => true,
      ),
    { timeoutMs: 20_000 },
  );
});

test("five children split twenty items, and one is unblocked by a takeover", async () => {
  const item = site.page("<h1>Item</h1><button>Archive</button>");
  const guarded =
    site.page(`<iframe src="http://www.google.com/recaptcha/api2/anchor?size=normal" width="304" height="78"></iframe>
    <button onclick="location = '${item}'">Solve</button>`);
  const lead = await pod.cursor({ name: "lead" });

  async function work(child: Caller) {
    const finished = [];
    await child.tool("browser_open", { url: "about:blank" });
    for (let n = 0; n < 20; n++) {
      const topic = `item ${n}`;
      if ((await child.attempt("board_post", { kind: "claim", topic })).status === 409) continue;
      const act = (tool: string, input: object) => eventually(tool, () => child.tool(tool, input));
      let page = await act("browser_navigate", { url: n === 7 ? guarded : item });
      if (page.includes("CHALLENGE DETECTED")) {
        await child.tool("human_request", { reason: "Solve the CAPTCHA" });
        while (
          !(await child.tool("events_wait", { types: ["control.returned"] })).includes(
            "control.returned by",
          )
        );
        page = await child.tool("browser_snapshot");
      }
      await act("browser_click", { ref: refOf(page, "Archive") });
      await child.tool("board_post", { kind: "done", topic });
      finished.push(n);
    }
    await child.tool("cursor_complete", { result: finished });
  }

  async function person() {
    const waiting = await eventually(
      "a request",
      async () => (await pod.admin.must("GET", "W")).needs_you[0],
    );
    assert.equal(waiting.reason, "Solve the CAPTCHA");
    await pod.admin.must("POST", "W/control-take");
    const tab = (await pod.admin.must("GET", "W/tabs")).items.find(
      ({ owner }: any) => owner === waiting.cursor,
    ).id;
    await pod.admin.tool("browser_click", {
      tab,
      ref: refOf(await pod.admin.tool("browser_snapshot", { tab }), "Solve"),
    });
    await pod.admin.must("POST", "W/control-return");
  }

  const children = await Promise.all(
    [1, 2, 3, 4, 5].map((n) => lead.cursor({ name: `child ${n}`, permissions: ["browser"] })),
  );
  await Promise.all([...children.map(work), person()]);
  const results = (await lead.data("cursor_wait")).flatMap(({ result }: any) => result);
  assert.deepEqual(
    results.toSorted((a: number, b: number) => a - b),
    [...Array(20).keys()],
  );
  const { items } = await lead.must("GET", "/v1/events?types=browser.challenge.detected");
  assert.equal(items.length, 1);
});
