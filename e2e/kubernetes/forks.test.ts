// What a fork gets from a source that goes on working, and what happens when it cannot get it.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { eventually, Namespace } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";

const AWKWARD_HOME = `head -c 20M /dev/urandom > large; for n in 1 2 3 4 5 6 7 8 9; do ln large link$n; done
  mkdir -p closed modules/v1; echo secret > closed/file; echo code > modules/v1/file; truncate -s 4G sparse
  chmod 0 closed/file closed; chmod -R a-w modules`;
/** Appends to two files in turn, so that at any one moment they differ by one line at most. */
const WRITER = `n=0; mkdir -p counters; cd counters
  while :; do n=$((n + 1)); echo $n >> ../first; echo $n > $n; rm -f $((n - 20)); echo $n >> last; sleep 0.005; done`;

describe("a fork", { concurrency: 2 }, () => {
  let ns: Namespace;
  before(async () => void (ns = await Namespace.create("forks")));
  after(() => ns.delete());

  const exports = async (source: Desk) =>
    (await ns.kubectl("logs", (await source.pod()).metadata.name, "--container", "agent"))
      .split("\n")
      .filter((line) => /export/.test(line));

  test("has hard links, holes and locked files as they are, and all of one moment", async () => {
    await using source = await Desk.declare(ns, "busy");
    await source.shell(AWKWARD_HOME);
    await source.tool("desktop_launch", { command: "sh", args: ["-c", WRITER], wait_ms: 0 });
    await eventually("the writer", async () => /^25$/m.test(await source.shell("head -25 first")));

    await using fork = await Desk.declare(ns, "exact", { forkFrom: { workspace: "busy" } });
    await fork.condition(/^Forked=True Copied/);
    const facts = "echo $(stat -c %h large) $(stat -c %a closed modules) $(stat -c %s sparse) end";
    for (const desk of [source, fork]) {
      assert.match(await desk.shell(facts), /^10 2000 2555 4294967296 end$/m);
    }
    assert.ok(Number(/(\d+)\t/.exec(await fork.shell("du -sm . 2> /dev/null; true"))![1]) < 30);
    assert.match(await fork.shell("chmod -R u+rwx closed; cat closed/file"), /secret/);
    const counted = await fork.shell("echo counted $(wc -l < first) $(wc -l < counters/last)");
    const [first, last] = /counted (\d+) (\d+)/.exec(counted)!.slice(1).map(Number) as number[];
    assert.ok(last! >= 19 && [0, 1].includes(first! - last!), counted);
    assert.equal((await ns.find("workspace/exact")).status.fork.phase, "Copied");
  });

  test("that cannot fit is refused once, before any freeze, and works when it asks for more", async () => {
    await using source = await Desk.declare(ns, "large");
    await source.shell("head -c 120M /dev/urandom > large");
    const storage = { className: "bounded", size: "64Mi", onDelete: "Delete" };
    await ns.workspace("small", { modules: [], forkFrom: { workspace: "large" }, storage });
    await using fork = new Desk(ns, "small", "");

    const cause =
      /the copy needs 12\d MiB, and the volume has 6\d MiB free; raise spec.storage.size/;
    assert.match(await fork.condition(/^Ready=False CopyFailed/), cause);
    assert.match((await fork.api("GET", "/files/large")).body.error, cause);
    const { phase, failures } = (await ns.find("workspace/small")).status.fork;
    assert.deepEqual([phase, failures], ["Failed", 1]);
    assert.deepEqual(await exports(source), [], "the source began a copy");
    await source.suspend();

    await fork.change({ storage: { size: "256Mi" } });
    await fork.condition(/^Forked=True Copied/);
    const { items } = (await fork.api("GET", "/files")).body;
    assert.ok(items.some((file: any) => file.id === "large" && file.bytes === 120 << 20));
  });
});
