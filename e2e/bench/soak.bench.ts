// Whether the pod-agent's memory stays flat while the unattended loop drains a long queue.
import { report } from "../lib/bench.ts";
import { soak, TASKS } from "../loop-coverage/soak.ts";

const { earlyMib, finalMib } = await soak();

report("Soak", [
  {
    name: `Pod-agent after ${TASKS} tasks`,
    unit: "MiB",
    ours: finalMib,
    baseline: earlyMib,
    against: "after 40% of them",
    atMost: 1.25,
  },
]);
