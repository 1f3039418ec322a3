// A call that follows a change is answered as after that change, though the gateway's watch has not yet reported it.
import "../lib/on-node.ts";
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { api, eventually, Namespace } from "../lib/cluster.ts";
import { Desk } from "../lib/desk.ts";
import { LateReplica } from "../lib/late-replica.ts";
import { connect } from "../lib/mcp-clients.ts";

describe("a replica whose watch is late", () => {
  let ns: Namespace;
  let replica: LateReplica;

  before(async () => {
    ns = await Namespace.create("late");
    replica = await LateReplica.start();
  });

  after(async () => {
    await replica[Symbol.asyncDispose]();
    await ns.delete();
  });

  const at = (name: string, rest = "") => `/v1/workspaces/${ns.id(name)}${rest}`;
  const status = ({ name, token }: Desk) =>
    replica.api("POST", at(name, "/tools/cursor_status"), { token, body: {} });
  const refusal = (desk: Desk, words: RegExp) =>
    eventually(`a refusal like ${words}`, async () => words.test((await status(desk)).body.error));

  /** Declares a workspace, and waits until the replica knows it. */
  async function known(name: string, spec: object = {}): Promise<Desk> {
    await ns.workspace(name, { modules: [], ...spec });
    await eventually(name, async () => (await replica.api("GET", at(name))).status === 200);
    return new Desk(ns, name, "");
  }

  test("serves a workspace that has just been released", async () => {
    await using desk = await Desk.declare(ns, "held", { replicas: 0 });
    await refusal(desk, /held suspended/);
    const reply = await replica.justAfter(
      () => desk.change({ replicas: 1 }),
      () => status(desk),
    );
    assert.equal(reply.status, 200, reply.body.error);
  });

  test("serves a workspace whose spec has just been put right", async () => {
    await using desk = await Desk.declare(ns, "broken", { storage: { className: "missing" } });
    await refusal(desk, /no StorageClass missing/);
    const reply = await replica.justAfter(
      () => desk.change({ storage: { className: null } }),
      () => status(desk),
    );
    assert.equal(reply.status, 200, reply.body.error);
  });

  test("takes the first token and the first share link of a new workspace", async () => {
    const asCursor = await replica.justAfter(
      () => Desk.declare(ns, "new"),
      ({ token }) => replica.api("GET", "/v1/me", { token }),
    );
    assert.equal(asCursor.body.id, ns.id("new"), asCursor.body.error);

    const asGuest = await replica.justAfter(
      async () => {
        await ns.workspace("shared");
        return api("POST", "/v1/viewer-tokens", { body: { workspace: ns.id("shared") } });
      },
      (link) => replica.api("GET", at("shared", "/stream/jpeg"), { token: link.body.token }),
    );
    assert.match(asGuest.body.error, /a watch-only link cannot start it/);
  });

  test("acts on the workspace that has just been made again under a name", async () => {
    await known("again");
    const reply = await replica.justAfter(
      async () => {
        await ns.kubectl("delete", "workspace", "again");
        await ns.workspace("again");
      },
      () => replica.api("POST", at("again", "/network/allow"), { body: { host: "shop" } }),
    );
    assert.equal(reply.status, 200, reply.body.error);
    assert.deepEqual((await ns.find("workspace/again")).spec.network.allow, ["shop"]);
  });

  test("takes the token that a Cursor is given when its workspace is made again", async () => {
    const first = await Desk.declare(ns, "reissued");
    await ns.until("cursor/reissued", "name its issuer", (status) => status.issuerUid);
    await eventually("the replica to know the cursor", async () => {
      return (await replica.api("GET", "/v1/me", { token: first.token })).status === 200;
    });
    const reply = await replica.justAfter(
      async () => {
        await ns.kubectl("delete", "workspace", "reissued");
        await Desk.declare(ns, "reissued");
        return eventually("a new token", async () => {
          const token = await ns.token("reissued");
          return token !== first.token && token;
        });
      },
      (token) => replica.api("GET", "/v1/me", { token }),
    );
    assert.equal(reply.status, 200, reply.body.error);
    assert.equal((await replica.api("GET", "/v1/me", { token: first.token })).status, 401);
  });

  test("reads back the network rules that have just been set", async () => {
    const desk = await known("rules");
    const reply = await replica.justAfter(
      () => desk.api("PUT", "/network", { public: false }),
      () => replica.api("GET", at("rules", "/network")),
    );
    assert.equal(reply.body.public, false);
  });

  test("gives a fork no host that its source has just lost", async () => {
    await using source = await known("source", { network: { allow: ["shop", "bank"] } });
    await using fork = new Desk(ns, "fork", "");
    const reply = await replica.justAfter(
      () => source.change({ network: { allow: ["shop"] } }),
      () => replica.api("POST", at("source", "/fork?wake=0"), { body: { name: fork.name } }),
    );
    assert.deepEqual(reply.body.config.network.allow, ["shop"]);
  });

  test("suspends a workspace that another replica has just started", async () => {
    await using desk = await known("started");
    const reply = await replica.justAfter(
      () => desk.operate("start"),
      () => replica.api("POST", at("started", "/suspend")),
    );
    assert.equal(reply.body.status, "suspended", reply.body.error);
    assert.equal((await ns.find("workspace/started")).status.phase, "Suspended");
  });

  describe("follows a cursor that is transferred", () => {
    let from: Desk;
    let to: Desk;

    before(async () => {
      [from, to] = [await known("from"), await known("to")];
      await replica.api("POST", at("from", "/start"));
    });

    /** Makes a cursor that the replica knows to be in the first workspace. */
    async function mover(name: string) {
      const { id, token } = (
        await api("POST", "/v1/cursors", { body: { name, workspace: ns.id(from.name) } })
      ).body;
      await eventually(id, async () => (await replica.api("GET", `/v1/cursors/${id}`)).body.id);
      const transfer = async () => {
        const body = { workspace: ns.id(to.name) };
        const reply = await api("POST", `/v1/cursors/${id}/transfer`, { body });
        assert.equal(reply.status, 200, reply.body.error);
      };
      return { id, token, transfer };
    }

    test("with a call that it sends while its destination starts", async () => {
      const { id, token, transfer } = await mover("early");
      await using client = await connect("older", replica.url, token);
      const moving = transfer();
      await to.pod();
      await client.call("cursor_report", { text: "on the way" });
      await moving;
      const cursor = (await replica.api("GET", `/v1/cursors/${id}`)).body;
      assert.deepEqual([cursor.workspace, cursor.progress.text], [ns.id("to"), "on the way"]);
    });

    test("with its own call to the new workspace, and refuses one to the old", async () => {
      const { token, transfer } = await mover("rest");
      const [inNew, inOld] = await replica.justAfter(transfer, () =>
        Promise.all([status(new Desk(ns, "to", token)), status(new Desk(ns, "from", token))]),
      );
      assert.equal(inNew.status, 200, inNew.body.error);
      assert.equal(inOld.body.error, `this token is for workspace ${ns.id("to")} alone`);
    });

    test("with its MCP calls, each of which runs once", async () => {
      const { token, transfer } = await mover("mcp");
      await using client = await connect("newer", replica.url, token);
      await replica.justAfter(transfer, () =>
        client.call("desktop_exec", { command: "sh", args: ["-c", "echo ran >> calls"] }),
      );
      assert.equal((await to.api("GET", "/files/calls")).body, "ran\n");
      assert.equal((await from.api("GET", "/files/calls")).status, 404);
    });

    test("with a person's call that names it", async () => {
      const { id, transfer } = await mover("named");
      const reply = await replica.justAfter(transfer, () =>
        replica.api("POST", `/v1/cursors/${id}/transfer`, { body: { workspace: ns.id("from") } }),
      );
      assert.equal(reply.body.workspace, ns.id("from"), reply.body.error);
    });
  });

  test("reads a workspace at most 20 times a second, however many calls it refuses", async () => {
    await using desk = await Desk.declare(ns, "besieged", { replicas: 0 });
    await refusal(desk, /held suspended/);
    const began = performance.now();
    const readsBefore = replica.reads;
    const replies = await Promise.all(Array.from({ length: 200 }, () => status(desk)));
    assert.deepEqual(new Set(replies.map((reply) => reply.status)), new Set([409]));
    const reads = replica.reads - readsBefore;
    const allowed = 1 + Math.ceil((performance.now() - began) / 50);
    assert.ok(reads > 0 && reads <= allowed, `${reads} reads, where ${allowed} are allowed`);
  });
});
