import { test } from "node:test";
import { soak, TASKS } from "../loop-coverage/soak.ts";

test(`the loop drains ${TASKS} tasks through two crashes, and loses or repeats none`, async () => {
  await soak();
});
