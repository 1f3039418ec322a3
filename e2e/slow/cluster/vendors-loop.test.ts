// The real Claude Code and Codex work an issue as the manual sets them up: with the chart's own modules, the images of
// images/modules, and the Workspace of docs/autonomy.md. Only the addresses of GitHub and of the model are the test's.
import { imageOf } from "./vendors-loop/images.ts";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { GitHub, TOKEN } from "../../agents/github.ts";
import { Model } from "../../agents/model.ts";
import { MESSAGE, NEW_PRICE, OLD_PRICE, workOf } from "../../agents/work.ts";
import { Authority } from "../../lib/authority.ts";
import { changeChart } from "../../lib/chart.ts";
import { api, eventually, kubectl, Namespace, REPO } from "../../lib/cluster.ts";
import { exampleWorkspace } from "../../lib/example-workspace.ts";
import { Internet, NODE_ADDRESS } from "../../lib/internet.ts";
import { restoreChart } from "../../lib/leftovers.ts";
import { forwardingTo, PublicSites } from "../../lib/public-sites.ts";

const KEY = "made-up-model-key";
const SECRETS = {
  claude: { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: "http://model.test" },
  codex: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: "http://model.test/v1" },
};
const VENDORS = ["claude", "codex"] as const;

const ns = await Namespace.create("vendors-loop");
const cleanUp = new AsyncDisposableStack();
const sites = cleanUp.use(await PublicSites.start(cleanUp.use(await Internet.start())));
const model = await Model.start();
sites.add("model.test", cleanUp.use(new Authority("The vendor")), forwardingTo(model.url));

const storeSecret = (name: string, stringData: object) =>
  ns.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, labels: { "agora.dev/usable": "true" } },
    stringData,
  });

async function switchAll(enabled: boolean): Promise<void> {
  const patch = JSON.stringify({ spec: { enabled } });
  await kubectl("patch", "agentmodule", ...VENDORS, "--type", "merge", "--patch", patch);
  await api("PUT", "/v1/autonomy", { body: { enabled } });
}

async function must(workspace: string, method: string, path: string, body?: object): Promise<any> {
  const reply = await api(method, `/v1/workspaces/${ns.id(workspace)}${path}`, { body });
  assert.ok(reply.status < 300, `${path}: ${JSON.stringify(reply.body)}`);
  return reply.body;
}

async function inModule(id: string, script: string): Promise<string> {
  const [pod] = await ns.pods(id);
  return ns.kubectl("exec", pod.metadata.name, "-c", `module-${id}`, "--", "sh", "-c", script);
}

before(async () => {
  await storeSecret("github", { token: TOKEN });
  const modules: Record<string, object> = {};
  for (const id of VENDORS) {
    await storeSecret(`${id}-key`, SECRETS[id]);
    modules[id] = { image: imageOf(id), secretName: `${id}-key` };
  }
  await changeChart({ modules });
  await eventually("the modules to have their images", async () => {
    const declared = await kubectl("get", "agentmodule", ...VENDORS, "--output=json");
    return VENDORS.every((id) => declared.includes(imageOf(id)));
  });
  await switchAll(true);
});

after(async () => {
  await using _ = cleanUp;
  await Promise.all([ns.delete(), switchAll(false)]);
  await restoreChart();
});

for (const id of VENDORS) {
  test(`the real ${id} reads, edits, goes on after a denial, commits, and has its work delivered`, async () => {
    using github = await GitHub.start(NODE_ADDRESS);
    github.commit("src/price.txt", `${OLD_PRICE}\n`);
    github.issues["acme/shop"] = [{ number: 1, title: "Raise the price", body: "By a coin." }];
    const { script, rules } = workOf(id, "/home/agora/shop");
    Object.assign(model, { script, requests: [], keys: new Set() });

    const { spec } = exampleWorkspace();
    // Without the example's optional author, nothing but Agora gives git an identity.
    spec.repository = { ...spec.repository, url: `${github.url}/acme/shop.git`, author: undefined };
    spec.autonomy.agent = id;
    spec.autonomy.hostConnection.url = github.url;
    await ns.workspace(id, { ...spec, network: { allow: [new URL(github.url).host] } });
    await ns.phase(`workspace/${id}`, "Active");
    const run = await eventually("the run to end", async () => {
      const report = await must(id, "GET", "/agent/loop");
      assert.ok(!report.task && report.runs.length > 0, JSON.stringify(report));
      return report.runs[0];
    });

    const { events } = await must(id, "GET", `/agent/sessions/${run.session}/transcript`);
    const decided = events
      .filter(({ type }: any) => type === "permission_decision")
      .map(({ rule_id }: any) => rule_id)
      .filter((rule: string) => rule !== "@agora-tool");
    assert.deepEqual([run.terminal, run.turns, decided], ["Completed", 1, rules], run.reason);
    // The old price is in no call before the edit, so a request from before that has it from the read.
    const beforeEdit = model.requests.filter((request) => !request.includes(NEW_PRICE));
    assert.ok(beforeEdit.some((request) => request.includes(OLD_PRICE)));
    assert.deepEqual([...model.keys], [id === "claude" ? KEY : `Bearer ${KEY}`]);

    const [pull, ...others] = github.pulls();
    assert.deepEqual([pull?.number, pull?.draft, others], [run.pull_request.number, true, []]);
    assert.equal(github.git("diff", "--name-only", "main", pull!.head), "src/price.txt");
    assert.equal(github.git("show", `${pull!.head}:src/price.txt`), NEW_PRICE);
    assert.equal(github.git("log", "-1", "--format=%B", pull!.head), MESSAGE);
  });

  test(`a session of ${id} runs the version that its image names, which is the only one there`, async () => {
    const containerfile = readFileSync(join(REPO, `images/modules/${id}.Containerfile`), "utf8");
    const version = /@[\w-]+\/[\w-]+@([\d.]+)/.exec(containerfile)![1]!;
    await must(id, "POST", "/agent", { agent: id });
    const running = await inModule(id, `/proc/$(pgrep --oldest --exact ${id})/exe --version`);
    assert.ok(running.includes(version), running);
    assert.equal(await inModule(id, "find /usr/local/lib -path '*-acp/*' -size +50M"), "");
  });
}

test("a command that Codex does not ask about changes nothing", async () => {
  const input = { cmd: "touch src/unasked", sandbox_permissions: "use_default" };
  Object.assign(model, { script: [{ tool: "exec_command", input }], requests: [] });
  await must("codex", "POST", "/agent/messages", { text: "Go." });
  await eventually("the command's result", () =>
    model.requests.some((request) => /function_call_output.*bwrap: /.test(request)),
  );
  assert.equal(await inModule("codex", "ls /home/agora/shop/src"), "price.txt");
});
