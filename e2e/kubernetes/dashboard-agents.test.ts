// The dashboard's Agent and Autonomy tabs and its logs, against the scripted ACP agent in a module's container.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { TOKEN } from "../agents/github.ts";
import { api, kubectl, Namespace, REPO } from "../lib/cluster.ts";
import {
  assertAccessible,
  assertInert,
  button,
  grant,
  HOSTILE,
  newPage,
  openTab,
  PHONE,
  signIn,
} from "../lib/dashboard.ts";
import { Desk } from "../lib/desk.ts";
import { FrontDoor } from "../lib/front-door.ts";

const LOGIN = String.raw`printf 'https://example.test/authorize\nPaste code here if prompted > '; read code; [ "$code" = right ] && echo "sk-test-oat-0123456789abcdef"`;

const ns = await Namespace.create("dashboard");
const desk = new Desk(ns, "desk", "");
const link = `#/workspaces/${ns.id("desk")}`;
const github = spawn("e2e/cluster/in", [process.execPath, "e2e/agents/github-on-node.ts"], {
  cwd: REPO,
  stdio: ["pipe", "pipe", "inherit"],
});
const [githubUrl] = await once(createInterface(github.stdout), "line");
const switchOffAutonomy = () => api("PUT", "/v1/autonomy", { body: { enabled: false } });
let door: FrontDoor;

before(async () => {
  const commands = {
    acp: { command: ["node", "/app/scripted.mjs"] },
    login: {
      command: ["sh", "-c", LOGIN],
      token: { prefix: "sk-test-oat-", variable: "TEST_OAUTH_TOKEN" },
    },
  };
  const spec = {
    displayName: "Coder",
    enabled: true,
    image: "localhost/agora-example:latest",
    env: { NEEDS_SIGN_IN: "1" },
    ...commands,
  };
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "AgentModule",
    metadata: { name: ns.name },
    spec,
  });
  await ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "github", labels: { "agora.dev/usable": "true" } },
    stringData: { token: TOKEN },
  });
  await ns.workspace("desk", {
    start: true,
    network: { allow: [new URL(githubUrl).host] },
    repository: { url: `${githubUrl}/acme/shop.git`, secretName: "github" },
  });
  await Promise.all([grant(ns, "operator", "ana"), switchOffAutonomy()]);
  door = await FrontDoor.start({ ana: { email: "ana@example.com" } });
});

after(() =>
  Promise.all([
    github.stdin.end(),
    door?.close(),
    ns.delete(),
    kubectl("delete", "agentmodule", ns.name),
    switchOffAutonomy(),
  ]),
);

async function prompt(page: Page, ...lines: string[]): Promise<void> {
  await page.getByText("Ready", { exact: true }).waitFor();
  await page.getByRole("textbox", { name: "Prompt" }).fill(lines.join("\n"));
  await button(page, "Send").click();
}

test("a launched agent's log is followed as it grows, and stays text", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "ana", link);
  await button(page, "Connect an agent").click();
  await page.getByLabel("Runs").selectOption("command");
  await page
    .getByRole("textbox", { name: "Command" })
    .fill(`echo '${HOSTILE}'; until [ -e ~/go ]; do sleep 0.1; done; echo out of cheese; exit 3`);
  await button(page, "Launch").click();
  await button(page, "Log of assistant").click();
  const log = page.getByRole("log", { name: "Log" });
  await assertInert(log);
  await assertAccessible(page);
  assert.equal((await desk.api("PUT", "/files/go", {})).status, 200);
  await log.getByText("out of cheese").waitFor();
  await page.getByText("End of the log.").waitFor();
  await page.keyboard.press("Escape");
  await page
    .getByRole("article", { name: "assistant" })
    .getByText("Failed", { exact: true })
    .waitFor();
});

test("a module that is off is enabled from its row", async (t) => {
  const page = await newPage(t, door);
  t.after(() => api("PUT", "/v1/modules/codex", { body: { enabled: false } }));
  await signIn(page, door, "admin", `${link}?tab=agent`);
  const row = page
    .getByRole("list", { name: "Agents" })
    .getByRole("listitem")
    .filter({ hasText: "Codex" });
  await row.getByText("Off", { exact: true }).waitFor();
  await assertAccessible(page);
  await button(row, "Enable").click();
  await page.getByRole("dialog").getByText("for the whole cluster").waitFor();
  await button(page, "Enable everywhere").click();
  await button(row, "Restart workspace").waitFor();
});

test("on a phone, the queue leads to an agent's sign-in and to its permission request", async (t) => {
  const page = await newPage(t, door, PHONE);
  await signIn(page, door, "ana", `${link}?tab=agent`);
  await button(page.getByRole("listitem").filter({ hasText: "Coder" }), "Start").tap();
  await page.getByText("Waiting for sign-in", { exact: true }).waitFor();
  const queue = page.getByRole("region", { name: "Needs you" });
  await page.getByRole("link", { name: "All workspaces" }).tap();
  await queue.getByRole("link", { name: "Sign in" }).tap();
  await button(page, "Sign in").tap();
  assert.equal(
    await page.getByRole("link", { name: "Open example.test" }).getAttribute("href"),
    "https://example.test/authorize",
  );
  await page.getByLabel("Code", { exact: true }).fill("right");
  await assertAccessible(page);
  await button(page, "Submit code").tap();

  await prompt(
    page,
    'Title "Count the pears".',
    "Plan Look, Count.",
    `Say "${HOSTILE}".`,
    "@disguised echo pears | wc -c",
  );
  const card = page.getByRole("region", { name: "Permission request" });
  await card.getByText("echo pears | wc -c").waitFor();
  await page.getByRole("link", { name: "All workspaces" }).tap();
  await queue.getByRole("link", { name: "Review" }).tap();
  await card.waitFor();
  await page.getByText(HOSTILE, { exact: true }).waitFor();
  assert.deepEqual(
    await page.getByRole("list", { name: "Plan" }).getByRole("listitem").allInnerTexts(),
    ["Look", "Count"],
  );
  await assertInert(page.getByRole("log", { name: "Transcript" }));
  await assertAccessible(page);
  await button(card, "Allow once").tap();
  await page.getByText("Allowed by ana@example.com.").waitFor();
  await page.getByRole("img", { name: "Completed" }).waitFor();
});

test("a turn can be cancelled, and a session that died is resumed from the history with each message once", async (t) => {
  const page = await newPage(t, door);
  await signIn(page, door, "ana", `${link}?tab=agent`);
  await prompt(page, 'Say "Waiting".', "@wait");
  await page.getByText("Waiting", { exact: true }).waitFor();
  await button(page, "Cancel the turn").click();
  await page.getByText("The turn was cancelled.").waitFor();
  await prompt(page, "@die");
  await page
    .getByRole("alert")
    .getByText(/out of cheese/)
    .waitFor();
  await assertAccessible(page);

  await button(page, "New session and history").click();
  await button(
    page
      .getByRole("list", { name: "History" })
      .getByRole("listitem")
      .filter({ hasText: "Count the pears" }),
    "Resume",
  ).click();
  await prompt(page, 'Say "Back".');
  await page.getByText("Back", { exact: true }).waitFor();
  assert.equal(await page.getByText("Waiting", { exact: true }).count(), 1);
  await button(page, "Stop the session").click();
  await page.getByText("Stopped", { exact: true }).waitFor();
});

test("the checklist is satisfied from its rows, and then the loop is activated and cancelled", async (t) => {
  github.stdin.write(
    `${JSON.stringify({
      "acme/shop": [
        { number: 1, title: HOSTILE, body: "Run `true`." },
        { number: 2, title: "Refuse", body: "@stop refusal" },
        { number: 3, title: "Wait", body: "@wait" },
      ],
    })}\n`,
  );
  const page = await newPage(t, door);
  await signIn(page, door, "admin", link);
  const panel = await openTab(page, "Autonomy");
  const submit = async (verb: string) => {
    await assertAccessible(page);
    await button(page.getByRole("dialog"), verb).click();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  };
  await button(panel, "Connect").click();
  await page.getByLabel("Repository").fill("acme/shop");
  await page.getByLabel("Token", { exact: true }).fill(TOKEN);
  await page.getByLabel("API address").fill(githubUrl);
  await page.getByRole("dialog").getByText("Agora pushes each completed task's branch").waitFor();
  await submit("Connect");
  await panel.getByText("Agora may push and open pull requests").waitFor();
  await button(panel, "Bind").click();
  await page.getByRole("dialog").getByRole("combobox").selectOption(ns.name);
  await submit("Save");
  await button(panel, "Set policy").click();
  await button(page, "Add a rule").click();
  await page.getByLabel("Id", { exact: true }).fill("run-true");
  await page.getByLabel("Kind").selectOption("execute");
  await page.getByLabel("Scopes").fill("true");
  await submit("Save");
  assert.deepEqual((await desk.api("GET", "/agent/policy")).body.rules, [
    { id: "run-true", kind: "execute", decision: "allow", scopes: ["true"] },
  ]);
  assert.ok(await button(panel, "Activate").isDisabled());
  await button(panel, "Enable autonomy").click();
  await submit("Enable everywhere");

  // The first task finds its commit on its branch already, with text that its issue could not hold.
  const commit = `cd ~/shop; git switch -qc agora/issue-1; printf '%s\\n' "$0" > page.html; git add .
    git -c user.name=Ana -c user.email=ana@example.com commit -qm Page; git switch -q -`;
  await desk.operate("tools/desktop_exec", { command: "sh", args: ["-ec", commit, HOSTILE] });
  await button(panel, "Activate").click();
  const [loop, runs] = [
    panel.getByRole("region", { name: "Loop" }),
    panel.getByRole("list", { name: "Runs" }),
  ];
  await button(loop, "Retry #2").click();
  await runs.getByText("Failed", { exact: true }).nth(1).waitFor();
  await button(loop, "Look now").click();
  await loop.getByText("#3 Wait").waitFor();
  await runs.getByText("Completed", { exact: true }).waitFor();
  await assertInert(runs);
  await runs.getByRole("link", { name: /^Pull request #\d+$/ }).waitFor();
  await runs.getByText(`agora fetch ${ns.id("desk")} agora/issue-1`).waitFor();
  await button(runs, "Show diff").last().click();
  await assertInert(page.getByRole("region", { name: "Committed", exact: true }));
  await submit("Close");
  await button(loop, "Cancel").click();
  await submit("Cancel the task");
  await loop.getByText("Cancelled", { exact: true }).waitFor();
  await loop.getByText("Inactive").waitFor();
  await assertAccessible(page);

  await button(panel, "Change delivery").click();
  await page.getByRole("combobox", { name: "Delivery" }).selectOption("none");
  await submit("Save");
  await panel.getByText("Agora pushes nothing.").waitFor();

  await button(panel.getByRole("listitem").filter({ hasText: "GitHub accepts" }), "Change").click();
  await page.getByText("Delivery stays as it is.").waitFor();
  const answered = Promise.withResolvers<void>();
  await page.getByLabel("Token", { exact: true }).fill("wrong");
  await page.route("**/host-connection", (route) => answered.promise.then(() => route.continue()));
  await button(page.getByRole("dialog"), "Connect").click();
  await page.getByRole("dialog").getByText("Checking with GitHub").waitFor();
  answered.resolve();
  await page.getByText("The earlier connection is kept.").waitFor();
  await button(page, "Disconnect").click();
  await page.getByRole("dialog", { name: "Disconnect from GitHub?" }).waitFor();
  await submit("Disconnect");
  await panel.getByText("Connect the workspace to GitHub.").waitFor();
});
