// Moves the importing test file into a network namespace of its own, from which nothing leaves the machine.
// Import it first: the file starts again from the top in the namespace.
import { execFileSync } from "node:child_process";

if (!process.env.AGORA_OWN_NETWORK) {
  const privileges = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const command = [
    "unshare",
    "--net",
    ...privileges,
    process.execPath,
    ...process.execArgv,
    process.argv[1]!,
  ];
  process.execve?.("/usr/bin/unshare", command, { ...process.env, AGORA_OWN_NETWORK: "1" });
}

export const OWN_ADDRESS = "10.99.0.1";

// WebRTC ignores loopback and wants a default route, so the namespace gets a network that leads nowhere.
const SET_UP = `ip link set lo up; ip link add lan0 type veth peer name lan1; ip address add ${OWN_ADDRESS}/24 dev lan0
  ip link set lan0 up; ip link set lan1 up; ip route add default dev lan0`;
execFileSync("sh", ["-ec", SET_UP], { env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" } });
