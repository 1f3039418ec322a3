// In a real Gitea, a new user registers, makes a repository, edits a file, opens an issue and merges a pull request.
// Gitea's API says what was really done. Each script takes the last two in the order that saves it a call.
import assert from "node:assert/strict";
import { type Account, type Gitea, startGitea } from "../applications/gitea.ts";
import { controls, refOf } from "../browser-agent.ts";
import type { AgoraModel } from "./agora-model.ts";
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

async function withAgora(model: AgoraModel, url: string, account: Account): Promise<void> {
  const home = await model.use("navigate", { url });
  const signUp = await model.click(home, "Register");
  const dashboard = await model.steps(
    ["fill", { ref: refOf(signUp, "Username"), text: account.name }],
    ["fill", { ref: refOf(signUp, "Email Address"), text: emailOf(account) }],
    ["fill", { ref: refOf(signUp, "Password"), text: PASSWORD }],
    ["fill", { ref: refOf(signUp, "Confirm Password"), text: PASSWORD, submit: true }],
  );

  const settings = await model.click(
    await model.showing(/link "New Repository"/, dashboard),
    "New Repository",
  );
  const repository = await model.steps(
    ["fill", { ref: refOf(settings, "Repository Name"), text: REPOSITORY }],
    ["click", { ref: refOf(settings, /checkbox "Initialize Repository/) }],
    ["click", { ref: refOf(settings, "Create Repository") }],
  );

  const editor = await model.showing(
    /"Editor content"/,
    await model.click(repository, "Edit File"),
  );
  // The commit button takes a new name once the radio is chosen, so Enter submits the form. The page that follows has
  // a button with the same name as one on the repository's page.
  const proposal = await model.steps(
    ["fill", { ref: refOf(editor, "Editor content"), text: EDITED_README }],
    ["click", { ref: refOf(editor, /radio "Create a new branch/) }],
    ["press", { keys: "Enter" }],
    ["click", { target: 'button "New Pull Request"' }],
  );
  const pullRequest = await model.showing(
    /button "Create merge commit"/,
    await model.click(proposal, "Create Pull Request"),
  );

  // The site's bar and the repository's both have a link "Issues", so only a ref can tell them apart.
  const link = controls(pullRequest).findLast(({ name }) => name === "Issues");
  const issues = await model.use("click", { ref: link?.ref });
  // The pull request's form has shown the field "Title". The first click on the merge button opens a form, which
  // has a button of the same name.
  await model.steps(
    ["click", { ref: refOf(issues, "New Issue") }],
    ["fill", { target: 'textbox "Title"', text: ISSUE, submit: true }],
    ["click", { target: 'link "Pull Requests 1"' }],
    ["click", { target: 'link "Update README.md"' }],
    ["click", { target: 'button "Create merge commit"' }],
    ["click", { target: 'button "Create merge commit"' }],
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
