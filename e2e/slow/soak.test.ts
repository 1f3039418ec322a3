import { test } from "node:test";
import { soak, TASKS } from "../loop-coverage/soak.ts";

test(`the loop drains ${TASKS} tasks through crashes, with one pull request for each`, async () => {
  await soak();
});
