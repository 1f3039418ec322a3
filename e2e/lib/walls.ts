// What an app can do to another process, for the tests of the wall between apps and Chromium.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import type { Caller } from "./standalone.ts";

const YAMA = "/proc/sys/kernel/yama/ptrace_scope";
/** What `INSPECT` prints where there is no wall. Many kernels keep debuggers to their own children anyway. */
export const EVERY_WAY =
  existsSync(YAMA) && readFileSync(YAMA, "utf8").trim() !== "0"
    ? "environ maps descriptors"
    : "environ maps mem descriptors debugger";

/** Prints the ways in which the processes that it is given can be inspected. It seizes by x86-64's `ptrace`. */
export const INSPECT = `perl -e '
  @ARGV or die "no process to inspect";
  for $way (qw(environ maps mem descriptors debugger)) {
    push @open, $way if grep {
      $way eq "descriptors" ? readlink "/proc/$_/fd/0"
        : $way eq "debugger" ? syscall(101, 0x4206, 0 + $_, 0, 0) == 0
        : open my $file, "<", "/proc/$_/$way"
    } @ARGV;
  }
  print "@open"'`;

/** The output of a script that must succeed as a cursor's program. */
export async function shell(cursor: Caller, script: string): Promise<string> {
  const { exit_code, stdout, stderr } = await cursor.data("desktop_exec", {
    command: "bash",
    stdin: script,
  });
  assert.equal(exit_code, 0, stderr);
  return stdout.trim();
}

/** The ids of the workspace's Chromium and its helpers, oldest first. They all name the profile. */
export async function chromiumPids(cursor: Caller): Promise<string[]> {
  const pattern = `--user-data-dir=${cursor.pod.stateDir}/profile`;
  const first = await shell(cursor, `pgrep --oldest --full -- ${pattern}`);
  const all = await shell(cursor, `pgrep --full -- ${pattern}`);
  return [...new Set([first, ...all.split("\n")])];
}

/** Checks Chromium, and the runner's processes above it, which hand it the pipe. */
export async function assertWalledOff(cursor: Caller): Promise<void> {
  const pids = await chromiumPids(cursor);
  assert.ok(pids.length > 3, `Chromium has only ${pids.join()}`);
  const above = `keeper=$(ps -o ppid= -p ${pids[0]}); runner=$(ps -o ppid= -p $keeper)`;
  assert.equal(await shell(cursor, `${above}; ${INSPECT} ${pids.join(" ")} $keeper $runner`), "");
}
