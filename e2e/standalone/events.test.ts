import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { serverSentEvents } from "../lib/sse.ts";

let pod: Standalone;
before(async () => (pod = await Standalone.start()));
after(() => pod.stop());

const newest = async (): Promise<number> => (await pod.admin.must("GET", "/v1/events?last=0")).next;

test("a long poll returns with the first match", async () => {
  const agent = await pod.cursor();
  const polling = agent.must(
    "GET",
    `/v1/events?since=${await newest()}&types=human.*&wait_ms=50000`,
  );
  await agent.tool("cursor_report", { text: "not this one" });
  await agent.tool("human_request", { reason: "Approve the payment" });
  const { items, next } = await polling;
  assert.deepEqual(
    items.map(({ type, cursor, reason }: any) => [type, cursor, reason]),
    [["human.requested", agent.id, "Approve the payment"]],
  );
  assert.equal(next, items[0].id);
});

test("an agent that polls late, or for other things first, still gets control.returned once", async () => {
  const agent = await pod.cursor();
  await agent.tool("human_request", { reason: "first" });
  await pod.admin.must("POST", "W/control-return", { note: "stale" });
  await agent.tool("human_request", { reason: "second" });
  const poll = () => agent.tool("events_wait", { types: ["control.returned"], wait_ms: 0 });
  assert.match(await poll(), /No matching event yet/);
  await pod.admin.must("POST", "W/control-return", { note: "fresh" });
  await agent.tool("events_wait", { types: ["cursor"], wait_ms: 0 });
  assert.match(await poll(), /^#\d+ control\.returned .*note="fresh"\nContinue/);
  assert.match(await poll(), /No matching event yet/);
});

test("a stream resumes after a restart with nothing missed or repeated", async () => {
  const path = `/v1/events/stream?types=cursor.created&since=${await newest()}`;
  const first = serverSentEvents(await pod.admin.fetch(path));
  const seen = await pod.cursor();
  const { value } = await first.next();
  assert.equal(JSON.parse(value!.data).cursor, seen.id);
  await first.return();

  const missed = await pod.cursor();
  await pod.restart("SIGKILL");
  const second = serverSentEvents(
    await pod.admin.fetch(path, { headers: { "last-event-id": value!.id! } }),
  );
  assert.equal(JSON.parse((await second.next()).value!.data).cursor, missed.id);
  await second.return();
});

test("the log is bounded, and a reader that fell behind is told", async () => {
  const agent = await pod.cursor();
  const lead = await pod.cursor();
  const grow = (parent: Caller) => Promise.all(Array.from({ length: 12 }, () => parent.cursor()));
  await Promise.all((await grow(lead)).map(grow));
  // Each of these changes the status of 157 cursors.
  for (let n = 0; n < 66; n++)
    await pod.admin.must("POST", `/v1/cursors/${lead.id}/${n % 2 ? "resume" : "pause"}`);
  const page = await pod.admin.must("GET", "/v1/events?since=1");
  assert.deepEqual(page.gap, { from: 2, to: (await newest()) - 10_000 });
  assert.equal(page.items[0].id, page.gap.to + 1);
  assert.match(await agent.tool("events_wait"), /^Events \d+ to \d+ are no longer kept/);
  const stream = serverSentEvents(await pod.admin.fetch("/v1/events/stream?since=1"));
  assert.equal((await stream.next()).value!.event, "gap");
  await stream.return();
});

test("a type that does not exist is refused instead of waited for", async () => {
  const { status, body } = await pod.admin.api(
    "GET",
    "/v1/events?types=control.return&wait_ms=50000",
  );
  assert.equal(status, 400);
  assert.match(body.error, /control\.returned/);
});
