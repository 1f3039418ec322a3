// The GitHub stand-in's GraphQL is a part of GitHub's published schema, and answers as GitHub does.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { buildSchema, isInterfaceType, isObjectType, parse, validate } from "graphql";
import { publishedGraphql } from "../agents/github/description.ts";
import { SCHEMA_FILE } from "../agents/github/graphql-route.ts";
import { now } from "../agents/github/time.ts";
import { EDITS, start, assertAge } from "../lib/github-client.ts";

test("the GraphQL schema is a part of GitHub's", async () => {
  const published = await publishedGraphql();
  assert.deepEqual(validate(published, parse(EDITS)), []);
  for (const type of Object.values(buildSchema(readFileSync(SCHEMA_FILE, "utf8")).getTypeMap())) {
    const real: any = published.getType(type.name);
    assert.equal(real?.constructor, type.constructor, type.name);
    if (!isObjectType(type) && !isInterfaceType(type)) continue;
    for (const { name } of type.getInterfaces())
      assert.ok(real.getInterfaces().includes(published.getType(name)), `${type.name} is ${name}`);
    for (const field of Object.values(type.getFields())) {
      const place: string = `${type.name}.${field.name}`;
      const realField = real.getFields()[field.name];
      assert.equal(`${realField?.type}`, `${field.type}`, place);
      for (const argument of field.args) {
        const realArgument = realField.args.find(({ name }: any) => name === argument.name);
        assert.equal(`${realArgument?.type}`, `${argument.type}`, `${place}(${argument.name})`);
      }
    }
  }
});

test("GraphQL gives an issue's whole revisions, newest first", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "one", author: "stranger" });
  const issue = async (variables: object) =>
    (await api.must("/graphql", { query: EDITS, variables })).data.repository.issue;
  const edits = async (variables: object) =>
    (await issue(variables)).userContentEdits.nodes.map(
      ({ diff, editor }: any) => `${diff} ${editor.__typename} ${editor.login}`,
    );
  assert.deepEqual(await edits({ first: 9 }), []);
  assert.equal((await issue({ first: 9 })).lastEditedAt, null);

  github.editIssue(1, "two", { by: "colleague", secondsAgo: 200 });
  github.editIssue(1, "three", { by: "github-actions[bot]", secondsAgo: 100 });
  github.deleteRevision(1, 1);
  const all = ["three Bot github-actions", "null User colleague", "one User stranger"];
  assert.deepEqual(await edits({ first: 9 }), all);
  assert.deepEqual(await edits({ last: 1 }), all.slice(2));
  const { body, lastEditedAt, userContentEdits } = await issue({ first: 2 });
  const { nodes, pageInfo } = userContentEdits;
  assert.deepEqual([body, pageInfo.hasNextPage], ["three", true]);
  assertAge(lastEditedAt, 100);
  assertAge(nodes[1].deletedAt, 0);
  assert.deepEqual(await edits({ first: 2, after: pageInfo.endCursor }), all.slice(2));
});

test("GraphQL's errors come with the status 200 and a type", async (t) => {
  const { github, api } = await start(t, { number: 1, body: "" });
  const error = async (variables: object, caller = api) =>
    (await caller.must("/graphql", { query: EDITS, variables })).errors[0].type;
  assert.equal(await error({ name: "gone" }), "NOT_FOUND");
  assert.equal(await error({ number: 9 }), "NOT_FOUND");
  assert.equal(await error({}, api.as(github.installationToken({}))), "FORBIDDEN");
  assert.equal(await error({}), "MISSING_PAGINATION_BOUNDARIES");
  assert.equal(await error({ first: 101 }), "EXCESSIVE_PAGINATION");
  assert.equal(await error({ first: 1, after: "x" }), "INVALID_CURSOR_ARGUMENTS");
  assert.match(await api.refusal("/graphql", { query: "{ pears }" }), /^200 .*pears/);
  assert.match(await api.refusal("/graphql", {}), /^200 A query attribute/);
  github.graphqlLimitedUntil = now() + 60;
  assert.equal(await error({ first: 1 }), "RATE_LIMITED");
});
