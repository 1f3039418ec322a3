// Drives the embedded cluster as a user does: with kubectl, helm and HTTP through the Ingress. Needs `. dist/env`.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { CLUSTER_SCOPED, removeLeftovers, TEST_LABEL } from "./leftovers.ts";
import { eventually } from "./poll.ts";

export { eventually };

function setting(name: string): string {
  return (
    process.env[name] ??
    assert.fail(`${name} is not set: run 'make test-cluster', or source dist/env`)
  );
}

export const REPO = join(import.meta.dirname, "../..");
export const GATEWAY_URL = setting("AGORA_URL");
/** The same Ingress, behind Traefik's self-signed certificate. */
export const GATEWAY_TLS_URL = setting("AGORA_TLS_URL");
export const ADMIN_TOKEN = setting("AGORA_TOKEN");

/** Resolves to the program's output, or rejects with all that it printed. */
export async function run(
  program: string,
  args: string[],
  input = "",
  env: NodeJS.ProcessEnv = {},
): Promise<string> {
  const options = {
    cwd: REPO,
    env: { ...process.env, ...env },
    maxBuffer: 256 << 20,
    timeout: 600_000,
  };
  const running = promisify(execFile)(program, args, options);
  // A program may exit without reading its input.
  running.child.stdin?.on("error", () => {}).end(input);
  const { stdout } = await running.catch((error) =>
    Promise.reject(new Error(`${error.message}${error.stdout ?? ""}`)),
  );
  return stdout.trimEnd();
}

export const kubectl = (...args: string[]) => run("kubectl", args);
export const helm = (...args: string[]) => run("helm", args);

export interface Reply {
  status: number;
  headers: Headers;
  /** Parsed if it is JSON. */
  body: any;
}

/** One request to the gateway, as the admin unless `token` says otherwise. A `null` token sends none. */
export async function api(
  method: string,
  path: string,
  {
    token = ADMIN_TOKEN,
    body,
    url = GATEWAY_URL,
  }: { token?: string | null; body?: unknown; url?: string } = {},
): Promise<Reply> {
  const response = await fetch(url + path, {
    method,
    headers: {
      "content-type": "application/json",
      ...(token !== null && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(240_000),
  });
  const text = await response.text();
  const isJson = text !== "" && response.headers.get("content-type")?.includes("json");
  return {
    status: response.status,
    headers: response.headers,
    body: isJson ? JSON.parse(text) : text,
  };
}

function labelled(object: any): object {
  if (!CLUSTER_SCOPED.includes(object.kind)) return object;
  return {
    ...object,
    metadata: { ...object.metadata, labels: { ...object.metadata.labels, [TEST_LABEL]: "true" } },
  };
}

/** A namespace that enforces Pod Security `restricted`. Use it with `await using`, or call `delete`. */
export class Namespace {
  readonly name: string;

  private constructor(name: string) {
    this.name = name;
  }

  /** The first one in a process waits until nothing that earlier tests left can be seen. */
  static async create(prefix: string): Promise<Namespace> {
    await removeLeftovers();
    const namespace = new Namespace(`${prefix}-${randomBytes(3).toString("hex")}`);
    const metadata = {
      name: namespace.name,
      labels: { "pod-security.kubernetes.io/enforce": "restricted" },
    };
    await namespace.apply({ apiVersion: "v1", kind: "Namespace", metadata });
    await eventually("the default service account", () => namespace.find("serviceaccount/default"));
    return namespace;
  }

  /** The HTTP API's id for a workspace or cursor here. */
  id(name: string): string {
    return `${this.name}.${name}`;
  }

  kubectl(...args: string[]): Promise<string> {
    return kubectl("--namespace", this.name, ...args);
  }

  /** Takes YAML or an object. Give a cluster-scoped kind as an object, so that it is labelled for the next test file to remove. */
  apply(manifest: string | object): Promise<string> {
    const text = typeof manifest === "string" ? manifest : JSON.stringify(labelled(manifest));
    return run("kubectl", ["--namespace", this.name, "apply", "--filename", "-"], text);
  }

  workspace(name: string, spec: object = {}): Promise<string> {
    return this.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "Workspace",
      metadata: { name },
      spec,
    });
  }

  /** Declares a Cursor and resolves to its token. */
  async cursor(name: string, spec: object): Promise<string> {
    await this.apply({
      apiVersion: "agora.dev/v1alpha1",
      kind: "Cursor",
      metadata: { name },
      spec,
    });
    return this.token(name);
  }

  async token(cursor: string): Promise<string> {
    const secret = await eventually(`the Secret of ${cursor}`, () =>
      this.find(`secret/${cursor}-token`),
    );
    return atob(secret.data.AGORA_TOKEN);
  }

  /** The object named `kind/name`, if there is one. */
  async find(object: string): Promise<any> {
    const json = await this.kubectl("get", object, "--ignore-not-found", "--output", "json");
    return json === "" ? undefined : JSON.parse(json);
  }

  async pods(workspace: string): Promise<any[]> {
    return JSON.parse(
      await this.kubectl(
        "get",
        "pods",
        "--selector",
        `agora.dev/workspace=${workspace}`,
        "--output",
        "json",
      ),
    ).items;
  }

  /** Waits for `kind/name` to reach `phase`, and resolves to the object. */
  phase(object: string, phase: string): Promise<any> {
    return this.until(object, `be ${phase}`, (status) => status.phase === phase);
  }

  /** Waits for a condition of `kind/name` whose "type=status reason: message" matches, and resolves to that text. */
  async condition(object: string, pattern: RegExp): Promise<string> {
    const matching = (status: any) =>
      status.conditions
        ?.map((c: any) => `${c.type}=${c.status} ${c.reason}: ${c.message}`)
        .find((line: string) => pattern.test(line));
    return matching(
      (await this.until(object, `have a condition like ${pattern}`, matching)).status,
    );
  }

  until(object: string, what: string, holds: (status: any) => unknown): Promise<any> {
    return eventually(
      `${object} to ${what}`,
      async () => {
        const found = await this.find(object);
        assert.ok(
          found?.status && holds(found.status),
          `its status is ${JSON.stringify(found?.status)}`,
        );
        return found;
      },
      { intervalMs: 700 },
    );
  }

  /** Calls a tool over REST and resolves to its text. A refusal rejects. */
  async tool(workspace: string, token: string, name: string, input: object = {}): Promise<string> {
    const { status, body } = await api(
      "POST",
      `/v1/workspaces/${this.id(workspace)}/tools/${name}`,
      { token, body: input },
    );
    assert.equal(status, 200, `${name}: ${JSON.stringify(body)}`);
    return body.text;
  }

  async delete(): Promise<void> {
    await kubectl("delete", "namespace", this.name, "--wait=false");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.delete();
  }
}
