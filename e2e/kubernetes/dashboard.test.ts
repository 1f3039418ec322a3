// The dashboard as a person meets it: in Chromium, through the Ingress with TLS, signed in with OIDC.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { api, eventually, Namespace, run } from "../lib/cluster.ts";
import {
  assertAccessible,
  assertInert,
  button,
  choose,
  DESKTOP,
  grant,
  HOSTILE,
  newPage,
  openTab,
  PHONE,
  signIn,
} from "../lib/dashboard.ts";
import { Desk, EVERY_PERMISSION, namespaceWithShop, SHOP } from "../lib/desk.ts";
import { FrontDoor } from "../lib/front-door.ts";

const ACCOUNTS = ["ana", "vic", "ada", "max"];
const FIRST_LOAD_BYTES = 150_000;
const LIVE = '.viewer[data-status="live"]';

let door: FrontDoor;
let ns: Namespace;
let link: string;

before(async () => {
  door = await FrontDoor.start(
    Object.fromEntries(ACCOUNTS.map((name) => [name, { email: `${name}@example.com` }])),
  );
  ns = await namespaceWithShop("dashboard");
  link = `#/workspaces/${ns.id("desk")}`;
  await ns.workspace("desk", {
    start: true,
    modules: [],
    network: { allow: ["shop", `shop.${ns.name}`] },
  });
  await Promise.all([
    grant(ns, "operator", "ana"),
    grant(ns, "viewer", "vic"),
    grant(ns, "admin", "ada"),
  ]);
});

after(() => Promise.all([door?.close(), ns?.delete()]));

async function agent(name: string, goal = ""): Promise<Desk> {
  return new Desk(
    ns,
    "desk",
    await ns.cursor(name, { workspace: "desk", goal, permissions: EVERY_PERMISSION }),
  );
}

/** Where the password field of the shopper's tab is on the workspace's screen, as fractions of it. */
async function passwordField(shopper: Desk): Promise<{ x: number; y: number }> {
  const expression = `(({ x, y }) => ({
    x: (screenX + x + 30) / screen.width,
    y: (screenY + outerHeight - innerHeight + y + 18) / screen.height,
  }))(document.forms[0].password.getBoundingClientRect())`;
  return JSON.parse(await shopper.tool("browser_eval", { expression }));
}

test("the first load is at most 150 kB, under a policy that allows only its own files", async (t) => {
  const page = await newPage(t, door);
  const policy = (await page.goto(door.url))?.headers()["content-security-policy"];
  assert.match(policy ?? "", /^default-src 'self';/);
  assert.doesNotMatch(policy ?? "", /unsafe/);
  await page.getByRole("link", { name: "Continue with single sign-on" }).waitFor();
  await assertAccessible(page);

  await signIn(page, door, "ana", link);
  await page.locator(LIVE).waitFor();
  const files = await page.evaluate(async () => {
    await document.fonts.ready;
    const loaded = [
      ...performance.getEntriesByType("navigation"),
      ...performance.getEntriesByType("resource"),
    ] as PerformanceResourceTiming[];
    return loaded
      .filter(({ name }) => !/\/(v1|auth)\//.test(name))
      .map(({ name, encodedBodySize }) => ({ name, bytes: encodedBodySize }));
  });
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  t.diagnostic(`first load: ${total} bytes`);
  assert.ok(
    files.some(({ name, bytes }) => name.endsWith(".js") && bytes > 0),
    JSON.stringify(files),
  );
  assert.ok(total <= FIRST_LOAD_BYTES, JSON.stringify(files));
});

for (const [name, device] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`on a ${name}, one press takes over from a waiting agent, which finishes once its password is typed`, async (t) => {
    const page = await newPage(t, door, device);
    await signIn(page, door, "ana");
    await page.getByRole("link", { name: "desk" }).waitFor();

    const [shopper, bystander] = await Promise.all([
      agent(`shopper-${name}`),
      agent(`bystander-${name}`),
    ]);
    // Each run has a host name, and so a login, of its own.
    await shopper.tool("browser_open", {
      url: device === PHONE ? `http://shop.${ns.name}/` : SHOP,
    });
    await shopper.tool("browser_fill", {
      ref: /\[(\w+)\] \w+ "User"/.exec(await shopper.tool("browser_snapshot"))![1],
      text: "demo",
    });
    const field = await passwordField(shopper);
    await bystander.tool("browser_open", { url: "data:text/html,In front" });
    const reason = "The shop asks for the password of demo.";
    const since = Number(/since: (\d+)/.exec(await shopper.tool("human_request", { reason }))![1]);
    const waiting = page
      .getByRole("region", { name: "Needs you" })
      .getByRole("listitem")
      .filter({ hasText: reason });
    await waiting.waitFor();
    await eventually("the count in the title", async () => (await page.title()).startsWith("(1)"));
    await assertAccessible(page);

    await button(waiting, "Take control")[device === PHONE ? "tap" : "click"]();
    await page.getByText("You have control", { exact: true }).waitFor();
    await page.getByRole("status").getByText(reason).waitFor();
    await assert.rejects(bystander.tool("browser_navigate", { url: SHOP }), /ana@example.com/);
    await assertAccessible(page);

    const canvas = page.locator(`${LIVE}[data-interactive="true"] canvas`);
    const { width, height } = (await canvas.boundingBox())!;
    await canvas.click({ position: { x: field.x * width, y: field.y * height } });
    // An on-screen keyboard sends text, and no key events.
    await page.keyboard[device === PHONE ? "insertText" : "type"]("correct horse");
    await page.keyboard.press("Enter");
    await eventually("the shop to accept it", async () =>
      (await shopper.tool("browser_snapshot")).includes("Signed in as demo"),
    );
    await button(page, "Done").click();

    await eventually("the agent to be told", async () =>
      (await shopper.tool("events_wait", { types: ["control.returned"], since })).includes(
        "ana@example.com",
      ),
    );
    await shopper.tool("cursor_complete", {
      result: /Order \d+ has shipped/.exec(await shopper.tool("browser_snapshot"))![0],
    });
    const finished = page.getByRole("article", { name: `shopper-${name}` });
    await finished.getByText("Done").waitFor();
    await finished.getByText("Order 1042 has shipped").waitFor();
    await bystander.tool("cursor_complete");
    await button(page, "Take control").waitFor();
  });
}

test("a takeover that is about to expire says so, and can be kept", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "admin", link);
  const desk = new Desk(ns, "desk", "");
  await page.locator(LIVE).waitFor();
  const first = await desk.operate("control-take", { ttl_ms: 59_000 });
  t.after(() => desk.operate("control-return"));
  await button(page, "Keep control").click();
  await button(page, "Keep control").waitFor({ state: "hidden" });
  const [kept] = (await desk.api("GET", "/locks")).body.items;
  assert.ok(
    Date.parse(kept.expires_at) > Date.parse(first.expires_at) + 200_000,
    JSON.stringify(kept),
  );
});

test("text from agents and pages stays text, and inside its box, in every panel", async (t) => {
  const page = await newPage(t, door, PHONE);
  const { token, id } = (
    await api("POST", "/v1/cursors", {
      body: { workspace: ns.id("desk"), name: HOSTILE, goal: HOSTILE },
    })
  ).body;
  t.after(() => api("DELETE", `/v1/cursors/${id}`));
  const hostile = new Desk(ns, "desk", token);
  const fileName = `<img src=x onerror="window.attacked=1">#?%.html`;
  await hostile.tool("browser_open", { url: SHOP });
  await hostile.tool("browser_eval", { expression: `document.title = ${JSON.stringify(HOSTILE)}` });
  await hostile.tool("cursor_report", { text: HOSTILE, percent: 50 });
  await hostile.tool("board_post", { kind: "claim", topic: HOSTILE, text: HOSTILE });
  await hostile.operate("checkpoint", { label: HOSTILE });
  await hostile.shell(`echo '<script>alert(1)</script>' > '${fileName}'`);
  await hostile.tool("human_request", { reason: HOSTILE });

  await signIn(page, door, "ana");
  await assertInert(page.getByRole("region", { name: "Needs you" }));
  await assertAccessible(page);
  await page.goto(`${door.url}/${link}`);
  await assertInert(page.getByRole("region", { name: "Screen" }));
  for (const tab of ["Cursors", "Board", "Events", "Tabs", "Checkpoints"]) {
    await assertInert(await openTab(page, tab));
    await assertAccessible(page);
  }
  const file = (await openTab(page, "Files")).getByRole("link", { name: fileName });
  const [download] = await Promise.all([page.waitForEvent("download"), file.click()]);
  assert.equal(await text(await download.createReadStream()), "<script>alert(1)</script>\n");
  await assertAccessible(page);
});

test("a copied MCP configuration works, and its cursor can be messaged, paused and cancelled", async (t) => {
  const page = await newPage(t, door, {
    ...DESKTOP,
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await signIn(page, door, "ana", link);
  await button(page, "Connect an agent").click();
  await page.getByLabel("Goal").fill("Count the pears");
  await page.getByLabel("Spawn").check();
  const cdp = page.getByLabel(/^CDP .*can read cookies/);
  assert.equal(await cdp.isChecked(), false);
  await cdp.check();
  await assertAccessible(page);
  await button(page, "Create token").click();
  const address = await page.getByRole("group", { name: "CDP address" }).innerText();
  const version = await page.evaluate(async (address) => {
    const socket = new WebSocket(address);
    socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: "Browser.getVersion" }));
    return new Promise<string>((resolve) => {
      socket.onmessage = ({ data }) => resolve(data);
      socket.onclose = () => resolve("closed");
    }).finally(() => socket.close());
  }, address);
  assert.match(version, /Chrome/);
  await button(page.getByRole("dialog"), "Copy").first().click();
  await button(page, "Copied").waitFor();
  const { url, headers } = JSON.parse(await page.evaluate(() => navigator.clipboard.readText()))
    .mcpServers.agora;
  await page.keyboard.press("Escape");

  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "cursor_spawn", arguments: { name: "helper" } },
  };
  const request = {
    method: "POST",
    headers: {
      ...headers,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    },
    body: JSON.stringify(call),
  };
  assert.equal(
    await page.evaluate(
      async ([url, request]) => (await fetch(url, { ...request, credentials: "omit" })).status,
      [url, request] as const,
    ),
    200,
  );
  const card = page.getByRole("article", { name: "assistant" });
  const child = page
    .getByRole("listitem")
    .filter({ has: card })
    .getByRole("list")
    .getByRole("article", { name: "helper" });
  await child.waitFor();

  const assistant = new Desk(ns, "desk", headers.Authorization.replace("Bearer ", ""));
  await choose(page, "assistant", "Send a message…");
  await page.getByRole("textbox", { name: "Message" }).fill("Only the ripe ones");
  await button(page, "Send").click();
  await page.getByText("It is in the inbox of assistant.").waitFor();
  assert.match(await assistant.tool("cursor_inbox"), /Only the ripe ones/);
  await choose(page, "assistant", "Pause");
  await child.getByText("Paused").waitFor();
  await assert.rejects(assistant.tool("browser_open", { url: SHOP }), /paused/);
  await choose(page, "assistant", "Cancel…");
  await button(page, "Cancel cursor").click();
  await child.getByText("Cancelled", { exact: true }).waitFor();
});

test("an uploaded file reaches its folder, and a checkpoint brings a tab back", async (t) => {
  const [page, clerk] = await Promise.all([newPage(t, door), agent("clerk")]);
  await clerk.shell("mkdir 'in box'");
  await clerk.tool("browser_open", { url: `${SHOP}?kept` });
  await signIn(page, door, "ana", `${link}?tab=files`);
  await button(page, "in box").click();
  await page.getByText("This folder is empty").waitFor();
  await page.locator("input[type=file]").setInputFiles({
    name: "peras ñ.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("three pears"),
  });
  await page.getByRole("link", { name: "peras ñ.txt" }).waitFor();
  assert.match(await clerk.shell("cat 'in box/peras ñ.txt'"), /three pears/);

  const checkpoints = await openTab(page, "Checkpoints");
  await button(page, "Take checkpoint").click();
  await page.getByLabel("Label").fill("With the tab");
  await page.keyboard.press("Enter");
  const restore = button(
    checkpoints.getByRole("listitem").filter({ hasText: "With the tab" }),
    "Restore",
  );
  await restore.waitFor();
  await clerk.tool("browser_action", { action: "close" });
  await restore.click();
  await button(page.getByRole("dialog"), "Restore").click();
  await (await openTab(page, "Tabs")).getByText(`${SHOP}?kept`).waitFor();
});

test("a viewer watches and shares, is offered no control, and sees no other namespace", async (t) => {
  await using other = await Namespace.create("hidden");
  await other.workspace("secret");
  const page = await newPage(t, door);
  await signIn(page, door, "vic");
  await page.getByText("1 workspace ·").waitFor();
  await page.goto(`${door.url}/#/workspaces/${other.id("secret")}`);
  await page.getByText("You may not see this workspace").waitFor();
  await page.goto(`${door.url}/${link}`);
  await page.locator(`${LIVE}[data-interactive="false"]`).waitFor();
  assert.equal(
    await page.getByRole("button", { name: /Take control|Connect an agent|Actions for/ }).count(),
    0,
  );

  await button(page, "Share").click();
  assert.equal(await page.getByRole("checkbox").count(), 0);
  await button(page, "Create link").click();
  const shared = await page.getByRole("group", { name: "Share link" }).innerText();
  await assertAccessible(page);
  const guest = await newPage(t, door);
  await guest.goto(shared);
  await guest.locator(`${LIVE}[data-interactive="false"]`).waitFor();
});

test("looking at a suspended workspace wakes nothing, and Resume does", async (t) => {
  const page = await newPage(t, door);
  const waking: string[] = [];
  const note = (url: string) => /\/v1\/(?!.*wake=0)/.test(url) && waking.push(url);
  page.on("request", (request) => request.method() === "GET" && note(request.url()));
  page.on("websocket", (socket) => note(socket.url()));
  await signIn(page, door, "ana", `${link}?tab=events`);
  await page.locator(LIVE).waitFor();
  await choose(page, "desk", "Suspend");
  await button(page.getByRole("dialog"), "Suspend").click();
  await button(page, "Resume").waitFor();
  await page.reload();
  await button(page, "Resume").waitFor();

  // The arrow keys visit every panel.
  await page.getByRole("tab", { name: "Cursors" }).click();
  await page.getByRole("article", { name: "clerk" }).waitFor();
  for (const name of ["Agent", "Autonomy", "Board", "Events", "Tabs", "Files", "Checkpoints"]) {
    await page.keyboard.press("ArrowDown");
    await page.getByRole("tabpanel", { name }).getByText("Shown while it runs").waitFor();
  }
  await assertAccessible(page);
  assert.deepEqual(waking, []);
  assert.equal((await ns.find("workspace/desk")).status.phase, "Suspended");
  assert.deepEqual(await ns.pods("desk"), []);

  await button(page, "Resume").click();
  await page.locator(LIVE).waitFor();
  await page.getByText("With the tab").waitFor();
});

test("an admin creates, forks and deletes workspaces, and a refusal is shown in the form", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "ada");
  await button(page, "New workspace").click();
  await page.getByLabel("Name", { exact: true }).fill("desk");
  await button(page, "Create").click();
  await page.getByRole("dialog").getByRole("alert").getByText("already exists").waitFor();
  await assertAccessible(page);
  await page.getByLabel("Name", { exact: true }).fill("fresh");
  await page.getByLabel("Screen").selectOption("1024×768");
  await button(page, "Create").click();
  await page.getByText("Not started yet").waitFor();
  assert.equal((await ns.find("workspace/fresh")).spec.width, 1024);

  await choose(page, "fresh", "Fork…");
  await button(page, "Fork").click();
  await page.getByRole("heading", { name: "fresh-fork" }).waitFor();
  assert.equal((await ns.find("workspace/fresh-fork")).spec.forkFrom.workspace, "fresh");
  for (const name of ["fresh-fork", "fresh"]) {
    await choose(page, name, "Delete…");
    await button(page, "Delete").click();
    await page.getByText(`Deleted ${name}.`).waitFor();
  }
  await page.getByText("1 workspace ·").waitFor();

  await ns.workspace("orphan", { start: true, forkFrom: { workspace: "gone" } });
  await page.getByRole("link", { name: "orphan" }).click();
  await page
    .getByRole("status")
    .filter({ hasText: "It cannot start" })
    .getByText(/names the Workspace gone/)
    .waitFor();
  await ns.kubectl("delete", "workspace/orphan");
  await page.getByText("This workspace does not exist").waitFor();
});

test("an ended session leads to sign-in and back to the same page, and signing out ends one", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "ana", `${link}?tab=board`);
  await page.context().clearCookies();
  await page.getByText("Your session has ended").waitFor();
  await page.getByText("Use a token instead").click();
  await page.getByLabel("Token").fill("not-a-token");
  await button(page, "Sign in").click();
  await page.locator("form").getByRole("alert").waitFor();
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await door.answerProvider(page, "ana");
  await page.getByRole("tabpanel", { name: "Board" }).waitFor();

  await button(page, "Signed in as ana@example.com").click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in to Agora" }).waitFor();
  assert.equal(await page.evaluate(async () => (await fetch("/v1/me")).status), 401);
});

test("a page that loses the gateway says so, and catches up when it is back", async (t) => {
  await ns.workspace("before");
  const page = await newPage(t, door);
  await signIn(page, door, "ana");
  await page.getByRole("link", { name: "before" }).waitFor();
  const scale = (replicas: number) =>
    door.kubectl("scale", `deployment/${door.release}-gateway`, `--replicas=${replicas}`);
  t.after(() => scale(1).then(() => door.answering()));
  await scale(0);
  await page.getByRole("alert").getByText("Disconnected").waitFor();
  await Promise.all([ns.kubectl("delete", "workspace/before"), ns.workspace("after")]);
  await scale(1);
  await page.getByRole("link", { name: "after" }).waitFor();
  assert.equal(
    await page.getByRole("link", { name: "before" }).or(page.getByRole("alert")).count(),
    0,
  );
});

test("a thousand workspaces arrive live, are paged, and are found by name and namespace", async (t) => {
  await using crowd = await Namespace.create("crowd");
  await grant(crowd, "viewer", "max");
  const page = await newPage(t, door);
  await signIn(page, door, "max");
  await page.getByText("No workspaces yet").waitFor();
  await assertAccessible(page);

  const workspace = (index: number) => ({
    apiVersion: "agora.dev/v1alpha1",
    kind: "Workspace",
    metadata: { name: `w${index + 1}` },
    spec: {},
  });
  const batches = Map.groupBy(
    Array.from({ length: 1000 }, (_, index) => workspace(index)),
    (_, index) => index % 4,
  ).values();
  const create = (items: object[]) =>
    run(
      "kubectl",
      ["create", "--validate=false", "--namespace", crowd.name, "--filename", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    );
  await Promise.all(batches.map(create));
  await page.getByText("1,000 workspaces").waitFor();
  await grant(ns, "viewer", "max");
  await eventually("the second namespace", async () => {
    await page.reload();
    await page.getByLabel("Namespace", { exact: true }).waitFor();
    return (await page.getByRole("option", { name: ns.name }).count()) === 1;
  });

  const names = page.getByRole("table").getByRole("link");
  const shown = (expected: string[]) =>
    eventually(
      `the rows ${expected}`,
      async () => String(await names.allInnerTexts()) === String(expected),
    );
  await page.getByLabel("Namespace", { exact: true }).selectOption(crowd.name);
  await page.getByText("1–50 of 1,000").waitFor();
  await button(page, "Next page").click();
  await shown(Array.from({ length: 50 }, (_, index) => `w${index + 51}`));
  await page.keyboard.type("/w100");
  await shown(["w100", "w1000"]);
  await crowd.kubectl("delete", "workspace/w100");
  await shown(["w1000"]);
  await button(page, "Running").click();
  await page.getByText("No workspace matches").waitFor();
});
