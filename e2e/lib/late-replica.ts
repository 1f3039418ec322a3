// One more replica of the gateway, whose watches a test can hold back, as a busy node or API server does. Its other
// requests reach the API server at once. A test that uses it imports `on-node.ts` first, so that it can reach pods.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { api, eventually } from "./cluster.ts";
import { freePort } from "./free-port.ts";

/** How long after a call is sent the watches catch up. */
const LAG_MS = 300;

export class LateReplica {
  /** How many times it has read one Workspace by name. */
  reads = 0;
  readonly #folder = mkdtempSync(join(tmpdir(), "agora-late-replica-"));
  readonly #server = createServer((incoming, reply) => this.#pass(incoming, reply));
  readonly #programs: ChildProcess[] = [];
  #caughtUp = Promise.resolve();
  url = "";

  static async start(): Promise<LateReplica> {
    const replica = new LateReplica();
    await replica.#start().catch(async (error) => {
      await replica[Symbol.asyncDispose]();
      throw error;
    });
    return replica;
  }

  async #start(): Promise<void> {
    this.#spawn("kubectl", ["proxy", "--unix-socket", this.#socket]);
    // The API server does not close an idle connection either.
    this.#server.keepAliveTimeout = 0;
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const server = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const kubeconfig = join(this.#folder, "kubeconfig");
    const config = {
      "current-context": "late",
      clusters: [{ name: "late", cluster: { server } }],
      contexts: [{ name: "late", context: { cluster: "late" } }],
    };
    writeFileSync(kubeconfig, JSON.stringify(config));

    // Two addresses, so that the two ports cannot clash.
    const calls = `127.0.0.1:${await freePort("127.0.0.1")}`;
    const probes = `127.0.0.2:${await freePort("127.0.0.2")}`;
    this.#spawn("agora-gateway", ["--listen", calls, "--metrics-listen", probes], {
      KUBECONFIG: kubeconfig,
    });
    this.url = `http://${calls}`;
    await eventually("the replica", async () => (await fetch(`http://${probes}/readyz`)).ok);
  }

  get #socket(): string {
    return join(this.#folder, "api.sock");
  }

  #spawn(program: string, args: string[], env: NodeJS.ProcessEnv = {}): void {
    const child = spawn("setpriv", ["--pdeathsig=KILL", program, ...args], {
      env: { ...process.env, ...env },
      stdio: ["ignore", "ignore", "inherit"],
    });
    this.#programs.push(child);
  }

  #pass(incoming: IncomingMessage, reply: ServerResponse): void {
    const { method, url: path = "", headers } = incoming;
    const isWatch = path.includes("watch=true");
    if (method === "GET" && /\/workspaces\/[^/?]+(\?|$)/.test(path)) this.reads++;

    const relay = async (answer: IncomingMessage) => {
      reply.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      for await (const chunk of answer) {
        if (isWatch) await this.#caughtUp;
        reply.write(chunk);
      }
      reply.end();
    };
    const upstream = request({ socketPath: this.#socket, method, path, headers });
    upstream.on("response", (answer) => relay(answer).catch(() => reply.destroy()));
    upstream.on("error", () => reply.destroy());
    incoming.pipe(upstream);
  }

  api(method: string, path: string, options: { token?: string; body?: unknown } = {}) {
    return api(method, path, { ...options, url: this.url });
  }

  /** Makes `call` when the replica has seen nothing of `change`. The call is given what `change` resolved to. */
  async justAfter<T, R>(change: () => Promise<T>, call: (made: T) => Promise<R>): Promise<R> {
    const { promise, resolve: catchUp } = Promise.withResolvers<void>();
    this.#caughtUp = promise;
    const made = await change().finally(() => void setTimeout(LAG_MS).then(catchUp));
    return call(made);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const program of this.#programs) {
      if (program.kill("SIGKILL")) await once(program, "exit");
    }
    this.#server.closeAllConnections();
    this.#server.close();
    rmSync(this.#folder, { recursive: true });
  }
}
