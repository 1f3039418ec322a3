// Workspaces that are never started, on the real API server, and then twenty that work at once.
// SIZES=50,100 RUNNING=2 QUIET_SECONDS=5 make a quick run.
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { report, timed, type Row } from "../lib/bench.ts";
import { eventually, kubectl, Namespace } from "../lib/cluster.ts";
import { Desk, namespaceWithShop } from "../lib/desk.ts";
import { controllerMetric, controllerPeakMb } from "../lib/servers.ts";

const SIZES = (process.env.SIZES ?? "1000,10000").split(",").map(Number);
const RUNNING = Number(process.env.RUNNING ?? 20);
const QUIET_SECONDS = Number(process.env.QUIET_SECONDS ?? 60);
const CONNECTIONS = 16;

const config = JSON.parse(
  await kubectl("config", "view", "--raw", "--flatten", "--minify", "--output", "json"),
);
const [{ cluster }, { user }] = [config.clusters[0], config.users[0]];
const pem = (data: string) => Buffer.from(data, "base64");
const agent = new Agent({
  keepAlive: true,
  maxSockets: CONNECTIONS,
  ca: pem(cluster["certificate-authority-data"]),
  cert: pem(user["client-certificate-data"]),
  key: pem(user["client-key-data"]),
});

function send(method: string, path: string, body?: object): Promise<string> {
  return new Promise((resolve, reject) => {
    const sent = request(
      cluster.server + path,
      { method, agent, headers: { "content-type": "application/json" } },
      (reply) => {
        text(reply).then(
          (answer) => (reply.statusCode! < 300 ? resolve(answer) : reject(new Error(answer))),
          reject,
        );
      },
    );
    sent.on("error", reject).end(JSON.stringify(body));
  });
}

/** Runs `action` for 0 to `count`, over all the connections. */
async function each(count: number, action: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  await Promise.all(
    Array.from({ length: CONNECTIONS }, async () => {
      while (next < count) await action(next++);
    }),
  );
}

const writes = () => controllerMetric("agora_controller_writes_total");

async function resting(count: number): Promise<{ rows: Row[]; msEach: number }> {
  await using ns = await Namespace.create("scale");
  const path = `/apis/agora.dev/v1alpha1/namespaces/${ns.name}/workspaces`;
  const [writesBefore, began] = [await writes(), performance.now()];
  const creation = await timed(() =>
    each(count, (index) =>
      send("POST", path, {
        apiVersion: "agora.dev/v1alpha1",
        kind: "Workspace",
        metadata: { name: `w${index}` },
      }),
    ),
  );
  // The controller works in order, so the last ones are the ones to ask about. All are checked afterwards.
  const hasStatus = async (index: number) =>
    "status" in JSON.parse(await send("GET", `${path}/w${index}`));
  for (let index = count - 1; index >= Math.max(0, count - 2 * CONNECTIONS); index--) {
    await eventually("the last to settle", () => hasStatus(index), {
      timeoutMs: 1_800_000,
      intervalMs: 50,
    });
  }
  const settled = performance.now() - began;
  const unsettled = JSON.parse(await send("GET", path)).items.filter(
    (workspace: any) => workspace.status?.phase !== "Created",
  );
  if (unsettled.length > 0) throw new Error(`${unsettled.length} workspaces had not settled`);

  const writesAfter = await writes();
  await setTimeout(QUIET_SECONDS * 1000);
  const rows: Row[] = [
    {
      name: `${count} settle`,
      unit: "s",
      ours: settled / 1000,
      baseline: creation / 1000,
      against: "creating them",
      atMost: 2,
    },
    {
      name: `${count}: writes`,
      unit: "",
      ours: writesAfter - writesBefore,
      baseline: count,
      against: "workspaces",
      atMost: 3,
    },
    {
      name: `${count}: writes in the next ${QUIET_SECONDS} s`,
      unit: "",
      ours: (await writes()) - writesAfter,
      baseline: count,
      against: "workspaces",
      atMost: 0,
    },
    {
      name: `${count}: controller's peak memory`,
      unit: "MB",
      ours: await controllerPeakMb(),
      baseline: 200,
      against: "limit",
      atMost: 1,
    },
  ];
  await each(count, (index) => send("DELETE", `${path}/w${index}`));
  return { rows, msEach: settled / count };
}

async function running(count: number): Promise<Row> {
  await using ns = await namespaceWithShop("running");
  const desks: Desk[] = [];
  while (desks.length < count)
    desks.push(await Desk.signedIn(ns, `w${desks.length}`, { storage: { onDelete: "Delete" } }));
  const logins = await Promise.allSettled(desks.map((desk) => desk.login()));
  const working = logins.filter(
    (login) => login.status === "fulfilled" && login.value.includes("Signed in"),
  ).length;
  return {
    name: "Signed-in desktops that answer at once",
    unit: "",
    ours: working,
    baseline: count,
    against: "started",
    atLeast: 1,
  };
}

const results = [];
for (const size of SIZES) results.push(await resting(size));
const growth = {
  name: `Time for each of ${SIZES.at(-1)}`,
  unit: "ms",
  ours: results.at(-1)!.msEach,
  baseline: results[0]!.msEach,
  against: `each of ${SIZES[0]}`,
  atMost: 1.5,
};
report("Scale", [...results.flatMap((result) => result.rows), growth, running(RUNNING)]);
agent.destroy();
