// The promises of docs/security.md, as an app that a cursor starts in a real pod sees them.
import assert from "node:assert/strict";
import { createHmac, randomUUID } from "node:crypto";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import {
  ADMIN_TOKEN,
  api,
  eventually,
  GATEWAY_URL,
  helm,
  kubectl,
  Namespace,
} from "../lib/cluster.ts";
import { restoreChart } from "../lib/leftovers.ts";
import { EVERY_WAY, INSPECT } from "../lib/walls.ts";

const USABLE = { "agora.dev/usable": "true" };

const SYS_SOCKET = 41;
const SYS_PERSONALITY = 135;
const X32_CALL = 0x4000_0000;
const AF_UNIX = 1;
const AF_INET = 2;
const AF_NETLINK = 16;
const AF_ALG = 38;
const AF_VSOCK = 40;
const SOCK_STREAM = 1;
const SOCK_DGRAM = 2;
const SOCK_SEQPACKET = 5;
const ADDR_NO_RANDOMIZE = 0x4_0000;

let ns: Namespace;
before(async () => void (ns = await Namespace.create("isolation")));
after(() => ns.delete());

const secret = (name: string, labels: object, stringData: object) =>
  ns.apply({ apiVersion: "v1", kind: "Secret", metadata: { name, labels }, stringData });

/** Declares a module that is this test's own, and resolves to its name. */
async function module(suffix: string, spec: object): Promise<string> {
  const metadata = { name: `${ns.name}-${suffix}`, labels: { test: ns.name } };
  await ns.apply({
    apiVersion: "agora.dev/v1alpha1",
    kind: "AgentModule",
    metadata,
    spec: { enabled: true, ...spec },
  });
  return metadata.name;
}
after(() => kubectl("delete", "agentmodules", "--selector", `test=${ns.name}`));

describe("an app that a cursor starts", () => {
  const [credential, unlabelled, marker] = [randomUUID(), randomUUID(), randomUUID()];
  let token: string;
  let pod: any;
  let key: string;
  let coder: string;
  let bare: string;

  /** What a script prints in the desktop container. The script is its input, so that no command line holds it. */
  async function app(script: string): Promise<string> {
    await ns.tool("demo", token, "desktop_exec", {
      command: "bash",
      stdin: `{ ${script}\n} >~/output`,
      timeout_ms: 50_000,
    });
    return (
      await api("GET", `/v1/workspaces/${ns.id("demo")}/files/output`, { token })
    ).body.trimEnd();
  }
  const inContainer = (name: string, script: string) =>
    ns.kubectl("exec", pod.metadata.name, "--container", name, "--", "sh", "-ec", script);

  before(async () => {
    await secret("credential", USABLE, { API_KEY: credential });
    await secret("unlabelled", {}, { API_KEY: unlabelled });
    coder = await module("coder", {
      image: "localhost/agora-example:latest",
      secretName: "credential",
    });
    bare = await module("bare", { image: "localhost/pause:1", secretName: "unlabelled" });
    await ns.workspace("demo", { modules: [coder, bare] });
    token = await ns.cursor("agent", { workspace: "demo", goal: marker });
    await ns.tool("demo", token, "browser_open", { url: "about:blank" });
    [pod] = await ns.pods("demo");
    key = await inContainer("agent", "cat /etc/agora/workspace.key");
  });

  test("finds no key, token, state or module's credential in any file or process", async () => {
    await inContainer(
      `module-${coder}`,
      "for folder in ~ /tmp /dev/shm; do printenv API_KEY >$folder/login; done",
    );
    await inContainer("agent", `grep -rq ${marker} /var/lib/agora`);
    const planted = randomUUID();
    await app(`echo ${planted} >/tmp/planted`);
    const patterns = [key, token, ADMIN_TOKEN, marker, credential, unlabelled, planted]
      .map((text) => `-e '${text}'`)
      .join(" ");
    // Only mounts can differ from the image.
    const mounts =
      "$(findmnt --list --noheadings --output TARGET | grep -Ev '^/$|^/(proc|sys)|^/dev($|/pts|/mqueue)')";
    const found = await app(
      `grep -rlsF --devices=skip ${patterns} ${mounts} /proc/[0-9]*/{environ,cmdline}`,
    );
    assert.equal(found, "/tmp/planted");
  });

  test("has no Kubernetes credentials, nor has any other container", async () => {
    assert.equal(
      await app("ls -d /var/run/secrets /etc/agora /var/lib/agora /run/agora-modules /home/module"),
      "",
    );
    assert.deepEqual(
      pod.spec.volumes.filter((volume: any) => volume.projected),
      [],
    );
  });

  test("finds no CDP or X port, and nothing listening on an abstract socket", async () => {
    // One program does all this, since its own port of the proxy closes when it ends.
    const replies = await app(`
      for hex in $(awk '$4 == "0A" { sub(/.*:/, "", $2); print $2 }' /proc/net/tcp /proc/net/tcp6); do
        echo "$((0x$hex)) $(curl --silent http://127.0.0.1:$((0x$hex))/json/version | head --lines 1)"
      done`);
    const others = replies
      .split("\n")
      .filter((line) => /^\d+ /.test(line) && !line.includes("request to the workspace's proxy"));
    assert.deepEqual(
      [...new Set(others.map((line) => parseInt(line)))],
      [7788],
      "only the API and the proxy listen",
    );
    // The flag marks a listener. The abstract address is bound too, but only to reserve it.
    const sockets = await app(`awk '$4 == "00010000" { print $8 }' /proc/net/unix`);
    assert.match(sockets, /^\/tmp\/\.X11-unix\//m);
    assert.doesNotMatch(sockets, /^@/m);
  });

  test("needs a token for the pod's own API", async () => {
    const status = (path: string) =>
      `curl --silent --output /dev/null --write-out '%{http_code} ' http://127.0.0.1:7788${path}`;
    assert.match(
      await app(["/v1/health", "/v1/cursors", "/link/v1/status"].map(status).join(";")),
      /^200 401 40[14]$/,
    );
  });

  test("can write only to its home, its profile and scratch folders", async () => {
    const writable = await app(
      "find $(findmnt --list --noheadings --output TARGET) -maxdepth 0 -type d -writable",
    );
    const expected = ["/dev/mqueue", "/dev/shm", "/home/agora", "/tmp", "/var/lib/agora-profile"];
    assert.deepEqual(writable.split("\n").sort(), expected);
    assert.match(await app("findmnt --noheadings --output OPTIONS /"), /^ro,/);
  });

  test("is not root, has no capability and can gain none", async () => {
    const status = await app("cat /proc/self/status");
    for (const line of [
      /^Uid:(\t1000){4}$/m,
      /^CapPrm:\t0+$/m,
      /^CapBnd:\t0+$/m,
      /^NoNewPrivs:\t1$/m,
      /^Seccomp:\t2$/m,
    ]) {
      assert.match(status, line);
    }
  });

  /** Makes an x86-64 system call, and resolves to "ok" or the name of its error. */
  const systemCall = (...args: number[]) =>
    app(`perl -e 'print syscall(${args.join()}) >= 0 ? "ok" : grep { $!{$_} } keys %!'`);

  test("can open ordinary sockets, and none to the kernel's ciphers or the hypervisor", async () => {
    const socket = (family: number, type: number) => systemCall(SYS_SOCKET, family, type, 0);
    for (const family of [AF_UNIX, AF_INET, AF_NETLINK])
      assert.equal(await socket(family, SOCK_DGRAM), "ok", `family ${family}`);
    // A kernel that lacks a family answers EAFNOSUPPORT, so EPERM comes from the filter.
    assert.equal(await socket(AF_ALG, SOCK_SEQPACKET), "EPERM");
    assert.equal(await socket(AF_VSOCK, SOCK_STREAM), "EPERM");
    // The filter sees all 64 bits of the family, and the kernel only the lower 32.
    assert.equal(await socket(2 ** 32 + AF_ALG, SOCK_SEQPACKET), "EPERM");
  });

  test("is killed for a system call of another architecture", async () => {
    const ending = await app(
      `ulimit -c 0; perl -e 'syscall(${X32_CALL + SYS_SOCKET}, ${AF_UNIX}, ${SOCK_STREAM}, 0)'; kill -l $?`,
    );
    assert.equal(ending, "SYS");
  });

  test("can change its personality, but not to switch off address randomisation", async () => {
    assert.equal(await app("setarch linux32 uname --machine"), "i686");
    assert.equal(await systemCall(SYS_PERSONALITY, ADDR_NO_RANDOMIZE), "ENOSYS");
  });

  test("sees no other container's processes", async () => {
    const processes = await app("ps -e -o args=");
    assert.match(processes, /^agora-runner .*desktop\.sock/);
    assert.doesNotMatch(processes, /agora-pod-agent|\/opt\/agora|\/pause/);
  });

  test("sees Chromium's pages sandboxed: in namespaces of their own, under one more seccomp filter", async () => {
    const describe = (pid: string) =>
      app(`awk '/^NSpid/ { print NF - 1 } /^Seccomp_filters/ { print $2 }' /proc/${pid}/status`);
    const [depth, filters] = (await describe("self")).split("\n").map(Number);
    await eventually(
      "a sandboxed renderer",
      async () => {
        const renderer = (await describe("$(pgrep --oldest --full -- --type=renderer)"))
          .split("\n")
          .map(Number);
        return renderer[0]! > depth! && renderer[1]! > filters!;
      },
      { timeoutMs: 60_000 },
    );
    assert.doesNotMatch(await app("ps -e -ww -o args="), /--no-sandbox|--remote-debugging-port/);
  });

  test("can inspect other apps, but neither Chromium nor the runner", async () => {
    const inspect = (pids: string) => app(`${INSPECT} ${pids}`);
    assert.equal(await inspect("$(pgrep chromium) $(pgrep agora-runner)"), "");
    assert.match(await app("prlimit --core --pid $(pgrep --oldest chromium)"), / [01] +[01] bytes/);
    await ns.tool("demo", token, "desktop_launch", { command: "sleep", args: ["600"], wait_ms: 0 });
    assert.equal(await inspect("$(pgrep sleep)"), EVERY_WAY);
  });

  test("gains nothing by having Chromium open it, or open a profile that it has made", async () => {
    await app(`echo '#!/bin/sh' >opened; chmod +x opened; cat >>opened <<'END'
{ echo $HOME; ${INSPECT} $(pgrep chromium); } >/tmp/opened
END`);
    // This starts where Chromium runs, with the PATH that Debian's wrapper gives it.
    const opened = await inContainer(
      "desktop",
      `export AGORA_APPS_HOME=$HOME BROWSER=$HOME/opened HOME=/; . /etc/chromium.d/agora-openers
      xdg-open agora-test:link; cat /tmp/opened`,
    );
    assert.equal(opened.trim(), "/home/agora");

    const read = async (file: string) => JSON.parse(await app(`cat ${file}`));
    const { policy } = await read("/var/lib/agora-profile/Default/Preferences");
    const { URLBlocklist } = await read("/etc/chromium/policies/managed/00-agora.json");
    assert.deepEqual(URLBlocklist, policy.url_blocklist);
    await app(`cd /var/lib/agora-profile; mkdir Other
      echo '{"policy": {"url_allowlist": ["chrome://net-export"]}}' >Other/Preferences
      chromium --user-data-dir=$PWD --profile-directory=Other 'data:text/html,<title>Other</title>'`);
    const windows = () => ns.tool("demo", token, "desktop_windows");
    const window = await eventually("its window", async () => {
      return (await windows()).match(/win:(\d+)\] "Other/)?.[1];
    });
    await ns.tool("demo", token, "desktop_key", { keys: "ctrl+l", window: Number(window) });
    await ns.tool("demo", token, "desktop_type", {
      text: "chrome://net-export\n",
      window: Number(window),
    });
    const [title] = await eventually("the page", async () => {
      return (await windows()).match(/net-export\/ - |Network Log Export/) ?? false;
    });
    assert.equal(title, "net-export/ - ", "a blocked page has its address for a title");
  });

  test("shares a pod with no Secret that lacks the usable label", () => {
    assert.ok(pod.spec.containers.some((container: any) => container.name === `module-${bare}`));
    assert.doesNotMatch(JSON.stringify(pod.spec), /unlabelled/);
  });

  test("cannot reach a module's runner, which runs even in an image with no C library", async () => {
    assert.equal(await app("ls /run/agora"), "desktop.sock");
    const [current] = await ns.pods("demo");
    const { state, restartCount } = current.status.containerStatuses.find(
      (it: any) => it.name === `module-${bare}`,
    );
    assert.deepEqual([Object.keys(state), restartCount], [["running"], 0]);
  });

  test("would open nothing in another workspace, and make no share link, even with this one's key", async () => {
    await ns.workspace("other");
    await ns.phase("workspace/other", "Created");
    async function watch(workspace: string, prefix: string, claims: object): Promise<number> {
      const body = Buffer.from(JSON.stringify(claims)).toString("base64url");
      const signature = createHmac("sha256", Buffer.from(key, "base64url"))
        .update(`${prefix}\0${body}`)
        .digest("base64url");
      const response = await fetch(
        `${GATEWAY_URL}/v1/workspaces/${ns.id(workspace)}/stream/jpeg?token=${prefix}${body}.${signature}`,
      );
      await response.body?.cancel();
      return response.status;
    }
    const own = {
      w: ns.id("demo"),
      c: ns.id("agent"),
      n: (await ns.find("cursor/agent")).metadata.uid,
    };
    assert.deepEqual(
      [
        await watch("demo", "agc_", own),
        await watch("other", "agc_", { ...own, w: ns.id("other") }),
      ],
      [200, 401],
    );
    for (const workspace of ["demo", "other"]) {
      const { id } = (
        await api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id(workspace) } })
      ).body;
      const link = { i: id, w: ns.id(workspace), c: true, e: Math.floor(Date.now() / 1000) + 600 };
      assert.equal(await watch(workspace, "agv_", link), 401, workspace);
    }
    const { status } = await api("POST", `/v1/workspaces/${ns.id("other")}/tools/browser_tabs`, {
      token,
      body: {},
    });
    assert.ok([403, 404].includes(status), String(status));
    assert.deepEqual(await ns.pods("other"), []);
  });
});

test("an upgrade that changes only the seccomp profile replaces it on the node", async (t) => {
  const chart = await mkdtemp(join(tmpdir(), "chart-"));
  t.after(() => rm(chart, { recursive: true }));
  await cp(join(import.meta.dirname, "../../charts/agora"), chart, { recursive: true });
  const file = join(chart, "files/seccomp.json");
  const shipped = JSON.parse(await readFile(file, "utf8"));
  const changed = { ...shipped, comment: randomUUID() };
  await writeFile(file, JSON.stringify(changed));

  const upgrade = (to: string) =>
    helm(
      "upgrade",
      "agora",
      to,
      "--namespace",
      "agora-system",
      "--reuse-values",
      "--wait",
      "--timeout",
      "5m",
    );
  const nodeHas = (profile: object) =>
    eventually("the profile on the node", async () => {
      const text = await kubectl(
        "exec",
        "daemonset/agora-seccomp",
        "--namespace",
        "agora-system",
        "--",
        "cat",
        "/seccomp/chromium.json",
      );
      assert.deepEqual(JSON.parse(text), profile);
      return true;
    });
  try {
    await upgrade(chart);
    await nodeHas(changed);
  } finally {
    await upgrade("charts/agora");
  }
  await nodeHas(shipped);
});

// The embedded cluster enforces no NetworkPolicy, so these check what is declared.
describe("the network policy", () => {
  const policy = (workspace: string) =>
    eventually(`the policy of ${workspace}`, async () => {
      const { items } = JSON.parse(await ns.kubectl("get", "networkpolicies", "--output", "json"));
      return items.find(
        (it: any) => it.spec.podSelector.matchLabels["agora.dev/workspace"] === workspace,
      )?.spec;
    });

  test("lets in the gateway and the controller, on one port, and no other pod", async () => {
    const { ingress } = await policy("demo");
    assert.deepEqual(
      ingress.map((rule: any) => [rule.ports, rule.from.length]),
      [[[{ port: 7789, protocol: "TCP" }], 1]],
    );
    const [{ namespaceSelector, podSelector }] = ingress[0].from;
    assert.deepEqual(namespaceSelector.matchLabels, {
      "kubernetes.io/metadata.name": "agora-system",
    });
    const selector = [
      ...Object.entries(podSelector.matchLabels).map(([label, value]) => `${label}=${value}`),
      ...podSelector.matchExpressions.map(
        (it: any) => `${it.key} ${it.operator.toLowerCase()} (${it.values})`,
      ),
    ];
    const admitted = await kubectl(
      "get",
      "pods",
      "--namespace",
      "agora-system",
      "--selector",
      selector.join(),
      "--output",
      "name",
    );
    assert.deepEqual(
      [...new Set(admitted.match(/(?<=^pod\/agora-)[a-z]+/gm))],
      ["controller", "gateway"],
    );
  });

  test("keeps a sandboxed workspace from private and link-local ranges", async () => {
    await ns.workspace("sandboxed", { start: true, sandbox: true, modules: [] });
    const { policyTypes, egress } = await policy("sandboxed");
    assert.deepEqual(policyTypes, ["Ingress", "Egress"]);
    const internet = egress.find((rule: any) => rule.to?.[0].ipBlock);
    for (const range of [
      "10.0.0.0/8",
      "172.16.0.0/12",
      "192.168.0.0/16",
      "169.254.0.0/16",
      "100.64.0.0/10",
    ]) {
      assert.ok(internet.to[0].ipBlock.except.includes(range), range);
    }
    const others = egress.filter(
      (rule: any) => JSON.stringify(rule.to) !== JSON.stringify(internet.to),
    );
    const ports = others.flatMap((rule: any) => rule.ports.map((it: any) => it.port));
    assert.deepEqual(ports, [53, 53, 5353, 5353], "nothing else but name servers");
  });
});

describe("the right to create a Workspace", () => {
  test("gives no say over the pod's privileges", async () => {
    for (const field of [
      "securityContext",
      "serviceAccountName",
      "volumes",
      "env",
      "hostNetwork",
      "podTemplate",
    ]) {
      await assert.rejects(
        ns.workspace("greedy", { [field]: {} }),
        new RegExp(`unknown field "spec.${field}"`),
      );
    }
  });

  test("gives no image or RuntimeClass that the cluster's owner has not allowed", async () => {
    await ns.workspace("own-image", { start: true, image: "example.invalid/desktop:1" });
    await ns.workspace("own-runtime", { start: true, runtimeClassName: "unlisted" });
    await ns.condition("workspace/own-image", /^Ready=False .*allowedImages/);
    await ns.condition("workspace/own-runtime", /^Ready=False .*allowedRuntimeClasses/);
    assert.deepEqual([await ns.pods("own-image"), await ns.pods("own-runtime")], [[], []]);
  });

  test("gives a sandboxed one no shared profile", async () => {
    await assert.rejects(ns.workspace("snooper", { sandbox: true, profile: "work" }), /profile/);
  });

  test("gives no way out of a sandbox that the cluster's owner forces", async (t) => {
    const runtime = `${ns.name}-runtime`;
    await ns.apply({
      apiVersion: "node.k8s.io/v1",
      kind: "RuntimeClass",
      metadata: { name: runtime },
      handler: "runc",
    });
    t.after(() => restoreChart().then(() => kubectl("delete", "runtimeclass", runtime)));
    await helm(
      "upgrade",
      "agora",
      "charts/agora",
      "--namespace",
      "agora-system",
      "--reuse-values",
      "--wait",
      "--timeout",
      "5m",
      "--set-json",
      `workspaces.sandbox=${JSON.stringify({ force: true, runtimeClassName: runtime })}`,
    );
    const controllers = () =>
      kubectl(
        "get",
        "pods",
        "--namespace",
        "agora-system",
        "--selector",
        "app.kubernetes.io/component=controller",
        "--output",
        "name",
      );
    await eventually("the old controller to go", async () => !(await controllers()).includes("\n"));

    await ns.workspace("forced", { start: true, sandbox: false, modules: [] });
    const pod = await eventually("its pod", async () => (await ns.pods("forced"))[0]);
    assert.equal(pod.spec.runtimeClassName, runtime);
    assert.match(
      await ns.kubectl(
        "get",
        "networkpolicy",
        "workspace-forced",
        "--output",
        "jsonpath={.spec.policyTypes}",
      ),
      /Egress/,
    );
  });
});
