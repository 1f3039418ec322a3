// The packaged chart through upgrade, uninstall and `helm template`, with one desktop running throughout.
import assert from "node:assert/strict";
import { cpSync, mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { api, eventually, helm, kubectl, Namespace, REPO, run } from "../../lib/cluster.ts";
import { example } from "../../lib/manual.ts";
import { SYSTEM } from "../../lib/servers.ts";

const WAIT = ["--wait", "--timeout", "5m"];

describe("the packaged chart", () => {
  const folder = mkdtempDisposableSync(join(tmpdir(), "agora-release-"));
  const values = join(folder.path, "values.yaml");
  let ns: Namespace;
  let token: string;
  let chart: string;
  let desktop: unknown;

  /** Packages the chart as a later release, whose Workspace type has gained a short name. */
  async function packageNextRelease(): Promise<string> {
    const source = join(folder.path, "agora");
    cpSync(join(REPO, "charts/agora"), source, { recursive: true, dereference: true });
    const definition = join(source, "files/crds/workspaces.yaml");
    writeFileSync(
      definition,
      readFileSync(definition, "utf8").replace(/^( +)shortNames:\n( +- )/m, "$&upgraded\n$2"),
    );
    await helm("package", source, "--version", "99.0.0", "--destination", folder.path);
    return join(folder.path, "agora-99.0.0.tgz");
  }

  /** Changes whenever the pod, or a container in it, is replaced. */
  async function desktopIdentity(): Promise<unknown> {
    const [pod] = await ns.pods("demo");
    return [
      pod.metadata.uid,
      pod.metadata.deletionTimestamp,
      pod.status.containerStatuses.map((it: any) => it.containerID),
    ];
  }

  async function assertNothingWasLost(): Promise<void> {
    await eventually(
      "the admin token to work",
      async () => (await api("GET", `/v1/workspaces/${ns.id("demo")}`)).status === 200,
    );
    // /tmp lasts only as long as the pod.
    const read = () =>
      ns.tool("demo", token, "desktop_exec", { command: "cat", args: ["/tmp/mark"] });
    assert.match(await eventually("the cursor's token to work", read), /still here/);
    assert.deepEqual(await desktopIdentity(), desktop);
  }

  before(async () => {
    ns = await Namespace.create("release");
    writeFileSync(values, await helm("get", "values", "agora", ...SYSTEM, "--output", "yaml"));
    chart = await packageNextRelease();
    await ns.workspace("demo");
    token = await ns.cursor("agent", { workspace: "demo", goal: "Outlive the operator" });
    await ns.tool("demo", token, "desktop_exec", {
      command: "sh",
      args: ["-c", "echo still here > /tmp/mark"],
    });
    await ns.phase("workspace/demo", "Active");
    desktop = await desktopIdentity();
  });

  after(async () => {
    await helm(
      "upgrade",
      "--install",
      "agora",
      "charts/agora",
      ...SYSTEM,
      "--values",
      values,
      ...WAIT,
    );
    await eventually("the gateway", async () => (await api("GET", "/v1/health")).status === 200);
    await ns.delete();
    folder.remove();
  });

  test("renders the manual's values the same way twice, with no Secret, into objects that the API server accepts", async () => {
    const render = () =>
      run(
        "helm",
        ["template", "agora", chart, ...SYSTEM, "--values", "-"],
        example("install.md", "Install the chart", "yaml"),
      );
    const manifests = await render();
    assert.equal(await render(), manifests);
    assert.doesNotMatch(manifests, /^kind: Secret$/m);
    assert.match(manifests, /registry\.example\.com\/agora\/agora-desktop:0\.1\.0/);
    const accepted = await run(
      "kubectl",
      ["apply", "--dry-run=server", "--filename", "-"],
      manifests,
    );
    assert.match(accepted, /customresourcedefinition.*workspaces[^]*ingress/);
  });

  test("names a misspelt value", async () => {
    await assert.rejects(helm("template", "agora", chart, "--set", "gateway.replcas=3"), /replcas/);
    // This is what `--reuse-values` makes of a release that had no such values.
    await assert.rejects(
      helm("template", "agora", chart, "--set", "workspaces.network=null"),
      /--reset-then-reuse-values/,
    );
  });

  test("upgrades the resource types and both servers, keeping every token and the running desktop", async () => {
    // The pull policy is part of every pod, a workspace's too.
    await helm(
      "upgrade",
      "agora",
      chart,
      ...SYSTEM,
      "--values",
      values,
      "--set",
      "images.pullPolicy=Never",
      ...WAIT,
    );
    assert.ok(
      JSON.parse(
        await kubectl(
          "get",
          "crd",
          "workspaces.agora.dev",
          "--output",
          "jsonpath={.spec.names.shortNames}",
        ),
      ).includes("upgraded"),
    );
    await ns.cursor("after-upgrade", {
      workspace: "demo",
      goal: "Show that the new controller leads",
    });
    await assertNothingWasLost();
  });

  test("leaves workspaces, cursors, volumes and pods when it is uninstalled", async () => {
    await helm("uninstall", "agora", ...SYSTEM, "--cascade", "foreground", ...WAIT);
    assert.equal(await kubectl("get", "deployments,daemonsets", ...SYSTEM, "--output", "name"), "");
    const kept = JSON.parse(
      await ns.kubectl("get", "workspaces,cursors,persistentvolumeclaims", "--output", "json"),
    ).items;
    const living = kept
      .filter((it: any) => !it.metadata.deletionTimestamp)
      .map((it: any) => it.kind);
    assert.deepEqual(living, ["Workspace", "Cursor", "Cursor", "PersistentVolumeClaim"]);
    assert.deepEqual(await desktopIdentity(), desktop);
  });

  test("takes them up again when applied from `helm template`", async (t) => {
    // The resource types are left out, since deleting these manifests would take every workspace with them.
    const manifests = await helm(
      "template",
      "agora",
      chart,
      ...SYSTEM,
      "--values",
      values,
      "--set",
      "crds.install=false",
    );
    t.after(() => run("kubectl", ["delete", "--cascade=foreground", "--filename", "-"], manifests));
    await run("kubectl", ["apply", "--filename", "-"], manifests);
    await ns.cursor("after-template", {
      workspace: "demo",
      goal: "Show that the new controller leads",
    });
    await assertNothingWasLost();
  });

  test("takes them up again when installed afresh", async () => {
    await helm("install", "agora", chart, ...SYSTEM, "--values", values, ...WAIT);
    await assertNothingWasLost();
    await ns.kubectl("scale", "workspace", "demo", "--replicas=0");
    await ns.phase("workspace/demo", "Suspended");
  });
});
