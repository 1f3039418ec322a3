// A workspace with something to lose: a login in a session cookie and in local storage, a file, and a cursor.
import assert from "node:assert/strict";
import { api, eventually, Namespace, type Reply } from "./cluster.ts";

export const EVERY_PERMISSION = ["desktop", "browser", "process", "spawn", "message", "workspace"];
export const SHOP = "http://shop/";

const SIGN_IN = `fetch("/", { method: "POST", body: new URLSearchParams({ user: "demo", password: "correct horse" }) })
  .then(() => { localStorage.basket = "three pears"; })`;
const LOGIN = `fetch("/").then((reply) => reply.text()).then((page) => [/Signed in as \\w+|Sign in/.exec(page)[0], localStorage.basket].join(", "))`;

/** A namespace in which `SHOP` answers. */
export async function namespaceWithShop(prefix: string): Promise<Namespace> {
  const ns = await Namespace.create(prefix);
  await ns.kubectl("apply", "--filename", "e2e/example/site.yaml");
  await ns.kubectl("rollout", "status", "deployment/shop", "--timeout", "3m");
  return ns;
}

export class Desk {
  readonly ns: Namespace;
  readonly name: string;
  readonly token: string;

  constructor(ns: Namespace, name: string, token: string) {
    this.ns = ns;
    this.name = name;
    this.token = token;
  }

  /** Declares a Workspace that may reach the shop, and a Cursor of the same name that may do everything. */
  static async declare(ns: Namespace, name: string, spec: object = {}): Promise<Desk> {
    await ns.workspace(name, { modules: [], network: { allow: ["shop"] }, ...spec });
    return new Desk(
      ns,
      name,
      await ns.cursor(name, { workspace: name, permissions: EVERY_PERMISSION }),
    );
  }

  static async signedIn(ns: Namespace, name: string, spec: object = {}): Promise<Desk> {
    const desk = await Desk.declare(ns, name, spec);
    await desk.visit();
    await desk.signIn();
    await desk.shell("echo buy pears > notes.txt");
    return desk;
  }

  tool(name: string, input: object = {}): Promise<string> {
    return this.ns.tool(this.name, this.token, name, input);
  }

  shell(script: string): Promise<string> {
    return this.tool("desktop_exec", { command: "sh", args: ["-c", script] });
  }

  /** A request under this workspace's path, as the admin. */
  api(method: string, path: string, body?: unknown): Promise<Reply> {
    return api(method, `/v1/workspaces/${this.ns.id(this.name)}${path}`, { body });
  }

  /** An operation that must succeed. */
  async operate(operation: string, body: object = {}): Promise<any> {
    const reply = await this.api("POST", `/${operation}`, body);
    assert.ok(reply.status < 300, `${operation}: ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  phase(phase: string): Promise<any> {
    return this.ns.phase(`workspace/${this.name}`, phase);
  }

  condition(pattern: RegExp): Promise<string> {
    return this.ns.condition(`workspace/${this.name}`, pattern);
  }

  change(spec: object): Promise<string> {
    return this.ns.kubectl(
      "patch",
      "workspace",
      this.name,
      "--type",
      "merge",
      "--patch",
      JSON.stringify({ spec }),
    );
  }

  pod(): Promise<any> {
    return eventually(`a pod of ${this.name}`, async () => (await this.ns.pods(this.name))[0]);
  }

  async suspend(): Promise<void> {
    await this.operate("suspend");
    await this.phase("Suspended");
  }

  /** Loads the shop in the cursor's one tab. A browser's first start can outlast a call on a busy machine. */
  visit(): Promise<string> {
    return eventually(
      "the shop to load",
      async () => /Sign(ed)? in/.exec(await this.tool("browser_navigate", { url: SHOP }))?.[0],
    );
  }

  /** Signs in from the cursor's current tab, which must show the shop. */
  async signIn(): Promise<void> {
    await this.tool("browser_eval", { expression: SIGN_IN });
  }

  /** What the shop and local storage say in the cursor's current tab. Retries, since a call that meets a dying pod may fail. */
  login(): Promise<string> {
    return eventually("the browser to answer", () =>
      this.tool("browser_eval", { expression: LOGIN }),
    );
  }

  /** The tab is the cursor's own, so that has survived too. */
  async assertIntact(): Promise<void> {
    assert.match(await this.login(), /Signed in as demo, three pears/);
    assert.match(await this.shell("cat notes.txt"), /buy pears/);
  }

  /** Deleting it frees the machine for the next test. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.ns.kubectl("delete", "workspace", this.name, "--ignore-not-found", "--wait=false");
  }
}
