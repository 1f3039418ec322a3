// Chromium's accessibility tree is the oracle for the roles, names and states in snapshots of real applications.
// A second Chromium shows each page at the same size. Every difference must be one that lib/oracle/kept.ts explains.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";
import { LOOPBACK_ONLY, loopbackWorkspace } from "../lib/applications/application.ts";
import { startCodeServer } from "../lib/applications/code-server.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { Job } from "../lib/applications/job.ts";
import { startJupyterLab } from "../lib/applications/jupyterlab.ts";
import { printPdf, startPdfSite } from "../lib/applications/pdf.ts";
import { compare, explain } from "../lib/oracle/differences.ts";
import { KEPT } from "../lib/oracle/kept.ts";
import { CHROMIUM } from "../lib/peers.ts";
import { eventually } from "../lib/poll.ts";

const SIZE = { width: 1280, height: 800 };
const CORNER = { x: 0, y: 0 };

const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: LOOPBACK_ONLY,
  ignoreDefaultArgs: ["--hide-scrollbars"],
});
after(() => browser.close());

/** Agora's browser and the oracle's, which are given the same input. */
class Pair {
  readonly job: Job;
  readonly page: Page;
  readonly #test: TestContext;

  private constructor(job: Job, page: Page, t: TestContext) {
    this.job = job;
    this.page = page;
    this.#test = t;
  }

  static async start(t: TestContext): Promise<Pair> {
    const pod = await loopbackWorkspace();
    t.after(() => pod.stop());
    const job = await Job.start(pod);
    await job.agent.use("open");
    await job.agent.use("emulate", SIZE);
    const page = await browser.newPage({ viewport: SIZE });
    t.after(() => page.close());
    page.setDefaultTimeout(90_000);
    return new Pair(job, page, t);
  }

  async visit(url: string, oracleUrl = url): Promise<void> {
    await this.job.agent.visit(url);
    await this.page.goto(oracleUrl);
  }

  /** Clicks the first control with this role whose name starts with `name`. */
  async click(role: Parameters<Page["getByRole"]>[0], name: string): Promise<void> {
    await this.job.click(new RegExp(`${role} "${name}`));
    await this.page
      .getByRole(role, { name: new RegExp(`^${name}`) })
      .first()
      .click();
    // A pointer that stayed would bring up tooltips, each browser's in its own time.
    await this.job.agent.use("hover", CORNER);
    await this.page.mouse.move(CORNER.x, CORNER.y);
  }

  async fill(name: string, text: string): Promise<void> {
    await this.job.fill(new RegExp(`textbox "${name}`), text);
    await this.page.getByRole("textbox", { name }).first().fill(text);
  }

  async press(key: string): Promise<void> {
    await this.job.press(key);
    await this.page.keyboard.press(key);
  }

  /** Compares the two once both show `text`. They draw at their own pace, so only a lasting difference fails. */
  async agree(scene: string, text: string): Promise<void> {
    await this.job.read(new RegExp(RegExp.escape(text)));
    await this.page.getByText(text).filter({ visible: true }).first().waitFor();
    await this.#test.test(scene, async (t) => {
      const check = async () => {
        const { agreed, differences } = await compare(this.job.agent, this.page);
        const unexplained = differences.filter(
          (difference) => !Object.values(KEPT).some((rule) => rule(difference)),
        );
        assert.ok(unexplained.length === 0, unexplained.map(explain).join("\n"));
        assert.ok(agreed > 0, "no control was compared");
        return `${agreed} controls agree, and ${differences.length} differences are explained`;
      };
      t.diagnostic(await eventually("the two to agree", check, { timeoutMs: 60_000 }));
    });
  }
}

test("Gitea", async (t) => {
  await using gitea = await startGitea();
  const ann = { name: "ann", password: "correct-horse-9" };
  const post = (path: string, body: object) => gitea.api(ann, "POST", path, body);
  await gitea.register(ann);
  await post("/user/repos", {
    name: "orchard",
    auto_init: true,
    readme: "Default",
    issue_labels: "Default",
  });
  await post("/repos/ann/orchard/issues", {
    title: "Count pears",
    body: "- [x] Pick\n- [ ] Count",
    labels: [1],
  });
  await post("/repos/ann/orchard/contents/count.py", {
    content: btoa("if pears:\n    count()\n"),
    new_branch: "count",
  });
  await post("/repos/ann/orchard/pulls", { title: "Add counting", head: "count", base: "main" });

  const pair = await Pair.start(t);
  await pair.visit(`${gitea.url}user/login`);
  await pair.agree("signing in", "Remember This Device");
  await pair.fill("Username", ann.name);
  await pair.fill("Password", ann.password);
  await pair.press("Enter");
  await pair.agree("the dashboard", "created repository");
  const pages: [scene: string, path: string, text: string][] = [
    ["a new repository", "repo/create", "Object Format"],
    ["a repository", "ann/orchard", "Initial commit"],
    ["its settings", "ann/orchard/settings", "Danger Zone"],
    ["a pull request", "ann/orchard/pulls/2", "Create merge commit"],
    ["a diff", "ann/orchard/pulls/2/files", "count()"],
    ["the list of issues", "ann/orchard/issues", "Count pears"],
    ["an issue", "ann/orchard/issues/1", "Participants"],
    ["the labels", "ann/orchard/labels", "wontfix"],
  ];
  for (const [scene, path, text] of pages) {
    await pair.visit(gitea.url + path);
    await pair.agree(scene, text);
  }
  await pair.click("button", "New Label");
  await pair.agree("a modal form", "Exclusive");
  await pair.visit(`${gitea.url}ann/orchard/_edit/count/count.py`);
  await pair.agree("the editor", "count()");
});

test("JupyterLab", async (t) => {
  await using jupyter = await startJupyterLab();
  await mkdir(join(jupyter.folder, "data"));
  const cells = [
    { id: "a", cell_type: "markdown", metadata: {}, source: "# Harvest\nSee [the data](data)." },
    {
      id: "b",
      cell_type: "code",
      metadata: {},
      source: "print(6 * 7)",
      execution_count: null,
      outputs: [],
    },
  ];
  const metadata = { kernelspec: { name: "python3", display_name: "Python 3" } };
  await writeFile(
    join(jupyter.folder, "harvest.ipynb"),
    JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 5 }),
  );

  // JupyterLab keeps its layout on the server, so each browser has a layout of its own, with names of one length.
  const pair = await Pair.start(t);
  const visit = (path: string) =>
    pair.visit(
      jupyter.url.replace("/lab", `/lab/workspaces/a${path}`),
      jupyter.url.replace("/lab", `/lab/workspaces/b${path}`),
    );
  await visit("");
  await pair.agree("the launcher", "Markdown File");
  await pair.click("menuitem", "View");
  await pair.agree("a menu", "Activate Command Palette");
  await visit("/tree/harvest.ipynb");
  await pair.agree("a notebook", "| Idle");
});

test("code-server", async (t) => {
  await using code = await startCodeServer({
    "greet.py": 'def greet(name):\n    return "Hello " + name\n',
  });
  await writeFile(
    join(code.folder, "greet.py"),
    'def greet(name):\n    return "Welcome " + name\n',
  );

  const pair = await Pair.start(t);
  await pair.visit(code.url);
  await pair.fill("PASSWORD", code.password);
  await pair.press("Enter");
  await pair.agree("a modal question", "Do you trust the authors");
  await pair.click("button", "Yes, I trust");
  await pair.agree("the welcome page", "Choose your theme");
  await pair.click("treeitem", "greet.py");
  await pair.agree("the editor", "Spaces: 4");
  await pair.click("tab", "Source Control");
  await pair.click("treeitem", "greet.py, Modified");
  await pair.agree("a diff", "Working Tree");
});

test("pdf.js", async (t) => {
  const contents =
    '<h1>Contents</h1><p><a href="#terms">Terms</a></p><p><a href="http://shop.test/">Our shop</a></p>';
  await using site = await startPdfSite(
    await printPdf([contents, '<h2 id="terms">Terms of sale</h2>']),
  );
  const pair = await Pair.start(t);
  await pair.visit(site.url);
  await pair.agree("a page with links", "Contents");
  await pair.click("button", "Next page");
  await pair.agree("the second page", "Terms of sale");
});
