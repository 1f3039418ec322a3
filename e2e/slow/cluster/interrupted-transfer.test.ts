// A transfer that is cut off after the destination has taken the cursor, and before its object has moved.
import assert from "node:assert/strict";
import { test } from "node:test";
import { api, eventually, kubectl, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";

/** Makes the API server refuse to move any Cursor of the namespace, until it is disposed of. */
async function pinCursors(ns: Namespace): Promise<AsyncDisposable> {
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: ns.name } };
  const resourceRules = [
    {
      apiGroups: ["agora.dev"],
      apiVersions: ["*"],
      operations: ["UPDATE"],
      resources: ["cursors/status"],
    },
  ];
  const matchConstraints = {
    resourceRules,
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns.name } },
  };
  const validations = [{ expression: "object.status.workspace == object.spec.workspace" }];
  await ns.apply({
    ...common,
    kind: "ValidatingAdmissionPolicy",
    spec: { matchConstraints, validations },
  });
  await ns.apply({
    ...common,
    kind: "ValidatingAdmissionPolicyBinding",
    spec: { policyName: ns.name, validationActions: ["Deny"] },
  });
  const remove = () =>
    kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", ns.name);
  return { [Symbol.asyncDispose]: async () => void (await remove()) };
}

test("a transfer that is cut off leaves the cursor in one pod, and can be repeated", async () => {
  await using ns = await Namespace.create("interrupted");
  const boss = await Desk.declare(ns, "home");
  const names = async (workspace: string) =>
    (await api("GET", `/v1/cursors?workspace=${ns.id(workspace)}`)).body.items.map(
      (cursor: any) => cursor.name,
    );
  const child = (await api("POST", "/v1/cursors", { token: boss.token, body: { name: "mover" } }))
    .body;
  const transfer = () =>
    boss.tool("cursor_control", { cursor: child.id, op: "transfer", workspace: "annex" });
  {
    await using _pinned = await pinCursors(ns);
    await boss.tool("workspace_create", { name: "annex", start: true });
    await ns.phase("workspace/annex", "Active");
    const refused = assert.rejects(transfer(), /in time/);
    await eventually("the destination to take a copy", async () =>
      (await names("annex")).includes("mover"),
    );
    await refused;
    await eventually(
      "the copy to be dismissed",
      async () => !(await names("annex")).includes("mover"),
      { timeoutMs: 30_000 },
    );
    await ns.tool("home", child.token, "cursor_report", { text: "still at home" });
  }
  await transfer();
  await ns.tool("annex", child.token, "cursor_report", { text: "arrived" });
  assert.deepEqual(await names("home"), ["home"]);
  await ns.kubectl("delete", "workspace", "home");
  await ns.tool("annex", child.token, "cursor_complete", { result: "outlived its home" });
});
