// A WorkspacePool, as its owner and its claimers see it.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { api, eventually, type Namespace, type Reply } from "./cluster.ts";
import { Desk } from "./desk.ts";
import { servers } from "./servers.ts";

/** A member that may reach the shop. */
export const TEMPLATE = { network: { allow: ["shop"] } };

export const isClaimed = (member: any): boolean => "agora.dev/claimed" in member.metadata.labels;

export function isWaiting(member: any): boolean {
  const warm = member.status?.conditions?.find((condition: any) => condition.type === "Warm");
  return warm?.status === "True" && !isClaimed(member) && !member.metadata.deletionTimestamp;
}

export const names = (objects: any[]): string[] => objects.map((it) => it.metadata.name).sort();

/** The address of each replica of the gateway. A test that calls them imports `on-node.ts` first. */
export async function gatewayReplicas(): Promise<string[]> {
  return (await servers("gateway")).map(
    (pod) => `http://${pod.status.podIP}:${pod.spec.containers[0].ports[0].containerPort}`,
  );
}

export interface ClaimOptions {
  /** Default: the admin's. */
  token?: string;
  /** Default: the Ingress. */
  url?: string;
  /** More fields of the new cursor. */
  fields?: object;
}

/** The member that a claim got, with its cursor's token and id. */
export class Claim extends Desk {
  readonly cursor: string;

  constructor(ns: Namespace, member: string, token: string, cursor: string) {
    super(ns, member, token);
    this.cursor = cursor;
  }

  finish(): Promise<string> {
    return this.tool("cursor_complete", { result: "done" });
  }

  /** Waits until the member, its pod and its volume have been deleted. */
  async gone(): Promise<void> {
    const objects = [`workspace/${this.name}`, `pvc/workspace-${this.name}`];
    await eventually(
      `${this.name} and its volume to go`,
      async () => (await this.ns.kubectl("get", ...objects, "--ignore-not-found")) === "",
    );
  }
}

export class Pool {
  readonly ns: Namespace;
  readonly name: string;
  /** Its name for kubectl. */
  readonly object: string;

  constructor(ns: Namespace, name: string) {
    this.ns = ns;
    this.name = name;
    this.object = `workspacepool/${name}`;
  }

  /** `spec.template` adds to `TEMPLATE`. */
  static async declare(ns: Namespace, name: string, spec: any = {}): Promise<Pool> {
    await ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "WorkspacePool",
      metadata: { name },
      spec: { ...spec, template: { ...TEMPLATE, ...spec.template } },
    });
    return new Pool(ns, name);
  }

  change(spec: object): Promise<string> {
    return this.ns.kubectl("patch", this.object, "--type=merge", "-p", JSON.stringify({ spec }));
  }

  async members(): Promise<any[]> {
    const selector = `--selector=agora.dev/pool=${this.name}`;
    return JSON.parse(await this.ns.kubectl("get", "workspaces", selector, "--output=json")).items;
  }

  /** Waits until exactly `count` members wait and no other is starting or being deleted. Resolves to those. */
  filled(count: number): Promise<any[]> {
    return eventually(`${count} members of ${this.name} to wait`, async () => {
      const members = await this.members();
      const others = members.filter((it) => !isClaimed(it) || it.metadata.deletionTimestamp);
      const statuses = JSON.stringify(others.map((it) => it.status));
      assert.ok(others.length === count && others.every(isWaiting), statuses);
      return others;
    });
  }

  /** Waits until the pool's status has these values. */
  async shows(expected: Record<string, number>): Promise<void> {
    await this.ns.until(this.object, `show ${JSON.stringify(expected)}`, (status) =>
      Object.entries(expected).every(([field, value]) => status[field] === value),
    );
  }

  /** Asks for a member over HTTP. */
  ask({ token, url, fields }: ClaimOptions = {}): Promise<Reply> {
    const body = { pool: this.ns.id(this.name), ...fields };
    return api("POST", "/v1/cursors", { token, url, body });
  }

  /** A claim over HTTP that must succeed. */
  async claim(options: ClaimOptions = {}): Promise<Claim> {
    const { status, body } = await this.ask(options);
    assert.equal(status, 201, JSON.stringify(body));
    return new Claim(this.ns, body.workspace.split(".")[1], body.token, body.id);
  }

  declareCursor(name: string): Promise<string> {
    return this.ns.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "Cursor",
      metadata: { name },
      spec: { pool: this.name },
    });
  }

  /** Waits for a declared Cursor to get a member. */
  async claimOf(cursor: string): Promise<Claim> {
    const { status } = await this.ns.until(
      `cursor/${cursor}`,
      "get a member",
      (it) => it.workspace,
    );
    return new Claim(this.ns, status.workspace, await this.ns.token(cursor), this.ns.id(cursor));
  }

  async claimByCursor(name: string): Promise<Claim> {
    await this.declareCursor(name);
    return this.claimOf(name);
  }

  /** Deleting the claimed members too frees the machine for the next test. */
  async [Symbol.asyncDispose](): Promise<void> {
    const selector = `--selector=agora.dev/pool=${this.name}`;
    await this.ns.kubectl("delete", this.object, "--ignore-not-found");
    await this.ns.kubectl("delete", "workspaces", selector, "--wait=false");
  }
}

/** Fails unless each claim has a member of its own, in which its token works and it is the only cursor. */
export async function assertEachHasItsOwn(claims: Claim[]): Promise<void> {
  const members = claims.map((claim) => claim.name);
  assert.equal(new Set(members).size, claims.length, `the claims got ${members.join(", ")}`);
  for (const claim of claims) {
    await claim.tool("cursor_status");
    const { body } = await api("GET", `/v1/cursors?workspace=${claim.ns.id(claim.name)}`);
    const cursors = body.items.map((cursor: any) => cursor.id);
    assert.deepEqual(cursors, [claim.cursor]);
  }
}

/** Every state that a pool's members pass through, from a watch, so that no brief one is missed. */
export class MemberHistory {
  /** All the members that there were when it began, and after each change since. */
  readonly states: any[][];
  readonly #watch: ChildProcess;

  private constructor(path: string, list: any) {
    this.states = [list.items];
    const watch = `${path}&watch=true&resourceVersion=${list.metadata.resourceVersion}`;
    this.#watch = spawn("kubectl", ["get", "--raw", watch], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    createInterface(this.#watch.stdout!).on("line", (line) => this.#record(JSON.parse(line)));
  }

  static async begin({ ns, name }: Pool): Promise<MemberHistory> {
    const collection = `/apis/agora.dev/v1alpha1/namespaces/${ns.name}/workspaces`;
    const path = `${collection}?labelSelector=agora.dev/pool=${name}`;
    return new MemberHistory(path, JSON.parse(await ns.kubectl("get", "--raw", path)));
  }

  #record({ type, object }: any): void {
    const others = this.states.at(-1)!.filter((it) => it.metadata.uid !== object.metadata.uid);
    this.states.push(type === "DELETED" ? others : [...others, object]);
  }

  /** In each state, how many members `holds` is true of. */
  counts(holds: (member: any) => boolean = () => true): number[] {
    assert.equal(this.#watch.exitCode, null, "the watch has ended");
    return this.states.map((members) => members.filter(holds).length);
  }

  /** Each member's versions, oldest first. */
  versions(): any[][] {
    return [...Map.groupBy(new Set(this.states.flat()), (it) => it.metadata.uid).values()];
  }

  [Symbol.dispose](): void {
    this.#watch.kill();
  }
}
