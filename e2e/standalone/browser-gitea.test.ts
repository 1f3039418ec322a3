// An agent's whole job in a real Gitea, in steps that build on each other. Gitea's API says what was really done.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { startGitea } from "../lib/applications/gitea.ts";
import { assertAligned, Job } from "../lib/applications/job.ts";

const ANN = { name: "ann", password: "correct-horse-9" };
const REPO = "/repos/ann/orchard";
const ISSUE = "Pears are counted twice";
// An editor that took this as keys would indent the lines again and close the brackets again.
const PROGRAM = `def count(trees):
    total = 0
    for tree in trees:
        if tree["kind"] == "pear":
            total += 1
    return total
`;

const gitea = await startGitea();
after(() => gitea[Symbol.asyncDispose]());
const pod = await loopbackWorkspace();
after(() => pod.stop());
const job = await Job.start(pod);

const get = (path: string) => gitea.api(ANN, "GET", path);
const programOn = async (branch: string) =>
  atob((await get(`${REPO}/contents/count.py?ref=${branch}`)).content);

async function register(): Promise<void> {
  await job.agent.visit(gitea.url);
  await job.click("Register");
  await job.fill(/textbox "Username/, ANN.name);
  await job.fill(/textbox "Email Address/, "ann@example.com");
  await job.fill(/textbox "Password/, ANN.password);
  await job.fill(/textbox "Confirm Password/, ANN.password);
  await job.click("Register Account");
  await job.read(/Account was successfully created/);
  assert.equal((await get("/user")).email, "ann@example.com");
}

async function createRepository(): Promise<void> {
  await job.click(/link "New Repository/);
  await job.fill(/textbox "Repository Name/, "orchard");
  await job.click(/combobox .*(Issue Labels|issue label set)/);
  await job.click(/option "Default/);
  await job.click(/checkbox "Initialize Repository/);
  await job.click("Create Repository");
  await job.read(/Initial commit/);
  assert.equal((await get(REPO)).empty, false);
}

async function proposeProgram(): Promise<void> {
  await job.click("Add File");
  await job.click("New File");
  await job.fill(/textbox "Name your file/, "count.py");
  await job.fill(/textbox "Editor content/, PROGRAM);
  await job.click(/radio "Create a new branch/);
  await job.fill(/textbox "Name the new branch/, "counting");
  await job.click(/button "Propose file change/);
  await job.click(/button "New Pull Request/);
  await job.click(/button "Create Pull Request/);
  await job.read(/wants to merge/);
  assert.equal(await programOn("counting"), PROGRAM);
}

async function openIssueAcrossSuspend(): Promise<void> {
  await job.agent.visit(`${gitea.url}ann/orchard/issues`);
  await job.click("New Issue");
  await job.fill(/textbox "Title/, ISSUE);
  const oldRef = await job.ref("Create Issue");

  await pod.restart();
  assert.match(await job.agent.use("snapshot"), /reloaded/);
  await job.agent.refused("click", { ref: oldRef });
  await job.read(new RegExp(`textbox "Title" value="${ISSUE}"`));
  await job.click("Create Issue");
  await job.read(new RegExp(`# ${ISSUE} #2`));
  const issues = await get(`${REPO}/issues?type=issues`);
  assert.deepEqual(
    issues.map(({ title }: any) => title),
    [ISSUE],
  );
}

async function labelIssue(): Promise<void> {
  await job.click(/combobox "Labels/);
  assert.doesNotMatch(await job.click(/"bug Something is not working/), /Nothing changed/);
  // Gitea saves the choice when the list closes.
  await job.click(/combobox "Labels/);
  await job.read(/added the/);
  assert.deepEqual(
    (await get(`${REPO}/issues/2/labels`)).map(({ name }: any) => name),
    ["bug"],
  );
}

async function mergePullRequest(): Promise<void> {
  await job.click("Pull Requests 1");
  await job.click("Add count.py");
  await job.click("Create merge commit");
  await job.read(/textbox .*Merge pull request/);
  await job.click("Create merge commit");
  await job.read(/successfully merged/);
  assert.equal((await get(`${REPO}/pulls/1`)).merged, true);
  assert.equal(await programOn("main"), PROGRAM);
}

async function readProgramBack(): Promise<void> {
  await job.click(/link "Code"/);
  await job.click(/link "count.py"/);
  assertAligned(await job.read(/return total/), PROGRAM.trimEnd().split("\n"));
}

test("an agent registers, commits a program, labels an issue and merges a pull request, across a suspend", async () => {
  await register();
  await createRepository();
  await proposeProgram();
  await openIssueAcrossSuspend();
  await labelIssue();
  await mergePullRequest();
  await readProgramBack();
});
