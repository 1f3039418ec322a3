// Debian's Squid as a company's proxy on the embedded node. A test that uses it imports `on-node.ts` first.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "./free-port.ts";
import { NODE_ADDRESS, OTHER_PUBLIC_ADDRESS } from "./internet.ts";
import { soon } from "./poll.ts";

/** Squid connects from this address, so a server can tell its connections from those that went round it. */
export const SQUID_SOURCE = OTHER_PUBLIC_ADDRESS;

export interface Login {
  username: string;
  password: string;
}

/** One line of the access log. */
export interface Access {
  /** `-` if the request named none. */
  username: string;
  status: number;
  method: string;
  /** A whole URL, or `host:port` for a tunnel. */
  target: string;
}

export class Squid {
  readonly port: number;
  readonly #folder = mkdtempSync(join(tmpdir(), "squid-"));
  #process: ChildProcess | undefined;

  private constructor(port: number) {
    this.port = port;
  }

  /** It serves only these logins, and leads only to `hosts`, which gives each name's address. */
  static async start(logins: Login[], hosts: Record<string, string>): Promise<Squid> {
    const squid = new Squid(await freePort(NODE_ADDRESS));
    squid.#configure(logins, hosts);
    await squid.resume();
    return squid;
  }

  #configure(logins: Login[], hosts: Record<string, string>): void {
    const folder = this.#folder;
    const write = (name: string, lines: string[]) =>
      writeFileSync(join(folder, name), `${lines.join("\n")}\n`);
    const hash = (input: string) =>
      execFileSync("openssl", ["passwd", "-apr1", "-stdin"], { input, encoding: "utf8" }).trim();
    write(
      "passwords",
      logins.map(({ username, password }) => `${username}:${hash(password)}`),
    );
    write(
      "hosts",
      Object.entries(hosts).map(([name, address]) => `${address} ${name}`),
    );
    write("squid.conf", [
      `http_port ${NODE_ADDRESS}:${this.port}`,
      `tcp_outgoing_address ${SQUID_SOURCE}`,
      `auth_param basic program /usr/lib/squid/basic_ncsa_auth ${folder}/passwords`,
      "acl signed_in proxy_auth REQUIRED",
      `acl known dstdomain -n ${Object.keys(hosts).join(" ")}`,
      "http_access deny !signed_in",
      "http_access allow known",
      "http_access deny all",
      `hosts_file ${folder}/hosts`,
      // Without this line Squid would ask the machine's name servers. Nothing answers at this address.
      "dns_nameservers 127.0.0.1",
      "logformat brief %un %>Hs %rm %ru",
      `access_log stdio:${folder}/access.log brief`,
      `cache_log ${folder}/cache.log`,
      "cache deny all",
      "cache_mem 0 MB",
      "max_filedescriptors 1024",
      "netdb_filename none",
      "pid_filename none",
      "pinger_enable off",
      "shutdown_lifetime 0 seconds",
      "visible_hostname proxy.test",
    ]);
    execFileSync("chown", ["--recursive", "proxy:", folder]);
  }

  /** Starts it, and resolves once it listens. The kernel ends it if the test's process dies. */
  async resume(): Promise<void> {
    const asProxy = ["--reuid=proxy", "--regid=proxy", "--clear-groups", "--pdeathsig=KILL"];
    const command = ["/usr/sbin/squid", "-N", "-f", "squid.conf"];
    this.#process = spawn("setpriv", [...asProxy, ...command], {
      cwd: this.#folder,
      stdio: ["ignore", "ignore", "inherit"],
    });
    await soon("Squid to listen", async () => {
      const socket = connect(this.port, NODE_ADDRESS);
      await once(socket, "connect");
      return socket.destroy();
    });
  }

  async stop(): Promise<void> {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }

  /** A tunnel appears here only once it has closed. */
  get log(): Access[] {
    const lines = readFileSync(join(this.#folder, "access.log"), "utf8").split("\n").slice(0, -1);
    return lines.map((line) => {
      const [username = "", status, method = "", target = ""] = line.split(" ");
      return { username, status: Number(status), method, target };
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
    rmSync(this.#folder, { recursive: true });
  }
}
