// WebRTC on awkward networks. This file runs in a network namespace of its own, with its own firewall.
import { execFileSync, spawn } from "node:child_process";
import { after, before, test } from "node:test";
import { Stage, uses } from "../lib/stage.ts";

if (!process.env.AGORA_OWN_NETWORK) {
  const privileges = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const command = ["unshare", "--net", ...privileges, process.execPath, ...process.execArgv, import.meta.filename];
  process.execve?.("/usr/bin/unshare", command, { ...process.env, AGORA_OWN_NETWORK: "1" });
}

const ADDRESS = "10.99.0.1";
const PASSWORD = "p@ss+word";
const TURN = `-n --listening-ip ${ADDRESS} --relay-ip ${ADDRESS} --no-cli --no-tcp --no-tls --no-dtls --userdb :memory: --pidfile=
  --log-file stdout --lt-cred-mech --realm agora --user agora:${PASSWORD} --min-port 61000 --max-port 61999`;

const shell = (script: string) => execFileSync("sh", ["-ec", script], { env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" } });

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
  const servers = `stun://${ADDRESS}:3478,turn://agora:${encodeURIComponent(PASSWORD)}@${ADDRESS}:3478`;
  stage = await Stage.start({ env: { AGORA_ICE_SERVERS: servers } });
  await stage.openPage();
});
after(() => stage.stop());

test("with UDP blocked, the WebSocket shows the screen", async () => {
  using _blocked = dropUdp();
  await using page = await stage.newPage();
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

test("with no direct path, WebRTC goes through the configured TURN server", async () => {
  using _turn = spawn("turnserver", TURN.split(/\s+/), { stdio: "ignore" });
  // Only packets to or from the server's listener survive, or between its relays, so both ends must use it.
  shell("iptables -A INPUT -p udp -m multiport --ports 3478 -j ACCEPT");
  shell("iptables -A INPUT -p udp --sport 61000:61999 --dport 61000:61999 -j ACCEPT");
  using _blocked = dropUdp();
  await using page = await stage.newPage();
  await stage.watch(page);
  await uses(page, "webrtc");
  await stage.showsChanges(page);
});
