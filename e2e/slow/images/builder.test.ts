// The images' builder, with Buildah on the bootstrapped base. `make test-builder` runs this; it compiles Agora twice.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { before, test } from "node:test";

const REPO = join(import.meta.dirname, "../../..");
const BINARIES = [
  "agora",
  "agora-operator",
  "agora-gateway",
  "agora-pod-agent",
  "agora-keeper",
  "agora-runner",
];
const BUILDER = {
  BASE: "bootstrap",
  RUST_IMAGE: "localhost/rust",
  NODE_IMAGE: "localhost/node",
  PROFILE: "dev",
};

/** Gives the program's output. Its progress goes to this test's own standard error. */
const run = (program: string, args: string[], env: NodeJS.ProcessEnv = {}) =>
  execFileSync(program, args, {
    cwd: REPO,
    env: { ...process.env, ...env },
    encoding: "utf8",
    maxBuffer: 64 << 20,
    stdio: ["ignore", "pipe", "inherit"],
  });

/** Runs a script on the host, in the image's root folder. */
const atRootOf = (image: string, script: string) => run("e2e/slow/images/at-root", [image, script]);

before(() => void run("e2e/slow/images/stand-ins", ["node", "rust"]));

test("a checkout is cross-compiled for arm64, with a static runner", () => {
  const settings = { ARCHITECTURES: "arm64", TARGETS: "toolchain binaries", TAG: "arm64" };
  run("images/build", [], { ...BUILDER, ...settings });
  for (const name of BINARIES) {
    const linking = name === "agora-runner" ? "static" : "dynamically linked";
    assert.match(
      atRootOf("localhost/agora-binaries:arm64", `file ${name}`),
      new RegExp(`ARM aarch64.*${linking}`),
    );
  }
});

test("the Rust tests pass on arm64", (t) => {
  const results = [
    ...run("e2e/slow/images/arm64-tests", []).matchAll(/result: ok\. (\d+) passed/g),
  ];
  const passed = results.reduce((sum, [, count]) => sum + Number(count), 0);
  t.diagnostic(`${passed} tests passed`);
  assert.ok(passed > 300, `only ${passed} tests ran`);
});

test("a checkout becomes images whose programs find their libraries", () => {
  // The name `toolchain` keeps its layers in the store.
  const targets = "toolchain operator pod-agent desktop";
  run("images/build", [], { ...BUILDER, TARGETS: targets, TAG: "from-source" });
  for (const [image, program] of [
    ["operator", "agora-operator"],
    ["operator", "agora-gateway"],
    ["pod-agent", "agora-pod-agent"],
    ["pod-agent", "agora-keeper"],
    ["desktop", "agora-runner"],
  ]) {
    // The runner has no such flag, and so gives its usage as an error.
    const help = `chroot . /usr/local/bin/${program} --help 2>&1 || true`;
    assert.match(atRootOf(`localhost/agora-${image}:from-source`, help), /usage:/i);
  }
});
