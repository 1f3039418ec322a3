// What `make` does to the machine that it runs on, tried with the real apt and dpkg on a scratch host.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { onScratchHost, type Package, service } from "../lib/scratch-debian.ts";

const REPO = join(import.meta.dirname, "../..");
const output = (program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd: REPO, encoding: "utf8", stdio: "pipe" });

/** The Debian packages that the groups put on the host. */
const packagesOf = (...groups: string[]) =>
  /on the host: (.*)/.exec(output("e2e/install", "--list", ...groups))![1]!.split(" ");

/** Runs the script on a host that has all that the tests and the cluster need, but for the `available` packages. */
function onHostLacking(available: Package[], script: string): string {
  const installed = packagesOf("tests", "cluster").filter(
    (name) => !available.some((spec) => spec.name === name),
  );
  return onScratchHost(installed, available, script);
}

const apt = (words: string) => `apt-get -qq --yes ${words} >/dev/null`;
/** Prints each request to start a service, and each link that starts one at boot. */
const SERVICES =
  "cat /run/service-calls; find /etc/systemd/system /etc/rc2.d -type l ! -name 'K*' | sort";

const COTURN: Package = { name: "coturn", fields: { Depends: "helper" }, files: service("coturn") };
const HELPER: Package = { name: "helper", files: service("helper") };

test("apt alone would start and enable a service on the scratch host", () => {
  assert.deepEqual(onHostLacking([HELPER], `${apt("install helper")}; ${SERVICES}`).split("\n"), [
    "init start helper",
    "systemctl --quiet --system start helper.service",
    "/etc/rc2.d/S01helper",
    "/etc/systemd/system/multi-user.target.wants/helper.service",
  ]);
});

test("a package and its dependencies are named, and none of their services is started or enabled", () => {
  assert.match(
    onHostLacking([COTURN, HELPER], "e2e/install tests"),
    /^installing on this host.*: coturn helper$/m,
  );
  assert.equal(
    onHostLacking([COTURN, HELPER], `e2e/install tests >/dev/null; ls /etc/init.d; ${SERVICES}`),
    "coturn\nhelper",
  );
});

test("a service stays disabled when its package is configured again, as in an upgrade", () => {
  const script = `e2e/install tests >/dev/null; ${apt("install --reinstall coturn")}; : >/run/service-calls; ${SERVICES}`;
  assert.equal(onHostLacking([COTURN, HELPER], script), "");
});

test("a service that was once removed does not come back enabled", () => {
  const coturn = { name: "coturn", files: service("coturn") };
  const script = `${apt("install coturn")}; ${apt("remove coturn")}; : >/run/service-calls; e2e/install tests >/dev/null; ${SERVICES}`;
  assert.equal(onHostLacking([coturn], script), "");
});

test("a service of the user's stays enabled and is not restarted, even if its package has to be upgraded", () => {
  const available = [
    { name: "coturn", fields: { Depends: "helper (>= 2)" } },
    HELPER,
    { ...HELPER, version: "2" },
  ];
  const script = `${apt("install helper=1")}; : >/run/service-calls; e2e/install tests | grep upgrading; ${SERVICES}`;
  assert.deepEqual(onHostLacking(available, script).split("\n"), [
    "upgrading, since those need it, with no service restarted: helper",
    "/etc/rc2.d/S01helper",
    "/etc/systemd/system/multi-user.target.wants/helper.service",
  ]);
});

test("a host with no system bus gains none", () => {
  const available = [
    { name: "zenity", fields: { Depends: "dbus-user-session | dbus-x11" } },
    { name: "dbus-user-session", fields: { Depends: "dbus" } },
    { name: "dbus" },
    { name: "dbus-x11" },
  ];
  assert.match(
    onHostLacking(available, "e2e/install tests"),
    /^installing on this host.*: dbus-x11 zenity$/m,
  );
});

test("Docker's containerd stays, and the cluster gets its own", () => {
  const program = (text: string) => `#!/bin/sh\necho ${text}\n`;
  const available = [
    {
      name: "containerd.io",
      fields: { Conflicts: "containerd, runc", Provides: "containerd, runc" },
      files: { "usr/bin/containerd": program("docker") },
    },
    {
      name: "containerd",
      fields: { Depends: "runc" },
      files: { ...service("containerd"), "usr/bin/containerd": program("containerd") },
    },
    { name: "runc", files: { "usr/sbin/runc": program("runc") } },
  ];
  const script = `${apt("install containerd.io")}; e2e/install cluster >/dev/null
    /usr/bin/containerd; . e2e/env.sh; containerd; runc; e2e/install cluster; ${SERVICES}`;
  assert.equal(onHostLacking(available, script), "docker\ncontainerd\nrunc");
});

test("a package that would remove another is refused by name, and nothing changes", () => {
  const available = [
    { name: "coturn", fields: { Conflicts: "turnserver" } },
    { name: "turnserver" },
    { name: "xterm" },
  ];
  const script = `${apt("install turnserver")}; cp /var/lib/dpkg/status /tmp/before
    e2e/install tests 2>&1 || echo "status $?"; cmp /var/lib/dpkg/status /tmp/before`;
  assert.match(
    onHostLacking(available, script),
    /^error: installing coturn xterm would remove turnserver.*\nstatus 1$/,
  );
});

/** The groups that a target installs. */
function groupsOf(target: string): string[] {
  const commands = output("make", "--dry-run", target).matchAll(/^e2e\/install (.*)/gm);
  return [...new Set([...commands].flatMap(([, groups]) => groups!.split(" ")))].sort();
}

test("each target installs only what it needs", () => {
  assert.deepEqual(groupsOf("build"), ["build"]);
  assert.deepEqual(groupsOf("check"), ["build", "lint", "python"]);
  assert.deepEqual(groupsOf("images"), ["build", "images"]);
  assert.deepEqual(groupsOf("up"), ["build", "cluster"]);
  assert.deepEqual(groupsOf("down"), []);
  assert.deepEqual(groupsOf("install"), groupsOf("test"));
  assert.ok(!groupsOf("test").includes("vendors"));
  assert.ok(groupsOf("test-slow").includes("vendors"));
  for (const name of ["chromium", "coturn"])
    assert.ok(!packagesOf("build", "cluster").includes(name), name);
});

test("make test-slow refuses a name that no test has", () => {
  assert.throws(
    () => output("make", "--dry-run", "test-slow", "ONLY=no-such-test"),
    /no test in .* starts with "no-such-test"/,
  );
});
