// In a real Gitea, a new user registers, makes a repository, edits a file, opens an issue and merges a pull request.
// Gitea's API says what was really done.
import assert from "node:assert/strict";
import { type Account, type Gitea, startGitea } from "../applications/gitea.ts";
import { controls } from "../browser-agent.ts";
import { type AgoraModel, click, find, type Step } from "./agora-model.ts";
import type { Job } from "./job.ts";
import { byName, type PlaywrightModel } from "./playwright-model.ts";

const PASSWORD = "correct-horse-9";
const REPOSITORY = "orchard";
const ISSUE = "Pears are counted twice";
const NEW_LINE = "Pears and apples.\n";
/** Gitea starts a README with the repository's name as a heading. */
const EDITED_README = `${NEW_LINE}# ${REPOSITORY}\n\n`;
const INSTRUCTIONS = `Register an account. Create a new repository "${REPOSITORY}", and initialize it with a README.
Edit that file in the editor to put "${NEW_LINE}" at its top, and commit it to a new branch. Create a pull request
for it, and merge that. Under Issues, open a new issue with the title "${ISSUE}".`;

const emailOf = ({ name }: Account) => `${name}@example.com`;

/** Each call ends by searching the page that it arrives at, as Playwright MCP's script does in a call of its own. */
async function withAgora(model: AgoraModel, url: string, account: Account): Promise<void> {
  const fill = (name: string, text: string, submit = false): Step => [
    "fill",
    { target: `textbox "${name}"`, text, submit },
  ];
  const lastUrlIn = (reply: string) => reply.match(/(?<=URL: )\S+/g)!.at(-1)!;
  const lastNamed = (reply: string, name: RegExp) =>
    controls(reply.replace(/^ {3}/gm, "")).findLast(({ line }) => name.test(line))!.ref;

  await model.steps(["navigate", { url }], find("link register"));
  await model.steps(click('link "Register"'), find("textbox"));
  await model.steps(
    fill("Username", account.name),
    fill("Email Address", emailOf(account)),
    fill("Password", PASSWORD),
    fill("Confirm Password", PASSWORD, true),
    find("link new repository"),
  );
  const settings = await model.steps(
    click('link "New Repository"'),
    find("textbox repository"),
    find("checkbox initialize"),
    find("button create repository"),
  );
  const repository = await model.steps(
    fill("Repository Name", REPOSITORY),
    ["click", { ref: lastNamed(settings, /checkbox "Initialize/) }],
    click('button "Create Repository"'),
    find("link edit file"),
    find("link issues"),
    find("new pull request"),
  );
  // The site's bar and the repository's both have a link "Issues", so only a ref can tell them apart.
  const editor = await model.steps(
    ["click", { ref: lastNamed(repository, /link "Issues"/) }],
    find("link new issue"),
    ["navigate", { url: lastUrlIn(repository) }],
    click('link "Edit File"'),
    find("textbox editor"),
    find("radio new branch"),
  );
  // The commit button takes a new name once the radio is chosen, so Enter submits the form. The page that follows has
  // a button with the same name as one on the repository's page.
  await model.steps(
    fill("Editor content", EDITED_README),
    ["click", { ref: lastNamed(editor, /radio "Create a new branch/) }],
    ["press", { keys: "Enter" }],
    click('button "New Pull Request"'),
    find("textbox title"),
    find("button create pull request"),
  );
  await model.steps(click('button "Create Pull Request"'), find("button merge"));
  // The first click on the merge button opens a form, which has a button of the same name.
  await model.steps(
    click('button "Create merge commit"'),
    click('button "Create merge commit"'),
    ["navigate", { url: /URL: (\S+)/.exec(editor)![1] }],
    click('link "New Issue"'),
    fill("Title", ISSUE, true),
    find(ISSUE),
  );
}

async function withPlaywright(
  model: PlaywrightModel,
  url: string,
  account: Account,
): Promise<void> {
  await model.use("navigate", { url });
  await model.follow(await model.find(/register/i, /link "Register"/), "Register");
  const signUp = await model.find(/textbox/, /"Confirm Password/);
  await model.fillForm(signUp, [
    { line: /textbox "Username/, type: "textbox", value: account.name },
    { line: /textbox "Email Address/, type: "textbox", value: emailOf(account) },
    { line: /textbox "Password/, type: "textbox", value: PASSWORD },
    { line: /textbox "Confirm Password/, type: "textbox", value: PASSWORD },
  ]);
  await model.use("press_key", { key: "Enter" });

  const dashboard = await model.find(/link "new repository/i, /link "New Repository"/);
  await model.follow(dashboard, "New Repository");
  const settings = await model.find(
    /textbox "repository|checkbox "initialize|button "create/i,
    /"Initialize/,
  );
  await model.fillForm(settings, [
    { line: /textbox "Repository Name/, type: "textbox", value: REPOSITORY },
    { line: /checkbox "Initialize Repository/, type: "checkbox", value: "true" },
  ]);
  await model.click(settings, /button "Create Repository"/);

  // One search shows the three controls that the rest of the job starts from.
  const repository = await model.find(/link "(edit|issues)|new pull request/i, /"Edit File"/);
  const issuesUrl = model.addressOf(repository, "Issues");
  await model.follow(repository, "Edit File");
  const editor = await model.find(/textbox "editor|radio .*new branch/i, /"Editor content"/);
  // Playwright's filling does not replace this editor's text. It inserts at the top, which is what the job asks for.
  await model.fillForm(editor, [
    { line: /textbox "Editor content"/, type: "textbox", value: NEW_LINE },
    { line: /radio "Create a new branch/, type: "radio", value: "true" },
  ]);
  await model.use("press_key", { key: "Enter" });
  await model.use("click", { target: byName("button", "New Pull Request") });
  const proposal = await model.find(/textbox "title|button "create/i, /"Create Pull Request"/);
  await model.click(proposal, /button "Create Pull Request"/);

  // The first click opens a form, which has a button of the same name.
  const pullRequest = await model.find(/button .*merge/, /"Create merge commit"/);
  await model.click(pullRequest, /button "Create merge commit"/);
  await model.use("click", { target: byName("button", "Create merge commit") });

  await model.use("navigate", { url: issuesUrl });
  await model.follow(await model.find(/new issue/i, /link "New Issue"/), "New Issue");
  // The pull request's form has shown the field "Title".
  await model.use("type", { target: byName("textbox", "Title"), text: ISSUE, submit: true });
}

async function verify(gitea: Gitea, account: Account): Promise<void> {
  const get = (path: string) => gitea.api(account, "GET", path);
  const repository = `/repos/${account.name}/${REPOSITORY}`;
  assert.equal((await get("/user")).email, emailOf(account));
  assert.equal((await get(`${repository}/pulls/1`)).merged, true);
  const readme = await get(`${repository}/contents/README.md?ref=main`);
  assert.equal(atob(readme.content), EDITED_README);
  const issues = await get(`${repository}/issues?type=issues`);
  assert.deepEqual(
    issues.map(({ title }: any) => title),
    [ISSUE],
  );
}

export async function startGiteaJob(): Promise<Job> {
  await using cleanup = new AsyncDisposableStack();
  const gitea = cleanup.use(await startGitea());
  // The first account is the administrator, whose pages have more on them, so neither tool may get it.
  await gitea.register({ name: "keeper", password: PASSWORD });
  const running = cleanup.move();

  let accounts = 0;
  const newAccount = () => ({ name: `ann${++accounts}`, password: PASSWORD });
  return {
    name: "Gitea",
    url: gitea.url,
    instructions: INSTRUCTIONS,
    async withAgora(model) {
      const account = newAccount();
      await withAgora(model, gitea.url, account);
      await verify(gitea, account);
    },
    async withPlaywright(model) {
      const account = newAccount();
      await withPlaywright(model, gitea.url, account);
      await verify(gitea, account);
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
