// WebRTC on awkward networks. This file runs in a network namespace of its own, with its own firewall.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { after, before, test } from "node:test";
import { Stage, uses } from "../lib/stage.ts";

if (!process.env.AGORA_OWN_NETWORK) {
  const privileges = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const command = [
    "unshare",
    "--net",
    ...privileges,
    process.execPath,
    ...process.execArgv,
    import.meta.filename,
  ];
  process.execve?.("/usr/bin/unshare", command, { ...process.env, AGORA_OWN_NETWORK: "1" });
}

const ADDRESS = "10.99.0.1";
const SECRET = "p@ss+word";

function turnServer(...authentication: string[]): Disposable {
  const options = `-n --listening-ip ${ADDRESS} --relay-ip ${ADDRESS} --no-cli --no-tcp --no-tls --no-dtls --userdb :memory: --pidfile=
    --log-file stdout --realm agora --min-port 61000 --max-port 61999`;
  return spawn("turnserver", [...options.split(/\s+/), ...authentication], { stdio: "ignore" });
}

const shell = (script: string) =>
  execFileSync("sh", ["-ec", script], { env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" } });

/** Drops UDP packets until disposed of. */
function dropUdp(): Disposable {
  shell("iptables -A INPUT -p udp -j DROP");
  return { [Symbol.dispose]: () => void shell("iptables -F INPUT") };
}

let stage: Stage;
before(async () => {
  // ICE ignores loopback, and browsers want a default route.
  shell(`ip link set lo up; ip link add lan0 type veth peer name lan1; ip address add ${ADDRESS}/24 dev lan0
    ip link set lan0 up; ip link set lan1 up; ip route add default dev lan0`);
  const servers = `stun://${ADDRESS}:3478,turn://${ADDRESS}:3478`;
  stage = await Stage.start({ env: { AGORA_ICE_SERVERS: servers, AGORA_TURN_SECRET: SECRET } });
  await stage.openPage();
});
after(() => stage.stop());

test("with UDP blocked, the WebSocket shows the screen", async () => {
  using _blocked = dropUdp();
  await using page = await stage.newPage();
  // The font comes after the stream has begun, and the page must finish loading well before WebRTC is given up.
  page.setDefaultNavigationTimeout(25_000);
  await page.route("**/*.woff2", async (route) => {
    await uses(page, "websocket");
    await route.continue();
  });
  await stage.watch(page);
  await stage.showsChanges(page);
  await uses(page, "websocket");
});

test("the WebSocket takes over when UDP stops, and WebRTC returns when it works again", async () => {
  await using page = await stage.newPage();
  await stage.watch(page);
  await uses(page, "webrtc");
  {
    using _blocked = dropUdp();
    await uses(page, "websocket");
    await stage.showsChanges(page);
  }
  await uses(page, "webrtc");
});

/** What a viewer is told of the ICE servers. */
async function toldBy(shown: Stage): Promise<string[]> {
  using client = await shown.client("jpeg");
  return client.events.find((event) => event.type === "hello")!.ice_servers;
}

async function watchesByWebRtc(shown: Stage): Promise<void> {
  await using page = await shown.newPage();
  await shown.watch(page);
  await uses(page, "webrtc");
  await shown.showsChanges(page);
}

test("with no direct path, both ends use the TURN server, with a password that lasts ten minutes", async () => {
  using _turn = turnServer("--use-auth-secret", `--static-auth-secret=${SECRET}`);
  // Only packets to or from the server's listener survive, or between its relays, so both ends must use it.
  shell("iptables -A INPUT -p udp -m multiport --ports 3478 -j ACCEPT");
  shell("iptables -A INPUT -p udp --sport 61000:61999 --dport 61000:61999 -j ACCEPT");
  using _blocked = dropUdp();
  await watchesByWebRtc(stage);
  const told = decodeURIComponent((await toldBy(stage))[1]!);
  const secondsLeft = Number(/^turn:\/\/(\d+):/.exec(told)?.[1]) - Date.now() / 1000;
  assert.ok(!told.includes(SECRET) && secondsLeft > 0 && secondsLeft <= 600, told);
});

test("a fixed TURN password relays the workspace's end, and no viewer learns it", async () => {
  using _turn = turnServer("--lt-cred-mech", `--user=agora:${SECRET}`);
  await using fixed = await Stage.start({
    env: { AGORA_ICE_SERVERS: `turn://agora:${encodeURIComponent(SECRET)}@${ADDRESS}:3478` },
  });
  await fixed.openPage();
  // Only packets to or from the server's listener or its relays survive.
  shell("iptables -A INPUT -p udp -m multiport --ports 3478,61000:61999 -j ACCEPT");
  using _blocked = dropUdp();
  await watchesByWebRtc(fixed);
  assert.deepEqual(await toldBy(fixed), [`stun://${ADDRESS}:3478`]);
});
