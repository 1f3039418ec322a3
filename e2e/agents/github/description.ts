// GitHub's published descriptions of its APIs, for the test that holds the stand-in to them. The stand-in never loads this.
import assert from "node:assert/strict";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import { buildSchema, type GraphQLSchema } from "graphql";
import { cached, run } from "../../lib/peers.ts";

const REST = "@octokit/openapi@24.0.0";
const GRAPHQL = "@octokit/graphql-schema@16.0.0";

/** Reads one file of an npm package. The cache keeps only that file, since the REST package is very large. */
async function published(name: string, path: string): Promise<string> {
  const folder = await cached(name, async (folder) => {
    const packed = await run("npm", ["pack", "--silent", "--pack-destination", folder, name]);
    const archive = join(folder, packed.trim());
    await run("tar", ["--extract", "--file", archive, "--directory", folder, `package/${path}`]);
    await rm(archive);
  });
  return readFile(join(folder, "package", path), "utf8");
}

export async function publishedGraphql(): Promise<GraphQLSchema> {
  return buildSchema(await published(GRAPHQL, "schema.graphql"), { assumeValid: true });
}

/** Turns a schema of OpenAPI 3.0 into JSON Schema that also refuses undescribed fields, such as misspelt ones. */
function convert(schema: any): object {
  if (schema.$ref) return { $ref: schema.$ref.split("/").at(-1) };
  const { nullable, discriminator, example, ...result } = schema;
  for (const key of ["oneOf", "anyOf", "allOf"]) result[key] &&= result[key].map(convert);
  result.items &&= convert(result.items);
  if (typeof result.additionalProperties === "object")
    result.additionalProperties = convert(result.additionalProperties);
  if (result.properties) {
    const fields = Object.entries(result.properties);
    result.properties = Object.fromEntries(fields.map(([name, field]) => [name, convert(field)]));
    result.additionalProperties ??= false;
  }
  return nullable ? { anyOf: [{ type: "null" }, result] } : result;
}

export class RestDescription {
  readonly #document: any;
  readonly #ajv = new Ajv({ strict: false, validateSchema: false, inlineRefs: false });

  static async load(): Promise<RestDescription> {
    return new RestDescription(JSON.parse(await published(REST, "generated/api.github.com.json")));
  }

  private constructor(document: any) {
    this.#document = document;
    const { schemas } = document.components;
    // The description asks an installation's account to be both a user and an enterprise. Its own example is only a user.
    schemas.installation.properties.account = { $ref: "simple-user" };
    addFormats(this.#ajv);
    for (const [name, schema] of Object.entries(schemas))
      this.#ajv.addSchema(convert(schema), name);
  }

  /** `route` is a method and a path as the description writes it. An error that it does not list must be a basic one. */
  assertReply(route: string, status: number, body: unknown): void {
    const [method = "", path = ""] = route.split(" ");
    const operation = this.#document.paths[path]?.[method.toLowerCase()];
    assert.ok(operation, `${route} is not described`);
    let response = operation.responses[status];
    if (response?.$ref)
      response = this.#document.components.responses[response.$ref.split("/").at(-1)];
    const schema = response?.content?.["application/json"]?.schema;
    if (schema) return this.#assertValid(convert(schema), body, `${status} of ${route}`);
    assert.ok(status >= 400, `${route} has no reply ${status}`);
    this.assertIs("basic-error", body);
  }

  assertIs(name: string, value: unknown): void {
    this.#assertValid({ $ref: name }, value, name);
  }

  #assertValid(schema: object, value: any, what: string): void {
    // GitHub repeats the status in every error, which the description says only of the basic ones.
    const { status, ...withoutStatus } = value;
    const valid = this.#ajv.validate(schema, status ? withoutStatus : value);
    assert.ok(valid, `not a valid ${what}: ${JSON.stringify(this.#ajv.errors?.slice(0, 5))}`);
  }
}
