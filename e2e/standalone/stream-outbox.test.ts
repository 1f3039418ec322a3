// Which of a person's keys the viewer keeps while it cannot send them, and what it says of the rest.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Outbox } from "../../operator/dashboard/src/viewer/input/outbox.ts";

const CUT = { kind: "dropped", reason: "the connection dropped" } as const;

function connected() {
  const seen = { sent: "", told: [] as string[] };
  const outbox = new Outbox(
    {
      heardAt: performance.now(),
      send(request) {
        seen.sent += "text" in request ? request.text : "[other]";
        return true;
      },
    },
    (problem) => seen.told.push(problem),
  );
  outbox.learnControl({ yours: false });
  const type = (words: string) => {
    for (const text of words) outbox.put({ action: "text", text });
  };
  return { outbox, type, seen };
}

test("keys wait for a takeover", async () => {
  const { outbox, type, seen } = connected();
  const taking = Promise.withResolvers<boolean>();
  const settled = outbox.awaitControl(taking.promise);
  type("correct ");
  outbox.learnControl({ yours: false });
  assert.equal(seen.sent, "");
  taking.resolve(true);
  await settled;
  type("horse");
  assert.deepEqual(seen, { sent: "correct horse", told: [] });
});

test("after a click that was lost, no key is sent until the person clicks again", async () => {
  const { outbox, type, seen } = connected();
  const settled = outbox.awaitControl(Promise.resolve(true));
  outbox.put({ action: "button", button: 1, down: true });
  await settled;
  type("secret");
  assert.equal(seen.sent, "");
  assert.match(seen.told.join(), /click the field again/);
  outbox.put({ action: "button", button: 1, down: true });
  type("secret");
  assert.equal(seen.sent, "[other]secret");
});

test("keys are dropped, and the person told, if a takeover is refused or fails", async () => {
  for (const take of [async () => false, () => Promise.reject(new Error("offline"))]) {
    const { outbox, type, seen } = connected();
    const settled = outbox.awaitControl(take());
    type("secret");
    await settled;
    assert.equal(seen.sent, "");
    assert.match(seen.told.join(), /was not sent/);
  }
});

test("after a cut, no key is sent if there were too many, if they are old, or if a click came between", (t) => {
  const spoilers: ((viewer: ReturnType<typeof connected>) => void)[] = [
    ({ type }) => type("x".repeat(1000)),
    ({ outbox }) => outbox.put({ action: "button", button: 1, down: true }),
    () => {
      const later = performance.now() + 31_000;
      t.mock.method(performance, "now", () => later);
    },
  ];
  for (const spoil of spoilers) {
    const viewer = connected();
    viewer.outbox.lose(CUT);
    viewer.type("ada");
    spoil(viewer);
    viewer.type("secret");
    viewer.outbox.learnControl({ yours: true });
    viewer.outbox.put({ action: "button", button: 1, down: true });
    viewer.type("later");
    assert.equal(viewer.seen.sent, "[other]later");
    assert.match(viewer.seen.told.join(), /was not sent/);
  }
});

test("keys that went out just before a cut are said to be in doubt", () => {
  const { outbox, type, seen } = connected();
  type("ada");
  outbox.lose(CUT);
  assert.match(seen.told.join(), /check that no key is missing/);
});
