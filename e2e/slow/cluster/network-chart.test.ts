// What the chart says of every workspace's network, and the pods whose programs have no namespace of their own.
import "../../lib/on-node.ts";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { changeChart } from "../../lib/chart.ts";
import { eventually, kubectl, Namespace } from "../../lib/cluster.ts";
import { Desk } from "../../lib/desk.ts";
import { restoreChart } from "../../lib/leftovers.ts";
import { privateService } from "../../lib/private-service.ts";
import { processesIn } from "../../lib/servers.ts";

const CURL = "curl --silent --max-time 10";
const TURN = {
  to: [{ ipBlock: { cidr: "10.9.9.9/32" } }],
  ports: [{ protocol: "TCP", port: 3478 }],
};
const PROBE = { from: [{ podSelector: { matchLabels: { app: "probe" } } }] };

const ns = await Namespace.create("network-chart");
const [registry] = await privateService(ns, "registry");
const [vault, vaultAddress] = await privateService(ns, "vault");
const pastTheProxy = `${CURL} --noproxy '*' http://${vaultAddress}/`;

after(async () => {
  for (const site of [registry, vault]) site[Symbol.dispose]();
  await Promise.all([ns.delete(), restoreChart()]);
});

describe("the chart's rules", () => {
  before(async () => {
    const allow = ["registry", "kubernetes.default:443"];
    const network = {
      allow,
      deny: ["vault"],
      allowDirect: true,
      extraEgress: [TURN],
      extraIngress: [PROBE],
    };
    await changeChart({ workspaces: { network } });
  });

  test("add to a workspace's own, win over them, and alone can open the API server", async () => {
    await using desk = await Desk.declare(ns, "desk", { network: { allow: ["vault"] } });
    assert.match(await desk.shell(`${CURL} http://registry/`), /This is registry/);
    assert.match(
      await desk.shell(`${CURL} http://vault/`),
      /network_denied.*workspaces\.network\.deny/,
    );
    assert.equal(vault.contacts, 0);
    assert.match(
      await desk.shell(`${CURL} --insecure https://kubernetes.default/api`),
      /"kind": "Status"/,
    );

    const { egress, ingress } = (await ns.find("networkpolicy/workspace-desk")).spec;
    assert.deepEqual([egress.at(-1), ingress.at(-1)], [TURN, PROBE]);
  });

  test("open no private host to a sandbox", async () => {
    await using boxed = await Desk.declare(ns, "boxed", { sandbox: true, network: {} });
    const before = registry.contacts;
    for (const url of ["http://registry/", "https://kubernetes.default/"]) {
      assert.match(await boxed.shell(`${CURL} ${url}`), /network_denied/, url);
    }
    assert.equal(registry.contacts, before);
  });

  test("can let programs go direct, which is reported, and ends when it is turned off", async () => {
    await using desk = await Desk.declare(ns, "direct", { network: { direct: true } });
    assert.match(await desk.shell(pastTheProxy), /This is vault/);
    await desk.condition(/^NetworkEnforced=False NotEnforced: .*spec\.network\.direct/);
    await assert.rejects(
      desk.tool("browser_navigate", { url: `http://${vaultAddress}/` }),
      /private host/,
    );

    await desk.change({ network: { direct: false } });
    await desk.condition(/^NetworkEnforced=True Namespace/);
    assert.doesNotMatch(await desk.shell(pastTheProxy), /This is vault/);
  });
});

describe("where a pod can make no user namespace", () => {
  before(async () => {
    await restoreChart();
    await changeChart({ browser: { sandbox: false } });
  });

  /** Drops the pod's packets to the API server, as a network plugin that enforces its policy does. */
  async function enforcePolicyOn(pod: any): Promise<Disposable> {
    const { port } = new URL(await kubectl("config", "view", "--output", "jsonpath={..server}"));
    const rule = [
      "INPUT",
      "--source",
      pod.status.podIP,
      "--protocol",
      "tcp",
      "--dport",
      port,
      "--jump",
      "DROP",
    ];
    execFileSync("iptables", ["--wait", "--insert", ...rule]);
    return {
      [Symbol.dispose]: () => void execFileSync("iptables", ["--wait", "--delete", ...rule]),
    };
  }

  test("an ordinary workspace runs, holds its browser to the rules, and says that programs are not held", async () => {
    await using desk = await Desk.declare(ns, "open", { start: true, network: {} });
    await desk.condition(/^NetworkEnforced=False NotEnforced: .*could not make a user namespace/);
    await assert.rejects(desk.tool("browser_navigate", { url: "http://vault/" }), /private host/);
    assert.equal((await desk.api("GET", "/network/status")).body.enforced, false);
  });

  test("a sandbox runs programs only for as long as its policy is enforced", async () => {
    await using boxed = await Desk.declare(ns, "gated", {
      start: true,
      sandbox: true,
      network: {},
    });
    await boxed.condition(/^Ready=False NetworkNotEnforced/);
    await assert.rejects(boxed.shell("true"), /a sandbox runs nothing unless/);
    const pod = await boxed.pod();
    const running = (program: string) => processesIn(pod, program);
    assert.deepEqual(running("chromium"), []);

    for (let round = 0; round < 2; round++) {
      {
        using _ = await enforcePolicyOn(pod);
        await boxed.condition(/^NetworkEnforced=True NetworkPolicy/);
        await boxed.condition(/^Ready=True/);
        assert.match(
          await boxed.tool("browser_navigate", { url: "data:text/html,inside" }),
          /inside/,
        );
        await boxed.tool("desktop_launch", {
          command: "tail",
          args: ["-f", "/dev/null"],
          wait_ms: 0,
        });
        assert.equal(running("tail").length, 1);
      }
      await boxed.condition(/^Ready=False NetworkNotEnforced/);
      await eventually("its programs to end", () => {
        assert.deepEqual([running("tail"), running("chromium")], [[], []]);
        return true;
      });
    }
  });
});
