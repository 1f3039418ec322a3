// The GraphQL API, which alone tells who edited an issue. Queries are executed against schema.graphql.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { GraphQLError, GraphQLSchema } from "graphql";
import type { Call, Routes } from "./call.ts";
import { accountId, isBot } from "./people.ts";
import { json } from "./replies.ts";
import type { Revision, Thread } from "./thread.ts";
import { now, optionalTimestamp, timestamp } from "./time.ts";
import { notAccessible, reaches } from "./tokens.ts";

export const SCHEMA_FILE = join(import.meta.dirname, "schema.graphql");
const MOST_NODES = 100;

/** An error that GitHub reports with a `type`, beside whatever data it could give. */
class TypedError extends Error {
  readonly type: string;

  constructor(type: string, message: string) {
    super(message);
    this.type = type;
  }
}

/** Here a bot's login lacks the "[bot]" that it has in the REST API, so a person may have the same one. */
function actor(login: string | undefined): object | null {
  if (login === undefined) return null;
  return {
    __typename: isBot(login) ? "Bot" : "User",
    login: login.replace("[bot]", ""),
    databaseId: accountId(login),
  };
}

interface Bounds {
  first?: number | null;
  last?: number | null;
  after?: string | null;
  before?: string | null;
}

function checkBounds({ first, last }: Bounds): void {
  const connection = "the `userContentEdits` connection";
  const count = first ?? last;
  if (count == null)
    throw new TypedError(
      "MISSING_PAGINATION_BOUNDARIES",
      `You must provide a \`first\` or \`last\` value to properly paginate ${connection}.`,
    );
  if (first != null && last != null)
    throw new Error(
      `Passing both \`first\` and \`last\` to paginate ${connection} is not supported.`,
    );
  if (count > MOST_NODES)
    throw new TypedError(
      "EXCESSIVE_PAGINATION",
      `Requesting ${count} records on ${connection} exceeds the \`${first == null ? "last" : "first"}\` limit of ${MOST_NODES} records.`,
    );
}

/** The revisions, newest first. A cursor counts from the oldest, so that it still holds after another edit. */
function userContentEdits(revisions: Revision[], bounds: Bounds): object {
  checkBounds(bounds);
  const all = revisions.map((revision, age) => ({ revision, cursor: btoa(`edit:${age}`) }));
  all.reverse();
  const position = (cursor: string) => {
    const index = all.findIndex((edge) => edge.cursor === cursor);
    if (index >= 0) return index;
    const message = `\`${cursor}\` does not appear to be a valid cursor.`;
    throw new TypedError("INVALID_CURSOR_ARGUMENTS", message);
  };
  let start = bounds.after == null ? 0 : position(bounds.after) + 1;
  let end = bounds.before == null ? all.length : position(bounds.before);
  if (bounds.first != null) end = Math.min(end, start + bounds.first);
  if (bounds.last != null) start = Math.max(start, end - bounds.last);

  const shown = all.slice(start, end);
  return {
    totalCount: all.length,
    pageInfo: {
      hasPreviousPage: start > 0,
      hasNextPage: end < all.length,
      startCursor: shown.at(0)?.cursor,
      endCursor: shown.at(-1)?.cursor,
    },
    nodes: shown.map(({ revision: { by, at, text, deleted } }) => ({
      editedAt: timestamp(at),
      editor: actor(by),
      deletedAt: optionalTimestamp(deleted?.at),
      deletedBy: actor(deleted?.by),
      // Despite its name, this is the whole text of the revision.
      diff: deleted ? null : text,
    })),
  };
}

function issue(thread: Thread): object {
  const { revisions } = thread;
  return {
    number: thread.number,
    title: thread.title,
    body: thread.issue.body,
    author: actor(thread.author),
    editor: actor(revisions.at(-1)?.by),
    createdAt: timestamp(thread.createdAt),
    updatedAt: timestamp(thread.updatedAt),
    lastEditedAt: optionalTimestamp(revisions.at(-1)?.at),
    userContentEdits: (bounds: Bounds) => userContentEdits(revisions, bounds),
  };
}

function repository(call: Call, name: string): object {
  const found = call.state.repositories.named(name);
  if (!found || !reaches(call.grant(), name, call.state.people))
    throw new TypedError("NOT_FOUND", `Could not resolve to a Repository with the name '${name}'.`);
  return {
    nameWithOwner: found.name,
    issue({ number }: { number: number }) {
      if (!call.may("issues", "read"))
        throw new TypedError("FORBIDDEN", notAccessible(call.grant()));
      const thread = found.thread(number);
      if (thread && !thread.isPull) return issue(thread);
      const message = `Could not resolve to an Issue with the number of ${number}.`;
      throw new TypedError("NOT_FOUND", message);
    },
  };
}

function errorShape({ originalError, path, locations, message }: GraphQLError): object {
  const type = originalError instanceof TypedError ? originalError.type : undefined;
  return { type, path, locations, message };
}

let schema: GraphQLSchema | undefined;

export const graphqlRoute: Routes = {
  async "POST /graphql"(call) {
    const { login } = call.grant();
    const reset = Math.ceil(call.state.settings.graphqlLimitedUntil);
    if (now() < reset) {
      const message = `API rate limit exceeded for user ID ${accountId(login)}.`;
      const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${reset}` };
      return json(200, { errors: [{ type: "RATE_LIMITED", message }] }, headers);
    }
    const { query, variables, operationName } = call.input();
    if (typeof query !== "string") {
      const message = "A query attribute must be specified and must be a string.";
      return json(200, { errors: [{ message }] });
    }

    // The package takes a tenth of a second to load, which only the tests that use it should pay.
    const { buildSchema, graphql } = await import("graphql");
    schema ??= buildSchema(readFileSync(SCHEMA_FILE, "utf8"));
    const rootValue = {
      repository: ({ owner, name }: Record<string, string>) => repository(call, `${owner}/${name}`),
    };
    const { data, errors } = await graphql({
      schema,
      source: query,
      rootValue,
      variableValues: variables,
      operationName,
    });
    return json(200, { data, errors: errors?.map(errorShape) });
  },
};
